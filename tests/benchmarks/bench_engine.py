"""Nested cross-validation of the dense model, and of t-test, lasso and SVM, beside scikit-learn.

Both sides get the same features and folds. scikit-learn runs at its default tolerances, which are
looser than ours, on the first few outer folds; its time is scaled up to all of them.
"""

import numpy as np

from bids_app.evaluation.features import extract
from bids_app.networks import PC
from bids_app.simulate.cohort import simulate_cohort
from tests.benchmarks.timing import Row, timed
from tests.evaluation.plain_loop import (
    PlainSteps,
    decisions,
    inner_splits,
    nested_scores,
    plain_dense,
)
from tests.evaluation.studies import FIRST, find, nuisance_of, prepare

ALPHAS = (0.1, 0.05)
CASES = (  # people, options, outer folds given to scikit-learn, target
    (94, {"cv": "loo"}, 3, "100x"),
    (200, {"cv": "kfold", "repeats": 1}, 5, "10x"),
    (1000, {"cv": "site"}, 1, "10x"),
)
NAMES = {"loo": "leave-one-out", "kfold": "10-fold", "site": "leave-site-out"}


def measure(seed):
    yield dense(seed)
    for index, (people, options, sampled, target) in enumerate(CASES):
        cohort = simulate_cohort(people, volumes=150, sites=10, effect=0.3, seed=seed + index)
        networks = PC().transform(cohort.series)
        params = {"lasso.alpha": ALPHAS}
        study = prepare(list(networks), cohort.labels, methods="matrices", params=params, **options)
        work = f"Nested {NAMES[options['cv']]}, {people:,} people, `ttest+lasso` and `svm`"
        yield compare(work, study, networks, sampled, target, repeats=1 + (index == 0))


def dense(seed, people=200):
    cohort = simulate_cohort(people, volumes=150, effect=0.3, seed=seed)
    networks = PC().transform(cohort.series)
    study = prepare(list(networks), cohort.labels, methods="matrices", classifier="dense", cv="loo")
    seconds, finding = timed(lambda: find(study), repeats=2)
    cv, features = study.cv, extract(networks, "edges").astype(float)
    (rows, splits), ours = inner_splits(cv, cv.splits[FIRST]), finding.search.winners[FIRST]
    peer_seconds, (_, expected) = timed(
        lambda: plain_dense(
            features,
            cv.targets.T,
            nuisance_of(study).covariates,
            rows,
            splits,
            cv.splits[FIRST].test,
        )
    )
    np.testing.assert_allclose(ours.test, expected, atol=1e-5)
    work = f"Nested leave-one-out, {people} people, `dense`"
    return Row(work, seconds, "scikit-learn", peer_seconds * (people + 1), "within 1e-05", "300x")


def compare(work, study, networks, sampled, target, repeats):
    seconds, finding = timed(lambda: find(study), repeats=repeats)
    cv, features = study.cv, extract(networks, "edges").astype(float)
    folds = list(cv.splits)[:sampled]

    def plain(tight):
        candidates = [(features, PlainSteps(alpha=alpha, tight=tight)) for alpha in ALPHAS]
        return np.concatenate(nested_scores(candidates, cv.truth, cv, map(cv.splits.get, folds))[1])

    peer_seconds, expected = timed(lambda: plain(tight=False))
    ours = np.concatenate([finding.search.winners[fold].test[:, 0] for fold in folds])
    agreement = f"the same {len(ours)} predictions"
    if (decisions(ours) != decisions(expected)).any():
        np.testing.assert_array_equal(decisions(ours), decisions(plain(tight=True)))
        agreement += ", once it converges"
    # Our time includes the search for the final model, which is one fold more.
    scaled = peer_seconds * (len(cv.splits) + 1) / sampled
    return Row(work, seconds, "scikit-learn", scaled, agreement, target)
