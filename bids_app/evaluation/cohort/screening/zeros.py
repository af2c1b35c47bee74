"""Taking out a covariate or site writes it into the zeros of a sparse network.

A zero less its fitted value is a pure function of the covariate. If that goes with the target, a
selector finds it in edges that are seldom anything but zero, and a forest in any with many zeros.
"""

import numpy as np

from bids_app.errors import DataError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.screening.association import TargetAssociation
from bids_app.evaluation.steps.nuisance import Nuisance
from bids_app.records.arrays import Floats, Mask

# Shares of the samples that have the same value of a feature.
MANY = 0.25
MOST = 0.75


def adjusting_may_leak(cohort: Cohort, nuisance: Nuisance, analysis: Analysis) -> bool:
    """Whether anything that is taken out of the features goes with the target."""
    columns = list(nuisance.covariates.T)
    if nuisance.sites is not None:
        columns += list(np.eye(nuisance.sites.max() + 1)[nuisance.sites].T)
    if not (columns and analysis.protocol.screens_confounds):
        return False
    return TargetAssociation.of(cohort, analysis.target).goes_with_target(columns)


def has_leaky_features(features: Floats, analysis: Analysis) -> bool:
    """Whether `nearly_constant` features must be left out. It refuses where that is not enough."""
    shares = _share_equal(features)
    shares = shares[shares < 1]
    nonlinear = [name for name, entry in analysis.classifiers.items() if not entry.linear]
    if nonlinear and (shares > MANY).any():
        raise DataError(
            "Many scans have the same value of a feature, as at the zeros of a sparse network. "
            "Taking out a covariate or site would write it into those values, and since it "
            f"goes with the target, --classifier {nonlinear[0]} could score well by reading it. "
            "Use a linear classifier, such as the default or svm, or a dense network.",
            kind="confounded",
            option="classifier",
        )
    return bool((shares > MOST).any())


def nearly_constant(features: Floats) -> Mask:
    """The features that have one value in most of these samples."""
    return _share_equal(features) > MOST


def _share_equal(features: Floats) -> Floats:
    """The share of samples at zero or at the median, whichever is larger."""
    middle = len(features) // 2
    median = np.partition(features, middle, axis=0)[middle]
    return np.asarray(np.maximum((features == median).mean(axis=0), (features == 0).mean(axis=0)))
