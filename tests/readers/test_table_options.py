"""What is left out is named, a refusal names its cause, and the remedy that it gives works."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest

import heavystab as hs
from heavystab.readers.tables import cells, load_table, sources

FRAME = pd.DataFrame(
    np.random.default_rng(0).uniform(1, 9, (24, 3)).round(2), columns=["area", "age", "price"]
)
CLEAN = FRAME.to_csv(index=False)
MESSY = FRAME.assign(
    town=np.resize(["Ulm", "Lyon", "Graz"], 24),
    sold=pd.date_range("2020-01-05", periods=24),
    tax=[f"{k}.5%" for k in range(24)],
    age=FRAME["age"].where(FRAME.index != 5),
)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def test_a_clean_table_gives_no_warning_and_its_target_by_name_or_position(saved, recwarn):
    for target in ("price", " PRICE", -1, "2"):
        X, y = hs.read_table(saved(CLEAN), target)
        assert np.array_equal(np.column_stack([X, y]), FRAME)
    assert hs.read_table(saved(CLEAN))[1] is None and not recwarn


def test_each_line_that_is_left_out_is_named(saved):
    header, *rows = FRAME.to_csv().splitlines()
    lines = [
        "A title",
        "",
        header,
        ",m2,years,EUR",
        *rows[:3],
        "# checked",
        *rows[3:],
        "Source: us",
    ]
    table = load_table(saved("\n".join(lines)), "price")
    assert table.names == ["area", "age"] and table.row_numbers[:4].tolist() == [5, 6, 7, 9]
    said = " ".join(table.notes)
    assert re.findall(r"row (\d+) \(", said) == ["1", "4", "8", "30"] and "as an index" in said


def test_one_error_lists_the_fault_of_every_column_and_its_options_work(saved):
    path = saved(MESSY.to_csv(index=False))
    with pytest.raises(ValueError, match="has 4 fault") as error:
        hs.read_table(path, "price")
    assert all(f"column {name!r}" in str(error.value) for name in ("age", "town", "sold", "tax"))
    with pytest.warns(UserWarning) as caught:
        X, y = hs.read_table(path, "price", missing="drop", text="drop")
    assert np.array_equal(np.column_stack([X, y]), MESSY.dropna()[list(FRAME)])
    said = " ".join(str(warning.message) for warning in caught)
    assert all(words in said for words in ("for gaps: 7", "'town'", "'sold'", "'tax'"))


@pytest.mark.parametrize("drop", [["SOLD", -1], "sold, tax"])
def test_onehot_agrees_with_pandas(saved, drop):
    frame = MESSY.assign(town=MESSY["town"].where(MESSY.index != 2, "?"))
    frame.loc[5, "town"] = "Bern"  # which goes with its row
    path = saved(frame.to_csv(index=False))
    table = load_table(path, "price", drop=drop, missing="drop", text="onehot")
    kept = frame.drop(index=[2, 5])[["area", "age", "town"]]
    expected = pd.get_dummies(kept, prefix_sep="=", drop_first=True, dtype=float)
    assert table.names == list(expected) and np.array_equal(table.X, expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("5.85", "about 5"), "Row 4, column 'area', holds 'about 5', among numbers"),
        (CLEAN + CLEAN, "Row 26, column 'area', holds 'area', among numbers"),
        (CLEAN.replace("5.85", "-999.0"), "Row 4, column 'area', holds '-999.0'"),
        (CLEAN.replace("5.85", "5,85"), "row 4 .* has 4 cells"),
        (CLEAN.replace("5.85", '"5,85'), "row 4 .* quotation mark"),
        (CLEAN.replace("5.85", '"5,85"'), "No one decimal mark.* Row 4, column 'area'"),
        ("a;price\n1.234;5\n2.345;6\n", "Row 2, column 'a', holds '1.234'.* could group"),
        (CLEAN.replace("area,age,price", "2001,2002,2003"), "row 1 .* set header_row"),
        (CLEAN + "Total,1,2\n", "row 26 .* may sum up"),
        (CLEAN.replace("price", "Prize"), "Did you mean 'Prize'"),
        (CLEAN.replace("area", "PRICE").replace("price", "Price"), r"\[0, 2\] all match"),
        (CLEAN.replace("price", "价格").encode("gbk"), "set encoding"),
        (gzip.compress(CLEAN.encode()), "unpack it"),
        (b"PK\x03\x04 and no more", "not a whole .xlsx.* unpack it"),
        ("", "no rows of numbers"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_row_and_the_cause(saved, content, cause):
    with pytest.raises(ValueError, match=cause):
        hs.read_table(saved(content), "price")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "onehot", "missing": "drop"}, "'sold'.* too many to code"),
        ({"text": "drop", "target": "town"}, "target must be numbers"),
        ({"drop": "twon"}, "drop must name a column.*Did you mean 'town'"),
        ({"drop": "price", "target": "price"}, "also in drop"),
        ({"missing": "mean"}, "missing must be one of error, drop"),
        ({"header_row": 90}, "no rows of numbers below header_row"),
        ({"encoding": "klingon"}, "no encoding called 'klingon'"),
        ({"missing_values": True}, "missing_values must be words or numbers"),
        ({"missing_values": {"age": -1}}, "missing_values must be words or numbers"),
    ],
)
def test_an_option_that_cannot_work_is_refused(saved, options, message):
    with pytest.raises(ValueError, match=message):
        hs.read_table(saved(MESSY.to_csv(index=False)), **options)


@pytest.mark.parametrize(
    "given", [-1, -1.0, "-1", "-1,NA", "[-1, 'NA']", ["NA", -1], np.array([-1])]
)
def test_missing_values_can_be_given_as_papermill_passes_them(saved, given):
    table = load_table(saved(CLEAN.replace("5.85", "-1.00")), missing_values=given, missing="drop")
    assert np.array_equal(table.X, FRAME.drop(index=2))


@pytest.mark.parametrize("code", [0, -99.9])
def test_a_missing_value_matches_at_the_stored_precision(code):
    frame = FRAME.replace(5.85, code).astype(np.float32)
    assert len(load_table(frame, missing_values=code, missing="drop").X) == 23


@pytest.mark.parametrize("level", ["None", "NA", "-"])
def test_missing_values_replaces_the_usual_list(saved, level):
    cover = np.resize([level, "film"], 24)
    path = saved(FRAME.assign(cover=cover).to_csv(index=False))
    with pytest.raises(ValueError, match=f"holds '{level}'.* set missing_values"):
        load_table(path, text="onehot")
    table = load_table(path, text="onehot", missing_values=[])
    assert np.array_equal(table.X, FRAME.assign(film=cover == "film"))


def test_a_name_that_papermill_turned_into_a_number_is_not_taken_for_a_position(saved):
    path = saved(FRAME.set_axis(["area", "age", "01"], axis=1).to_csv(index=False))
    for options in ({"target": 1}, {"drop": 1}):
        with pytest.raises(ValueError, match=f"-r {next(iter(options))} 01"):
            load_table(path, header_row=1, **options)
    assert load_table(path, "01", header_row=1).target == "01"


def test_a_dataframe_of_every_usual_type_is_read_as_its_csv_is_and_is_left_as_it_was(saved):
    frame = MESSY.drop(columns="tax").assign(
        rooms=pd.array([None, *range(3, 72, 3)], dtype="Int64"),
        large=FRAME["area"] > 5,
        town=pd.Categorical(MESSY["town"]),
        typed=FRAME["price"].astype(str),
        boxed=(FRAME["area"] + 0.001).round(3).astype(object),
    )
    before = frame.copy()
    options = {"drop": "sold", "missing": "drop", "text": "onehot"}
    direct = load_table(frame, "price", **options)
    from_file = load_table(saved(frame.to_csv(index=False)), "price", **options)
    assert direct.names == from_file.names and np.array_equal(direct.X, from_file.X)
    assert frame.equals(before)


def test_a_dataframe_gets_past_a_row_that_only_looks_like_a_total(saved):
    frame = FRAME.assign(firm=np.resize(["Total", "Eni"], 24))[["firm", *FRAME]]
    with pytest.raises(ValueError, match="pass the DataFrame"):
        load_table(saved(frame.to_csv(index=False)), text="drop")
    assert np.array_equal(load_table(frame, text="drop").X, FRAME)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (FRAME[:0], {}, "give it rows"),
        (FRAME, {"header_row": 1}, "left out for a DataFrame"),
        (FRAME.to_numpy(), {}, "path of a file, or a pandas DataFrame"),
    ],
)
def test_what_is_no_usable_dataframe_is_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        hs.read_table(table, **options)


def test_collinear_columns_are_named():
    with pytest.warns(UserWarning, match="'area', 'age', 'both' are collinear"):
        hs.read_table(FRAME.assign(both=FRAME["area"] + 2 * FRAME["age"]))


@pytest.mark.parametrize(("rows", "columns"), [(3000, 40), (3, 200_000)])
def test_a_large_text_is_refused_before_its_rows_are_read(saved, monkeypatch, rows, columns):
    monkeypatch.setattr(cells, "MOST_CELLS", 10**5)
    monkeypatch.delattr(sources, "rectangle")
    with pytest.raises(ValueError, match="above the limit"):
        load_table(saved((",".join(["0"] * columns) + "\n") * rows))


def test_a_large_array_or_workbook_is_refused_before_it_is_unpacked(saved, monkeypatch):
    header = io.BytesIO()
    form = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 1000)}
    np.lib.format.write_array_header_1_0(header, form)
    with pytest.raises(ValueError, match="above the limit"):
        load_table(saved(header.getvalue()))
    book = io.BytesIO()
    FRAME.to_excel(book)
    monkeypatch.setattr(cells, "MOST_BYTES", 10_000)
    with pytest.raises(ValueError, match="unpacks to over"):
        load_table(saved(book.getvalue()))
