"""Sparse representation: each region regressed on the others, under a lasso or a group lasso."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from bids_app.errors import DataError
from bids_app.networks.admm import Penalty, Spectrum, minimise_each
from bids_app.networks.method import Diagnostics
from bids_app.networks.penalties import Lasso, SparseGroup, hollow
from bids_app.networks.per_scan import PerScanMethod
from bids_app.records.arrays import Floats
from bids_app.records.parameter import Point
from bids_app.records.sample import Sample

WIDTH = 0.2  # of the Gaussian that turns a correlation into a weight, as in BrainNetClass
BINS = 100


def regressors(sample: Sample) -> Floats:
    """The sample's X: its present regions, centred and of unit length."""
    if (present := int((~sample.missing).sum())) < 2:
        raise DataError(
            f"A network needs at least 2 regions with a signal, but a sample has {present}: "
            "the others are constant or not finite. Leave that sample out."
        )
    return sample.joined()


def strengths(gram: Floats) -> Floats:
    """abs(R), with a zero diagonal."""
    sizes: Floats = np.abs(gram)
    np.fill_diagonal(sizes, 0)
    return sizes


def lasso(thresholds: Floats) -> Lasso:
    """The penalty with these thresholds: one for each weight, or (a column) each target."""
    return Lasso(hollow(thresholds, len(thresholds)), float(thresholds.mean()))


class Representation(PerScanMethod):
    """A convex method. A subclass gives its penalties, and each is solved from the one before.

    Notes
    -----
    X is volumes x regions, with each column centred and scaled to unit length, so R = X'X is the
    Pearson matrix. Each sparse method minimises

        1/2 ||X - XW||^2 + penalty(W),    with diag(W) = 0

    and returns (W + W')/2. Column w_j of W is the regression of region j. Below, `*` is the
    entry-wise product, (x)+ is max(x, 0), and maxima and sums run over off-diagonal entries.

    - Lambdas are relative to the data, so one grid suits any scanner and scan length. In `sr`,
      `wsr` and `gsr`, 1 is the least value that empties the network.
    - A region that is missing from a scan is left out of that scan's problem, and its edges are
      n/a.
    - Series may be rank-deficient, as band-passed ones are, and may have fewer volumes than
      regions.

    One solver, over-relaxed ADMM in single precision, serves all the sparse methods. It stops when
    its primal and dual residuals are under 3e-4, relative to the weights and to the penalty's
    subgradient. Both are zero only at a minimum.

    On the default grids that leaves the objective within 1e-4 of its minimum, relatively. With
    rank-deficient series and a lambda of 1e-4 or less, the gap can reach 1e-3. Such series also
    leave the objective nearly flat in some directions, so single weights may differ from an exact
    solver's by a few hundredths.

    Its diagnostics are:

    - `converged`: False if the solver stopped at its limit of 5,000 rounds, or `fbnss` or `fbnmr`
      at 100 steps.
    - `residual`: the final residual; for training scans of `gsr` and `ssgsr`, the worst in the
      joint fit.
    - `rounds`: rounds of ADMM.
    - `steps`: `fbnss` and `fbnmr` only: convex problems solved.

    The default grids take tens of rounds for each convex problem. An `ssgsr.lambda2` of 1 or more,
    or an `slr.lambda2` of 0.1, can take hundreds or thousands.

    Grid points are solved in chains of up to ten, each starting from those before. A fitted
    per-scan method replays its chain for a new scan, and so gives the very network that
    cross-validation used. A point solved as part of another grid agrees with it to the solver's
    tolerance.
    """

    def penalties(
        self, sizes: Floats, largest_eigenvalue: float, chain: Sequence[Point]
    ) -> Iterator[Penalty]:
        """The penalty at each point, given abs(R) with a zero diagonal."""
        raise NotImplementedError

    def solve(self, sample: Sample, chain: Sequence[Point]) -> Iterator[tuple[Floats, Diagnostics]]:
        series = regressors(sample)
        gram = series.T @ series
        spectrum = Spectrum.of(gram)
        penalties = self.penalties(strengths(gram), float(spectrum.values.max()), chain)
        for solution in minimise_each(spectrum, penalties):
            yield solution.weights[0].T, solution.diagnostics


class SR(Representation):
    """Sparse representation: a lasso for each region.

    Parameters
    ----------
    lambda_ : float
        Sparsity, above 0 and at most 1, which empties the network.

    Notes
    -----
    The penalty on column j is

        lambda m_j ||w_j||_1,    m_j = max_i abs(R_ij)

    Examples
    --------
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> SR(lambda_=0.1).fit_transform(scans).shape
    (4, 8, 8)
    """

    seconds_per_network = 0.002

    def __init__(self, lambda_: float = 0.05) -> None:
        self.lambda_ = lambda_

    def penalties(
        self, sizes: Floats, largest_eigenvalue: float, chain: Sequence[Point]
    ) -> Iterator[Penalty]:
        weights = self._weights(sizes)
        emptying = weights * (sizes / weights).max(axis=1, keepdims=True)
        return (lasso(point["lambda"] * emptying) for point in chain)

    def _weights(self, sizes: Floats) -> Floats:
        return np.ones((len(sizes), 1))


