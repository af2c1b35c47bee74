"""Labels in workbooks and SPSS files. LibreOffice wrote saved/labels.xls, from made-up data."""

from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from openpyxl import Workbook

from bids_app.errors import DataError, UsageError
from bids_app.formats.tables import read_table
from bids_app.inputs.label_source import read_source
from bids_app.labels.options import LabelOptions
from tests.inputs.trees import files, label, people, targets

MDD = [["ID", "Age", "HAMD"], [1, 30, 22], [2, 41, -9999]]
CONTROLS = [["Healthy volunteers"], [], ["age", "id"], [35, 3], [52, 4]]
CODEBOOK = [["Variable", "Meaning"], ["ID", "Code"], ["Age", "In years"], ["HAMD", "Score"]]
GROUPS = [["ID", "group"], [1, "patient"], [2, "patient"], [3, "control"], [4, "control"]]
CLASSES = {"sub-1": "patient", "sub-2": "patient", "sub-3": "control", "sub-4": "control"}


@pytest.fixture
def root(tmp_path):
    return people(tmp_path, "1", "2", "3", "4")


def workbook(root, hidden=(), **sheets):
    book = Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path := root.parent / "labels.xlsx")
    return str(path)


def test_sheets_of_different_people_are_one_table(root):
    path = workbook(root, ["Old"], Key=CODEBOOK, MDD=MDD, Controls=CONTROLS, Old=MDD, To=[["do"]])
    labels = label(root, labels=path, target="sheet", covariates=("Age",), subgroups=("HAMD",))
    assert list(targets(labels).values()) == ["MDD", "MDD", "Controls", "Controls"]
    assert labels.positive_class == "MDD"
    assert list(labels.table["Age"]) == [30, 41, 35, 52]
    assert list(labels.table["HAMD"].fillna(0)) == [22, 0, 0, 0]
    assert "'MDD', 'Controls' are read as one table" in labels.notices[0]
    assert "Not read: 'Key', 'Old' (hidden), 'To'." in labels.notices[0]


def test_a_sheet_of_excluded_people_is_not_read(root):
    path = workbook(root, Included=GROUPS[:4], Excluded=[GROUPS[0], GROUPS[4]])
    labels = label(root, labels=path)
    assert "sub-4" not in targets(labels) and "Not read: 'Excluded'" in labels.notices[0]


def test_a_column_that_is_called_sheet_stays_the_users(root):
    path = workbook(root, A=[["ID", "Sheet"], [1, "x"]], B=[["ID"], [2]])
    columns = read_source(Path(path), LabelOptions()).columns
    assert columns == {"ID": ["1", "2"], "Sheet": ["x", ""], "worksheet": ["A", "B"]}


def test_of_sheets_on_the_same_people_the_one_with_the_target_is_read(root):
    labels = label(root, labels=workbook(root, Scores=MDD, Groups=GROUPS))
    assert targets(labels) == CLASSES
    assert "Its sheet 'Groups' is read. Not read: 'Scores'." in labels.notices[0]


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ({"A": GROUPS, "B": [["ID", "group"], ["sub-04", "patient"]]}, "sub-04 is on both 'A' and"),
        ({"A": GROUPS, "B": [["Subject", "group"], [5, "patient"]]}, "different names"),
        ({"A": [[0], [1], [0], [1]], "B": [[1], [1], [0], [0]]}, "none has a column of IDs"),
    ],
)
def test_unclear_sheets_are_never_picked(root, sheets, cause):
    with pytest.raises(DataError, match=cause) as error:
        label(root, labels=workbook(root, **sheets))
    assert (error.value.kind, error.value.choices) == ("several_sheets", ("A", "B"))


