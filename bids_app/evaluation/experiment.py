"""A whole analysis, or a part of one, in a single call from Python."""

import pandas as pd

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.arrays import Data, LabelData, Regions, as_study, in_python
from bids_app.evaluation.engine import Experiment
from bids_app.evaluation.model import Model
from bids_app.evaluation.outcome import Evaluation, log_concerns
from bids_app.records.notice import log_notices


def evaluate(
    data: Data,
    labels: LabelData = None,
    analysis: Analysis | None = None,
    *,
    regions: Regions = None,
    n_jobs: int | None = -1,
    memory: float | None = None,
) -> Evaluation:
    """Build networks and classify them with nested cross-validation, as the `group` level does.

    Parameters
    ----------
    data : Study, or sequence of arrays, DataFrames or Sample
        Volumes x regions for each scan, or a square network. A DataFrame's columns name the
        regions. For several atlases, a mapping from each one's name to such a sequence.
    labels : DataFrame or array
        A row for each scan, read as a labels file is: the target, any column that `analysis`
        names, and perhaps `participant_id`, `session_id`, `site`, `mean_fd` and `family_id`. A
        plain array is the target. A Study has its own.
    analysis : Analysis, optional
    regions : DataFrame, optional
        A row for each region: `name`, and perhaps `network`, `x`, `y` and `z`. For several
        atlases, a mapping of such tables.
    n_jobs : int or None
        Cores to use: all by default, and with None those of the caller's `workers`.
    memory : float, optional
        Bytes allowed. A job forecast to need more is refused before it starts.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from fbnclass import simulate_cohort
    >>> cohort = simulate_cohort(40, regions=20)
    >>> evaluation = evaluate(cohort.series, cohort.labels)
    >>> bool(evaluation.results.metrics.set_index("method")["auc"]["logeuclid"] > 0.9)
    True
    """
    with in_python(n_jobs):
        study = as_study(data, labels, analysis or Analysis(), regions)
        experiment = Experiment.prepare(study, memory)
        log_notices(experiment.describe(memory))
        evaluation = experiment.run()
    log_concerns(evaluation)
    return evaluation


def cross_validate(
    data: Data,
    labels: LabelData = None,
    analysis: Analysis | None = None,
    *,
    regions: Regions = None,
    n_jobs: int | None = -1,
) -> pd.DataFrame:
    """Only the methods' held-out predictions, as in the `predictions` table of `evaluate`."""
    with in_python(n_jobs):
        study = as_study(data, labels, analysis or Analysis(), regions)
        return Experiment.prepare(study).cross_validate()


def fit(
    data: Data,
    labels: LabelData = None,
    analysis: Analysis | None = None,
    *,
    regions: Regions = None,
    n_jobs: int | None = -1,
) -> Model:
    """Only the model that `evaluate` reports on: what each of its outer folds trains."""
    with in_python(n_jobs):
        study = as_study(data, labels, analysis or Analysis(), regions)
        return Experiment.prepare(study, with_splits=False).fit()
