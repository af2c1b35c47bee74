"""What else than the brain gives the target away: it is evened out, refused, or given a baseline.

The labels decide only whether to act. What is then done to the scans is the same for all.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import BASELINE, CLASSIFIERS, MATRICES
from bids_app.evaluation.cohort import MOST_REGIONS_MISSING, Cohort
from bids_app.evaluation.ready_made import Matrix
from bids_app.evaluation.screening import estimates, figures
from bids_app.evaluation.screening.figures import SAME_KIND, Figure
from bids_app.evaluation.screening.ties import (
    Contrast,
    contrasts,
    gives_away,
    is_tied,
    level_tie,
    ties,
)
from bids_app.records.arrays import Floats, Indices
from bids_app.records.sample import Sample

MOST_EDGES = 5_000  # of a larger matrix, evenly spaced ones stand for all
SHORT, SHORTEST_CUT = 0.1, 0.8  # scans are cut to no less than this share of that quantile
RARE, USUAL = 0.03, 0.15  # so many samples must stand out for a stated, or an estimated, baseline
UNFAIR = "A model would score well by that alone, whether or not the brains differ."
UNSHAPED = {BASELINE, MATRICES}  # methods whose other edges take no notice of a missing region


@dataclass(frozen=True, eq=False)
class Judge:
    contrasts: list[Contrast]
    sites: Indices

    @classmethod
    def of(cls, cohort: Cohort, analysis: Analysis) -> Self:
        sites = pd.factorize(cohort.labels["site"], use_na_sentinel=False)[0]
        return cls(contrasts(cohort.truth, cohort.classes, analysis.target), sites)

    def giveaway(self, figure: Figure) -> str | None:
        """How this figure all but gives the target, if it does."""
        columns, tests = figure.columns(), len(self.contrasts)
        levels = figure.categories() if columns else None
        for contrast in self.contrasts:
            for values in () if figure.levels else columns:
                found = ties(values, contrast, self.sites)
                if any(tie.gap >= figure.gap and gives_away(tie, tests) for tie in found):
                    medians = [
                        figure.shown(float(np.nanmedian(side))) for side in contrast.sides(values)
                    ]
                    return _stated(figure, contrast, medians)
            if levels is not None and gives_away(level_tie(levels, contrast), tests):
                rows = (side.astype(int) for side in contrast.sides(np.arange(len(levels)) * 1.0))
                usual = [own[np.bincount(levels[own])[levels[own]].argmax()] for own in rows]
                return _stated(figure, contrast, [_value(figure, row) for row in usual])
        return None

    def is_tied(self, columns: list[Floats]) -> bool:
        tests = len(self.contrasts) * len(columns)
        every = (tie for c in self.contrasts for v in columns for tie in ties(v, c, self.sites))
        return any(is_tied(tie, tests) for tie in every)

    def needs_baseline(self, figure: Figure) -> bool:
        """An estimate may be biology, so it must both vary beyond that and go with the target."""
        tail = USUAL if figure.estimated else RARE
        columns = [
            values
            for values in figure.columns()
            if np.ptp(np.nanquantile(values, [tail, 1 - tail])) >= max(figure.gap, figure.natural)
        ]
        return bool(columns) and (not figure.estimated or self.is_tied(columns))


def screen(
    cohort: Cohort, analysis: Analysis, notify: Callable[[str], None]
) -> tuple[Cohort, dict[str, Floats]]:
    """The cohort as it can be analysed, and the features of each baseline that it calls for."""
    judge = Judge.of(cohort, analysis)
    if analysis.as_published:
        return cohort, {}
    if (why := judge.giveaway(figures.runs(cohort))) and not analysis.ready_made:
        count = min(len(sample.runs) for sample in cohort.samples)
        notify(f"{why} So only the first {count} of each sample's runs are used.")
        samples = [replace(s, runs=s.runs[:count], kept=s.kept[:count]) for s in cohort.samples]
        cohort = replace(cohort, samples=samples)
    if why := judge.giveaway(figures.length(cohort)):
        lengths = [sample.n_volumes for sample in cohort.samples]
        count = max(min(lengths), int(SHORTEST_CUT * np.quantile(lengths, SHORT)))
        notify(f"{why} So every sample is cut to {count} volumes.")
        cohort = replace(cohort, samples=[_cut(sample, count) for sample in cohort.samples])
    if why := judge.giveaway(figures.missing_regions(cohort)):
        lacking = np.any([sample.missing for sample in cohort.samples], axis=0)
        if (extra := lacking[~cohort.dropped]).mean() <= MOST_REGIONS_MISSING:
            notify(f"{why} So the {extra.sum()} regions that any lacks are left out for everyone.")
            samples = [sample.without(lacking) for sample in cohort.samples]
            cohort = replace(cohort, samples=samples, dropped=lacking)

    baselines, spared = {}, set(_harmless(analysis))
    for figure in _figures(cohort, analysis, judge):
        if figure.name not in spared and (why := judge.giveaway(figure)):
            raise DataError(f"{why} {UNFAIR} {figure.remedy}.")
        if figure.name != "site" and judge.needs_baseline(figure):
            baselines[figure.name] = figure.values
    return cohort, baselines


def _figures(cohort: Cohort, analysis: Analysis, judge: Judge) -> Iterator[Figure]:
    yield from (figures.length(cohort), figures.runs(cohort), figures.missing_regions(cohort))
    yield from figures.stated(cohort)
    if analysis.ready_made:
        matrices = [sample for sample in cohort.samples if isinstance(sample, Matrix)]
        edges = _edges(matrices)
        yield from figures.of_matrices(edges)
        yield _form(matrices, edges, judge)
    else:
        yield from figures.of_series(cohort)
    yield from figures.of_correlations(cohort)
    yield figures.site(cohort)


def _edges(matrices: list[Matrix]) -> Floats:
    pairs = np.array(np.triu_indices(matrices[0].n_regions, 1))
    first, second = pairs[:, :: pairs.shape[1] // MOST_EDGES + 1]
    edges = np.array(
        [
            np.where(m.missing[first] | m.missing[second], np.nan, m.network[first, second])
            for m in matrices
        ]
    )
    return edges[:, np.isfinite(edges).any(axis=0)]


def _harmless(analysis: Analysis) -> Iterator[str]:
    """Figures that may give the target without harm to this analysis."""
    yield "matrix-form"  # `_form` judges it: Fisher's z passes 1 wherever an edge is strong
    if analysis.cv == "site" or analysis.harmonize or "site" in analysis.covariates:
        yield "site"
    plain = set(analysis.run_methods) <= UNSHAPED and set(analysis.features) <= {"edges"}
    if plain and all(CLASSIFIERS[name].linear for name in analysis.classifiers):
        yield "missing-regions"


def _form(matrices: list[Matrix], edges: Floats, judge: Judge) -> Figure:
    """Which matrices cannot be correlations. One class's r beside another's z is refused."""
    impossible = np.array([not matrix.could_be_r for matrix in matrices])
    filled = np.where(np.isnan(edges), np.nanmean(edges, axis=0), edges)
    for contrast in judge.contrasts:
        sides = contrast.rows[~contrast.second], contrast.rows[contrast.second]
        for r, z in (0, 1), (1, 0):
            if impossible[sides[r]].mean() <= 0.1 and estimates.is_fisher_z_of(
                filled[sides[r]], filled[sides[z]], impossible[sides[z]]
            ):
                raise DataError(
                    f"The matrices of {contrast.names[r]} seem to hold correlations, and those of "
                    f"{contrast.names[z]} their Fisher z. {UNFAIR} {SAME_KIND}: r is tanh(z)."
                )
    return Figure("matrix-form", "", impossible[:, None] * 1.0, 0.5, SAME_KIND, estimated=True)


def _cut(sample: Sample, volumes: int) -> Sample:
    """Each run loses the same share, from its end."""
    share = min(volumes / sample.n_volumes, 1)
    ends = np.round(np.cumsum([0, *map(len, sample.runs)]) * share).astype(int)
    sizes = np.maximum(np.diff(ends), 3)
    runs = tuple(run[:size] for run, size in zip(sample.runs, sizes, strict=True))
    kept = tuple(own[:size] for own, size in zip(sample.kept, sizes, strict=True))
    return replace(sample, runs=runs, kept=kept)


def _value(figure: Figure, row: int) -> str:
    values = figure.values[row]
    return f"'{figure.levels[values.argmax()]}'" if figure.levels else figure.shown(values[0])


def _stated(figure: Figure, contrast: Contrast, values: list[str]) -> str:
    (first, second), what = contrast.names, figure.what[0].upper() + figure.what[1:]
    return f"{what} all but tells {first} (typically {values[0]}) from {second} ({values[1]})."
