from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from bids_app.errors import DataError
from bids_app.inputs.matrix import read_matrix
from bids_app.inputs.parcellation import Parcellation, mismatched
from bids_app.inputs.regions import AAL_CODES
from bids_app.inputs.series import read_series
from bids_app.records.limits import MAX_REGIONS, MAX_VOLUMES
from bids_app.records.scan import Scan
from tests.inputs.trees import as_text, noise, write

VALUES = noise()
NAMES = ("Left A", "Right_A", "V1", "V2", "3b", "x")
FRAME = pd.DataFrame(VALUES, columns=NAMES)
PLAIN = as_text(VALUES)
UNNAMED = {
    "tabs": PLAIN,
    "matlab": as_text([[f"{v:24.16e}" for v in row] + [""] for row in VALUES]),
    "spaces": "".join("".join(f"{v:12.5f}" for v in row) + "\n" for row in VALUES),
    "commas and bom": "\ufeff" + as_text(VALUES, ", "),
    "decimal commas": as_text(VALUES, ";").replace(".", ","),
    "signs": as_text([[f"{v:+.5e}" for v in row] for row in VALUES], " "),
    "no leading zeros": PLAIN.replace("0.", ".").replace("1.", "01."),
    "tabs and decimal commas": PLAIN.replace(".", ","),
    "crlf and empty rows": PLAIN.replace("\n", "\r\n\r\n"),
    "typeset and fenced": "```\n" + PLAIN.replace("-", "\N{MINUS SIGN}") + "```\n",
    "title": "Subject 1\n\n" + PLAIN,
    "comments": "# made by a program on Monday\n# <matrix\n" + PLAIN + "# </matrix>\n",
    "numbers from 0": pd.DataFrame(VALUES).to_csv(index=False),
    "numbers from 1": as_text([np.arange(1.0, 7)]) + PLAIN,
    "numbers and index": pd.DataFrame(VALUES).to_csv(),
    "index": pd.DataFrame(VALUES).to_csv(header=False),
    "index with gaps": pd.DataFrame(VALUES, np.arange(30) ** 2).to_csv(header=False),
    "index of two runs": pd.DataFrame(VALUES, np.arange(30) % 15).to_csv(header=False),
    "times": pd.DataFrame(VALUES, np.arange(30) * 0.72).to_csv(header=False),
}
NAMED = {
    "header": FRAME.to_csv(index=False, sep="\t"),
    "index": FRAME.to_csv(),
    "saved twice": FRAME.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "time last": FRAME.assign(Time=np.arange(30) * 2.0).to_csv(index=False),
    "R": as_text([[f'"{n}"' for n in NAMES], *([f'"{i}"', *r] for i, r in enumerate(VALUES))], " "),
    "notes": FRAME.assign(notes=["moved", *[""] * 29]).to_csv(index=False),
    "savetxt": "# " + FRAME.to_csv(index=False),
    "units": as_text([NAMES, ["a.u."] * 6, *VALUES]),
    "afni": as_text(
        [("File", "Sub-brick", *NAMES), *(("a.nii", f"{i}[?]", *r) for i, r in enumerate(VALUES))]
    ),
}


def read(path, text=None, reader=read_series, **scan):
    return reader(Scan(path if text is None else write(path, text), "series", "1", **scan))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        pytest.param(text, names, id=name)
        for forms, names in ((UNNAMED, None), (NAMED, NAMES))
        for name, text in forms.items()
    ],
)
def test_series_read_the_same_however_they_were_saved(tmp_path, text, names):
    series = read(tmp_path / "a.txt", text)
    np.testing.assert_allclose(series.values, VALUES, rtol=1e-15)
    assert series.names == names


@given(st.integers(3, 70), st.integers(2, 70), st.integers(0, 99), st.sampled_from([0, 1000]))
def test_no_signal_is_taken_for_a_header_or_an_index(
    tmp_path_factory, rows, columns, seed, baseline
):
    values = noise(rows, columns, seed) + baseline * noise(1, columns, seed + 1)
    series = read(tmp_path_factory.mktemp("any") / "a.csv", as_text(values, ","))
    np.testing.assert_allclose(series.values, values, rtol=1e-14)


def test_whole_numbers_and_a_first_row_of_zeros_are_data(tmp_path):
    for values in ((VALUES * 50 + 500).round(), np.vstack([np.zeros(6), VALUES])):
        np.testing.assert_array_equal(read(tmp_path / "a.txt", as_text(values)).values, values)


def test_a_header_of_label_numbers_names_the_regions(tmp_path):
    series = read(tmp_path / "a.txt", as_text([(17, 53, 18, 54, 10, 49), *VALUES]))
    assert (series.values.shape, series.names[:2]) == ((30, 6), ("17", "53"))


