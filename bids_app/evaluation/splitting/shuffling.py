"""Shuffles labels between people, for a permutation test."""

import numpy as np
from numpy.random import Generator

from bids_app.records.arrays import AnyArray, Indices


def shuffle_families(
    truth: AnyArray, people: Indices, units: Indices, blocks: Indices, random: Generator
) -> AnyArray:
    """Units trade labels. If each person has one label in all their scans, that stays so."""
    _, first_scans, person = np.unique(people, return_index=True, return_inverse=True)
    if (truth != truth[first_scans][person]).any():
        return shuffle_labels(truth, units, blocks, random)
    by_person = shuffle_labels(truth[first_scans], units[first_scans], blocks[first_scans], random)
    return by_person[person]


def shuffle_labels(truth: AnyArray, units: Indices, blocks: Indices, random: Generator) -> AnyArray:
    """Each unit takes the labels of another in its block.

    A unit whose labels vary takes the whole set of another that has as many, in a random order.
    Only shuffling within the unit would leave a target such as age all but as it was.
    """
    _, first_rows, unit, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    varies = np.bincount(unit, truth != truth[first_rows][unit]) > 0
    # Units may trade if they share a block and, where their labels vary, a size.
    pools = blocks[first_rows] * (sizes.max() + 1) + np.where(varies, sizes, 0)
    donors = _shuffle_within(np.arange(len(first_rows)), pools, random)

    # Lay the labels out unit by unit, each unit's in a random order, and read off the donor's.
    rows_by_unit = np.argsort(unit, kind="stable")
    labels_by_unit = _shuffle_within(truth, unit, random)[rows_by_unit]
    starts = sizes.cumsum() - sizes
    place_in_unit = np.argsort(rows_by_unit) - starts[unit]
    return np.asarray(labels_by_unit[starts[donors[unit]] + place_in_unit * varies[unit]])


def _shuffle_within(values: AnyArray, groups: Indices, random: Generator) -> AnyArray:
    shuffled = np.empty_like(values)
    drawn = np.lexsort((random.random(len(values)), groups))
    shuffled[np.argsort(groups, kind="stable")] = values[drawn]
    return shuffled
