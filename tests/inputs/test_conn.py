"""CONN's projects: their series, their matrices, and who their subjects are."""

import json

import numpy as np
import pytest

from bids_app.errors import DataError, Excluded, InvalidDataset
from bids_app.inputs.confounds import read_confounds, read_repetition_time
from bids_app.inputs.find import find_scans
from bids_app.inputs.matrix import read_matrix
from bids_app.inputs.options import Selection
from bids_app.inputs.series import read_series
from bids_app.simulate.cohort import simulate_cohort
from tests.inputs import conn_trees as conn
from tests.inputs.conn_trees import ATLAS, NETWORKS, REGIONS
from tests.inputs.trees import find, label, noise, targets, write
from tests.workflows.commands import QUICK, fbnclass, only, table

VALUES = noise(80, len(REGIONS))


@pytest.fixture
def project(tmp_path):
    return tmp_path / "conn_study.v2"


def spikes(*volumes):
    return np.eye(len(VALUES))[:, list(volumes)]


def test_only_denoised_regions_are_read(project):
    conn.series_file(project, 1, VALUES, realignment=noise(80, 6), breathing=VALUES[:, 0])
    conn.all_volumes_file(project, 1, -VALUES)
    conn.save(project / "data/ROI_Subject001_Session001.mat", data=conn.cells(list(VALUES.T)))
    conn.networks_file(project, conn.fisher_z(VALUES), subject=1)
    found = find(project)
    (scan,) = found.scans
    assert (scan.participant, scan.task, found.about) == (
        "Subject001",
        "rest",
        {"pipeline": "CONN"},
    )
    series = read_series(scan)
    assert series.names == tuple(REGIONS)
    np.testing.assert_allclose(series.values, VALUES, atol=1e-12)
    assert "networks (2), atlas (6)" in " ".join(found.notices)
    assert "--input-format matrices" in " ".join(found.notices)


def test_the_file_of_all_volumes_serves_if_it_is_the_only_one(project):
    conn.all_volumes_file(project, 1, VALUES)
    (scan,) = find(project).scans
    assert scan.task is None and read_confounds(scan) is None
    np.testing.assert_allclose(read_series(scan).values, VALUES, atol=1e-12)


def test_series_that_are_not_yet_denoised_are_refused(project):
    conn.save(project / "data/ROI_Subject001_Session001.mat", data=conn.cells(list(VALUES.T)))
    with pytest.raises(InvalidDataset, match="not its denoised series"):
        find(project)


@pytest.mark.parametrize("scrubbed", [(), (5,), (0, 5, 6, 79)])
def test_scrubbed_volumes_are_censored(project, scrubbed):
    conn.series_file(project, 1, VALUES, scrubbing=spikes(*scrubbed))
    series = read_series(find(project).scans[0])
    kept = np.setdiff1d(range(80), scrubbed)
    assert series.kept.tolist() == kept.tolist()
    np.testing.assert_allclose(series.values, VALUES[kept], atol=1e-12)


def test_a_condition_has_its_own_volumes_and_conns_weighted_correlations(project):
    weights = conn.convolved(np.arange(80) % 40 < 20)
    conn.series_file(project, 1, VALUES, name="faces", weights=weights)
    series = read_series(find(project).scans[0])
    assert len(series.values) == (weights > 0).sum() < 60
    weighted = (VALUES - weights @ VALUES / weights.sum()) * weights[:, None]
    weighted /= np.linalg.norm(weighted, axis=0)
    np.testing.assert_allclose(np.corrcoef(series.values.T), weighted.T @ weighted, atol=1e-12)


def test_a_region_that_was_regressed_out_is_missing(project):
    conn.series_file(project, 1, VALUES * np.r_[1e-15, np.ones(7)])
    values = read_series(find(project).scans[0]).values
    assert np.isnan(values).all(axis=0).tolist() == [True] + [False] * 7


