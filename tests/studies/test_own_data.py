from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import heavystab as hs
from heavystab.runs.sweep import Sweep
from heavystab.studies.own_data.effects import measure, with_bounds
from heavystab.studies.own_data.split import Split
from heavystab.studies.own_data.study import OwnDataStudy, diabetes


def study(split, alphas, p, noise, eta):
    """The rows of one split at the given noise, and the training rows that matter most."""
    algorithms = [hs.HeavyTailedSGD(alpha, noise, eta) for alpha in alphas]
    curves, rows = measure(split, algorithms, p)
    results = curves[curves["noise"] == noise].drop(columns="noise")
    return with_bounds(results, split, algorithms, p), rows


def studied(table, **settings):
    whole = OwnDataStudy(alphas=(1.5, 2), **settings)
    vars(whole)["table"] = table  # in place of a file
    report = whole.run(Sweep(None, None))
    return SimpleNamespace(**report.tables, verdict=report.verdict, first=whole.split(1))


def first_rows(count):
    table = diabetes()
    return replace(
        table, X=table.X[:count], y=table.y[:count], row_numbers=table.row_numbers[:count]
    )


def with_column(table, name, values):
    return replace(table, X=np.column_stack([table.X, values]), names=[*table.names, name])


def effect(sgd, split, row):
    """By the public function, at the held-out rows and at the blanked one."""
    keep = split.row_numbers != row
    test = np.vstack([split.X_test, split.X[~keep]]), np.append(split.y_test, split.y[~keep])
    return hs.stability_on(sgd, (split.X, split.y), (split.X * keep[:, None], split.y * keep), test)


@pytest.fixture(scope="module")
def split():
    return Split.of(diabetes(), seed=0)


@pytest.fixture(scope="module")
def small_split():
    return Split.of(first_rows(60), seed=0)


def test_the_split_is_standardised_by_its_training_rows_alone(split):
    table = diabetes()
    raw = table.X[split.row_numbers - 1]
    assert pytest.approx((raw - raw.mean(axis=0)) / raw.std(axis=0)) == split.X
    assert len(split.X) + len(split.X_test) == 442 and abs(split.y_test.mean()) > 1e-3


def test_the_gaussian_squared_loss_has_its_closed_form_for_every_neighbour(split):
    def losses(X, y, rows, labels):
        A = X.T @ X / len(X)
        variance = 0.3**2 * np.einsum("ij,jk,ik->i", rows, np.linalg.inv(A), rows)
        return (rows @ np.linalg.lstsq(X, y)[0] - labels) ** 2 + variance

    results, rows = study(split, (2,), p=2, noise=0.3, eta=None)
    held_out = []
    own = []
    for index, keep in enumerate(1 - np.eye(len(split.X))):
        test = np.vstack([split.X_test, split.X[index]]), np.append(split.y_test, split.y[index])
        after = losses(split.X * keep[:, None], split.y * keep, *test)
        change = np.abs(after - losses(split.X, split.y, *test))
        held_out.append(change[:-1].max())
        own.append(change[-1])
    assert max(own) > 2 * max(held_out)  # so the held-out rows alone would miss it
    assert results["stability"][0] == pytest.approx(max(own), rel=1e-6)
    worst = split.row_numbers[np.argmax(own)]
    assert rows["row"][0] == results["worst_row"][0] == results["worst_test_row"][0] == worst
    assert rows["change"].tolist() == pytest.approx(np.sort(np.maximum(own, held_out))[:-9:-1])
    test_loss = losses(split.X, split.y, split.X_test, split.y_test).mean()
    gap = test_loss - losses(split.X, split.y, split.X, split.y).mean()
    assert results["gap"][0] == pytest.approx(gap)


