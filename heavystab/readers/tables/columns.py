"""From rows of cells to columns of numbers, with an account of every cell that is no number."""

import math
import reprlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import Any, Self

import numpy as np

from heavystab._checks import Array
from heavystab.readers.tables.cells import (
    UNSAVED,
    USUAL,
    MissingValues,
    Row,
    parse,
)

_CELLS_AT_ONCE = 200_000
_FEW_LEVELS = 20  # a column of text with no more values can always be coded
MOST_LEVELS = 1000
_REMEDY = (
    "save the table without grouping, and with commas between the columns, or read it with "
    "pandas and pass the DataFrame"
)


@dataclass
class Report:
    """What was done to a file, what is wrong with it, and the options that get past that."""

    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)

    def require_no_faults(self, file: str) -> None:
        """Raise one error that lists them all."""
        if not self.faults:
            return
        lines = [f"- {fault}" for fault in self.faults[:30]]
        if len(self.faults) > 30:
            lines.append(f"- and {len(self.faults) - 30} more")
        lines += [f"({note})" for note in self.notes]  # what was done may explain a fault
        if self.options:
            call = ", ".join(f'{name}="{value}"' for name, value in self.options.items())
            typed = " ".join(f"-p {name} {value}" for name, value in self.options.items())
            lines.append(f"To get past the gaps or the text, pass {call} (papermill: {typed})")
        raise ValueError("\n".join([f"{file} has {len(self.faults)} fault(s):", *lines]))


