"""The line that tells a student whether an answer is right."""

import tomllib
from importlib.resources import files
from typing import Any

import numpy as np


def answers() -> dict[str, dict[str, Any]]:
    """Return each computing exercise's ``key``, ``hint`` and any relative tolerance, ``within``."""
    return tomllib.loads(files(__package__).joinpath("answers.toml").read_text("utf-8"))


def check(answer: Any, exercise: str) -> None:
    """Say whether an answer is right. An exercise is named like ``"2.1"`` or ``"E.3"``."""
    print(verdict(answer, **answers()[exercise]))


def verdict(answer: Any, key: Any, hint: str, within: float | None = None) -> str:
    """Compare an answer with its key. By default whole numbers must match, and others to 1%."""
    if within is None:
        within = 0 if np.asarray(key).dtype.kind == "i" else 0.01
    if answer is ...:
        return "Not answered yet: put your result in place of the three dots."
    try:
        numbers = np.ravel(answer).astype(float)
    except (TypeError, ValueError):
        numbers = np.empty(0)

    count = np.size(key)
    if numbers.size != count:
        wanted = "one number" if count == 1 else f"a list of {count} numbers"
        return f"Not yet: give {wanted}."
    is_right = np.isclose(numbers, key, rtol=within, atol=0)
    if is_right.all():
        return "Right."
    if count == 1:
        return f"Not yet. Hint: {hint}"
    return f"Not yet: {is_right.sum()} of {count} match. Hint: {hint}"
