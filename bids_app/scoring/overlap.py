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

from bids_app.records.arrays import Floats, Indices, Mask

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
    sites = np.unique(sites, return_inverse=True)[1]
    has_class = np.zeros((sites.max() + 1, len(sizes)), bool)
    has_class[sites, truth] = True
    bits = has_class @ (1 << np.arange(len(sizes)))  # a bit for each class that a site has
    _, first_sites, set_of_site = np.unique(bits, return_index=True, return_inverse=True)
    class_sets = has_class[first_sites]
    strata = set_of_site[sites]

    weights = np.zeros(len(truth))
    own_probability = np.ones(len(truth))
    for stratum in np.flatnonzero(class_sets.sum(axis=1) > 1):
        rows = np.flatnonzero(strata == stratum)
        classes = np.flatnonzero(class_sets[stratum])
        is_own = classes[:, None] == truth[rows]
        probabilities = _class_probabilities(is_own, sites[rows], confounds[rows])
        own_probability[rows] = (probabilities * is_own).sum(axis=0)
        # With equal classes and no confound, this factor makes every weight 1.
        weights[rows] = len(classes) / own_probability[rows] / (1 / probabilities).sum(axis=0)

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


def _class_probabilities(is_own: Mask, sites: Indices, confounds: Floats) -> Floats:
    """Classes x samples, by Newton's method. Each site has an intercept, which is not penalised."""
    at_site = np.unique(sites)[:, None] == sites
    columns = confounds.T[np.ptp(confounds, axis=0) > 0]
    columns = columns - columns.mean(axis=1, keepdims=True)
    design = np.vstack([at_site, columns / columns.std(axis=1, keepdims=True)])
    n_sites = len(at_site)
    penalty = np.where(np.arange(len(design)) < n_sites, 1e-9, PENALTY)

    contrasts = _contrasts(len(is_own))
    penalty_matrix = np.diag(np.tile(penalty, len(contrasts)))
    coefficients = np.zeros((len(contrasts), len(design)))
    coefficients[:, :n_sites] = contrasts @ np.log(is_own @ design[:n_sites].T)
    for _ in range(MAX_NEWTON_STEPS):
        logits = contrasts.T @ (coefficients @ design)
        probabilities = np.exp(logits - logits.max(axis=0))
        probabilities /= probabilities.sum(axis=0)
        gradient = contrasts @ (is_own - probabilities) @ design.T - penalty * coefficients
        if np.abs(gradient).max() < TOLERANCE:
            break
        means = contrasts @ probabilities
        covariances = (contrasts[:, None] * contrasts) @ probabilities - means[:, None] * means
        blocks = (covariances[:, :, None] * design) @ design.T  # one for each pair of contrasts
        hessian = blocks.transpose(0, 2, 1, 3).reshape(penalty_matrix.shape) + penalty_matrix
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(coefficients.shape)
        coefficients += step / max(np.abs(step).max() / 2, 1)  # a long step may overshoot
    return np.asarray(np.maximum(probabilities, 1e-300))


@cache
def _contrasts(n_classes: int) -> Floats:
    """Orthonormal rows in which the logits are written, so that no class is the reference."""
    return np.asarray(helmert(n_classes))
