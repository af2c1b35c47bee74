"""The feature selectors. Each sees features that are adjusted and z-scored."""

from math import erfc, sqrt

import numpy as np

from bids_app.evaluation.steps.compiled.learners import lasso, svm
from bids_app.evaluation.steps.compiled.selection import Selection, keep_positions, selected_values
from bids_app.evaluation.steps.compiled.sums import FeatureSums
from bids_app.evaluation.steps.estimator import Workload
from bids_app.evaluation.steps.step import Selector
from bids_app.records.arrays import Floats


class TTest(Selector):
    """Every pipeline starts with a t-test, so this selector only sets its level."""

    compiled = True

    def seconds(self, work: Workload, n_features: float) -> float:
        return 0

    def expected_kept(self, work: Workload, n_features: float) -> float:
        return n_features * min(1.2 * self.max_p, 1)

    @property
    def max_p(self) -> float:
        return self.point["p"]


class Lasso(Selector):
    compiled = True

    def seconds(self, work: Workload, n_features: float) -> float:
        solving = 4e-10 * self.expected_kept(work, n_features) ** 2 + 1.5e-9 * n_features
        return work.columns * work.samples * solving * work.warm_start_fraction

    def expected_kept(self, work: Workload, n_features: float) -> float:
        """A soft minimum of the features, the samples, and what passes the penalty by chance."""
        l1, _ = self.penalties
        by_chance = work.features * erfc(l1 * sqrt(work.samples / 2))
        return 1 / (1 / n_features + 1.6 / work.samples + 1 / (by_chance + 5))

    @property
    def penalties(self) -> tuple[float, float]:
        return float(self.point["alpha"]), 0.0

    def select(
        self, sums: FeatureSums, selection: Selection, in_training: Floats, warm_start: Floats
    ) -> tuple[Selection, bool]:
        return lasso(sums, selection, in_training, self.penalties, warm_start)


class ElasticNet(Lasso):
    @property
    def penalties(self) -> tuple[float, float]:
        alpha = float(self.point["alpha"])
        l1_ratio = self.point["l1_ratio"]
        return alpha * l1_ratio, alpha * (1 - l1_ratio)


class RFE(Selector):
    """Recursive feature elimination: drop the half with the smallest SVM weights, and refit."""

    def seconds(self, work: Workload, n_features: float) -> float:
        return work.columns * work.samples * n_features * (4e-9 + 6e-11 * work.samples) + 5e-4

    def expected_kept(self, work: Workload, n_features: float) -> float:
        return min(self.point["features"], n_features)

    def select(
        self, sums: FeatureSums, selection: Selection, in_training: Floats, warm_start: Floats
    ) -> tuple[Selection, bool]:
        n_wanted = int(self.point["features"])
        points = selected_values(sums, selection)
        positions = np.arange(points.shape[1])
        svm_starts = np.zeros(sums.targets.shape)  # Each round starts from the previous one.
        converged = True
        while len(positions) > n_wanted:
            points = np.ascontiguousarray(points)
            squared_weights = np.zeros(len(positions))
            for target, svm_start in zip(sums.targets, svm_starts, strict=True):
                duals, _, _, solved = svm(
                    points, target, in_training, 1.0, self.regress, self.balanced, svm_start
                )
                squared_weights += np.einsum("i,ij->j", duals, points) ** 2
                converged &= solved
            ranking = np.argsort(-squared_weights, kind="stable")
            kept = np.sort(ranking[: max(n_wanted, len(positions) // 2)])
            points = points.take(kept, axis=1)
            positions = positions[kept]
        return keep_positions(selection, positions), converged
