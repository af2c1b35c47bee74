"""Combines the scores of three or more classes, by a linear discriminant of their inner scores.

A class that lies between two others, as mild impairment lies between health and dementia, cannot
be cut off from the rest by any line. Its own score is then noise, and it shows only as a middling
score for the others. The discriminant sees that.
"""

import numpy as np

from bids_app.records.arrays import Floats, Indices

# Each pair of classes is taken to be at least this many standard errors apart, the right way round.
LEAST_GAP = 3
# This share of the scores' mean variance is added to each one's, since they are nearly redundant.
SHRINKAGE = 0.05


def fit_discriminant(truth: Indices, inner: Floats, weights: Floats) -> Floats:
    """(Scores + 1) x classes: the slopes, and then the intercept, of each class's logit.

    `inner` is centred. `weights` add up to 1, and to the same in each class.
    """
    n_classes = inner.shape[1]
    sd = inner.std(axis=0)
    scale = 1 / np.where(sd > 1e-9, sd, 1)
    scores = inner * scale
    membership = (truth == np.arange(n_classes)[:, None]) * weights * n_classes
    means = membership @ scores  # classes x scores
    deviations = scores - means[truth]
    covariance = (deviations.T * weights) @ deviations
    variance = max(covariance.trace() / n_classes, 1e-6)
    covariance += SHRINKAGE * variance * np.eye(n_classes)

    # Cross-validation biases a weak model's scores against the class that is left out. To learn
    # that reversal would be a leak. So the means are moved towards "each class has the highest
    # score in its own column" until every pair is clearly in that order.
    own_lead = means.diagonal()[:, None] - means
    gaps = own_lead + own_lead.T
    squared_errors = variance * np.square(membership).sum(axis=1)
    standard_errors = np.sqrt(2 * (squared_errors[:, None] + squared_errors))
    shortfall = (LEAST_GAP * standard_errors - gaps)[~np.eye(n_classes, dtype=bool)].max()
    means = means + max(shortfall, 0) / 2 * (np.eye(n_classes) - 1 / n_classes)

    slopes = np.linalg.solve(covariance, means.T)
    intercepts = -(means.T * slopes).sum(axis=0) / 2
    return np.vstack([slopes * scale[:, None], intercepts])
