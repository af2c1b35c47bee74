import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_app.errors import DataError, NoInput, UsageError
from bids_app.inputs.options import Selection
from tests.inputs.trees import files, fmriprep_run, label, people, targets, write


def groups(*values, column="group"):
    rows = (f"{person},{value}\n" for person, value in enumerate(values, 1))
    return f"participant_id,{column}\n" + "".join(rows)


@pytest.fixture
def four(tmp_path):
    return people(tmp_path, "1", "2", "3", "4")


def test_eyes_with_its_table_and_its_bare_column(real_data):
    eyes = real_data("eyes")
    tied = label(eyes / "ECEO", labels=str(eyes / "scans.tsv"), positive_class="EO")
    expected = pd.read_csv(eyes / "scans.tsv", sep="\t")
    assert tied.table[["file", "participant_id", "session_id", "target"]].values.tolist() == (
        expected.values.tolist()
    )
    bare = label(eyes / "ECEO", labels=str(eyes / "label.txt"))
    assert bare.table.target.map({"-1": "EC", "1": "EO"}).tolist() == expected.group.tolist()
    assert (bare.positive_class, bare.one_person_per_file, tied.one_person_per_file) == (
        "1",
        True,
        False,
    )


@pytest.mark.parametrize("id_column", ["FILE_ID", "SUB_ID"])
def test_abide_as_it_is(real_data, id_column):
    path = real_data("abide6") / "Phenotypic_V1_0b_preprocessed1.csv"
    labels = label(
        path.parent / "rois_aal",
        labels=str(path),
        id_column=id_column,
        target="DX_GROUP",
        positive_class="1",
        site_column="SITE_ID",
        motion_column="func_mean_fd",
        covariates=("AGE_AT_SCAN",),
    )
    table = labels.table
    expected = pd.read_csv(path, index_col="FILE_ID").loc[
        table.file.str.removesuffix("_rois_aal.1D")
    ]
    assert (table.participant_id.nunique(), labels.classes) == (237, ("2", "1"))
    assert table.target.astype(int).tolist() == expected.DX_GROUP.tolist()
    assert not labels.one_person_per_file  # SUB_ID shows them to be different people
    assert table.site.tolist() == expected.SITE_ID.tolist()
    np.testing.assert_allclose(
        table[["mean_fd", "AGE_AT_SCAN"]], expected[["func_mean_fd", "AGE_AT_SCAN"]]
    )


def real_cohort(real_data, tmp_path, dataset):
    path = real_data("fmriprep") / "participants" / dataset / "participants.tsv"
    table = pd.read_csv(path, sep="\t")[::5]
    root = people(tmp_path, *table.participant_id.str.removeprefix("sub-"))
    shutil.copy(path, root)
    return root, table


def test_real_participants_with_merged_classes(real_data, tmp_path):
    root, table = real_cohort(real_data, tmp_path, "ds000030")
    with pytest.raises(UsageError, match=r"(?s)no column 'group'.*diagnosis: CONTROL, "):
        label(root)
    labels = label(root, target="diagnosis", classes=("CONTROL", "patient=SCHZ,BIPOLAR"))
    merged = table.diagnosis.map({"CONTROL": "CONTROL", "SCHZ": "patient", "BIPOLAR": "patient"})
    assert labels.table.target.tolist() == merged.dropna().tolist()
    assert labels.exclusions.participant_id.tolist() == table.participant_id[merged.isna()].tolist()
    assert (labels.positive_class, labels.likely_site_columns) == (
        "patient",
        ["ScannerSerialNumber"],
    )


def test_real_participants_with_a_numeric_target(real_data, tmp_path):
    root, table = real_cohort(real_data, tmp_path, "ds000228")
    labels = label(root, target="age", regress=True, covariates=("gender",))
    np.testing.assert_allclose(labels.table.target, table.Age)
    assert labels.table.gender.tolist() == table.Gender.tolist()
    with pytest.raises(DataError, match="--regress"):
        label(root, target="Age")


@pytest.mark.parametrize("spelling", ["001", "1", "sub-001", "SUB-1", "1.0", " 001 ", "Sub_001"])
def test_spellings_of_an_id(tmp_path, spelling):
    labels = label(
        people(tmp_path, "001", "s060"), f"participant_id,group\ns060,HC\n{spelling},AD\n"
    )
    assert targets(labels) == {"sub-001": "AD", "sub-s060": "HC"}


