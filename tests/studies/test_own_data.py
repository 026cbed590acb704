from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import heavystab as hs
from heavystab.runs.sweep import Sweep
from heavystab.studies.own_data.split import Split, measure
from heavystab.studies.own_data.study import OwnDataStudy, diabetes


def study(split, alphas, p, noise, eta):
    """The rows of one split at the given noise, and its suspects."""
    algorithms = [hs.HeavyTailedSGD(alpha, noise, eta) for alpha in alphas]
    curves, rows = measure(split, algorithms, p, with_bound=True, progress=lambda share: None)
    return curves[curves["noise"] == noise].drop(columns="noise"), rows


@pytest.fixture(scope="module")
def split():
    return Split.of(diabetes(), seed=0)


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
    test = split.X_test, split.y_test
    before = losses(split.X, split.y, *test)
    masks = 1 - np.eye(len(split.X))
    changes = [
        np.abs(losses(split.X * m[:, None], split.y * m, *test) - before).max() for m in masks
    ]
    assert results["stability"][0] == pytest.approx(max(changes), rel=1e-6)
    assert rows["row"][0] == results["worst_row"][0] == split.row_numbers[np.argmax(changes)]
    gap = before.mean() - losses(split.X, split.y, split.X, split.y).mean()
    assert results["gap"][0] == pytest.approx(gap)


@pytest.mark.parametrize(("p", "eta"), [(1, None), (1.4, 0.1)])
def test_the_bound_is_above_the_stability(split, p, eta):
    results, _ = study(split, (1.5, 1.8, 2), p, 0.1, eta)
    assert (results["stability"] > 0).all() and (results["stability"] <= results["bound"]).all()


def test_problems_are_named_in_the_users_terms(split):
    table = diabetes()

    def with_column(name, values):
        return replace(table, X=np.column_stack([table.X, values]), names=[*table.names, name])

    with pytest.raises(ValueError, match="'sex', 'other sex' are collinear"):
        Split.of(with_column("other sex", 3 - table.X[:, 1]), 0)
    with pytest.raises(ValueError, match="'site' does not vary"):
        Split.of(with_column("site", np.full(442, 0.1)), 0)
    with pytest.raises(ValueError, match=f"Row {split.row_numbers[0]} alone"):
        Split.of(
            with_column("rare", table.row_numbers == split.row_numbers[0]), 0, False
        ).suspects()
    with pytest.raises(ValueError, match=r"alphas must be above p = 1\.5"):
        OwnDataStudy(alphas=(1.5, 2), p=1.5)


def studied(table, **settings):
    whole = OwnDataStudy(alphas=(1.5, 2), **settings)
    vars(whole)["table"] = table  # in place of a file
    report = whole.run(Sweep(None, None))
    return SimpleNamespace(
        results=report.results,
        curves=report.tables["splits"],
        notes=report.details["notes"][1:],
        first=whole.split(1),
    )


def test_each_split_and_noise_agrees_with_a_study_of_its_own(split):
    table = diabetes()
    several = studied(table, splits=2)
    alone = [study(s, (1.5, 2), 1, 0.1, None)[0] for s in (split, Split.of(table, [0, 1]))]
    assert several.results[list(alone[0])].to_numpy() == pytest.approx(alone[0].to_numpy())
    for name in ("stability", "gap"):
        a, b = (results[name].to_numpy() for results in alone)
        assert several.results[f"{name}_mean"].to_numpy() == pytest.approx((a + b) / 2, rel=1e-5)
        assert several.results[f"{name}_se"].to_numpy() == pytest.approx(abs(a - b) / 2, rel=1e-4)

    first, test = several.curves.query("split == 1 and alpha == 1.5"), (split.X_test, split.y_test)
    assert sorted(first["noise"]) == pytest.approx([0, 0.01, 0.1, 1])
    for row in first.itertuples():
        sgd, keep = hs.HeavyTailedSGD(1.5, row.noise), split.row_numbers != row.worst_row
        train, neighbour = (split.X, split.y), (split.X * keep[:, None], split.y * keep)
        assert row.stability == pytest.approx(hs.stability_on(sgd, train, neighbour, test), 1e-5)
        assert row.gap == pytest.approx(hs.generalization_gap(sgd, train, test))


def with_identity(row, rounding):
    """A column that is the sum of two others, to within rounding, in every row but one."""
    table = diabetes()
    total = table.X[:, 0] + table.X[:, 2] + rounding * np.random.default_rng(0).normal(size=442)
    total[row - 1] += 10
    return replace(table, X=np.column_stack([table.X, total]), names=[*table.names, "total"])


def test_a_held_out_row_that_breaks_an_identity_is_named(split):
    row = split.test_row_numbers[3]
    near = studied(with_identity(row, 0.005), splits=1)
    assert f"row {row} lies far outside" in near.notes[0]
    assert (near.results["worst_test_row"] == row).all()
    with pytest.raises(ValueError, match=f"Row {row} breaks that pattern"):
        studied(with_identity(row, 0))


def test_a_later_split_without_a_law_is_left_out_and_named(split):
    table = diabetes()
    second = Split.of(table, [0, 1])
    rows = np.intersect1d(split.row_numbers, second.test_row_numbers)[:3]
    rare = np.column_stack([table.X, np.isin(table.row_numbers, rows)])
    result = studied(replace(table, X=rare, names=[*table.names, "rare"]), splits=2)
    assert "Left out split 2" in result.notes[-1] and result.results["gap_se"].isna().all()


def test_a_finite_horizon_serves_fewer_rows_than_columns():
    table = diabetes()
    few = replace(table, X=table.X[:8], y=table.y[:8], row_numbers=table.row_numbers[:8])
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
    table = diabetes()
    X, names = np.column_stack([table.X, 3 - table.X[:, 1]])[:rows], [*table.names, "other sex"]
    table = replace(table, X=X, y=table.y[:rows], names=names, row_numbers=table.row_numbers[:rows])
    with pytest.raises(ValueError, match="or set ridge"):
        studied(table)
    result = studied(table, ridge=0.3, splits=1, **options)
    split, row = result.first, result.results.iloc[0]
    sgd, keep = (
        hs.HeavyTailedSGD(1.5, 0.1, ridge=0.3, **options),
        split.row_numbers != row.worst_row,
    )
    train, test = (split.X, split.y), (split.X_test, split.y_test)
    neighbour = split.X * keep[:, None], split.y * keep
    assert row.stability == pytest.approx(hs.stability_on(sgd, train, neighbour, test))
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
