"""The table of network methods. Plain data, so that `--help` need not import scikit-learn."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from bids_app.networks import citations as cite
from bids_app.records.parameter import Parameter, Point


@dataclass(frozen=True)
class Entry:
    name: str
    location: str  # module.Class, within this package
    title: str
    citation: str
    parameters: tuple[Parameter, ...] = ()
    learns_from_cohort: bool = False
    features: str = "edges"
    select: str = "ttest+lasso"

    @property
    def class_name(self) -> str:
        return self.location.rpartition(".")[2]

    @property
    def middle(self) -> Point:
        """The middle of the default grid: the one network that the participant level exports."""
        return {p.name: p.default[(len(p.default) - 1) // 2] for p in self.parameters if p.default}

    def load(self) -> type[Any]:
        """The method's class: a `NetworkMethod`."""
        module = import_module(f"bids_app.networks.{self.location.rpartition('.')[0]}")
        method: type[Any] = getattr(module, self.class_name)
        return method


def _steps(first: float, count: int) -> tuple[float, ...]:
    return tuple(round(first * multiple, 10) for multiple in range(1, count + 1))


_SPARSITY = "sparsity, relative to the value that empties the network"
_LAMBDA = (Parameter("lambda", _SPARSITY, _steps(0.01, 10), high=1),)
_LAMBDA1 = Parameter("lambda1", _SPARSITY, _steps(0.01, 10), high=1)
_GROUPED = (_LAMBDA1, Parameter("lambda2", "group sparsity, relative", _steps(0.01, 10), high=1))
_SIMILAR = (_LAMBDA1, Parameter("lambda2", "pull between similar scans", _steps(0.01, 10)))
_LOW_RANK = (
    Parameter("lambda1", _SPARSITY, _steps(0.02, 5), high=1),
    Parameter("lambda2", "nuclear-norm penalty, relative", _steps(0.002, 5), high=1),
)
_SCRUBBED = (
    Parameter("lambda", _SPARSITY, _steps(0.02, 5), high=1),
    Parameter(
        "keep", "share of volumes kept", (0.7, 0.8, 0.9, 0.95), high=1, larger_is_stronger=False
    ),
)
_WINDOWS = (
    Parameter("window", "volumes in a window", tuple(range(50, 121, 10)), low=2, integer=True),
    Parameter("step", "volumes between windows", (2,), integer=True),
)
_CLUSTERS = Parameter(
    "clusters", "clusters of edges", _steps(100, 8), low=2, integer=True, larger_is_stronger=False
)
_LOCAL = (
    Parameter(
        "lambda",
        "weight of sparsity against low rank",
        (0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 0.99),
        high=1,
    ),
    Parameter("mu", "the solver's initial penalty", (20,)),
    Parameter("sigma", "width of the locality kernel (default: the median distance)", ()),
)
# Below these floors a singular correlation matrix leaves nothing but rounding error to invert.
_ALPHA = (
    Parameter("alpha", "sparsity", (0.02, 0.05, 0.1, 0.2, 0.4), low=1e-3, high=1, low_allowed=True),
)
_SHRINKAGE = (
    Parameter(
        "shrinkage", "shrinkage towards identity", (0.5,), low=1e-4, high=1, low_allowed=True
    ),
)

# fmt: off
METHODS = {entry.name: entry for entry in (
    Entry("logeuclid", "logeuclid.LogEuclid", "log-Euclidean correlation", cite.LOG_EUCLIDEAN,
          (Parameter("shrinkage", "shrinkage towards identity", (0.3,), high=0.99),)),
    Entry("pc", "pairwise.PC", "Pearson correlation", cite.PC),
    Entry("thofc", "pairwise.THOFC", "topographical high-order connectivity", cite.THOFC),
    Entry("ahofc", "pairwise.AHOFC", "associated high-order connectivity", cite.AHOFC),
    Entry("dhofc", "dhofc.DHOFC", "dynamic high-order connectivity", cite.DHOFC,
          (*_WINDOWS, _CLUSTERS), learns_from_cohort=True, features="clustering", select="lasso"),
    Entry("sr", "sparse.SR", "sparse representation", cite.SR, _LAMBDA),
    Entry("wsr", "sparse.WSR", "weighted sparse representation", cite.WSGR, _LAMBDA),
    Entry("sgr", "sparse.SGR", "sparse group representation", cite.WSGR, _GROUPED),
    Entry("wsgr", "sparse.WSGR", "weighted sparse group representation", cite.WSGR, _GROUPED),
    Entry("slr", "low_rank.SLR", "sparse low-rank representation", cite.SLR, _LOW_RANK),
    Entry("gsr", "group_sparse.GSR", "group sparse representation", cite.GSR, _LAMBDA,
          learns_from_cohort=True),
    Entry("ssgsr", "group_sparse.SSGSR",
          "strength- and similarity-guided group sparse representation", cite.SSGSR, _SIMILAR,
          learns_from_cohort=True),
    Entry("lslrsr", "lslrsr.LSLRSR", "locality-weighted low-rank sparse representation",
          cite.LSLRSR, _LOCAL),
    Entry("fbnss", "scrubbing.FBNSS", "self-scrubbing sparse representation", cite.FBNSS,
          _SCRUBBED),
    Entry("fbnmr", "low_rank.FBNMR", "modularity-guided representation", cite.FBNMR, _LOW_RANK),
    Entry("partial", "precision.Partial", "partial correlation (Ledoit-Wolf)", cite.PARTIAL),
    Entry("glasso", "precision.Glasso", "graphical lasso", cite.GLASSO, _ALPHA),
    Entry("tangent", "tangent.Tangent", "tangent-space embedding", cite.TANGENT, _SHRINKAGE,
          learns_from_cohort=True),
    Entry("dfcvar", "dfcvar.DFCVar", "variability of dynamic connectivity", cite.DFCVAR, _WINDOWS),
)}
# fmt: on
