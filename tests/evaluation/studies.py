"""Small analyses for the tests."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_app.evaluation import Analysis, evaluate
from bids_app.evaluation.arrays import as_study
from bids_app.evaluation.engine import Experiment
from bids_app.evaluation.search.method import search_method
from bids_app.evaluation.search.nested import NestedSearch
from bids_app.evaluation.splitting.splits import Fold
from bids_app.evaluation.study import Study

FIRST = Fold(0, 0)
logging.getLogger("bids_app").addHandler(logging.NullHandler())

# The single pipeline, cut at zero: what a plain scikit-learn loop does.
PLAIN = {"methods": ["pc"], "classifier": ["svm"], "threshold": "zero"}


def analysis_of(labels, defaults=False, **options):
    """`defaults`: start from the product's, not from PLAIN."""
    options = options if defaults else PLAIN | options
    if not options.get("regress") and labels[options.get("target", "group")].nunique() == 2:
        options.setdefault("positive_class", "patient")
    return Analysis(**options)


def run(data, labels, n_jobs=1, **options):
    analysis = analysis_of(labels, **options)
    return evaluate(data, None if isinstance(data, Study) else labels, analysis, n_jobs=n_jobs)


def prepare(data, labels, regions=None, **options):
    analysis = analysis_of(labels, **options)
    return Experiment.prepare(
        as_study(data, None if isinstance(data, Study) else labels, analysis, regions)
    )


def find(experiment, nested=None):
    """The search of the experiment's last method."""
    candidates = experiment.candidate_sets[-1]
    search = NestedSearch(experiment.cv, nested or experiment.is_nested(candidates))
    return search_method(candidates, experiment.cohort, search, experiment.analysis, explain=True)


def nuisance_of(experiment):
    return experiment.cohort.nuisance(experiment.analysis)


def with_samples(cohort, samples):
    ((name, scans),) = cohort.atlases.items()
    return replace(cohort, atlases={name: replace(scans, samples=samples)})


def score(evaluation, method="pc", metric="balanced_accuracy"):
    return evaluation.results.metrics.set_index("method").loc[method, metric]


def as_networks(features):
    """Matrices whose upper triangles are these features."""
    nodes = round((1 + np.sqrt(1 + 8 * features.shape[1])) / 2)
    networks = np.zeros((len(features), nodes, nodes))
    networks[:, *np.triu_indices(nodes, 1)] = features
    return list(networks + networks.transpose(0, 2, 1))


def people(groups, **columns):
    names = [f"sub-{number:04}" for number in range(len(groups))]
    return pd.DataFrame({"participant_id": names, "group": groups} | columns)
