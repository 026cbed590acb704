import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import heavystab as hs
from heavystab.runs.sweep import Sweep
from heavystab.studies.own_data.comparison import standard_error
from heavystab.studies.own_data.study import OwnDataStudy


def fit(X, y, ridge):
    """Return the coefficients, for one table or for a stack of them."""
    n, d = X.shape[-2:]
    return np.linalg.solve(X.mT @ X + n * ridge * np.eye(d), X.mT @ y[..., None])[..., 0]


@pytest.mark.parametrize("splits", [5, 50])
def test_the_intervals_seldom_miss_the_populations_value_although_the_splits_overlap(splits):
    """The value is what a ridge of 0.1 adds to the population's loss, when the table is fitted."""
    rng = np.random.default_rng(0)
    tables = 1000
    corrected = uncorrected = 0
    for X in rng.normal(size=(tables, 100, 8)):
        y = 0.35 * X.sum(axis=1) + rng.normal(size=100)
        test, train = np.split(rng.permuted(np.tile(np.arange(100), (splits, 1)), axis=1), [20], 1)
        held_out = {}
        population = {}
        for ridge in (0, 0.1):
            predictions = np.vecdot(X[test], fit(X[train], y[train], ridge)[:, None])
            held_out[ridge] = np.abs(predictions - y[test]).mean(axis=1)
            variance = 1 + np.sum((fit(X, y, ridge) - 0.35) ** 2)
            population[ridge] = np.sqrt(2 * variance / np.pi)
        changes = pd.Series(held_out[0.1] - held_out[0])
        error = abs(changes.mean() - (population[0.1] - population[0]))
        quantile = stats.t.isf(0.025, splits - 1)
        corrected += error > quantile * standard_error(changes, overlap=20 / 80)
        uncorrected += error > quantile * changes.sem()
    assert 10 < corrected <= stats.binom.isf(1e-4, tables, 0.05) < uncorrected


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "c"])
    return table.assign(y=table["a"] + rng.normal(size=40))


def test_the_comparison_is_the_paired_difference_of_plain_ridge_fits(frame):
    study = OwnDataStudy(data=frame, target="y", alphas=2, ridge=0.05, ridges=0.5, splits=3)
    report = study.run(Sweep(None, None))
    tables = report.tables

    def measured(split, ridge):
        def losses(keep, rows, labels):
            X = split.X * keep[:, None]
            theta = np.linalg.solve(X.T @ X + len(X) * ridge * np.eye(3), X.T @ split.y)
            return np.abs(rows @ theta - labels)

        whole = np.ones(32)
        effects = []
        for keep in 1 - np.eye(32):
            rows = np.vstack([split.X_test, split.X[keep == 0]])
            labels = np.append(split.y_test, split.y[keep == 0])
            effects.append(np.abs(losses(keep, rows, labels) - losses(whole, rows, labels)).max())
        return max(effects), losses(whole, split.X_test, split.y_test).mean()

    splits = [study.split(number) for number in (1, 2, 3)]
    changes = np.array([np.subtract(measured(s, 0.55), measured(s, 0.05)) for s in splits])
    table = tables["comparison"]
    (row,) = table.query("ridge == 0.5").itertuples()
    assert [row.stability_change, row.test_loss_change] == pytest.approx(changes.mean(axis=0))
    errors = changes.std(axis=0, ddof=1) * np.sqrt(1 / 3 + 8 / 32)
    assert [row.stability_change_se, row.test_loss_change_se] == pytest.approx(errors)
    (sentence,) = re.findall("An added ridge of 0.5 (.*)", report.verdict)
    said = np.array(re.findall(r"(\S+) ± ([\d.]+\d)", sentence), dtype=float)
    expected = np.column_stack([changes.mean(axis=0), 4.303 * errors])  # Student's table, 2 degrees
    assert said == pytest.approx(expected, rel=0.05)  # they have two digits

    by_split = tables["splits"].pivot(index="split", columns="noise", values="test_loss")
    (row,) = table.query("noise == 0.1").itertuples()
    assert row.test_loss_change_se == pytest.approx(
        (by_split[0.1] - by_split[0]).std() * np.sqrt(1 / 3 + 8 / 32)
    )
    assert (table.query("noise > 0")["test_loss_change"] > -1e-12).all()


def test_a_dataframe_gives_the_results_of_its_file_and_stays_out_of_the_manifest(
    frame, tmp_path, capfd
):
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = {"target": "y", "alphas": [1.5, 2], "splits": 2}
    from_file = hs.run_own_data(data=tmp_path / "t.csv", out=tmp_path / "a", **options)
    results = hs.run_own_data(data=frame, out=tmp_path / "b", **options)
    measures = ["stability", "gap", "test_loss"]
    pd.testing.assert_frame_equal(results[measures], from_file[measures])
    pd.testing.assert_frame_equal(results, pd.read_csv(tmp_path / "b" / "results.csv"))
    assert results.attrs["verdict"] in capfd.readouterr().err
    manifest = json.loads((tmp_path / "b" / "manifest.json").read_text())
    assert manifest["settings"]["data"].startswith("DataFrame-")
    folders = {OwnDataStudy(data=data).folder_name() for data in (frame, frame + 1, frame.copy())}
    assert len(folders) == 2


def test_the_verdict_names_the_same_methods_at_any_seed_and_no_winner(frame):
    named = set()
    for seed in range(3):
        study = OwnDataStudy(data=frame, target="y", alphas="1.2,1.6,1.8,2", splits=2, seed=seed)
        lines = study.run(Sweep(None, None)).verdict.splitlines()
        named.add(tuple(line.partition(" changes")[0] for line in lines if " changes" in line))
    noises = [f"Noise of scale 0.1 at α = {alpha}" for alpha in (1.2, 1.6, 2)]
    assert named == {(*noises, *(f"An added ridge of {ridge}" for ridge in (0.01, 0.1, 3)))}


@pytest.mark.parametrize(
    "options", [{"target": "y", "noise": 0}, {}, {"noise": 0}, {"target": "y", "splits": 1}]
)
def test_a_run_without_noise_labels_or_a_second_split_says_only_what_it_can(frame, options):
    study = OwnDataStudy(data=frame, alphas=[1.5, 2], **{"splits": 2} | options)
    report = study.run(Sweep(None, None))
    assert len(report.results) == 2 and "nan" not in report.verdict
    assert ("Noise of scale" in report.verdict) == (study.noise > 0)
    assert ("name a target" in report.verdict) == (study.target is None)
    assert ("±" in report.verdict) == (study.splits > 1)
    assert report.tables["comparison"]["stability_change_se"].notna().all() == (study.splits > 1)
    assert not report.tables["splits"].duplicated(["split", "alpha", "noise"]).any()


def test_the_default_ridges_follow_the_units_and_leave_out_those_that_diverge(frame):
    raw = OwnDataStudy(data=100 * frame, target="y", standardise=False)
    assert raw.added_ridges(raw.split(1)) == [100, 300, 1000, 3000, 10_000, 30_000]
    report = OwnDataStudy(data=frame, target="y", alphas=2, eta=0.6).run(Sweep(None, None))
    assert report.tables["comparison"]["ridge"].max() == 1
    assert "ridge at which eta diverges: 3" in report.details["notes"][-1]
