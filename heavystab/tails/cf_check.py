"""Whether draws have a claimed characteristic function, with a margin that is proved."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from heavystab import _checks
from heavystab._checks import Array
from heavystab.tails.index import require_level

if TYPE_CHECKING:
    import pandas as pd

LEVEL = 0.999


@dataclass(frozen=True, eq=False)
class CfCheck:
    """The result of :func:`check_cf`. It is true if it ``agrees``, so you can assert it.

    Attributes
    ----------
    agrees : bool
        Whether the claim is within the margin at every frequency.
    table : pandas.DataFrame
        A row for each frequency ``u``. It has the mean over the draws (``real`` and ``imag``), the
        claim (``real_claimed`` and ``imag_claimed``), the margins (``real_margin`` and
        ``imag_margin``), and whether that row ``agrees``.
    """

    agrees: bool
    table: "pd.DataFrame"

    def __bool__(self) -> bool:
        return self.agrees


def margin(terms: Array, span: float, level: float = LEVEL) -> Array:
    """Return the margin of each column's mean, for terms that lie in a range of length ``span``.

    It is Maurer and Pontil's empirical Bernstein bound, on both sides of all columns at once.
    """
    size, columns = terms.shape
    log_odds = math.log(4 * columns / (1 - level))
    spread = np.sqrt(2 * terms.var(axis=0, ddof=1) * log_odds / size)
    return spread + 7 * span * log_odds / (3 * (size - 1))


def check_cf(
    samples: ArrayLike, cf: Callable[[Array], Any], u: ArrayLike, *, level: float = LEVEL
) -> CfCheck:
    r"""Say whether independent draws have the characteristic function ``cf``.

    At each frequency it compares the mean of :math:`e^{i u^\top x}` over the draws with the claim,
    in the real and in the imaginary part. The margins come from the empirical Bernstein inequality
    (Maurer and Pontil, 2009), which needs no moment of the draws.

    A right claim agrees with a probability of at least ``level``. A wrong one agrees too if it is
    within the margins, so choose frequencies at which the claim is far from both 0 and 1.

    Parameters
    ----------
    samples : array of shape (n,) or (n, d)
        Independent draws, such as the last iterates of n runs. The iterates of one run will not do.
    cf : callable
        It is called once, with ``u``, and returns a real or complex value for each frequency.
    u : array of shape (m,) or (m, d)
        The frequencies, one in each row. Choose them without looking at the draws.
    level : float
        The least probability that all the margins hold together.

    Examples
    --------
    >>> draws = np.random.default_rng(0).standard_cauchy(10_000)
    >>> check_cf(draws, lambda u: np.exp(-abs(u)), [0.5, 1, 2]).agrees
    True
    >>> check_cf(draws, lambda u: np.exp(-(u**2)), [0.5, 1, 2]).agrees
    False
    """
    import pandas as pd

    level = require_level(level)
    draws = _checks.array("samples", samples)
    if draws.ndim not in (1, 2) or len(draws) < 2 or draws.size == 0:
        _checks.refuse("the shape of samples", draws.shape, "(n,) or (n, d), with n of 2 or more")
    draws = draws.reshape(len(draws), -1)
    given = _checks.array("u", u)
    frequencies = given[:, None] if given.ndim == 1 else given
    if frequencies.shape[1:] != draws.shape[1:] or len(frequencies) == 0:
        allowed = f"(m, {draws.shape[1]}), with a row for each frequency"
        _checks.refuse("the shape of u", given.shape, allowed)
    claimed = _claimed(cf, given.copy())

    level_of_each = 1 - (1 - level) / len(frequencies)
    rows = [_means(draws, frequency, level_of_each) for frequency in frequencies]
    table = pd.DataFrame(rows, columns=["real", "imag", "real_margin", "imag_margin"])
    table.insert(0, "u", given.tolist())
    table["real_claimed"] = claimed.real
    table["imag_claimed"] = claimed.imag
    real_agrees = abs(table["real"] - claimed.real) <= table["real_margin"]
    imag_agrees = abs(table["imag"] - claimed.imag) <= table["imag_margin"]
    table["agrees"] = real_agrees & imag_agrees
    return CfCheck(bool(table["agrees"].all()), table)


def _means(draws: Array, frequency: Array, level: float) -> list[float]:
    """Return the means of the cosine and the sine at one frequency, and then their margins."""
    with np.errstate(over="ignore", invalid="ignore"):
        phases = draws @ frequency
    if not np.isfinite(phases).all():
        _checks.refuse("u", frequency.tolist(), "so small that its product with a draw is finite")
    terms = np.column_stack([np.cos(phases), np.sin(phases)])
    return [*terms.mean(axis=0), *margin(terms, span=2, level=level)]


def _claimed(cf: Callable[[Array], Any], u: Array) -> np.ndarray:
    """Return the claim at each frequency."""
    if not callable(cf):
        _checks.refuse("cf", cf, "a function of u")
    values = np.asarray(cf(u), dtype=complex)
    if values.shape not in ((len(u),), (len(u), 1)):
        raise ValueError(
            f"cf must return one value for each of the {len(u)} frequencies, but gave the shape "
            f"{values.shape}. If it takes one at a time, pass lambda u: [cf(row) for row in u]"
        )
    if not np.isfinite(values).all():
        _checks.refuse("the values of cf", values.tolist(), "finite")
    return values.ravel()
