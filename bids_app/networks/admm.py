"""The one solver of the sparse family: minimise 1/2 ||X - XW||^2 + penalty(W).

It is over-relaxed ADMM in Douglas-Rachford form, on R = X'X alone. A round is one matrix product
for each scan and one proximal step, all compiled and outside the GIL.

Weights are float32, laid out as scans x targets x regions: row j holds the regression of region j,
which is column j of W. Iterates have one more axis in front, with a copy of the weights for each
part of the penalty that needs a proximal step of its own.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self
from zlib import crc32

import numpy as np
from numba.extending import overload

from bids_app.networks.method import Diagnostics
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats

TOLERANCE = 3e-4  # leaves the objective within about 1e-5 of its minimum
MOST_ROUNDS = 5_000
RELAXATION = np.float32(1.8)
BALANCE = 0.9  # rounds are fewest where rho is this multiple of |subgradient| / |weights|
LEAST_RHO, MOST_RHO = 1e-6, 4.0
FIRST_LOOK = 12  # rounds before rho is first reconsidered
CHEAP_PASSES = 2  # over the first copy alone; they nearly halve the rounds of a costly second

_Ridge = tuple[Floats, Floats, int]  # eigenvectors, smoother, and the first target


class Penalty(Protocol):
    """A named tuple of arrays and numbers, with a compiled proximal step."""

    @property
    def copies(self) -> int:
        """How many copies of the weights its parts act on."""

    @property
    def slope(self) -> float:
        """Roughly its slope in one weight, which sets the first rho."""

    def prox(self, v: Floats, z: Floats, step: float) -> float:
        """Overwrite z with the minimiser of step * penalty(z) + 1/2 ||z - v||^2.

        Given only the first copy, it applies only the first part. A step may be inexact, and
        improve on the z that it finds. It returns its squared error.
        """


class Spectrum(NamedTuple):
    """Each scan's R, as its eigenvalues and (in rows) its eigenvectors."""

    values: Floats  # scans x rank
    vectors: Floats  # scans x rank x regions

    @classmethod
    def of(cls, gram: Floats) -> Self:
        values, vectors = np.linalg.eigh(gram)
        real = values > 1e-7  # the rest is rounding: band-passed series are rank-deficient
        return cls(values[None, real], np.ascontiguousarray(vectors.T[None, real], np.float32))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The spectra of single scans as one, padded with zeros to the highest rank."""
        rank, regions = max(part.vectors.shape[1:] for part in parts)
        values = np.zeros((len(parts), rank))
        vectors = np.zeros((len(parts), rank, regions), np.float32)
        for scan, part in enumerate(parts):
            values[scan, : part.values.size], vectors[scan, : part.values.size] = part
        return cls(values, vectors)

    def smoother(self, rho: float) -> Floats:
        """Each scan's R (R + rho I)^-1; at a low rank, only what follows `vectors.mT` in it."""
        shares = (self.values / (self.values + rho)).astype(np.float32)
        scaled: Floats = shares[:, :, None] * self.vectors
        _, rank, regions = scaled.shape
        return scaled if 2 * rank < regions else self.vectors.mT @ scaled


@dataclass(frozen=True, eq=False)
class Solution:
    """The weights, how near to optimal they are, and all that a warm start needs."""

    v: Floats  # z plus the penalty's subgradient over rho
    z: Floats
    rho: float
    slope: float
    rounds: int
    residual: float

    def continued(self, before: "Solution", slope: float) -> "Solution":
        """A guess at the solution for this slope, in line with this one and the one `before`.

        It looks no further ahead than the last step, and not at all where the path turns back.
        """
        last_step = self.slope - before.slope
        ahead = min((slope - self.slope) / last_step, 1) if last_step else 0
        if ahead <= 0:
            return self
        z = self.z + ahead * (self.z - before.z)
        subgradient = (1 + ahead) * self.rho * (self.v - self.z)
        subgradient -= ahead * before.rho * (before.v - before.z)
        rho = self.rho * slope / self.slope
        return replace(self, v=z + subgradient / rho, z=z, rho=rho, slope=slope)

    @property
    def weights(self) -> Floats:
        return np.asarray(self.z[0])

    @property
    def diagnostics(self) -> Diagnostics:
        converged = self.residual <= TOLERANCE
        return {"converged": converged, "rounds": self.rounds, "residual": self.residual}


