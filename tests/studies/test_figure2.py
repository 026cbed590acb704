import numpy as np
import pandas as pd
import pytest
from project import stored_results
from scipy import stats

import heavystab as hs
from heavystab.studies.networks import figure2, presets
from heavystab.studies.networks.plots import run_figure
from heavystab.studies.networks.trends import summary


def panel(percents, alphas=None):
    rates = np.arange(1.0, len(percents) + 1)
    alphas = 2 - rates / 100 if alphas is None else np.array(alphas)
    runs = {"lr": rates, "batch_size": 50, "status": "converged", "alpha_hat": alphas}
    return pd.DataFrame(runs | {"test_accuracy": np.array(percents) / 100})


@pytest.mark.parametrize(
    ("percents", "gains", "loses"),
    [
        ([90, 90.2, 96, 95.8, 91, 91.2], True, True),
        ([90, 90.2, 96, 95, 95.5, 94], True, False),
        ([90, 91, 92, 93, 94, 95], False, False),
    ],
)
def test_a_peak_must_stand_out_from_both_ends(percents, gains, loses):
    found = figure2.findings(panel(percents))
    assert (found.gains, found.loses, found.falls) == (gains, loses, True)
    assert not figure2.findings(panel(percents, np.arange(len(percents)))).falls


def test_too_few_converged_runs_are_refused_rather_than_found_to_have_no_peak():
    runs = panel([90, 90.2, 96, 95.8, 91, 91.2])
    runs.loc[0, "status"] = "stopped"
    with pytest.raises(ValueError, match="needs 6 converged runs, but there are 5"):
        figure2.findings(runs)


def test_a_peak_along_the_rate_is_none_if_the_lightest_tails_score_best():
    percents = [90, 90.2, 96, 95.8, 91, 91.2]
    assert not figure2.findings(panel(percents, [1.95, 1.94, 1.99, 1.98, 1.9, 1.89])).gains


@pytest.mark.slow
def test_pure_noise_seldom_passes_either_half_of_the_rule():
    rng, trials = np.random.default_rng(0), 300
    found = [figure2.findings(panel(rng.normal(98, 0.1, 12))) for _ in range(trials)]
    for passed in (sum(f.gains for f in found), sum(f.loses for f in found)):
        assert 0 < passed <= stats.binom.isf(1e-4, trials, 0.05)


def test_a_line_uses_only_the_converged_runs_in_its_span():
    runs = panel([10, 59, 58.5, 58, 57.5, 99, 10]).assign(lr=2.0 ** np.arange(7))
    runs.loc[4, ["status", "test_accuracy"]] = ["stopped", 0.1]
    line = figure2.line(runs, 2 / 50, 16 / 50)
    assert (line.start, line.end, line.margin) == pytest.approx((0.59, 0.575, 0), abs=1e-8)
    assert line.change == pytest.approx(-0.015)


def test_a_lines_margin_is_that_of_the_normal_equations():
    runs = panel([58.6, 58.1, 58.4, 57.7, 57.9, 57.2])
    design = np.column_stack([np.ones(6), np.log(runs["lr"]) / np.log(6)])
    (start, change), (squares,), *_ = np.linalg.lstsq(design, runs["test_accuracy"])
    error = np.sqrt(squares / 4 * np.linalg.inv(design.T @ design)[1, 1])
    line = figure2.line(runs, *figure2.span(runs))
    assert (line.start, line.change) == pytest.approx((start, change))
    assert line.margin == pytest.approx(2.776 * error, rel=1e-3)  # Student's table, 4 degrees


def test_the_distance_is_from_the_median_of_the_four_nearest_points():
    paper = figure2.points(panel([90, 91, 93, 99, 10, 10]))
    ours = panel([95, 88], alphas=[1.975, 1.975])
    distance = figure2.distance(ours, paper)
    assert distance["test_accuracy"] == pytest.approx(np.sqrt((0.03**2 + 0.04**2) / 2))
    assert distance["alpha_hat"] == pytest.approx(0, abs=1e-12)


def test_the_baseline_scores_only_the_points_in_its_span_and_none_against_itself():
    paper = figure2.points(panel([90, 91, 93, 99, 98, 10, 10]))
    baseline = figure2.baseline(paper, 1 / 50, 2 / 50)
    # The other four of the first five have the median 95.5, for both points.
    assert baseline["test_accuracy"] == pytest.approx(np.sqrt((0.055**2 + 0.045**2) / 2))


def test_the_sides_of_a_panel_share_its_peak():
    runs = panel([56, 58, 57]).assign(lr=[0.01, 0.025, 0.1])
    sides = {"rise": (0.0002, 0.0005), "fall": (0.0005, 0.002)}
    assert figure2.sides("CIFAR-10, FCN4", runs) == sides
    assert figure2.sides("MNIST, FCN6", runs) == {}


