"""Made-up `predictions` tables for tests."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from bids_app.evaluation.scores import decide

TWO = ["control", "patient"]
THREE = ["HC", "MCI", "AD"]


def table(truth, scores, classes, **columns):
    """One method's rows in one repeat. `columns` replace the defaults."""
    rows = np.arange(len(truth))
    if classes is None:
        outcome = {"true": truth, "predicted": scores[:, 0], "score": scores[:, 0]}
    else:
        names = np.array(classes)
        outcome = {"true": names[truth], "predicted": names[decide(scores)], "score": scores.max(1)}
        outcome["probability"] = expit(scores[:, 0])
        if len(classes) > 2:
            outcome |= {f"probability_{n}": softmax(scores, 1)[:, k] for k, n in enumerate(classes)}
            outcome |= {f"score_{name}": scores[:, k] for k, name in enumerate(classes)}
    defaults = {"method": "pc", "repeat": 0, "fold": 0, "participant_id": rows.astype(str)}
    return pd.DataFrame({**defaults, "site": None, **outcome, **columns})


def split_table(truth, classes, repeats, effect=1.0, **columns):
    """One method's rows. Each repeat is a list of test folds; `columns` describe the cohort."""
    generator = np.random.default_rng(round(10 * effect))
    tables = []
    for repeat, folds in enumerate(repeats):
        fold = np.full(len(truth), -1)
        for number, test in enumerate(folds):
            fold[test] = number
        scores = noisy_scores(generator, truth, classes, effect)
        everyone = table(truth, scores, classes, repeat=repeat, fold=fold, **columns)
        tables.append(everyone.assign(sample=np.arange(len(truth)))[fold >= 0])
    return pd.concat(tables, ignore_index=True)


def noisy_scores(generator, truth, classes, effect=1.0):
    """Scores that lean towards the truth, rounded so that some tie."""
    if classes is None:
        signal = truth[:, None]
    else:
        signal = (np.eye(len(classes))[truth] - 0.5)[:, int(len(classes) == 2) :]
    return (effect * signal + generator.normal(size=signal.shape)).round(1)
