"""Real models on other real cohorts: whom they refuse, and what adapting them gains."""

import logging
from itertools import permutations

import numpy as np
from fbnclass import Analysis, fit
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from tests.benchmarks import cohorts
from tests.benchmarks.timing import Row, timed
from tests.conftest import find_real_data

CONTROLS = 20
DRAWS = 50
EVERYONE = {"max_mean_fd": 0}  # so that only the model's own checks refuse anyone


def measure(seed):
    if not all(map(find_real_data, ("eyes", "cni", "abide6"))):
        return
    logging.disable(logging.WARNING)
    abide = cohorts.abide6()
    studies = {
        "`cni`": cohorts.cni("aal", "autism"),
        "`abide6`": abide,
        "`eyes`": cohorts.eyes(),
    }
    yield from _refusals(studies)
    # KKI's children may be in both cohorts.
    pair = {"`cni`": studies["`cni`"], "`abide6` without KKI": _rows(abide, abide[1].site != "KKI")}
    for home, away in permutations(pair):
        for classifier in ("auto", "dense"):
            model = fit(*pair[home], Analysis(classifier=[classifier], **EVERYONE))
            yield _adapted(f"{home} to {away}, `{classifier}`", model, pair[away], seed)


def _rows(study, chosen):
    series, labels = study
    return [series[row] for row in np.flatnonzero(chosen)], labels[chosen].reset_index(drop=True)


def _refusals(studies):
    analysis = Analysis(positive_class="patient", **EVERYONE)
    for home, study in studies.items():
        is_even = study[1].groupby("participant_id").ngroup() % 2 == 0
        whole, half = (fit(*data, analysis) for data in (study, _rows(study, is_even)))
        for away, (series, labels) in studies.items():
            model = half if away == home else whole
            seconds, table = timed(lambda m=model, s=series: m.predict(s))
            is_new = ~is_even if away == home else np.ones(len(labels), bool)
            found = (
                f"{table['score'].isna().sum()} of {len(table)} refused; "
                f"{table['in_training'][is_new].eq(True).sum()} of {is_new.sum()} new ones taken "
                f"for training people; shifted: {table['site_shifted'].any()}"
            )
            target = "none refused" if away == home else "under 2% refused"
            yield Row(f"A model of {home} on {away}", seconds, agreement=found, target=target)


def _adapted(work, model, study, seed):
    """The reference people are drawn from the whole cohort, and are not scored."""
    series, labels = study
    is_patient = (labels["group"] == "patient").to_numpy()
    scores = model.predict(series)["score"].to_numpy()
    random = np.random.default_rng(seed)
    accuracies = []
    for _ in range(DRAWS):
        reference = random.choice(np.flatnonzero(~is_patient), CONTROLS, replace=False)
        controls = [series[row] for row in reference]
        seconds, adapted = timed(lambda c=controls: model.adapt(c, ["control"] * CONTROLS))
        (adaptation,) = adapted.adaptations.values()
        others = np.delete(np.arange(len(series)), reference)
        called = scores[others] > adaptation.offset
        accuracies.append(balanced_accuracy_score(is_patient[others], called))
    found = (
        f"AUC {roc_auc_score(is_patient, scores):.3f}; balanced accuracy "
        f"{balanced_accuracy_score(is_patient, scores > 0):.1%} as it is, "
        f"{np.mean(accuracies):.1%} adapted"
    )
    return Row(f"Adapting on {CONTROLS} controls: {work}", seconds, agreement=found, target="57%")
