"""Tables of what the networks look like, and of what the models relied on."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.results.predictions import stacked
from bids_app.evaluation.search.method import MethodResult
from bids_app.evaluation.statistics.contributions import contribution_tables
from bids_app.evaluation.statistics.networks import describe_networks
from bids_app.records.results import Results


def with_interpretation(
    results: Results, methods: Mapping[str, MethodResult], cohort: Cohort, analysis: Analysis
) -> Results:
    feature_tables, region_tables, descriptions = [], [], {}
    for name, method in methods.items():
        regions = cohort.atlases[method.candidates.specification.atlas].region_names
        contributions = list(method.contributions.values())
        features, region_weights = contribution_tables(name, contributions, regions, cohort.classes)
        feature_tables.append(features)
        region_tables.append(region_weights)
        networks = method.final.networks.networks
        descriptions[name] = describe_networks(name, networks, results.quality, cohort.classes)
    features = stacked(feature_tables)
    return replace(
        results,
        features=features,
        region_weights=stacked(region_tables),
        cpm_networks=_cpm_networks(features) if "cpm" in analysis.classifiers else pd.DataFrame(),
        modularity=stacked(description.modularity for description in descriptions.values()),
        motion=stacked(description.motion for description in descriptions.values()),
        networks={name: description.means for name, description in descriptions.items()},
        regions=_regions(cohort),
    )


def _cpm_networks(features: pd.DataFrame) -> pd.DataFrame:
    """An edge's weight has the sign of its correlation with the target."""
    table = features.rename(columns={"region_1": "region_a", "region_2": "region_b"})
    table["network"] = np.where(table["weight"] > 0, "positive", "negative")
    table = table[["method", "class", "network", "region_a", "region_b", "frequency"]]
    return table.sort_values("frequency", ascending=False, kind="stable", ignore_index=True)


def _regions(cohort: Cohort) -> pd.DataFrame:
    """With how many samples lack each region and, where there are several atlases, its own."""
    tables = []
    for atlas, scans in cohort.atlases.items():
        table = scans.regions.assign(missing=np.sum([s.missing for s in scans.samples], axis=0))
        tables.append(table.assign(atlas=atlas) if len(cohort.atlases) > 1 else table)
    return stacked(tables)
