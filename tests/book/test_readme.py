"""Each figure that the README repeats is the one that the book computes or stores."""

from project import ROOT

from heavystab.studies.networks import figure2, presets, trends

README = (ROOT / "README.md").read_text()


def test_the_main_job_has_as_many_networks_as_it_says():
    preset = presets.settings("quick", "mnist", "fcn4")
    assert f"trains {preset['repeats'] * len(preset['lrs'])} small networks" in README


def test_its_count_of_the_small_panels_is_that_of_the_stored_runs():
    found = [
        trends.trends(runs, 10_000)
        for runs in figure2.stored_panels(ROOT / "book/results/04_nets").values()
    ]
    assert [each.alpha_falls.answer for each in found] == ["yes"] * 9
    assert [each.accuracy_rises.answer for each in found].count("yes") == 5
    assert {each.accuracy_then_falls.answer for each in found} == {"not resolved"}
