"""A method's networks and their features, made once for all the folds that can share them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import DEFAULT_METHOD
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.scans import MOST_FINGERPRINT_REGIONS
from bids_app.evaluation.cohort.screening import zeros
from bids_app.evaluation.features import extract
from bids_app.evaluation.methods.packed import packed
from bids_app.evaluation.search import missing_edges
from bids_app.evaluation.search.candidates import Candidates
from bids_app.evaluation.search.nested import NestedSearch
from bids_app.evaluation.splitting.splits import Fold
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.networks.method import GridStep, Networks
from bids_app.networks.packed import PackedNetworks
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices

SAMPLES_A_TASK = 8

Shared = tuple[Sequence[Fold], Dataset]  # features, and the folds that may use them


class FeatureSets:
    """Whatever is learnt here for a fold is learnt from its training samples, without labels."""

    def __init__(
        self, candidates: Candidates, cohort: Cohort, search: NestedSearch, analysis: Analysis
    ) -> None:
        self._candidates = candidates
        self._cohort = cohort
        self._scans = cohort.atlases[candidates.specification.atlas]
        self._training_sets = search.training_sets
        self._confounds = search.cv.confounds
        self._analysis = analysis
        self._nuisance = cohort.nuisance(analysis)
        self.left_out_features = False  # whether some were, for being zero in most scans

    def networks(self) -> Iterator[tuple[Sequence[Fold], GridStep]]:
        """Everyone's networks at each grid point, and the folds that may use them."""
        method, grid = self._candidates.method, self._candidates.grid
        folds = list(self._training_sets)
        if self._analysis.protocol.refits_networks:
            rows = [training.rows for training in self._training_sets.values()]
            alike = method.alike(self._scans.samples, grid, rows)
            sharing = [[folds[place] for place in places] for places in alike]
            cohorts = [rows[places[-1]] for places in alike]
        else:
            sharing = [folds]
            cohorts = [np.arange(len(self._cohort))]
        for step in self._grid_steps(cohorts):
            yield sharing[step.cohort], step

    def datasets(self, networks: Networks, kind: str, folds: Sequence[Fold]) -> Iterator[Shared]:
        features, regress = features_of(networks, kind), self._analysis.regress
        data = Dataset(features, self._nuisance, regress, confounds=self._confounds)
        leaky = self._adjusting_may_leak and zeros.has_leaky_features(data.features, self._analysis)
        self.left_out_features |= leaky
        shared: Iterable[Shared] = [(folds, data)]
        if leaky or len(self._incomplete):
            shared = self._mended(data, networks, kind, folds, leaky)
        for sharing, dataset in shared:
            if self._analysis.is_pipeline or not self._analysis.harmonize:
                yield sharing, dataset  # a pipeline fits ComBat anew in every inner fold
                continue
            for fold in sharing:  # the default model fits it once for each training set
                rows = self._training_sets[fold].rows
                yield [fold], dataset.harmonised(rows, for_inner_folds=True)

    @cached_property
    def _incomplete(self) -> Indices:
        if not self._analysis.protocol.fills_missing_edges:
            return np.empty(0, int)
        return missing_edges.incomplete_samples(self._scans)

    @cached_property
    def _adjusting_may_leak(self) -> bool:
        return zeros.adjusting_may_leak(self._cohort, self._nuisance, self._analysis)

    def _grid_steps(self, cohorts: list[Indices]) -> Iterable[GridStep]:
        method, grid, scans = self._candidates.method, self._candidates.grid, self._scans
        name = self._candidates.specification.method
        is_default = name == DEFAULT_METHOD and name not in self._analysis.objects
        # The default method's networks were made already, to find who is related.
        has_fingerprints = is_default and len(scans.regions) <= MOST_FINGERPRINT_REGIONS
        if has_fingerprints and grid == [scans.fingerprints.method.point]:
            return [scans.fingerprints]
        return map(packed, method.fit_grid(scans.samples, grid, cohorts))

    def _mended(
        self, data: Dataset, networks: Networks, kind: str, folds: Sequence[Fold], leaky: bool
    ) -> Iterator[Shared]:
        """With missing edges filled in and, if `leaky`, nearly constant features set to 0."""
        # dHOFC's clusters make up for most missing regions, so not all of these have a gap.
        suspects = ((row, networks[row : row + 1][0]) for row in self._incomplete)
        with_gaps = {row: network for row, network in suspects if np.isnan(network).any()}
        gap_rows = list(with_gaps)
        gap_networks = np.array([with_gaps.pop(row) for row in gap_rows])
        is_missing = np.isnan(gap_networks)
        seed = self._analysis.random_seed
        for sharing, rows in missing_edges.folds_sharing_a_fill(self._training_sets, folds, seed):
            mended = data
            if gap_rows:
                mean = missing_edges.mean_network(networks, rows)
                filled = features_of(np.where(is_missing, mean, gap_networks), kind)
                mended = data.with_rows(np.array(gap_rows), filled)
            if leaky:
                features = mended.features.copy()
                features[:, zeros.nearly_constant(features[rows])] = 0
                mended = data.with_features(features)
            yield sharing, mended


def features_of(networks: Networks, kind: str) -> Floats:
    if isinstance(networks, PackedNetworks) and kind == "edges":
        return networks.features()
    tasks = ((networks, batch, kind) for batch in batches(len(networks), SAMPLES_A_TASK))
    made_on_demand = not isinstance(networks, np.ndarray | PackedNetworks)
    return np.concatenate(
        list(run_tasks(_extract, tasks, remote=kind == "graph" or made_on_demand))
    )


def _extract(networks: Networks, batch: slice, kind: str) -> Floats:
    return extract(networks[batch], kind)