def test_the_user_chooses_the_sheets(root):
    swapped = [GROUPS[0], [1, "control"], [2, "patient"]]
    path = workbook(root, ["Old"], New=GROUPS, Other=GROUPS, Old=swapped, Scores=MDD)
    chosen = label(root, labels=path, sheet=("old",))
    assert targets(chosen) == {"sub-1": "control", "sub-2": "patient"}
    joined = label(root, labels=path, sheet=("New", "Scores"), subgroups=("Age",))
    assert targets(joined) == CLASSES and list(joined.table["Age"][:2]) == [30, 41]
    with pytest.raises(DataError, match="sheet 'New', row 2 and sheet 'Old', row 2"):
        label(root, labels=path, sheet=("New", "Old"))
    with pytest.raises(UsageError, match="Did you mean 'Scores'"):
        label(root, labels=path, sheet=("Score",))


def test_an_error_names_the_sheet_and_the_row(root):
    path = workbook(root, MDD=MDD, Controls=[*CONTROLS[:4], ["5O", 4]])
    with pytest.raises(DataError, match="sheet 'Controls', row 5, column 'Age': '5O'"):
        label(root, labels=path, target="sheet", covariates=("Age",))


def test_a_bare_column_in_a_workbook(tmp_path):
    root = files(tmp_path, "a.txt", "b.txt", "c.txt", "d.txt")
    labels = label(root, labels=workbook(root, Labels=[[1], [1], [0], [0]]))
    assert list(targets(labels).values()) == ["1", "1", "0", "0"]


def test_a_table_of_regions_must_be_on_one_sheet(root):
    path = workbook(root, A=[["x", "y", "z"], [1, 2, 3]], B=[["name", "x", "y"], ["a", 1, 2]])
    with pytest.raises(DataError, match=r"several sheets.*A, B"):
        read_table(Path(path), expect=("name", "x", "y", "z"))


def test_an_old_workbook_with_merged_cells_dates_and_formulas():
    table = read_source(Path(__file__).parent / "saved/labels.xls", LabelOptions())
    assert table.columns == {
        "ID": ["1", "2", "3", "4"],
        "group": ["patient", "patient", "control", "control"],
        "born": ["1990", "1975", "", ""],
        "seen": ["2020-03-01", "2020-03-02", "", ""],
        "age": ["30", "45", "21.5", ""],
        "sheet": ["Patients", "Patients", "Controls", "Controls"],
    }


@pytest.fixture
def spss(root):
    columns = {"ID": [1, 2, 3, 4], "group": [0, 0, 1, 1], "age": [30, 41, 45, 52.5]}
    columns |= {"mood": [1, 2, 3, 4], "grade": [1, 2, 3, 3]}
    pyreadstat.write_sav(
        pd.DataFrame(columns),
        path := root.parent / "labels.sav",
        column_labels={"group": "Diagnosis", "age": "Age at scan"},
        variable_value_labels={
            "group": {0: "patient", 1: "control"},
            "mood": {1: "low", 3: "high", 4: "not known"},
            "grade": {1: "mild", 2: "moderate", 3: "severe"},
        },
        missing_ranges={"age": [{"lo": 44, "hi": 46}]},
    )
    return str(path)


def test_spss_gives_value_labels_missing_codes_and_long_names(root, spss):
    labels = label(root, labels=spss, subgroups=("age", "mood"))
    assert (targets(labels), labels.positive_class) == (CLASSES, "patient")
    assert list(labels.table["age"].fillna(0)) == [30, 41, 0, 52.5]
    assert list(labels.table["mood"].fillna(0)) == [1, 2, 3, 0]
    assert labels.columns["group"] == {"long_name": "Diagnosis"}
    assert labels.columns["mood"]["levels"]["3"] == "high"


def test_a_graded_scale_in_spss_serves_as_a_number_by_its_codes(root, spss):
    with pytest.raises(DataError, match="case 1, column 'grade': 'mild'"):
        label(root, labels=spss, target="grade", regress=True)
    labels = label(root, labels=spss, target="grade(code)", regress=True)
    assert list(labels.table["target"]) == [1, 2, 3, 3]


@pytest.mark.parametrize("name", ["a.sav", "a.xls"])
def test_a_file_that_was_cut_off_is_refused(root, spss, name):
    whole = Path(spss) if name == "a.sav" else Path(__file__).parent / "saved/labels.xls"
    (path := root.parent / name).write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    with pytest.raises(DataError, match="cannot be read as"):
        read_source(path, LabelOptions())
