"""The default analysis beside what a user would write: nilearn's tangent, LogisticRegressionCV.

Both get the same series and outer folds. Ours is the wall time of all of `evaluate` on two cores.
The peer has one BLAS thread, and is credited with both cores. If it runs only a few folds, its time
is scaled up, and both accuracies are of those folds' people.
"""

import time
import warnings

import numpy as np
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline

from tests.benchmarks.cohorts import abide6
from tests.benchmarks.timing import Row, timed
from tests.conftest import find_real_data
from tests.evaluation.studies import run

CORES = 2


def measure(seed):
    if not find_real_data("abide6"):
        return
    series, labels = abide6()
    run(series, labels, defaults=True, cv="site")  # compiles
    seconds, found = timed(
        lambda: run(series, labels, CORES, defaults=True, cv="site"), clock=time.perf_counter
    )
    ours = found.results.predictions.query("method == 'logeuclid'")
    scans = [series[row] for row in found.rows]
    yield against_nilearn("The default, leaving sites out: abide6", seconds, scans, ours, sampled=6)


def against_nilearn(work, seconds, scans, ours, sampled):
    """`ours` has a prediction for each scan. The peer runs the first `sampled` of its folds."""
    folds = ours["fold"].to_numpy()
    truth = (ours["true"] == "patient").to_numpy()
    theirs = np.zeros(len(ours))

    def plain():
        for fold in range(1, sampled + 1):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            tangent = ConnectivityMeasure(kind="tangent", vectorize=True, discard_diagonal=True)
            model = make_pipeline(tangent, LogisticRegressionCV())
            model.fit([scans[i] for i in train], truth[train])
            theirs[test] = model.decision_function([scans[i] for i in test])

    with warnings.catch_warnings(action="ignore"):
        peer_seconds, _ = timed(plain)
    tested = folds <= sampled
    scores = [
        f"{balanced_accuracy_score(truth[tested], each > 0):.1%} "
        f"(AUC {roc_auc_score(truth[tested], each):.2f})"
        for each in (ours["score"].to_numpy()[tested], theirs[tested])
    ]
    return Row(
        work,
        seconds,
        "nilearn and scikit-learn",
        peer_seconds * folds.max() / sampled / CORES,
        f"balanced accuracy {' against '.join(scores)}, on {tested.sum()} people",
        "20x, and no less accurate",
    )
