import shutil
from dataclasses import replace

import baselines
import numpy as np
import pandas as pd
import pytest
from oracle import hoeffding
from project import ROOT, stored_results
from toys import here

import heavystab as hs
from heavystab.runs.manifest import caption
from heavystab.runs.processes import Processes
from heavystab.runs.store import Store, key_of, spec_of
from heavystab.runs.sweep import Sweep
from heavystab.studies.synthetic.study import SyntheticStudy
from heavystab.studies.synthetic.training_sets import (
    ExactGaps,
    SampledGaps,
    mean_losses,
    sample_here,
)

SMALL = SyntheticStudy(
    dims=(6,),
    ranges=(1, 5),
    alphas=(1.3, 2),
    steps=40,
    population=3000,
    n=30,
    repeats=20,
    mean_repeats=30,
    exact_sets=3,
    test_points=500,
)
SET = {"seed": 0, "d": 4, "population": 400, "n": 12, "eta": 0.1, "steps": 25, "noise": 0.1, "p": 1}


def test_the_paper_preset_has_the_papers_settings():
    study = SyntheticStudy(preset="paper")
    assert (study.dims, study.population, study.n, study.steps) == ((100, 250), 10**5, 1000, 3000)
    assert (study.eta, study.noise, study.p) == (0.1, 0.1, 1)
    assert (study.repeats, study.mean_repeats) == (200, 500)
    assert (len(study.ranges), len(study.alphas)) == (4, 10)
    assert SyntheticStudy(preset="paper", repeats=7, eta=None).mean_repeats == 7


@pytest.mark.parametrize("p", [1, 1.4])
def test_float32_losses_match_float64_for_iterates_of_any_size(p):
    rng = np.random.default_rng(0)
    rows = rng.random((5000, 30), np.float32) - 0.5
    iterates = rng.normal(size=(50, 30)) * np.geomspace(1e-60, 1e60, 50)[:, None]
    expected = (np.abs(rows.astype(float) @ iterates.T) ** p).mean(axis=0)
    assert mean_losses(rows, iterates, p) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize(("a", "alpha"), [(1.0, 1.05), (6.0, 1.5), (3.0, 2.0)])
def test_sampled_gaps_have_the_law_of_the_papers_loop(a, alpha):
    runs = [SampledGaps(**SET, repeat=k, cells=((a, alpha),)) for k in range(2500)]
    fast = np.array([run.execute(None)["gaps"][0] for run in runs], dtype=float)

    rng = np.random.default_rng(1)
    population = a * runs[0].population_rows().astype(float)
    X = population[rng.integers(400, size=(len(runs), 12))]
    theta = np.zeros((len(runs), 4, 1))
    for _ in range(25):
        kick = 0.1 * 0.1 ** (1 / alpha) * hs.sample_stable(alpha, len(runs), 4, rng=rng)
        theta = theta - 0.1 * X.mT @ (X @ theta) / 12 + kick[..., None]
    slow = np.abs(population @ theta).mean(axis=(1, 2)) - np.abs(X @ theta).mean(axis=(1, 2))

    levels = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
    shares = (fast[:, None] <= np.quantile(slow, levels)).mean(axis=0)
    assert np.abs(shares - levels).max() < np.sqrt(2) * hoeffding(len(runs), span=1)


def test_the_exact_gap_is_the_mean_over_simulated_iterates():
    """At α = 2 the gaps have a variance, so a standard error is meaningful."""
    run = ExactGaps(**SET, repeat=0, cells=((5.0, 2.0),), test_points=100)
    train, test = 5 * run.draw("train", 12), 5 * run.draw("test", 100)
    theta = hs.HeavyTailedSGD(2, 0.1, 0.1, 25).simulate(train, size=50_000, rng=2).T
    gaps = np.abs(test @ theta).mean(axis=0) - np.abs(train @ theta).mean(axis=0)
    assert abs(run.execute(None)["gaps"][0] - gaps.mean()) < 5 * gaps.std() / np.sqrt(len(gaps))


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["power", "squared"])
def test_workers_order_and_a_grown_grid_change_no_bit(tmp_path, loss):
    small = SMALL.replace(dims=(100,), n=300, loss=loss, repeats=6, mean_repeats=8)
    first = small.results(here(tmp_path / "a"))
    alphas = tuple(np.linspace(1.31, 1.99, 23).tolist())
    grown = small.replace(dims=(3, 100), ranges=(5, 2, 1), alphas=(2, *alphas, 1.3))
    second = grown.results(Sweep(Store(tmp_path / "b"), Processes(2)))
    pd.testing.assert_frame_equal(first, first[["d", "a", "alpha"]].merge(second), check_exact=True)