def test_an_id_is_never_matched_by_guess(tmp_path):
    root = people(tmp_path, "001", "1", "10", "s060", "b2")
    table = "participant_id,group\n1,AD\n060,AD\n10.0,HC\n2,HC\n"
    assert targets(label(root, table)) == {"sub-1": "AD", "sub-10": "HC"}
    # Row 1 is sub-1's, whether or not sub-1 is selected.
    chosen = label(root, table + "b2,AD\n", selection=Selection(participants=("001", "10", "b2")))
    assert chosen.exclusions.participant_id.tolist() == ["sub-001"]
    with pytest.raises(DataError, match="01 could be 001 or 1"):
        label(root, "participant_id,group\n01,AD\n10,HC\n")


@given(st.permutations(range(1, 13)))
def test_the_order_of_rows_does_not_matter(tmp_path_factory, order):
    root = files(tmp_path_factory.mktemp("order"), *(f"site_{n:03}.npy" for n in range(1, 13)))
    labels = label(
        root, "id,y\n" + "".join(f"{n},{n / 2}\n" for n in order), target="y", regress=True
    )
    assert labels.table.target.tolist() == [n / 2 for n in range(1, 13)]


@pytest.mark.parametrize(
    ("values", "expected", "positive"),
    [
        (("Control", "control ", "control.", "None"), ["Control"] * 3 + ["None"], "None"),
        (("1", "1.0", "0", "0.00"), ["1", "1", "0", "0"], "1"),
        (("td", "ASD", "TD", "asd"), ["td", "ASD", "td", "ASD"], "ASD"),
        (("AD", "MCI", "CN", "AD"), ["AD", "MCI", "CN", "AD"], None),
    ],
)
def test_spellings_of_a_class(four, values, expected, positive):
    labels = label(four, groups(*values))
    assert (labels.table.target.tolist(), labels.positive_class) == (expected, positive)
    assert labels.classes[-1] == (positive or "MCI")


@pytest.mark.parametrize("missing", ["", "n/a", "N/A", "-9999", "-9999.0", "#N/A", "NaN"])
def test_people_without_a_label_or_a_scan_are_listed(four, missing):
    labels = label(four, groups("HC", "AD", missing) + "9,not validated\n")
    assert [scan.participant for scan in labels.scans] == ["1", "2"]
    assert labels.exclusions.reason.tolist() == [
        "given.csv has no value for 'group'.",
        "given.csv has no row for it.",
    ]
    assert "1 ID(s) in it have no scan: 9." in labels.notices


@pytest.mark.parametrize(
    ("table", "options", "error", "message"),
    [
        (groups("HC", "AD") + "sub-1,AD\n", {}, DataError, "lines 2 and 4.*'HC' in one and 'AD'"),
        (groups("HC", "hc"), {}, DataError, "one class"),
        (groups("a", "b"), {}, UsageError, "--positive-class"),
        (groups("0", "-1"), {}, UsageError, "--positive-class"),
        (groups("HC", "ASD"), {"positive_class": "AS"}, UsageError, "Did you mean 'ASD'"),
        (groups("HC", "AD"), {"classes": ("HC", "MCI")}, UsageError, "MCI"),
        (groups("HC", "AD"), {"classes": ("HC", "x=AD,HC")}, UsageError, "one class"),
        (groups("HC", "AD", "NA"), {}, DataError, "--na-values"),
        (groups("", ""), {}, DataError, "No scan has all the labels"),
        (groups("1", "old"), {"regress": True}, DataError, "line 3.*not a number"),
        (groups("HC", "AD"), {"site_column": "centre"}, UsageError, "no column 'centre'"),
        (groups("HC", "AD"), {"covariates": ("Group",)}, UsageError, "is the target"),
        ("name,group\n1,HC\n2,AD\n", {}, DataError, "--id-column"),
        ("participant_id,group\nx,HC\ny,AD\n", {}, DataError, "No row.*matches"),
        ("1\n1\n0\n0\n", {}, DataError, "bare column"),
        (None, {}, NoInput, "--labels"),
        (None, {"labels": "absent.tsv"}, NoInput, "absent.tsv"),
        (None, {"label_pattern": "("}, UsageError, "regular expression"),
    ],
)
def test_what_is_wrong_is_named(four, table, options, error, message):
    with pytest.raises(error, match=message):
        label(four, table, **options)


def test_duplicate_rows_may_differ_where_it_does_not_matter(four):
    labels = label(four, "participant_id,group,note\n1,HC,a\n1,hc,b\n2,AD,\n2,,c\n")
    assert targets(labels) == {"sub-1": "HC", "sub-2": "AD"}


