import numpy as np
import pandas as pd

import heavystab as hs
from heavystab.studies.own_model import layers_figure
from heavystab.studies.synthetic.plots import gap_figure
from heavystab.studies.synthetic.summaries import summarise


def test_a_diverged_setting_is_drawn_as_words():
    gaps = np.linspace(1, 2, 30)
    fixed = {"d": 5, "alpha": 1.5, "repeats": 30, "mean_repeats": 30, "exact_mean": np.nan}
    fixed["limit_median"] = np.nan
    rows = [
        fixed | {"a": 1, "diverged": 0} | summarise(gaps, gaps),
        fixed | {"a": 30, "diverged": 4} | summarise(gaps * np.nan, gaps),
    ]
    sound, diverged = gap_figure(pd.DataFrame(rows), "median", "").axes
    assert sound.lines[0].get_ydata() == [1.5]
    assert not diverged.has_data()
    assert "4 of 30" in diverged.texts[0].get_text()


def test_figure_2_counts_every_run_even_if_none_converged(tmp_path):
    runs = {"lr": [1.0, 2.0], "seed": 0, "alpha_hat": None, "test_accuracy": None}
    fig = hs.rate_trends(runs).figure
    fig.savefig(tmp_path / "figure.png")
    panels = {ax.get_title(): ax for ax in fig.axes}
    (bars,) = panels["How the runs ended"].containers
    assert (bars.get_label(), bars.datavalues.tolist()) == ("diverged", [1, 1])


def test_a_layers_name_is_not_read_as_tex(tmp_path):
    name = r"$\nonsense{$_a"
    fig = layers_figure(hs.layer_tails({name: np.random.default_rng(0).normal(size=(50, 4))}))
    fig.savefig(tmp_path / "figure.pdf")
    assert fig.axes[0].get_yticklabels()[0].get_text() == name
