"""A random table in a random ordinary style gives exactly its numbers, or is refused."""

import csv
import io
import math
from dataclasses import dataclass

import numpy as np
import openpyxl
import pytest

from heavystab.readers.tables import load_table

NAMES = ["dose", "Größe", "x1", "price (€)", "mass, dry", "# rooms", "% sand", "CO2", "top speed"]
WORDS = ["Ulm", "New York", "plot 7", "Lyon, France", 'pipe of 6"', "a; b", "Café", "two\nlines"]
TITLES = ["Survey", "Survey of 2024", "Table 3: yields, by plot", "Exported on 2024-05-01"]
COMMENTS = ["# gain 60.5", "# checked by Ann", "#", '# the 6" pipe', "# 1 2 3", "# a, b; c"]
UNITS = ["m", "kg/m3", "EUR", "[s]"]
FORMATS = ["d", "d", ".1f", ".2f", ".2f", ".3f", ".6f", ".4e", "g", ",.2f"]


@dataclass
class Written:
    content: bytes
    numbers: np.ndarray
    drop: list[int]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def column_of_numbers(rng, rows):
    """Return the cells, with a decimal point."""
    values = rng.normal(pick(rng, [0, 3]), 1, rows) * 10.0 ** rng.integers(0, 5)
    form = pick(rng, FORMATS)
    return [format(round(value) if form == "d" else value, form) for value in values]


def as_workbook(rng, lines):
    book = openpyxl.Workbook()
    margin = [None] * rng.integers(2)
    for line in lines:
        book.active.append(margin + ([line] if isinstance(line, str) else line))
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def as_text(rng, lines, separator):
    stream = io.StringIO()
    end = pick(rng, ["\n", "\r\n"])
    quoting = pick(rng, [csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
    writer = csv.writer(stream, delimiter=separator, lineterminator=end, quoting=quoting)
    for line in lines:
        if isinstance(line, str):
            stream.write(line + end)
        else:
            writer.writerow(line)
    text = stream.getvalue().removesuffix(pick(rng, ["", end]))
    if separator in ",;" and rng.random() < 0.1:
        text = f"sep={separator}{end}{text}"
    return text.encode(pick(rng, ["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def with_other_lines(rng, header, rows, separator):
    """Return the header and the rows, among lines that are no data. Those are given as text."""
    lines = list(rows)
    if rng.random() < 0.2:
        lines.insert(rng.integers(len(lines) + 1), "")
    if separator and rng.random() < 0.25:
        cells = [str(cell).replace("\n", " ") for cell in pick(rng, rows)]
        switched_off = pick(rng, ["#", "# "]) + separator.join(cells)
        for comment in (pick(rng, COMMENTS), switched_off):
            lines.insert(rng.integers(len(lines) + 1), comment)
    if header and rng.random() < 0.15:
        lines.insert(0, [name and pick(rng, UNITS) for name in header])
    if header:
        lines.insert(0, header)
    if separator and rng.random() < 0.2:
        lines.insert(0, pick(rng, COMMENTS))
    if header and rng.random() < 0.2:
        lines = [pick(rng, TITLES), *[""] * rng.integers(2), *lines]
    if separator != " " and rng.random() < 0.15:
        lines += ["", "Source: our own survey"]
    return lines


def written(seed):
    rng = np.random.default_rng(seed)
    count = pick(rng, [5, 12, 40, 230])
    columns = [column_of_numbers(rng, count) for _ in range(rng.integers(2, 7))]
    numbers = np.array([[float(cell.replace(",", "")) for cell in each] for each in columns]).T
    separator = pick(rng, [",", ",", ",", ";", ";", "\t", "\t", "|", " ", None])  # None: a sheet
    if separator is None:
        columns = numbers.T.tolist()
    elif separator in ";\t" and rng.random() < 0.5:
        swap = str.maketrans(".,", ",.")
        columns = [[cell.translate(swap) for cell in each] for each in columns]

    if rng.random() < 0.1:
        truths = rng.random(count) < 0.5
        columns.append(truths.tolist())
        numbers = np.column_stack([numbers, truths])

    drop = []
    if rng.random() < 0.3:
        drop = [int(rng.integers(len(columns) + 1))]
        columns.insert(drop[0], [pick(rng, WORDS) for _ in range(count)])
    header = rng.permutation(NAMES)[: len(columns)].tolist() if rng.random() < 0.8 else []
    if header and separator != " " and rng.random() < 0.2:  # pandas's index
        header.insert(0, "")
        columns.insert(0, list(range(count)))
    rows = [list(row) for row in zip(*columns, strict=True)]
    lines = with_other_lines(rng, header, rows, separator)
    content = as_text(rng, lines, separator) if separator else as_workbook(rng, lines)
    return Written(content, numbers, drop)


@pytest.mark.parametrize(
    "seeds",
    [range(100), pytest.param(range(100, 1000), marks=pytest.mark.extended)],
    ids=["few", "many"],
)
def test_a_table_is_read_exactly_or_else_refused_and_seldom_refused(tmp_path, seeds):
    refused = []
    for seed in seeds:
        table = written(seed)
        path = tmp_path / f"table{seed}"
        path.write_bytes(table.content)
        try:
            found = load_table(path, drop=table.drop).X
        except ValueError:
            refused.append(seed)
        else:
            assert np.array_equal(found, table.numbers), f"seed {seed}"
    assert len(refused) <= math.ceil(len(seeds) / 20), refused
