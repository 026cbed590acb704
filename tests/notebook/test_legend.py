from heavystab import notebook as nb


def test_what_only_the_last_panel_has_is_explained_under_it():
    fig, axes = nb.figure(2)
    for ax, labels in zip(axes, (["ψ", "exact"], ["exact", "bound"]), strict=True):
        for label in labels:
            ax.plot([0, 1], label=label)
    nb.legend_below(axes[0])
    fig.draw_without_rendering()
    left, right = fig.legends
    assert [text.get_text() for text in left.texts + right.texts] == ["ψ", "exact", "bound"]
    assert left.get_window_extent().x1 < fig.bbox.width / 2 < right.get_window_extent().x0
