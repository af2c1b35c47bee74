"""What a selector and a classifier offer. A new one is a subclass and a line in the catalogue."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bids_app.evaluation.steps.compiled.screen import Selection, Table
from bids_app.evaluation.steps.decision import DecisionFunction
from bids_app.evaluation.steps.estimator import Workload
from bids_app.evaluation.steps.training import Splits
from bids_app.records.arrays import Floats
from bids_app.records.parameter import Point


@dataclass(frozen=True, eq=False)
class Step:
    point: Point  # the step's own parameters, by their plain names
    regress: bool
    balanced: bool  # whether unequal classes are weighted to count alike
    seed: int

    # Whether a compiled loop can stand in for it: for a selector, `p` and `penalties` say all.
    compiled: ClassVar[bool] = False

    def seconds(self, work: Workload, width: float) -> float:
        """For the forecast: one fit on so many features."""
        return 2.5e-9 * work.samples * width


class Selector(Step):
    def kept(self, work: Workload, width: float) -> float:
        """For the forecast: about how many of so many features it keeps."""
        return width

    @property
    def p(self) -> float:
        """It is shown only features that pass a t-test at this level; 1 passes all that vary."""
        return 1.0

    @property
    def penalties(self) -> tuple[float, float]:
        """Of a lasso's L1 and L2 norms; 0 for none."""
        return 0.0, 0.0

    def select(
        self, table: Table, selection: Selection, training: Floats, start: Floats
    ) -> tuple[Selection, bool]:
        """Narrow a selection, and say whether that converged.

        `training` is 1 for each sample to learn from. `start`, columns x features, is room in
        which to leave a warm start for the next fit.
        """
        return selection, True


class Classifier(Step):
    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        """Learn one score from centred training samples, and say whether that converged.

        The target is -1 or +1, or a regression's numbers.
        """
        raise NotImplementedError

    def score_splits(
        self, table: Table, splits: Splits, p: float, penalties: tuple[float, float], scaled: bool
    ) -> tuple[Floats, int] | None:
        """A quicker way, if there is one, to the scores that `fit` gives after compiled selectors.

        Also gives the number of fits that did not converge.
        """
        return None

    def fits_at_once(self, samples: int, features: int) -> int:
        """How many splits `score_splits` is best given together, if no selector comes first."""
        return 1

    def sample_weights(self, target: Floats) -> Floats:
        return np.asarray(1 / (1 + self.balanced * target.mean() * target))
