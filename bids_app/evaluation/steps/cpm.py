"""Connectome-based predictive modelling (Shen et al. 2017, Nature Protocols 12:506)."""

import numpy as np

from bids_app.evaluation.steps.decision import DecisionFunction, linear
from bids_app.evaluation.steps.pipeline import Pipeline
from bids_app.evaluation.steps.select import TTest
from bids_app.evaluation.steps.step import Classifier
from bids_app.records.arrays import Floats
from bids_app.records.parameter import Point


class NetworkStrength(Classifier):
    """A line on the sum of the edges that rise with the target, less the sum of those that fall."""

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        signs, weights = np.sign((target - target.mean()) @ points), self.sample_weights(target)
        strength = points @ signs
        centre, level = (np.average(each, weights=weights) for each in (strength, target))
        spread = weights @ np.square(strength - centre)
        slope = weights @ ((strength - centre) * (target - level)) / (spread or 1)
        return linear(slope * signs, level - slope * centre), True


def cpm(point: Point, regress: bool, balanced: bool, seed: int) -> Pipeline:
    settings = point, regress, balanced, seed
    return Pipeline((TTest(*settings),), False, NetworkStrength(*settings))
