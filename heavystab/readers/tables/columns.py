"""From a column of cells to numbers or labels, with one decimal mark for all the columns."""

import reprlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from heavystab._checks import Array
from heavystab.readers.tables.cells import LAST_REMEDY, NUMBER, TRUTH, for_float, plain
from heavystab.readers.tables.layout import BETWEEN

_FEW_LEVELS = 20  # a column of text with no more values can always be coded
_MOST_LEVELS = 1000
_DIGITS_TO_ONES = str.maketrans("23456789", "11111111")


class Marks(NamedTuple):
    """The decimal marks with which a cell is a number, and the marks that it holds."""

    fitting: str
    held: str

    @classmethod
    def of(cls, cell: str) -> Self:
        """Judge a plain cell."""
        fitting = [mark for mark, number in NUMBER.items() if number.fullmatch(cell)]
        held = [mark for mark in NUMBER if mark in cell]
        return cls("".join(fitting), "".join(held))


Test = Callable[[Marks], bool]


def is_word(cell: Marks) -> bool:
    """Say whether a filled cell is no number."""
    return not cell.fitting


class Column:
    """A column of stored numbers, or of cells that are joined by ``BETWEEN``."""

    def __init__(
        self, name: str, source: np.ndarray | str, row_numbers: np.ndarray, gaps: frozenset[str]
    ) -> None:
        self.name = name
        self._source = source
        self._row_numbers = row_numbers
        self._gaps = gaps

    def cells(self) -> list[str]:
        """Return the cells as they were written."""
        if isinstance(self._source, str):
            return self._source.split(BETWEEN)
        return [str(value) for value in self._source]

    def _plain(self) -> str:
        """Return the cells, joined, in lower case. A gap is empty, and a truth value is a digit."""
        if not isinstance(self._source, str):
            return ""
        replaced = TRUTH | dict.fromkeys(self._gaps, "")
        cells = plain(self._source).split(BETWEEN)
        return BETWEEN.join(map(replaced.get, cells, cells))

    def _forms(self) -> list[str]:
        """Return each plain cell with 1 for every digit but 0. A long column has few such forms."""
        return self._plain().translate(_DIGITS_TO_ONES).split(BETWEEN)

    @cached_property
    def _marks(self) -> Counter[Marks]:
        counts: Counter[Marks] = Counter()
        for form, count in Counter(filter(None, self._forms())).items():
            counts[Marks.of(form)] += count
        return counts

    def count(self, test: Test) -> int:
        """Count the filled cells that pass a test."""
        return sum(count for marks, count in self._marks.items() if test(marks))

    def first(self, test: Test) -> str:
        """Describe the first filled cell that passes a test."""
        forms = self._forms()
        passing = {form for form in set(forms) if form and test(Marks.of(form))}
        return self.describe(np.array([form in passing for form in forms]))

    def describe(self, is_marked: np.ndarray) -> str:
        """Give the row, the column and the content of the first marked cell."""
        place = int(is_marked.argmax())
        cell = self.cells()[place]
        content = f"holds {reprlib.repr(cell)}" if cell else "is empty"
        others = f" (one of {is_marked.sum():,} such cells)" if is_marked.sum() > 1 else ""
        return f"Row {self._row_numbers[place]}, column {self.name!r}, {content}{others}"

    def numbers(self, mark: str) -> Array:
        """Return the values of a column of numbers, with NaN for each gap."""
        stored = self._source
        if isinstance(stored, str):
            cells = for_float(self._plain(), mark).split(BETWEEN)
            stored = np.array([cell or "nan" for cell in cells], dtype=float)
        values = stored.astype(float)
        for gap in self._gaps:
            with suppress(ValueError), np.errstate(over="ignore"):
                code = float(gap.replace(",", "."))
                values[stored == code] = np.nan  # at the stored precision, which may be float32
        return values

    def labels(self) -> np.ndarray:
        """Return the cells of a column of text, with "" for each gap.

        Labels that differ only in case or in Unicode form all get their commonest spelling.
        """
        cells = self.cells()
        commonest: dict[str, str] = {}
        spelling = {}
        for cell, _ in Counter(cells).most_common():
            is_gap = plain(cell) in self._gaps
            spelling[cell] = "" if is_gap else commonest.setdefault(normal_form(cell), cell)
        return np.array([spelling[cell] for cell in cells], dtype=object)


def normal_form(text: str) -> str:
    """Return the form in which two names or two labels are compared."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def decimal_mark(columns: Collection[Column], separator: str) -> str:
    """Return the one decimal mark that fits every number in these columns.

    A cell such as 1.234 fits both marks, so other cells must settle it. One stray cell cannot
    make it a thousand times larger. Between commas, its point is always decimal.
    """

    def count(test: Test) -> int:
        return sum(column.count(test) for column in columns)

    def first(test: Test) -> str:
        return next(column.first(test) for column in columns if column.count(test))

    def needs_point(cell: Marks) -> bool:
        return cell.fitting == "." or (separator == "," and cell == Marks(".,", "."))

    def needs_comma(cell: Marks) -> bool:
        return cell.fitting == ","

    points = count(needs_point)
    commas = count(needs_comma)
    if points and commas:
        raise ValueError(
            f"No one decimal mark fits the table. {first(needs_point)}. {first(needs_comma)}. "
            f"Correct one of them, name its column in drop, {LAST_REMEDY}"
        )
    mark = "," if commas else "."
    shows_grouping = count(lambda cell: cell.fitting == mark and cell.held != mark)
    if points + commas > 1 or shows_grouping:
        return mark

    def is_in_doubt(cell: Marks) -> bool:
        is_settled = points + commas == 1 and cell.held == mark
        return bool(cell.held) and not is_settled

    if count(is_in_doubt):
        raise ValueError(
            f"{first(is_in_doubt)}, where the mark could be decimal or could group thousands, and "
            "the other cells do not settle it: save the table without grouping and with commas "
            f"between the columns, {LAST_REMEDY}"
        )
    return mark


def one_hot(name: str, labels: np.ndarray, notes: list[str]) -> dict[str, np.ndarray]:
    """Return a column of zeros and ones for each label but the first in sorted order."""
    levels = sorted(set(labels))
    if len(levels) > min(_MOST_LEVELS, max(_FEW_LEVELS, len(labels) // 2)):
        raise ValueError(
            f"The column {name!r} has {len(levels):,} values, too many to code: name it in drop"
        )
    notes.append(
        f"Coded the column {name!r} as {len(levels) - 1} of zeros and ones, one for each value "
        f"but {reprlib.repr(levels[0])}"
    )
    return {f"{name}={level}": labels == level for level in levels[1:]}
