"""Nested cross-validation as anyone would write it with scikit-learn: the engine's oracle."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import f_classif
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.svm import SVC


class PlainSteps(ClassifierMixin, BaseEstimator):
    """t-test, scaling, lasso and one linear SVM for each class against the rest."""

    def __init__(self, p=0.05, alpha=0.05, cost=1.0, weighted=True, tight=True):
        self.p, self.alpha, self.cost, self.weighted, self.tight = p, alpha, cost, weighted, tight

    def fit(self, features, truth):
        self.classes_ = np.unique(truth)
        wanted = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        targets = [np.where(truth == each, 1.0, -1.0) for each in wanted]
        kept = np.flatnonzero(np.ptp(features, axis=0) > 0)
        if self.p < 1:
            kept = kept[f_classif(features[:, kept], truth)[1] < self.p]
        self.mean_, self.sd_ = features.mean(axis=0), features.std(axis=0, ddof=1)
        if self.alpha and len(kept):
            lasso = Lasso(self.alpha, tol=1e-11 if self.tight else 1e-4, max_iter=1_000_000)
            points = self._scaled(features, kept)
            kept = kept[np.any([lasso.fit(points, t).coef_ != 0 for t in targets], axis=0)]
        self.kept_, self.width_ = kept, len(targets)
        options = {"C": self.cost, "class_weight": "balanced" if self.weighted else None}
        self.machines_ = [
            SVC(kernel="linear", tol=1e-7 if self.tight else 1e-3, **options).fit(
                self._scaled(features, kept), target
            )
            for target in (targets if len(kept) else ())
        ]
        return self

    def decision_function(self, features):
        scores = np.zeros((len(features), self.width_))
        for column, machine in enumerate(self.machines_):
            scores[:, column] = machine.decision_function(self._scaled(features, self.kept_))
        return scores[:, 0] if self.width_ == 1 else scores

    def predict(self, features):
        return decisions(self.decision_function(features))

    def _scaled(self, features, kept):
        return (features[:, kept] - self.mean_[kept]) / self.sd_[kept]


def decisions(scores):
    return (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)


def inner_splits(cv, split):
    """A fold's training rows, and scikit-learn's splits of them."""
    rows = split.train
    return rows, list(LeaveOneGroupOut().split(rows, groups=cv.inner.assign(cv.samples, rows)))


def nested_scores(candidates, truth, cv, folds):
    """Each fold's winner and its test scores. `candidates`: (features, steps), strongest first."""
    winners, outer = [], []
    for fold in folds:
        rows, splits = inner_splits(cv, fold)
        merits = []
        for features, steps in candidates:
            scores = cross_val_predict(
                steps, features[rows], truth[rows], cv=splits, method="decision_function"
            )
            members = truth[rows] if scores.ndim == 1 else np.eye(scores.shape[1])[truth[rows]]
            accuracy = balanced_accuracy_score(truth[rows], decisions(scores))
            merits.append((round(accuracy, 10), round(roc_auc_score(members, scores), 10)))
        winners.append(merits.index(max(merits)))
        features, steps = candidates[winners[-1]]
        steps.fit(features[rows], truth[rows])
        outer.append(steps.decision_function(features[fold.test]))
    return winners, outer


def dense_penalties(training_features):
    """From 32 to 0.1 times their total variance, once that is rounded to a half power of ten."""
    exponent = round(2 * np.log10(training_features.var(axis=0).sum())) / 2
    return 10 ** (exponent + np.arange(1.5, -1.1, -0.5))


def plain_dense(features, targets, covariates, rows, splits, test):
    """The dense model's inner and test scores by Ridge, with covariates regressed out in each fit.

    `targets` is samples x columns. Every score has the outer training mean as its intercept.
    """

    def adjusted(training):
        if not covariates.size:
            return features
        return features - LinearRegression().fit(covariates[training], features[training]).predict(
            covariates
        )

    def predictions(training, others, penalty):
        values = adjusted(training)
        fitted = Ridge(penalty).fit(values[training], targets[training])
        return fitted.predict(values[others]).reshape(len(others), -1)

    tried = []
    for penalty in dense_penalties(adjusted(rows)[rows]):
        predicted, means = np.zeros((2, len(rows), targets.shape[1]))
        for training, left_out in splits:
            predicted[left_out] = predictions(rows[training], rows[left_out], penalty)
            means[left_out] = targets[rows[training]].mean(axis=0)
        tried.append((np.square(predicted - targets[rows]).sum(), penalty, predicted - means))
    _, penalty, inner = min(tried, key=lambda each: each[0])
    return inner + targets[rows].mean(axis=0), predictions(rows, test, penalty)