def test_conditions_are_tasks_under_their_current_names(project):
    first = np.arange(80) < 40
    conn.series_file(project, 1, VALUES, 1, "pre", first * 1.0, sessions=2)
    conn.series_file(project, 1, VALUES, 2, "old", np.ones(80), sessions=2)
    conn.series_file(project, 1, VALUES, 3, "post", ~first * 1.0, sessions=2)
    conn.series_file(project, 2, VALUES, 3, "post", np.zeros(80))
    current = conn.cells(["pre", "old_deleted" + "1" * 16, "after drug"])
    conn.save(project / "results/preprocessing/_list_conditions.mat", allnames=current)
    pre, post, absent = find(project).scans
    assert (pre.task, post.task) == ("pre", "afterdrug")
    np.testing.assert_allclose(read_series(post).values, VALUES[40:], atol=1e-12)
    with pytest.raises(Excluded, match="lacks the condition"):
        read_series(absent)
    assert [scan.task for scan in find(project, tasks=("pre",)).scans] == ["pre"]


def test_conditions_that_differ_only_in_a_sign_stay_apart(project):
    conn.series_file(project, 1, VALUES, 1, "CS+")
    conn.series_file(project, 1, VALUES, 2, "CS-")
    assert [scan.task for scan in find(project).scans] == ["CS1", "CS2"]


def test_a_frequency_band_takes_its_motion_and_scrubbing_from_another_condition(project):
    covariates = {"scrubbing": spikes(5), "QC_timeseries": np.full((80, 2), 0.4) + spikes(5, 5)}
    filtered = {name: (each - each.mean(axis=0)) / 3 for name, each in covariates.items()}
    plain = conn.series_file(project, 1, VALUES, 1, **covariates)
    conn.series_file(project, 1, VALUES, 2, "slow5", **filtered)
    (scan,) = find(project, tasks=("slow5",)).scans
    assert 5 not in read_series(scan).kept
    assert read_confounds(scan).table.framewise_displacement[[0, 5]].tolist() == [0.4, 1.4]
    plain.unlink()
    with pytest.raises(DataError, match="its own frequency band"):
        read_series(scan)


def test_motion_is_conns_own_or_else_powers_within_each_session(project):
    drift = np.arange(80.0)[:, None] * [0.1, 0, 0, 0.002, 0, 0]
    drift[40:] += 5  # The head was placed again for the second session.
    stated = np.column_stack([np.full(80, 3.0), np.full(80, 0.3)])
    conn.series_file(project, 1, VALUES, sessions=2, realignment=drift)
    conn.series_file(project, 2, VALUES, sessions=2, realignment=drift, QC_timeseries=stated)
    means = [read_confounds(s).table.framewise_displacement.mean() for s in find(project).scans]
    assert means == pytest.approx([0.1 + 50 * 0.002, 0.3])


@pytest.mark.parametrize("atlas, names", [("atlas", ATLAS), ("Networks", NETWORKS)])
def test_the_atlas_option_chooses_a_set_of_regions(project, atlas, names):
    conn.series_file(project, 1, VALUES)
    series = read_series(find_scans(project, Selection(), atlas=atlas).scans[0])
    assert series.names == tuple(names)
    np.testing.assert_allclose(series.values, VALUES[:, [*map(REGIONS.index, names)]], atol=1e-12)


@pytest.mark.parametrize("sources", [REGIONS, ATLAS, ATLAS[::-1][:3]])
@pytest.mark.parametrize("together", [False, True])
def test_matrices_hold_the_sources_without_the_further_targets(project, sources, together):
    z = np.dstack([conn.fisher_z(noise(80, 8, seed)) for seed in range(3)])
    conn.networks_file(project, z, sources=sources)
    for subject in () if together else (1, 2, 3):
        conn.networks_file(project, z[..., subject - 1], subject, sources=sources)
    write(project / "results/firstlevel/RRC_01/_list_conditions.txt", "Condition001 = rest\r\n")
    scans = find(project).scans
    assert [(scan.participant, scan.task) for scan in scans] == [
        (f"Subject00{subject}", "rest") for subject in (1, 2, 3)
    ]
    places = [*map(REGIONS.index, sources)]
    for person, scan in enumerate(scans):
        network = read_matrix(scan)
        assert network.names == tuple(sources)
        np.testing.assert_allclose(network.values, np.nan_to_num(z[places][:, places, person]))


