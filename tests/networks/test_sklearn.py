"""Network methods as scikit-learn users meet them."""

import pickle
from inspect import signature

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from bids_app.errors import DataError
from bids_app.networks import FBNMR, METHODS, PC, Tangent
from bids_app.networks.method import as_samples, region_names
from bids_app.records.sample import Sample
from tests.networks import dense_definitions as plain
from tests.sklearn_checks import parametrize_with_checks

REGIONS = list("ABCDEF")
QUICK = {
    "dhofc": {"window": 10, "step": 3, "clusters": 4},
    "dfcvar": {"window": 10, "step": 3},
}

every_method = pytest.mark.parametrize("name", METHODS)


class AlternatingFBNMR(FBNMR):
    """The checks' scans differ in their number of regions, and each region needs a module."""

    def _for(self, sample):
        return FBNMR(self.lambda1, self.lambda2, ["ab"[i % 2] for i in range(sample.n_regions)])

    def objection(self, samples, point):
        return self._for(samples[0]).objection(samples, point)

    def solve(self, sample, chain):
        return self._for(sample).solve(sample, chain)


def build(name):
    method_class = AlternatingFBNMR if name == "fbnmr" else METHODS[name].load()
    return method_class(**QUICK.get(name, {}))


@parametrize_with_checks([build(name) for name in METHODS])
def test_scikit_learns_checks(check):
    check()


@pytest.fixture
def scans():
    return plain.simulate(0, [50, 60, 55, 52], len(REGIONS))


@pytest.fixture
def frames(scans):
    return [pd.DataFrame(scan, columns=REGIONS) for scan in scans]


@every_method
def test_tags_and_argument_names(name):
    method = METHODS[name].load()()
    tags = get_tags(method)
    assert tags.requires_fit == METHODS[name].learns_from_cohort
    assert tags.input_tags.three_d_array and not tags.input_tags.two_d_array
    assert list(signature(method.fit).parameters) == ["X", "y"]
    assert list(signature(method.fit_transform).parameters) == ["X", "y"]
    assert list(signature(method.transform).parameters) == ["X"]


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("gsr", "ssgsr")])
def test_fit_transform_is_exactly_fit_then_transform(name, scans):
    """The two group methods solve for their training scans jointly, and so are only close."""
    assert_array_equal(build(name).fit_transform(scans), build(name).fit(scans).transform(scans))


@every_method
def test_a_fitted_method_refuses_another_number_of_regions(name, scans):
    method = build(name).fit(scans)
    assert method.n_features_in_ == 6
    with pytest.raises(DataError, match="fitted on 6 regions, but these samples have 5"):
        method.transform([scans[0][:, 1:]])


@pytest.mark.parametrize("name", ["dhofc", "gsr", "ssgsr", "tangent"])
def test_a_restored_method_knows_its_number_of_regions(name, scans):
    restored = build(name).at({}, build(name).fit(scans).state_)
    assert len(restored.get_feature_names_out()) == restored.transform(scans).shape[1]
    with pytest.raises(DataError, match="fitted on 6 regions, but these samples have 5"):
        restored.transform([scans[0][:, 1:]])


@every_method
def test_dataframes_are_matched_by_name(name, scans, frames):
    reference = build(name)
    expected = reference.fit_transform(scans)
    reversed_frames = [frame[REGIONS[::-1]] for frame in frames]
    method = build(name)
    assert_allclose(method.fit_transform([frames[0], *reversed_frames[1:]]), expected, atol=1e-5)
    assert_allclose(method.transform(reversed_frames), reference.transform(scans), atol=1e-5)
    assert method.feature_names_in_.tolist() == REGIONS
    clusters = ["cluster_1", "cluster_2", "cluster_3", "cluster_4"]
    assert method.get_feature_names_out().tolist() == (clusters if name == "dhofc" else REGIONS)


@every_method
def test_networks_stay_an_array_when_dataframes_are_asked_for(name, frames):
    with config_context(transform_output="pandas"):
        method = build(name).set_output(transform="pandas")
        for networks in method.fit_transform(frames), method.transform(frames):
            assert isinstance(networks, np.ndarray) and networks.ndim == 3


def object_array(scans):
    array = np.empty(len(scans), object)
    array[:] = scans
    return array


def series_with_an_index(scans):
    return pd.Series(scans, index=[7, 5, 3, 1])


def nested_lists(scans):
    return [scan.tolist() for scan in scans]


def unnamed_frames(scans):
    return [pd.DataFrame(scan) for scan in scans]


