"""One labelling of a cohort, with its outer splits and inner folds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from bids_app.evaluation.cohort.groups import Groups
from bids_app.evaluation.matching import Matching
from bids_app.evaluation.splitting.inner import InnerFolds
from bids_app.evaluation.splitting.shuffling import shuffle_families
from bids_app.evaluation.splitting.splits import FINAL, Fold, LabelledSamples, Splits
from bids_app.evaluation.splitting.splitters import Splitter
from bids_app.evaluation.steps.training import TrainingSet
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask
from bids_app.scoring.overlap import Overlap


@dataclass(frozen=True, eq=False)
class CrossValidation:
    kind: str  # as `Analysis.validation`
    samples: LabelledSamples
    groups: Groups
    matching: Matching
    splits: Splits  # none where only a model is wanted
    final_rows: Indices | None  # that train the saved model; None where none is wanted
    inner: InnerFolds
    inner_threshold: bool  # whether the inner scores decide where the classes are cut
    seed: int
    # Draws the splits again for shuffled labels. Splits that are stratified by class need this:
    # on the true labels' splits, shuffled labels would score below chance.
    redraw: Splitter | None = None
    unpermuted_folds: frozenset[Fold] = frozenset()  # which the permutation test does without
    _overlaps: dict[bytes, Overlap | None] = field(default_factory=dict, init=False)

    @property
    def truth(self) -> AnyArray:
        return self.samples.truth

    @property
    def n_classes(self) -> int:
        return self.samples.n_classes

    @property
    def repeats(self) -> int:
        return len({fold.repeat for fold in self.splits})

    @property
    def test_to_train(self) -> float:
        """The ratio of the splits' sizes."""
        splits = self.splits.values()
        return sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)

    @cached_property
    def permuted_splits(self) -> Splits:
        """The splits that each permutation runs."""
        return {f: split for f, split in self.splits.items() if f not in self.unpermuted_folds}

    @cached_property
    def tested(self) -> Indices:
        """The samples that get a prediction."""
        return np.unique(np.concatenate([split.test for split in self.splits.values()]))

    @cached_property
    def targets(self) -> Floats:
        """Columns of scores x samples: a class against the rest, or the numbers of a regression."""
        if not self.n_classes:
            return self.truth[None].astype(float)
        against_rest = np.where(self.truth == np.arange(self.n_classes)[:, None], 1.0, -1.0)
        return against_rest[1:] if self.n_classes == 2 else against_rest

    @property
    def confounds(self) -> Floats | None:
        return self.matching.confounds if self.matching.names else None

    def overlap(self, rows: Indices) -> Overlap | None:
        """The weights that match these rows' classes; None where nothing is, or can be, matched."""
        if not (self.n_classes and self.matching.names):
            return None
        key = rows.tobytes()
        if key not in self._overlaps:  # every candidate needs the same ones
            overlap = self.matching.overlap(self.truth, rows)
            self._overlaps[key] = overlap if overlap.comparable.all() else None
        return self._overlaps[key]

    def weights(self, rows: Indices) -> Floats | None:
        overlap = self.overlap(rows)
        return overlap.weights if overlap else None

    def training_sets(self, nested: bool) -> dict[Fold, TrainingSet]:
        """One for each split, and one for the final model. `nested` gives them inner folds."""
        sides = {fold: (split.train, split.test) for fold, split in self.splits.items()}
        if self.final_rows is not None:
            sides[FINAL] = self.final_rows, self.final_rows[:0]
        sets = {}
        for fold, (train, test) in sides.items():
            held_out = (~self._mask(train)).nonzero()[0]
            inner = self.inner.assign(self.samples, train) if nested else None
            sets[fold] = TrainingSet(train, held_out, inner, self._mask(test)[held_out])
        return sets

    def _mask(self, rows: Indices) -> Mask:
        mask = np.zeros(len(self.samples), bool)
        mask[rows] = True
        return mask

    def without_final_model(self) -> Self:
        return replace(self, final_rows=None)

    def shuffled(self, permutation: int) -> Self:
        """With this permutation's labels, and the splits that go with them."""
        relabelled = self.relabelled(permutation)
        splits = self.redraw(relabelled.samples) if self.redraw else self.permuted_splits
        return replace(relabelled, splits=splits)

    def relabelled(self, permutation: int) -> Self:
        """With this permutation's labels and no splits, which is enough to score its trials."""
        samples = replace(self.samples, truth=self.shuffled_truth(permutation))
        return replace(self, samples=samples, splits={})

    def shuffled_truth(self, permutation: int) -> AnyArray:
        """The labels, shuffled between people who share a site and are alike in the confounds."""
        random = np.random.default_rng([self.seed, permutation, 1])
        people, units = self.groups.people, self.groups.units
        return shuffle_families(self.truth, people, units, self._shuffling_blocks, random)

    @cached_property
    def _shuffling_blocks(self) -> Indices:
        blocks = 2 * self.samples.sites
        if self.redraw is None:  # a fixed test set keeps its own labels, and so its class sizes
            blocks += np.isin(np.arange(len(blocks)), self.tested)
        return self.matching.alike_blocks(self.targets, blocks, self.groups.units)