@pytest.mark.parametrize("prefix", ["#", "", "Mean_"])
def test_aal_codes_are_recognised_and_put_in_order(tmp_path, prefix):
    values = noise(10, 116)
    present = [n for n in range(116) if n != 94][::-1]
    text = as_text([[prefix + AAL_CODES[n] for n in present], *values[:, present]])
    series = read(tmp_path / "a.1D", text)
    values[:, 94] = np.nan
    assert (series.atlas, series.names) == ("AAL116", None)
    np.testing.assert_array_equal(series.values, values)


def test_binary_files(tmp_path):
    np.save(tmp_path / "a.npy", VALUES.astype(">f8"))
    savemat(tmp_path / "b.mat", {"tc": VALUES, "tr": 2.0, "name": "x"}, do_compression=True)
    with h5py.File(tmp_path / "c.mat", "w", userblock_size=512) as file:
        file["ROISignals"] = VALUES.T
    with (tmp_path / "c.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    for name in ("a.npy", "b.mat", "c.mat"):
        np.testing.assert_array_equal(read(path := tmp_path / name).values, VALUES)
        for damaged in (path.read_bytes()[:300], b"x" * 200, b""):
            path.write_bytes(damaged)
            with pytest.raises(DataError, match=name):
                read(path)


def test_binary_files_of_another_kind(tmp_path):
    savemat(tmp_path / "a.mat", {"first": VALUES, "second": VALUES})
    with pytest.raises(DataError, match=r"first \(30, 6\), second"):
        read(tmp_path / "a.mat")
    for array in (np.zeros((3, 4, 5)), np.array([{"a": 1}]), VALUES.astype(complex)):
        np.save(tmp_path / "a.npy", array)
        with pytest.raises(DataError, match=r"a\.npy"):
            read(tmp_path / "a.npy")


@pytest.mark.parametrize("blank", ["n/a", "NaN", "", "#DIV/0!"])
@pytest.mark.parametrize("column", [0, 3, 5])
def test_a_missing_region_keeps_its_place(tmp_path, blank, column):
    values = np.where(np.arange(6) == column, np.nan, VALUES)
    text = pd.DataFrame(values, columns=NAMES).to_csv(index=False, sep="\t", na_rep=blank)
    np.testing.assert_array_equal(read(tmp_path / "a.tsv", text).values, values)


def test_rows_of_nan_are_censored_volumes(tmp_path):
    series = read(tmp_path / "a.txt", as_text(np.insert(VALUES, [0, 4], np.nan, axis=0)))
    np.testing.assert_array_equal(series.values, VALUES)
    assert series.kept[:5].tolist() == [1, 2, 3, 4, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN[:-20], "line 30.*cut off"),
        (PLAIN.replace("\n", "\t\n").rsplit("\t", 2)[0] + "\t", "line 30.*cut off"),
        (PLAIN.replace(f"{VALUES[4, 2]}\t", ""), "line 5 has 5"),
        (PLAIN.replace(f"{VALUES[4, 2]}", "1\t2"), "line 5 has 7"),
        (PLAIN.replace(f"{VALUES[1, 0]}", "oops"), "line 2, column 1: 'oops'"),
        (PLAIN.replace(f"{VALUES[1, 1]}", "true"), "line 2, column 2: 'true'"),
        (PLAIN.replace(f"{VALUES[0, 0]}", "oops"), "line 1, column 1: 'oops'"),
        (PLAIN.replace(f"{VALUES[3, 0]}", "#####"), "line 4, column 1"),
        (PLAIN.replace(f"{VALUES[3, 1]}", "-Inf"), "infinite value, in row 4 and column 2"),
        (PLAIN + "Total\t1\t2\t3\t4\t5\n", "'Total'"),
        (PLAIN.replace("\n", " mm\n"), "line 1, column 6"),
        (as_text([NAMES[1:], *VALUES]), "5 names"),
        (as_text(VALUES[:, :1]), "1 column"),
        (as_text(VALUES[:2]), "too few"),
        (as_text(np.corrcoef(VALUES.T)), "--input-format matrices"),
        (as_text(np.triu(np.corrcoef(VALUES.T))), "--input-format matrices"),
        ("1.5 2.5\n# end\n", "one row"),
        ("", "no table of numbers"),
        ("<html>\nNot found\n</html>\n", "no table of numbers"),
        ("0.5\t1.5\n" * (MAX_VOLUMES + 1), "limit"),
        (as_text(noise(3, MAX_REGIONS + 1)), "2,000 regions"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_table_names_its_fault(tmp_path, text, message):
    with pytest.raises(DataError, match=rf"a\.txt.*{message}"):
        read(tmp_path / "a.txt", text)


def test_roi_columns(tmp_path):
    series = read(tmp_path / "a.csv", NAMED["index"], columns=(0, 1, 4))
    assert series.names == ("Left A", "Right_A", "3b")
    np.testing.assert_array_equal(series.values, VALUES[:, [0, 1, 4]])
    with pytest.raises(DataError, match="asks for column 7"):
        read(tmp_path / "a.csv", columns=(0, 6))


def test_real_files(real_data):
    eyes, abide = real_data("eyes"), real_data("abide6")
    expected = np.loadtxt(eyes / "ECEO/ROISignals_EC01.txt")
    for folder in ("ECEO", "crlf"):
        np.testing.assert_allclose(
            read(eyes / folder / "ROISignals_EC01.txt").values, expected, rtol=1e-14
        )
    for path in sorted((abide / "rois_aal").iterdir())[::20]:
        series = read(path)
        assert series.atlas == "AAL116"
        np.testing.assert_allclose(series.values, np.loadtxt(path), rtol=1e-14)
    with pytest.raises(DataError, match=r"Pitt_0050015.*line 83.*cut off"):
        read(next((abide / "damaged").iterdir()))


def odd(*parcellations):
    tables = {Path(str(n)): parcellation for n, parcellation in enumerate(parcellations)}
    return {int(path.name): why for path, why in mismatched(tables).items()}


def test_tables_that_do_not_match_their_cohort():
    usual = Parcellation((100, 3), ("a", "b", "c"))
    reasons = odd(
        Parcellation((100, 4)),
        Parcellation((3, 100)),
        Parcellation((100, 3), ("b", "a", "c")),
        Parcellation((100, 3), ("a", "b", "d")),
        Parcellation((90, 3), ("A", "B", "C")),
        Parcellation((80, 3)),
        *[usual] * 3,
    )
    assert list(reasons) == [0, 1, 2, 3]
    assert "4 regions" in reasons[0]
    assert "transposed" in reasons[1]
    assert "another order: column 1" in reasons[2]
    assert "other regions: column 3" in reasons[3]


@pytest.mark.parametrize(
    ("parcellations", "message"),
    [
        ([Parcellation((116, n)) for n in (200, 200, 200, 150, 180)], "transposed"),
        ([Parcellation((100, 90)), Parcellation((120, 116))], "number of regions"),
        ([Parcellation((9, 2), ("a", "b")), Parcellation((9, 2), ("b", "a"))], "disagree"),
    ],
)
def test_a_cohort_without_a_majority_is_refused(parcellations, message):
    with pytest.raises(DataError, match=message):
        odd(*parcellations)


NETWORK = np.corrcoef(VALUES.T).round(5) * (1 - np.eye(6))
NETWORK = (NETWORK + NETWORK.T) / 2


@pytest.mark.parametrize(
    "text",
    [
        as_text(NETWORK + np.eye(6)),
        as_text(NETWORK + np.diag([np.inf] * 6)),
        as_text(np.triu(NETWORK)),
        as_text(np.where(np.tri(6), NETWORK, np.nan)),
        as_text(NETWORK + np.triu(NETWORK) - np.tril(NETWORK) / 2 - np.triu(NETWORK) / 2),
        pd.DataFrame(NETWORK).to_csv(),
        pd.DataFrame(NETWORK + np.diag([np.inf] * 6), NAMES, NAMES).to_csv(),
        pd.DataFrame(NETWORK, NAMES, map(str.upper, NAMES)).iloc[:, ::-1].to_csv(),
    ],
    ids=["r", "z", "upper", "lower", "directed", "numbered", "named", "reordered"],
)
def test_matrices_come_out_symmetric_with_a_zero_diagonal(tmp_path, text):
    matrix = read(tmp_path / "a.csv", text, read_matrix)
    np.testing.assert_allclose(matrix.values, NETWORK, atol=1e-12)
    assert matrix.names == (NAMES if "Left" in text else None)


def test_matrices_are_square_and_may_be_cut_down(tmp_path):
    part = read(tmp_path / "a.csv", as_text(NETWORK), read_matrix, columns=(1, 2, 5))
    np.testing.assert_array_equal(part.values, NETWORK[np.ix_([1, 2, 5], [1, 2, 5])])
    with pytest.raises(DataError, match="square"):
        read(tmp_path / "a.csv", PLAIN, read_matrix)
    with pytest.raises(DataError, match="rows and its columns differently"):
        read(tmp_path / "a.csv", pd.DataFrame(NETWORK, [*"abcdef"], NAMES).to_csv(), read_matrix)