def test_matrices_of_one_seed_or_of_two_analyses_are_refused(project):
    conn.networks_file(project, conn.fisher_z(VALUES), 1, sources=ATLAS[:1], analysis="SBC_01")
    with pytest.raises(DataError, match="fewer than two source"):
        read_matrix(find(project).scans[0])
    conn.networks_file(project, conn.fisher_z(VALUES), 1)
    with pytest.raises(DataError, match="give one of them as INPUT_DIR"):
        find(project)


def test_everyones_matrices_may_be_given_as_the_input(project):
    z = np.dstack([conn.fisher_z(noise(80, 8, seed)) for seed in range(3)])
    labels = label(conn.networks_file(project, z, sources=ATLAS), groups(3, 1, 2))
    assert labels.table.target.tolist() == ["patient", "control", "control"]
    np.testing.assert_allclose(read_matrix(labels.scans[2]).values, np.nan_to_num(z[2:, 2:, 2]))


def three_people(project, *ids, folder="/raw", repetition_times=(2.0,)):
    for subject in (1, 2, 3):
        conn.series_file(project, subject, VALUES)
    if ids:
        images = [
            [f"{folder}/{each}/func/swau{each}_bold.nii"] * (1 + (each == ids[0])) for each in ids
        ]
        conn.project_file(project, images, repetition_times)
    return project


def groups(*ids):
    classes = ("control", "patient", "control", "patient")
    return "participant_id,group\n" + "".join(map("{},{}\n".format, ids, classes))


def test_the_project_gives_repetition_times_and_the_images_ids(project):
    three_people(project, "sub-02", "sub-01", "sub-04", repetition_times=(np.nan, 0.8))
    labels = label(project, groups("sub-01", "sub-02", "sub-03", "sub-04"))
    assert targets(labels) == {"sub-02": "patient", "sub-01": "control", "sub-04": "patient"}
    assert [*map(read_repetition_time, labels.scans)] == [None, 0.8, 0.8]


def test_the_project_file_leads_to_its_folder(project):
    three_people(project, "P1", "P2", "P3")
    with pytest.raises(InvalidDataset, match=r"Give its folder: .*conn_study\.v2\.$"):
        find(project.with_name("conn_study.v2.mat"))


def test_labels_may_use_conns_own_ids(project):
    three_people(project, "sub-02", "sub-01", "sub-04")
    labels = label(project, groups("Subject001", "Subject002", "Subject003"))
    assert targets(labels) == {"sub-02": "control", "sub-01": "patient", "sub-04": "control"}


@pytest.mark.parametrize("ids", [("sub1", "sub10", "sub2"), ("sub-07", "pilot", "sub-01")])
def test_labels_may_use_the_names_of_the_images_folders(project, ids):
    labels = label(three_people(project, *ids), groups(ids[1], ids[0], ids[2]))
    assert labels.table.target.tolist() == ["patient", "control", "control"]


def test_visits_that_were_entered_as_subjects_belong_to_one_person(project):
    three_people(project, "sub-01_ses-a", "sub-01_ses-b", "sub-02_ses-a")
    table = label(project, groups("Subject001", "Subject002", "Subject003")).table
    assert table.participant_id.tolist() == ["sub-01", "sub-01", "sub-02"]
    assert table.session_id.tolist()[:2] == ["ses-a", "ses-b"]


