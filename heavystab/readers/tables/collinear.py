"""Columns that say nothing which the others do not."""

import math
from collections.abc import Sequence

import numpy as np

from heavystab._checks import Array
from heavystab.readers.tables.cells import listed


def collinear(X: Array, names: Sequence[str]) -> str | None:
    """Name columns that are linearly dependent, to about six digits, or return None."""
    n, d = X.shape
    if n < d:
        return f"There are fewer rows ({n}) than features ({d}): add rows, or name columns in drop"
    sizes = np.abs(X).max(axis=0)
    if not sizes.all():
        return f"The column {names[sizes.argmin()]!r} does not vary: name it in drop"
    unit = X / sizes
    unit /= np.linalg.norm(unit, axis=0)
    values, vectors = np.linalg.eigh(unit.T @ unit)
    if values[0] > 1e-12:
        return None
    involved = np.linalg.norm(vectors[:, values <= 1e-12], axis=1) > 1e-3 / math.sqrt(d)
    named = listed([names[k] for k in np.flatnonzero(involved).tolist()])
    return f"The columns {named} are collinear: name {np.sum(values <= 1e-12)} of them in drop"
