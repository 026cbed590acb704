"""A table's features and labels, with the user's choice of columns and rows."""

import difflib
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from heavystab import _checks
from heavystab._checks import Array
from heavystab.readers.files import PathLike, existing
from heavystab.readers.tables.cells import (
    LAST_REMEDY,
    MOST_COLUMNS,
    USUAL_GAPS,
    listed,
    plain,
    require_size,
    value_of,
)
from heavystab.readers.tables.collinear import collinear
from heavystab.readers.tables.columns import Column, decimal_mark, is_word, normal_form, one_hot
from heavystab.readers.tables.layout import SUMMARY_REMEDY
from heavystab.readers.tables.sources import from_file, from_frame

if TYPE_CHECKING:
    import pandas as pd

Name = str | int | float  # of a column, or its position
_CHOICES = {"missing": ("error", "drop"), "text": ("error", "drop", "onehot")}


@dataclass(frozen=True, eq=False)
class Table:
    """Features and labels, with their names, each row's number in its file, and what was done."""

    X: Array
    y: Array | None
    names: list[str]
    target: str | None
    row_numbers: np.ndarray
    notes: list[str]


def read_table(
    path: "PathLike | pd.DataFrame",
    target: str | int | None = None,
    *,
    drop: str | int | Sequence[str | int] = (),
    missing: str = "error",
    text: str = "error",
    header_row: int | None = None,
    encoding: str | None = None,
    missing_values: str | float | Sequence[str | float] | None = None,
) -> tuple[Array, Array | None]:
    """Read a table of numbers, and return its features X and its labels y.

    A table is a rectangle under one header, and each column is all numbers or all text. A line
    without data, such as a title or a comment, is left out and named in a warning. A file that
    could mean two things is refused. Collinear columns get a warning. The limits are 2 GB, 5,000
    columns and 250 million cells.

    Parameters
    ----------
    path : str, path or pandas.DataFrame
        A CSV, TSV, ``.xlsx`` or ``.npy`` file, or a DataFrame, whose index is not read.
    target : str or int, optional
        The column of labels: its name in any case, or its position from 0, with -1 for the last.
        Without it, y is None.
    drop : sequence of str or int
        Columns to leave out. Positions, here and in ``target``, count them too.
    missing : {"error", "drop"}
        ``drop`` leaves out each row with an empty cell, or one such as ``NA`` or -999.
    text : {"error", "drop", "onehot"}
        What becomes of a column with text. ``onehot`` gives it a column of zeros and ones for each
        of its values but the first in sorted order.
    header_row : int, optional
        The header's line in the file, from 1, or 0 if there is none.
    encoding : str, optional
        A text file's encoding, such as ``cp1250``. UTF-8, UTF-16 and cp1252 need none.
    missing_values : sequence of str or float, optional
        The cells that mean "missing", in place of ``NA``, ``None``, ``?``, -999 and the like.
        Words match in any case, and numbers by value. An empty cell and a stored NaN are always
        missing.

    Returns
    -------
    X : numpy.ndarray
        The features, of shape (n, d).
    y : numpy.ndarray or None
        The n labels.

    Raises
    ------
    ValueError
        Naming the row, the cause and a remedy.
    """
    table = load_table(
        path,
        None if target is None else str(target),
        drop=[str(name) for name in _several(drop)],
        missing=missing,
        text=text,
        header_row=header_row,
        encoding=encoding,
        missing_values=missing_values,
    )
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    dependence = collinear(table.X, table.names)
    if dependence:
        warnings.warn(dependence, stacklevel=2)
    return table.X, table.y


