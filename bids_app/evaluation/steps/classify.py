"""The classifiers that can follow a selector.

`Ridge` exists beside the dense model because it takes features that each fit selects and scales
anew, and weights the classes, so its fits cannot share a kernel.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit

from bids_app.evaluation.steps import wide_ridge
from bids_app.evaluation.steps.compiled import learners, svm_pipeline
from bids_app.evaluation.steps.compiled.sums import FeatureSums
from bids_app.evaluation.steps.compiled.ttest import plan_fits
from bids_app.evaluation.steps.decision import DecisionFunction, Forest, Polynomial, linear
from bids_app.evaluation.steps.estimator import Workload
from bids_app.evaluation.steps.step import Classifier
from bids_app.evaluation.steps.training import LeftOutSamples
from bids_app.records.arrays import Floats

MAX_NEWTON_STEPS = 100
# With at least this many samples and fits, `wide_ridge` is faster than a kernel for each fit.
WIDE_RIDGE_MIN_SAMPLES = 300
WIDE_RIDGE_MIN_FITS = 5
WIDE_RIDGE_FITS_AT_ONCE = 64  # Each call makes one kernel, and inverts it for each penalty.


class SVM(Classifier):
    compiled = True

    def seconds(self, work: Workload, n_features: float) -> float:
        n_free = min(n_features, work.samples)
        solving = 4e-11 * n_features * n_free + 2e-10 * n_free**2
        return work.samples * work.warm_start_fraction * solving + 2e-5

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        points = np.ascontiguousarray(points)
        target = np.ascontiguousarray(target)
        in_training = np.ones(len(points))
        cold_start = np.zeros(len(points))
        cost = float(self.point["C"])
        duals, intercept, _, converged = learners.svm(
            points, target, in_training, cost, self.regress, self.balanced, cold_start
        )
        return linear(np.einsum("i,ij->j", duals, points), intercept), converged

    @classmethod
    def score_many_fits(
        cls,
        classifiers: Sequence[Self],
        sums: FeatureSums,
        left_out: LeftOutSamples,
        max_p: float,
        penalties: tuple[float, float],
        scaled: bool,
    ) -> tuple[Floats, int]:
        plan = plan_fits(sums, left_out, max_p)
        results = [
            svm_pipeline.score_left_out(
                sums, plan, penalties, scaled, float(svm.point["C"]), svm.balanced
            )
            for svm in classifiers
        ]
        scores, unconverged = zip(*results, strict=True)
        return np.stack(scores, axis=1), sum(unconverged)


class Ridge(Classifier):
    def seconds(self, work: Workload, n_features: float) -> float:
        kernel = work.samples * n_features * 1.2e-11 * min(n_features, work.samples)
        if _expects_wide_ridge(work, n_features):  # Only the winners get a kernel of their own.
            kernel *= work.sets / (work.fits * work.labellings)
        return kernel + self.further_seconds(work, n_features)

    def further_seconds(self, work: Workload, n_features: float) -> float:
        if _expects_wide_ridge(work, n_features):
            return 5e-10 * work.samples * n_features
        return 1e-9 * work.samples * n_features + 3e-11 * min(n_features, work.samples) ** 3 + 1e-4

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
        l1, _ = penalties
        if max_p < 1 or l1:  # Each fit selects features of its own.
            return None
        if left_out.n_fits < WIDE_RIDGE_MIN_FITS or not _suits_wide_ridge(*sums.features.shape):
            return None
        plan = plan_fits(sums, left_out, max_p)
        alphas = [ridge.point.get("alpha") for ridge in classifiers]
        scores = wide_ridge.score_left_out(sums, plan, alphas, scaled, classifiers[0].balanced)
        return None if scores is None else (scores, 0)

    def fits_at_once(self, n_samples: int, n_features: int) -> int:
        return WIDE_RIDGE_FITS_AT_ONCE if _suits_wide_ridge(n_samples, n_features) else 1

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        return next(self.fit_each([self], points, target))

    @classmethod
    def fit_each(
        cls, classifiers: Sequence[Self], points: Floats, target: Floats
    ) -> Iterator[tuple[DecisionFunction, bool]]:
        """Solve the primal or the dual problem, whichever is smaller."""
        n_samples, n_features = points.shape
        weights = classifiers[0].sample_weights(target)
        mean_diagonal = np.einsum("ij,ij->i", points, points).mean(dtype=float)
        alphas = [ridge.point.get("alpha") or mean_diagonal for ridge in classifiers]
        if n_features <= n_samples:
            design = np.column_stack([np.ones(n_samples), points])
            gram = (design.T * weights) @ design
            for alpha in alphas:
                penalty = np.diag(alpha * _penalised_columns(design))
                coefficients = np.linalg.solve(gram + penalty, (weights * target) @ design)
                yield linear(coefficients[1:], coefficients[0]), True
            return

        # float32 is twice as fast, and the penalty hides its rounding unless it is very small.
        values = points if min(alphas) > mean_diagonal / 100 else points.astype(float)
        kernel = values @ values.T
        right_sides = np.column_stack([target, np.ones(n_samples)])
        for alpha in alphas:
            penalty = np.diag(alpha / weights)
            target_duals, constant_duals = np.linalg.solve(kernel + penalty, right_sides).T
            intercept = target_duals.sum() / constant_duals.sum()  # This makes the duals sum to 0.
            duals = target_duals - intercept * constant_duals
            yield linear(np.einsum("i,ij->j", duals, points), intercept), True


class Logistic(Classifier):
    """L2-penalised logistic regression, by Newton's method with step halving."""

    def seconds(self, work: Workload, n_features: float) -> float:
        rank = min(n_features, work.samples)
        return work.samples * rank * (3e-11 * n_features + 4e-10 * rank + 2e-8) + 4e-4

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        design, to_feature_weights = _reduced_design(points)
        signed_design = design * target[:, None]
        weights = self.sample_weights(target)
        penalty = _penalised_columns(design) / self.point["C"]

        def loss(coefficients: Floats) -> float:
            log_losses = np.logaddexp(0, -signed_design @ coefficients)
            return float(weights @ log_losses + penalty @ coefficients**2 / 2)

        coefficients = np.zeros(design.shape[1])
        converged = False
        for _ in range(MAX_NEWTON_STEPS):
            current_loss = loss(coefficients)
            p_wrong = expit(-signed_design @ coefficients)
            descent = (weights * p_wrong) @ signed_design - penalty * coefficients
            hessian_root = design * np.sqrt(weights * p_wrong * (1 - p_wrong))[:, None]
            step = np.linalg.solve(hessian_root.T @ hessian_root + np.diag(penalty), descent)
            if step @ descent < 1e-10 * current_loss:
                coefficients += step
                converged = True
                break
            while loss(coefficients + step) > current_loss:
                step /= 2
            coefficients += step
        return linear(to_feature_weights(coefficients[1:]), coefficients[0]), converged


