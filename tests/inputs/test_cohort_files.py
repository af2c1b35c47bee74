"""A whole cohort in one file gives the networks that a file for each person would."""

import h5py
import numpy as np
import pandas as pd
import pytest
from nilearn.connectome import sym_matrix_to_vec
from scipy.io import savemat
from scipy.spatial.distance import squareform

from bids_app.errors import DataError, InvalidDataset, UsageError
from bids_app.inputs import stack
from bids_app.inputs.matrix import read_matrix
from bids_app.inputs.options import Selection
from bids_app.workflows.read_study import read_study
from tests.inputs.trees import as_text, find, label, noise, write

REGIONS = [
    "Insula_L",
    "Insula_R",
    "Frontal_Sup_L",
    "Frontal_Sup_Orb_L",
    "Vermis_1_2",
    "ACC",
    "Cuneus",
]
IDS = [f"s{number}" for number in (7, 3, 12, 1, 9, 5, 30, 2)]
GROUPS = ["HC", "AD", "AD", "HC", "HC", "HC", "AD", "AD"]
IN_ORDER = as_text([("participant_id", "group"), *zip(IDS, GROUPS, strict=True)])
SORTED = as_text([("participant_id", "group"), *sorted(zip(IDS, GROUPS, strict=True)), ("x", "HC")])


def correlations(n_people=8, n_regions=7):
    return np.array([np.corrcoef(noise(60, n_regions, seed).T) for seed in range(n_people)])


NETWORKS = correlations()
BY_ROW = np.array([squareform(network, checks=False) for network in NETWORKS])
BY_COLUMN = sym_matrix_to_vec(NETWORKS, discard_diagonal=True)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def assert_read(path, table=IN_ORDER, regions=None, **selection):
    """The file, and its folder, give each person their own network and label."""
    for given in (path, path.parent):
        labels_path = write(path.parents[1] / "groups.tsv", table)
        labels = label(given, labels=str(labels_path), selection=Selection(**selection))
        assert len(labels.scans) == len(IDS)
        for scan, group in zip(labels.scans, labels.table.target, strict=True):
            place = IDS.index(scan.participant)
            network = read_matrix(scan)
            np.testing.assert_allclose(network.values, NETWORKS[place] - np.eye(7), atol=1e-12)
            assert (group, network.names) == (GROUPS[place], regions and tuple(regions))


