import math

import numpy as np
import pytest
import torch
from scipy import stats

import heavystab as hs

U = np.array([0.3, 1.0, 2.0])


def cauchy(u):
    return np.exp(-np.abs(u))


def test_a_drift_that_is_not_symmetric_needs_the_transpose():
    """The draws come from SciPy: a Cauchy vector is Student's with one degree of freedom."""
    M = np.array([[0.5, 0.8], [0, 0.5]])
    kicks = stats.multivariate_t(shape=np.eye(2), df=1, seed=0).rvs((3, 20_000))
    theta = (kicks[0] @ M.T + kicks[1]) @ M.T + kicks[2]

    def formula(B):
        powers = [np.eye(2), B, B @ B]
        return lambda u: [math.exp(-sum(np.linalg.norm(P @ row) for P in powers)) for row in u]

    u = 0.3 * np.eye(2)
    assert hs.check_cf(theta, formula(M.T), u, level=1 - 1e-6)
    assert not hs.check_cf(theta, formula(M), u, level=1 - 1e-6)


def test_the_imaginary_part_tells_a_law_from_its_mirror_image():
    draws = np.random.default_rng(0).exponential(size=5000)
    assert hs.check_cf(draws, lambda u: 1 / (1 - 1j * u), U, level=1 - 1e-6).agrees
    mirrored = hs.check_cf(draws, lambda u: 1 / (1 + 1j * u), [0, 1], level=1 - 1e-6)
    assert mirrored.table["agrees"].tolist() == [True, False] and not mirrored.agrees


def test_the_table_has_the_means_and_maurer_and_pontils_margin():
    draws = np.random.default_rng(0).standard_cauchy(500)
    row = hs.check_cf(draws, cauchy, U, level=0.9).table.iloc[1]
    assert (row.u, row.real_claimed, row.imag_claimed) == (1, pytest.approx(1 / math.e), 0)
    assert complex(row["real"], row["imag"]) == pytest.approx(np.exp(1j * draws).mean())
    delta = 0.1 / (3 * 2 * 2)  # frequencies × parts × sides
    for margin, terms in ((row.real_margin, np.cos(draws)), (row.imag_margin, np.sin(draws))):
        variance = stats.tvar((terms + 1) / 2)  # their Theorem 4 is for terms from 0 to 1
        odds = math.log(2 / delta)
        assert margin / 2 == pytest.approx((2 * variance * odds / 500) ** 0.5 + 7 * odds / 1497)


@pytest.mark.slow
@pytest.mark.parametrize("size", [30, 3000])
@pytest.mark.parametrize("law", ["cauchy", "rare"])
def test_false_alarms_are_no_more_common_than_the_level_allows(law, size):
    """A rare jump is the hard case, since most samples then have no variance at all."""
    rng = np.random.default_rng(0)
    rate = 1 / size
    draw, cf = {
        "cauchy": (lambda: rng.standard_cauchy(size), cauchy),
        "rare": (lambda: rng.random(size) < rate, lambda u: 1 - rate + rate * np.exp(1j * u)),
    }[law]
    trials = 300
    alarms = sum(
        not hs.check_cf(draw(), cf, np.arange(1, 21) / 5, level=0.9) for _ in range(trials)
    )
    assert alarms <= stats.binom.isf(1e-6, trials, 0.1)


def test_it_takes_a_laws_own_cf_and_tensors():
    law = hs.HeavyTailedSGD(1.5).law([[1, 0], [1, 1]], y=[1, 2])
    draws = torch.tensor(law.sample(5000, rng=0))
    assert hs.check_cf(draws, law.cf, [[0.2, 0.1]], level=1 - 1e-6)
    assert not hs.check_cf(draws - 1, law.cf, [[0.2, 0.1]], level=1 - 1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"samples": [1.0]}, "shape of samples"),
        ({"samples": [1, np.inf]}, "samples must be finite"),
        ({"samples": [1, 1e308]}, "u must be so small"),
        ({"samples": np.ones((5, 3))}, r"shape of u must be \(m, 3\)"),
        ({"u": []}, "shape of u"),
        ({"u": 1}, "shape of u"),
        ({"cf": cauchy(U)}, "cf must be a function"),
        ({"cf": np.linalg.norm}, "If it takes one at a time"),
        ({"cf": lambda u: u * np.nan}, "values of cf must be finite"),
        ({"level": 99.9}, "level must be"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        hs.check_cf(**{"samples": [1, 2], "cf": cauchy, "u": U} | changes)
