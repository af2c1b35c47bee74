"""Sparse representation of a cohort, whose scans share their edges, and of new scans against it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bids_app.networks.admm import Spectrum, minimise
from bids_app.networks.joint_penalty import Joint, Links
from bids_app.networks.method import Cost, Diagnostics, GridStep, NetworkMethod, Size
from bids_app.networks.per_scan import LONGEST_CHAIN, finish, relative_work
from bids_app.networks.similarity import link_cohort, link_new_scan, no_links
from bids_app.networks.sparse import regressors
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import AnyArray, Floats, Indices
from bids_app.records.parameter import Point
from bids_app.records.sample import Sample

WIDEST_BLOCK = 32  # targets in one task: each is its own problem, but BLAS likes them together
SECONDS_PER_NETWORK = 0.0035  # at 116 regions

State = dict[str, AnyArray]


@dataclass(frozen=True, eq=False)
class _Scans:
    """Scans over all regions. One that is missing has zeros in R, and so gets no weights."""

    profiles: Floats  # R with a zero diagonal
    present: Floats  # scans x regions, 1 or 0
    spectrum: Spectrum

    @classmethod
    def one(cls, sample: Sample) -> Self:
        series, present, n = regressors(sample), ~sample.missing, sample.n_regions
        gram = series.T @ series
        profile = np.zeros((n, n), np.float32)
        profile[np.ix_(present, present)] = gram
        np.fill_diagonal(profile, 0)
        values, vectors = Spectrum.of(gram)
        padded = np.zeros((*values.shape, n), np.float32)
        padded[..., present] = vectors
        return cls(profile[None], present[None].astype(np.float32), Spectrum(values, padded))

    @classmethod
    def join(cls, scans: Sequence[Self]) -> Self:
        profiles = np.concatenate([scan.profiles for scan in scans])
        present = np.concatenate([scan.present for scan in scans])
        return cls(profiles, present, Spectrum.join([scan.spectrum for scan in scans]))


class GSR(NetworkMethod):
    """Group sparse representation: an edge is kept in every training scan, or in none.

    `fit_transform` gives the training scans' joint solution. `transform` takes each scan as new,
    and solves its part of that problem with the training scans' weights frozen.

    Parameters
    ----------
    lambda_ : float
        Sparsity, above 0 and at most 1, which empties the network.

    Notes
    -----
    The problem is that of `ssgsr`, with lambda1 = `lambda_`, lambda2 = 0 and B = 1. A saved model
    holds only m, c and the number of scans.

    Examples
    --------
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> GSR(lambda_=0.1).fit(scans[:3]).transform(scans[3:]).shape
    (1, 8, 8)
    """

    def __init__(self, lambda_: float = 0.05) -> None:
        self.lambda_ = lambda_

    def fit_grid(
        self, samples: Sequence[Sample], grid: Sequence[Point], cohorts: Sequence[Indices]
    ) -> Iterator[GridStep]:
        scans = list(run_tasks(_Scans.one, ((sample,) for sample in samples)))
        for number, cohort in enumerate(cohorts):
            training = _Scans.join([scans[row] for row in cohort])
            held_out = np.setdiff1d(np.arange(len(samples)), cohort)
            blocks = _blocks(samples[0].n_regions)
            links, shared = self._link_cohort(training, blocks)
            for part in batches(len(grid), LONGEST_CHAIN):
                chain = grid[part]
                states, stacks, joint = self._fit(training, blocks, links, shared, chain)
                tasks = ((scans[row], states, chain) for row in held_out)
                extended = run_tasks(self._extend, tasks, remote=True)
                new = dict(zip(held_out.tolist(), extended, strict=True))
                for place, point in enumerate(chain):
                    networks = np.empty((len(samples), *training.profiles.shape[1:]), np.float32)
                    diagnostics = [joint[place]] * len(samples)
                    for row, weights in zip(cohort, stacks.pop(0), strict=True):
                        networks[row] = _network(weights, samples[row])
                    for row, solved in new.items():
                        networks[row] = _network(solved[place][0], samples[row])
                        diagnostics[row] = solved[place][1]
                    fitted = self.at(point, states.pop(0))
                    yield GridStep(number, part.start + place, networks, fitted, diagnostics)

    def transform_samples(self, samples: Sequence[Sample]) -> Floats:
        solved = list(run_tasks(self._transform_one, ((sample,) for sample in samples)))
        self._warn_unconverged(diagnostics for _, diagnostics in solved)
        return np.stack([network for network, _ in solved])

    def _fitted_regions(self) -> int:
        check_is_fitted(self)
        return len(self.state_["scales"])

    def cost(self, grid: Sequence[Point], size: Size) -> Cost:
        each = SECONDS_PER_NETWORK * relative_work(size.regions)
        chain, blocks = min(len(grid), LONGEST_CHAIN), len(_blocks(size.regions))
        # In stacks of networks: the scans, one chain, and for each worker a smoother and a block.
        held = 5 + chain + min(size.workers, blocks) * (2 + (chain + 6) / blocks)
        networks = size.cohorts * size.samples * len(grid)
        return Cost(networks * each, 4 * held * size.samples * size.regions**2)

    def _lambdas(self, point: Point) -> tuple[float, float]:
        """The strengths of the group norm and of the links."""
        return point["lambda"], 0.0

    def _emphasis(self, profiles: Floats) -> Floats:
        """The square of each weight's factor in the group norm."""
        return np.ones(profiles.shape, np.float32)

    def _link_cohort(self, training: _Scans, blocks: list[slice]) -> tuple[list[Links], State]:
        """Each block's links, and what must be kept to link a new scan."""
        return [no_links(*training.profiles[:, block].shape) for block in blocks], {}

    def _link_new_scan(self, scan: _Scans, state: State) -> Links:
        return no_links(*scan.profiles.shape)

    def _fit(
        self,
        training: _Scans,
        blocks: list[slice],
        links: list[Links],
        shared: State,
        chain: Sequence[Point],
    ) -> tuple[list[State], list[Floats], list[Diagnostics]]:
        """At each point: what is learned, the scans' weights, and the worst block's report."""
        scans, regions, _ = training.profiles.shape
        stacks: list[Floats] = [np.empty_like(training.profiles) for _ in chain]
        norms = np.empty((len(chain), regions, regions), np.float32)
        scales, found = np.empty(regions, np.float32), []
        tasks = ((training, *pair, chain) for pair in zip(blocks, links, strict=True))
        for block, result in zip(
            blocks, run_tasks(self._fit_block, tasks, remote=True), strict=True
        ):
            scales[block], norms[:, block], weights, diagnostics = result
            found.append(diagnostics)
            for stack in stacks:
                stack[:, block] = weights.pop(0)
        learned = shared | {"scales": scales, "scans": np.array([scans])}
        states = [learned | {"norms": norm.copy()} for norm in norms]
        if shared:  # a new scan will be linked to the training scans' weights
            states = [s | {"weights": stack} for s, stack in zip(states, stacks, strict=True)]
        worst = [max(each, key=lambda d: d["residual"]) for each in zip(*found, strict=True)]
        return states, stacks, worst

    def _fit_block(
        self, training: _Scans, block: slice, links: Links, chain: Sequence[Point]
    ) -> tuple[Floats, list[Floats], list[Floats], list[Diagnostics]]:
        profiles = training.profiles[:, block]
        emphasis = self._emphasis(profiles)
        scales = np.sqrt((profiles**2 / emphasis).sum(axis=0)).max(axis=1)
        frozen, untrained = np.zeros_like(emphasis[0]), emphasis[:0]
        norms, weights, diagnostics, solution = [], [], [], None
        for sparsity, pull in map(self._lambdas, chain):
            thresholds, slope = _thresholds(sparsity * scales, block, *training.present.shape)
            arrays = thresholds, frozen, emphasis, training.present, links, untrained
            solution = minimise(training.spectrum, Joint(*arrays, pull, slope), solution, block)
            norms.append(np.sqrt((emphasis * solution.weights**2).sum(axis=0)))
            weights.append(solution.weights)
            diagnostics.append(solution.diagnostics)
        return scales, norms, weights, diagnostics

    def _extend(
        self, scan: _Scans, states: Sequence[State], chain: Sequence[Point]
    ) -> list[tuple[Floats, Diagnostics]]:
        """A new scan's weights. No point starts from another, as `transform` has only its own."""
        emphasis, links = self._emphasis(scan.profiles), self._link_new_scan(scan, states[0])
        regions, solved = scan.present.shape[1], []
        for state, (sparsity, pull) in zip(states, map(self._lambdas, chain), strict=True):
            limits, scans = sparsity * state["scales"], int(state["scans"][0])
            thresholds, slope = _thresholds(limits, slice(0, regions), scans, regions)
            trained = state.get("weights", emphasis[:0])
            arrays = thresholds, state["norms"], emphasis, scan.present, links, trained
            solution = minimise(scan.spectrum, Joint(*arrays, pull, slope))
            solved.append((solution.weights[0], solution.diagnostics))
        return solved

    def _transform_one(self, sample: Sample) -> tuple[Floats, Diagnostics]:
        ((weights, diagnostics),) = self._extend(_Scans.one(sample), [self.state_], [self.point])
        return _network(weights, sample), diagnostics