def test_every_row_of_a_small_table_is_tried_and_the_most_influential_of_a_large_one(split):
    assert split.rows_to_blank() == list(range(353))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(501, 3))
    table = replace(diabetes(), X=X, y=rng.normal(size=501), row_numbers=np.arange(501))
    large = Split.of(table, seed=0)
    large.X[7] *= 10
    large.y[9] = 100
    assert {7, 9} <= set(large.rows_to_blank()) and len(large.rows_to_blank()) <= 8


@pytest.mark.parametrize("alphas", [(1.2, 2), (0.9, 2)])
def test_the_stability_is_the_worst_effect_of_any_row(small_split, alphas):
    split = small_split
    results, _ = study(split, alphas, p=0.8, noise=0.1, eta=None)
    for alpha, stability in zip(alphas, results["stability"], strict=True):
        sgd = hs.HeavyTailedSGD(alpha, 0.1)
        whole = sgd.law(split.X, split.y)
        effects = []
        for keep in ~np.eye(len(split.X), dtype=bool):
            X, y = np.vstack([split.X_test, split.X[~keep]]), [*split.y_test, *split.y[~keep]]
            after = sgd.law(split.X * keep[:, None], split.y * keep).loss(X, y, 0.8)
            effects.append(np.abs(after - whole.loss(X, y, 0.8)).max())
        assert stability == pytest.approx(max(effects), rel=1e-6)


@pytest.mark.parametrize(("p", "eta"), [(1, None), (1.4, 0.1)])
def test_the_bound_is_above_the_stability(small_split, p, eta):
    results, _ = study(small_split, (1.5, 1.8, 2), p, 0.1, eta)
    assert (results["stability"] > 0).all() and (results["stability"] <= results["bound"]).all()


def test_a_tiny_stability_keeps_its_digits():
    result = studied(first_rows(30), eta=1e-12, horizon=3, splits=1)
    row = result.results.iloc[0]
    exact = effect(hs.HeavyTailedSGD(1.5, 0.1, 1e-12, 3), result.first, row.worst_row)
    assert row.stability == pytest.approx(exact, rel=1e-9, abs=0)


def test_problems_are_named_in_the_users_terms():
    table = diabetes()
    with pytest.raises(ValueError, match="'sex', 'other sex' are collinear"):
        studied(with_column(table, "other sex", 3 - table.X[:, 1]))
    with pytest.raises(ValueError, match="'site' does not vary"):
        studied(with_column(table, "site", np.full(442, 0.1)))
    with pytest.raises(ValueError, match=r"alphas must be above p = 1\.5"):
        OwnDataStudy(alphas=(1.5, 2), p=1.5)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rare", ["Aarau", "Zug"], ids=["the first level", "a later level"])
@pytest.mark.parametrize("rows", [[10], [10, 30]])
def test_a_category_of_one_or_two_rows_is_refused_by_name_at_any_seed(tmp_path, seed, rare, rows):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", "y"])
    frame.loc[3, "a"] = 30  # a row of greater leverage must not hide them
    frame["town"] = np.resize(["Graz", "Ulm"], 60)
    frame.loc[rows, "town"] = rare
    with pytest.raises(ValueError, match=r"Without row 11.*'town.*drop, or set ridge"):
        hs.run_own_data(data=frame, target="y", text="onehot", seed=seed, out=tmp_path)


@pytest.mark.parametrize(("standardise", "held_out"), [(True, 3), (True, 2), (False, 2)])
def test_a_split_without_a_law_is_an_error_that_names_the_column(split, standardise, held_out):
    table = diabetes()
    rows = [*split.test_row_numbers[:held_out], *split.row_numbers[: 3 - held_out]]
    table = with_column(table, "rare", np.isin(table.row_numbers, rows))
    with pytest.raises(ValueError, match=r"training rows of one split.*'rare' does not vary"):
        studied(table, standardise=standardise)


