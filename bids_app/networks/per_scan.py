"""Methods whose network depends on one sample alone."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np

from bids_app.networks.method import Cost, Diagnostics, GridStep, NetworkMethod, Size
from bids_app.networks.names import record_regions
from bids_app.networks.packed import PackedNetworks, edges_of
from bids_app.networks.scans import Scans
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.parameter import Point
from bids_app.records.sample import Sample

LONGEST_CHAIN = 10  # bounds the networks held at once, and what `transform` must replay
SECONDS_WORTH_SENDING = 0.001  # a quicker network takes longer to fetch from a cluster
SECONDS_PER_TASK = 0.005  # quick networks are made several at a time, to spare the threads


class PerScanMethod(NetworkMethod):
    """A subclass gives `solve`; the walk, missing regions and symmetry are handled here.

    The grid is cut into chains. A sample goes along a chain in one call of `solve`, which may
    start each point from the one before. A fitted method remembers the points that led up to its
    own and replays them, so a new sample gets the very network that the walk would give it.

    Examples
    --------
    >>> class Power(PerScanMethod):
    ...     def __init__(self, exponent=2):
    ...         self.exponent = exponent
    ...
    ...     def solve(self, sample, chain):
    ...         for point in chain:
    ...             yield np.corrcoef(sample.joined().T) ** point["exponent"], {}
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> Power(exponent=3).fit_transform(scans).shape
    (4, 8, 8)
    """

    seconds_per_network: ClassVar[float] = 0.001  # at 116 regions
    warm_starts: ClassVar[bool] = True  # if not, there is nothing to replay

    def solve(self, sample: Sample, chain: Sequence[Point]) -> Iterator[tuple[Floats, Diagnostics]]:
        """Yield the matrix over the sample's present regions at each point of the chain."""
        raise NotImplementedError

    def chains(self, grid: Sequence[Point]) -> list[list[int]]:
        """The grid's indices, in the order that they are solved."""
        starts = range(0, len(grid), LONGEST_CHAIN)
        return [list(range(len(grid)))[start : start + LONGEST_CHAIN] for start in starts]

    def fit_grid(
        self, samples: Sequence[Sample], grid: Sequence[Point], cohorts: Sequence[Indices]
    ) -> Iterator[GridStep]:
        for indices in self.chains(grid):
            chain = [grid[index] for index in indices]
            stacks, diagnostics = self._solve_all(samples, chain)
            path = np.array([list(point.values()) for point in chain], dtype=float)
            for place, index in enumerate(indices):
                before = path[: place if self.warm_starts else 0]
                state = {"path": before, "names": np.array(list(chain[0]), dtype=str)}
                fitted = self.at(grid[index], state)
                yield GridStep(0, index, stacks.pop(0), fitted, [d[place] for d in diagnostics])

    def fit(self, X: Scans | None, y: object = None) -> Self:
        """Check the parameters and note the regions; there is nothing to learn."""
        if X is not None:
            samples, names = self._training_samples(X)
            record_regions(self, samples[0].n_regions, names)
        self.state_ = {"path": np.empty((0, len(self.point))), "names": np.empty(0, dtype=str)}
        return self

    def transform_samples(self, samples: Sequence[Sample]) -> Floats:
        state = getattr(self, "state_", {"path": ()})
        path = [dict(zip(state["names"], row, strict=True)) for row in state["path"]]
        stacks, diagnostics = self._solve_all(samples, [*path, self.point])
        self._warn_unconverged(chain[-1] for chain in diagnostics)
        return stacks[-1][:]

    def cost(self, grid: Sequence[Point], size: Size) -> Cost:
        # Each point of a chain holds its edges, which are half of a network.
        held = size.samples * (max(map(len, self.chains(grid))) + 1) / 2 + 40 * size.workers
        each = self.seconds_per_network * relative_work(size.regions)
        return Cost(size.samples * len(grid) * each, 4 * held * size.regions**2)

    def _solve_all(
        self, samples: Sequence[Sample], chain: Sequence[Point]
    ) -> tuple[list[PackedNetworks], list[list[Diagnostics]]]:
        """The networks at each point, and each sample's diagnostics along the chain."""
        n_regions = samples[0].n_regions
        shape = len(samples), n_regions * (n_regions - 1) // 2
        stacks = [PackedNetworks(np.empty(shape, np.float32), n_regions) for _ in chain]
        seconds_per_sample = len(chain) * self.seconds_per_network * relative_work(n_regions)
        batch_size = int(SECONDS_PER_TASK / seconds_per_sample) + 1
        tasks = ((samples[batch], chain) for batch in batches(len(samples), batch_size))
        remote = self.seconds_per_network >= SECONDS_WORTH_SENDING
        solved_batches = run_tasks(self._solve_batch, tasks, remote=remote)
        diagnostics = []
        for row, solved in enumerate(each for batch in solved_batches for each in batch):
            for stack, (edges, _) in zip(stacks, solved, strict=True):
                stack.edges[row] = edges
            diagnostics.append([found for _, found in solved])
        return stacks, diagnostics

    def _solve_batch(
        self, samples: Sequence[Sample], chain: Sequence[Point]
    ) -> list[list[tuple[Floats, Diagnostics]]]:
        return [list(self._edges_along(sample, chain)) for sample in samples]

    def _edges_along(
        self, sample: Sample, chain: Sequence[Point]
    ) -> Iterator[tuple[Floats, Diagnostics]]:
        for matrix, diagnostics in self.solve(sample, chain):
            yield edges_of(finish(matrix, sample.missing)), diagnostics


def relative_work(regions: int) -> float:
    """The time for a network, against one of 116 regions. A tenth of that is overhead."""
    return float(0.1 + 0.9 * (regions / 116) ** 2.5)


def finish(matrix: Floats, missing: Mask) -> Floats:
    """A matrix over the present regions as a network: symmetric, hollow, NaN where missing."""
    network = ((matrix + matrix.T) / 2).astype(np.float32)
    if missing.any():
        present, network = network, np.full((len(missing),) * 2, np.nan, np.float32)
        network[np.ix_(~missing, ~missing)] = present
    np.fill_diagonal(network, 0)
    return network