@pytest.mark.parametrize(
    "container", [tuple, iter, object_array, series_with_an_index, nested_lists, unnamed_frames]
)
@pytest.mark.parametrize("method_class", [PC, Tangent])
def test_scans_may_come_in_any_container(method_class, container, scans):
    method = method_class().fit(container(scans))
    networks = method.transform(container(scans))
    assert type(networks) is np.ndarray
    assert_allclose(networks, method_class().fit_transform(scans), atol=1e-7)
    assert method.get_feature_names_out().tolist() == ["1", "2", "3", "4", "5", "6"]


def test_names_are_read_from_an_iterator_and_forgotten_by_the_next_fit(scans, frames):
    method = PC().fit(iter(frames))
    assert method.feature_names_in_.tolist() == REGIONS
    assert_allclose(method.transform(scans), method.transform(iter(frames)), atol=1e-7)
    assert not hasattr(method.fit(scans), "feature_names_in_")


def test_region_names(scans, frames):
    assert region_names(frames) == REGIONS
    assert region_names(scans) is None
    assert region_names(unnamed_frames(scans)) is None
    assert region_names([Sample.of(scans[0])]) is None
    assert region_names([pd.DataFrame(scans[0][:, :2], columns=[2001, 2002])]) == ["2001", "2002"]


def test_default_columns_are_matched_with_the_same_numbers_in_another_order(scans):
    frame = pd.DataFrame(scans[0])
    first, second = as_samples([frame, frame.iloc[:, ::-1]])
    assert_array_equal(first.runs[0], second.runs[0])


@pytest.mark.parametrize(
    ("columns", "difference"),
    [
        ("ABXDYF", "has the region 'X' where 'C' is expected"),
        ("ABCEF", "lacks the region 'D'"),
        ("ABCDEFG", "has the unexpected region 'G'"),
        ("ABCDEFF", "cannot be matched by name, because several regions are named 'F'"),
        (range(6), "has the region '0' where 'A' is expected"),
    ],
)
def test_other_regions_are_refused_by_the_first_difference(columns, difference, frames):
    odd = pd.DataFrame(np.eye(50, len(columns)), columns=list(columns))
    with pytest.raises(DataError, match=f"The scan at index 4 {difference}"):
        region_names([*frames, odd])
    with pytest.raises(DataError, match=f"The scan at index 4 {difference}"):
        PC().fit([*frames, odd])
    with pytest.raises(DataError, match=f"The scan at index 0 {difference}"):
        PC().fit(frames).transform([odd])


def test_a_missing_value_of_pandas_makes_its_region_missing(frames):
    frame = frames[0].astype("Float64")
    frame.loc[3, "B"] = pd.NA
    (sample,) = as_samples([frame])
    assert np.flatnonzero(sample.missing).tolist() == [1]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, np.ndarray.tolist, Sample.of])
def test_a_single_scan_is_told_to_come_in_a_list(form, scans):
    for call in PC().fit, PC().transform, Tangent().fit_transform:
        with pytest.raises(DataError, match=r"list of scans.* a single .* pass \[X\]"):
            call(form(scans[0]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "got none"),
        (np.empty((0, 50, 6)), "got none"),
        (np.empty((4, 50, 0)), "at least 3 x 2"),
        (np.ones((4, 50, 1)), "at least 3 x 2"),
        (["sub-01.tsv"], "Load the files first"),
    ],
)
def test_input_without_networks_in_it_is_refused(data, message):
    for method in PC(), Tangent():
        with pytest.raises(DataError, match=message):
            method.fit(data)


def test_a_method_that_learns_nothing_needs_no_data_to_fit(scans):
    assert_array_equal(PC().fit(None).transform(scans), PC().transform(scans))
    assert PC().get_feature_names_out(["A", "B"]).tolist() == ["A", "B"]
    with pytest.raises(NotFittedError):
        Tangent().get_feature_names_out(["A", "B"])


def test_fbnmr_keeps_its_modules_through_a_fit_and_a_pickle(scans):
    modules = list("aaabbb")
    method = FBNMR(modules=modules)
    networks = method.fit_transform(scans)
    assert method.modules is modules and modules == list("aaabbb")
    assert_array_equal(pickle.loads(pickle.dumps(method)).transform(scans), networks)
    with pytest.raises(DataError, match="two modules or more"):
        FBNMR().fit(scans)


def test_node_names_survive_a_pickle_but_not_a_reordering(frames):
    networks = PC().transform(frames)
    assert pickle.loads(pickle.dumps(networks)).node_names == REGIONS
    assert networks[:, ::-1, ::-1].node_names is None
