"""Codes for missing, visits, motion, families, and columns that later options name."""

import numpy as np
import pytest

from bids_app.errors import DataError, UsageError
from bids_app.inputs.options import Selection
from tests.inputs.trees import files, label, people, targets, write

N = 24


def labelled(tmp_path, columns, **options):
    """A cohort with these columns, each filled up by repeating its last list of values."""
    columns = {"group": (["HC", "AD"],)} | columns
    filled = {name: [*first, *usual * N][:N] for name, (*first, usual) in columns.items()}
    rows = [
        ["id", *filled],
        *([f"P_{n:02}", *row] for n, row in enumerate(zip(*filled.values(), strict=True))),
    ]
    root = files(tmp_path, *(f"P_{n:02}.txt" for n in range(N)))
    return label(root, "".join(",".join(map(str, row)) + "\n" for row in rows), **options)


ADULTS, CHILDREN, IQ = [18, 25, 40, 55, 70], [7.5, 9, 12, 17], [80, 95, 110, 135]


@pytest.mark.parametrize(
    ("code", "usual"),
    [
        *((code, ADULTS) for code in (-999, -99, 999, 9999, 888, 999.9, "unknown", ".")),
        (99, CHILDREN),
        (777, IQ),
        (-999, ["F", "M"]),
        (99, ["F", "M"]),
    ],
)
def test_codes_for_missing_are_not_values(tmp_path, code, usual):
    labels = labelled(tmp_path, {"x": (code, usual)}, covariates=("x",))
    assert labels.exclusions.file.tolist() == ["P_00.txt"]
    assert set(labels.table.x) == set(usual)
    assert np.flatnonzero(
        labelled(tmp_path, {"x": (code, usual)}).column("X", "covariates").isna()
    ) == [0]


@pytest.mark.parametrize(
    ("value", "usual"),
    [
        (99, IQ),
        (88, ADULTS),
        (999, [850, 1200, 1500]),
        (-1, [1]),
        (-1, [-1, 0, 1]),
        (-9, [-3, -2, -1, 0, 4, 12]),
        (-99, [-80, 20, 100]),
        (9, [0, 3, 7]),
    ],
)
def test_values_that_only_look_like_codes_are_kept(tmp_path, value, usual):
    assert labelled(tmp_path, {"x": (value, usual)}, covariates=("x",)).table.x[0] == value


@pytest.mark.parametrize(
    ("first", "usual"),
    [
        ([9], [1, 2]),
        ([-1], [0, 5, 30]),
        ([99, 99], ADULTS),
        *(([code], ADULTS) for code in (-9, -4, -1)),
        ([-1], [1, 2]),
        ([-8], [0, 1, 2]),
        ([555], [20, 60, 210]),
    ],
)
def test_a_value_that_may_be_a_code_is_asked_about(tmp_path, first, usual):
    columns, options = {"x": (*first, usual)}, {"target": "x", "regress": True}
    with pytest.raises(DataError, match=f"line 2, column 'x'.*--na-values {first[0]}"):
        labelled(tmp_path, columns, **options)
    assert labelled(tmp_path, columns, na_values=("n/a",), **options).table.target[0] == first[0]
    dropped = labelled(tmp_path, columns, na_values=(str(first[0]),), **options)
    assert len(dropped.exclusions) == len(first)


def test_negative_scores_are_asked_about_together_and_kept_beside_a_code(tmp_path):
    columns, options = {"x": (-4, -6, 99, [2, 11, 20])}, {"target": "x", "regress": True}
    with pytest.raises(DataError, match="--na-values -6 -4;"):
        labelled(tmp_path, columns, **options)
    labels = labelled(tmp_path, columns, na_values=("n/a",), **options)
    assert labels.table.target.tolist()[:3] == [-4, -6, 2]
    assert "-6, -4 was kept as real" in " ".join(labels.notices)
    unscored = labelled(tmp_path, columns, need_target=False, **options)
    assert "--na-values -6 -4;" in " ".join(unscored.notices)


def test_a_negative_class_is_asked_about(tmp_path):
    with pytest.raises(DataError, match=r"holds '-9'.*--na-values"):
        labelled(tmp_path, {"group": (-9, [1, 0])})


@pytest.mark.parametrize("name", ["SITE_ID", "scanner", "Site number", "acq_site", "hospital"])
def test_numbered_sites_are_categories(tmp_path, name):
    labels = labelled(tmp_path, {name: ([1, 2, 9],), "centre": ([1, 2],)}, covariates=(name,))
    assert labels.table[name].cat.categories.tolist() == ["1", "2", "9"]


@pytest.mark.parametrize(
    ("values", "told"), [([1, 2, 3], True), ([0, 1], False), (CHILDREN, False), (ADULTS, False)]
)
def test_a_covariate_that_may_number_categories_gets_a_notice(tmp_path, values, told):
    labels = labelled(tmp_path, {"composite": (values,)}, covariates=("composite",))
    assert labels.table.composite.dtype == float
    assert ("straight line" in " ".join(labels.notices)) == told


def test_a_code_is_known_whoever_is_selected(tmp_path):
    options = {"selection": Selection(participants=("P00", "P01")), "covariates": ("x",)}
    labels = labelled(tmp_path, {"x": (99, CHILDREN)}, need_target=False, **options)
    assert labels.table.x.tolist() == [7.5]


