"""Functional brain networks and their cross-validated classification.

The code lives in `bids_app`. Each name is loaded when first used, so that importing is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bids_app import __version__

if TYPE_CHECKING:
    from bids_app import networks
    from bids_app.errors import UserError
    from bids_app.evaluation.analysis import Analysis
    from bids_app.evaluation.estimators import NetworkClassifier, NetworkRegressor
    from bids_app.evaluation.experiment import cross_validate, evaluate, fit
    from bids_app.evaluation.external import validate
    from bids_app.evaluation.features import Features
    from bids_app.evaluation.model import Model
    from bids_app.evaluation.outcome import Evaluation
    from bids_app.evaluation.study import Study
    from bids_app.records.sample import Sample
    from bids_app.report import plots
    from bids_app.simulate.cohort import simulate_cohort
    from bids_app.workflows.read_study import read_study

__all__ = [
    "Analysis",
    "Evaluation",
    "Features",
    "Model",
    "NetworkClassifier",
    "NetworkRegressor",
    "Sample",
    "Study",
    "UserError",
    "__version__",
    "cross_validate",
    "evaluate",
    "fit",
    "networks",
    "plots",
    "read_study",
    "simulate_cohort",
    "validate",
]
_MODULES = {  # the others are in bids_app.evaluation
    "Sample": "records.sample",
    "UserError": "errors",
    "read_study": "workflows.read_study",
    "simulate_cohort": "simulate.cohort",
}


def __getattr__(name: str) -> Any:
    if name in ("networks", "plots"):
        return import_module(f"{__name__}.{name}")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"bids_app.{_MODULES.get(name, 'evaluation')}"), name)


def __dir__() -> list[str]:
    return __all__
