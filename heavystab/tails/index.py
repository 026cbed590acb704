"""The tail index of a sample, with an interval and with reasons not to trust it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from heavystab import _checks
from heavystab._checks import Seed
from heavystab.tails import assumptions, hill, mohammadi, shapes
from heavystab.tails.regression import Fit, varying_columns

METHODS = ("cf", "mohammadi", "hill")
FEWEST_SAMPLES = 20
_ALARM = 2.6  # standard errors: a false alarm about once in a hundred
_HILL_LIMIT = 1.5
_SKEW_LIMIT = 1.35  # below this α, skew makes the cf method's interval too narrow


@dataclass(frozen=True)
class TailIndex:
    """An estimate of α. Get one from :func:`tail_index`.

    Attributes
    ----------
    alpha : float
        The estimate.
    low : float
        The lower end of its interval.
    high : float
        The upper end.
    warnings : tuple of str
        Reasons not to take the estimate at face value. Empty if none was found.
    method : str
        The estimator.
    samples : int
        How many samples it used.
    stable : bool
        Whether the samples pass every test of being stable: they are continuous, they fit, their
        coordinates share one α, and they are not one-sided unless α is below 1.
    """

    alpha: float
    low: float
    high: float
    warnings: tuple[str, ...]
    method: str
    samples: int
    stable: bool = True


def tail_index(
    samples: ArrayLike, method: str = "cf", *, level: float = 0.95, rng: Seed = None
) -> TailIndex:
    """Estimate the tail index α of independent samples, whatever their location and scale.

    For a stable law, with no warning, the interval covers. There is a warning if the samples do not
    look stable, are discrete or one-sided, have coordinates that differ in α, depend on their
    neighbours, or are too few or too skewed for the method. Dead samples are left out, with a
    warning: vectors of zeros, and one value that is far commoner than others.

    Passing the tests does not prove that a law is stable. Three hundred draws of Student's t with
    five degrees of freedom usually pass, with α near 1.8, although they have a variance.

    Parameters
    ----------
    samples : array_like
        At least 20 numbers, or as many vectors in the rows of an (n, d) array or tensor.
    method : {"cf", "mohammadi", "hill"}
        ``cf`` regresses on the empirical characteristic function, and is the most accurate for a
        stable law. Of a vector it averages up to 128 evenly spaced coordinates, and searches all of
        them for one whose α differs. ``mohammadi`` is the paper's recipe (Theorem 22). ``hill``
        measures the :math:`\\sqrt n` largest samples alone. It suits any power-law tail and can
        exceed 2, but it is biased for stable laws above α = 1.5. It refuses samples whose largest
        values are tied, as they are after clipping.
    level : float
        The coverage of the interval, which assumes a stable law and no warnings.
    rng : int or numpy.random.Generator, optional
        Shuffles the samples for ``mohammadi``. The other methods draw nothing.

    Returns
    -------
    TailIndex
        The estimate, its interval, and any reasons to doubt them.

    Examples
    --------
    >>> from heavystab import sample_stable
    >>> index = tail_index(sample_stable(1.5, 10_000, rng=0))
    >>> index.low < 1.5 < index.high, index.stable, index.warnings
    (True, True, ())
    """
    if not (isinstance(method, str) and method.lower() in METHODS):
        _checks.refuse("method", method, f"one of {', '.join(METHODS)}")
    rows = _checks.matrix("samples", samples)
    level = require_level(level)
    return estimates(rows, (method.lower(),), level, _checks.generator(rng))[0]


def require_level(level: float) -> float:
    """Return the coverage of an interval."""
    level = _checks.real("level", level)
    if not 0 < level < 1:
        _checks.refuse("level", level, "between 0 and 1, such as 0.95")
    return level


def estimates(
    rows: np.ndarray, methods: tuple[str, ...], level: float, rng: np.random.Generator
) -> list[TailIndex]:
    """Apply several methods to finite rows of any float type, with one test of fit for all."""
    if len(rows) < FEWEST_SAMPLES:
        allowed = f"at least {FEWEST_SAMPLES}, with one sample in each row"
        _checks.refuse("the number of samples", len(rows), allowed)
    if not varying_columns(rows).size:
        raise ValueError("samples are all equal, so they have no tail: pass values that vary")
    if "hill" in methods:
        hill.require_unclipped(rows)  # before the ties are left out as dead rows
    discrete = assumptions.is_discrete(rows)
    notes: list[str] = []
    is_counts = discrete and rows.shape[1] == 1
    if not is_counts:  # among counts, the commonest value is part of the law
        rows, notes = _without_dead_rows(rows)
    fit = Fit.of(rows)
    z = float(special.ndtri((1 + level) / 2))
    failures = _misfit(fit) + _unequal_coordinates(rows, fit)
    one_sided = not discrete and shapes.is_one_sided(rows, fit.alpha)
    stable = not (failures or discrete or (one_sided and fit.alpha >= 1))
    needed = round(max(100, 250 / fit.alpha**2))  # by simulation: see the benchmarks
    dependent = assumptions.is_dependent(rows)
    skewed = assumptions.is_skewed(rows, fit.alpha)
    # A norm can have the very shape of a skewed stable law, and then only its sign gives it away.
    like_norms = skewed and not discrete and shapes.has_one_sign(rows)

    indices = []
    for method in methods:
        if method == "cf":
            alpha = fit.alpha
            low, high = fit.interval(z)
        elif method == "mohammadi":
            alpha, low, high = mohammadi.interval(rows, z, rng)
        else:
            alpha, low, high = hill.interval(rows, level)
        is_hill = method == "hill"
        advice = "" if is_hill else '. For counts, use method="hill"'
        doubts = {
            f"the values are discrete, and no stable law is{advice}": discrete,
            **dict.fromkeys(failures, True),
            _one_sided_warning(method): one_sided or like_norms,
            "the samples are dependent or sorted, so the interval can be too narrow": dependent,
            "the samples are skewed, which biases the paper's method": (
                skewed and method == "mohammadi"
            ),
            "the samples are skewed, so at this α the interval is too narrow": (
                skewed and method == "cf" and alpha < _SKEW_LIMIT
            ),
            f"too few samples: at this α the interval holds from about {needed:,}": (
                len(rows) < needed and not is_hill
            ),
            f"Hill's estimate is too high for stable laws above α = {_HILL_LIMIT}": (
                is_hill and fit.alpha > _HILL_LIMIT
            ),
        }
        warnings = (*notes, *(doubt for doubt, applies in doubts.items() if applies))
        indices.append(
            TailIndex(alpha, float(low), float(high), warnings, method, len(rows), stable)
        )
    return indices


def _without_dead_rows(rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the rows that are not dead, and a warning that counts any others."""
    dead = dead_rows(rows)
    if not dead.any():
        return rows, []
    note = f"{dead.sum()} of {len(rows)} samples are zero or all alike, and were left out"
    alive = rows[~dead]
    if len(alive) < FEWEST_SAMPLES or not varying_columns(alive).size:
        raise ValueError(f"{note}. Too few others remain: pass more values that vary")
    return alive, [note]


