import json

import numpy as np
import pandas as pd
import pytest

import heavystab as hs
from heavystab.runs.sweep import Sweep
from heavystab.studies.own_data.comparison import comparison, recommendation
from heavystab.studies.own_data.study import OwnDataStudy

SPLIT_EFFECTS = np.array([0, 3, 1, 4, 2])  # far larger than any difference between methods
WOBBLE = np.array([1, -1, 0, 1, -1]) / 1000


def planted(*methods):
    """Contenders with the plain fit. A method is α, noise, ridge, and the changes in both."""
    tables = []
    for k, (alpha, noise, ridge, stability, loss) in enumerate([(np.nan, 0, 0, 0, 0), *methods]):
        columns = {"alpha": alpha, "noise": noise, "ridge": ridge, "split": range(5)}
        columns["stability"] = 8 + SPLIT_EFFECTS + stability + k * WOBBLE
        columns["test_loss"] = 8 + SPLIT_EFFECTS + loss + k * WOBBLE
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


HELPS = (1.5, 0.1, 0, -0.2, 0.1)


@pytest.mark.parametrize(
    ("methods", "phrases"),
    [
        (
            [HELPS, (np.nan, 0, 0.1, -0.3, 0.01), (np.nan, 0, 1, -0.5, 0.05)],
            ["Use a ridge", "α = 1.5, where", "one row by -2.0%", "ridge of 0.1"],
        ),
        (
            [HELPS, (np.nan, 0, 0.1, -0.1, 0.01), (np.nan, 0, 1, -0.5, 0.3)],
            ["Add noise", "best at α = 1.5", "loss by +1.0% ± 0.0", "No ridge"],
        ),
        ([HELPS, (2, 0.1, 0, -0.1999, 0.05)], ["Add noise", "best at α = 2"]),
        ([HELPS, (2, 0.1, 0, -0.19, 0.05)], ["Add noise", "best at α = 1.5"]),
        ([(2, 0.1, 0, -0.0001, 0.05), (np.nan, 0, 1, -0.5, 0.3)], ["Do not add", "ridge of 1,"]),
    ],
)
def test_the_recommendation_sees_differences_that_the_splits_would_hide(methods, phrases):
    text = recommendation(planted(*methods), noise=0.1)
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert text.count(". ") in (1, 2)


def test_one_split_gives_no_recommendation_and_no_error_bars():
    first = planted(HELPS).query("split == 0")
    assert "Raise splits" in recommendation(first, 0.1)
    assert comparison(first)["stability_change_se"].isna().all()


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "c"])
    return table.assign(y=table["a"] + rng.normal(size=40))


def test_the_comparison_is_the_paired_difference_of_plain_ridge_fits(frame):
    study = OwnDataStudy(data=frame, target="y", alphas=2, ridge=0.05, ridges=0.5, splits=3)
    tables = study.run(Sweep(None, None)).tables

    def measured(split, ridge):
        def losses(keep):
            X = split.X * keep[:, None]
            theta = np.linalg.solve(X.T @ X + len(X) * ridge * np.eye(3), X.T @ split.y)
            return np.abs(split.X_test @ theta - split.y_test)

        whole = losses(np.ones(32))
        return max(np.abs(losses(keep) - whole).max() for keep in 1 - np.eye(32)), whole.mean()

    splits = [study.split(number) for number in (1, 2, 3)]
    changes = np.array([np.subtract(measured(s, 0.55), measured(s, 0.05)) for s in splits])
    table = tables["comparison"]
    (row,) = table.query("ridge == 0.5").itertuples()
    assert [row.stability_change, row.test_loss_change] == pytest.approx(changes.mean(axis=0))
    errors = changes.std(axis=0, ddof=1) / np.sqrt(3)
    assert [row.stability_change_se, row.test_loss_change_se] == pytest.approx(errors)

    by_split = tables["splits"].pivot(index="split", columns="noise", values="test_loss")
    (row,) = table.query("noise == 0.1").itertuples()
    assert row.test_loss_change_se == pytest.approx((by_split[0.1] - by_split[0]).sem())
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


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"target": "y", "noise": 0}, "No noise was tried"),
        ({}, "labels are zero"),
        ({"noise": 0}, "labels are zero"),
    ],
)
def test_a_run_without_noise_or_labels_says_so(frame, tmp_path, options, phrase):
    results = hs.run_own_data(data=frame, alphas=[1.5, 2], out=tmp_path, **options)
    assert phrase in results.attrs["verdict"]
    assert len(results) == 2
    assert not pd.read_csv(tmp_path / "splits.csv").duplicated(["split", "alpha", "noise"]).any()


def test_the_default_ridges_follow_the_units_and_leave_out_those_that_diverge(frame):
    raw = OwnDataStudy(data=100 * frame, target="y", standardise=False)
    assert raw.added_ridges(raw.split(1)) == [100, 300, 1000, 3000, 10_000, 30_000]
    report = OwnDataStudy(data=frame, target="y", alphas=2, eta=0.6).run(Sweep(None, None))
    assert report.tables["comparison"]["ridge"].max() == 1
    assert "ridge at which eta diverges: 3" in report.details["notes"][-1]