def load_table(
    path: "PathLike | pd.DataFrame",
    target: Name | None = None,
    *,
    drop: Name | Sequence[Name] | None = (),
    missing: str = "error",
    text: str = "error",
    header_row: int | None = None,
    encoding: str | None = None,
    missing_values: str | float | Sequence[str | float] | None = None,
    most_columns: int = MOST_COLUMNS,
) -> Table:
    """Read a table as :func:`read_table` does, and keep its names and notes.

    A column that is given as a number is taken to have come through papermill, which reads 01 as 1.
    """
    for option, value in (("missing", missing), ("text", text)):
        if value not in _CHOICES[option]:
            _checks.refuse(option, value, f"one of {', '.join(_CHOICES[option])}")
    if header_row is not None:
        header_row = _checks.count("header_row", header_row)
    gaps = _gaps(missing_values)
    notes: list[str] = []
    is_file = isinstance(path, str | os.PathLike)
    if is_file:
        source = from_file(existing(path), header_row, encoding and str(encoding), gaps, notes)
    else:
        _require_frame(path, header_row, encoding)
        source = from_frame(path)

    label = None if target is None else _find("target", target, source.names)
    dropped = _dropped(drop, source.names)
    if label in dropped:
        raise ValueError(f"The target {target!r} is also in drop: take it out of one of them")
    rows = source.row_numbers
    columns = {
        k: Column(name, source.columns[k], rows, gaps)
        for k, name in enumerate(source.names)
        if k not in dropped
    }
    if len(columns) > most_columns:
        _checks.refuse("the number of columns", len(columns), f"at most {most_columns:,} here")
    contents = _contents(columns, label, source.separator, missing, text, notes)
    names = source.names
    del source, columns  # which frees the text
    if is_file:
        _require_no_summary([each for each in contents.values() if each.dtype == float], rows)
    return _table(contents, names, label, rows, notes)


def _gaps(missing_values: Any) -> frozenset[str]:
    """Return the plain cells that mean missing, from one cell, a list, or text with commas."""
    items = USUAL_GAPS if missing_values is None else missing_values
    if isinstance(items, str):
        items = [item.strip(" '\"") for item in items.strip(" []").split(",")]
    elif isinstance(items, dict | bytes) or not isinstance(items, Iterable):
        items = [items]
    if any(isinstance(item, bool) or not isinstance(item, str | Real) for item in items):
        _checks.refuse("missing_values", missing_values, 'words or numbers, such as ["NA", -999]')
    return frozenset(plain(str(item).strip()) for item in items)


def _require_frame(table: object, header_row: int | None, encoding: str | None) -> None:
    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        _checks.refuse("path", table, "the path of a file, or a pandas DataFrame")
    for option, value in (("header_row", header_row), ("encoding", encoding)):
        if value is not None:
            _checks.refuse(option, value, "left out for a DataFrame")


def _several(names: Any) -> list[Any]:
    if names is None:
        return []
    return [names] if np.isscalar(names) else list(names)


def _dropped(drop: Name | Sequence[Name] | None, names: list[str]) -> set[int]:
    """Return the positions of the columns to leave out. One text may list several, by commas."""
    wanted = _several(drop)
    if len(wanted) == 1 and wanted[0] not in names and "," in str(wanted[0]):
        wanted = [name.strip() for name in str(wanted[0]).split(",") if name.strip()]
    return {_find("drop", name, names) for name in wanted}


def _find(option: str, name: Name, names: list[str]) -> int:
    """Return the position of the column that has this name, or else that is at this position."""
    for other in names:
        if value_of(other) == name and other != str(name):
            raise ValueError(
                f"papermill turned {option} into the number {name}. For the column {other!r}, "
                f"write -r {option} {other}, and for a position, -r {option} {name}"
            )
    wanted = str(name)
    for form in (str, normal_form):
        matches = [k for k, other in enumerate(names) if form(other) == form(wanted)]
        if len(matches) > 1:
            raise ValueError(
                f"The columns at positions {matches} all match the {option} {name!r}: rename them, "
                "or give a position"
            )
        if matches:
            return matches[0]
    if re.fullmatch(r" *-?[0-9]+ *", wanted) and -len(names) <= int(wanted) < len(names):
        return int(wanted) % len(names)
    close = difflib.get_close_matches(normal_form(wanted), names, n=1)
    suggestion = f"Did you mean {close[0]!r}? " if close else ""
    raise ValueError(
        f"{option} must name a column, or give a position from 0 to {len(names) - 1}, but got "
        f"{name!r}. {suggestion}The columns are {listed(names)}. If those are not its names, set "
        "header_row. If they look garbled, set encoding"
    )


