"""An interval for the greatest expected change in loss, from the changes of many twin runs."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from heavystab import _checks, _student
from heavystab._checks import Array
from heavystab.tails.index import require_level

_FEWEST_REPEATS = 10  # for a finite interval
_NO_MEAN_RISK = 0.05  # the chance of a finite interval, for a power tail that just has no mean
_TAIL_RISK = 0.15  # the chance that the tail is heavier than a finite interval allows for
_SIGN_FLIPS = 99
_POWER = 0.8  # the chance that ``needed`` repeats resolve the change
_NO_VARIATION = (
    "every repeat gave the same changes. That is right if training is not random. Otherwise fit "
    "may ignore its seed, or the loss may be too coarse"
)
_NEVER_DIFFERED = (
    "the twins never differed, so the change is not resolved from zero, and a rare run could "
    "differ by any amount: the training sets may be the same, the changed row may seldom be "
    "drawn, or the loss may be too coarse"
)


@dataclass(frozen=True, eq=False)
class TwinStability:
    """The greatest expected change in loss. Get one from :func:`~heavystab.twin_stability`.

    Attributes
    ----------
    value : float
        The greatest size of a test row's mean change. Noise biases it upwards.
    low : float
        The lower end of its interval, which allows for taking the greatest of many rows.
    high : float
        The upper end. It is infinite, and ``low`` is 0, if the runs cannot rule out a tail too
        heavy for a mean, or if the twins never differed.
    warnings : tuple of str
        Reasons not to take the interval at face value, and whether it reaches zero.
    row : int
        The test row that gives ``value``.
    needed : int or None
        Roughly how many repeats would resolve the change from zero. None if it is resolved
        already, if ``high`` is infinite, or if the runs show no more than noise alone would.
    changes : numpy.ndarray
        The loss of the first twin less that of the second, for each repeat and test row.
    """

    value: float
    low: float
    high: float
    warnings: tuple[str, ...]
    row: int
    needed: int | None
    changes: Array = field(repr=False)
    # These three serve compare_twins. The last two are None where they are not known.
    heaviness: float = field(default=0.0, repr=False)
    seeds: tuple[int, ...] | None = field(default=None, repr=False)
    test_digest: str | None = field(default=None, repr=False)

    @property
    def resolved(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low > 0


def twin_interval(
    changes: ArrayLike, *, level: float = 0.95, losses: ArrayLike | None = None
) -> TwinStability:
    """Do the statistics of :func:`~heavystab.twin_stability` for twins that you ran yourself.

    Each row's mean gets Student's interval, with Bonferroni's correction, so that all hold at once.
    It is widened if the row varies less than most, or has few distinct values, as a 0-1 loss has.
    It is also widened for jumps larger than any that occurred, the more so the heavier the tail.
    If the tail may be too heavy for a mean, or there are fewer than 10 repeats to show it, the
    interval runs from 0 to infinity, and a warning calls it unsafe. It also runs to infinity if the
    twins never differed. It has no width if every repeat gave the same fractional changes, as when
    training is not random.

    Parameters
    ----------
    changes : array_like
        One twin's losses less the other's, of shape (repeats, test rows).
    level : float
        The coverage. It is exact or more for Gaussian changes, and approximate for others.
    losses : array_like, optional
        The first twin's losses, in the same shape. Pass them if you have them. Minibatches make
        the changes so skewed that they can pass for heavy-tailed, and the losses show otherwise.

    Returns
    -------
    TwinStability

    Examples
    --------
    >>> twins = twin_interval(np.random.default_rng(0).normal([0, 1], size=(100, 2)))
    >>> twins.low < 1 < twins.high, twins.resolved
    (True, True)
    """
    changes = _checks.array("changes", changes).copy()
    if changes.ndim != 2 or len(changes) < 2 or not changes.size:
        _checks.refuse("the shape of changes", changes.shape, "(at least 2 repeats, test rows)")
    level = require_level(level)
    if losses is not None:
        losses = _checks.array("losses", losses)
        if losses.shape != changes.shape:
            _checks.refuse("the shape of losses", losses.shape, f"{changes.shape}, like changes")
    result = _interval(changes, losses, level)
    if not (changes == changes[0]).all():
        return result
    if not changes.any():
        return replace(result, low=0.0, high=math.inf, warnings=(_NEVER_DIFFERED,), needed=None)
    if (changes % 1).any():  # whole numbers can repeat by chance, as those of a 0-1 loss do
        exact = result.value
        return replace(result, low=exact, high=exact, warnings=(_NO_VARIATION,), needed=None)
    return replace(result, warnings=(_NO_VARIATION, *result.warnings))


def _interval(changes: Array, losses: Array | None, level: float) -> TwinStability:
    """Return the interval for changes that are random."""
    n = len(changes)
    unit = float(np.abs(changes).max()) or 1.0
    scaled = changes / unit  # so that no square overflows
    sizes = np.abs(scaled.mean(axis=0))
    row = int(sizes.argmax())
    value = unit * float(sizes[row])

    if n < _FEWEST_REPEATS or _heaviness(changes, losses, _NO_MEAN_RISK) >= 1:
        warning = _why_unsafe(n, has_losses=losses is not None)
        return TwinStability(value, 0.0, math.inf, (warning,), row, None, changes)

    heaviness = _heaviness(changes, losses, _TAIL_RISK)
    margins = Margins.of(scaled, heaviness, level)
    low = unit * max(float((sizes - margins.at(n)).max()), 0.0)
    high = unit * float((sizes + margins.at(n)).max())
    if low > 0:
        return TwinStability(value, low, high, (), row, None, changes, heaviness)
    needed = _repeats_needed(scaled, margins)
    advice = f"Noise alone often looks like this, so try {4 * n:,} repeats or many more"
    if needed:
        advice = f"Roughly {needed:,} repeats would resolve it, if it is as large as it looks"
    warning = f"the change is not resolved from zero, only below {high:.3g}. {advice}"
    return TwinStability(value, low, high, (warning,), row, needed, changes, heaviness)


@dataclass(frozen=True)
class Margins:
    """How far each row's mean change can be from its expectation."""

    deviations: Array  # standard deviations
    steps: Array  # the greatest change in a row with few distinct values, and otherwise 0
    jumps: Array  # the mean size of a jump beyond the greatest that occurred
    level: float

    @classmethod
    def of(cls, changes: Array, heaviness: float, level: float) -> Self:
        """Measure changes whose tail index is at least 1/heaviness, which is above 1."""
        deviations = changes.std(axis=0, ddof=1)
        # Among many skewed rows, some miss their rare large changes and look precise. So none is
        # credited with less error than is typical, in a mean that gives idle rows no weight.
        typical = deviations @ deviations / (deviations.sum() or 1.0)
        distinct = 1 + np.count_nonzero(np.diff(np.sort(changes, axis=0), axis=0), axis=0)
        steps = np.abs(changes).max(axis=0) * (distinct <= len(changes) / 2)
        # Beyond a size M, a power tail has the mean M/(1 - heaviness). Student's interval already
        # covers a light tail, so a factor, found by simulation, fades that out below 1/2.
        greatest = np.abs(changes - changes.mean(axis=0)).max(axis=0)
        jumps = (2 * heaviness) ** 2 * greatest / (1 - heaviness)
        return cls(np.maximum(deviations, typical), steps, jumps, level)

    def at(self, repeats: int, intervals: int | None = None) -> Array:
        """Return the margins that this many repeats would give.

        ``intervals`` is how many intervals must hold together. By default that is one for each row.
        """
        miss = (1 - self.level) / (2 * (intervals or len(self.deviations)))  # at one end of one
        student = _student.margin(self.deviations / math.sqrt(repeats), repeats - 1, 2 * miss)
        discrete = _unseen(miss, repeats) * self.steps
        # One wild run breaks every interval at once, so this needs no correction for their number.
        heavy = _unseen(1 - self.level, repeats) * self.jumps
        return np.maximum(student + discrete, heavy)


