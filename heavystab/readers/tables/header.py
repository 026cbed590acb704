"""Which of a file's first rows names the columns, and what their names are."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from heavystab.readers.tables.cells import USUAL_GAPS, Row, is_number, value_of

SET_HEADER_ROW = "set header_row to the header's line, or to 0 if there is none"


@dataclass(frozen=True)
class Outline:
    """What the lower half of a file's first rows shows of the table."""

    rows: list[Row]  # that hold numbers, and have the usual number of cells
    width: int  # up to the last cell that most of them fill
    numeric: list[int]  # the columns that mostly hold numbers
    gaps: frozenset[str]

    @classmethod
    def of(cls, rows: list[Row], gaps: frozenset[str]) -> Self:
        """Judge from rows that each hold a number."""
        lower = rows[len(rows) // 2 :]
        ((length, _),) = Counter(len(row.cells) for row in lower).most_common(1)
        usual = [row for row in lower if len(row.cells) == length]
        columns = list(zip(*(row.cells for row in usual), strict=True))
        numbers = [sum(map(is_number, column)) for column in columns]
        filled = [sum(map(bool, column)) for column in columns]
        numeric = [k for k in range(length) if 2 * numbers[k] >= filled[k] and numbers[k]]
        width = max((k + 1 for k in range(length) if 2 * filled[k] >= len(usual)), default=length)
        return cls(usual, width, numeric, gaps | {"", *USUAL_GAPS})

    def above_numbers(self, row: Row) -> list[str]:
        """Return a row's cells in the columns of numbers."""
        return [row.cells[k] for k in self.numeric if k < len(row.cells)]

    def values(self, row: Row) -> list[float]:
        """Return the numbers among those cells."""
        return [value for value in map(value_of, self.above_numbers(row)) if value is not None]

    def words(self, row: Row) -> int:
        """Count those cells that are neither numbers nor gaps."""
        cells = self.above_numbers(row)
        return sum(not is_number(cell) and cell.lower() not in self.gaps for cell in cells)

    def could_name(self, row: Row) -> bool:
        """Say whether a row has words for half of those cells or more, and fewer numbers."""
        words = self.words(row)
        return 2 * words >= len(self.numeric) and words > len(self.values(row))


def find_header(top: list[Row], outline: Outline) -> Row | None:
    """Return the header, or None. A comment can be it, if no other line names every column."""
    named: list[Row] = []
    for row in top:
        is_first_line = all(each.is_comment for each in named) and not row.is_comment
        if outline.could_name(row) or (is_first_line and _numbers_the_columns(row, outline)):
            named.append(row)
        elif not row.is_comment and 2 * len(outline.values(row)) > len(outline.numeric):
            break  # the data starts

    lines = [row for row in named if not row.is_comment]
    numbers = {row.number for row in top}

    def rank(row: Row) -> tuple[int, bool]:
        """A title has fewer names than the header, or stands apart. Units come second."""
        return _name_count(row, outline), row.number + 1 in numbers

    header = max(lines, key=rank, default=None)
    if header and any(header.cells[outline.width - 1 :]):
        return header
    for row in reversed(named):
        if row is header or (row.is_comment and _name_count(row, outline) == outline.width):
            return row
    return None


def _name_count(row: Row, outline: Outline) -> int:
    """Count a row's words. A row that is longer than the table's has none."""
    if any(row.cells[len(outline.rows[0].cells) :]):
        return 0
    return sum(not is_number(cell) for cell in filter(None, row.cells))


def _numbers_the_columns(row: Row, outline: Outline) -> bool:
    """Recognise 0, 1, 2, …, as pandas writes it for an array, where that cannot well be data."""
    numbers = list(filter(is_number, row.cells))
    if not numbers or numbers != [str(k) for k in range(len(numbers))]:
        return False
    if len(row.cells) != len(outline.rows[0].cells):
        return False
    has_names = outline.words(row) or outline.above_numbers(row)[:1] == [""]
    return bool(has_names) or len(numbers) > (2 if _has_fractions(outline) else 3)


def _has_fractions(outline: Outline) -> bool:
    return not all(_are_whole(outline.values(row)) for row in outline.rows[-5:])


def _are_whole(values: list[float]) -> bool:
    return all(value.is_integer() for value in values)


def require_data(first: Row, below: list[Row], outline: Outline) -> None:
    """Refuse the first row of a table with no header, if it could be one, as years could."""
    values = outline.values(first)
    steps = np.diff(values)
    is_in_order = np.all(steps > 0) or np.all(steps < 0)
    if _are_whole(values):
        all_differ = len(set(values)) == len(values)
        could_be_names = is_in_order or (all_differ and _has_fractions(outline))
    else:
        is_evenly_spaced = len(steps) > 1 and np.allclose(steps, steps[0], rtol=1e-3, atol=0)
        could_be_names = is_in_order and (is_evenly_spaced or len(values) > 6)
    # A word that its column does not repeat could be that column's name.
    words = {(k, cell) for k, cell in enumerate(first.cells) if not re.search(r"\d", cell)}
    repeated = {place for row in below for place in enumerate(row.cells)}
    has_a_name = any(not is_number(cell) for _, cell in words - repeated)
    if could_be_names or has_a_name or outline.words(first):
        first.refuse("could be the header, or data", SET_HEADER_ROW)


def names_in(header: Row, body: list[Row], outline: Outline) -> list[str]:
    """Return a name for each column. That of an index is empty."""
    names = ["" if re.fullmatch(r"Unnamed: 0(\.\d+)?", cell) else cell for cell in header.cells]
    while not names[-1] and len(names) > 1:
        names.pop()
    if len(names) >= outline.width:
        return names
    if len(header.cells) == len(names) == outline.width - 1 and _has_row_names(body):
        return ["", *names]
    fault = f"has {len(names)} names, and the rows below it have {outline.width} cells"
    header.refuse(fault, f"give every column a name. If that is no header, {SET_HEADER_ROW}")


def _has_row_names(rows: list[Row]) -> bool:
    """Recognise R's row names: they all differ, and are quoted, are words or count the rows."""
    labels = [row.cells[0] for row in rows]
    are_quoted = all(row.has_quoted_label for row in rows)
    are_words = all(label[:1].isalpha() for label in labels)
    counts = [str(k) for k in range(len(labels) + 1)]
    count_the_rows = labels in (counts[1:], counts[:-1]) and len(rows[0].cells) > 2
    return len(set(labels)) == len(labels) and (are_quoted or are_words or count_the_rows)