def test_a_grown_grid_computes_only_its_new_cells(tmp_path):
    store = Store(tmp_path)
    SMALL.results(here(tmp_path))
    SMALL.replace(alphas=(1.3, 1.7, 2)).results(here(tmp_path))
    SMALL.replace(alphas=(1.7, 2), mean_repeats=25).results(here(tmp_path))
    cells = [cell for record in store.records("sampled") for cell in record["spec"]["cells"]]
    assert len(cells) == 30 * 2 * 3


def test_a_setting_that_diverges_on_any_training_set_gets_no_number(tmp_path):
    results = SMALL.replace(ranges=(1, 12, 40), alphas=(1.5,)).results(here(tmp_path))
    assert results["status"].tolist() == ["converged", "diverged", "diverged"]
    assert 0 == results["diverged"][0] < results["diverged"][1] < results["diverged"][2] == 30
    numbers = results[["median", "q25", "abs_q75", "trimmed_mean", "exact_mean"]]
    assert numbers.notna().sum(axis=1).tolist() == [5, 0, 0]
    numbers = results[["loss_trimmed_mean", "limit_mean", "pooled_median"]]
    assert numbers.notna().sum(axis=1).tolist() == [3, 0, 0]


def test_the_exact_mean_is_left_empty_where_the_expected_loss_is_infinite(tmp_path):
    results = SMALL.replace(ranges=(1,), alphas=(1, 1.5)).results(here(tmp_path))
    assert results["exact_mean"].isna().tolist() == [True, False]
    assert results["median"].notna().all()


@pytest.mark.extended
@pytest.mark.parametrize(("alpha", "eta_l"), [(1.02, 0.5), (1.5, 1.995), (1.05, 1.99)])
def test_the_sampler_has_the_law_of_the_loop_that_it_is_timed_against(alpha, eta_l):
    X = np.array([[1.0, 0.2], [0.1, 0.3], [-0.5, 0.1]])
    X *= np.sqrt(eta_l / baselines.ETA / np.linalg.eigvalsh(X.T @ X / 3)[-1])
    law = hs.HeavyTailedSGD(alpha, baselines.NOISE, baselines.ETA, baselines.STEPS).law(X)
    u = np.vstack([np.linalg.eigh(X.T @ X)[1].T, [1, 1]])
    u /= law.exponent(u)[:, None] ** (1 / alpha)
    slow, fast = baselines.loop(X, alpha, 2500, np.random.default_rng(0)), law.sample(10**5, 1)
    for draws in (slow, fast):
        assert np.abs(np.cos(draws @ u.T).mean(axis=0) - np.exp(-1)).max() < hoeffding(len(draws))


@pytest.mark.extended
def test_a_cell_of_the_stored_results_is_reproduced(tmp_path):
    stored, made = stored_results("03_synthetic/paper")
    assert caption(made).startswith("The paper's stated settings")
    assert made["runs"] == {"converged": 80 * 500, "diverged": 0, "missing": 0}
    fresh = SyntheticStudy(preset="paper", dims=(100,), ranges=(8,), alphas=(1.5,)).results(
        here(tmp_path)
    )
    cell = stored.query("d == 100 and a == 8 and alpha == 1.5").reset_index(drop=True)
    pd.testing.assert_frame_equal(fresh[cell.columns], cell, rtol=1e-4)


def test_the_closed_form_of_the_median_is_given_for_the_squared_loss_alone():
    squared, _ = stored_results("03_synthetic/published")
    inside = squared["limit_median"].between(squared["median_low"], squared["median_high"])
    assert inside.mean() > 0.5
    assert np.abs(np.log(squared["limit_median"] / squared["pooled_median"])).max() < 0.3
    assert stored_results("03_synthetic/published_power")[0]["limit_median"].isna().all()
    half = SyntheticStudy(loss="squared").limit_median(100, 1, 1.2)
    assert SyntheticStudy(p=2).limit_median(100, 1, 1.2) == pytest.approx(2 * half)
    assert np.isnan(SyntheticStudy(loss="squared").limit_median(100, 20, 1.2))


def test_the_maps_rescaled_gaps_equal_those_computed_directly():
    best = SyntheticStudy(dims=(20,), n=40, p=1.2).best_alpha()
    assert set(best["status"]) == {"converged", "diverged"}
    converged = best.query("status == 'converged'")
    assert converged["best_alpha"].nunique() > 2
    for row in converged.iloc[::-20].itertuples():
        alphas = np.linspace(1.2, 2, 11)[1:]
        sgds = [hs.HeavyTailedSGD(alpha, 0.1, row.eta, 3000) for alpha in alphas]
        gaps = [hs.limit_gap(sgd, 20, 40, row.a**2 / 12, p=1.2) for sgd in sgds]
        assert row.best_alpha == pytest.approx(alphas[np.abs(gaps).argmin()])
        assert row.gaussian_gap == pytest.approx(gaps[-1], rel=1e-9)