def minimise(
    spectrum: Spectrum,
    penalty: Penalty,
    start: Solution | None = None,
    targets: slice = slice(None),
) -> Solution:
    """Regress the `targets` on all regions, starting from the solution of a nearby problem.

    It stops when the primal and dual residuals are both under `TOLERANCE`, relative to the
    weights and to the subgradient. Both are zero only at a minimum.
    """
    scans, _, regions = spectrum.vectors.shape
    first, last, _ = targets.indices(regions)
    slope = max(penalty.slope, LEAST_RHO)
    if start is None:
        v = np.zeros((penalty.copies, scans, last - first, regions), np.float32)
        z, rho = v.copy(), 12 * slope
    else:  # rho follows the penalty, so that v stays about where it was
        v, z, rho = start.v.copy(), start.z.copy(), start.rho * slope / start.slope
    rho = min(max(rho, LEAST_RHO), MOST_RHO)

    iterate = _compiled(type(penalty))
    rounds, residual = 0, np.inf
    while rounds < MOST_ROUNDS and residual > TOLERANCE:
        # Stretches double in length: ADMM is sure to converge if rho changes only a few times.
        most = min(max(rounds, FIRST_LOOK), MOST_ROUNDS - rounds)
        ridge = spectrum.vectors, spectrum.smoother(rho * penalty.copies), first
        done, residual, ratio = iterate(ridge, penalty, v, z, 1 / rho, most, TOLERANCE)
        rounds += done
        balanced = min(max(BALANCE * rho * ratio, LEAST_RHO), MOST_RHO)
        if not 0.8 < balanced / rho < 1.25:
            v, rho = z + (v - z) * (rho / balanced), balanced
    return Solution(v, z, rho, slope, rounds, residual)


def minimise_each(spectrum: Spectrum, penalties: Iterable[Penalty]) -> Iterator[Solution]:
    """Follow a path of penalties. Extrapolating each start saves about a quarter of the rounds."""
    before = latest = None
    for penalty in penalties:
        start = latest
        if before and latest:
            start = latest.continued(before, max(float(penalty.slope), LEAST_RHO))
        before = latest
        latest = minimise(spectrum, penalty, start)
        yield latest


def _prox(penalty: Penalty, v: Floats, z: Floats, step: float) -> float:
    return penalty.prox(v, z, step)


@overload(_prox)  # type: ignore[untyped-decorator]
def _compiled_prox(penalty: Any, v: Any, z: Any, step: Any) -> Any:
    """Compiled code cannot call a tuple's methods, so the method is looked up as it compiles."""
    method = penalty.instance_class.prox

    def call(penalty: Any, v: Any, z: Any, step: Any) -> Any:
        return method(penalty, v, z, step)

    return call


@cache
def _compiled(kind: type) -> Callable[..., tuple[int, float, float]]:
    """The loop, for one kind of penalty."""
    edition = crc32(Path(getfile(kind)).read_bytes())

    @kernel
    def iterate(
        ridge: _Ridge,
        penalty: Penalty,
        v: Floats,
        z: Floats,
        step: float,
        most: int,
        tolerance: float,
    ) -> tuple[int, float, float]:
        # numba's cache sees a change in this file or in a closure, but not in the penalty's file.
        _ = edition
        rounds, residual, ratio = 0, np.inf, 1.0
        error = _prox(penalty, v, z, step)
        while rounds < most and residual > tolerance:
            for _ in range(CHEAP_PASSES if len(v) > 1 else 0):
                _regress(ridge, v, z, len(v[:1]))
                _prox(penalty, v[:1], z[:1], step)
            apart, weights, subgradient = _regress(ridge, v, z, len(v))
            residual = np.sqrt((apart + error) / min(weights, subgradient))
            ratio = np.sqrt(subgradient / weights)
            error = _prox(penalty, v, z, step)
            rounds += 1
        return rounds, residual, ratio

    return iterate


@kernel
def _regress(ridge: _Ridge, v: Floats, z: Floats, moving: int) -> tuple[float, float, float]:
    """Find the ridge regression w about 2z - v, and move the first copies of v by w - z.

    Returns the squared norms of w - z, of z and of v - z.
    """
    (vectors, smoother, first), (copies, scans, targets, regions) = ridge, v.shape
    size, share = targets * regions, np.float32(1 / copies)
    centre, fit = np.empty(size, np.float32), np.empty(size, np.float32)
    apart, weights, subgradient = 0.0, 0.0, 0.0
    for scan in range(scans):
        for i in range(size):
            centre[i] = 0
        for copy in range(copies):
            vs, zs = v[copy, scan].reshape(size), z[copy, scan].reshape(size)
            for i in range(size):
                centre[i] += share * (zs[i] + zs[i] - vs[i])
        for j in range(targets):  # w = centre - (centre - I) smoother
            centre[j * regions + first + j] -= 1
        rows = centre.reshape(targets, regions)
        if smoother.shape[1] < regions:
            rows = np.dot(rows, vectors[scan].T)
        np.dot(rows, smoother[scan], fit.reshape(targets, regions))
        for j in range(targets):
            centre[j * regions + first + j] += 1
        for copy in range(moving):
            vs, zs = v[copy, scan].reshape(size), z[copy, scan].reshape(size)
            dd = zz = uu = np.float32(0)
            for i in range(size):
                d, u = centre[i] - fit[i] - zs[i], vs[i] - zs[i]
                dd, zz, uu = dd + d * d, zz + zs[i] * zs[i], uu + u * u
                vs[i] += RELAXATION * d
            apart += float(dd)
            weights += float(zz)
            subgradient += float(uu)
    floor = 1e-3 * scans * targets  # an empty network has no size to be relative to
    return apart, max(weights, floor), max(subgradient, 1e-3 * floor)
