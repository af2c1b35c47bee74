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
from bids_app.evaluation.statistics.observations import Observations
from bids_app.records.notice import Notice, Notify
from bids_app.records.results import EdgeTestSummary, Results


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
    observations = Observations.of(cohort.truth, people, groups, sites, covariates)
    design = observations.design
    if min(design.df) < 1:
        text = "Edges are not tested: site and the covariates leave no difference to test."
        notify(Notice("no_edge_tests", text))
        return results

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

    adjusted_for = [*analysis.covariates, "site"] if np.ptp(sites) else analysis.covariates
    summary: EdgeTestSummary = {
        "statistic": "t" if design.tested.shape[1] == 1 else "f",
        "paired": observations.paired,
        "unit": "person" if len(set(groups)) == len(set(people)) else "group",
        "n": len(set(design.blocks)) if observations.paired else len(design.blocks),
        "adjusted_for": list(dict.fromkeys(adjusted_for)),
        "parameters": parameters,
    }
    if analysis.permutations:
        summary["component_p"] = COMPONENT_P
    results = replace(results, summary=results.summary | {"edge_tests": summary})
    return results.with_tables({k: pd.concat(v, ignore_index=True) for k, v in tables.items()})
