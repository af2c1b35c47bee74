"""The classifiers."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit

from bids_app.evaluation.steps import wide_ridge
from bids_app.evaluation.steps.compiled import learners
from bids_app.evaluation.steps.compiled.loop import score_held_out
from bids_app.evaluation.steps.compiled.screen import Table, prepare
from bids_app.evaluation.steps.decision import DecisionFunction, Forest, Polynomial, linear
from bids_app.evaluation.steps.estimator import Workload
from bids_app.evaluation.steps.step import Classifier
from bids_app.evaluation.steps.training import Splits
from bids_app.records.arrays import Floats

MOST_NEWTON_STEPS = 100
MANY_SAMPLES, MANY_FITS = 300, 10  # from here, `wide_ridge` is quicker than a kernel for each fit


class SVM(Classifier):
    compiled = True

    def seconds(self, work: Workload, width: float) -> float:
        free = min(width, work.samples)
        return work.samples * work.coldness * (4e-11 * width * free + 2e-10 * free**2) + 2e-5

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        points, target = np.ascontiguousarray(points), np.ascontiguousarray(target)
        everyone, cost = np.ones(len(points)), float(self.point["C"])
        duals, intercept, _, converged = learners.svm(
            points, target, everyone, cost, self.regress, self.balanced, 0 * everyone
        )
        return linear(np.einsum("i,ij->j", duals, points), intercept), converged

    def score_splits(
        self, table: Table, splits: Splits, p: float, penalties: tuple[float, float], scaled: bool
    ) -> tuple[Floats, int]:
        batch = prepare(table, *splits, p)
        return score_held_out(
            table, batch, penalties, scaled, float(self.point["C"]), self.balanced
        )


class Ridge(Classifier):
    def seconds(self, work: Workload, width: float) -> float:
        whole = width == work.features and not work.harmonised
        if whole and self.fits_at_once(work.samples, width) > 1:
            return 2.5e-9 * work.samples * width
        return work.samples * width * (1e-9 + 1.2e-11 * min(width, work.samples))

    def score_splits(
        self, table: Table, splits: Splits, p: float, penalties: tuple[float, float], scaled: bool
    ) -> tuple[Floats, int] | None:
        few = len(splits.starts) <= MANY_FITS / 2
        if p < 1 or penalties[0] or few or self.fits_at_once(*table.rows.shape) == 1:
            return None
        batch, alpha = prepare(table, *splits, p), self.point.get("alpha")
        scores = wide_ridge.score_held_out(table, batch, alpha, scaled, self.balanced)
        return None if scores is None else (scores, 0)

    def fits_at_once(self, samples: int, features: float) -> int:
        return MANY_FITS if MANY_SAMPLES <= samples < features else 1

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        count, width = points.shape
        weights, usual = (
            self.sample_weights(target),
            np.einsum("ij,ij->i", points, points).mean(dtype=float),
        )
        alpha = self.point.get("alpha") or usual
        if width <= count:
            design = np.column_stack([np.ones(count), points])
            normal = (design.T * weights) @ design + np.diag(alpha * _penalised(design))
            solved = np.linalg.solve(normal, (weights * target) @ design)
            return linear(solved[1:], solved[0]), True
        # Single precision is twice as fast, and a penalty of the usual size hides its rounding.
        values = points if alpha > usual / 100 else points.astype(float)
        kernel = values @ values.T + np.diag(alpha / weights)
        duals, unit = np.linalg.solve(kernel, np.column_stack([target, np.ones(count)])).T
        intercept = duals.sum() / unit.sum()
        return linear(np.einsum("i,ij->j", duals - intercept * unit, points), intercept), True


class Logistic(Classifier):
    """By Newton's method, with each step halved until it lowers the loss."""

    def seconds(self, work: Workload, width: float) -> float:
        rank = min(width, work.samples)
        return work.samples * rank * (3e-11 * width + 4e-10 * rank + 2e-8) + 4e-4

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        design, slopes_of = _narrow(points)
        weights, penalty = self.sample_weights(target), _penalised(design) / self.point["C"]
        signed, solved = design * target[:, None], np.zeros(design.shape[1])

        def loss(at: Floats) -> float:
            return float(weights @ np.logaddexp(0, -signed @ at) + penalty @ at**2 / 2)

        for _ in range(MOST_NEWTON_STEPS):
            wrong, before = expit(-signed @ solved), loss(solved)
            descent = (weights * wrong) @ signed - penalty * solved
            root = design * np.sqrt(weights * wrong * (1 - wrong))[:, None]
            step = np.linalg.solve(root.T @ root + np.diag(penalty), descent)
            if converged := step @ descent < 1e-10 * before:
                solved += step
                break
            while loss(solved + step) > before:
                step /= 2
            solved += step
        return linear(slopes_of(solved[1:]), solved[0]), bool(converged)


class RandomForest(Classifier):
    """Scores the positive class's probability less a half."""

    def seconds(self, work: Workload, width: float) -> float:
        return float(self.point["trees"] * (5e-4 + 2e-7 * work.samples * width**0.5))

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        from sklearn.ensemble import RandomForestClassifier

        fitted = RandomForestClassifier(int(self.point["trees"]), random_state=self.seed, n_jobs=1)
        fitted.fit(points, target, self.sample_weights(target) if self.balanced else None)
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.hstack([[tree.children_left, tree.children_right] for tree in trees]).T
        own = np.arange(len(children))[:, None]
        return Forest(
            fitted.feature_importances_,
            roots,
            np.concatenate([np.maximum(tree.feature, 0) for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.where(children < 0, own, children + np.repeat(roots, sizes)[:, None]),
            np.concatenate([tree.value[:, 0, 1] - 0.5 for tree in trees]),
        ), True


class NaiveBayes(Classifier):
    """Gaussian naive Bayes, with scikit-learn's floor on the variances. Scores the log odds."""

    def fit(self, points: Floats, target: Floats) -> tuple[DecisionFunction, bool]:
        values, members = points.astype(float), np.array([target < 0, target > 0], float)
        shares = members / members.sum(axis=1, keepdims=True)
        mean = shares @ values
        squares = shares @ np.square(values, out=values)
        overall = members.mean(axis=1) @ squares - (members.mean(axis=1) @ mean) ** 2
        variance = np.maximum(squares - mean**2, 0) + 1e-9 * overall.max()
        prior = members @ self.sample_weights(target)
        constant = np.log(prior) - (mean**2 / variance + np.log(variance)).sum(axis=1) / 2
        terms = (mean / variance, constant, -0.5 / variance)
        return Polynomial(*(np.asarray(term[1] - term[0]) for term in terms)), True


def _narrow(points: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """A column of ones, then no more columns than samples with the same inner products.

    Also gives the way from those columns' slopes back to the features'.
    """
    values, ones = points.astype(float), np.ones((len(points), 1))
    if values.shape[1] <= len(values):
        return np.hstack([ones, values]), np.asarray
    gram = values @ values.T
    root = np.linalg.cholesky(gram + 1e-12 * gram.trace() * np.eye(len(gram)))
    return np.hstack([ones, root]), lambda slopes: solve_triangular(root.T, slopes) @ values


def _penalised(design: Floats) -> Floats:
    return (np.arange(design.shape[1]) > 0).astype(float)
