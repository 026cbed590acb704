"""Where the numbers are in a sheet of cells: below any title and header, beside any index."""

import re
import reprlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Self

from heavystab.readers.cells import Row, require_size
from heavystab.readers.columns import Report
from heavystab.readers.numerals import is_number, is_text, parse

_ROWS_SEEN = 200
_TOTAL = r"(?i)(grand |sub-? ?)?totals?:?"
_SUMMARY = r"(?i)(.* )?(totals?|sum|mean|average|avg|median|std|min|max|count|all|overall):?"


def is_blank(cell: Any) -> bool:
    """Say whether a cell holds nothing but white space."""
    return isinstance(cell, str) and not cell.strip()


def _trimmed(cells: list[Any]) -> list[Any]:
    end = len(cells)
    while end and is_blank(cells[end - 1]):
        end -= 1
    return cells[:end]


def _quoted(row: Row) -> str:
    text = " ".join(str(cell) for cell in row[1] if not is_blank(cell))
    return f"row {row[0]} ({reprlib.repr(text)})"


@dataclass(frozen=True)
class Layout:
    """The number of the first row of data, and the names of the columns from ``margin`` on."""

    first: int
    margin: int
    names: list[str]

    @classmethod
    def of(cls, rows: Iterator[Row], file: str, header_row: int | None, notes: list[str]) -> Self:
        """Judge from the first rows. Whatever is left out is added to ``notes``.

        With a ``header_row``, the rows must start there. Zero says that there is no header.
        """
        filled = ((number, cells) for number, cells in rows if _trimmed(cells))
        padded = list(islice(filled, _ROWS_SEEN))
        top = [(number, _trimmed(cells)) for number, cells in padded]
        below = top[bool(header_row) :]
        if not (numeric := [cells for _, cells in below if any(map(is_number, cells))]):
            where = f" below header_row = {header_row}" * bool(header_row)
            raise ValueError(
                f"{file} has no rows of numbers{where}: check that it is the right file"
            )
        # The later rows show the table's width, and which of its columns hold numbers. Where the
        # last columns are mostly empty, their separators show how much wider it can be.
        typical = numeric[len(numeric) // 2 :]
        width = Counter(map(len, typical)).most_common(1)[0][0]
        require_size(1, width)
        slots = Counter(len(cells) for _, cells in padded[len(top) // 2 :]).most_common(1)[0][0]
        full = [cells for cells in typical if len(cells) == width]
        counted = [k for k in range(width) if 2 * sum(is_number(c[k]) for c in full) >= len(full)]

        def is_data(cells: list[Any]) -> bool:
            own = [cells[k] for k in counted if k < len(cells)]
            return not any(map(is_text, own)) and 2 * sum(map(is_number, own)) > len(counted)

        def header_score(k: int) -> tuple[int, int]:
            """Prefer a row that names every column, and then one that names them differently."""
            cells = top[k][1]
            return min(len(cells) - width, slots - len(cells), 0), len(set(filter(is_text, cells)))

        places = range(bool(header_row), len(top))
        start = next((k for k in places if is_data(top[k][1])), len(top) - 1)
        above = [k for k in range(start) if 2 * sum(map(is_text, top[k][1])) >= len(counted)]
        above = above or [k for k in range(start) if len(top[k][1]) >= width]
        head = max(above, key=header_score, default=None)
        if header_row is not None:
            head = 0 if header_row else None
        elif len(top) > start + 1 and head is None and _numbers_columns(top[start][1], full):
            head, start = start, start + 1
        # A faulty row below the header is data, and will be refused as such.
        after = 0 if head is None else head + 1
        suspects = (k for k in range(after, start) if any(map(is_number, top[k][1])))
        start = next((k for k in suspects if head is not None or len(top[k][1]) > 1), start)
        if skipped := [_quoted(top[k]) for k in range(start) if k != head]:
            hint = "If the header is one of them, set header_row"
            notes.append(f"Left out, above the table: {', '.join(skipped)}. {hint}")

        body = [cells for _, cells in top[start:]]
        if head is None:
            margin = min(next(k for k, c in enumerate(row) if not is_blank(c)) for row in body)
            if slots > width:
                later = (cells for _, cells in chain(padded[start:], filled) if len(cells) == slots)
                width = max(width, *(len(_trimmed(cells)) for cells in later))
            if header_row is None and _could_be_names(body[0]):
                hint = f"If it names the columns, set header_row={top[start][0]}, and if not, 0"
                notes.append(f"Found no header, so {_quoted(top[start])} is data. {hint}")
            return cls(top[start][0], margin, [str(k) for k in range(width - margin)])
        names = [str(cell).strip() for cell in top[head][1]]
        names[0] = names[0].removeprefix("#").strip() or names[0]
        if header_row and len(names) == slots + 1 and names[0].endswith(":"):
            notes.append(f"Left out {names.pop(0)!r}, which starts the header and has no column")
        if header_row is None and any(map(is_number, names)):
            hint = "If that is wrong, set header_row"
            notes.append(
                f"Took {_quoted(top[head])} as the header, although it holds numbers. {hint}"
            )
        if len(names) == width - 1 and _is_index([cells[0] for cells in body]):  # as R writes it
            names.insert(0, "")
        margin = 0
        while margin < len(names) - 1 and re.fullmatch(r"|Unnamed: 0(\.\d+)?", names[margin]):
            if not all(is_blank(cells[margin]) for cells in body if len(cells) > margin):
                notes.append(f"Left out column {margin + 1}, which has no name, as an index")
            margin += 1
        return cls(top[start][0], margin, [n or str(k) for k, n in enumerate(names[margin:])])

    def body(self, rows: Iterator[Row], missing: str, report: Report) -> Iterator[Row]:
        """Yield the rows of data, each with one cell for each name."""
        width, last = self.margin + len(self.names), 0
        empty, footer, within, long, totals = [], list[Row](), list[Row](), list[Row](), list[Row]()
        waiting, labels = list[Row](), set[str]()  # rows that are summaries if no data follows
        for number, row in rows:
            if number < self.first:
                continue
            if not (cells := _trimmed(row)):
                empty.append(number)
                continue
            is_remark = sum(not is_blank(cell) for cell in cells[:3]) == 1 and is_text(cells[-1])
            if is_remark and len(cells) < width:
                footer.append((number, cells))
                continue
            within += footer
            footer = []
            place, label = next((k, cell) for k, cell in enumerate(cells) if not is_blank(cell))
            label = label.strip() if is_text(label) else ""
            # Text ends an index of numbers only to label a summary.
            ends_index = place < self.margin and labels == {""}
            if len(cells) > width:
                long = long or [(number, cells)]
            elif re.fullmatch(_TOTAL, label):
                totals.append((number, cells))
            elif label and label not in labels and (ends_index or re.fullmatch(_SUMMARY, label)):
                waiting.append((number, cells))
            else:
                for last, kept in (*waiting, (number, cells)):
                    yield last, kept[self.margin :] + [""] * (width - max(len(kept), self.margin))
                labels |= {label, *(str(kept[0]).strip() for _, kept in waiting)}
                waiting = []
        hint = "or if the table starts lower down, set header_row to its header's line"
        for number, cells in long:
            report.faults.append(
                f"Row {number} has {len(cells)} cells, and the table has {width} columns: look for "
                f"a stray separator or a column with no name, {hint}"
            )
        if within and missing == "error":
            report.options["missing"] = "drop"
            report.faults.append(f"It is interrupted by {_quoted(within[0])}: drop it, {hint}")
        if gaps := [number for number in empty if number < last]:
            report.notes.append(f"Left out {len(gaps)} empty row(s), the first being row {gaps[0]}")
        reasons = "as summaries", "for want of numbers", "below the table"
        for reason, left_out in zip(reasons, (totals + waiting, within, footer), strict=True):
            if shown := ", ".join(map(_quoted, left_out[:10])):
                more = f" and {len(left_out) - 10} more" * (len(left_out) > 10)
                report.notes.append(f"Left out, {reason}: {shown}{more}")


def _could_be_names(cells: list[Any]) -> bool:
    """Say whether a row could be a header: whole numbers, some text, or four values in order."""
    values = [value for cell in cells if (value := parse(cell, ".")) is not None]
    in_order = len(values) > 3 and values in (sorted(values), sorted(values, reverse=True))
    return (
        in_order or any(map(is_text, cells)) or 0 < len(values) == sum(v % 1 == 0 for v in values)
    )


def _numbers_columns(cells: list[Any], below: list[list[Any]]) -> bool:
    """Recognise a header of numbers: pandas's 0, 1, 2, …, or any whose index column is blank."""
    texts = [str(cell).strip() for cell in cells]
    if not texts[0] and _is_index([row[0] for row in below]):
        return True
    whole = all(re.fullmatch(r"-?\d*", str(cell).strip()) for row in below for cell in row)
    return texts == list(map(str, range(len(texts)))) and len(texts) > (3 if whole else 0)


def _is_index(cells: list[Any]) -> bool:
    texts = [str(cell).strip() for cell in cells]
    return len(set(texts)) == len(texts) and all(t.isdigit() or is_text(t) for t in texts)
