"""Region series to networks. Each method is a scikit-learn transformer, loaded when first named."""

from typing import Any

from bids_app.networks.catalogue import METHODS

_BY_CLASS = {entry.class_name: entry for entry in METHODS.values()}
__all__ = ["METHODS", *_BY_CLASS]


def __getattr__(name: str) -> Any:
    if name not in _BY_CLASS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _BY_CLASS[name].load()


def __dir__() -> list[str]:
    """Lets a notebook complete the names of methods that are not loaded yet."""
    return sorted({*globals(), *__all__})
