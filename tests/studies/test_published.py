"""Figures 1 and 3: the paper's points against a plain loop, the stored results and the ledger."""

import baselines
import numpy as np
import pandas as pd
import pytest
from project import stored_results

import heavystab as hs
from heavystab.paper.figure1 import against_paper
from heavystab.studies.synthetic.plots import gap_figure
from heavystab.studies.synthetic.study import SyntheticStudy

GRID = ["d", "a", "alpha"]


@pytest.mark.extended
@pytest.mark.parametrize(("d", "a", "alpha"), [(100, 1, 1.5), (100, 9, 1.8), (250, 3, 1.5)])
def test_the_loop_gives_published_cells_with_the_squared_loss(d, a, alpha):
    """With 200 repeats a side, our share below a quartile of theirs has an error of up to 0.05."""
    rng = np.random.default_rng(0)
    rows = rng.uniform(-a / 2, a / 2, (30_000, d))
    test, train = [], []
    for _ in range(2):
        X = rng.choice(rows, 1000)
        theta = baselines.loop(X, alpha, 100, rng)
        test.append(theta @ rows.T)
        train.append(theta @ X.T)
    test, train = np.vstack(test), np.vstack(train)
    losses = (test**2).mean(axis=1) / 2
    squared = losses - (train**2).mean(axis=1) / 2
    power = np.abs(test).mean(axis=1) - np.abs(train).mean(axis=1)

    quartiles = hs.paper_figure(1).set_index(GRID).loc[d, a, alpha].to_numpy()
    misses = [
        np.abs((gaps[:, None] < quartiles).mean(axis=0) - [0.25, 0.5, 0.75]).max()
        for gaps in (squared, power)
    ]
    assert misses[0] < 4 * 0.05
    assert misses[1] > 4 * 0.05 or a == 9  # in that panel the two losses' curves cross

    def trimmed(runs):
        return squared[runs][losses[runs] <= np.quantile(losses[runs], 0.9)].mean()

    error = np.std([trimmed(runs) for runs in rng.integers(200, size=(200, 200))])
    (mean,) = hs.paper_figure(3).set_index(GRID).loc[d, a, alpha]
    assert abs(trimmed(np.arange(200)) - mean) < 4 * error * np.sqrt(1 + 200 / 500)


@pytest.mark.parametrize(("name", "loss"), [("published", "squared"), ("published_power", "power")])
def test_the_stored_results_are_the_presets_on_the_figures_own_grid(name, loss):
    stored, made = stored_results(f"03_synthetic/{name}")
    study = SyntheticStudy(preset="published", loss=loss).model_dump(mode="json")
    assert made["settings"].items() <= study.items()
    assert made["runs"] == {"converged": 120 * 500, "diverged": 0, "missing": 0}
    pd.testing.assert_frame_equal(stored[GRID], hs.paper_figure(1)[GRID], check_dtype=False)

    errors = against_paper(stored).set_index("summary")
    assert errors["points"].tolist() == [120] * 4 + [70]
    # Each side's median or mean has a standard error of up to about a tenth.
    near = errors.loc[["median", "pooled_median", "loss_trimmed_mean"], "RMS log error"] < 0.2
    assert near.tolist() == [loss == "squared"] * 3


@pytest.mark.extended
def test_a_stored_cell_is_reproduced_without_jupyter(tmp_path, capfd):
    fresh = hs.run_synthetic(preset="published", dims=100, ranges=9, alphas=1.5, out=tmp_path)
    cell = fresh[GRID].merge(stored_results("03_synthetic/published")[0])
    pd.testing.assert_frame_equal(fresh, cell, rtol=1e-4)
    assert fresh["trimmed_mean_unreliable"].all()
    assert "RMS log error" in capfd.readouterr().err


def test_a_value_with_no_logarithm_is_counted():
    stored, _ = stored_results("03_synthetic/published")
    stored.loc[:2, "median"] = [-1, 0, np.nan]
    assert against_paper(stored).loc[0, ["points", "left out"]].tolist() == [117, 3]


@pytest.mark.parametrize(("summary", "number"), [("median", 1), ("loss_trimmed_mean", 3)])
def test_each_of_ten_panels_has_the_papers_curve_beside_ours(summary, number):
    axes = gap_figure(stored_results("03_synthetic/published")[0], summary, "", paper=True).axes
    for ax, (_, points) in zip(axes, hs.paper_figure(number).groupby(["d", "a"]), strict=True):
        ours, theirs = ax.lines[:2]
        assert list(ours.get_xdata()) == list(theirs.get_xdata())
        assert list(theirs.get_ydata()) == points[summary.removeprefix("loss_")].tolist()
        assert ax.get_yscale() == "log"
