"""The selectors. Each sees features that are adjusted and z-scored."""

from math import erfc, sqrt

import numpy as np

from bids_app.evaluation.steps.compiled.learners import lasso, svm
from bids_app.evaluation.steps.compiled.screen import Selection, Table, narrow, points_of
from bids_app.evaluation.steps.estimator import Workload
from bids_app.evaluation.steps.step import Selector
from bids_app.records.arrays import Floats


class TTest(Selector):
    compiled = True

    def seconds(self, work: Workload, width: float) -> float:
        return 0

    def kept(self, work: Workload, width: float) -> float:
        return width * min(1.2 * self.p, 1)

    @property
    def p(self) -> float:
        return self.point["p"]


class Lasso(Selector):
    compiled = True

    def seconds(self, work: Workload, width: float) -> float:
        solving = 4e-10 * self.kept(work, width) ** 2 + 1.5e-9 * width
        return work.columns * work.samples * solving * work.coldness

    def kept(self, work: Workload, width: float) -> float:
        """No more than pass the penalty by chance."""
        passing = work.features * erfc(self.penalties[0] * sqrt(work.samples / 2))
        return 1 / (1 / width + 1.6 / work.samples + 1 / (passing + 5))

    @property
    def penalties(self) -> tuple[float, float]:
        return float(self.point["alpha"]), 0.0

    def select(
        self, table: Table, selection: Selection, training: Floats, start: Floats
    ) -> tuple[Selection, bool]:
        return lasso(table, selection, training, self.penalties, start)


class ElasticNet(Lasso):
    @property
    def penalties(self) -> tuple[float, float]:
        alpha, share = float(self.point["alpha"]), self.point["l1_ratio"]
        return alpha * share, alpha * (1 - share)


class RFE(Selector):
    """Recursive feature elimination: drop the half with the smallest SVM weights, and refit."""

    def seconds(self, work: Workload, width: float) -> float:
        return work.columns * work.samples * width * (4e-9 + 6e-11 * work.samples) + 5e-4

    def kept(self, work: Workload, width: float) -> float:
        return min(self.point["features"], width)

    def select(
        self, table: Table, selection: Selection, training: Floats, start: Floats
    ) -> tuple[Selection, bool]:
        points, targets = points_of(table, selection), table.targets
        wanted, places, converged = int(self.point["features"]), np.arange(len(points.T)), True
        duals = np.zeros(targets.shape)  # each round starts from the last
        while len(places) > wanted:
            points, sizes = np.ascontiguousarray(points), np.zeros(len(places))
            for target, own in zip(targets, duals, strict=True):
                found, *_, solved = svm(
                    points, target, training, 1.0, self.regress, self.balanced, own
                )
                sizes += np.einsum("i,ij->j", found, points) ** 2
                converged &= solved
            kept = np.sort(np.argsort(-sizes, kind="stable")[: max(wanted, len(places) // 2)])
            points, places = points.take(kept, axis=1), places[kept]
        return narrow(selection, places), converged
