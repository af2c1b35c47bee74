"""scikit-learn's own estimator checks, for estimators whose X is a list of scans.

    @parametrize_with_checks([PC(), Tangent()])
    def test_scikit_learns_checks(check):
        check()

The checks make tables of samples x features, and skip an estimator that takes anything else. So
they are given a subclass that turns each row of a table into a scan, and changes nothing else.
"""

import zlib
from functools import cache, partial, wraps
from numbers import Number
from unittest import SkipTest

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils import estimator_checks

VOLUMES = 40
# A table may have two columns, too few for a network, so every scan gets these regions as well.
EXTRA_REGIONS = ["hub", "extra 1", "extra 2", "extra 3", "extra 4"]

CANNOT_APPLY = {
    "check_n_features_in_after_fitting": "Its message must count the columns of a table.",
    "check_estimators_empty_data_messages": "Its message must give the shape of a table.",
    "check_fit2d_1feature": "A table of one column still becomes scans of several regions.",
    "check_array_api_input": "It needs SciPy's array API mode, which no estimator here claims.",
    "check_dataframe_column_names_consistency": (
        "It wants columns in another order to be refused, but regions are matched by name."
    ),
}
# These want a DataFrame out, which cannot hold samples x nodes x nodes.
NEED_A_TABLE_OUT = {"check_set_output_transform_pandas", "check_global_output_transform_pandas"}
# These assert nothing about an estimator that lacks one of the attributes.
NEED_ATTRIBUTES = {
    "check_estimators_unfitted": ["predict"],
    "check_decision_proba_consistency": ["decision_function", "predict_proba"],
    "check_estimators_partial_fit_n_features": ["partial_fit"],
    "check_transformer_n_iter": ["max_iter"],
    "check_non_transformer_estimators_n_iter": ["max_iter"],
}
# These run on the estimator itself.
NEED_NO_DATA = {
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_get_feature_names_out_error",
    "check_get_params_invariance",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_set_params",
    "check_valid_tag_types",
}
# scikit-learn runs these on its own estimators, but leaves them out of `check_estimator`.
FURTHER_CHECKS = ["check_inplace_ensure_writeable", "check_dataframe_column_names_consistency"]
FURTHER_TRANSFORMER_CHECKS = [
    "check_get_feature_names_out_error",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
    "check_set_output_transform",
    *sorted(NEED_A_TABLE_OUT),
]
METHODS_THAT_TAKE_X = [
    "fit",
    "fit_transform",
    "transform",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score",
]


def parametrize_with_checks(estimators, *, takes_networks=False):
    """Give a test one `check` to call for each estimator and each check that applies to it."""
    cases = [
        pytest.param(check, id=f"{estimator!r}-{name}")
        for estimator in estimators
        for name, check in checks_for(estimator, takes_networks=takes_networks)
    ]
    return pytest.mark.parametrize("check", cases)


def checks_for(estimator, *, takes_networks=False):
    """Yield the name of each check that applies, and a function that runs it.

    With `takes_networks`, the estimator gets each scan's correlations in place of the scan.
    """
    subclass = _subclass_for_tables(type(estimator), takes_networks)
    adapted = subclass(**clone(estimator).get_params(deep=False))
    checks = [check for _, check in estimator_checks.estimator_checks_generator(adapted)]
    further = list(FURTHER_CHECKS)
    if hasattr(estimator, "transform"):
        further += FURTHER_TRANSFORMER_CHECKS
    checks += [partial(getattr(estimator_checks, name), subclass.__name__) for name in further]
    for check in checks:
        name = _name_of(check)
        if name in CANNOT_APPLY or (name in NEED_A_TABLE_OUT and not takes_networks):
            continue
        if not all(hasattr(estimator, needed) for needed in NEED_ATTRIBUTES.get(name, [])):
            continue
        if name in NEED_NO_DATA:
            yield name, partial(check, estimator)
        else:
            yield name, partial(_run_with_data, check, adapted)


