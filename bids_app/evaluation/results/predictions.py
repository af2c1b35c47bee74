"""The table of held-out predictions, from which every score is computed."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort.cohort import WHO, Cohort
from bids_app.evaluation.scores import score_columns
from bids_app.evaluation.search.trials import Trials
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.records.arrays import Indices


def prediction_table(
    name: str,
    trials: Trials,
    cv: CrossValidation,
    cohort: Cohort,
    prevalence: float | None,
    rows: Indices | None = None,
) -> pd.DataFrame:
    """One method's predictions, by repeat and sample. `rows` are those of the cohort in `cv`."""
    where, scores, baselines, probabilities = [], [], [], []
    for fold, split in cv.splits.items():
        trial = trials[fold]
        where.append(np.column_stack(np.broadcast_arrays(*fold, trial.test_rows)))
        scores.append(trial.test)
        baselines.append(trial.baseline[:, 0])
        calibration = trial.calibration(cv, split.train)
        if calibration:
            probabilities.append(calibration.probabilities(trial.test, prevalence))
    repeat, number, tested = np.concatenate(where).T
    sample = tested if rows is None else rows[tested]
    who = cohort.labels.iloc[sample].reset_index(drop=True)
    table = pd.concat(
        [
            pd.DataFrame({"method": name, "repeat": repeat + 1, "fold": number + 1}),
            who[WHO].assign(unit=cv.groups.units[tested], true=who["target"]),
            score_columns(
                np.concatenate(scores),
                cohort.classes,
                np.concatenate(probabilities) if probabilities else None,
            ),
        ],
        axis="columns",
    )
    if not cv.n_classes:
        table["baseline"] = np.concatenate(baselines)
    return table.assign(sample=sample).sort_values(["repeat", "sample"], ignore_index=True)


def stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One below the other. If all are empty, the result still has their columns."""
    tables = list(tables)
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
