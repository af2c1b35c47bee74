"""Whether the result would survive another atlas, denoising or method.

Two options of one choice, such as two atlases, are compared by the mean difference between the
specifications that are otherwise alike. Holm's adjustment covers all pairs of all choices.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.results.paired import Difference, PairedScores
from bids_app.evaluation.statistics.comparisons import holm
from bids_app.evaluation.study import Study
from bids_app.records.results import CHOICES, Results

DRAWS = 500  # enough for a standard error


def with_specifications(results: Results, cohort: Cohort) -> Results:
    summary = results.summary
    if not summary["combined"]:
        return results
    headline = summary["headline"]
    rows = results.metrics[results.metrics["method"].isin(summary["methods"])]
    table = rows[["method", *CHOICES, headline, f"{headline}_low", f"{headline}_high"]].assign(
        above_chance=rows[f"{headline}_low"] > summary["chance"],
        ensemble_weight=rows["method"].map(summary["ensemble_weights"]),
    )
    predictions = results.predictions[results.predictions["method"].isin(table["method"])]
    paired = PairedScores.of(predictions, cohort, summary, DRAWS)
    columns = ["choice", "option", "other", *Difference._fields]
    effects = pd.DataFrame(_choice_effects(table, paired), columns=columns)
    effects["p_holm"] = holm(effects["p_value"].to_numpy(float))
    return replace(
        results,
        specifications=table.reset_index(drop=True),
        choice_effects=effects.sort_values("difference", ascending=False, ignore_index=True),
    )


def with_denoisings(results: Results, study: Study) -> Results:
    """With what each of several denoisings did, and each atlas's regions listed only once."""
    cleaning = {str(each.denoising): each.signal for each in study.atlases.values()}
    if len(cleaning) < 2:
        return results
    names = {key: each.record["name"] for key, each in study.atlases.items()}
    regions = results.regions.assign(atlas=results.regions["atlas"].map(names))
    places = results.regions.groupby("atlas").cumcount()
    by_region = regions.groupby([regions["atlas"], places])
    most_missing = by_region["missing"].transform("max")
    regions = by_region.head(1).assign(missing=most_missing).reset_index(drop=True)
    return replace(results, summary=results.summary | {"denoisings": cleaning}, regions=regions)


def _choice_effects(table: pd.DataFrame, paired: PairedScores) -> Iterator[tuple[object, ...]]:
    """For each pair of options, the one that scored higher comes first."""
    for choice in CHOICES:
        others = [name for name in CHOICES if name != choice]
        rows_by_option = dict(list(table.groupby(choice, sort=False)))
        for option, other in combinations(rows_by_option, 2):
            alike = rows_by_option[option].merge(rows_by_option[other], on=others)
            pairs = zip(alike["method_x"], alike["method_y"], strict=True)
            differences = np.mean([paired.scores[a] - paired.scores[b] for a, b in pairs], axis=0)
            if differences[0] < 0:
                yield choice, other, option, *paired.tested(-differences)
            else:
                yield choice, option, other, *paired.tested(differences)
