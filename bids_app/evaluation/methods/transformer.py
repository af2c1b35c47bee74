"""A user's scikit-learn transformer, such as nilearn's ConnectivityMeasure, as a network method."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from bids_app.errors import UsageError
from bids_app.evaluation.parts import SklearnEstimator, describe_part
from bids_app.networks.catalogue import Entry
from bids_app.networks.method import Cost, GridStep, NetworkMethod, Size
from bids_app.networks.per_scan import finish, relative_work
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.parameter import Point
from bids_app.records.sample import Sample

SECONDS_PER_NETWORK = 0.004  # a guess, for the forecast


class UserTransformer(NetworkMethod):
    """It is shown each scan's runs end to end, without the regions that no training scan has.

    A region that only some scans lack is all zeros in those, and its edges are then set to missing.
    """

    def __init__(self, transformer: SklearnEstimator, name: str, learns: bool = True) -> None:
        self.transformer = transformer
        self.name = name
        self.learns = learns

    @classmethod
    def of(cls, transformer: SklearnEstimator, name: str, grid: list[Point]) -> "UserTransformer":
        variants = (clone(transformer).set_params(**point) for point in grid)
        return cls(transformer, name, learns=any(map(_learns_from_cohort, variants)))

    @property
    def entry(self) -> Entry:
        title = describe_part(self.transformer)
        return Entry(self.name, "", title, "", learns_from_cohort=self.learns)

    def fit_grid(
        self, samples: Sequence[Sample], grid: Sequence[Point], cohorts: Sequence[Indices]
    ) -> Iterator[GridStep]:
        for number, rows in enumerate(cohorts):
            training = [samples[row] for row in rows]
            shown = ~np.all([sample.missing for sample in training], axis=0)
            for place, point in enumerate(grid):
                transformer = clone(self.transformer).set_params(**point)
                # We need the matrices, and take the edges from them ourselves.
                vectorize = [name for name in transformer.get_params() if "vectorize" in name]
                transformer.set_params(**dict.fromkeys(vectorize, False))
                transformer.fit([_series(sample, shown) for sample in training])
                fitted = UserTransformer(transformer, self.name, self.learns)
                fitted.state_ = {"shown": shown}
                yield GridStep(number, place, fitted.transform_samples(samples), fitted)

    def transform_samples(self, samples: Sequence[Sample]) -> Floats:
        shown = self.state_["shown"]
        matrices = np.asarray(self.transformer.transform([_series(s, shown) for s in samples]))
        expected = (len(samples), int(shown.sum()), int(shown.sum()))
        if matrices.shape != expected:
            raise UsageError(
                f"As a method, {self.entry.title} must give a regions x regions network for each "
                f"scan: an array of shape {expected}, not {matrices.shape}. A step that works on "
                "feature vectors belongs in a Pipeline given as the classifier.",
                option="method",
            )
        networks = np.empty((len(samples), len(shown), len(shown)), np.float32)
        for row, (sample, matrix) in enumerate(zip(samples, matrices, strict=True)):
            present = ~sample.missing[shown]
            networks[row] = finish(matrix[present][:, present], sample.missing | ~shown)
        return networks

    def cost(self, grid: Sequence[Point], size: Size) -> Cost:
        networks = size.samples * size.cohorts * len(grid)
        seconds = networks * SECONDS_PER_NETWORK * relative_work(size.regions)
        return Cost(0, 16 * size.samples * size.regions**2, serial=seconds)


def _series(sample: Sample, shown: Mask) -> Floats:
    return np.where(sample.missing, 0, sample.as_array())[:, shown]


def _learns_from_cohort(transformer: SklearnEstimator) -> bool:
    """If not, one pass over the scans serves every fold."""
    if type(transformer).__module__.startswith("nilearn.connectome"):
        return bool(getattr(transformer, "kind", "tangent") == "tangent")
    return not hasattr(transformer, "__sklearn_tags__") or get_tags(transformer).requires_fit
