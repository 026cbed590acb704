"""The rectangle in a DataFrame, or in a file of any format. A file's content shows its format."""

from pathlib import Path
from typing import Any

import numpy as np

from heavystab.readers.files import read_array
from heavystab.readers.tables import cells
from heavystab.readers.tables.cells import as_cell, require_size
from heavystab.readers.tables.layout import BETWEEN, Rectangle, rectangle
from heavystab.readers.tables.sheets import sheet_rows
from heavystab.readers.tables.text import text_rows


def from_file(
    file: Path, header_row: int | None, encoding: str | None, gaps: frozenset[str], notes: list[str]
) -> Rectangle:
    """Read text, a workbook or an array. Whatever is left out is added to ``notes``."""
    if not file.is_file() or file.stat().st_size > cells.MOST_BYTES:
        raise ValueError(f"{file.name} is a folder, or over the limit of 2 GB: give a small file")
    with file.open("rb") as stream:
        start = stream.read(6)
    if start == b"\x93NUMPY":
        return _from_array(file)
    if start.startswith(b"PK\x03\x04"):
        rows = sheet_rows(file, header_row or 1, notes)
        separator = ""
    else:
        rows, separator = text_rows(file, encoding, header_row)
    return rectangle(rows, separator, header_row, gaps, notes)


def _from_array(file: Path) -> Rectangle:
    with file.open("rb") as stream:
        array = read_array(stream, file.name, cells.MOST_BYTES)
    fields = array.dtype.names or ()
    kinds = {array.dtype[field].kind for field in fields} or {array.dtype.kind}
    if kinds - set("biuf") or not array.size or not 1 <= array.ndim <= (1 if fields else 2):
        raise ValueError(
            f"{file.name} has shape {array.shape} and type {array.dtype}: save numbers, with one "
            "row for each example"
        )
    require_size(len(array), len(fields) or array[0].size)
    columns = [array[field] for field in fields] or list(array.reshape(len(array), -1).T)
    names = list(fields) or [str(k) for k in range(len(columns))]
    return Rectangle(names, [*columns], np.arange(1, len(array) + 1))


def from_frame(frame: Any) -> Rectangle:
    """Read a DataFrame. Its index is no column."""
    if frame.empty:
        raise ValueError(f"The DataFrame has shape {frame.shape}: give it rows and columns")
    require_size(*frame.shape)
    names = []
    columns: list[np.ndarray | str] = []
    for label, series in frame.items():
        levels = label if isinstance(label, tuple) else (label,)
        names.append(" ".join(map(str, levels)).strip())
        if series.dtype.kind in "biuf":
            dtype = np.float32 if str(series.dtype).lower() == "float32" else float
            columns.append(series.to_numpy(dtype, na_value=np.nan))
        else:
            entries = series.astype(object).where(series.notna(), None)
            columns.append(BETWEEN.join(as_cell(each).replace(BETWEEN, " ") for each in entries))
    return Rectangle(names, columns, np.arange(1, len(frame) + 1))
