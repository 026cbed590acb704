"""An interval for the difference between the stabilities of two methods."""

import math
from dataclasses import dataclass

import numpy as np

from heavystab import _checks
from heavystab._checks import Array
from heavystab.tails.index import require_level
from heavystab.twins.interval import Margins, TwinStability

# The risk is shared equally by each study's own rows, and by each end of the paired interval.
_PARTS = 4


@dataclass(frozen=True)
class TwinComparison:
    """One stability less another. Get one from :func:`~heavystab.compare_twins`.

    Attributes
    ----------
    value : float
        The first ``value`` less the second. Below zero, the first method looks more stable.
    low : float
        The lower end of its interval.
    high : float
        The upper end. Either end is infinite if a study's own interval is.
    """

    value: float
    low: float
    high: float

    @property
    def resolved(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low > 0 or self.high < 0


def compare_twins(
    first: TwinStability, second: TwinStability, *, level: float = 0.95
) -> TwinComparison:
    """Return a signed interval for the first study's stability less the second's.

    Two methods that share their seeds share much of their luck, which cancels when we subtract
    repeat by repeat. So this is often several times narrower than the two separate intervals
    suggest. It gains little if the two methods have different worst rows.

    Any row whose interval reaches the greatest lower end could be the first study's worst. The
    difference is at most the greatest paired difference among those rows. The second study's
    rows give the lower end in the same way. This stays valid when rows tie.

    Parameters
    ----------
    first, second : TwinStability
        Results of :func:`twin_stability` with the same ``rng``, ``repeats`` and ``test``, or of
        :func:`~heavystab.twins.twin_interval` with their repeats and rows in the same order.
    level : float
        The coverage of the interval.

    Returns
    -------
    TwinComparison

    Raises
    ------
    ValueError
        If the seeds or the test rows are known to differ.

    Examples
    --------
    >>> from heavystab.twins import twin_interval
    >>> luck, own = np.random.default_rng(0).normal(size=(2, 50, 3))
    >>> first = twin_interval(luck + [0, 1, 3])
    >>> second = twin_interval(luck + 0.1 * own + [0, 1, 3.2])
    >>> first.high > second.low, compare_twins(first, second).high < 0
    (True, True)
    """
    level = require_level(level)
    _require_paired(first, second)
    margins = _margins(first, level)
    other_margins = _margins(second, level)
    high = _greatest_excess(first, second, margins, other_margins, level)
    low = -_greatest_excess(second, first, other_margins, margins, level)
    return TwinComparison(first.value - second.value, low, high)


def _require_paired(first: TwinStability, second: TwinStability) -> None:
    for name, study in {"first": first, "second": second}.items():
        if not isinstance(study, TwinStability):
            _checks.refuse(name, study, "a result of twin_stability or twin_interval")
    repeats, rows = first.changes.shape
    other_repeats, other_rows = second.changes.shape
    if repeats != other_repeats or _known_to_differ(first.seeds, second.seeds):
        raise ValueError(
            "The two studies used different seeds, so their repeats are not paired. Give both the "
            "same repeats, and the same whole number as rng, such as rng=0"
        )
    if rows != other_rows or _known_to_differ(first.test_digest, second.test_digest):
        raise ValueError(
            "The two studies used different test rows. Give both the same test, and let each loss "
            "do any preparation that its model needs"
        )


def _known_to_differ(one: object, other: object) -> bool:
    return one is not None and other is not None and one != other


def _margins(study: TwinStability, level: float) -> Array:
    """Return how far each row's mean change can be from its expectation, for all rows at once."""
    rows = study.changes.shape[1]
    if math.isinf(study.high):
        return np.full(rows, math.inf)
    if study.low == study.high:  # training is not random
        return np.zeros(rows)
    return _scaled_margins(study.changes, study.heaviness, level, _PARTS * rows)


def _scaled_margins(changes: Array, heaviness: float, level: float, intervals: int) -> Array:
    unit = float(np.abs(changes).max()) or 1.0  # so that no square overflows
    return unit * Margins.of(changes / unit, heaviness, level).at(len(changes), intervals)


def _greatest_excess(
    one: TwinStability, other: TwinStability, margins: Array, other_margins: Array, level: float
) -> float:
    """Return an upper limit for one's stability less the other's."""
    means = one.changes.mean(axis=0)
    other_means = other.changes.mean(axis=0)
    other_least = max(float((np.abs(other_means) - other_margins).max()), 0.0)
    separate = float((np.abs(means) + margins).max()) - other_least
    if math.isinf(one.high) or math.isinf(other.high):
        return separate

    # The other's stability is at least its change in one's worst row, with either sign. Only that
    # row's limit has to hold, so the paired margins need no correction for the number of rows.
    heaviness = max(one.heaviness, other.heaviness)
    of_difference = _scaled_margins(one.changes - other.changes, heaviness, level, _PARTS)
    of_sum = _scaled_margins(one.changes + other.changes, heaviness, level, _PARTS)
    least = (np.abs(means) - margins).max()
    paired = -math.inf
    for sign in (1, -1):
        could_be_worst = sign * means + margins >= least
        limits = np.minimum(
            sign * (means - other_means) + of_difference, sign * (means + other_means) + of_sum
        )
        paired = max(paired, float(limits[could_be_worst].max(initial=-math.inf)))
    return min(paired, separate)