class WSR(SR):
    """Weighted sparse representation: strongly correlated regions are penalised less.

    Parameters
    ----------
    lambda_ : float
        Sparsity, above 0 and at most 1, which empties the network.

    Notes
    -----
    The penalty on column j is

        lambda m_j ||c_j * w_j||_1,    C = exp(-R^2 / 0.2),    m_j = max_i abs(R_ij) / C_ij

    Examples
    --------
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> WSR(lambda_=0.1).fit_transform(scans).shape
    (4, 8, 8)
    """

    def _weights(self, sizes: Floats) -> Floats:
        return np.asarray(np.exp(-(sizes**2) / WIDTH))


class SGR(Representation):
    """Sparse group representation: edges of like correlation are kept or dropped together.

    Parameters
    ----------
    lambda1, lambda2 : float
        Sparsity of edges and of groups, relative to the values that empty the network.

    Notes
    -----
    The entries are put in 100 bins of equal width, from the least abs(R) to the greatest. Each bin
    g that is not empty is a group, with mean abs(R) E_g. The penalty of `sgr` is

        a ||W||_1 + b sum_g d_g ||W_g||_2

        d_g = exp(-E_g^2 / 0.2)
        a   = lambda1 max abs(R)
        b   = lambda2 max_g ||(abs(R_g) - a)+||_2 / d_g

    Examples
    --------
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> SGR(lambda1=0.1, lambda2=0.05).fit_transform(scans).shape
    (4, 8, 8)
    """

    seconds_per_network = 0.0017

    def __init__(self, lambda1: float = 0.05, lambda2: float = 0.05) -> None:
        self.lambda1 = lambda1
        self.lambda2 = lambda2

    def penalties(
        self, sizes: Floats, largest_eigenvalue: float, chain: Sequence[Point]
    ) -> Iterator[Penalty]:
        bins = _Bins(sizes)
        costs = np.exp(-(bins.means**2) / WIDTH)
        for lambda1, points in groupby(chain, itemgetter("lambda1")):
            threshold = lambda1 * sizes.max()
            emptying = (bins.norms(np.maximum(bins.sizes - threshold, 0)) / costs).max()
            for point in points:
                yield bins.penalty(threshold, point["lambda2"] * emptying * costs)


class WSGR(SGR):
    """Weighted sparse group representation: `sgr`, with weights in the lasso too.

    Parameters
    ----------
    lambda1, lambda2 : float
        Sparsity of edges and of groups, relative to the values that empty the network.

    Notes
    -----
    With the groups of `sgr`, the penalty is

        m (lambda1 ||C * W||_1 + lambda2 sum_g d_g ||W_g||_2)

        C = exp(-R^2 / s),  d_g = exp(-E_g^2 / s),  s = the root mean square of R

    where m is the least number with ||(abs(R_g) - m (lambda1 / lambda2) C_g)+||_2 <= m d_g in every
    bin.

    Examples
    --------
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> WSGR(lambda1=0.1, lambda2=0.05).fit_transform(scans).shape
    (4, 8, 8)
    """

    def penalties(
        self, sizes: Floats, largest_eigenvalue: float, chain: Sequence[Point]
    ) -> Iterator[Penalty]:
        bins = _Bins(sizes)
        width = max(float(np.sqrt(np.mean(bins.sizes**2))), 1e-12)
        weights, costs = np.exp(-(sizes**2) / width), np.exp(-(bins.means**2) / width)
        binned = weights.ravel()[bins.members]
        for point in chain:
            scale = bins.emptying_scale(point["lambda1"] / point["lambda2"] * binned, costs)
            yield bins.penalty(scale * point["lambda1"] * weights, scale * point["lambda2"] * costs)


class _Bins:
    """The off-diagonal entries, in bins of equal width in abs(R). Empty bins are skipped."""

    def __init__(self, sizes: Floats) -> None:
        self.regions = len(sizes)
        entries = np.flatnonzero(~np.eye(self.regions, dtype=bool))
        values = sizes.ravel()[entries]
        scaled = (values - values.min()) / (np.ptp(values) or 1)
        numbers = np.minimum(scaled * BINS, BINS - 1).astype(np.uint8)
        counts = np.bincount(numbers)
        self.counts = counts[counts > 0]
        self.starts = np.cumsum(self.counts) - self.counts
        self.bounds = np.append(self.starts, len(entries)).astype(np.uint32)
        self.members = entries[np.argsort(numbers, kind="stable")].astype(np.uint32)
        self.groups = np.zeros(sizes.size, np.uint8)
        self.groups[self.members] = np.repeat(np.arange(len(self.counts)), self.counts)
        self.sizes = sizes.ravel()[self.members]
        self.means = self.sums(self.sizes) / self.counts

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def norms(self, values: Floats) -> Floats:
        return np.sqrt(self.sums(values**2))

    def emptying_scale(self, weights: Floats, costs: Floats) -> float:
        """The least m with ||(sizes - m weights)+|| <= m cost in every bin.

        Each bin's excess is convex and falls with m, so Newton's steps rise to the last root.
        """
        scale, rise = 0.0, np.inf
        while rise > 1e-7 * scale:
            over = np.maximum(self.sizes - scale * weights, 0)
            norms = self.norms(over)
            fall = self.sums(over * weights) / np.maximum(norms, 1e-300) + costs
            rise = float(((norms - scale * costs) / fall).max())
            scale += rise
        return scale

    def penalty(self, thresholds: Floats | float, costs: Floats) -> SparseGroup:
        slope = np.mean(thresholds) + costs @ np.sqrt(self.counts) / len(self.members)
        limits = hollow(thresholds, self.regions)
        return SparseGroup(limits, costs, self.groups, self.members, self.bounds, float(slope))
