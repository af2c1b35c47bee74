"""Each method's tests of group differences, on networks that no label has shaped."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.search.method import MethodResult
from bids_app.evaluation.statistics.edges import differences
from bids_app.evaluation.statistics.familywise import COMPONENT_P
from bids_app.evaluation.statistics.linear import Design
from bids_app.evaluation.statistics.observations import Observations
from bids_app.formats.tables import fold
from bids_app.records.arrays import Floats
from bids_app.records.notice import Notice, Notify
from bids_app.records.results import LOG_MOTION, EdgeTestSample, EdgeTestSummary, Results


def with_edge_tests(
    results: Results,
    methods: Mapping[str, MethodResult],
    cohort: Cohort,
    analysis: Analysis,
    notify: Notify,
) -> Results:
    people, groups = cohort.groups.people, cohort.groups.related
    sites = np.zeros(len(cohort), int) if analysis.target == "site" else cohort.sites
    covariates = cohort.nuisance(analysis).covariates
    adjusted_for = [*analysis.covariates, "site"] if np.ptp(sites) else [*analysis.covariates]
    scans_without_motion = 0
    motion = _log_motion(cohort, analysis)
    if motion is not None:
        filled = np.where(np.isnan(motion), np.nanmean(motion), motion)
        covariates = np.column_stack([covariates, filled])
        adjusted_for.append(LOG_MOTION)
        scans_without_motion = int(np.isnan(motion).sum())

    observations = Observations.of(cohort.truth, people, groups, sites, covariates)
    design = observations.design
    if not design.unweighted.df:
        text = (
            "Edges are not tested: too few independent participants are left to compare, once "
            "site, head motion and the covariates are allowed for."
        )
        notify(Notice("no_edge_tests", text))
        return results
    if design.unweighted.n_contrasts < design.tested.shape[1]:
        text = (
            "The edge tests cannot compare all of the classes, because site or a covariate alone "
            "sets some of them apart. They test only the differences that remain."
        )
        notify(Notice("partial_edge_tests", text))

    tables, parameters = defaultdict(list), {}
    for name, method in methods.items():
        step = method.untuned
        if step is None or step.method.node_edges() is not None:  # dHOFC's nodes are not regions
            continue
        regions = cohort.atlases[method.candidates.specification.atlas].regions
        found = differences(
            step.networks, regions, observations, analysis.permutations, analysis.random_seed
        )
        for kind, table in found._asdict().items():
            if len(table.columns):
                tables[kind].append(table.assign(method=name)[["method", *table.columns]])
        point = method.candidates.shown_grid[step.point]
        parameters[name] = {key.partition(".")[2]: value for key, value in point.items()}

    sample = _sample(cohort, design, scans_without_motion)
    summary: EdgeTestSummary = {
        "statistic": "t" if design.is_t_test else "f",
        "paired": sample["repeated"] > 0,
        "unit": "person" if len(set(groups)) == len(set(people)) else "group",
        "n": len(set(groups)),
        "adjusted_for": list(dict.fromkeys(adjusted_for)),
        "sample": sample,
        "parameters": parameters,
    }
    if analysis.permutations:
        summary["component_p"] = COMPONENT_P
    results = replace(results, summary=results.summary | {"edge_tests": summary})
    return results.with_tables({k: pd.concat(v, ignore_index=True) for k, v in tables.items()})


def _log_motion(cohort: Cohort, analysis: Analysis) -> Floats | None:
    """Each sample's log mean FD, NaN where it is unknown. None if it is not adjusted for."""
    mean_fd = cohort.labels["mean_fd"].to_numpy(float)
    known = mean_fd > 0
    if not analysis.protocol.screens_confounds or len(np.unique(mean_fd[known])) < 2:
        return None
    is_target = fold(analysis.target or "") == "meanfd"
    if is_target or np.allclose(cohort.truth[known], mean_fd[known], rtol=1e-3):
        return None
    return np.log(np.where(known, mean_fd, np.nan))


def _sample(cohort: Cohort, design: Design, scans_without_motion: int) -> EdgeTestSample:
    _, values_per_person = np.unique(design.people, return_counts=True)
    return {
        "people": len(values_per_person),
        "people_by_class": {
            name: int(np.sum(design.classes == index))
            for index, name in enumerate(cohort.classes or [])
        },
        "repeated": int(np.sum(values_per_person > 1)),
        "contrasts": design.unweighted.n_contrasts,
        "scans_without_motion": scans_without_motion,
    }