def test_the_map_names_no_best_alpha_after_one_step():
    best = SyntheticStudy(steps=1).best_alpha()
    assert set(best["status"]) == {"unresolved", "diverged"} and best["best_alpha"].isna().all()


def test_the_squared_loss_is_half_the_power_loss_at_p_2():
    power, squared = (
        np.array(sample_here(SMALL.replace(**loss).runs(SampledGaps, 5)))
        for loss in ({"p": 2}, {"loss": "squared"})
    )
    assert (np.abs(squared - power / 2) < 1e-6 * squared[1]).all()  # of the population loss


@pytest.mark.slow
def test_the_squared_loss_has_means_only_for_the_gaussian(no_workers, tmp_path):
    sizes = {"dims": 50, "n": 500, "population": 20_000, "exact_sets": 8, "repeats": 5}
    results = hs.run_synthetic(loss="squared", ranges=2, alphas="1.9,2", out=tmp_path, **sizes)
    heavy, gaussian = results.itertuples()
    assert np.isnan([heavy.exact_mean, heavy.limit_mean]).all()
    assert abs(gaussian.exact_mean - gaussian.limit_mean) < 5 * gaussian.exact_se
    assert gaussian.limit_mean == pytest.approx(0.1**2 / 2 * 50 / 9, rel=0.01)  # but for the step
    pd.testing.assert_frame_equal(results, pd.read_csv(tmp_path / "results.csv"))


@pytest.mark.slow
def test_records_without_losses_are_reused_and_leave_that_column_empty(no_workers, tmp_path, capfd):
    sizes = {"dims": 3, "population": 200, "n": 20, "ranges": 1, "exact_sets": 0, "repeats": 2}
    out = shutil.copytree(ROOT / "tests/released/format1/records", tmp_path / "records").parent
    before = {path: path.read_bytes() for path in out.glob("records/*.json")}
    results = hs.run_synthetic(alphas=(1.5, 1.7, 2), out=out, **sizes)
    assert results["median"].notna().all()
    assert results["loss_trimmed_mean"].isna().tolist() == [True, False, True]
    assert "In 2 rows loss_trimmed_mean is empty" in capfd.readouterr().err
    assert before == {path: path.read_bytes() for path in before}


def test_the_loss_and_the_revision_are_in_a_runs_key_unless_at_their_defaults():
    run = SampledGaps(**SET, repeat=0, cells=())
    assert set(spec_of(run)) == {*SET, "repeat", "cells"}
    assert (
        len({key_of(r) for r in (run, replace(run, loss="squared"), replace(run, revision=2))}) == 3
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"repeats": 1e9}, "repeats must be at most 100,000"),
        ({"exact_sets": 1e9}, "exact_sets must be at most 100,000"),
        ({"dims": 100_000}, "dims must be at most 4,000"),
        ({"steps": "1e30"}, "steps must be at most 1,000,000,000,000"),
        ({"noise": 1e200}, "noise must be at most 1,000,000,000,000"),
        ({"eta": 1e-200}, "eta must be at least 1e-12"),
        ({"ranges": "1,1e200"}, "each of ranges must be at most 1,000,000"),
        ({"alphas": 0.01}, "each of alphas must be at least 0.1"),
        ({"p": 500}, "p must be at most 10"),
        ({"population": 1e8}, "population × the greatest of dims must be at most 1,000,000,000"),
        ({"n": 1e7}, "n × the greatest of dims must be at most 100,000,000"),
        ({"test_points": 1e7}, "test_points × the greatest of dims must be at most"),
        ({"ranges": range(1, 100), "repeats": 1e5}, "alphas × repeats must be at most 20,000,000"),
        ({"preset": "published", "p": 1}, "p must be left out with the squared loss"),
        ({"loss": "square"}, "Did you mean squared?"),
        ({"dim": 5}, "Did you mean dims?"),
    ],
)
def test_a_setting_beyond_its_limit_is_refused_before_any_work(tmp_path, parameters, message):
    with pytest.raises(ValueError, match=message):
        hs.run_synthetic(out=tmp_path / "out", **parameters)
    assert not (tmp_path / "out").exists()


def test_a_loss_that_overflows_is_named():
    with pytest.raises(ValueError, match=r"α = 0\.1 a loss is .* Raise the least of alphas"):
        sample_here(SMALL.replace(alphas=(0.1,), p=10, noise=1e12).runs(SampledGaps, 30))