def _contents(
    columns: dict[int, Column],
    label: int | None,
    separator: str,
    missing: str,
    text: str,
    notes: list[str],
) -> dict[int, np.ndarray]:
    """Return the numbers or the labels of each column that is used, or list all their faults."""
    drop = "or name the column in drop"
    faults = []
    numeric = {}
    contents = {}
    for k, column in columns.items():
        words = column.count(is_word)
        if not words:
            numeric[k] = column
        elif 2 * words <= column.count(lambda cell: True):
            remedy = f"correct it, delete its row, name it in missing_values if it is a gap, {drop}"
            faults.append(f"{column.first(is_word)}, among numbers: {remedy}")
        elif k == label:
            faults.append(
                f"{column.first(is_word)}, but the target must be numbers: choose another"
            )
        elif text == "error":
            remedy = f'set text="drop" or "onehot", {drop}'
            faults.append(f"{column.first(is_word)}, which is no number: {remedy}")
        elif text == "drop":
            notes.append(f"Left out the column {column.name!r}, which holds text")
        else:
            contents[k] = column.labels()

    mark = decimal_mark(numeric.values(), separator)
    contents |= {k: column.numbers(mark) for k, column in numeric.items()}
    for k, values in contents.items():
        is_gap = _is_gap(values)
        if k in numeric and np.isinf(values).any():
            faults.append(f"{columns[k].describe(np.isinf(values))}: make it finite, {drop}")
        elif is_gap.all():
            faults.append(f"{columns[k].describe(is_gap)}, so it has no data: fill it in, {drop}")
        elif is_gap.any() and missing == "error":
            faults.append(
                f'{columns[k].describe(is_gap)}: set missing="drop" to drop such rows, {drop}. '
                "If that is a real value, set missing_values to the cells that do mean missing"
            )
        elif is_gap.any():
            notes.append(f"{columns[k].describe(is_gap)}, which counts as missing")
    if faults:
        lines = [f"- {fault}" for fault in faults[:30]]
        raise ValueError("\n".join([f"The table has {len(faults)} fault(s):", *lines]))
    return dict(sorted(contents.items()))


def _is_gap(values: np.ndarray) -> np.ndarray:
    return np.isnan(values) if values.dtype == float else values == ""


def _require_no_summary(columns: list[Array], rows: np.ndarray) -> None:
    """Refuse a first or a last row that has, in every column, the sum or the mean of the others."""

    def sums_up(values: Array, place: int) -> bool:
        others = np.delete(values, place)
        others = others[np.isfinite(others)]
        if len(others) < 4:
            return False
        rounding = 0.002 * np.ptp(np.quantile(others, [0.25, 0.75]))
        with np.errstate(over="ignore"):
            summaries = np.array([others.sum(), others.mean()])
        return bool(np.isclose(summaries, values[place], rtol=1e-9, atol=rounding).any())

    for place in (0, -1):
        filled = [values for values in columns if np.isfinite(values[place]) and np.ptp(values)]
        if len(filled) > 1 and all(sums_up(values, place) for values in filled):
            raise ValueError(
                f"Row {rows[place]} has the sum or the mean of the other rows in every column, so "
                f"it may sum them up: {SUMMARY_REMEDY}, {LAST_REMEDY}"
            )


def _table(
    contents: dict[int, np.ndarray],
    names: list[str],
    label: int | None,
    rows: np.ndarray,
    notes: list[str],
) -> Table:
    """Return the rows that have no gap, with each column of text coded."""
    is_whole = np.ones(len(rows), dtype=bool)
    for values in contents.values():
        is_whole &= ~_is_gap(values)
    if not is_whole.any():
        raise ValueError("The table has no complete row: name its emptiest columns in drop")
    if not is_whole.all():
        lost = rows[~is_whole].tolist()
        notes.append(f"Left out {len(lost):,} of {len(rows):,} rows, for gaps: {listed(lost)}")

    y = None if label is None else contents.pop(label)[is_whole]
    features: list[tuple[str, np.ndarray]] = []
    for k in list(contents):
        values = contents.pop(k)[is_whole]
        if values.dtype == float:
            features.append((names[k], values))
        else:
            features += one_hot(names[k], values, notes).items()
        require_size(len(values), len(features))
    if not features:
        raise ValueError("The table has no column but the target and those left out: add features")
    X = np.column_stack([values for _, values in features]).astype(float, copy=False)
    target = None if label is None else names[label]
    return Table(X, y, [name for name, _ in features], target, rows[is_whole], notes)
