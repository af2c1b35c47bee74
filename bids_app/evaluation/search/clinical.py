"""Does the scan add anything? The clinical model, and its sum with each network model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from bids_app.evaluation.catalogue import BEST, CLINICAL, WITH_CLINICAL
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.search.trials import Trial, Trials, judge
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.steps.clinical import clinical_scores
from bids_app.evaluation.steps.training import TrainingSet
from bids_app.records.arrays import Floats
from bids_app.scoring.headline import confound_basis


def clinical_rows(
    cohort: Cohort, names: Sequence[str], cv: CrossValidation, methods: Mapping[str, Trials]
) -> dict[str, Trials]:
    """`baseline-clinical` and `clinical+<method>`, on the methods' own outer and inner folds."""
    if not names:
        return {}
    columns = np.hstack([_as_numbers(cohort.column(name)) for name in names])
    # Least squares has no fair cut of its own, so the inner scores always set it.
    cv = replace(cv, inner_threshold=bool(cv.n_classes), final_rows=None)
    training_sets = cv.training_sets(nested=True)
    clinical = {}
    for fold, training in training_sets.items():
        inner, held_out = clinical_scores(columns, cv.targets, training)
        test = held_out[training.tested]
        baseline = np.zeros_like(test) + cv.targets[:, training.rows].mean(axis=1)
        clinical[fold] = judge(0, cv, training, inner, test, baseline)
    rows = {CLINICAL: clinical}
    for name, trials in methods.items():
        if name != BEST:
            rows[WITH_CLINICAL + name] = {
                fold: _stacked(cv, training, [clinical[fold], trials[fold]])
                for fold, training in training_sets.items()
            }
    return rows


def _as_numbers(values: "pd.Series[Any]") -> Floats:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return pd.get_dummies(values, dtype=float).mask(values.isna()).to_numpy()
    return values.to_numpy(float)[:, None]


def _stacked(cv: CrossValidation, training: TrainingSet, parts: Sequence[Trial]) -> Trial:
    """Weights by non-negative least squares on the inner scores, so a useless part gets none."""
    inner = np.stack([part.inner for part in parts], axis=-1)
    test = np.stack([part.test for part in parts], axis=-1)
    baseline = np.stack([part.baseline for part in parts], axis=-1)
    targets = cv.targets.T[training.rows]
    if cv.confounds is not None:  # the sum is to predict only what the confounds leave
        basis = confound_basis(cv.confounds[training.rows])
        targets = targets - basis @ (basis.T @ targets)
    centre = inner.mean(axis=0)
    intercept = targets.mean(axis=0)
    weights, _ = nnls((inner - centre).reshape(-1, len(parts)), (targets - intercept).ravel())
    if not weights.any():
        weights += 1 / len(parts)

    def combined(scores: Floats) -> Floats:
        return np.asarray(intercept + (scores - centre) @ weights)

    return judge(0, cv, training, combined(inner), combined(test), combined(baseline))
