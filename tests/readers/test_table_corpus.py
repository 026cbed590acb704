"""Every table here gives exactly its numbers, or a ValueError. The ordinary ones give numbers."""

import gzip
import io
import re
import zipfile
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest

from heavystab.readers.tables import load_table

NUMBERS = np.random.default_rng(0).uniform(1, 99, (20, 3)).round(2)
NUMBERS[:2] = [[1.5, 10, 0.5], [-2.25, 2000, 1234.5]]
FRAME = pd.DataFrame(NUMBERS, columns=["Größe", "depth", "crop"])
CLEAN = FRAME.to_csv(index=False)
BARE = FRAME.to_csv(index=False, header=False)
NAMED = FRAME.set_axis([f"house {k}" for k in range(20)])
THREE_DECIMALS = pd.DataFrame({"a": [8.012, 250.125, 9.801, 1.253], "b": [7, 3, 1, 4]})
SEPARATORS = [",", ";", "\t", "|", " "]


def case(content, numbers=NUMBERS, **options):
    """``numbers`` is what the file means, or None if it means no one table."""
    return content, numbers, options


def joined(frame, separator=",", header=True):
    """Join the cells with no quoting, as a simple program does."""
    rows = [list(frame)] * header + frame.astype(str).to_numpy().tolist()
    return "".join(separator.join(row) + "\n" for row in rows)


def with_column(cells, place=0, frame=FRAME):
    frame = frame.copy()
    frame.insert(place, "extra", np.resize(cells, len(frame)))
    return frame


