"""The names of regions and nodes, as DataFrames give them and scikit-learn asks for them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from bids_app.errors import DataError
from bids_app.records.arrays import AnyArray, Floats, Indices


class NamedNetworks(np.ndarray[Any, Any]):
    """An array of networks that tells the next step of a pipeline what its nodes are called.

    scikit-learn passes names from step to step in DataFrames, which cannot have three dimensions.
    An array made from this one has no names, since its nodes may be in another order.
    """

    node_names: list[str] | None = None

    def __reduce__(self) -> tuple[Callable[..., Floats], tuple[Floats, list[str] | None]]:
        return with_node_names, (np.asarray(self), self.node_names)


def with_node_names(networks: Floats, names: list[str] | None) -> Floats:
    if names is None:
        return networks
    named = networks.view(NamedNetworks)
    named.node_names = names
    return named


def column_names(table: object) -> list[str] | None:
    """A DataFrame's columns, as text. None for an array."""
    if hasattr(table, "columns"):
        return [str(column) for column in table.columns]
    return None


def first_names(tables: Sequence[object]) -> list[str] | None:
    """The columns of the first DataFrame that does not have the default ones: 0, 1, 2, ..."""
    for table in tables:
        columns = list(getattr(table, "columns", []))
        if columns != list(range(len(columns))):
            return column_names(table)
    return None


def region_order(columns: list[str], expected: list[str], subject: str) -> Indices:
    """Where each expected region is among the columns. `subject` begins the error message."""
    if columns == expected:
        return np.arange(len(columns))
    position = {name: index for index, name in enumerate(columns)}
    absent = [name for name in expected if name not in position]
    unexpected = [name for name in columns if name not in expected]
    if absent and unexpected:
        difference = f"has the region '{unexpected[0]}' where '{absent[0]}' is expected"
    elif absent:
        difference = f"lacks the region '{absent[0]}'"
    elif unexpected:
        difference = f"has the unexpected region '{unexpected[0]}'"
    elif repeated := [name for name in columns if columns.count(name) + expected.count(name) > 2]:
        difference = f"cannot be matched by name, because several regions are named '{repeated[0]}'"
    else:
        return np.array([position[name] for name in expected])
    raise DataError(
        f"{subject} {difference}. Use the same regions throughout, in fitting and afterwards."
    )


def record_regions(estimator: Any, count: int, names: list[str] | None) -> None:
    """Set `n_features_in_` and `feature_names_in_`, and forget the names of an earlier fit."""
    estimator.n_features_in_ = count
    if names is not None:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    elif hasattr(estimator, "feature_names_in_"):
        del estimator.feature_names_in_


def fitted_names(estimator: Any) -> list[str] | None:
    """The names of the regions that it was fitted on, if they had any."""
    if hasattr(estimator, "feature_names_in_"):
        return list(estimator.feature_names_in_)
    return None


def input_names(
    estimator: Any, count: int | None, input_features: Sequence[str] | AnyArray | None
) -> list[str]:
    """The regions' names for `get_feature_names_out`: those given, those fitted, or "1", "2", ...

    `count` is the number of regions that it was fitted on, or None before a fit.
    """
    fitted = fitted_names(estimator)
    if input_features is None:
        if count is None:
            raise NotFittedError(
                f"This {type(estimator).__name__} cannot name its output before it has seen the "
                "regions. Call `fit` first."
            )
        return fitted or [str(number) for number in range(1, count + 1)]
    given = [str(name) for name in input_features]
    if fitted not in (None, given):
        raise DataError("input_features is not equal to feature_names_in_, the regions of `fit`.")
    if count not in (None, len(given)):
        raise DataError(
            f"input_features should have length equal to the number of regions ({count}), "
            f"but has {len(given)} names."
        )
    return given
