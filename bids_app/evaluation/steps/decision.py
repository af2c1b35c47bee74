"""Fitted classifiers as plain arrays, so that a saved model depends on no library's version."""

from dataclasses import dataclass

import numpy as np

from bids_app.evaluation.parts import SklearnEstimator
from bids_app.records.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Polynomial:
    """A weighted sum of the features and, for naive Bayes, of their squares."""

    weights: Floats
    intercept: Floats  # a single number
    curvature: Floats  # the weights of the squares

    def score(self, points: Floats) -> Floats:
        # einsum works in float64 without a copy, and rounds a sample's score in the same way
        # whether the sample comes alone or with others.
        scores = np.einsum("ij,j->i", points, self.weights) + self.intercept
        if self.curvature.any():
            scores += np.einsum("ij,ij,j->i", points, points, self.curvature)
        return np.asarray(scores)


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees, end to end. A leaf is its own child on both sides."""

    weights: Floats  # each feature's importance
    roots: Indices  # each tree's first node
    feature: Indices  # the feature that each node tests
    threshold: Floats
    children: Indices  # nodes x (at or below the threshold, above it)
    value: Floats  # the score of a sample that ends in each node

    def score(self, points: Floats) -> Floats:
        rows = np.arange(len(points))[:, None]
        nodes = np.tile(self.roots, (len(points), 1))  # samples x trees
        while (self.children[nodes, 0] != nodes).any():
            above = points[rows, self.feature[nodes]] > self.threshold[nodes]
            nodes = self.children[nodes, above.astype(int)]
        return np.asarray(self.value[nodes].mean(axis=1))


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """A user's scikit-learn estimator. Unlike the others it is code, and so cannot be saved."""

    weights: Floats  # each feature's importance; NaN if the estimator does not say
    estimator: SklearnEstimator

    def score(self, points: Floats) -> Floats:
        if hasattr(self.estimator, "decision_function"):
            return np.asarray(self.estimator.decision_function(points), float).ravel()
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(points)[:, 1] - 0.5, float)
        predicted = np.asarray(self.estimator.predict(points), float).ravel()
        return predicted - 0.5 if hasattr(self.estimator, "classes_") else predicted


DecisionFunction = Polynomial | Forest | FittedEstimator


def linear(weights: Floats, intercept: float) -> Polynomial:
    return Polynomial(weights.astype(float), np.array(intercept, float), np.zeros(len(weights)))
