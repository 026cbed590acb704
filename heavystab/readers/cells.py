"""The rows of a spreadsheet or a text file, as cells that nobody has interpreted yet."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from heavystab.readers.numerals import is_number

Row = tuple[int, list[Any]]  # its number in the file, from 1, and its cells
Rows = Callable[[], Iterator[Row]]  # starts again from the top at each call

MOST_BYTES = 2 * 10**9  # of a file, or of a workbook once unpacked
MOST_COLUMNS, MOST_CELLS = 5000, 25 * 10**7
UNSAVED = float("nan")  # the cell of a formula whose value is not in the workbook
_USUAL_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_LINE = r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+"


def require_size(rows: int, columns: int) -> None:
    """Refuse a table that is too large."""
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise ValueError(
            f"The table is above the limit of {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells: "
            "save a part of it"
        )


def _require_text_size(path: Path) -> None:
    """Count separators and line ends in the raw bytes, which is far quicker than reading cells."""
    with path.open("rb") as stream:
        block, rows, widths = stream.read(2**22), -100, [1]  # with room for a preamble
        for line in block.split(b"\n" if b"\n" in block else b"\r", 50)[:50]:
            line = re.sub(rb'"[^"]*"', b"", line[: 2**18])
            counts = [count + 1 for mark in b",;\t|" if (count := line.count(mark))]
            widths += [min(counts, default=len(line.split()))] * bool(line.strip())
        while block:
            rows += block.count(b"\n")
            require_size(rows, sorted(widths)[len(widths) // 2])
            block = stream.read(2**22)


def _decoded(path: Path, encoding: str | None, notes: list[str]) -> str:
    from charset_normalizer import from_bytes

    raw = path.read_bytes()
    if encoding is not None:
        try:
            return raw.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise ValueError(
                f"encoding {encoding!r} cannot read {path.name} ({error}): give the one that it "
                "was saved in, such as utf-8, cp1250 or gbk"
            ) from None
    # Numbers give too few clues to choose among all encodings, so the usual ones go first.
    guess = from_bytes(raw, cp_isolation=_USUAL_ENCODINGS).best() or from_bytes(raw).best()
    if guess is not None and not guess.encoding.startswith(("ascii", "utf")):
        notes.append(f"Guessed the encoding {guess.encoding}. If names look wrong, set encoding")
    return "\0" if guess is None else str(guess)


def text_rows(path: Path, encoding: str | None, first: int, notes: list[str]) -> tuple[Rows, str]:
    """Return the rows from line ``first`` on, and the separator. A space is any white space."""
    _require_text_size(path)
    if "\0" in (text := _decoded(path, encoding, notes).lstrip("\ufeff")):
        raise ValueError(
            f"{path.name} is not text, .xlsx or .npy: save the table as one of those, or if it is "
            "text, set the right encoding"
        )

    def split(separator: str) -> Iterator[Row]:
        lines: Any = (line[0] for line in islice(re.finditer(_LINE, text), first - 1, None))
        if separator == " ":
            lines = (re.sub(r"^# ", "", line.replace("\t", " ").strip()) for line in lines)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield first - 1 + reader.line_num, cells
        except csv.Error as error:
            raise ValueError(
                f"Row {first - 1 + reader.line_num} of {path.name} cannot be read ({error}): look "
                "for an unclosed quotation mark above it"
            ) from None

    separator = max(",;\t| ", key=lambda each: _plausibility(split(each)))
    return (lambda: split(separator)), separator


def _plausibility(rows: Iterator[Row]) -> tuple[float, float, int]:
    """Prefer a separator that leaves numbers, then rows of one length, then more columns."""
    try:
        sample = list(islice((cells for _, cells in rows if any(cells)), 60))
    except ValueError:
        return -1, 0, 0
    if not sample:
        return 0, 0, 0
    ((width, count),) = Counter(map(len, sample)).most_common(1)
    cells = [cell for row in sample if len(row) == width for cell in row if cell.strip()]
    numeric = [row for row in sample if len(row) == width and any(map(is_number, row))]
    filled = [cell for row in numeric[1:] or numeric for cell in row if cell.strip()]
    share = sum(map(is_number, filled)) / len(filled) if 2 * len(filled) > len(cells) / 2 else 0
    return round(share, 1), count / len(sample), width


def sheet_rows(path: Path, first: int, notes: list[str]) -> Rows:
    """Return the rows, from number ``first`` on, of the first visible sheet that has numbers."""
    import openpyxl
    from openpyxl.cell.read_only import EMPTY_CELL

    damaged = ValueError(f"{path.name} is not a whole .xlsx file: save it again, or as CSV")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            listing = next(name for name in archive.namelist() if name.endswith("workbook.xml"))
            is_strict = b"purl.oclc.org/ooxml" in archive.open(listing).read(10**4)
        if size <= MOST_BYTES and not is_strict:
            load = partial(openpyxl.load_workbook, read_only=True)
            book = load(io.BytesIO(raw := path.read_bytes()), data_only=True)
    except Exception:  # openpyxl passes on whatever a bad file raises
        raise damaged from None
    if size > MOST_BYTES:
        raise ValueError(f"{path.name} unpacks to over {MOST_BYTES / 1e9:g} GB: save a part of it")
    if is_strict:
        raise ValueError(f"{path.name} is a Strict Open XML workbook: save it as an ordinary one")

    def numbered(sheet: Any) -> Iterator[tuple[int, Any]]:
        sheet.reset_dimensions()  # some programs record them wrongly
        try:
            yield from enumerate(sheet.iter_rows(min_row=first), start=first)
        except Exception:
            raise damaged from None

    def formulas(title: str) -> Iterator[tuple[int, Any]]:
        yield from numbered(load(io.BytesIO(raw))[title])

    def rows(sheet: Any) -> Iterator[Row]:
        sources = formulas(sheet.title)  # not opened until a cell without a value needs it
        for number, cells in numbered(sheet):
            row = [_cell(cell.value) for cell in cells]
            require_size(1, len(row) - row.count(""))
            if any(c.value is None and c is not EMPTY_CELL for c in cells):
                source = next(each for k, each in sources if k == number)
                for k, (cell, formula) in enumerate(zip(cells, source, strict=True)):
                    if cell.value is None and (cell.data_type, formula.data_type) == ("n", "f"):
                        row[k] = UNSAVED
            yield number, row

    def has_numbers(sheet: Any) -> bool:
        return sum(any(map(is_number, cells)) for _, cells in islice(rows(sheet), 60)) > 1

    if not (visible := [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]):
        raise ValueError(f"{path.name} shows no sheet of cells: unhide one, or save it as CSV")
    chosen = next(filter(has_numbers, visible), visible[0])
    if len(book.worksheets) > 1:
        notes.append(f"Read only the sheet {chosen.title!r}, of {len(book.worksheets)}")
    return lambda: rows(chosen)


def _cell(value: Any) -> float | str:
    is_numeric = isinstance(value, int | float) and not isinstance(value, bool)
    return value if is_numeric else "" if value is None else str(value)
