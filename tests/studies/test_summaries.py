import numpy as np
import pytest
from scipy import stats

from heavystab.studies.synthetic.summaries import quantile, summarise, trimmed_mean


@pytest.mark.parametrize("level", [0.25, 0.5, 0.75])
@pytest.mark.parametrize("n", [20, 200, 501])
def test_quantile_intervals_match_scipys(level, n):
    values = np.random.default_rng(n).standard_cauchy(n)
    expected = stats.quantile_test(values, p=level).confidence_interval(0.95)
    assert quantile(values, level) == (np.quantile(values, level), expected.low, expected.high)


def test_too_few_values_give_an_unbounded_interval():
    assert quantile(np.array([1.0, 2.0, 3.0]), 0.5) == (2, -np.inf, np.inf)


@pytest.mark.parametrize("n", [1, 11, 200, 500])
def test_the_trimmed_mean_drops_what_is_above_the_90_percent_quantile(n):
    values = np.random.default_rng(n).standard_cauchy(n)
    expected = values[values <= np.quantile(values, 0.9)].mean()
    assert trimmed_mean(values)[0] == pytest.approx(expected)


@pytest.mark.slow
def test_the_trimmed_means_interval_covers_under_infinite_variance():
    truth = stats.pareto(1.2).expect(ub=stats.pareto(1.2).ppf(0.9), conditional=True)
    samples = stats.pareto(1.2).rvs((200, 300), random_state=0)
    covered = sum(low <= truth <= high for _, low, high in map(trimmed_mean, samples))
    assert covered >= stats.binom.ppf(1e-4, 200, 0.95)


def test_signed_and_absolute_gaps_are_summarised_apart():
    columns = summarise(np.array([-3.0, -2.0, 1.0]), np.array([-3.0, -1.0, 50.0]))
    names = ("median", "abs_median", "trimmed_mean", "abs_trimmed_mean")
    assert [columns[name] for name in names] == [-2, 2, -2, 2]


def test_trimming_by_the_loss_drops_a_huge_negative_gap():
    gaps = np.append(np.ones(9), -1e6)
    columns = summarise(gaps, gaps, losses=np.abs(gaps))
    assert columns["loss_trimmed_mean"] == 1
    assert columns["trimmed_mean"] < -1e5
    assert np.isnan(summarise(gaps, gaps, np.append(np.ones(9), np.nan))["loss_trimmed_mean"])


@pytest.mark.slow
def test_only_the_interval_trimmed_by_loss_covers_when_gaps_have_either_sign():
    """A gap is a loss of tail index 1.1 times a share, which is negative one time in four."""
    rng = np.random.default_rng(0)
    losses = rng.random((2000, 300)) ** (-1 / 1.1)
    gaps = losses * rng.uniform(-1, 3, losses.shape)
    by_loss = stats.pareto(1.1).expect(ub=10 ** (1 / 1.1), conditional=True)
    cut = np.quantile(gaps, 0.9)  # the mean below it is the whole mean, 11, less what is above
    above = stats.uniform(0, 3).expect(lambda u: 11 * u * min(1, u / cut) ** 0.1) * 0.75
    by_gap = (11 - above) / 0.9

    def covered(truth, keys):
        intervals = map(trimmed_mean, gaps[:60], keys[:60])
        return sum(low <= truth <= high for _, low, high in intervals)

    fewest = stats.binom.ppf(1e-4, 60, 0.95)
    assert covered(by_loss, keys=losses) >= fewest
    assert covered(by_gap, keys=gaps) < fewest