def test_covariates_sites_and_motion_from_a_european_spreadsheet(four):
    table = (
        "\ufeffParticipant ID;Group;Age;Sex;Site;FD\n1;HC;21,5;F;1;0,1\n2;AD;30;f;2.0;\n"
        "3;AD;NA;M;2;0,3\n4;HC;40,25;M;;0,2\n9;HC;unknown;M;3;high\n"
    )
    labels = label(four, table, covariates=("age", "sex", "site"), motion_column="fd")
    assert labels.table[["age", "sex", "site"]].values.tolist() == [
        [21.5, "F", "1"],
        [30, "F", "2"],
    ]
    np.testing.assert_array_equal(labels.table.mean_fd, [0.1, np.nan])
    assert label(four, table).table.site.fillna("").tolist() == ["1", "2", "2", ""]
    assert label(four, table, site_column="site").exclusions.participant_id.tolist() == ["sub-4"]
    with pytest.raises(DataError, match="line 4, column 'Age': '3O'"):
        label(four, table.replace("NA", "3O"), covariates=("age",))


def test_predict_needs_no_target(four):
    assert len(label(four, need_target=False).scans) == 4
    labels = label(four, groups(20, 30, column="age"), covariates=("age",), need_target=False)
    assert labels.table.age.tolist() == [20, 30]
    assert "target" not in labels.table


@pytest.mark.parametrize("place", ["", "sourcedata/raw", "../../../linked", "../.."])
def test_participants_tsv_is_looked_for(tmp_path, place):
    root = people(tmp_path / "study/derivatives", "1", "2")
    write(root / "dataset_description.json", {"DatasetLinks": {"raw": "../../../linked"}})
    write(root / "../../participants.tsv", groups("AD", "HC"))
    path = write(root / place / "participants.tsv", groups("HC", "AD"))
    labels = label(root)
    assert labels.table.target.tolist() == ["HC", "AD"]
    assert path.samefile(labels.source)


def test_sessions_have_their_own_rows(tmp_path):
    root = people(tmp_path, "1", "2", sessions=("01", "post"))
    table = "participant_id,session_id,group\n1,1,0\n1,ses-post,1\n2,ses-01,1\n"
    labels = label(root, table)
    assert labels.table.target.tolist() == ["0", "1", "1"]
    assert "none for this session" in labels.exclusions.reason[0]
    write(root / "participants.tsv", groups(20, 30, column="age"))
    for person in "12":
        write(
            root / f"sub-{person}/sub-{person}_sessions.tsv",
            "session_id\tgroup\nses-post\t1\nses-01\t0\n",
        )
    labels = label(root, covariates=("age",))
    assert labels.table[["target", "age"]].values.tolist() == [
        ["0", 20],
        ["1", 20],
        ["0", 30],
        ["1", 30],
    ]


def test_the_task_may_be_the_target(tmp_path):
    for task in ("rest", "motor"):
        fmriprep_run(tmp_path, "1", f"task-{task}")
    assert label(tmp_path, target="task", positive_class="motor").classes == ("rest", "motor")


@pytest.mark.parametrize(
    ("typed", "guess"),
    [
        ("age", "Did you mean AGE_AT_SCAN?"),
        ("handness", "Did you mean handedness?"),
        ("AGE_AT_SCAN,language", "Put spaces between columns, not commas."),
        ("iq", "in place of 'iq'."),
    ],
)
def test_a_missing_column_ends_with_a_guess(four, tmp_path_factory, typed, guess):
    rows = "".join(f"{n},{'HC' if n % 2 else 'AD'},2{n},en,R\n" for n in range(1, 5))
    path = tmp_path_factory.mktemp("labels") / "guess.csv"
    path.write_text(f"participant_id,group,AGE_AT_SCAN,language,handedness\n{rows}")
    with pytest.raises(UsageError) as refusal:
        label(four, labels=str(path), covariates=(typed,))
    assert str(refusal.value).endswith(guess)


@pytest.mark.parametrize(
    ("column", "found"), [("SITE_ID", "SITE_ID"), ("Scanner", "Scanner"), ("lesion_site", None)]
)
def test_a_column_that_can_only_be_the_site_is_taken_for_it(four, column, found):
    rows = "1,control,A\n2,patient,A\n3,control,B\n4,patient,B\n"
    write(four / "participants.tsv", f"participant_id,group,{column}\n{rows}".replace(",", "\t"))
    assert label(four).site_column == found
