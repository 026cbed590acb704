"""The α with the smallest expected gap, over the range of the data and the step size."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from heavystab.experiments.synthetic import SyntheticStudy
from heavystab.runs.store import Store
from heavystab.runs.sweep import EVERY_CORE, Progress, Workers
from heavystab.theory.moments import alphas_above

# a = 10^(k/8) and η = 10^(j/4), so that ηa² takes few distinct values, 10^((k + j)/4).
_RANGE_POWERS, _STEP_POWERS = range(21), range(-16, 1)
_TRAINING_SETS = 10


def best_tails(
    study: SyntheticStudy,
    store: Store,
    workers: Workers = EVERY_CORE,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Return a row for each a and η, at the study's first dimension, from exact gaps.

    The contraction I - ηA depends on a and η only through h = ηa². Given h, the iterate scales
    with η^(1/α) and a data point with a. So one computation at η = 1 serves each value of h.

    ``status`` is "diverged" if any training set diverges, and "unresolved" if some gap is within
    three standard errors of zero. Neither has a ``best_alpha``.
    """
    powers = sorted({k + j for k, j in product(_RANGE_POWERS, _STEP_POWERS)})
    alphas = np.array(alphas_above(study.p))
    at_unit_step = replace(
        study,
        dims=study.dims[:1],
        ranges=tuple(10 ** (power / 8) for power in powers),
        alphas=tuple(alphas.tolist()),
        eta=1.0,
        exact_sets=_TRAINING_SETS,
    )
    gaps = at_unit_step.exact_gaps(store, workers, progress).reshape(
        _TRAINING_SETS, len(powers), -1
    )
    means, errors = gaps.mean(axis=0), gaps.std(axis=0, ddof=1) / np.sqrt(_TRAINING_SETS)

    rows = []
    for k, j in product(_RANGE_POWERS, _STEP_POWERS):
        a, eta, index = 10 ** (k / 8), 10 ** (j / 4), powers.index(k + j)
        row: dict[str, object] = {"d": study.dims[0], "a": a, "eta": eta}
        scaled = means[index] * (eta ** (1 / alphas - 1 / 2)) ** study.p
        if np.isnan(scaled).any():
            row["status"] = "diverged"
        elif np.any(np.abs(means[index]) < 3 * errors[index]):
            row["status"] = "unresolved"
        else:
            best = np.abs(scaled).argmin()
            row |= {"status": "converged", "best_alpha": alphas[best]}
            row |= {"best_gap": scaled[best], "gaussian_gap": scaled[-1]}
        rows.append(row)
    columns = ["d", "a", "eta", "status", "best_alpha", "best_gap", "gaussian_gap"]
    return pd.DataFrame(rows, columns=columns)
