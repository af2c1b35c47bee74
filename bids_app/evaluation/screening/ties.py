"""How closely a figure goes with the target."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bids_app.evaluation.steps.training import group_rows
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask

GIVES_AWAY = 0.95  # an AUC
GIVES_BY_CHANCE, TIED_BY_CHANCE = 0.002, 0.005  # one-sided, over all contrasts
SPLITS = np.linspace(1 / 3, 2 / 3, 7)  # quantiles at which a numeric target is cut in two


class Contrast(NamedTuple):
    """Two classes, or the two ends of a numeric target."""

    names: tuple[str, str]
    rows: Indices
    second: Mask  # of those rows

    def sides(self, values: Floats) -> tuple[Floats, Floats]:
        return values[self.rows[~self.second]], values[self.rows[self.second]]


class Tie(NamedTuple):
    auc: float  # from 0.5 up
    z: float
    gap: float  # between the medians


def contrasts(truth: AnyArray, classes: list[str] | None, target: str) -> list[Contrast]:
    if not classes:
        cuts = np.unique(np.quantile(truth, SPLITS, method="lower"))
        return [
            Contrast(
                (f"{target} up to {cut:g}", f"{target} over {cut:g}"),
                np.arange(len(truth)),
                truth > cut,
            )
            for cut in cuts[cuts < truth.max()]
        ]
    return [
        Contrast((f"class '{a}'", f"class '{b}'"), rows, truth[rows] == second)
        for (first, a), (second, b) in combinations(enumerate(classes), 2)
        for rows in [np.flatnonzero((truth == first) | (truth == second))]
    ]


def gives_away(tie: Tie, tests: int) -> bool:
    return bool(tie.auc >= GIVES_AWAY and tie.z >= -ndtri(GIVES_BY_CHANCE / tests))


def is_tied(tie: Tie, tests: int) -> bool:
    return bool(tie.z >= -ndtri(TIED_BY_CHANCE / tests))


def ties(values: Floats, contrast: Contrast, sites: Indices) -> Iterator[Tie]:
    """Over everyone; and within sites, where their own levels could hide it."""
    known = np.isfinite(values[contrast.rows])
    rows, second = contrast.rows[known], contrast.second[known]
    for blocks in (0 * sites, sites) if sites.any() else (sites,):
        strata = group_rows(np.arange(len(rows)), blocks[rows])
        mixed = [own for own in strata if 0 < second[own].sum() < len(own)]
        if mixed and 2 * sum(map(len, mixed)) >= len(contrast.rows):
            terms = [_rank_sum(values[rows[own]], second[own]) for own in mixed]
            surplus, variance, pairs, gap = np.sum(terms, axis=0)
            z = abs(surplus) / np.sqrt(variance) if variance else 0
            yield Tie(0.5 + abs(surplus) / pairs, z, abs(gap) / pairs)


def level_tie(levels: Indices, contrast: Contrast) -> Tie:
    """For categories: each sample is scored by the classes of the others at its level."""
    own, second = levels[contrast.rows], contrast.second
    others = np.bincount(own)[own] - 1
    shares = (np.bincount(own, second)[own] - second + 0.01 * second.mean()) / (others + 0.01)
    surplus, variance, pairs, _ = _rank_sum(shares.round(1), second)
    surplus = max(surplus, 0)  # leaving one out turns a level of no use against its own samples
    return Tie(0.5 + surplus / pairs, surplus / np.sqrt(variance) if variance else 0, np.inf)


def _rank_sum(values: Floats, second: Mask) -> tuple[float, float, float, float]:
    """Mann and Whitney's U less its mean; its variance; the pairs; and their sum of gaps."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    count = len(values)
    ranks = (counts.cumsum() - (counts + count) / 2)[level]
    pairs = second.sum() * (count - second.sum())
    gap = np.median(values[second]) - np.median(values[~second])
    return ranks[second].sum(), pairs * (ranks @ ranks) / count / (count - 1), pairs, pairs * gap
