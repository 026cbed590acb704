from dataclasses import replace

import baselines
import numpy as np
import pandas as pd
import pytest
from oracle import hoeffding

import heavystab as hs
from heavystab.claims.figures import heavier_tails_help
from heavystab.experiments.best_tails import best_tails
from heavystab.experiments.gaps import ExactGaps, SampledGaps, mean_losses
from heavystab.experiments.synthetic import SyntheticStudy
from heavystab.runs.manifest import caption, stored_results
from heavystab.runs.store import Store
from heavystab.runs.sweep import Workers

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
    study = SyntheticStudy.from_preset("paper")
    assert (study.dims, study.population, study.n, study.steps) == ((100, 250), 10**5, 1000, 3000)
    assert (study.eta, study.noise, study.p) == (0.1, 0.1, 1)
    assert (study.repeats, study.mean_repeats) == (200, 500)
    assert (len(study.ranges), len(study.alphas)) == (4, 10)
    assert SyntheticStudy.from_preset("paper", repeats=7, eta=None).mean_repeats == 7


@pytest.mark.parametrize("p", [1, 1.4])
def test_float32_losses_match_float64_for_iterates_of_any_size(p):
    rng = np.random.default_rng(0)
    rows = rng.random((5000, 30), np.float32) - 0.5
    iterates = rng.normal(size=(50, 30)) * np.geomspace(1e-60, 1e60, 50)[:, None]
    expected = (np.abs(rows.astype(float) @ iterates.T) ** p).mean(axis=0)
    assert mean_losses(rows, iterates, p) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize(("a", "alpha"), [(1.0, 1.05), (6.0, 1.5), (3.0, 2.0)])
def test_sampled_gaps_have_the_law_of_the_papers_loop(a, alpha):
    runs = [SampledGaps(**SET, repeat=k, cells=((a, alpha),)) for k in range(2500)]
    fast = np.array([run.execute(None)["gaps"][0] for run in runs], dtype=float)

    rng = np.random.default_rng(1)
    population = a * runs[0].everyone().astype(float)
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


def test_workers_order_and_a_grown_grid_change_no_bit(tmp_path):
    small = replace(SMALL, dims=(100,), n=300)
    first = small.run(Store(tmp_path / "a"), workers=Workers(1))
    alphas = tuple(np.linspace(1.31, 1.99, 23).tolist())
    grown = replace(small, dims=(3, 100), ranges=(5, 2, 1), alphas=(2, *alphas, 1.3))
    second = grown.run(Store(tmp_path / "b"), workers=Workers(2))
    pd.testing.assert_frame_equal(first, first[["d", "a", "alpha"]].merge(second), check_exact=True)


def test_a_grown_grid_computes_only_its_new_cells(tmp_path):
    store = Store(tmp_path)
    SMALL.run(store)
    replace(SMALL, alphas=(1.3, 1.7, 2)).run(store)
    replace(SMALL, alphas=(1.7, 2), mean_repeats=25).run(store)
    cells = [cell for record in store.records("sampled") for cell in record["spec"]["cells"]]
    assert len(cells) == 30 * 2 * 3


def test_a_setting_that_diverges_on_any_training_set_gets_no_number(tmp_path):
    results = replace(SMALL, ranges=(1, 12, 40), alphas=(1.5,)).run(Store(tmp_path))
    assert results["status"].tolist() == ["converged", "diverged", "diverged"]
    assert 0 == results["diverged"][0] < results["diverged"][1] < results["diverged"][2] == 30
    numbers = results[["median", "q25", "abs_q75", "trimmed_mean", "exact_mean"]]
    assert numbers.notna().sum(axis=1).tolist() == [5, 0, 0]


def test_the_exact_mean_is_left_empty_where_the_expected_loss_is_infinite(tmp_path):
    results = replace(SMALL, ranges=(1,), alphas=(1, 1.5)).run(Store(tmp_path))
    assert results["exact_mean"].isna().tolist() == [True, False]
    assert results["median"].notna().all()


@pytest.mark.parametrize(("alpha", "pull"), [(1.02, 0.5), (1.5, 1.995), (1.05, 1.99)])
def test_the_sampler_has_the_law_of_the_loop_that_it_is_timed_against(alpha, pull):
    X = np.array([[1.0, 0.2], [0.1, 0.3], [-0.5, 0.1]])
    X *= np.sqrt(pull / baselines.ETA / np.linalg.eigvalsh(X.T @ X / 3)[-1])
    law = hs.HeavyTailedSGD(alpha, baselines.NOISE, baselines.ETA, baselines.STEPS).law(X)
    u = np.vstack([np.linalg.eigh(X.T @ X)[1].T, [1, 1]])
    u /= law.exponent(u)[:, None] ** (1 / alpha)
    slow, fast = baselines.loop(X, alpha, 2500, np.random.default_rng(0)), law.sample(10**5, 1)
    for draws in (slow, fast):
        assert np.abs(np.cos(draws @ u.T).mean(axis=0) - np.exp(-1)).max() < hoeffding(len(draws))


def test_a_cell_of_the_stored_results_is_reproduced(tmp_path):
    stored, made = stored_results("synthetic_paper")
    assert caption(made).startswith("The paper's stated settings")
    assert made["runs"] == {"converged": 80 * 500, "diverged": 0, "missing": 0}
    fresh = SyntheticStudy(dims=(100,), ranges=(8,), alphas=(1.5,)).run(Store(tmp_path))
    cell = stored.query("d == 100 and a == 8 and alpha == 1.5").reset_index(drop=True)
    pd.testing.assert_frame_equal(fresh, cell, rtol=1e-4)


def test_the_search_for_a_v_finds_one_where_there_is_one(tmp_path):
    study = SyntheticStudy(dims=(100,), ranges=(80,), alphas=(1.2, 2), eta=0.001, exact_sets=0)
    there = replace(study, population=10_000, mean_repeats=200).run(Store(tmp_path))
    assert heavier_tails_help(there, "median").holds


def test_the_maps_rescaled_gaps_equal_those_computed_directly(tmp_path):
    study = replace(SMALL, dims=(20,), n=40, exact_sets=10)
    best = best_tails(study, Store(tmp_path))
    assert set(best["status"]) >= {"converged", "diverged"}
    for row in best.query("status == 'converged'").iloc[[0, -1]].itertuples():
        alphas = tuple(k / 10 for k in range(11, 21))
        direct = replace(study, ranges=(row.a,), eta=row.eta, alphas=alphas)
        gaps = direct.exact_gaps(Store(tmp_path))[0].mean(axis=0)
        assert row.best_alpha == alphas[np.abs(gaps).argmin()]
        assert row.gaussian_gap == pytest.approx(gaps[-1], rel=1e-6)
