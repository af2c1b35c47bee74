"""What the training scans' networks were like, to tell a scan or a cohort that is unlike them.

Both checks use the fingerprints, whatever the model's own method, and neither needs a label.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.likeness import MAD_TO_SD
from bids_app.evaluation.cohort.typicality import Typicality
from bids_app.evaluation.methods.ready_made import method_class
from bids_app.evaluation.steps.training import group_rows
from bids_app.networks.method import NetworkMethod
from bids_app.records.arrays import AnyArray, Floats, Indices
from bids_app.records.model import NormFacts

MOST_SCANS = 400  # enough for every figure here
FEWEST_PEOPLE = 3  # whose mean says anything about a site
# A squared distance between two cohorts' means, as a share of the variance between people. Scanners
# that share a pipeline lie under 0.1 apart, and pipelines about 0.5.
SHIFTED_DISTANCE = 0.2
STANDARD_ERRORS = 3


@dataclass(frozen=True, eq=False)
class Variation:
    """How the training fingerprints vary about their mean. Distances are shares of `variance`."""

    n_scans: float
    variance: float  # summed over the edges
    product_sd: float  # of the product of two people's deviations
    reach: float  # the distance of the furthest class or site


@dataclass(frozen=True, eq=False)
class Norms:
    method: NetworkMethod  # that makes the fingerprints
    typicality: Typicality
    variation: Variation

    @classmethod
    def of(cls, cohort: Cohort, rows: Indices, atlas: str) -> Self:
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_SCANS)).astype(int)]
        scans = cohort.atlases[atlas]
        edges = scans.fingerprint_edges[rows]
        typicality, _ = Typicality.within(edges)
        deviations = np.nan_to_num(edges - typicality.mean_edges)
        products = (deviations @ deviations.T).astype(float)
        variance = products.diagonal().mean() or 1
        products /= variance
        pairs = products[np.triu_indices(len(rows), 1)]
        product_sd = MAD_TO_SD * np.median(np.abs(pairs - np.median(pairs)))

        truth = cohort.truth[rows]
        levels = truth if cohort.classes else np.digitize(truth, np.quantile(truth, [0.2, 0.8]))
        places = np.arange(len(rows))
        groups = [*group_rows(places, levels), *group_rows(places, cohort.sites[rows] + 1)]
        distances = [
            _mean_product(products[np.ix_(group, group)])
            for group in groups
            if len(group) >= FEWEST_PEOPLE
        ]
        variation = Variation(len(rows), float(variance), float(product_sd), max([0, *distances]))
        return cls(scans.fingerprints.method, typicality, variation)

    def is_shifted(self, edges: Floats, people: AnyArray) -> bool:
        """Whether these scans' mean lies clearly further out than any training class or site."""
        deviations = np.nan_to_num(edges - self.typicality.mean_edges)
        by_person = pd.DataFrame(deviations).groupby(people).mean().to_numpy()[:MOST_SCANS]
        n_people = len(by_person)
        usual = self.variation
        if n_people < FEWEST_PEOPLE:
            return False
        distance = _mean_product(by_person @ by_person.T) / usual.variance - 1 / usual.n_scans
        error = usual.product_sd * np.sqrt(2 / (n_people * (n_people - 1)))
        return bool(distance - STANDARD_ERRORS * error > usual.reach + SHIFTED_DISTANCE)

    def state(self) -> tuple[NormFacts, Floats]:
        figures = {f.name: getattr(self.variation, f.name) for f in fields(Variation)}
        figures |= {name: getattr(self.typicality, name) for name in Typicality._fields[1:]}
        facts: NormFacts = {
            "method": self.method.entry.name,
            "arguments": self.method.get_params(),
            "figures": figures,
        }
        return facts, self.typicality.mean_edges

    @classmethod
    def restore(cls, facts: NormFacts, mean_edges: Floats, ready_made: bool) -> Self:
        figures = facts["figures"]
        return cls(
            method_class(facts["method"], ready_made)(**facts["arguments"]),
            Typicality(mean_edges, *(figures[name] for name in Typicality._fields[1:])),
            Variation(*(figures[f.name] for f in fields(Variation))),
        )


def _mean_product(products: Floats) -> float:
    """Over pairs of different people: their mean's squared length, less its sampling part."""
    n = len(products)
    return float((products.sum() - products.trace()) / (n * (n - 1)))
