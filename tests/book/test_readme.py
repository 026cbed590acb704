"""Each figure that the README repeats is the one that the book computes or stores."""

import re

import nbformat
import pandas as pd
import pytest
from chapters import functions_of, printed
from project import NOTEBOOKS, ROOT, stored_results

from heavystab.studies.networks import figure2, presets, trends

README = (ROOT / "README.md").read_text()


def test_the_error_of_the_formula_is_chapter_3s_for_both_figures():
    (quoted,) = re.findall(r"root mean square error of ([\d.]+)", README)
    chapter = "".join(printed(nbformat.read(NOTEBOOKS / "03_synthetic.ipynb", as_version=4)))
    assert f"| 1 | median | 120 | {quoted} |" in chapter
    assert f"| 3 | trimmed_mean | 70 | {quoted} |" in chapter


@pytest.mark.parametrize("model", ["logistic", "network"])
@pytest.mark.parametrize(("equal", "average"), [("loss", "mean"), ("median", "median")])
def test_the_table_of_causes_is_the_stored_run(model, equal, average):
    results = pd.concat(
        stored_results(name)[0] for name in ("10_causes/results", "10_causes/controls")
    )
    runs = results[(results["model"] == model) & (results["equal"] == equal)]
    cells = []
    for column in ("stability", "gap"):
        percent, error = functions_of("10").change(runs, column).loc[1.2]
        cells.append(f"{percent:+.0f}% ± {error:.0f}")
    assert f"| {model} | {average} | {' | '.join(cells)} |" in README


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


def test_its_fall_on_cifar_is_that_of_the_stored_runs_and_of_the_papers_points():
    ours = figure2.full_size()[figure2.CLEAREST]
    falls = []
    for runs in (ours, figure2.paper_panels()[figure2.CLEAREST]):
        line = figure2.line(runs, *figure2.span(ours))
        falls.append(f"{-100 * line.change:.1f} ± {100 * line.margin:.1f}")
    assert f"by {falls[0]} points, against the paper's {falls[1]}." in README