def _misfit(fit: Fit) -> list[str]:
    """Return the warning for a fit that fails its test, or an empty list."""
    if fit.slope - 2 > _ALARM * fit.error(1.98):
        return ["not stable: the tails are lighter than a Gaussian's"]
    if abs(fit.bend) > _ALARM:
        hint = (
            "The far tails are lighter than α implies, as when scales merely differ"
            if fit.bend < 0
            else "The far tails are heavier than α implies, as with a few outliers"
        )
        return [f"not stable: a test of fit fails by {abs(fit.bend):.0f} standard errors. {hint}"]
    return []


def _unequal_coordinates(rows: np.ndarray, fit: Fit) -> list[str]:
    """Return the warning for vectors whose coordinates differ in α, or an empty list."""
    heaviest = shapes.heaviest_if_unequal(rows, fit)
    if heaviest is None:
        return []
    column, alpha = heaviest
    return [
        f"not stable: the coordinates differ in tail index, and the heaviest found is coordinate "
        f"{column} (counting from 0), with α = {alpha:.2f}. Measure each coordinate by itself"
    ]


def _one_sided_warning(method: str) -> str:
    warning = (
        "the samples are one-sided, and no stable law with α ≥ 1 is. If they are absolute values "
        "or norms, pass the signed values or the vectors"
    )
    return warning if method == "hill" else f'{warning}. Otherwise use method="hill"'


def dead_rows(rows: np.ndarray) -> np.ndarray:
    """Mark vectors of zeros, and the copies of a row that is far commoner than any other."""
    dead = np.asarray(~rows.any(axis=1) & (rows.shape[1] > 1))
    values, counts = np.unique(rows[~dead, 0], return_counts=True)
    if len(counts) < 2:
        return dead
    runner_up = np.partition(counts, -2)[-2]
    enough = 5 * runner_up
    if counts.max() >= enough:
        suspects = np.flatnonzero((rows[:, 0] == values[counts.argmax()]) & ~dead)
        copies = suspects[(rows[suspects] == rows[suspects[0]]).all(axis=1)]
        dead[copies] = len(copies) >= enough
    return dead
