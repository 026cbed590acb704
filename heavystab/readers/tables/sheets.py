"""The rows of an ``.xlsx`` workbook."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from heavystab.readers.tables import cells
from heavystab.readers.tables.cells import ROWS_SEEN, Row, as_cell, is_number

_FEW_ROWS = 5  # a cover sheet has fewer with numbers
_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_FORMULA_WITHOUT_VALUE = re.compile(rb"(</f>|<f [^>]*/>)</c>")
_NOT_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)|calcOnSave=["'](0|false)""")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def sheet_rows(path: Path, first: int, notes: list[str]) -> Iterator[Row]:
    """Yield the rows, from number ``first`` on, of the first visible sheet with rows of numbers."""
    from openpyxl import load_workbook

    with _opening(path), zipfile.ZipFile(path) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
        settings = archive.open("xl/workbook.xml").read(10**7)
    if unpacked_bytes > cells.MOST_BYTES:
        raise ValueError(f"{path.name} unpacks to over the limit of 2 GB: save a part of it")
    if b"purl.oclc.org/ooxml" in settings:
        raise ValueError(f"{path.name} is a Strict Open XML workbook: save it as an ordinary one")
    with _opening(path):
        book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)

    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if not visible:
        raise ValueError(f"{path.name} shows no sheet of cells: unhide one, or save it as CSV")
    sheet = max(visible, key=lambda each: min(_rows_with_numbers(path, each, first), _FEW_ROWS))
    if len(book.worksheets) > 1:
        notes.append(f"Read only the sheet {sheet.title!r}, of {len(book.worksheets)}")
    with _opening(path):
        xml = sheet._get_source().read()  # noqa: SLF001
    awaits_calculation = _NOT_CALCULATED.search(settings) and _FORMULA.search(xml)
    if awaits_calculation or _FORMULA_WITHOUT_VALUE.search(xml):
        raise ValueError(
            f"{path.name} has formulas that were never calculated: open it in a spreadsheet "
            "program, recalculate it, and save it"
        )
    merged = _MERGED.findall(xml)
    del xml
    rows = _rows(path, sheet, first)
    top = list(islice(rows, ROWS_SEEN))
    width = max((len(row.cells) for row in top), default=0)
    padded = (
        Row(row.number, row.cells + [""] * (width - len(row.cells))) for row in chain(top, rows)
    )
    yield from _filled_down(padded, merged)


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception:  # openpyxl passes on whatever a bad file raises
        raise ValueError(
            f"{path.name} is a zip archive, but not a whole .xlsx workbook. If it holds a CSV "
            "file, unpack it. Otherwise save it again, as .xlsx or as CSV"
        ) from None


def _rows_with_numbers(path: Path, sheet: Any, first: int) -> int:
    top = islice(_rows(path, sheet, first), ROWS_SEEN)
    return sum(any(map(is_number, row.cells)) for row in top)


def _rows(path: Path, sheet: Any, first: int) -> Iterator[Row]:
    """Yield the rows, each up to its last filled cell."""
    sheet.reset_dimensions()  # some programs record them wrongly
    with _opening(path):
        for number, values in enumerate(sheet.iter_rows(first, values_only=True), start=first):
            texts = list(map(as_cell, values))
            while texts and not texts[-1]:
                texts.pop()
            yield Row(number, texts)


def _filled_down(rows: Iterator[Row], merged: list[bytes]) -> Iterator[Row]:
    """Give a cell that is merged over several rows to each of them, as the sheet shows it."""
    from openpyxl.utils import range_boundaries

    starting: dict[int, list[tuple[int, int]]] = {}
    for span in merged:
        left, top, _, bottom = range_boundaries(span.decode())
        starting.setdefault(top, []).append((left - 1, bottom))
    held: dict[int, tuple[str, int]] = {}  # by column: the merged cell, and its last row
    for row in rows:
        for column, bottom in starting.get(row.number, []):
            if column < len(row.cells):
                held[column] = row.cells[column], bottom
        for column, (cell, bottom) in held.items():
            if row.number <= bottom:
                row.cells[column] = cell
        yield row