@dataclass
class Column:
    """A column's numbers, which are NaN wherever ``odd`` keeps the cell itself, by its place."""

    name: str
    values: Array
    odd: dict[int, Any]
    gaps: MissingValues

    @classmethod
    def of_numbers(cls, name: str, stored: np.ndarray, gaps: MissingValues) -> Self:
        """Take a column that is stored as numbers, in which NaN is an empty cell."""
        values = stored.astype(float)
        for number in gaps.numbers:
            values[_equals(stored, number)] = number
        places = np.flatnonzero(~np.isfinite(values) | np.isin(values, gaps.numbers)).tolist()
        odd = {place: "" if math.isnan(values[place]) else str(values[place]) for place in places}
        values[places] = math.nan
        return cls(name, values, odd, gaps)

    def usable(
        self, rows: np.ndarray, missing: str, text: str, is_target: bool, report: Report
    ) -> dict[str, Array]:
        """Return the columns of numbers that stand for this one, in which NaN marks a gap."""

        def fault(places: list[int], remedy: str) -> dict[str, Array]:
            where = f"Row {rows[places[0]]}, column {self.name!r},"
            report.faults.append(f"{where} {self._state(places)}{remedy}")
            return {}

        kinds = self._places_by_kind()
        gaps = kinds["gap"]
        words = kinds["word"]
        drop = "or name the column in drop"
        if kinds["formula"]:
            remedy = ": open the workbook in a spreadsheet program, recalculate it, and save it"
            fault(kinds["formula"], remedy)
        if words and text == "drop" and not is_target:
            example = reprlib.repr(self.odd[words[0]])
            report.notes.append(f"Left out the column {self.name!r}, for text such as {example}")
            return {}
        if kinds["number"]:
            cause = "but earlier decimals use the other mark, or it is not finite"
            fault(kinds["number"], f", {cause}: correct it, {drop}")
        if len(gaps) == len(rows):
            return fault(gaps, f", as is the whole column: fill it in, {drop}")
        doubt = self._doubt(gaps) if words else ""
        if gaps and missing == "error":
            remedy = f': set missing="drop" to leave out such rows, {drop}'
            fault(gaps, f"{remedy}. {doubt}" if doubt else remedy)
            report.options["missing"] = "drop"
        elif doubt:
            report.notes.append(doubt)
        if not words:
            return {self.name: self.values}
        has_numbers = len(self.odd) < len(rows)
        hint = ". If it marks a gap, name it in missing_values" if has_numbers else ""
        if is_target:
            remedy = ", and the target must be numbers: correct it, or choose another"
            return fault(words, remedy + hint)
        if text == "error":
            report.options["text"] = "drop"
            return fault(words, f', which is no number: set text="drop" or "onehot", {drop}{hint}')

        cells = [str(self.odd.get(k, value)).strip() for k, value in enumerate(self.values)]
        labels = np.array(cells, dtype=object)
        levels = sorted(set(np.delete(labels, gaps)))
        most = _FEW_LEVELS if has_numbers else max(_FEW_LEVELS, len(rows) // 2)
        if len(levels) > min(most, MOST_LEVELS):
            cause = f"among {len(levels):,} values, too many to code"
            return fault(words, f", {cause}: correct it, {drop}{hint}")
        report.notes.append(
            f"Coded the column {self.name!r} as {len(levels) - 1} of zeros and ones, one for each "
            f"value but {reprlib.repr(levels[0])}"
        )
        zeros = np.zeros(len(rows))
        zeros[gaps] = math.nan
        return {f"{self.name}={level}": zeros + (labels == level) for level in levels[1:]}

    def _places_by_kind(self) -> dict[str, list[int]]:
        kinds: dict[str, list[int]] = {"gap": [], "word": [], "formula": [], "number": []}
        for place, cell in self.odd.items():
            kinds[self._kind(cell)].append(place)
        return kinds

    def _kind(self, cell: Any) -> str:
        if cell is UNSAVED:
            return "formula"
        readings = [parse(cell, mark) for mark in ".,"]
        values = [value for value in readings if value is not None]
        if self.gaps.holds(str(cell)) or any(value in self.gaps.numbers for value in values):
            return "gap"
        if values or cell.strip().lower().lstrip("+-") in {"inf", "infinity"}:
            return "number"
        return "word"

    def _state(self, places: list[int]) -> str:
        """Describe the first of some cells, and count them."""
        cell = self.odd[places[0]]
        if cell is UNSAVED:
            state = "is a formula with no saved value"
        elif str(cell).strip():
            state = f"holds {reprlib.repr(cell)}"
        else:
            state = "is empty"
        return f"{state} (one of {len(places):,} such cells)" if len(places) > 1 else state

    def _doubt(self, gaps: list[int]) -> str:
        """Name a word, such as None, that could be a category in this column of text."""
        cells = (str(self.odd[place]).strip() for place in gaps)
        word = next((cell for cell in cells if cell.isalpha()), None)
        if word is None or self.gaps != USUAL:
            return ""
        return (
            f"Took {word!r} in the column {self.name!r} for a gap. If it is a category, set "
            "missing_values to the cells that do mean missing, or to [] for none"
        )


def parsed(
    rows: Iterator[Row], names: list[str], mark: str, gaps: MissingValues, notes: list[str]
) -> tuple[list[Column], np.ndarray]:
    """Return the columns for this decimal mark, and each row's number in its file."""
    other = "." if mark == "," else ","
    grouped = ""
    pieces = [[np.empty(0)] for _ in names]
    odd: list[dict[int, Any]] = [{} for _ in names]
    numbers: list[int] = []
    size = 1 + _CELLS_AT_ONCE // len(names)
    for chunk in iter(lambda: list(islice(rows, size)), []):
        for k, cells in enumerate(zip(*(row.cells for row in chunk), strict=True)):
            values = _plain_numbers(cells, mark, other)
            if values is None:
                readings = [None if gaps.holds(c) else parse(c, mark) for c in cells]
                values = np.array(readings, dtype=float)
                grouped = grouped or _first_with(other, compress(cells, np.isfinite(values)))
            places = np.flatnonzero(~np.isfinite(values) | np.isin(values, gaps.numbers)).tolist()
            odd[k] |= {len(numbers) + place: cells[place] for place in places}
            values[places] = math.nan
            pieces[k].append(values)
        numbers += [row.number for row in chunk]
    if grouped:
        notes.append(f"Read {other!r} as grouping thousands, as in {grouped!r}")
    columns = []
    for name, cells_by_place in zip(names, odd, strict=True):
        values = np.concatenate(pieces.pop(0))  # which frees each column's pieces in turn
        columns.append(Column(name, values, cells_by_place, gaps))
    return columns, np.array(numbers, dtype=int)


def _equals(stored: np.ndarray, number: float) -> np.ndarray:
    """Compare at the precision of the array, since -99.9 in float32 is not -99.9."""
    with np.errstate(over="ignore"):
        return (stored == number) & np.isfinite(stored)


def _first_with(mark: str, cells: Iterator[Any]) -> str:
    return next((cell for cell in cells if isinstance(cell, str) and mark in cell), "")


def _plain_numbers(cells: Any, mark: str, other: str) -> Array | None:
    """Convert cells at once if they are all plain, finite numbers, or else return None."""
    try:
        if str in map(type, cells):
            line = "\0".join(cells)
            if other in line or "_" in line:
                return None
            cells = line.replace(mark, ".").split("\0")
        values = np.array(cells, dtype=float)
    except (ValueError, TypeError):
        return None
    return values if np.isfinite(values).all() else None


def decimal_mark(
    rows: Iterator[Row], names: list[str], separator: str, gaps: MissingValues, report: Report
) -> str:
    """Let the first number that has only one reading decide for the whole table.

    If none does, a cell such as ``1,234`` is a fault. So is ``2.626`` wherever something suggests
    that the point groups thousands.
    """
    doubts: dict[str, dict[int, str]] = {".": {}, ",": {}}  # by mark, the first in each column
    longest_whole: dict[int, int] = defaultdict(int)  # by column, in digits
    for row in rows:
        for k, cell in enumerate(row.cells):
            if not isinstance(cell, str):
                continue
            if "." not in cell and "," not in cell:
                digits = cell.strip().lstrip("+-−")
                if len(digits) > longest_whole[k] and digits.isdigit() and not gaps.holds(cell):
                    longest_whole[k] = len(digits)
                continue
            readings = [mark for mark in ".," if parse(cell, mark) is not None]
            if not readings or gaps.holds(cell):
                continue
            if len(readings) == 1:
                return readings[0]
            doubts["," if "," in cell else "."].setdefault(k, _doubt(row.number, names[k], cell))

    # Semicolons suggest a country where 1.234 is a whole number, and commas one where it is not.
    points = {} if separator == "," else doubts["."]
    # So does a column in which exactly the numbers below a thousand have no point.
    grouped = [points[k] for k in points if separator == ";" or 1 <= longest_whole[k] <= 3]
    ambiguous = [*doubts[","].values(), *grouped]
    if ambiguous:
        report.faults.append(f"{ambiguous[0]}, so it is ambiguous: {_REMEDY}")
    elif points:
        report.notes.append(f"{next(iter(points.values()))}. It was read as decimal")
    return "."


def _doubt(number: int, name: str, cell: str) -> str:
    return (
        f"Row {number}, column {name!r}, holds {cell.strip()!r}, where the mark could be decimal "
        "or could group thousands, and no other cell settles it"
    )