def save_v73(path, networks, ids):
    """As MATLAB does: HDF5 after a header, with axes reversed and cells as references."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file["mats"] = networks.T
        file["mats"].attrs["MATLAB_class"] = np.bytes_("double")
        for text in ids:
            file[f"#refs#/{text}"] = np.array([[ord(letter)] for letter in text], "u2")
            file[f"#refs#/{text}"].attrs["MATLAB_class"] = np.bytes_("char")
        references = [[file[f"#refs#/{text}"].ref for text in ids]]
        file.create_dataset("subIDs", data=references, dtype=h5py.ref_dtype)
        file["subIDs"].attrs["MATLAB_class"] = np.bytes_("cell")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("axis", [0, 2])
def test_a_numpy_stack_has_people_first_or_last(folder, axis):
    np.save(folder / "all.npy", np.moveaxis(NETWORKS, 0, axis))
    assert_read(folder / "all.npy")


def test_the_files_of_an_nbs_analysis(folder):
    savemat(folder / "matrices.mat", {"Mat": np.moveaxis(NETWORKS, 0, 2)})
    savemat(folder / "designMatrix.mat", {"design": np.eye(2)[[0, 1] * 4]})
    write(folder / "COG.txt", as_text(noise(7, 3)))
    assert_read(folder / "matrices.mat")
    notices = " ".join(find(folder).notices)
    assert "8 networks of 7 regions" in notices and "COG.txt, designMatrix.mat" in notices


def test_a_cell_array_of_networks(folder):
    cells = np.empty(8, object)
    cells[:] = list(NETWORKS)
    savemat(folder / "all.mat", {"networks": cells})
    assert_read(folder / "all.mat")


@pytest.mark.parametrize("ids", [np.array(IDS, object), np.array(IDS)], ids=["cells", "chars"])
def test_ids_and_regions_in_a_matlab_file(folder, ids):
    content = {"all_mats": np.moveaxis(NETWORKS, 0, 2), "all_behav": noise(8, 1), "who": ids}
    savemat(folder / "all.mat", content | {"roi_names": np.array(REGIONS, object)})
    assert_read(folder / "all.mat", SORTED, REGIONS)


def test_a_list_of_any_name_holds_the_ids_if_the_labels_have_them(folder):
    savemat(folder / "all.mat", {"mats": NETWORKS, "names": np.array(IDS, object)})
    assert_read(folder / "all.mat", SORTED)


def test_a_place_that_was_never_filled_is_no_network(folder):
    np.save(folder / "all.npy", NETWORKS * (np.arange(8) != 3)[:, None, None])
    assert read_study(folder).exclusions.file.tolist() == ["all.npy#4"]


def test_a_stack_does_not_displace_the_series_beside_it(folder):
    np.save(folder / "all.npy", NETWORKS)
    np.save(folder / "sub-1.npy", noise())
    assert find(folder).layout == "timeseries"


def test_matlab_version_7_3(folder):
    save_v73(folder / "all.mat", np.moveaxis(NETWORKS, 0, 2), IDS)
    assert_read(folder / "all.mat", SORTED)


@pytest.mark.parametrize("axis", [0, 2])
def test_symmetry_shows_the_people_when_there_are_as_many_as_regions(folder, axis):
    np.save(folder / "all.npy", np.moveaxis(NETWORKS[:7], 0, axis))
    np.testing.assert_allclose(read_matrix(find(folder).scans[4]).values + np.eye(7), NETWORKS[4])


@pytest.mark.parametrize(
    ("values", "order"), [(BY_ROW, "edges-by-row"), (BY_COLUMN, "edges-by-column")]
)
@pytest.mark.parametrize("form", ["npy", "cpm", "bare", "pandas", "r"])
def test_the_order_of_unnamed_edges_is_asked_for(folder, values, order, form):
    path = folder / {"npy": "e.npy", "cpm": "e.mat"}.get(form, "e.csv")
    frame = pd.DataFrame(values)
    if form == "npy":
        np.save(path, values)
    elif form == "cpm":
        savemat(path, {"x": values.T})
    elif form == "r":
        frame.add_prefix("V").assign(age=range(8), subject=IDS).to_csv(path, sep=";", decimal=",")
    else:
        frame.to_csv(path, header=form == "pandas", index=form == "pandas")
    with pytest.raises(UsageError) as question:
        assert_read(path)
    assert question.value.option == "input_format"
    with pytest.raises(UsageError, match="edges-by-column"):
        label(folder, IN_ORDER)
    assert_read(path, SORTED if form == "r" else IN_ORDER, input_format=order)


@pytest.mark.parametrize(
    "values",
    [sym_matrix_to_vec(NETWORKS), NETWORKS[:, *np.triu_indices(7)], NETWORKS.reshape(8, -1)],
    ids=["nilearn", "upper", "whole"],
)
def test_a_diagonal_shows_the_order(folder, values):
    np.save(folder / "e.npy", values)
    assert_read(folder / "e.npy")
    with pytest.raises(UsageError, match="show their order"):
        find(folder / "e.npy", input_format="edges-by-row")


def test_a_diagonal_that_varies_is_stated(folder):
    np.save(folder / "e.npy", sym_matrix_to_vec(NETWORKS + noise(8, 7)[:, None] * np.eye(7)))
    assert_read(folder / "e.npy", input_format="edges-by-column-with-diagonal")


@pytest.mark.parametrize("name", ["{}-{}", "{}_{}", "{}.{}", "{} to {}", "{}__{}"])
@pytest.mark.parametrize("triangle", ["upper", "lower", "upper by column", "whole"])
def test_names_show_the_order(folder, name, triangle):
    rows, columns = {
        "upper": np.triu_indices(7, 1),
        "lower": np.tril_indices(7, -1),
        "upper by column": np.tril_indices(7, -1)[::-1],
        "whole": np.divmod(np.arange(49), 7),
    }[triangle]
    names = [name.format(REGIONS[i], REGIONS[j]) for i, j in zip(rows, columns, strict=True)]
    frame = pd.DataFrame(NETWORKS[:, rows, columns], IDS, names).assign(mean_fd=0.1)
    frame.to_csv(folder / "e.tsv", sep="\t")
    assert_read(folder / "e.tsv", SORTED, REGIONS)


@pytest.mark.parametrize("name", ["edge_{}_{}", "({}, {})", "{}-{}"])
def test_numbered_edges_may_come_in_any_order_beside_the_labels(folder, name):
    names = [name.format(i + 1, j + 1) for i, j in np.transpose(np.triu_indices(7, 1))]
    frame = pd.DataFrame(BY_ROW, columns=names).sample(frac=1, axis=1, random_state=0)
    frame.assign(subject=IDS, group=GROUPS).to_csv(folder / "e.csv", index=False)
    assert_read(folder / "e.csv", SORTED)
    for given in (folder, folder / "e.csv"):
        study = read_study(given, labels=folder / "e.csv")
        assert dict(study.labels[["source_id", "group"]].values) == dict(
            zip(IDS, GROUPS, strict=True)
        )
        assert names[0] not in study.labels


@pytest.mark.parametrize("header", ["", "group,age\n"])
def test_labels_without_ids_go_by_order_and_say_so(folder, header):
    np.save(folder / "all.npy", NETWORKS)
    rows = "".join(f"{group},30\n" if header else f"{group}\n" for group in GROUPS)
    assert label(folder, header + rows).table.target.tolist() == GROUPS
    study = read_study(folder, labels=folder.parent / "given.csv")
    assert any("in the order of the networks" in text for text in study.origin.about["notices"])
    with pytest.raises(DataError, match=r"8 networks, but .* has 7 rows"):
        label(folder, header + rows.partition("\n")[2])


def test_repeated_ids_must_be_in_the_order_of_the_labels(folder):
    people = [1, 1, 2, 2, 3, 3, 4, 4]
    eyes = ["EC", "EO"] * 4
    content = {"mats": np.moveaxis(NETWORKS, 0, 2), "ids": people, "group": np.array(eyes, object)}
    savemat(folder / "all.mat", content)
    rows = list(zip(people, eyes, strict=True))
    found = label(folder, as_text([("subject", "group"), *rows]), positive_class="EO").table
    assert found[["participant_id", "target"]].values.tolist() == [[f"sub-{p}", e] for p, e in rows]
    for wrong in (rows[2:] + rows[:2], [rows[1], rows[0], *rows[2:]]):
        with pytest.raises(DataError, match=r"line 2.*order of the networks"):
            label(folder, as_text([("subject", "group"), *wrong]), positive_class="EO")


def test_ids_in_a_header_are_never_ignored(folder):
    pd.DataFrame(BY_ROW.T, columns=IDS).to_csv(folder / "e.csv", index=False)
    with pytest.raises(DataError, match="each person a row"):
        find(folder / "e.csv", input_format="edges-by-row")


def test_a_table_as_a_spreadsheet_shows_it(folder):
    text = pd.DataFrame(BY_ROW, IDS).add_prefix("V").to_csv(index_label="ID")
    path = write(folder / "e.csv", "My edges\n" + text.replace("-", "\N{MINUS SIGN}"))
    assert_read(path, SORTED, input_format="edges-by-row")
    write(path, text + "Mean" + ",0.1" * 21)
    with pytest.raises(DataError, match="line 10 is a 'Mean' row"):
        find(path, input_format="edges-by-row")


def test_old_row_numbers_are_not_taken_for_ids(folder):
    pd.DataFrame(BY_ROW, index=[0, 1, 3, 4, 5, 7, 8, 9]).to_csv(folder / "e.csv")
    with pytest.raises(DataError, match="IDs or old row numbers"):
        find(folder / "e.csv", input_format="edges-by-row")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": NETWORKS, "b": NETWORKS}, r"a \(8, 7, 7\), b"),
        ({"series": np.ones((60, 7, 8))}, "60 x 7 x 8"),
        ({"a": NETWORKS[0]}, "one network"),
        ({"a": noise(8, 20)}, "not the edges"),
        ({"a": NETWORKS, "ids": [1, 2, 3]}, "8 networks, but 3 IDs"),
    ],
)
def test_what_is_no_cohort_is_named(folder, content, message):
    savemat(folder / "all.mat", content)
    with pytest.raises(DataError, match=message):
        find(folder / "all.mat")


def test_one_of_several_stacks_is_never_picked(folder):
    for name in ("patients", "controls"):
        np.save(folder / name, NETWORKS)
    with pytest.raises(InvalidDataset, match=r"controls\.npy, patients\.npy"):
        find(folder)


def test_one_persons_series_are_not_taken_for_edges(folder):
    np.save(folder / "s7.npy", noise(21, 8))
    (scan,) = label(folder, IN_ORDER, need_target=False).scans
    assert scan.kind == "series"


def test_the_file_is_read_once(folder, monkeypatch):
    savemat(folder / "all.mat", {"mats": np.moveaxis(NETWORKS, 0, 2)})
    reads = []
    read = stack.read_arrays
    monkeypatch.setattr(stack, "read_arrays", lambda path: reads.append(path) or read(path))
    assert len(read_study(folder, n_jobs=1)) == 8
    assert len(reads) == 1