def _unseen(miss: float, repeats: int) -> float:
    """Return the probability of an outcome that so many repeats lack with probability ``miss``."""
    return 1 - miss ** (1 / repeats)


def _heaviness(changes: Array, losses: Array | None, risk: float) -> float:
    """Return an upper limit for 1/(the changes' tail index). From 1 on, there may be no mean."""
    limit = _hill_limit(changes, risk)
    if losses is None:
        return limit
    # A difference has no heavier a tail than its two terms.
    return min(limit, _hill_limit(np.hstack([losses, losses - changes]), risk))


def _hill_limit(values: Array, risk: float) -> float:
    """Return a limit that 1/(tail index) exceeds with this risk, by Hill's estimator.

    Each row of the values is a repeat, whose size is its distance from the median repeat.
    """
    distances = np.abs(values - np.median(values, axis=0))
    sizes = np.linalg.norm(distances / (distances.max() or 1.0), axis=1)
    sizes = np.sort(sizes[sizes > 0])
    k = min(len(sizes) // 3, math.isqrt(5 * len(sizes)))
    if not k:
        return 0.0
    excess = np.log(sizes[-k:] / sizes[-k - 1]).sum()
    return float(excess / special.gammaincinv(k, risk))


def _repeats_needed(changes: Array, margins: Margins) -> int | None:
    """Return roughly how many repeats would resolve the change, unless it looks like noise."""
    signal = _share_beyond_chance(changes) * np.abs(changes.mean(axis=0))
    if not signal.any():
        return None
    slack = special.ndtri(_POWER) * margins.deviations
    needed = len(changes) + 1
    while not (signal > margins.at(needed) + slack / math.sqrt(needed)).any():
        needed = int(float(f"{1.1 * needed + 1:.2g}"))
    return needed


def _why_unsafe(repeats: int, has_losses: bool) -> str:
    start = "a finite interval would be unsafe, so the change is not resolved from zero"
    if repeats < _FEWEST_REPEATS:
        return (
            f"{start}: {repeats} repeats cannot show how heavy the tails are. Use at least "
            f"{_FEWEST_REPEATS}, and better 30"
        )
    remedy = "Use a bounded loss, or more repeats if it is bounded already"
    if not has_losses:
        remedy += ". Passing losses too may show that the tails are light"
    return f"{start}: the tails look so heavy that the loss may have no mean. {remedy}"


def _share_beyond_chance(changes: Array) -> float:
    """Estimate the share of the largest t statistic that is signal, by a sign-flip test.

    Flipping whole repeats keeps the rows as dependent as they really are.
    """
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (1 + _SIGN_FLIPS, len(changes)))
    signs[0] = 1
    lengths = np.linalg.norm(changes, axis=0)
    if not lengths.any():
        return 0.0
    directions = changes[:, lengths > 0] / lengths[lengths > 0]
    observed, *flipped = np.square(signs @ directions).max(axis=1)
    by_chance = np.median(flipped)
    if observed <= 1.001 * by_chance:
        return 0.0
    return math.sqrt(1 - by_chance / observed)