def test_the_published_points_have_their_credit_and_span_table_2():
    published = hs.paper_figure(2)
    assert "CC BY 4.0" in published.attrs["credit"] and "Barsbey" in published.attrs["credit"]
    for (dataset, model), runs in published.groupby(["dataset", "model"]):
        ends = presets.RATIOS[dataset][list(presets.MODELS).index(model)]
        assert runs["lr_over_b"].agg(["min", "max"]).tolist() == pytest.approx(ends, rel=0.12)
    with pytest.raises(ValueError, match="number must be 1, 2 or 3"):
        hs.paper_figure(4)


@pytest.mark.slow
@pytest.mark.parametrize("title", ["MNIST, FCN4", "my own"])
def test_a_users_figure_has_the_runs_the_seeds_intervals_and_the_papers_panel(title, tmp_path):
    runs = pd.concat(panel(percents) for percents in ([90, 95], [91, 96], [92, 97]))
    runs = runs.assign(alpha_low=0.5, alpha_high=2.0, dead_share=0.1)
    figure = run_figure(runs, summary(runs), r"$\not{tex$", title)
    figure.savefig(tmp_path / "figure.png")
    panels = {ax.get_title(): ax for ax in figure.axes}
    ours = panels["These runs"]
    assert len(ours.collections[0].get_offsets()) == 6
    (bars,) = ours.containers
    across, upright = (lines.get_segments()[0] for lines in bars.lines[2])
    assert across[:, 0] == pytest.approx([1.99, 1.99])  # the seeds agree, whatever a run's interval
    assert upright[:, 1] == pytest.approx(stats.t.interval(0.95, 2, 0.91, 0.01 / np.sqrt(3)))
    theirs = [ax for name, ax in panels.items() if name.startswith("The paper")]
    shown = [len(ax.collections[0].get_offsets()) for ax in theirs]
    assert shown == ([52] if title == "MNIST, FCN4" else [])


@pytest.mark.parametrize("name", sorted(path.stem for path in figure2.FULL_SIZE.glob("*.csv")))
def test_each_full_size_table_is_whole_and_departs_only_as_the_chapter_says(name):
    results, manifest = stored_results(name, figure2.FULL_SIZE)
    departures = manifest["departures"]
    assert (departures.pop("batch_sizes"), departures.pop("skip_below")) == ([50], 1e-5)
    if name.startswith("cifar10"):  # images from a file are listed, even if they are all there
        assert (departures.pop("images"), manifest["test_images"]) == (50_000, 10_000)
    assert list(departures) == ["lrs"] and results["lr"].tolist() == manifest["settings"]["lrs"]
    converged = figure2.points(results)
    assert len(converged) == len(results)
    assert (converged["train_nll"] < 5e-5).all() and (converged["train_accuracy"] == 1).all()


def test_the_full_size_runs_span_the_papers_useful_range():
    fcn4 = figure2.points(figure2.full_size()["MNIST, FCN4"])
    assert len(fcn4) >= 12 and fcn4["lr_over_b"].nunique() >= 8
    assert fcn4["lr_over_b"].min() <= 0.00025 and fcn4["lr_over_b"].max() >= 0.009
    assert len(figure2.points(figure2.full_size()["MNIST, FCN6"])) >= 4


def test_the_cnns_are_at_the_fixed_rates_and_within_the_papers_range():
    runs = figure2.points(figure2.full_size()["MNIST, CNN"])
    paper = figure2.paper_panels()["MNIST, CNN"]
    assert runs["lr_over_b"].tolist() == [0.001, 0.004]
    for axis in ("alpha_hat", "test_accuracy"):
        assert runs[axis].between(paper[axis].min(), paper[axis].max()).all()


def test_the_cifar_runs_cover_the_fixed_grid():
    runs = figure2.points(figure2.full_size()["CIFAR-10, FCN4"])
    grid = [0.0001, 0.00015, 0.0002, 0.0004, 0.0005, 0.0007, 0.001, 0.0014, 0.002, 0.0024, 0.0027]
    assert sorted(runs["lr_over_b"]) == grid


@pytest.mark.parametrize("title", ["MNIST, FCN4", "CIFAR-10, FCN4"])
def test_accuracy_rises_and_then_falls_at_full_size(title):
    runs = figure2.full_size()[title]
    sides = figure2.sides(title, runs)
    rise = figure2.line(runs, *sides["rise"])
    fall = figure2.line(runs, *sides["fall"])
    assert rise.change - rise.margin > 0 > fall.change + fall.margin
    paper = figure2.line(figure2.paper_panels()[title], *sides["rise"])
    assert abs(rise.change - paper.change) < rise.margin


@pytest.mark.parametrize(("title", "loses"), [("MNIST, FCN4", True), ("CIFAR-10, FCN4", False)])
def test_the_rule_finds_both_gains_but_only_mnists_loss_as_the_chapter_says(title, loses):
    ours = figure2.findings(figure2.full_size()[title])
    assert (ours.gains, ours.loses) == (True, loses)
    assert figure2.findings(figure2.paper_panels()[title]).loses
