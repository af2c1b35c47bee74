import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from bids_app.errors import DataError, NoInput
from bids_app.formats import tables
from bids_app.formats.tables import read_json, read_rows, read_table

CLEAN = "id,group,age\n001,control,21.5\n002,None,33.25\n003,two words,45.5\n"
SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces": CLEAN.replace("two words", '"two words"').replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n") + ",,,\n,,,\n",
    "empty rows": CLEAN.replace("\n", "\n\n  \n"),
    "title": "My study, final\n\n" + CLEAN,
    "export details": "Exported,2024,\ngroup,all,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case": CLEAN.replace("id,group,age", "ID ,Group,AGE"),
    "no last line end": CLEAN.strip(),
}


def table_of(tmp_path, text, **options):
    (path := tmp_path / "table.csv").write_bytes(text.encode())
    return read_table(path, **options)


def check_content(table):
    assert table.columns[table.require("id")] == ["001", "002", "003"]
    assert table.columns[table.require("group")] == ["control", "None", "two words"]
    assert table.numbers(table.require("age")).tolist() == [21.5, 33.25, 45.5]


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    check_content(table_of(tmp_path, text, expect=("id", "group")))


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *(("cp1252", word) for word in ("Störung", "Contrôle", "Niño", "größe", "5 µV")),
        *(("gbk", word) for word in ("抑郁症患者", "对照组", "男")),
        *((f"utf-{form}", word) for form in ("8", "16") for word in ("é", "患者", "µ°±")),
    ],
)
@pytest.mark.parametrize("rows", [10, 500])
def test_the_encodings_that_excel_saves(tmp_path, encoding, word, rows):
    text = "id\tgroup\r\n" + f"sub-01\t{word}\r\nsub-02\tcontrol\r\n" * rows
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_table(tmp_path / "a.txt").columns["group"] == [word, "control"] * rows


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path):
    book = Workbook()
    book.active.append(["Notes on this study"])
    hidden, sheet = book.create_sheet(), book.create_sheet()
    hidden.sheet_state = "hidden"
    hidden.append(["id", "group"])
    for row in (["Title"], [], ["id", "group", "age"], ["001", "control", 21.5]):
        sheet.append(row)
    sheet.append(["002", "None", 33.25])
    sheet.append(["003", "two words", 45.5])
    book.save(path := tmp_path / "table.XLSX")
    table = read_table(path, expect=("id", "group"))
    check_content(table)
    assert table.lines == [4, 5, 6]


cell = st.text('ab1 ,;\t"\né', min_size=1, max_size=5).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_quoted_cells_come_back_as_written(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([("a", "b"), *rows])
    table = table_of(tmp_path_factory.mktemp("quoted"), text.getvalue())
    assert list(zip(table.columns["a"], table.columns["b"], strict=True)) == rows


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1,234"], [1.5, 1.234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1.234", "1e3", "\N{MINUS SIGN}2"], [1.234, 1000, -2]),
        (["n/a", "NaN", "#DIV/0!", "3"], [np.nan, np.nan, np.nan, 3]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(tables.to_numbers(cells, str), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\nx;1,234\ny;5\n", "line 2, column 'b': '1,234' could mean"),
        ("a;b\nx;12,5\ny;1.234\n", "line 3.*could mean"),
        ("a,b\nx,1\n\ny,about 3\n", "line 4.*not a number"),
        ("a,b\nx,1_000\n", "not a number"),
        ("a,b\nx,1e999\n", "not a number"),
        ("a,b\nx,1,5\ny,2\n", "line 2 has 3 cells.*decimal comma"),
        ("a,b,c\nx,1,2\ny,2\n", "line 3 has 2 cells"),
        ('a,b\nx,"1\ny,2\n', "line 2.*quotation"),
        ("b,b\n1,2\n", "several columns called 'b'"),
        ("a,c\n1,2\n", "no column 'b'. Its columns: a, c"),
        ("a,b\n", "no rows"),
        ("\n \n", "is empty"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(tmp_path, text, message):
    with pytest.raises(DataError, match=f"table.csv.*{message}"):
        table = table_of(tmp_path, text)
        table.numbers(table.require("b"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", bytes(range(256)), "not plain text"),
        ("a.xlsx", b"a,b\n1,2", "Excel workbook"),
        ("a.xls", b"", "Excel workbook"),
        ("a.ods", b"", "Save it as .xlsx"),
    ],
)
def test_other_bytes_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_table(tmp_path / name)


def test_missing_dangling_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(NoInput, match="does not exist"):
        read_table(tmp_path / "a.tsv")
    with pytest.raises(DataError, match="directory"):
        read_table(tmp_path)
    (tmp_path / "a.tsv").symlink_to("absent")
    with pytest.raises(DataError, match="datalad get"):
        read_table(tmp_path / "a.tsv")
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(DataError, match="limit"):
        table_of(tmp_path, CLEAN)


def test_a_list_of_names_keeps_its_spaces(tmp_path):
    (path := tmp_path / "names.txt").write_text("Left insula\n\nRight insula\n")
    assert read_rows(path) == [(1, ["Left insula"]), (3, ["Right insula"])]


@pytest.mark.parametrize("text", ["", "{", "[1]"])
def test_bad_json_names_its_file(tmp_path, text):
    (path := tmp_path / "a.json").write_text(text)
    with pytest.raises(DataError, match=r"a\.json"):
        read_json(path)
