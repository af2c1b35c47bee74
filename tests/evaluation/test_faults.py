"""Faulty runs are left out, and sound ones never are."""

import numpy as np
import pandas as pd
import pytest

from bids_app.evaluation import Analysis
from bids_app.evaluation.arrays import as_study
from bids_app.evaluation.cohort.faults import without_faulty_runs
from bids_app.evaluation.cohort.prepare import labelled_cohort
from bids_app.evaluation.cohort.typicality import typicality, typicality_within
from bids_app.records.sample import Sample
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.studies import people, prepare

REGIONS, VOLUMES = 40, 150
FAULTS = {
    "noise": lambda run: np.random.default_rng(7).normal(size=run.shape),
    "shuffled": lambda run: np.random.default_rng(0).permutation(run, axis=1),
    "reversed": lambda run: run[:, ::-1],
    "off by one": lambda run: np.roll(run, 1, axis=1),
    "frozen": lambda run: run[np.minimum(np.arange(len(run)), len(run) // 2)],
}


def scans_of(count, shared_seed=0):
    """People whose networks have much in common."""
    shared = np.random.default_rng(shared_seed).normal(size=(6, REGIONS))
    rng = np.random.default_rng(count)
    mixings = shared + 0.5 * rng.normal(size=(count, *shared.shape))
    noise = 2 * rng.normal(size=(count, VOLUMES, REGIONS))
    return list(rng.normal(size=(count, VOLUMES, 6)) @ mixings + noise)


def labels_for(scans, **columns):
    return people(np.resize(["control", "patient"], len(scans)), **columns)


def screened(scans, **columns):
    analysis = Analysis()
    study = as_study(scans, labels_for(scans, **columns), analysis)
    return without_faulty_runs(labelled_cohort(study, analysis))


def left_out(cohort):
    return [int(name[-4:]) for name in cohort.exclusions["participant_id"]]


def test_typicality_is_the_correlation_over_known_edges():
    edges = np.random.default_rng(0).normal(size=(5, 30))
    edges[0, :4] = np.nan
    table = pd.DataFrame(edges)
    r, mean_edges = typicality_within(edges)
    assert r == pytest.approx([row.corr(table.drop(i).mean()) for i, row in table.iterrows()])
    assert typicality(edges, mean_edges) == pytest.approx(table.corrwith(table.mean(), axis=1))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_scan_is_left_out_unless_it_is_wanted(fault, caplog):
    scans = scans_of(24)
    scans[5] = FAULTS[fault](scans[5])
    cohort = prepare(scans, labels_for(scans), folds=3).cohort
    assert left_out(cohort) == [5] and 5 not in cohort.rows
    assert cohort.exclusions["reason"][0] in caplog.text and "--keep-faulty" in caplog.text
    for option in ("keep_faulty", "as_published"):
        assert len(prepare(scans, labels_for(scans), folds=3, **{option: True}).cohort) == 24


def test_ready_made_networks_are_checked():
    scans = scans_of(24)
    scans[5] = FAULTS["shuffled"](scans[5])
    assert left_out(screened([np.corrcoef(scan.T) for scan in scans])) == [5]


@pytest.mark.parametrize("fault", [*FAULTS.values(), lambda run: run * (np.arange(REGIONS) < 20)])
def test_the_good_run_of_a_sample_stays(fault):
    *scans, first, second = scans_of(10)
    for row, run in enumerate([first, second]):
        scans[row] = Sample((fault(run), scans[row]), (np.arange(VOLUMES),) * 2)
    cohort = screened(scans)
    assert left_out(cohort) == [0, 1] and len(cohort) == 8
    assert set(cohort.quality["volumes"]) == {VOLUMES}
    assert not any(sample.missing.any() for sample in cohort.scans.samples)


def test_noise_and_short_scans_are_no_fault():
    assert not left_out(screened(list(np.random.default_rng(0).normal(size=(300, 40, 6)))))
    scans = scans_of(60)
    assert not left_out(screened([scan[:8] for scan in scans[:5]] + scans[5:]))


@pytest.mark.parametrize("regions", [6, 12, 30])
@pytest.mark.parametrize("effect", [0, 3])
def test_simulated_cohorts_lose_nobody(regions, effect):
    cohort = simulate_cohort(100, regions=regions, volumes=60, sites=3, effect=effect)
    assert not left_out(screened(cohort.series))


@pytest.mark.parametrize("count, site", [(3, "B"), (10, "A")])
def test_a_site_or_a_large_group_with_other_networks_is_kept_and_named(count, site):
    cohort = screened(scans_of(40) + scans_of(count, 1), site=["A"] * 40 + [site] * count)
    assert not left_out(cohort) and "unlike_networks" in [n.kind for n in cohort.notices]


@pytest.mark.parametrize(
    "name, pattern",
    [("eyes", "ECEO/*"), ("abide6", "rois_aal/*"), ("cni", "aal/*"), ("cni", "cc200/*")],
)
def test_among_real_scans_only_the_spoilt_ones_go(real_data, name, pattern):
    paths = sorted(real_data(name).glob(pattern))
    scans = [np.load(path) if path.suffix == ".npy" else np.loadtxt(path) for path in paths]
    for row, fault in enumerate(FAULTS.values()):
        scans[row] = fault(scans[row])
    exclusions = screened(scans).exclusions
    faulty = exclusions[exclusions["reason"].str.contains("--keep-faulty")]
    assert sorted(faulty["participant_id"]) == [f"sub-{row:04}" for row in range(len(FAULTS))]
