"""A user's scikit-learn classifier or regressor as the last step of a pipeline."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from bids_app.errors import UsageError
from bids_app.evaluation.parts import SklearnEstimator, describe_part
from bids_app.evaluation.steps.decision import DecisionFunction, FittedEstimator, linear
from bids_app.evaluation.steps.step import Classifier
from bids_app.records.arrays import Floats


@dataclass(frozen=True, eq=False)
class UserEstimator(Classifier):
    """It is fitted as it was given. Unequal classes are allowed for by the threshold alone."""

    estimator: SklearnEstimator

    def __post_init__(self) -> None:
        if not hasattr(self.estimator, "__sklearn_tags__"):
            return
        name = describe_part(self.estimator)
        if self.regress and is_classifier(self.estimator):
            message = f"{name} is a classifier, but with regress=True the target is a number."
            raise UsageError(message, option="classifier")
        if not self.regress and is_regressor(self.estimator):
            message = f"{name} is a regressor. To predict a number, give regress=True."
            raise UsageError(message, option="classifier")

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        estimator = clone(self.estimator).set_params(**self.point)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, self.seed))
        estimator.fit(points, target if self.regress else (target > 0).astype(int))
        importances = getattr(estimator, "feature_importances_", np.full(points.shape[1], np.nan))
        fitted = FittedEstimator(np.asarray(importances, float), estimator)
        return _as_linear(fitted, points) or fitted, True


def _as_linear(fitted: FittedEstimator, points: Floats) -> DecisionFunction | None:
    """A linear model's coefficients can stand in for it, and can be saved without any code."""
    weights = np.ravel(getattr(fitted.estimator, "coef_", ()))
    intercept = np.ravel(getattr(fitted.estimator, "intercept_", ()))
    if len(weights) != points.shape[1] or len(intercept) != 1:
        return None
    function = linear(weights, float(intercept[0]))
    scores = fitted.score(points)
    is_same = np.allclose(function.score(points), scores, rtol=0, atol=1e-4 * np.abs(scores).max())
    return function if is_same else None
