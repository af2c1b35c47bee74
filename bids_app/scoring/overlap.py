"""Overlap weights, under which the classes have the same mean of every confound.

A multinomial logistic regression gives each sample's probability p of each class, from its site
and confounds. Its weight is (1 / p of its own class) / (the sum of 1 / p over the classes), which
with two classes is the probability of the other one (Li, Morgan and Zaslavsky 2018, JASA 113:390;
Li and Li 2019, Annals of Applied Statistics 13:2389).

The regression is our own because every training set of every permutation needs one, and
scikit-learn's takes several times as long.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.special import chdtrc, softmax

from bids_app.records.arrays import Floats, Indices

# This penalty on the standardised confounds keeps their coefficients finite where one separates the
# classes. Elsewhere it leaves the classes' means apart by about 0.01 SD or less.
PENALTY = 0.1
MAX_NEWTON_STEPS = 50


class Overlap(NamedTuple):
    weights: Floats  # each class's add up to its size; 0 at a site that has only one class
    strata: Indices | None  # numbers the sets of classes that sites have; None if there is one set
    comparable: Floats  # for each class, how many of its samples have their like in another
    p_value: float  # of the likelihood ratio test that the classes are alike in the confounds


def overlap_weights(truth: Indices, sites: Indices, confounds: Floats) -> Overlap:
    """`confounds` is samples x columns. Sites that have the same classes are fitted together."""
    sizes = np.bincount(truth)
    sites = np.unique(sites, return_inverse=True)[1]
    has_class = np.zeros((sites.max() + 1, len(sizes)), bool)
    has_class[sites, truth] = True
    class_sets, set_of_site = np.unique(has_class, axis=0, return_inverse=True)
    strata = set_of_site[sites]

    weights = np.zeros(len(truth))
    own_probability = np.ones(len(truth))
    for stratum in np.flatnonzero(class_sets.sum(axis=1) > 1):
        rows = np.flatnonzero(strata == stratum)
        classes = np.flatnonzero(class_sets[stratum])
        is_own = truth[rows, None] == classes
        probabilities = _class_probabilities(is_own, sites[rows], confounds[rows])
        own_probability[rows] = probabilities[is_own]
        # With equal classes and no confound, this factor makes every weight 1.
        weights[rows] = len(classes) / probabilities[is_own] / (1 / probabilities).sum(axis=1)

    totals = np.bincount(truth, weights)
    effective_sizes = totals**2 / np.maximum(np.bincount(truth, weights**2), 1e-300)
    deviance = 2 * np.log(own_probability * len(truth) / sizes[truth]).sum()
    df = (np.count_nonzero(sizes) - 1) * (sites.max() + confounds.shape[1])
    return Overlap(
        weights=weights * (sizes / np.maximum(totals, 1e-300))[truth],
        strata=strata if len(np.unique(strata[weights > 0])) > 1 else None,
        comparable=np.minimum(totals, effective_sizes)[sizes > 0],
        p_value=float(chdtrc(max(df, 1), max(deviance, 0))),
    )


def _class_probabilities(is_own: Floats, sites: Indices, confounds: Floats) -> Floats:
    """Samples x classes, by Newton's method. Each site has an intercept, which is not penalised."""
    n_classes = is_own.shape[1]
    at_site = sites[:, None] == np.unique(sites)
    varying = confounds[:, np.ptp(confounds, axis=0) > 0]
    design = np.hstack([at_site, (varying - varying.mean(axis=0)) / varying.std(axis=0)])
    penalty = np.where(np.arange(design.shape[1]) < at_site.shape[1], 1e-9, PENALTY)

    # The logits are written in orthonormal contrasts, so that no class serves as the reference.
    contrasts = helmert(n_classes).T
    coefficients = np.zeros((n_classes - 1, design.shape[1]))
    penalty_matrix = np.diag(np.tile(penalty, n_classes - 1))
    for _ in range(MAX_NEWTON_STEPS):
        probabilities = softmax(design @ coefficients.T @ contrasts.T, axis=1)
        gradient = contrasts.T @ (is_own - probabilities).T @ design - penalty * coefficients
        if np.abs(gradient).max() < 1e-7:
            break
        centred = contrasts - (probabilities @ contrasts)[:, None]  # samples x classes x contrasts
        covariances = np.einsum("nk,nka,nkb->abn", probabilities, centred, centred)
        blocks = design.T @ (covariances[..., None] * design)
        hessian = blocks.transpose(0, 2, 1, 3).reshape(penalty_matrix.shape) + penalty_matrix
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(coefficients.shape)
        coefficients += step / max(np.abs(step).max() / 2, 1)  # a long step may overshoot
    return np.asarray(np.maximum(probabilities, 1e-300))