def with_rows(frame, *rows):
    return pd.concat([frame, *(row.to_frame(label).T for label, row in rows)])


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def workbook(change=lambda book: None, edit=lambda xml: xml):
    book = openpyxl.Workbook()
    for row in [list(FRAME), *NUMBERS.tolist()]:
        book.active.append(row)
    change(book)
    edited = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(written(book.save))) as old,
        zipfile.ZipFile(edited, "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)))
    return edited.getvalue()


def two_sheets(stream):
    with pd.ExcelWriter(stream, engine="openpyxl") as book:
        pd.DataFrame({"About": ["A survey", 2020]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)


def hidden_sheet(book):
    sheet = book.create_sheet("Old", 0)
    for row in ([1, 2], [3, 4], [5, 7]):
        sheet.append(row)
    sheet.sheet_state = "hidden"
    book.active = 1


def hidden_rows(book):
    book.active.row_dimensions.group(3, 12, hidden=True)
    book.active.column_dimensions["B"].hidden = True


def merged_down(book):
    for top in range(2, 22, 2):
        book.active.merge_cells(f"A{top}:A{top + 1}")


def numbers_above(book):
    book.active.insert_rows(1, 2)
    book.active["A1"] = 2024
    book.active["B1"] = 7
    book.active["A4"] = "#DIV/0!"


def formulas(book):
    for row in range(2, 22):
        book.active[f"C{row}"] = f"=2*A{row}"


def calculated(values, by_a_spreadsheet):
    values = iter(values)

    def edit(xml):
        if by_a_spreadsheet:
            xml = xml.replace(b'fullCalcOnLoad="1"', b"")
        return re.sub(b"<v ?/>|<v></v>", lambda _: f"<v>{next(values)}</v>".encode(), xml)

    return workbook(formulas, edit)


def zipped(stream):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("table.csv", CLEAN)


def commented_out(separator, mark):
    lines = joined(FRAME, separator).splitlines(keepends=True)
    for number in (2, 9, 21):
        lines[number - 1] = mark + lines[number - 1]
    return case("".join(lines), np.delete(NUMBERS, [0, 7, 19], axis=0))


def coded(code):
    return FRAME.assign(depth=FRAME["depth"].where(FRAME.index % 7 > 0, code))


UNCODED = NUMBERS[FRAME.index % 7 > 0]
TWO_LEVELS = pd.MultiIndex.from_tuples([("x", "mean"), ("x", "max"), ("y", "mean")])
REMARKS = ["Main Street, 4\nUlm, Germany", 'a 6" pipe', "one\n\ntwo"]
TOWNS = ["Sète", "Nice", "Se\u0300te", "Sète", " nice", "Nice", "SÈTE", "Metz", "Nice", "Metz"]
TOWN_CODES = np.resize(
    [[0, 1], [1, 0], [0, 1], [0, 1], [1, 0], [1, 0], [0, 1], [0, 0], [1, 0], [0, 0]], (20, 2)
)

ORDINARY = {
    "clean": case(CLEAN),
    "Windows": case(CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
    "old Mac": case(CLEAN.replace("\n", "\r")),
    "UTF-16": case(FRAME.to_csv(index=False, sep="\t").encode("utf-16")),
    "cp1252": case(FRAME.to_csv(index=False, sep=";", decimal=",").encode("cp1252")),
    "given encoding": case(CLEAN.replace("Größe", "价格").encode("gbk"), encoding="gbk"),
    "spaces after commas": case(CLEAN.replace(",", ", ")),
    "trailing commas": case(CLEAN.replace("\n", ",\n") + ",,,\n\n"),
    "trailing commas in the rows": case("a,b,c\n" + BARE.replace("\n", ",\n")),
    "hint for Excel": case("sep=;\n" + FRAME.to_csv(index=False, sep=";", decimal=",")),
    "minus signs": case(CLEAN.replace("-", "−")),
    "wide digits": case(CLEAN.translate(str.maketrans("0123456789.-", "０１２３４５６７８９．－"))),
    "all quoted": case(FRAME.to_csv(index=False, sep="|", quoting=1)),
    "quoted decimal commas": case(FRAME.to_csv(index=False, decimal=",")),
    "one column of decimal commas": case("x\n1,5\n2,25\n", [[1.5], [2.25]]),
    "grouped": case(CLEAN.replace("1234.5", '"1,234.5"').replace("2000.0", '"2,000"')),
    "grouped by points": case("a;b\n250.000;54,5\n1.200;61,25\n", [[250e3, 54.5], [1200, 61.25]]),
    "grouped twice": case("a;b\n1.250.000;5\n1.200;2\n", [[1250e3, 5], [1200, 2]]),
    "grouped by spaces": case("a;b\n1 250,5;5\n12\u202f000;2\n", [[1250.5, 5], [12e3, 2]]),
    "three decimals": case(THREE_DECIMALS.to_csv(index=False), THREE_DECIMALS),
    "three decimals in a sheet": case(
        written(lambda s: THREE_DECIMALS.to_excel(s)), THREE_DECIMALS
    ),
    "a decimal comma among text": case(
        with_column(["wet", "1,5", "dry", "dry"], 0, THREE_DECIMALS).to_csv(index=False),
        THREE_DECIMALS,
        text="drop",
    ),
    "truth values": case("a,b\nTrue,1\nFALSE,2\n", [[1, 1], [0, 2]]),
    "title": case("Survey of 2024,,\nBy region, final\n\n" + CLEAN),
    "preamble": case("Year,2024,\nSite,Ulm\n" + CLEAN),
    "units": case(CLEAN.replace("crop\n", "crop\nm,,EUR\n")),
    "empty rows": case(CLEAN.replace("\n-2.25", "\n\n,,\n-2.25")),
    "closing remark": case(CLEAN + "\nSource: a survey\n"),
    "header in a comment": case("# " + CLEAN.replace(",", "   ")),
    "header with a per cent sign": case("A title\n\n% sand,rooms\n1,5\n3,2\n", [[1, 5], [3, 2]]),
    "index": case(FRAME.to_csv()),
    "index saved twice": case(FRAME.to_csv(index_label="Unnamed: 0")),
    "index without a slot": case(FRAME.to_csv(index_label=False)),
    "a first row that counts": case("t,x,y\n0,1,2\n1,1.5,2.5\n", [[0, 1, 2], [1, 1.5, 2.5]]),
    "an index that counts on": case(",x,y\n0,1,2\n1,1.5,2.5\n", [[1, 2], [1.5, 2.5]]),
    "a column called #": case("#,a\n1,2.5\n2,3.5\n", [[1, 2.5], [2, 3.5]]),
    "two rows of names": case(FRAME.set_axis(TWO_LEVELS, axis=1).rename_axis("id").to_csv()),
    "a title, by header_row": case("Sizes\n67,15\n12,3\n", [[67, 15], [12, 3]], header_row=0),
    "no header": case(BARE),
    "no header, semicolons": case(BARE.replace(",", ";").replace(".", ",")),
    "no header, a title": case("A title\n" + BARE),
    "no header, text": case(joined(with_column("plot 7", 3), header=False), text="drop"),
    "numbered columns": case(pd.DataFrame(NUMBERS).to_csv(index=False)),
    "numbered columns, index": case(pd.DataFrame(NUMBERS).to_csv()),
    "numbered columns, a name": case("0,1,crop\n" + BARE),
    "years, by header_row": case("1990,2000,2010\n" + BARE, header_row=1),
    "data in order, by header_row": case("1,2\n3,5\n", [[1, 2], [3, 5]], header_row=0),
    "savetxt": case(written(lambda s: np.savetxt(s, NUMBERS))),
    "npy": case(written(lambda s: np.save(s, NUMBERS))),
    "npy with names": case(written(lambda s: np.save(s, FRAME.to_records(index=False)))),
    "xlsx": case(written(FRAME.to_excel)),
    "second sheet": case(written(two_sheets)),
    "hidden sheet": case(workbook(hidden_sheet)),
    "hidden rows": case(workbook(hidden_rows)),
    "merged cells": case(workbook(merged_down), FRAME.assign(Größe=NUMBERS[::2, 0].repeat(2))),
    "error cell": case(workbook(numbers_above), NUMBERS[1:], header_row=3, missing="drop"),
    "formulas": case(calculated(range(20), True), FRAME.assign(crop=range(20))),
    "labels with #": case(joined(with_column(["#1", "#ff0000"])), text="drop"),
    "a grade called average": case(joined(with_column(["good", "average"])), text="drop"),
    "a name among the rows": case(
        joined(with_column(["Ann", "Max", "Eva"])[:18]), NUMBERS[:18], text="drop"
    ),
    "bars in a label": case(joined(with_column(["Drama|Crime|5"], 3)), text="drop"),
    "one label, many spellings": case(
        joined(with_column(TOWNS, 3)), np.hstack([NUMBERS, TOWN_CODES]), text="onehot"
    ),
    "a row of gaps": case(",a,b\nChad,1,2\nCuba,,\nPeru,3,5\n", [[1, 2], [3, 5]], missing="drop"),
    "-999": case(joined(coded(-999)), UNCODED, missing="drop"),
    "-9999 in an array": case(written(lambda s: np.save(s, coded(-9999))), UNCODED, missing="drop"),
    "a code of one's own": case(
        coded(-99.9).to_csv(index=False, sep=";", decimal=","),
        UNCODED,
        missing="drop",
        missing_values=[-99.9],
    ),
    "-999 as a value": case(joined(coded(-999)), coded(-999), missing_values=[]),
}
for each, place in product(SEPARATORS, [0, 1, 3]):
    text = with_column(REMARKS, place).to_csv(index=False, sep=each)
    ORDINARY[f"cells of several lines {each!r} {place}"] = case(text, drop="extra")
for each, mark in product(SEPARATORS, ["#", "# ", "  # ", "% ", "// "]):
    ORDINARY[f"rows commented out {each!r} {mark!r}"] = commented_out(each, mark)
for header, comment in product([0, 1], ["# gain 60.5", "# 20 3", "# 1 2 3", '# a 6" pipe, 2 m']):
    ORDINARY[f"{comment} {header}"] = case(f"{comment}\n{joined(FRAME, ' ', header)}")
for form in ["{}", '"{}"', '"19{:02}"', "plot{}"]:
    text = joined(with_column([form.format(k + 1) for k in range(20)]), " ")
    ORDINARY[f"R's row names {form}"] = case(text.removeprefix("extra "))

TOTAL = FRAME.sum()
ODD = {
    "a label with %": case(joined(with_column(["salt", "% fat"])), text="drop"),
    "a label with #": case(joined(with_column(["Ann", "#7"])), text="drop"),
    "a label or a comment": case(joined(with_column(["Ulm", "#Lyon"])), None, text="drop"),
    "years": case("1990,2000,2010\n" + BARE),
    "years out of order": case("2000,1990,2010\n" + BARE),
    "years beside names": case("name,2010,2011\nChad,1.5,2.5\n", [[1.5, 2.5]], text="drop"),
    "quantiles as names": case(
        "name,0.25,0.5,0.9\nA,1.5,2.5,7.5\nB,2.5,1.5,3.5\n", None, text="drop"
    ),
    "a German error cell": case(CLEAN.replace("-2.25", "#NV"), None),
    "below the limit": case("a,b\n<0.1,<0.1\n1.5,2.5\n2.5,3.5\n3.5,1.5\n", None),
    "wavelengths": case("400.5,410.5,420.5\n" + BARE),
    "a first row of 0 and 1": case("0,1\n0.1,0.99\n0.2,0.98\n", None),
    "a word in the first row": case(BARE.replace("10.0", "ten"), None),
    "words in the first row": case(CLEAN.replace("1.5,10.0", "<0.1,<0.1"), None),
    "the header twice": case(CLEAN + CLEAN, np.vstack([NUMBERS, NUMBERS]), text="drop"),
    "a preamble before names": case("Data: a b c\n" + joined(FRAME, " ", False), header_row=1),
    "a last row named Max": case(NAMED.rename({"house 19": "Max"}).to_csv()),
    "a firm named Total": case(joined(with_column(["Total", "Eni", "Shell"])), text="drop"),
    "a total": case(with_rows(FRAME, ("Total", TOTAL)).to_csv(), None),
    "a German total": case(with_rows(NAMED, ("Summe", TOTAL)).to_csv(), None),
    "a total with no label": case(with_rows(FRAME, (0, TOTAL)).to_csv(index=False), None),
    "a total at the top": case(with_rows(NAMED, ("World", TOTAL))[::-1].to_csv(), None),
    "a subtotal": case(
        with_rows(NAMED[:9], ("Subtotal", TOTAL), ("x", NAMED.iloc[9])).to_csv(), None
    ),
    "statistics": case(pd.concat([NAMED, FRAME.describe()]).to_csv(), None),
    "German statistics": case(with_rows(FRAME, ("Streuung", FRAME.std())).to_csv(), None),
    "three decimals between tabs": case(THREE_DECIMALS.to_csv(index=False, sep="\t"), None),
    "both marks": case("a;b\n1,5;5\n2.5;6\n", None),
    "a gap": case(CLEAN.replace("2000.0", ""), None),
    "NA": case(CLEAN.replace("2000.0", "NA"), None),
    "-999 among the labels": case(joined(coded(-999)), None),
    "infinity": case(CLEAN.replace("2000.0", "inf"), None),
    "overflow": case(CLEAN.replace("2000.0", "1e999"), None),
    "NaN in an array": case(written(lambda s: np.save(s, [[1, 2], [3, np.nan]])), None),
    "text": case(joined(with_column("Ulm")), None),
    "a long row": case(CLEAN.replace("2000.0", "2,000"), None),
    "a short row": case(CLEAN.replace("2000.0,", ""), None, drop="crop"),
    "an interruption": case(CLEAN.replace("\n-2.25", "\nSecond half\n-2.25")),
    "formulas with no values": case(workbook(formulas), None, missing="drop"),
    "formulas saved as zeros": case(calculated([0] * 20, False), None),
    "a cut sheet": case(workbook(edit=lambda xml: xml[:-200] if b"<row" in xml else xml), None),
    "gzip": case(gzip.compress(CLEAN.encode())),
    "zip": case(written(zipped)),
    "empty": case("", None),
    "only a header": case("a,b\n", None),
    "no text": case(bytes(range(256)) * 4, None),
    "objects": case(written(lambda s: np.save(s, np.array([{}]))), None),
}
for choice in ["error", "drop", "onehot"]:
    ODD[f"a word among numbers, {choice}"] = case(
        CLEAN.replace("10.0", "about 5"), None, text=choice
    )
for each in SEPARATORS:
    stray = THREE_DECIMALS.astype({"b": object}).replace({"b": {3: "1,5"}})
    ODD[f"a stray decimal comma {each!r}"] = case(stray.to_csv(index=False, sep=each), None)
for each, large in product(SEPARATORS[1:], ["2.626", "-12.400", "2,626"]):
    frame = pd.DataFrame({"price": ["950", large, "87"], "rooms": [1, 2, 4]})
    ODD[f"thousands or decimals {each!r} {large}"] = case(joined(frame, each), None)
for each, place, (row, mark) in product(
    SEPARATORS, [0, 1, 3], [(6, "plain"), (6, '6"'), (15, '6"'), (6, '"south'), (7, '"')]
):
    remarks = [{5: '"north', row: mark}.get(k, "plain") for k in range(20)]
    text = joined(with_column(remarks, place), each)
    ODD[f"a stray quote {each!r} {place} {row} {mark}"] = case(text, drop="extra", missing="drop")
for each, first in product(SEPARATORS, [NUMBERS[:, 0], range(1980, 2000), range(101, 121)]):
    text = joined(with_column(first), each).replace(each + "crop", "")
    ODD[f"a short header {each!r} {first[0]}"] = case(text, None)


def numbers_in(tmp_path, content, options):
    path = tmp_path / "table.dat"  # the name says nothing of the format
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_table(path, **options).X


@pytest.mark.parametrize("name", [*ORDINARY, *ODD])
def test_a_table_is_read_exactly_or_is_refused(tmp_path, name):
    content, numbers, options = (ORDINARY | ODD)[name]
    try:
        found = numbers_in(tmp_path, content, options)
    except ValueError:
        assert name not in ORDINARY
    else:
        assert numbers is not None and np.array_equal(found, numbers)
