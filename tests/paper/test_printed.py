"""The printed formulas check their arguments. Their values are tested through the ledger."""

import inspect
import math

import mpmath as mp
import numpy as np
import pytest

from heavystab import printed

PLANE = printed.Symbols.of(np.diag([1.0, 4.0]), np.diag([1.0, 5.0]))
GOOD = {
    **{"s": PLANE, "alpha": 1.5, "alpha0": 1.5, "p": 1, "norm": 2.0, "eta": 0.05, "k": 3, "t": 1},
    **{"A": np.eye(2), "Sigma": np.eye(2), "u": [1.0, 0.0], "start": [1, 1], "duration": 2},
    **{"lambda_min": 0.5, "lambda_max": 2, "a": 0.5, "b": 2},
}
FORMULAS = [name for name in printed.__all__ if name not in {"TABLE_1", "Symbols"}]


def call(name, **changes):
    formula = getattr(printed, name)
    good = GOOD | ({"u": 2.0} if name.startswith("lemma_21") else {})
    return formula(**{key: good[key] for key in inspect.signature(formula).parameters} | changes)


def test_all_formulas_are_exported():
    assert len(FORMULAS) == 33 and {"levy_increment", "lemma_21_square"} <= set(FORMULAS)


@pytest.mark.parametrize("name", FORMULAS)
def test_every_argument_is_checked_and_named(name):
    assert np.isfinite(call(name)) and getattr(printed, name).__doc__
    for key in inspect.signature(getattr(printed, name)).parameters:
        endless = [] if key in ("t", "k") else [math.inf]
        for bad in (math.nan, "1.5", *endless):
            with pytest.raises(ValueError, match=f"^{key} must be"):
                call(name, **{key: bad})


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("lemma_13", {"alpha": 7}, r"alpha must be a number in \(0, 2\]"),
        ("lemma_13", {"norm": [1, -2, 3]}, "norm must be a length"),
        ("lemma_13", {"norm": np.ones((5, 2))}, r"np.linalg.norm\(u, axis=-1\)"),
        ("lemma_15", {"k": 2.5}, "k must be a whole number"),
        ("theorem_6", {"eta": 3}, "eta must be below 1/sigma_min = 2"),
        ("lemma_17", {"lambda_min": 3}, "lambda_min must be at most lambda_max"),
        ("theorem_18_ii", {"lambda_min": 0}, "lambda_min must be a finite number above 0"),
        ("lemma_20", {"a": 2, "k": math.inf}, "below 1 for the infinite sum"),
        ("lemma_21", {"p": 2}, "lemma_21_square"),
        ("lemma_21", {"u": [1, 0]}, "u must be other than 0"),
        ("lemma_3", {"u": [1, 2, 3]}, "shape of u must be"),
        ("lemma_3", {"A": np.ones((2, 3))}, "shape of A must be"),
        ("lemma_3", {"A": np.zeros((2, 2))}, "no stationary law"),
        ("lemma_3", {"Sigma": [1, 2]}, "shape of Sigma must be"),
        ("lemma_9", {"t": np.array([1, 2])}, "t must be a finite number"),
        ("lemma_10", {"k": math.inf}, "corollary_11 has the stationary law"),
        ("lemma_19", {"a": [1, 2], "b": [1, 2, 3]}, "shape of b must be"),
    ],
)
def test_a_value_outside_the_formulas_range_is_refused(name, changes, message):
    with pytest.raises(ValueError, match=message):
        call(name, **changes)


def taking(argument):
    """Return the names of the formulas that have this argument."""
    signatures = {name: inspect.signature(getattr(printed, name)) for name in FORMULAS}
    return [name for name in FORMULAS if argument in signatures[name].parameters]


@pytest.mark.parametrize("name", sorted(set(taking("norm")) & set(taking("s"))))
def test_as_many_norms_as_columns_could_be_a_vector(name):
    with pytest.raises(ValueError, match=r"could be a vector.*np.linalg.norm\(u, axis=-1\)"):
        call(name, norm=[3.0, 4.0])


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("name", taking("Sigma"))
def test_several_frequencies_give_a_value_each(name, count):
    """At A = I and Σ = 2I every law has G(u) = V·‖2u‖^α, with V in closed form."""
    frequencies = np.array([[1.0, 0.0], [0.3, -0.4], [0.0, 0.1]])[:count]
    kept = 0.95**1.5
    memories = {
        "lemma_9": (1 - math.exp(-1.5)) / 1.5,
        "lemma_10": 0.05 * (1 - kept**3) / (1 - kept),
        "corollary_11": 0.05 / (1 - kept),
    }
    G = memories.get(name, 1 / 1.5) * np.linalg.norm(2 * frequencies, axis=1) ** 1.5
    values = call(name, u=frequencies.tolist(), Sigma=2)
    assert np.abs(values) == pytest.approx(np.exp(-G))
    assert values == pytest.approx([call(name, u=u, Sigma=2 * np.eye(2)) for u in frequencies])


def test_in_one_dimension_numbers_stand_for_matrices():
    expected = np.exp(-(np.array([1.0, 2.0]) ** 1.5) / (1.5 * 4))
    assert printed.lemma_3(1.5, A=4, Sigma=1, u=[1, 2]) == pytest.approx(expected)
    assert printed.lemma_3(1.5, A=4, Sigma=1, u=1) == pytest.approx(expected[0])


@pytest.mark.parametrize(
    ("name", "argument"),
    [
        *[(name, "norm") for name in taking("norm")],
        ("lemma_19", "a"),
        ("lemma_19", "b"),
        ("lemma_20", "a"),
        ("lemma_21", "u"),
        ("lemma_21_square", "u"),
    ],
)
def test_a_list_gives_the_value_at_each_entry(name, argument):
    entries = [0.5, 2, 3]
    expected = [call(name, **{argument: entry}) for entry in entries]
    assert call(name, **{argument: entries}) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_lists_of_norms_and_mpmath_numbers_pass():
    assert call("lemma_13", norm=[1, 2, 3])[1] == pytest.approx(call("lemma_13", norm=2))
    assert isinstance(printed.lemma_20(mp.mpf(0.5), mp.inf), mp.mpf)
    assert printed.lemma_19(2, 1, 3) == 5  # beyond α = 2, to see it fail
