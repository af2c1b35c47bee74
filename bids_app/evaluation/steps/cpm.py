"""Connectome-based predictive modelling (Shen et al. 2017, Nature Protocols 12:506)."""

import numpy as np

from bids_app.evaluation.steps.decision import DecisionFunction, linear
from bids_app.evaluation.steps.pipeline import Pipeline
from bids_app.evaluation.steps.select import TTest
from bids_app.evaluation.steps.step import Classifier
from bids_app.records.arrays import Floats
from bids_app.records.parameter import Point


class NetworkStrength(Classifier):
    """Regresses the target on the sum of the edges that rise with it, minus those that fall."""

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        signs = np.sign((target - target.mean()) @ points)
        strength = points @ signs
        weights = self.sample_weights(target)
        mean_strength = np.average(strength, weights=weights)
        mean_target = np.average(target, weights=weights)
        squares = weights @ np.square(strength - mean_strength)
        products = weights @ ((strength - mean_strength) * (target - mean_target))
        slope = products / (squares or 1)
        return linear(slope * signs, mean_target - slope * mean_strength), True


def cpm(point: Point, regress: bool, balanced: bool, seed: int) -> Pipeline:
    return Pipeline(
        selectors=(TTest(point, regress, balanced, seed),),
        scaled=False,
        classifier=NetworkStrength(point, regress, balanced, seed),
    )
