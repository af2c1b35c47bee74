"""How strongly a possible confound is associated with the target, by Mann and Whitney's test."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bids_app.evaluation.steps.training import group_rows
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask
from bids_app.scoring.auc import count_pairs

GIVEAWAY_AUC = 0.95
# These significance levels are one-sided, and are divided among all the tests.
GIVEAWAY_ALPHA = 0.002
ASSOCIATION_ALPHA = 0.005
CUT_QUANTILES = np.linspace(1 / 3, 2 / 3, 7)  # at which a numeric target is cut in two


class Contrast(NamedTuple):
    """Two classes, or the two ends of a numeric target."""

    names: tuple[str, str]
    rows: Indices  # the samples on either side
    second: Mask  # which of those rows are on the second side

    def sides(self, values: Floats) -> tuple[Floats, Floats]:
        return values[self.rows[~self.second]], values[self.rows[self.second]]


class Association(NamedTuple):
    """How well a confound separates the two sides of a contrast, in either direction."""

    auc: float  # from 0.5 up
    z: float
    gap: float  # between the two sides' medians


class _RankTest(NamedTuple):
    """The terms of Mann and Whitney's test. They add up over sites."""

    excess: float  # of U over its mean under the null hypothesis
    variance: float  # of U under the null hypothesis
    n_pairs: float
    summed_gap: float  # the difference between the medians, times the number of pairs

    def as_association(self) -> Association:
        z = abs(self.excess) / np.sqrt(self.variance) if self.variance else 0
        auc = 0.5 + abs(self.excess) / self.n_pairs
        return Association(auc, z, gap=abs(self.summed_gap) / self.n_pairs)


def contrasts(truth: AnyArray, classes: list[str] | None, target: str) -> list[Contrast]:
    """Every pair of classes, or several cuts through the middle of a numeric target."""
    return list(_class_pairs(truth, classes) if classes else _target_cuts(truth, target))


def gives_away(association: Association, n_tests: int) -> bool:
    """Whether the confound alone separates the two sides almost perfectly, and not by chance."""
    critical_z = -ndtri(GIVEAWAY_ALPHA / n_tests)
    return bool(association.auc >= GIVEAWAY_AUC and association.z >= critical_z)


def is_significant(association: Association, n_tests: int) -> bool:
    """Whether the association is significant after Bonferroni's correction."""
    critical_z = -ndtri(ASSOCIATION_ALPHA / n_tests)
    return bool(association.z >= critical_z)


def associations(values: Floats, contrast: Contrast, sites: Indices) -> Iterator[Association]:
    """The association over everyone, then within sites, whose differences could hide it.

    Either is left out unless it can compare at least half of the contrast's samples.
    """
    known = np.isfinite(values[contrast.rows])
    rows = contrast.rows[known]
    second = contrast.second[known]
    stratifications = [np.zeros_like(sites)]
    if sites.any():
        stratifications.append(sites)
    for stratum_labels in stratifications:
        strata = group_rows(np.arange(len(rows)), stratum_labels[rows])
        mixed = [stratum for stratum in strata if 0 < second[stratum].sum() < len(stratum)]
        n_compared = sum(map(len, mixed))
        if mixed and n_compared >= len(contrast.rows) / 2:
            tests = [_rank_test(values[rows[stratum]], second[stratum]) for stratum in mixed]
            yield _RankTest(*np.sum(tests, axis=0)).as_association()


def category_association(levels: Indices, contrast: Contrast) -> Association:
    """Each sample is scored by the share of the others at its level who are on the second side."""
    levels = levels[contrast.rows]
    second = contrast.second
    n_others = np.bincount(levels)[levels] - 1
    n_others_second = np.bincount(levels, second)[levels] - second
    # The small prior gives the overall share to a sample that is alone at its level.
    shares = (n_others_second + 0.01 * second.mean()) / (n_others + 0.01)
    test = _rank_test(shares.round(1), second)
    # Leaving a sample out biases its share against its own side, so an AUC under 0.5 means nothing.
    return test._replace(excess=max(test.excess, 0), summed_gap=np.inf).as_association()


def _class_pairs(truth: Indices, classes: list[str]) -> Iterator[Contrast]:
    for first, second in combinations(range(len(classes)), 2):
        names = f"class '{classes[first]}'", f"class '{classes[second]}'"
        rows = np.flatnonzero((truth == first) | (truth == second))
        yield Contrast(names, rows, truth[rows] == second)


def _target_cuts(truth: Floats, target: str) -> Iterator[Contrast]:
    cuts = np.unique(np.quantile(truth, CUT_QUANTILES, method="lower"))
    for cut in cuts[cuts < truth.max()]:
        names = f"{target} up to {cut:g}", f"{target} over {cut:g}"
        yield Contrast(names, np.arange(len(truth)), truth > cut)


def _rank_test(values: Floats, second: Mask) -> _RankTest:
    u, n_pairs = count_pairs(second, values)
    n = len(values)
    tied_counts = np.unique(values, return_counts=True)[1]
    variance = n_pairs * (n**3 - np.sum(tied_counts**3)) / (12 * n * (n - 1))
    gap = np.median(values[second]) - np.median(values[~second])
    return _RankTest(u - n_pairs / 2, variance, n_pairs, float(n_pairs * gap))
