"""The base classes of selectors and classifiers. A new one is a subclass and a catalogue entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bids_app.evaluation.steps.compiled.selection import Selection
from bids_app.evaluation.steps.compiled.sums import FeatureSums
from bids_app.evaluation.steps.decision import DecisionFunction
from bids_app.evaluation.steps.estimator import Workload
from bids_app.evaluation.steps.training import LeftOutSamples
from bids_app.records.arrays import Floats
from bids_app.records.parameter import Point


@dataclass(frozen=True, eq=False)
class Step:
    point: Point  # the step's parameters, named without the step's prefix
    regress: bool
    balanced: bool  # whether classes of unequal size are weighted to count equally
    seed: int

    # Whether the compiled loop can run this step. It knows a selector only by `max_p` and
    # `penalties`, and never calls `select`.
    compiled: ClassVar[bool] = False

    def seconds(self, work: Workload, n_features: float) -> float:
        """The forecast time of one fit."""
        return 2.5e-9 * work.samples * n_features


class Selector(Step):
    def expected_kept(self, work: Workload, n_features: float) -> float:
        """The forecast number of features that it keeps."""
        return n_features

    @property
    def max_p(self) -> float:
        """`select` gets only features that pass a t-test at this level. 1 passes all that vary."""
        return 1.0

    @property
    def penalties(self) -> tuple[float, float]:
        """The L1 and L2 penalties of a lasso or elastic net, and zeros for other selectors."""
        return 0.0, 0.0

    def select(
        self, sums: FeatureSums, selection: Selection, in_training: Floats, warm_start: Floats
    ) -> tuple[Selection, bool]:
        """Narrow a selection, and return it with whether the solver converged.

        `in_training` is 1 for each training sample and 0 for the others. `warm_start` (targets x
        features) is passed on to the next fit, so a solver may leave its solution there.
        """
        return selection, True


class Classifier(Step):
    def further_seconds(self, work: Workload, n_features: float) -> float:
        """The forecast time of each fit after the first in `fit_each`."""
        return self.seconds(work, n_features)

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        """Learn one target from the training samples, and say whether the solver converged.

        `points` is samples x features, centred. `target` is -1 or +1, or a regression's numbers.
        """
        raise NotImplementedError

    @classmethod
    def fit_each(
        cls, classifiers: Sequence[Self], points: Floats, target: Floats
    ) -> Iterator[tuple[DecisionFunction, bool]]:
        """`fit` for classifiers that differ only in their parameters, and so may share work."""
        return (classifier.fit(points, target) for classifier in classifiers)

    @classmethod
    def score_many_fits(
        cls,
        classifiers: Sequence[Self],
        sums: FeatureSums,
        left_out: LeftOutSamples,
        max_p: float,
        penalties: tuple[float, float],
        scaled: bool,
    ) -> tuple[Floats, int] | None:
        """An optional shortcut to the scores that compiled selectors and then `fit` would give.

        Returns the scores (entries of `left_out` x classifiers x targets) and the number of fits
        that did not converge, or None if there is no shortcut.
        """
        return None

    def fits_at_once(self, n_samples: int, n_features: int) -> int:
        """How many fits `score_many_fits` should get in one call, when there is no selector."""
        return 1

    def sample_weights(self, target: Floats) -> Floats:
        """scikit-learn's `class_weight="balanced"` if the classes are balanced, or else ones."""
        if not self.balanced:
            return np.ones(len(target))
        return np.asarray(1 / (1 + target.mean() * target))