def test_each_split_and_noise_agrees_with_a_study_of_its_own(small_split):
    split = small_split
    table = first_rows(60)
    several = studied(table, splits=2)
    alone = [study(s, (1.5, 2), 1, 0.1, None)[0] for s in (split, Split.of(table, [0, 1]))]
    assert several.results[list(alone[0])].to_numpy() == pytest.approx(alone[0].to_numpy())
    for name in ("stability", "gap"):
        a, b = (results[name].to_numpy() for results in alone)
        assert several.results[f"{name}_mean"].to_numpy() == pytest.approx((a + b) / 2, rel=1e-5)
        error = np.sqrt((a - b) ** 2 / 2 * (1 / 2 + 12 / 48))
        assert several.results[f"{name}_se"].to_numpy() == pytest.approx(error, rel=1e-4)

    first = several.splits.query("split == 1 and alpha == 1.5")
    assert sorted(first["noise"]) == pytest.approx([0, 0.01, 0.1, 1])
    for row in first.itertuples():
        sgd = hs.HeavyTailedSGD(1.5, row.noise)
        assert row.stability == pytest.approx(effect(sgd, split, row.worst_row), 1e-5)
        gap = hs.generalization_gap(sgd, (split.X, split.y), (split.X_test, split.y_test))
        assert row.gap == pytest.approx(gap)


def test_a_held_out_row_that_breaks_an_identity_is_named(small_split):
    def with_identity(rounding):
        """A column that is the sum of two others, to within rounding, in every row but one."""
        table = first_rows(60)
        total = table.X[:, 0] + table.X[:, 2] + rounding * np.random.default_rng(0).normal(size=60)
        total[row - 1] += 10
        return with_column(table, "total", total)

    row = small_split.test_row_numbers[3]
    near = studied(with_identity(0.005), splits=1)
    assert f"row {row} lies far outside" in near.verdict
    assert (near.results["worst_test_row"] == row).all()
    with pytest.raises(ValueError, match=f"Without row {row}, .*'total' are collinear"):
        studied(with_identity(0))


def test_a_finite_horizon_serves_fewer_rows_than_columns():
    few = first_rows(8)
    with pytest.raises(ValueError, match="finite horizon"):
        studied(few)
    result = studied(few, horizon=30, eta=0.05, splits=1)
    split, sgd = result.first, hs.HeavyTailedSGD(1.5, 0.1, 0.05, 30)
    gap = hs.generalization_gap(sgd, (split.X, split.y), (split.X_test, split.y_test))
    assert result.results["gap"][0] == pytest.approx(gap)
    assert (result.results["stability"] <= result.results["bound"]).all()


@pytest.mark.parametrize(
    "options",
    [{}, {"eta": 0.05, "momentum": 0.5}, {"eta": 0.05, "horizon": 40, "average": 10}],
    ids=str,
)
@pytest.mark.parametrize("rows", [8, 40], ids=["wide", "collinear"])
def test_a_ridge_serves_tables_that_have_no_law_without_it(rows, options):
    table = first_rows(rows)
    table = with_column(table, "other sex", 3 - table.X[:, 1])
    with pytest.raises(ValueError, match="or set ridge"):
        studied(table)
    result = studied(table, ridge=0.3, splits=1, **options)
    split, row = result.first, result.results.iloc[0]
    sgd = hs.HeavyTailedSGD(1.5, 0.1, ridge=0.3, **options)
    train, test = (split.X, split.y), (split.X_test, split.y_test)
    assert row.stability == pytest.approx(effect(sgd, split, row.worst_row))
    assert row.gap == pytest.approx(hs.generalization_gap(sgd, train, test))
    assert row.stability <= row.bound


def test_momentum_without_a_step_is_refused_before_the_table_is_read():
    with pytest.raises(ValueError, match="no momentum: set eta"):
        OwnDataStudy(momentum="0.9")


def test_a_wide_table_names_only_the_held_out_row_that_stands_out():
    wide = replace(diabetes(), X=np.random.default_rng(0).normal(size=(20, 40)), y=None)
    split = Split.of(wide, seed=0, damping=0.1)
    assert split.far_rows() == []
    split.X_test[1] *= 10
    assert split.far_rows() == [split.test_row_numbers[1]]
