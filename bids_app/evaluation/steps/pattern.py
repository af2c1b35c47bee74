"""Which features carry the signal that a fitted model uses."""

import numpy as np

from bids_app.records.arrays import Floats


def haufe(centred_training_features: Floats, decision_values: Floats) -> Floats:
    """Targets x features: each feature's correlation with the decision value.

    A weight may only serve to cancel noise, whereas this pattern shows where the signal is (Haufe
    et al. 2014, NeuroImage 87:96). As a correlation, it is comparable across folds and classifiers.
    """
    features = centred_training_features
    scores = normalise_scores(np.asarray(decision_values, float).reshape(len(features), -1))
    sd = np.sqrt(np.einsum("ij,ij->j", features, features) / (len(features) - 1))
    products = scores.T.astype(features.dtype) @ features
    return np.asarray(products / np.where(sd, sd, 1), float)


def normalise_scores(scores: Floats) -> Floats:
    """Centre and scale each column so that its product with a z-scored feature is a correlation."""
    scores = scores - scores[0]  # This makes a constant score exactly 0.
    scores -= scores.mean(axis=0)
    norms = np.sqrt(np.square(scores).sum(axis=0) * (len(scores) - 1))
    return np.asarray(np.divide(scores, norms, out=np.zeros_like(scores), where=norms > 0))
