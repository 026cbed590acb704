"""The tail index of real minibatch SGD on Gaussian data (Gürbüzbalaban, Şimşekli and Zhu, 2021).

With fresh standard Gaussian rows, a step multiplies the error by I - ηH, where H is a minibatch's
XᵀX/b. The index is the α > 0 at which E‖(I - ηH)e₁‖^α = 1.
"""

import math

import numpy as np
from scipy import optimize, special, stats

from heavystab._checks import Array

_LARGEST_INDEX = 50.0


def _chi_squared(degrees: int, nodes: int) -> tuple[Array, Array]:
    """Return nodes and log weights for a χ² law, by the trapezoid rule in log x."""
    if degrees == 0:
        return np.zeros(1), np.zeros(1)
    x = np.geomspace(stats.chi2.ppf(1e-14, degrees), stats.chi2.isf(1e-90, degrees), nodes)
    logs = degrees / 2 * np.log(x) - x / 2
    return x, logs - special.logsumexp(logs)


def predicted_index(eta: float, batch_size: int, d: int) -> float:
    """Return SGD's tail index. It is 0 where SGD diverges, and infinite above 50.

    ‖(I - ηH)e₁‖² has the law of (1 - ηV/b)² + (η/b)² V W, for independent χ² variables V and W
    with b and d - 1 degrees of freedom.

    Examples
    --------
    >>> round(predicted_index(critical_step(4, 5), 4, 5), 6)
    2.0
    """
    V, log_v = _chi_squared(batch_size, 600 if d > 1 else 10**5)
    W, log_w = _chi_squared(d - 1, 150)
    along = eta / batch_size * V[:, None]  # the part of ηHe₁ along e₁
    log_size = np.log((1 - along) ** 2 + eta / batch_size * along * W) / 2
    log_weights = log_v[:, None] + log_w

    def growth(alpha: float) -> float:
        return float(special.logsumexp(alpha * log_size + log_weights)) / alpha

    if growth(1e-6) >= 0:
        return 0.0
    if growth(_LARGEST_INDEX) < 0:
        return math.inf
    return float(optimize.brentq(growth, 1e-6, _LARGEST_INDEX))


def critical_step(batch_size: int, d: int) -> float:
    """Return the least step size at which the stationary variance is infinite."""
    return 2 * batch_size / (d + batch_size + 1)
