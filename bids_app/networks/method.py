"""What every network method offers: a scikit-learn transformer that can also walk a grid."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from keyword import iskeyword
from math import inf
from numbers import Integral, Real
from typing import Any, Protocol, Self, TypedDict

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bids_app.errors import DataError
from bids_app.networks.catalogue import METHODS, Entry
from bids_app.networks.names import fitted_names, input_names, record_regions, with_node_names
from bids_app.networks.scans import Scans, as_list
from bids_app.networks.scans import as_samples as as_samples
from bids_app.networks.scans import region_names as region_names
from bids_app.records.arrays import AnyArray, Floats, Indices
from bids_app.records.parameter import Parameter, Point
from bids_app.records.sample import Sample

log = logging.getLogger(__name__)


class Diagnostics(TypedDict, total=False):
    """What a solver reports about one network. It is written to the network's sidecar."""

    converged: bool  # False where it stopped short
    rounds: int
    steps: int  # of an outer loop round the solver
    residual: float
    gap: float  # between the primal and the dual objective
    shrinkage: float
    restarted_regions: int
    dropped_volumes: list[list[int]]  # for each run


class Networks(Protocol):
    """A stack of networks: an array, or an object that works a slice out when it is asked for."""

    def __len__(self) -> int: ...
    def __getitem__(self, samples: slice, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class GridStep:
    """Every sample's network at one grid point, given one training cohort."""

    cohort: int
    point: int
    networks: Networks  # symmetric, with a zero diagonal; NaN on the edges of missing regions
    method: "NetworkMethod"  # fitted: its `transform` gives a held-out sample this same network
    diagnostics: Sequence[Diagnostics] = field(default=())  # one for each sample, or none


@dataclass(frozen=True)
class Cost:
    """A rough forecast: CPU seconds, and peak bytes beyond the series themselves."""

    seconds: float
    memory: float
    serial: float = 0  # further seconds, which the workers cannot share


@dataclass(frozen=True)
class Size:
    """How large a job is."""

    samples: int
    regions: int
    volumes: int  # of a typical sample
    cohorts: int = 1
    workers: int = 1


class NetworkMethod(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Samples (or volumes x regions arrays) in, samples x nodes x nodes out.

    Constructor arguments are the catalogue's parameters (`lambda` is spelt `lambda_`). What is
    fitted goes in the one dictionary `state_`, as arrays, so that a model can be saved.

    Attributes
    ----------
    n_features_in_ : int
        The number of regions seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `fit` was given DataFrames.

    Notes
    -----
    The scans come in a list, tuple, array or Series, and may differ in length. The columns of
    DataFrames are matched by name, and those of arrays by position. A method that does not learn
    from a cohort can `transform` without a fit.

    X is volumes x regions. Each run is z-scored over time, the runs are joined, and the columns are
    scaled to unit length. So R = X'X is the Pearson matrix, and the scanner's units change nothing.

    A network is made symmetric as (W + W')/2 and has a zero diagonal. A region that is constant or
    not finite in a scan is missing: it is left out of that scan's problem, and its edges are `n/a`.
    In `partial`, `glasso`, `dhofc`, `lslrsr` and the sparse methods, that also shifts its other
    edges. An iterative solver says whether it converged, and networks that did not are counted and
    shown.
    """

    state_: dict[str, AnyArray]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Stop scikit-learn from putting the networks in a DataFrame, which cannot hold them."""
        super().__init_subclass__(**{**kwargs, "auto_wrap_output_keys": None})

    def fit_grid(
        self, samples: Sequence[Sample], grid: Sequence[Point], cohorts: Sequence[Indices]
    ) -> Iterator[GridStep]:
        """Yield a step for each cohort and grid point, in whichever order is cheapest.

        A cohort lists the samples that may be learned from; all others are transformed as new.
        Of cohorts that are `alike`, just one is given. A cohort gets no step at a point where
        its own samples raise an `objection`.
        """
        raise NotImplementedError

    def alike(
        self, samples: Sequence[Sample], grid: Sequence[Point], cohorts: Sequence[Indices]
    ) -> list[list[int]]:
        """The cohorts' numbers, grouped so that those of a group give the same networks."""
        numbers = list(range(len(cohorts)))
        return [[number] for number in numbers] if self.entry.learns_from_cohort else [numbers]

    def transform_samples(self, samples: Sequence[Sample]) -> Floats:
        """The networks of new samples, which `transform` has checked."""
        raise NotImplementedError

    def cost(self, grid: Sequence[Point], size: Size) -> Cost:
        """What `fit_grid` will take."""
        raise NotImplementedError

    def objection(self, samples: Sequence[Sample], point: Point) -> str | None:
        """Why this grid point cannot serve these samples, if it cannot."""
        return None

    def for_regions(self, modules: Sequence[str] | None) -> Self:
        """This method, told the atlas's module of each region, should it need them."""
        return self

    def node_edges(self) -> Indices | None:
        """Where nodes are not regions: the node of each edge, in `numpy.triu_indices` order."""
        return None

    def fit(self, X: Scans, y: object = None) -> Self:
        """Learn from these scans. `y` is ignored."""
        self._learn(X)
        return self

    def fit_transform(self, X: Scans, y: object = None) -> Floats:
        """Learn from these scans, and give their networks. `y` is ignored."""
        networks = self._learn(X)[:]
        return with_node_names(networks, self._node_names(fitted_names(self)))

    def transform(self, X: Scans) -> Floats:
        """The scans' networks: samples x nodes x nodes, in float32."""
        check_is_fitted(self)
        scans = as_list(X)
        names = fitted_names(self)
        samples = as_samples(scans, self._fitted_regions(), names)
        networks = self.transform_samples(samples)
        return with_node_names(networks, self._node_names(names or region_names(scans)))

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> AnyArray:
        """The names of the nodes, given those of the regions."""
        regions = input_names(self, self._fitted_regions(), input_features)
        return np.array(self._node_names(regions), dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accepted so that a pipeline can be set to give DataFrames. Networks stay an array."""
        return self

    def _node_names(self, regions: list[str] | None) -> list[str] | None:
        return regions

    def _fitted_regions(self) -> int | None:
        """How many regions new scans must have.

        A copy made by `at` has only its state, so a method that learns reads the number there.
        """
        return getattr(self, "n_features_in_", None)

    def _training_samples(self, X: Scans) -> tuple[list[Sample], list[str] | None]:
        """The samples, checked to suit the parameters, and the names of their regions."""
        scans = as_list(X)
        samples = as_samples(scans)
        if reason := self.objection(samples, self.point):
            raise DataError(reason)
        return samples, region_names(scans)

    def _learn(self, X: Scans) -> Networks:
        samples, names = self._training_samples(X)
        (step,) = self.fit_grid(samples, [self.point], [np.arange(len(samples))])
        self._warn_unconverged(step.diagnostics)
        self.state_ = step.method.state_
        record_regions(self, samples[0].n_regions, names)
        return step.networks

    def _warn_unconverged(self, diagnostics: Iterable[Diagnostics]) -> None:
        """For callers that get the networks alone."""
        if count := count_unconverged(diagnostics):
            name = self.entry.name
            log.warning("%d of %s's networks did not converge, and may be inexact.", count, name)

    @property
    def entry(self) -> Entry:
        """Its line in the catalogue, or for a class that has none, one made from its arguments."""
        listed = {f"bids_app.networks.{entry.location}": entry for entry in METHODS.values()}
        own, *inherited = (listed.get(f"{c.__module__}.{c.__name__}") for c in type(self).__mro__)
        if own:
            return own
        name = type(self).__name__
        base = next(filter(None, inherited), Entry(name.lower(), name, name, ""))
        known = {_argument(parameter.name): parameter for parameter in base.parameters}
        parameters = [
            known.get(key) or _unbounded(key, value)
            for key, value in self.get_params(deep=False).items()
            if key in known or (isinstance(value, Real) and not isinstance(value, bool))
        ]
        return replace(base, parameters=tuple(parameters))

    @property
    def point(self) -> Point:
        """The parameters that are set, checked against their ranges."""
        entry = self.entry
        return {
            parameter.name: parameter.check(entry.name, value)
            for parameter in entry.parameters
            if (value := getattr(self, _argument(parameter.name))) is not None
        }

    def at(self, point: Point, state: dict[str, AnyArray]) -> Self:
        """A fitted copy with these parameters. Also how a saved method is restored."""
        copy: Self = clone(self).set_params(**{_argument(k): v for k, v in point.items()})
        copy.state_ = state
        return copy

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "state_") or not self.entry.learns_from_cohort

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.entry.learns_from_cohort
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def count_unconverged(diagnostics: Iterable[Diagnostics]) -> int:
    return sum(not each.get("converged", True) for each in diagnostics)


def _argument(name: str) -> str:
    return f"{name}_" if iskeyword(name) else name


def _unbounded(argument: str, value: float) -> Parameter:
    name = argument[:-1] if argument.endswith("_") and iskeyword(argument[:-1]) else argument
    return Parameter(name, "", (value,), low=-inf, integer=isinstance(value, Integral))
