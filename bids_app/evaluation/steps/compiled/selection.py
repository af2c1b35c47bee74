"""The features that one fit keeps, and their values once they are adjusted and scaled."""

from typing import NamedTuple

import numpy as np

from bids_app.evaluation.steps.compiled.sums import FeatureSums, padded_length
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices


class Selection(NamedTuple):
    """The selected features and their statistics in the training samples.

    A *position* counts among the selected features; `indices[position]` is the feature's column.
    """

    indices: Indices
    mean: Floats
    scale: Floats  # 1 / the sample SD, after the covariates are regressed out
    target_products: Floats  # targets x selected: sums of the z-scored feature times the target
    slopes: Floats  # covariates x selected: each feature's regression on `basis`
    basis: Floats  # covariates x padded samples: the covariates, orthonormal in training
    whitening: Floats  # the matrix that turns the centred covariates into `basis`


def selected_values(sums: FeatureSums, selection: Selection) -> Floats:
    """All samples x the selected features, adjusted and scaled."""
    return padded_values(sums, selection)[:, : len(selection.indices)]


@kernel
def padded_values(sums: FeatureSums, selection: Selection) -> Floats:
    """`selected_values`, with the rows padded with zeros."""
    adjusted = np.empty(len(selection.indices))
    scale = selection.scale
    points = np.zeros((len(sums.features), padded_length(len(adjusted))), np.float32)
    for i in range(len(points)):
        adjust_sample(sums, selection, i, adjusted)
        for position in range(len(adjusted)):
            points[i, position] = adjusted[position] * scale[position]
    return points


@kernel
def adjust_sample(sums: FeatureSums, selection: Selection, sample: int, out: Floats) -> None:
    """Fill `out` with one sample's selected features, centred and with the covariates removed."""
    row = sums.features[sample]
    indices = selection.indices
    mean = selection.mean
    for position in range(len(out)):
        out[position] = row[np.uint64(indices[position])] - mean[position]
    for covariate in range(len(selection.basis)):
        slopes = selection.slopes[covariate]
        value = selection.basis[covariate, sample]
        for position in range(len(out)):
            out[position] -= slopes[position] * value


@kernel
def adjust_feature(sums: FeatureSums, selection: Selection, position: int, out: Floats) -> None:
    """Fill `out` with one selected feature of all samples, adjusted as in `adjust_sample`."""
    column = sums.transposed[selection.indices[position]]
    mean = selection.mean[position]
    for i in range(len(out)):
        out[i] = column[i] - mean
    for covariate in range(len(selection.basis)):
        slope = selection.slopes[covariate, position]
        values = selection.basis[covariate]
        for i in range(len(out)):
            out[i] -= slope * values[i]


@kernel
def keep_positions(selection: Selection, positions: Indices) -> Selection:
    """The selection, narrowed to the features at these positions."""
    indices = np.empty(len(positions), np.int64)
    mean = np.empty(len(positions))
    scale = np.empty(len(positions))
    for new, old in enumerate(positions):
        indices[new] = selection.indices[old]
        mean[new] = selection.mean[old]
        scale[new] = selection.scale[old]
    products = take_columns(selection.target_products, positions)
    slopes = take_columns(selection.slopes, positions)
    return Selection(indices, mean, scale, products, slopes, selection.basis, selection.whitening)


@kernel
def take_columns(values: Floats, columns: Indices) -> Floats:
    """`values[:, columns]`, always in C order."""
    taken = np.empty((len(values), len(columns)))
    for row in range(len(values)):
        for new, old in enumerate(columns):
            taken[row, new] = values[row, old]
    return taken
