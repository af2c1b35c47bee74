"""How often k-fold is repeated, where the user has not said.

The number depends on neither the atlas nor the machine, so that every specification of a study gets
the same splits anywhere.
"""

from math import ceil

import numpy as np

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.splitting.splits import LabelledSamples

# Between seeds, the headline has an SD of up to 30 / sqrt(people x repeats) points. With this many
# predictions, that is about one point.
PREDICTIONS_WANTED = 1_000
MOST_REPEATS = 50
FEWEST_WHEN_SLOW = 3

# The repeats are divided by each of these that applies.
GRID_SLOWNESS = 3
PIPELINE_SLOWNESS = 5
REFITTING_SLOWNESS = 10


def default_repeats(samples: LabelledSamples, analysis: Analysis) -> int:
    """Enough that another seed moves the headline by about a point, or fewer if they are slow."""
    steady = min(round(PREDICTIONS_WANTED / _balanced_size(samples)), MOST_REPEATS)
    if steady <= FEWEST_WHEN_SLOW:
        return max(steady, 1)
    return max(ceil(steady / _slowness(analysis)), FEWEST_WHEN_SLOW)


def _balanced_size(samples: LabelledSamples) -> float:
    """How many units in equal classes would give as steady a balanced accuracy."""
    class_sizes = samples.class_sizes(np.arange(len(samples)))
    balanced = len(class_sizes) ** 2 / np.sum(1 / class_sizes)
    # A person who has scans in several classes still counts once.
    return float(min(balanced, len(np.unique(samples.units))))


def _slowness(analysis: Analysis) -> int:
    """Roughly, how much more a repeat costs than one of the default analysis."""
    entries = {name: analysis.method_entry(name) for name in analysis.run_methods}
    default_grids = {
        f"{name}.{parameter.name}": parameter.default
        for name, entry in entries.items()
        for parameter in entry.parameters
    }
    grids = {**default_grids, **analysis.params}
    learns_networks = any(entry.learns_from_cohort for entry in entries.values())

    slowness = 1
    if any(len(values) > 1 for values in grids.values()):
        slowness *= GRID_SLOWNESS
    if analysis.is_pipeline:
        slowness *= PIPELINE_SLOWNESS
    if analysis.harmonize or (learns_networks and analysis.protocol.refits_networks):
        slowness *= REFITTING_SLOWNESS
    return slowness