@pytest.mark.parametrize(("code", "usual"), [(99, [0, 1]), ("pending", [0, 1]), (-1, ["HC", "AD"])])
def test_a_code_is_no_class(tmp_path, code, usual):
    labels = labelled(tmp_path, {"group": (code, usual)})
    assert set(labels.classes) == set(map(str, usual))
    assert "stands for missing" in labels.exclusions.reason[0]
    listed = labelled(tmp_path, {"group": (code, usual)}, classes=(*labels.classes, str(code)))
    assert len(listed.classes) == 3


def test_the_sidecar_of_participants_tsv_names_its_codes(tmp_path):
    root = people(tmp_path, "1", "2", "3")
    write(root / "participants.tsv", "participant_id\tgroup\n1\t0\n2\t1\n3\t2\n")
    write(root / "participants.json", {"group": {"Levels": {"0": "control", "2": "Unknown"}}})
    assert targets(label(root)) == {"sub-1": "0", "sub-2": "1"}


@pytest.mark.parametrize("visits", ["ses-a\tHC\nses-b\tn/a\n", "ses-a\tHC\n"])
def test_a_visit_takes_no_diagnosis_from_participants_tsv(tmp_path, visits):
    root = people(tmp_path, "1", "2", "3", sessions="ab")
    write(root / "participants.tsv", "participant_id\tgroup\tsex\n1\tHC\tF\n2\tHC\tM\n3\tHC\tF\n")
    write(root / "sub-1/sub-1_sessions.tsv", "session_id\tgroup\n" + visits)
    write(root / "sub-2/sub-2_sessions.tsv", "session_id\tgroup\nses-a\tHC\nses-b\tAD\n")
    table = label(root, covariates=("sex",)).table
    assert table[["participant_id", "session_id", "target", "sex"]].values.tolist() == [
        ["sub-1", "ses-a", "HC", "F"],
        ["sub-2", "ses-a", "HC", "M"],
        ["sub-2", "ses-b", "AD", "M"],
    ]


@pytest.mark.parametrize("heading", ["session_id", "VISCODE"])
def test_a_visit_takes_no_diagnosis_from_another_row(tmp_path, heading):
    root = people(tmp_path, "1", "2", sessions="ab")
    table = f"id,{heading},group,sex\n1,,HC,F\n1,a,HC,\n1,b,n/a,\n2,,AD,M\n"
    labels = label(root, table, covariates=("sex",))
    assert labels.table.target.tolist() == ["HC", "AD", "AD"]
    assert "sub-1_ses-b" in labels.exclusions.file[0]
    with pytest.raises(DataError, match="lines 2 and 3"):
        label(root, "id,when,group\n1,2001,HC\n1,2005,n/a\n2,2001,AD\n")


@pytest.mark.parametrize("name", ["mean_fd", "MeanFD", "FD mean", "func_mean_fd"])
def test_motion_is_found_and_its_codes_are_no_motion(tmp_path, name):
    labels = labelled(tmp_path, {name: (999, -1, 0, "NA", [0.1, 0.7])})
    assert (labels.motion_column, len(labels.scans)) == (name, N)
    np.testing.assert_array_equal(labels.table.mean_fd[:6], [np.nan] * 4 + [0.1, 0.7])


def test_families_are_found_and_the_unknown_are_not_one(tmp_path):
    labels = labelled(tmp_path, {"Family ID": ("A", "a", "B", "", "", "NA", [0])})
    assert labels.group_column == "Family ID"
    assert labels.table.group_id[:4].tolist() == ["A", "A", "B", "sub-P03"]
    assert labels.table.group_id.nunique() == N - 1
    assert "group_id" not in labelled(tmp_path, {"family": (["yes", "no"],)}).table
    named = labelled(tmp_path, {"batch": ([0, 1],)}, group_column="Batch")
    assert set(named.table.group_id) == {"0", "1"}
    with pytest.raises(UsageError, match="cannot be the target"):
        labelled(tmp_path, {}, group_column="group")


def test_someone_in_two_groups_joins_them(tmp_path):
    root = people(tmp_path, "1", "2", "3", "4", sessions="ab")
    rows = ["1,,x", "2,a,y", "2,b,x", "3,a,", "3,b,y", "4,,z"]
    table = "id,session,home,group\n" + "".join(f"{row},{int(row[0]) % 2}\n" for row in rows)
    assert label(root, table, group_column="home").table.group_id.tolist() == [*"xxxxxxzz"]


def test_any_column_can_be_asked_for(tmp_path):
    columns = {
        "group": ("", ["HC", "AD"]),
        "AGE": (ADULTS,),
        "Sex": (["F", "m", "M", "NA"],),
        "Centre": ([1, 2],),
    }
    labels = labelled(tmp_path, columns, site_column="centre")
    age, sex = labels.column("age", "include"), labels.column("sex", "subgroups")
    assert (age.name, age.tolist()[:2], age.index.equals(labels.table.index)) == (
        "AGE",
        [25, 40],
        True,
    )
    assert (sex.name, len(sex.cat.categories), sex.isna().sum()) == ("Sex", 2, N / 4)
    assert labels.table.site.tolist()[:2] == ["2", "1"]
    assert (labels.table.source_id[0], labels.table.participant_id[0]) == ("P_01", "sub-P01")
    with pytest.raises(UsageError, match=r"(?s)no column 'iq'.*AGE: .*--subgroups"):
        labels.column("iq", "subgroups")
