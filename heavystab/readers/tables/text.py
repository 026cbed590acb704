"""The rows of a text file."""

import codecs
import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from heavystab.readers.tables.cells import (
    MOST_COLUMNS,
    ROWS_SEEN,
    SHEET_ERRORS,
    Row,
    first_lines,
    is_number,
    require_size,
)

Line = tuple[int, str]  # its number, from 1, and its text

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_ONE_COLUMN = "\0"  # a separator that no text holds
_SEPARATORS = ("\t", ";", "|", ",", " ", _ONE_COLUMN)  # a space stands for any white space
_MARKED = re.compile(rf" *(?!{'|'.join(map(re.escape, SHEET_ERRORS))})(#|%|//)", re.IGNORECASE)
_PLAINLY_A_COMMENT = re.compile(r" *#+( |$)")


def text_rows(
    path: Path, encoding: str | None, header_row: int | None
) -> tuple[Iterator[Row], str]:
    """Return the rows from ``header_row`` on, and the separator."""
    first = header_row or 1
    encoding, line_count = _inspect(path, encoding)

    def lines() -> Iterator[Line]:
        with path.open(encoding=encoding) as file:
            for number, line in islice(enumerate(file, start=1), first - 1, None):
                yield number, line.lstrip("\ufeff").removesuffix("\n")

    # The numbers in lines that start like comments count only if no other line has any.
    for comment in (_MARKED, _PLAINLY_A_COMMENT):
        texts = (line for _, line in lines() if not (comment.match(line) and _has_digit(line)))
        sample = list(first_lines(filter(str.strip, texts), _has_digit))
        separator = max(_SEPARATORS, key=lambda each: _fit(_split(sample, each), header_row != 0))
        typical = _typical(_split(sample, separator))
        if typical:
            break
    require_size(line_count - first - ROWS_SEEN, len(typical))
    return _rows(lines(), separator, typical), separator


def _inspect(path: Path, encoding: str | None) -> tuple[str, int]:
    """Return the file's encoding, and about how many lines it has."""
    from charset_normalizer import from_bytes

    remedy = "set encoding to the one that it was saved in, such as cp1250, cp1251 or gbk"
    try:
        allowed = [codecs.lookup(encoding).name.removesuffix("-sig")] if encoding else _ENCODINGS
    except LookupError:
        raise ValueError(f"Python has no encoding called {encoding!r}: {remedy}") from None
    raw = path.read_bytes()
    # Units and symbols are ordinary in a table, so no text is too untidy to be accepted.
    match = from_bytes(raw, cp_isolation=allowed, threshold=math.inf).best()
    # A table has no zero byte, and has some ASCII, which other bytes lack when read as UTF-16.
    if match is None or "\0" in str(match) or re.fullmatch(r"[^\0-\x7f\ufeff]+", str(match)):
        raise ValueError(
            f"{path.name} is not text in {encoding or 'UTF-8, UTF-16 or cp1252'}, nor .xlsx or "
            f".npy. If it is compressed, unpack it. If it is text, {remedy}. Otherwise save it "
            "as CSV"
        )
    return match.encoding, raw.count(b"\n")


def _has_digit(text: str) -> bool:
    return bool(re.search(r"\b\d", text))


def _split(sample: list[str], separator: str) -> list[list[str]]:
    lines = enumerate(sample)
    return [_cells(line, separator, lines) for _, line in lines]


def _fit(rows: list[list[str]], may_have_header: bool) -> tuple[bool, ...]:
    """Rank a way to split lines. It should split them evenly, a header too, and into numbers."""
    typical = _typical(rows)
    if not typical:
        return ()
    even = [cells for cells in rows if len(cells) == len(typical)]
    with_numbers = sum(any(map(is_number, cells)) for cells in even)
    is_even = 2 * with_numbers > sum(any(map(_has_digit, cells)) for cells in rows)
    has_header = may_have_header and not any(map(is_number, even[0]))
    is_all_numbers = all(map(is_number, filter(None, typical)))
    return is_even, has_header, is_all_numbers, len(typical) > 1


def _numbers_in(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _typical(rows: list[list[str]]) -> list[str]:
    """Return a row that holds numbers and has the usual width, or no cells if there is none."""
    numeric = [cells for cells in reversed(rows) if any(map(is_number, cells))]
    if not numeric:
        return []
    ((width, _),) = Counter(map(len, numeric)).most_common(1)
    return max((cells for cells in numeric if len(cells) == width), key=_numbers_in)


def _cells(line: str, separator: str, later: Iterator[Line] | None = None) -> list[str]:
    """Split a line. While a quoted cell is open, it goes on in the ``later`` lines."""
    if '"' not in line:
        cells = line.split(None if separator == " " else separator, MOST_COLUMNS)
    else:
        lines: Iterator[str] = chain([line], (text for _, text in later or ()))
        if separator == " ":
            lines = (text.replace("\t", " ").strip() for text in lines)
        ended = (text + "\n" for text in lines)
        try:
            cells = next(csv.reader(ended, delimiter=separator, skipinitialspace=True))
        except csv.Error:  # the cell goes on and on
            cells = [line]
    return list(map(str.strip, cells))


def _rows(lines: Iterator[Line], separator: str, typical: list[str]) -> Iterator[Row]:
    for number, line in lines:
        if _MARKED.match(line):
            yield _marked_row(number, line, separator, typical)
        elif '"' in line:
            yield _quoted_row(number, line, separator, lines)
        elif not re.fullmatch(r"sep=.", line):  # a hint for Excel
            yield Row(number, _cells(line, separator))


def _marked_row(number: int, line: str, separator: str, typical: list[str]) -> Row:
    """Read a line that starts with a comment's mark, as a label such as ``#12`` also does."""
    row = Row(number, _cells(line, separator))
    is_whole_row = len(row.cells) == len(typical) and any(map(is_number, row.cells[1:]))
    is_switched_off = is_number(row.cells[0].lstrip("#%/ ")) and any(map(is_number, typical[:1]))
    if _PLAINLY_A_COMMENT.match(line) or not is_whole_row or is_switched_off:
        names = re.sub(r"^ *#+ *(?![,;|\t])", "", line)  # in case it is the header
        return Row(number, _cells(names, separator), is_comment=True)
    if not _MARKED.match(typical[0]) and not is_number(typical[0]):
        remedy = "put the label in quotation marks to keep the row, or '# ' before it to drop it"
        row.refuse("could start with a label or be a comment", remedy)
    return row


def _quoted_row(number: int, line: str, separator: str, later: Iterator[Line]) -> Row:
    """Read a row with quotation marks. A cell may run over lines, but may not swallow a row."""
    cells = _cells(line, separator, later)
    has_quoted_label = line.startswith('"') and line.count('"') < 2 * len(cells)
    row = Row(number, cells, has_quoted_label=has_quoted_label)
    for cell in cells:
        if "\n" in cell:
            pieces = _cells(cell.replace('"', "").replace("\n", separator), separator)
            if len(pieces) > len(cells) and 2 * _numbers_in(pieces) > _numbers_in(cells):
                remedy = "delete the mark, or close it at the end of its cell"
                row.refuse("has a quotation mark that joins it to later rows", remedy)
    return row
