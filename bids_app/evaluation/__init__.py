"""Networks to features, nested cross-validation and result tables. Names load when first used."""

from importlib import import_module
from typing import Any

_MODULES = {
    "Analysis": "analysis",
    "Evaluation": "outcome",
    "Features": "features",
    "Model": "model",
    "NetworkClassifier": "estimators",
    "NetworkRegressor": "estimators",
    "Study": "study",
    "cross_validate": "experiment",
    "evaluate": "experiment",
    "fit": "experiment",
    "validate": "external",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