class RandomForest(Classifier):
    """Its score is the probability of the positive class, minus 0.5."""

    def seconds(self, work: Workload, n_features: float) -> float:
        return float(self.point["trees"] * (5e-4 + 2e-7 * work.samples * n_features**0.5))

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        from sklearn.ensemble import RandomForestClassifier

        fitted = RandomForestClassifier(int(self.point["trees"]), random_state=self.seed, n_jobs=1)
        fitted.fit(points, target, self.sample_weights(target) if self.balanced else None)
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        # scikit-learn numbers the nodes within each tree, and gives a leaf negative children.
        children = np.hstack([[tree.children_left, tree.children_right] for tree in trees]).T
        nodes = np.arange(len(children))[:, None]
        forest = Forest(
            weights=fitted.feature_importances_,
            roots=roots,
            feature=np.concatenate([np.maximum(tree.feature, 0) for tree in trees]),
            threshold=np.concatenate([tree.threshold for tree in trees]),
            children=np.where(children < 0, nodes, children + np.repeat(roots, sizes)[:, None]),
            value=np.concatenate([tree.value[:, 0, 1] - 0.5 for tree in trees]),
        )
        return forest, True


class NaiveBayes(Classifier):
    """Gaussian naive Bayes with scikit-learn's floor on the variances, scoring the log odds."""

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        values = points.astype(float)
        membership = np.array([target < 0, target > 0], float)  # classes x samples
        averaging = membership / membership.sum(axis=1, keepdims=True)
        mean = averaging @ values
        mean_square = averaging @ np.square(values, out=values)
        class_shares = membership.mean(axis=1)
        overall_variance = class_shares @ mean_square - (class_shares @ mean) ** 2
        variance = np.maximum(mean_square - mean**2, 0) + 1e-9 * overall_variance.max()
        prior = membership @ self.sample_weights(target)

        # Each class's log density is a quadratic in the features, and the score is the difference.
        weights = mean / variance
        intercept = np.log(prior) - (mean**2 / variance + np.log(variance)).sum(axis=1) / 2
        curvature = -0.5 / variance
        log_odds = Polynomial(
            weights=weights[1] - weights[0],
            intercept=np.asarray(intercept[1] - intercept[0]),
            curvature=curvature[1] - curvature[0],
        )
        return log_odds, True


def _suits_wide_ridge(n_samples: int, n_features: float) -> bool:
    return WIDE_RIDGE_MIN_SAMPLES <= n_samples < n_features


def _expects_wide_ridge(work: Workload, n_features: float) -> bool:
    shares_features = n_features == work.features and not work.harmonised
    return shares_features and _suits_wide_ridge(work.samples, n_features)


def _reduced_design(points: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """A design matrix with an intercept, and a function from its slopes to the features' weights.

    If there are more features than samples, the Cholesky factor of the kernel replaces them. It is
    square and has the same inner products, so an L2-penalised fit is the same.
    """
    values = points.astype(float)
    n_samples, n_features = values.shape
    ones = np.ones((n_samples, 1))
    if n_features <= n_samples:
        return np.hstack([ones, values]), np.asarray
    kernel = values @ values.T
    lower = np.linalg.cholesky(kernel + 1e-12 * kernel.trace() * np.eye(n_samples))
    return np.hstack([ones, lower]), lambda slopes: solve_triangular(lower.T, slopes) @ values


def _penalised_columns(design: Floats) -> Floats:
    """0 for the intercept, which comes first, and 1 for the other columns."""
    return (np.arange(design.shape[1]) > 0).astype(float)
