"""Numbers as people write them: with a decimal point or comma, and perhaps grouped in threes."""

import re
from typing import Any

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."}
_MISSING |= {"#div/0!", "#value!", "#ref!", "#num!"}  # what a spreadsheet could not compute
_TRUTH = {"true": 1.0, "false": 0.0}
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} \u00a0\u202f'’][0-9]{{3}})+)"
        rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}


def parse(cell: Any, mark: str) -> float | None:
    """Return a cell's value if this is the decimal mark, or None if it is then no number.

    Examples
    --------
    >>> parse("1.234,5", ","), parse("1.234,5", "."), parse("1,234", "."), parse("1,234", ",")
    (1234.5, None, 1234.0, 1.234)
    """
    if not isinstance(cell, str):
        return float(cell)
    text = cell.strip().replace("−", "-")
    if not _PATTERNS[mark].fullmatch(text):
        return _TRUTH.get(text.lower())
    return float(re.sub(rf"[^0-9eE+{mark}-]", "", text).replace(mark, "."))


def is_number(cell: Any) -> bool:
    """Say whether a cell is a number with either mark."""
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def is_missing(cell: Any) -> bool:
    """Say whether a cell is empty, or says that it is."""
    return isinstance(cell, str) and cell.strip().lower() in _MISSING


def is_text(cell: Any) -> bool:
    """Say whether a cell holds something that is not a number."""
    return not (is_number(cell) or is_missing(cell))
