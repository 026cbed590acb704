"""The rectangle among a file's rows. Each row is data, is named as left out, or is refused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from heavystab.readers.tables.cells import Row, first_lines, is_number, listed, require_size
from heavystab.readers.tables.header import (
    SET_HEADER_ROW,
    Outline,
    find_header,
    names_in,
    require_data,
)

BETWEEN = "\0"  # stands between the cells of a column, which takes far less memory than a list
SUMMARY_REMEDY = "delete the row if it does"
_CELLS_AT_ONCE = 100_000
_NEARLY_A_NUMBER = re.compile(r"(?i)[<>$€£-]* ?(\d[\d.,]*|inf) ?[%$€£]?")  # as in <0.1
_TOTAL = re.compile(r"(?i)(grand |sub-? ?)?totals?:?")
_STATISTIC = re.compile(r"(?i)(.* )?(totals?|sum|mean|average|avg|median|std|min|max|all):?")


@dataclass(frozen=True, eq=False)
class Rectangle:
    """Named columns. Each is an array of numbers, or its cells joined by ``BETWEEN``."""

    names: list[str]
    columns: list[np.ndarray | str]
    row_numbers: np.ndarray
    separator: str = ""


def rectangle(
    rows: Iterator[Row],
    separator: str,
    header_row: int | None,
    gaps: frozenset[str],
    notes: list[str],
) -> Rectangle:
    """Find the table. With a ``header_row`` the rows start there, and 0 says that it has none."""
    filled = (row for row in rows if any(row.cells))
    top = list(first_lines(filled, lambda row: not row.is_comment))
    header = top[0] if header_row and top else None
    lines = [row for row in top if not row.is_comment and row is not header]
    with_numbers = [row for row in lines if any(map(is_number, row.cells))]
    if not with_numbers:
        where = f" below header_row = {header_row}" if header_row else ""
        raise ValueError(f"The file has no rows of numbers{where}: check that it is the right one")
    outline = Outline.of(with_numbers, gaps)
    if header_row is None:
        header = find_header(top, outline)

    below = [row for row in lines if not header or row.number > header.number]
    first = next((row for row in below if not _is_caption(row, outline)), None)
    if first is None:
        top[-1].refuse("could be the header, and no data is below it", SET_HEADER_ROW)
    if header:
        names = names_in(
            header, [row for row in with_numbers if row.number >= first.number], outline
        )
    else:
        if header_row is None:
            require_data(first, [row for row in lines if row.number > first.number], outline)
        names = [""] * len(outline.rows[0].cells)

    left_out = [row for row in top if row.number < first.number and row is not header]
    later = chain((row for row in top if row.number >= first.number), filled)
    columns, row_numbers = _columns(_data(later, len(names), outline, left_out), len(names))
    if left_out:
        left_out.sort()
        notes.append(f"Left out, as titles, units, comments or remarks: {listed(left_out)}")

    # Unnamed columns are left out if they are empty at either side, or are an index at the left.
    in_use = [k for k, column in enumerate(columns) if names[k] or column.strip(BETWEEN)]
    start = next((k for k in in_use if names[k]), in_use[0])
    has_index = start > in_use[0]
    if has_index:
        notes.append("Left out the first column, which has no name, as an index")
    _require_no_statistic(columns[in_use[0]].split(BETWEEN), row_numbers[-1], has_index)
    kept = slice(start, in_use[-1] + 1)
    names = [name or str(k) for k, name in enumerate(names[kept])]
    return Rectangle(names, [*columns[kept]], row_numbers, separator if len(names) > 1 else "")


def _is_caption(row: Row, outline: Outline) -> bool:
    """Say whether a line above the data is a title or a row of units."""
    return _is_remark(row, outline) or (outline.words(row) > 0 and not _has_a_value(row))


def _is_remark(row: Row, outline: Outline) -> bool:
    """Say whether a line is no row of the table: it has another length, or is a lone word."""
    filled = [cell.lower() for cell in row.cells if cell]
    is_lone = len(filled) == 1 and outline.width > 1
    if len(row.cells) == len(outline.rows[0].cells) and not is_lone:
        return False
    return not _has_a_value(row) and not outline.gaps.issuperset(filled)


def _has_a_value(row: Row) -> bool:
    return any(is_number(cell) or _NEARLY_A_NUMBER.fullmatch(cell) for cell in row.cells)


def _data(rows: Iterator[Row], width: int, outline: Outline, left_out: list[Row]) -> Iterator[Row]:
    """Yield the rows of data. Comments and closing remarks are added to ``left_out``."""
    waiting: list[Row] = []  # remarks, until data follows them
    for row in rows:
        if row.is_comment:
            left_out.append(row)
            continue
        waiting.append(row)
        if not _is_remark(row, outline):
            yield from (_checked(each, width) for each in waiting)
            waiting = []
    left_out += waiting


def _checked(row: Row, width: int) -> Row:
    if len(row.cells) < width or any(row.cells[width:]):
        fault = f"has {len(row.cells)} cells, and the table has {width} named columns"
        row.refuse(fault, "give each row one cell for each name")
    if _TOTAL.fullmatch(next(filter(None, row.cells))):
        row.refuse("may sum up other rows", SUMMARY_REMEDY)
    return row


def _require_no_statistic(labels: list[str], last_row: int, is_index: bool) -> None:
    """Refuse a last row that alone has a label such as "mean", or a word in an index of numbers."""
    last = labels[-1]
    ends_the_count = is_index and is_number(labels[0]) and not is_number(last)
    if ends_the_count or (_STATISTIC.fullmatch(last) and labels.count(last) == 1):
        Row(last_row, [last]).refuse("may sum up the other rows", SUMMARY_REMEDY)


def _columns(rows: Iterator[Row], width: int) -> tuple[list[str], np.ndarray]:
    """Return the columns, and the number of each row."""
    pieces: list[list[str]] = [[] for _ in range(width)]
    numbers: list[int] = []
    for chunk in iter(lambda: list(islice(rows, 1 + _CELLS_AT_ONCE // width)), []):
        numbers += [row.number for row in chunk]
        require_size(len(numbers), width)
        cells_by_column = zip(*(row.cells for row in chunk), strict=False)
        for column, cells in zip(pieces, cells_by_column, strict=False):
            column.append(BETWEEN.join(cells))
    return [BETWEEN.join(pieces.pop(0)) for _ in range(width)], np.array(numbers)
