"""Overlap weights, under which the classes have the same mean of every confound.

A multinomial logistic regression gives each sample's probability p of each class, from its site
and confounds. Its weight is (1 / p of its own class) / (the sum of 1 / p over the classes), which
with two classes is the probability of the other one (Li, Morgan and Zaslavsky 2018, JASA 113:390;
Li and Li 2019, Annals of Applied Statistics 13:2389).

The regression is our own because every training set of every permutation needs one, and
scikit-learn's takes several times as long.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.special import chdtrc

from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices

# This penalty on the standardised confounds keeps their coefficients finite where one separates the
# classes. Elsewhere it leaves the classes' means apart by about 0.01 SD or less.
PENALTY = 0.1
MAX_NEWTON_STEPS = 50
TOLERANCE = 1e-5  # on the gradient, which is the weight by which the classes are out of balance


class Overlap(NamedTuple):
    weights: Floats  # each class's add up to its size; 0 at a site that has only one class
    strata: Indices | None  # numbers the sets of classes that sites have; None if there is one set
    comparable: Floats  # for each class, how many of its samples have their like in another
    p_value: float  # of the likelihood ratio test that the classes are alike in the confounds


def overlap_weights(truth: Indices, sites: Indices, confounds: Floats) -> Overlap:
    """`confounds` is samples x columns. Sites that have the same classes are fitted together."""
    sizes = np.bincount(truth)
    sites = _renumbered(sites)
    has_class = np.zeros((sites.max() + 1, len(sizes)), bool)
    has_class[sites, truth] = True
    bits = has_class @ (1 << np.arange(len(sizes)))  # a bit for each class that a site has
    _, first_sites, set_of_site = np.unique(bits, return_index=True, return_inverse=True)
    class_sets = has_class[first_sites]
    strata = set_of_site[sites]

    weights = np.zeros(len(truth))
    own_probability = np.ones(len(truth))
    mixed_strata = np.flatnonzero(class_sets.sum(axis=1) > 1)
    for stratum in mixed_strata:
        rows = np.flatnonzero(strata == stratum)
        own = _renumbered(truth[rows])
        probabilities = _class_probabilities(own, _renumbered(sites[rows]), confounds[rows])
        own_probability[rows] = probabilities[own, np.arange(len(rows))]
        # With equal classes and no confound, this factor makes every weight 1.
        weights[rows] = len(probabilities) / own_probability[rows] / (1 / probabilities).sum(axis=0)

    totals = np.bincount(truth, weights)
    effective_sizes = totals**2 / np.maximum(np.bincount(truth, weights**2), 1e-300)
    deviance = 2 * np.log(own_probability * len(truth) / sizes[truth]).sum()
    df = (np.count_nonzero(sizes) - 1) * (sites.max() + confounds.shape[1])
    return Overlap(
        weights=weights * (sizes / np.maximum(totals, 1e-300))[truth],
        strata=strata if len(mixed_strata) > 1 else None,
        comparable=np.minimum(totals, effective_sizes)[sizes > 0],
        p_value=float(chdtrc(max(df, 1), max(deviance, 0))),
    )


def _class_probabilities(own: Indices, sites: Indices, confounds: Floats) -> Floats:
    """Classes x samples, by Newton's method. Each site has an intercept, which is not penalised.

    `own` is each sample's class. Classes and sites are numbered from 0, and each site has them all.
    """
    n_classes, n_sites = own.max() + 1, sites.max() + 1
    columns = confounds[:, (confounds != confounds[0]).any(axis=0)]
    columns = columns - columns.mean(axis=0)
    columns /= np.sqrt(np.square(columns).mean(axis=0))
    design = np.hstack([np.eye(n_sites)[sites], columns])
    penalty = np.where(np.arange(design.shape[1]) < n_sites, 1e-9, PENALTY)

    contrasts = _contrasts(n_classes)
    counts = np.bincount(own * n_sites + sites).reshape(n_classes, n_sites)
    coefficients = np.zeros((len(contrasts), design.shape[1]))
    coefficients[:, :n_sites] = contrasts @ np.log(counts)
    probabilities = np.empty((n_classes, len(own)))
    for _ in range(MAX_NEWTON_STEPS):
        gradient, hessian = _derivatives(
            own, design, contrasts, coefficients, penalty, probabilities
        )
        if np.abs(gradient).max() < TOLERANCE:
            break
        step = np.linalg.solve(hessian, gradient).reshape(coefficients.shape)
        coefficients += step / max(np.abs(step).max() / 2, 1)  # a long step may overshoot
    return np.asarray(np.maximum(probabilities, 1e-300))


@kernel
def _derivatives(
    own: Indices,
    design: Floats,
    contrasts: Floats,
    coefficients: Floats,
    penalty: Floats,
    probabilities: Floats,
) -> tuple[Floats, Floats]:
    """The penalised log likelihood's gradient, and minus its Hessian. It fills `probabilities`."""
    n_contrasts, width = coefficients.shape
    gradient = np.empty(n_contrasts * width)
    hessian = np.zeros((len(gradient), len(gradient)))
    for k in range(len(gradient)):
        gradient[k] = -penalty[k % width] * coefficients[k // width, k % width]
        hessian[k, k] = penalty[k % width]

    means = np.empty(n_contrasts)  # of each contrast, under one sample's probabilities
    for i in range(len(own)):
        row, chances = design[i], probabilities[:, i]
        _softmax(row, contrasts, coefficients, chances)
        for a in range(n_contrasts):
            means[a] = _dot(contrasts[a], chances)
            for j in range(width):
                gradient[a * width + j] += (contrasts[a, own[i]] - means[a]) * row[j]
        for a in range(n_contrasts):
            for b in range(n_contrasts):
                covariance = -means[a] * means[b]
                for c in range(len(chances)):
                    covariance += contrasts[a, c] * contrasts[b, c] * chances[c]
                for j in range(width):
                    if row[j]:  # Most are the indicators of other sites.
                        for k in range(width):
                            hessian[a * width + j, b * width + k] += covariance * row[j] * row[k]
    return gradient, hessian


@kernel
def _softmax(row: Floats, contrasts: Floats, coefficients: Floats, chances: Floats) -> None:
    """Fill in one sample's probability of each class."""
    chances[:] = 0
    for a in range(len(contrasts)):
        logit = _dot(coefficients[a], row)
        for c in range(len(chances)):
            chances[c] += contrasts[a, c] * logit
    largest = chances.max()
    total = 0.0
    for c in range(len(chances)):
        chances[c] = np.exp(chances[c] - largest)
        total += chances[c]
    for c in range(len(chances)):
        chances[c] /= total


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


def _renumbered(codes: Indices) -> Indices:
    """From 0 and without gaps, in the same order. This is quicker than `np.unique`."""
    return np.asarray((np.bincount(codes) > 0).cumsum()[codes] - 1)


@cache
def _contrasts(n_classes: int) -> Floats:
    """Orthonormal rows in which the logits are written, so that no class is the reference."""
    return np.ascontiguousarray(helmert(n_classes))
