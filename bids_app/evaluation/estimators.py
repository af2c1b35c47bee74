"""The default model as scikit-learn estimators, from region series to predictions."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from bids_app.errors import DataError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.arrays import as_study, in_python
from bids_app.evaluation.engine import Experiment
from bids_app.evaluation.parts import Part
from bids_app.evaluation.scores import decide
from bids_app.evaluation.splitting.checks import FEWEST_PEOPLE
from bids_app.formats.tables import same_value
from bids_app.labels.missing import missing_values
from bids_app.networks.names import record_regions
from bids_app.networks.scans import Scans, as_list, as_samples, region_names
from bids_app.records.arrays import AnyArray, Floats

LEAST_SLOPE = 1e-6


class _NetworkEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        method: Part | Sequence[Part] = "logeuclid",
        classifier: Part | Sequence[Part] = "auto",
        *,
        features: str | Sequence[str] | None = None,
        select: str | Sequence[str] | None = None,
        params: Mapping[str, Sequence[Any]] | None = None,
        folds: int | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.classifier = classifier
        self.features = features
        self.select = select
        self.params = params
        self.folds = folds
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, scans: list[Any], target: Any, groups: ArrayLike | None, regress: bool) -> None:
        labels = pd.DataFrame({"group": target})
        if groups is not None:
            check_consistent_length(scans, groups)
            labels["participant_id"] = np.asarray(groups)
        analysis = Analysis(
            methods=self.method,  # type: ignore[arg-type]
            # As in `Analysis`, a selector or a step's parameter turns the default into an SVM.
            classifier=() if self.classifier == "auto" else self.classifier,  # type: ignore[arg-type]
            features=self.features or (),
            select=self.select or (),
            params=self.params or {},
            folds=self.folds,
            random_seed=self.random_state or 0,
            regress=regress,
            na_values=["n/a"],  # so that a number that only may be a code is taken as it is
        )
        with in_python(self.n_jobs):
            experiment = Experiment.prepare(as_study(scans, labels, analysis), with_splits=False)
            self.model_ = experiment.fit(remember_people=False)
        record_regions(self, len(self.model_.regions), region_names(scans))

    def _checked(self, X: Scans, y: ArrayLike | None) -> tuple[list[Any], AnyArray]:
        scans = as_list(X)
        as_samples(scans, allow_networks=True)
        if y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        target = column_or_1d(
            check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True
        )
        check_consistent_length(scans, target)
        if len(target) < FEWEST_PEOPLE:
            raise DataError(f"Found {len(target)} sample(s), where {FEWEST_PEOPLE} are the least.")
        return scans, target

    def _predictions(self, X: Scans) -> pd.DataFrame:
        check_is_fitted(self)
        with in_python(self.n_jobs):
            table = self.model_.predict(X)
        for index, reason in table["reason"][table["score"].isna()].items():
            raise DataError(f"The scan at index {index} cannot be predicted: {reason}")
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags


class NetworkClassifier(ClassifierMixin, _NetworkEstimator):  # type: ignore[misc]
    """Classifies scans by their networks. `fit` does what each outer fold of `evaluate` does.

    Parameters
    ----------
    method, classifier, features, select, params, folds
        As in `Analysis`. Several values join the inner search, and several methods an ensemble.
    random_state : int
        Seeds the inner folds.
    n_jobs : int, optional
        Cores to use; one by default.

    Attributes
    ----------
    model_ : Model
        The trained model, which can be saved.
    classes_ : ndarray
        Sorted, as in scikit-learn. Of two, the last is the positive one.

    Notes
    -----
    X is a list of volumes x regions arrays or DataFrames, or of ready-made networks. The threshold
    and the probabilities take the classes to be equally common, so score it by balanced accuracy
    or AUC. Where the inner folds show no evidence of an effect, every class gets nearly the same
    probability.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from fbnclass import simulate_cohort
    >>> cohort = simulate_cohort(40, regions=20)
    >>> X, y = cohort.series, cohort.labels["group"]
    >>> bool(cross_val_score(NetworkClassifier(), X, y, scoring="roc_auc").mean() > 0.9)
    True
    """

    def fit(self, X: Scans, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` says whose each scan is, so that the inner folds keep a person's together."""
        scans, target = self._checked(X, y)
        check_classification_targets(target)
        self.classes_, indices = np.unique(target, return_inverse=True)
        names = _distinct_names(self.classes_)
        classes = pd.Categorical.from_codes(indices, pd.Index(names), ordered=True)
        self._fit(scans, classes, groups, regress=False)
        if self.model_.classes != names:
            raise DataError("Every scan of one class lacks too many regions to be used.")
        return self

    def decision_function(self, X: Scans) -> Floats:
        """With two classes, a score that is above 0 for the last. With more, one for each."""
        table = self._predictions(X)
        if len(self.classes_) == 2:
            return table["score"].to_numpy(float)
        return table[[f"score_{name}" for name in self.model_.classes or ()]].to_numpy(float)

    def predict(self, X: Scans) -> AnyArray:
        scores = self.decision_function(X)
        return np.asarray(self.classes_[decide(scores.reshape(len(scores), -1))])

    def predict_proba(self, X: Scans) -> Floats:
        """Samples x classes."""
        scores = self.decision_function(X)
        calibration = self.model_.calibration
        assert calibration is not None
        # A flat curve would tie every scan. This slope keeps their order, and changes nothing else.
        calibration = calibration._replace(slope=np.maximum(calibration.slope, LEAST_SLOPE))
        return calibration.probabilities(scores.reshape(len(scores), -1))


class NetworkRegressor(RegressorMixin, _NetworkEstimator):  # type: ignore[misc]
    """Predicts a number from each scan's network. Its parameters are those of `NetworkClassifier`.

    Examples
    --------
    >>> from fbnclass import simulate_cohort
    >>> cohort = simulate_cohort(40, regions=20)
    >>> NetworkRegressor().fit(cohort.series, cohort.labels["score"]).predict(cohort.series).shape
    (40,)
    """

    def fit(self, X: Scans, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` says whose each scan is, so that the inner folds keep a person's together."""
        scans, target = self._checked(X, y)
        self._fit(scans, target.astype(float), groups, regress=True)
        return self

    def predict(self, X: Scans) -> Floats:
        return self._predictions(X)["score"].to_numpy(float)


def _distinct_names(classes: AnyArray) -> list[str]:
    """The classes as text. They are numbered if the labels' reader would merge or drop any."""
    names = [str(name).strip() for name in classes]
    if len(set(map(same_value, names)) - missing_values(())) == len(names):
        return names
    return [f"{number} ({name})" for number, name in enumerate(names, 1)]