def scan_of(row):
    """Volumes x regions, in which region i correlates with the hub as strongly as row[i] says.

    The same row always gives the same scan. A value that is not finite makes its region missing.
    """
    shape = VOLUMES, len(row) + len(EXTRA_REGIONS)
    shared = np.random.default_rng(0).normal(size=shape)
    seed = zlib.crc32(row.astype(np.float32).tobytes())
    scan = shared + 0.2 * np.random.default_rng(seed).normal(size=shape)
    hub = scan[:, len(row)]
    scan[:, : len(row)] += np.outer(hub, np.arcsinh(row) / 2)
    return scan


class _Calls:
    """Calls to the adapted estimators. One that an estimator makes to itself already has scans."""

    count = 0
    running = False


def _run_with_data(check, adapted):
    before = _Calls.count
    try:
        check(clone(adapted))
    except SkipTest as skip:
        raise AssertionError(f"The check skipped itself: {skip}") from skip
    assert _Calls.count > before, "The check passed without giving the estimator any data."


def _name_of(check):
    while isinstance(check, partial):
        check = check.func
    return check.__name__


@cache
def _subclass_for_tables(base, takes_networks):
    class TakesTables(base):
        def __sklearn_tags__(self):
            tags = super().__sklearn_tags__()
            tags.input_tags.two_d_array = True
            return tags

        def __getattribute__(self, name):
            value = super().__getattribute__(name)
            if name == "n_features_in_" and not _Calls.running:
                return value - len(EXTRA_REGIONS)
            return value

    convert = partial(_convert_table, takes_networks=takes_networks)
    for name in METHODS_THAT_TAKE_X:
        if hasattr(base, name):
            setattr(TakesTables, name, _Converting(base, name, convert))
    if hasattr(base, "get_feature_names_out"):
        TakesTables.get_feature_names_out = _Converting(base, "get_feature_names_out", _add_names)

    # Pickle finds a class by its name in its module.
    TakesTables.__name__ = TakesTables.__qualname__ = f"{base.__name__}OnTables"
    globals()[TakesTables.__name__] = TakesTables
    return TakesTables


class _Converting:
    """A method of `base` whose first argument is converted. It is absent where the original is."""

    def __init__(self, base, name, convert):
        self.base = base
        self.name = name
        self.convert = convert

    def __get__(self, estimator, owner):
        if estimator is None:
            return getattr(self.base, self.name)
        method = getattr(super(owner, estimator), self.name)
        if _Calls.running:
            return method

        @wraps(method)
        def converting(X=None, *args, **kwargs):
            converted = self.convert(X)
            _Calls.count += 1
            _Calls.running = True
            try:
                return method(converted, *args, **kwargs)
            finally:
                _Calls.running = False

        return converting


def _add_names(columns):
    return None if columns is None else [*columns, *EXTRA_REGIONS]


def _convert_table(table, takes_networks):
    """Scans in the table's kind of container, so that the estimator meets what the check meant."""
    if issparse(table):
        return table
    values = np.asarray(table)
    scans = np.stack([_convert_row(row, takes_networks) for row in np.atleast_2d(values)])
    if values.ndim == 1:
        return scans[0]
    if isinstance(table, pd.DataFrame):
        named = not isinstance(table.columns, pd.RangeIndex)
        columns = _add_names(table.columns) if named else None
        frames = pd.Series(index=table.index, dtype=object)
        for position, scan in enumerate(scans):
            frames.iat[position] = pd.DataFrame(scan, columns=columns)
        return frames
    if isinstance(table, list):
        return scans.tolist()
    if not isinstance(table, np.ndarray):
        return type(table)(scans)
    if np.isfortran(table):
        scans = np.asfortranarray(scans)
    scans.flags.writeable = False  # so that every check also catches a change to the input
    return scans


def _convert_row(row, takes_networks):
    """A scan or network of the row's dtype, which also holds whatever in the row is no number."""
    is_number = np.array([isinstance(value, Number) for value in row])
    scan = scan_of(np.where(is_number, row, 0).real.astype(float))
    if takes_networks:
        scan = np.corrcoef(scan.T)
    if row.dtype.kind == "i":
        scan = 1000 * scan
    scan = scan.astype(row.dtype)
    scan[0, np.flatnonzero(~is_number)] = row[~is_number]
    return scan
