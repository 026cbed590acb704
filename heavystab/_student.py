"""Student's interval for a mean or a slope."""

from typing import Any

from scipy import special


def margin(standard_error: Any, degrees: int, miss: float = 0.05) -> Any:
    """Return half the width of the interval that misses the truth with the chance ``miss``."""
    return -special.stdtrit(degrees, miss / 2) * standard_error