def test_a_column_of_conns_ids_is_pointed_out(project):
    text = "participant_id,conn,group\nsub-02,Subject001,control\nsub-01,Subject002,patient\n"
    with pytest.raises(DataError, match="Give --id-column conn"):
        label(three_people(project, "S1", "S2", "S3"), text)
    assert targets(label(project, text, id_column="conn"))["sub-01"] == "patient"


@pytest.mark.parametrize("ids", [(), ("P7", "P8", "P9"), ("sub-01", "sub-02", "sub-03")])
def test_numbers_are_places_in_the_project_if_nothing_contradicts_that(project, ids):
    labels = label(three_people(project, *ids), groups(1, 2, 3))
    assert labels.table.target.tolist() == ["control", "patient", "control"]


@pytest.mark.parametrize(
    "ids, folder, listed, message",
    [
        (("sub-02", "sub-01", "sub-04"), "/raw", (1, 2, 3), "subject 1 has the images of sub-02"),
        (("sub1", "sub3", "sub2"), "/raw", ("sub-1", "sub-2", "sub-3"), "2 has the images of sub3"),
        ((), "", ("sub-01", "sub-02", "sub-03"), "no project file"),
        ((), "", (0, 1, 2), "lists 0, but"),
        ((), "", ("sub-01", "sub-03", "sub-04"), "lists sub-04, but"),
        (("sub-0001", "sub-0002", "sub-0003"), "/c/data/BIDS/dataset", (1, 3, 4), "lists 4, but"),
    ],
)
def test_numbers_that_may_not_be_conns_are_refused(project, ids, folder, listed, message):
    with pytest.raises(DataError, match=message):
        label(three_people(project, *ids, folder=folder), groups(*listed))


def test_files_of_a_subject_who_left_the_project_are_not_used(project):
    found = find(three_people(project, "P1", "P2"))
    assert len(found.scans) == 2 and "has only 2 subjects" in found.unusable[0].reason


def test_a_damaged_file_is_named(project):
    path = conn.series_file(three_people(project), 1, VALUES)
    path.write_bytes(path.read_bytes()[:900])
    damaged, *others = find(project).scans
    assert {scan.task for scan in (damaged, *others)} == {"rest"}
    with pytest.raises(DataError, match=r"Subject001_Condition001\.mat cannot be read"):
        read_series(damaged)


def test_a_project_is_analysed_as_its_plain_tables_are(project, tmp_path):
    cohort = simulate_cohort(18, regions=8, volumes=100)
    for subject, values in enumerate(cohort.series, 1):
        conn.series_file(project, subject, values, scrubbing=np.eye(100)[:, [subject]])
        kept = np.delete(values, subject, axis=0)[:, 2:]
        write(tmp_path / f"plain/sub-{subject:03}.txt")
        np.savetxt(tmp_path / f"plain/sub-{subject:03}.txt", kept)
    conn.project_file(project, [[f"C:\\{each}\\rest.nii"] for each in cohort.labels.participant_id])
    cohort.labels[["participant_id", "group"]].to_csv(tmp_path / "labels.csv", index=False)
    options = "group", "--labels", tmp_path / "labels.csv", *QUICK
    fbnclass(project, tmp_path / "a", *options, "--atlas", "atlas")
    fbnclass(tmp_path / "plain", tmp_path / "b", *options)
    ours, plain = (table(only(tmp_path / out, "group/*/predictions.tsv")) for out in "ab")
    np.testing.assert_allclose(ours.score, plain.score, atol=1e-4)
    regions = table(only(tmp_path / "a", "group/*/regions.tsv"))
    assert regions.name.tolist() == ATLAS and regions.x.tolist() == [-10, 0, 10, 20, 30, 40]

    fbnclass(project, tmp_path / "c", "participant", "--participant-label", "003", "--no-reports")
    sidecar = json.loads(only(tmp_path / "c", "sub-003/func/*_timeseries.json").read_text())
    assert sidecar["CensoredVolumes"] == [3] and sidecar["Quality"]["seconds"] == 198
