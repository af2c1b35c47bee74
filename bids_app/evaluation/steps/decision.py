"""Fitted classifiers as plain arrays, which can be saved and outlive any library's version."""

from dataclasses import dataclass

import numpy as np

from bids_app.records.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Polynomial:
    """A weighted sum of the features and, for naive Bayes, of their squares."""

    weights: Floats
    intercept: Floats  # one number
    curvature: Floats

    def score(self, points: Floats) -> Floats:
        # einsum works in float64 with no copy, and rounds a sample alike alone or among others.
        scores = np.einsum("ij,j->i", points, self.weights) + self.intercept
        if self.curvature.any():
            scores += np.einsum("ij,ij,j->i", points, points, self.curvature)
        return np.asarray(scores)


@dataclass(frozen=True, eq=False)
class Forest:
    """Every tree's nodes end to end. A leaf's children are itself."""

    weights: Floats  # each feature's importance
    roots: Indices
    feature: Indices
    threshold: Floats
    children: Indices  # nodes x (at or below the threshold, above it)
    value: Floats

    def score(self, points: Floats) -> Floats:
        nodes, rows = np.tile(self.roots, (len(points), 1)), np.arange(len(points))[:, None]
        while (self.children[nodes, 0] != nodes).any():
            above = points[rows, self.feature[nodes]] > self.threshold[nodes]
            nodes = self.children[nodes, above.astype(int)]
        return np.asarray(self.value[nodes].mean(axis=1))


DecisionFunction = Polynomial | Forest


def linear(weights: Floats, intercept: float) -> Polynomial:
    return Polynomial(weights.astype(float), np.array(intercept, float), np.zeros(len(weights)))
