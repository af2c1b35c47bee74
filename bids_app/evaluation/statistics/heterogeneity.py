"""Whether a model does better at some sites, or in some subgroups, than in others.

Both tests are F-tests on each person's mean error over their scans and repeats, with each class's
variance pooled over the levels. Related people count as one. With weights, the means are weighted,
and people are counted by their effective number.

- `p_value`: whether the levels differ in balanced accuracy, or with `--regress` in mean absolute
  error. It leaves out levels with under three people in a class.
- `sensitivity_p_value`: whether they differ in how often a class is recognised. A site can favour
  one class and still have the usual balanced accuracy. Each class is tested in the levels that have
  three people of it, and the smallest p-value is multiplied by the number of classes tested.

Where whole levels are held out, as under `--cv site`, each meets a threshold that was set on the
others. That stretches its chance deviation from the mean by 1 / (1 - its share of the people), so
the second test shrinks it back.

Neither is corrected for the number of columns. A level that took no part has n/a.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from bids_app.evaluation.statistics.predictions import Predictions, concatenate
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask
from bids_app.scoring.ratios import ratio

COLUMNS = ["p_value", "sensitivity_p_value"]
FEWEST_PEOPLE = 3


class _Cells(NamedTuple):
    """The errors of the people in each level and class. Every array is levels x classes."""

    sizes: Floats  # effective
    means: Floats
    squares: Floats  # the sum of squared deviations, in a sample of that size

    @property
    def is_large_enough(self) -> Mask:
        return np.asarray(self.sizes.round(6) >= FEWEST_PEOPLE)


def level_tests(
    repeats: Sequence[Predictions], levels: Sequence[AnyArray]
) -> dict[str, tuple[float, float]]:
    """The `COLUMNS` of each level. `levels` has, for each repeat, the level of each sample.

    The level "" takes no part.
    """
    pooled = concatenate(repeats)
    names, codes = np.unique(np.concatenate(levels), return_inverse=True)
    counted = (pooled.weight > 0) & (names != "")[codes]
    pooled = pooled[counted]
    codes = codes[counted]
    p_values = np.full((len(names), len(COLUMNS)), np.nan)
    if pooled.n_classes:
        overall = _cells(pooled, 1 - pooled.credit, codes, len(names))
        missed = (pooled.predicted != pooled.truth).astype(float)
        held_out_whole = all(map(_folds_are_levels, repeats, levels))
        by_class = _cells(pooled, missed, codes, len(names))
        p_values[:, 1] = _test_each_class(by_class, held_out_whole)
    else:
        overall = _cells(pooled, np.abs(pooled.truth - pooled.predicted), codes, len(names))
    is_complete = overall.is_large_enough.all(axis=1)
    p_values[is_complete, 0] = _f_test(_Cells(*(values[is_complete] for values in overall)))
    return dict(zip(names.tolist(), map(tuple, p_values.tolist()), strict=True))


def _folds_are_levels(repeat: Predictions, levels: AnyArray) -> bool:
    n_pairs = len(set(zip(repeat.fold.tolist(), levels.tolist(), strict=True)))
    return n_pairs == repeat.n_folds == len(np.unique(levels))


def _test_each_class(cells: _Cells, held_out_whole: bool) -> Floats:
    """For each level that took part, the smallest of the classes' p-values, corrected."""
    takes_part = cells.is_large_enough & (cells.is_large_enough.sum(axis=0) > 1)
    p_values = []
    for index in np.flatnonzero(takes_part.any(axis=0)):
        own = _Cells(*(values[takes_part[:, index], index, None] for values in cells))
        shares = own.sizes[:, 0] / cells.sizes[:, index].sum()
        p_values.append(_f_test(own, shrinkage=1 - shares if held_out_whole else 1))
    corrected = min(1, len(p_values) * min(p_values, default=1))
    return np.where(takes_part.any(axis=1), corrected, np.nan)


def _f_test(cells: _Cells, shrinkage: Floats | float = 1) -> float:
    """Variances are pooled over the levels, so that a small one with no error is not certain."""
    if len(cells.sizes) < 2 or not cells.sizes.size:
        return np.nan
    class_df = (cells.sizes - 1).sum(axis=0)
    class_variances = cells.squares.sum(axis=0) / class_df
    level_errors = cells.means.sum(axis=1)
    precisions = 1 / np.maximum((class_variances / cells.sizes).sum(axis=1), 1e-20)
    deviations = level_errors - np.average(level_errors, weights=precisions)
    level_df = len(level_errors) - 1
    f = precisions @ np.square(shrinkage * deviations) / level_df
    return float(fdtrc(level_df, class_df.sum(), f))


def _cells(pooled: Predictions, errors: Floats, levels: Indices, n_levels: int) -> _Cells:
    classes = pooled.truth if pooled.n_classes else np.zeros(len(errors), int)
    present, classes = np.unique(classes, return_inverse=True)
    cell = levels * len(present) + classes
    # A sample counts once however many repeats tested it, and then a unit once in its cell.
    terms = np.array([pooled.weight, pooled.weight * errors])
    first_rows, terms = _means_by(pooled.sample, terms)
    cell = cell[first_rows]
    n_cells = n_levels * len(present)
    first_samples, (weights, weighted_errors) = _means_by(
        pooled.unit[first_rows] * n_cells + cell, terms
    )
    cell = cell[first_samples]

    totals = np.bincount(cell, weights, n_cells)
    sizes = np.nan_to_num(ratio(totals**2, np.bincount(cell, weights**2, n_cells)))
    means = ratio(np.bincount(cell, weighted_errors, n_cells), totals)
    deviations = weighted_errors / weights - means[cell]
    squares = sizes * ratio(np.bincount(cell, weights * deviations**2, n_cells), totals)
    return _Cells(*(values.reshape(n_levels, len(present)) for values in (sizes, means, squares)))


def _means_by(keys: Indices, terms: Floats) -> tuple[Indices, Floats]:
    """Where each key first occurs, and the mean of each row of `terms` over that key."""
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    return first, np.array([np.bincount(groups, term) / np.bincount(groups) for term in terms])
