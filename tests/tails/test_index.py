import math

import numpy as np
import pytest
from project import first_of
from scipy import stats

import heavystab as hs
from heavystab.tails.controls import calibration
from heavystab.tails.index import METHODS

RNG = np.random.default_rng


def plausible(share, trials, low, high):
    """Whether a rate between low and high could give this share, short of one chance in 10,000."""
    return (
        stats.binom.ppf(1e-4, trials, low)
        <= round(share * trials)
        <= stats.binom.isf(1e-4, trials, high)
    )


@pytest.mark.slow
@pytest.mark.parametrize("alpha", first_of([1.5, 1.1, 1.9, 2], 1))
def test_accuracy_coverage_and_false_alarms_at_ten_thousand_samples(alpha):
    cf, paper = calibration(alpha, 10_000, ("cf", "mohammadi"), 200, RNG(0))
    assert cf["rmse"] <= 0.02
    assert plausible(cf["alarms"], 200, 0, 0.02)
    for method in (cf, paper):
        assert plausible(method["coverage"], 200, 0.95, 0.95 if alpha < 2 else 1)


@pytest.mark.parametrize(("alpha", "skew"), [(0.6, 0), (1.3, 0.8), (1.8, -1)])
def test_scipys_draws_are_recognised_even_when_skewed(alpha, skew):
    found = hs.tail_index(
        stats.levy_stable.rvs(alpha, skew, size=20_000, random_state=0), level=0.999
    )
    assert found.low < alpha < found.high < found.low + 0.1


def test_intervals_for_vectors_allow_for_the_shared_scale():
    found = [hs.tail_index(hs.sample_stable(1.6, 1000, dim=16, rng=k)) for k in range(100)]
    assert plausible(np.mean([each.low < 1.6 < each.high for each in found]), 100, 0.95, 0.95)


def test_hills_interval_is_right_for_a_pareto_tail_beyond_two():
    signs = np.resize([1, -1], 2000)  # with one zero, they put the median at zero
    draws = (np.append(signs * (RNG(k).pareto(3, 2000) + 1), 0) for k in range(200))
    found = [hs.tail_index(x, "hill") for x in draws]
    assert plausible(np.mean([each.low < 3 < each.high for each in found]), 200, 0.95, 0.95)
    assert "too high" in hs.tail_index(hs.sample_stable(1.9, 5000, rng=0), "hill").warnings[-1]


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dim", [None, 3])
@pytest.mark.parametrize(("shift", "factor"), [(1000, 1), (0, 1e-30), (3e150, -1e150)])
def test_location_and_scale_do_not_matter(method, dim, shift, factor):
    draws = hs.sample_stable(1.4, 2001, dim, rng=0)
    plain, moved = (hs.tail_index(x, method, rng=0) for x in (draws, shift + factor * draws))
    assert (moved.alpha, moved.low) == pytest.approx((plain.alpha, plain.low), rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "samples",
    [
        RNG(0).normal(size=(2048, 64)) * np.resize([1, 0.1], (2048, 1)),
        RNG(0).normal(size=(2048, 64)) * RNG(1).lognormal(0, 0.5, (2048, 1)),
        RNG(0).laplace(size=10_000),
        RNG(0).uniform(size=10_000),
    ],
)
def test_data_that_only_looks_heavy_tailed_gets_a_warning(method, samples):
    assert "not stable" in hs.tail_index(samples, method, rng=0).warnings[0]


@pytest.mark.parametrize("shape", [(2000,), (2000, 64)])
def test_dead_rows_are_left_out_and_counted(shape):
    rows = RNG(4).normal(size=shape)
    rows[::10] = 0
    found = hs.tail_index(rows, "mohammadi", rng=0)
    assert found.alpha > 1.9 and found.samples == 1800 and "200 of 2000" in found.warnings[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"samples": [1, 2, 3]}, "at least 20"),
        ({"samples": [5] * 50}, "all equal"),
        ({"samples": [*range(30), math.nan]}, "NaN"),
        ({"method": "mle"}, "one of cf, mohammadi, hill"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        hs.tail_index(**{"samples": range(50)} | arguments)


def test_the_interval_covers_on_few_vectors_of_many_independent_coordinates():
    """Averaging shrinks the error but not the bias. Without an allowance, some 40% miss."""
    indices = [hs.tail_index(hs.sample_stable(1.5, (120, 128), rng=seed)) for seed in range(30)]
    assert sum(not index.low < 1.5 < index.high for index in indices) <= 5  # p < 0.004 at 95%


def clipped_by_norm(rows, cap):
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return (rows * np.minimum(1, cap / (lengths + 1e-6))).astype(np.float32)


@pytest.mark.parametrize("dim", [1, 8])
@pytest.mark.parametrize(
    "clip",
    [lambda x, cap: x.clip(-cap, cap), lambda x, cap: x.clip(max=cap), clipped_by_norm],
    ids=["both sides", "one side", "norm"],
)
def test_hill_refuses_clipped_samples_and_takes_the_same_ones_unclipped(clip, dim):
    for seed in range(5):
        rows = hs.sample_stable(1.2, 5000, dim=dim, rng=seed)
        cap = np.quantile(np.abs(rows).max(axis=1), 0.99)
        with pytest.raises(ValueError, match="tied, as after clipping"):
            hs.tail_index(clip(rows, cap), "hill")
        for whole in (rows, rows + 1e4, rows.round(), np.abs(rows)):
            assert hs.tail_index(whole, "hill").alpha < 2
