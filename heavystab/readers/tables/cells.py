"""The rows and cells of a table: which cells are numbers, and which are words."""

import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

MOST_BYTES = 2 * 10**9  # of a file, or of a workbook once unpacked
MOST_COLUMNS = 5000
MOST_CELLS = 25 * 10**7
ROWS_SEEN = 100  # from which the separator and the header are found
LAST_REMEDY = "or read the table with pandas and pass the DataFrame"

SHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
USUAL_GAPS = ("na", "n/a", "nan", "null", "none", "?", "-", ".", "-999", "-9999", *SHEET_ERRORS)
TRUTH = {"true": "1", "false": "0"}
# A number with each decimal mark. The other mark, a space or an apostrophe may group thousands.
NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} \u00a0\u202f'’][0-9]{{3}})+)"
        rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_TO_ASCII = str.maketrans("−０１２３４５６７８９．，－＋", "-0123456789.,-+")
_Line = TypeVar("_Line")


class Row(NamedTuple):
    """A row's cells, without their outer spaces, and the line on which it starts, from 1."""

    number: int
    cells: list[str]
    is_comment: bool = False
    has_quoted_label: bool = False  # the first cell is quoted and some other is not, as R writes

    def __str__(self) -> str:
        return f"row {self.number} ({reprlib.repr(' '.join(filter(None, self.cells)))})"

    def refuse(self, fault: str, remedy: str) -> NoReturn:
        """Raise an error that names this row."""
        raise ValueError(f"In the table, {self} {fault}: {remedy}, {LAST_REMEDY}")


def plain(text: str) -> str:
    """Return text in lower case, with the usual digits and signs."""
    return text.lower().translate(_TO_ASCII)


def for_float(numbers: str, mark: str) -> str:
    """Rewrite plain numbers that have this decimal mark, so that ``float`` reads them.

    Examples
    --------
    >>> for_float("1.234,5", ","), for_float("1,234", "."), for_float("1,234", ",")
    ('1234.5', '1234', '1.234')
    """
    for grouping in "., \u00a0\u202f'’".replace(mark, ""):
        numbers = numbers.replace(grouping, "")
    return numbers.replace(mark, ".")


def value_of(cell: str) -> float | None:
    """Return a cell's value with a decimal point, or else with a decimal comma, or else None."""
    text = plain(cell)
    text = TRUTH.get(text, text)
    for mark, number in NUMBER.items():
        if number.fullmatch(text):
            return float(for_float(text, mark))
    return None


def is_number(cell: str) -> bool:
    """Say whether a cell is a number, with either decimal mark."""
    return value_of(cell) is not None


def as_cell(stored: Any) -> str:
    """Write an entry of a workbook or a DataFrame. A stored number gets only one reading.

    Examples
    --------
    >>> as_cell(2010), as_cell(1.234), as_cell(" 1.234")
    ('2010', '1.2340', '1.234')
    """
    text = "" if stored is None else str(stored).strip()
    if isinstance(stored, float | np.floating | Decimal) and re.search(r"\.\d{3}$", text):
        return text + "0"
    return text


def first_lines(lines: Iterable[_Line], counts: Callable[[_Line], object]) -> Iterator[_Line]:
    """Yield enough lines to judge a table by, however many among them do not count."""
    wanted = ROWS_SEEN
    for line in lines:
        yield line
        wanted -= bool(counts(line))
        if not wanted:
            return


def require_size(rows: int, columns: int) -> None:
    """Refuse a table that is too large."""
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise ValueError(
            f"The table is above the limit of {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells: "
            "save a part of it"
        )


def listed(things: Sequence[object]) -> str:
    """Name the first few of many things."""
    names = [repr(thing) if isinstance(thing, str) else str(thing) for thing in things[:20]]
    more = f" and {len(things) - 20:,} more" if len(things) > 20 else ""
    return ", ".join(names) + more