class SSGSR(GSR):
    """Strength- and similarity-guided `gsr`.

    Strong correlations are penalised less, and scans whose regions connect alike are drawn to
    alike weights. The fitted state holds every training scan's correlations and weights.

    Parameters
    ----------
    lambda1 : float
        Sparsity, above 0 and at most 1, which empties the network.
    lambda2 : float
        The pull between similar scans.

    Notes
    -----
    It is fitted on the training scans together; the scans may differ in length. With W^s the
    weights of scan s, the misfits of all scans are summed, and the penalty on column j is

        lambda1 m_j sum_i sqrt(sum_s (B^s_ij W^s_ij)^2) + lambda2 sum_{s<k} S_sk ||w^s_j - w^k_j||^2

        m_j = max_i sqrt(sum_s (R^s_ij / B^s_ij)^2)

    B is exp(-R^2) for each scan, and lambda2 is absolute. The first term keeps an edge in every
    scan or in none. The second is a graph Laplacian, with one graph for each region j. The
    similarity of two scans is the cosine between their columns j of R, without row j; a negative
    cosine counts as 0. S_sk is that similarity if either scan is among the other's five most
    similar, and otherwise 0. The cosine and the difference of weights run over the regions that
    both scans have.

    A held-out scan, or one given to `predict`, solves its own part of the problem with all training
    weights and m_j frozen. Its penalty on column j is

        lambda1 m_j sum_i sqrt(c_ij^2 + (B_ij w_ij)^2) + lambda2 sum_k S_k ||w_j - w^k_j||^2

    Here c_ij is the training scans' norm of that entry. The neighbours k are the scan's five most
    similar training scans, and each training scan to which it is more similar than that scan's
    fifth.

    - The result is the same whether the scan comes alone or with others, in cross-validation or
      from a saved model.
    - A region that no training scan has gets no edges.
    - In Python, `fit_transform` gives the joint solution, and `transform` takes every scan as new.
      So `fit(scans).transform(scans)` is close to `fit_transform(scans)`, but not equal to it.

    Examples
    --------
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> SSGSR(lambda1=0.1, lambda2=0.05).fit(scans[:3]).transform(scans[3:]).shape
    (1, 8, 8)
    """

    def __init__(self, lambda1: float = 0.05, lambda2: float = 0.05) -> None:
        self.lambda1 = lambda1
        self.lambda2 = lambda2

    def _lambdas(self, point: Point) -> tuple[float, float]:
        return point["lambda1"], point["lambda2"]

    def _emphasis(self, profiles: Floats) -> Floats:
        return np.exp(-2 * profiles**2)

    def _link_cohort(self, training: _Scans, blocks: list[slice]) -> tuple[list[Links], State]:
        tasks = ((training.profiles[:, block], training.present) for block in blocks)
        links, bars = zip(*run_tasks(link_cohort, tasks), strict=True)
        kept = {"profiles": training.profiles, "present": training.present}
        return list(links), kept | {"bars": np.concatenate(bars)}

    def _link_new_scan(self, scan: _Scans, state: State) -> Links:
        cohort = state["profiles"], state["present"], state["bars"]
        return link_new_scan(scan.profiles[0], scan.present[0], *cohort)


def _blocks(regions: int) -> list[slice]:
    """Blocks of about equal width; an even number of them, so that two cores finish together."""
    return batches(regions, ceil(regions / (2 * ceil(regions / (2 * WIDEST_BLOCK)))))


def _thresholds(limits: Floats, block: slice, scans: int, regions: int) -> tuple[Floats, float]:
    """Each edge's threshold, and about how much of that falls on one scan's weight."""
    thresholds = np.full((len(limits), regions), limits[:, None], np.float32)
    unseen = limits == 0  # a region that no training scan has gets no edges
    thresholds[unseen] = thresholds[:, block][:, unseen] = np.inf
    np.fill_diagonal(thresholds[:, block], np.inf)
    return thresholds, float(limits.mean() / np.sqrt(scans))


def _network(weights: Floats, sample: Sample) -> Floats:
    present = ~sample.missing
    return finish(weights if present.all() else weights[np.ix_(present, present)], sample.missing)
