"""What an analysis finds: the tables that are saved as they are, and that the report draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NotRequired, Self, TypedDict

import pandas as pd

from bids_app.records.arrays import Floats
from bids_app.records.external import ExternalSummary
from bids_app.records.provenance import SignalRecord

LOG_MOTION = "log_mean_fd"  # among what the edge tests are adjusted for
# The columns that say how a specification's networks were made, and what each is called.
CHOICES = {"atlas": "atlas", "denoising": "denoising", "network_method": "method"}


class MethodSummary(TypedDict):
    network_method: str
    atlas: NotRequired[str]
    denoising: NotRequired[str]
    title: str
    citation: NotRequired[str]
    learns_from_cohort: bool
    features: list[str]  # each step's choices
    select: list[str]
    classifier: list[str]
    titles: NotRequired[dict[str, str]]  # of the classifiers, as a methods section would say them
    grid: dict[str, list[float | str]]  # by parameter; fixed ones too
    searched: list[str]  # the parameters and steps with several values
    chosen: dict[str, float | str]  # on everyone; with dense.penalty, sparse.p and sparse.weight
    suggested: dict[str, float | str]  # by the outer score, and so optimistic
    unconverged_networks: int
    unconverged_fits: int
    empty_folds: int  # in which no feature was selected
    feature_stability: NotRequired[float]  # Nogueira's index
    seconds: float


class SplitSummary(TypedDict):
    condition: str  # as typed
    n_training: int  # people
    n_test: int


class EdgeTestSample(TypedDict):
    """What the edge tests compared."""

    people: int
    people_by_class: dict[str, int]  # empty for a number
    repeated: int  # people who are in several classes, or were seen at several values of a number
    contrasts: int  # one less than the classes, unless the adjustments explain some of them
    scans_without_motion: int  # where motion is adjusted for; they were given the mean


class EdgeTestSummary(TypedDict):
    statistic: str  # t, or f with more than two classes
    paired: bool  # whether anyone is compared with themselves
    unit: str  # what is independent: person, or group where people are related
    n: int  # such units
    adjusted_for: list[str]  # the covariates, site, and LOG_MOTION
    # Analyses without it assumed equal variances, and took one value from a unit in each class.
    sample: NotRequired[EdgeTestSample]
    parameters: dict[str, dict[str, float | str]]  # by method: the middle of its grid
    component_p: NotRequired[float]  # with permutations: an edge joins a component below this p


class GroupSummary(TypedDict):
    """Samples of different IDs that were kept on one side of every split."""

    count: int  # groups, counting those of one ID
    largest: int  # in samples
    people: int  # fewer than the IDs where both name and network say that two are one person
    column: NotRequired[str]
    by_column: int  # samples tied by that column
    by_name: int  # then by their names
    by_data: int  # then by the likeness of their networks


class MatchingSummary(TypedDict):
    on: list[str]  # site, motion, length, or columns of the labels
    pooled_rows: list[str]  # the baselines of those confounds, which are not matched


class Summary(TypedDict):
    """The facts that belong in no table, as JSON values. What does not apply is left out."""

    target: str
    regress: bool
    classes: NotRequired[list[str]]  # in order; the positive one last
    positive_class: NotRequired[str]
    n_samples: int
    n_participants: int
    groups: NotRequired[GroupSummary]
    sites: list[str]
    cv: str  # kfold, loo, site, test_set, custom or external
    splitter: NotRequired[str]  # the user's own
    inner_cv: NotRequired[str]
    folds: int
    inner_folds: NotRequired[int]
    repeats: int
    widening: float  # of the bootstrap's intervals
    as_published: bool
    class_weighted: NotRequired[bool]
    matching: NotRequired[MatchingSummary]
    covariates: list[str]
    harmonize: NotRequired[str]
    combined: bool  # whether `best` and `ensemble` ran
    reported: str  # the one row to quote
    scale: NotRequired[str]
    threshold: NotRequired[str]
    discriminant: NotRequired[bool]  # whether one combined the scores of three or more classes
    prevalence: NotRequired[float]  # without it, probabilities take the classes as equally common
    ensemble_weights: NotRequired[dict[str, float]]  # on everyone
    best_method: NotRequired[str]  # picked on everyone
    denoisings: NotRequired[dict[str, SignalRecord]]  # what each did, where there are several
    learning_curve_repeats: NotRequired[int]
    include: NotRequired[list[str]]  # the conditions, as typed
    test_set: NotRequired[SplitSummary]
    subgroups: NotRequired[list[str]]
    clinical_predictors: NotRequired[list[str]]
    edge_tests: NotRequired[EdgeTestSummary]
    permutations: int
    permutes_one_repeat: NotRequired[bool]  # of several
    random_seed: int
    chance: float
    headline: str  # the main metric's name
    dropped_regions: list[str]
    equalised: NotRequired[dict[str, int]]  # the `runs` or `volumes` that every sample was cut to
    unsavable: NotRequired[list[str]]  # models that need the user's own code
    external: NotRequired[ExternalSummary]
    notices: list[str]  # sentences
    methods: dict[str, MethodSummary]


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A table with nothing to show has its columns and no rows. Scores are fractions.

    `method` is a network method, `best`, `ensemble`, `clinical+<method>`, or a baseline such as
    `baseline-site` or `baseline-clinical`.
    A parameter's column is named as on the command line (`sgr.lambda1`,
    `lasso.alpha`, `select`), and is n/a in the rows of methods that did not search it.

    Attributes
    ----------
    summary : Summary
        The facts that belong in no table, saved as `metrics.json`.
    metrics : DataFrame
        The scores of each method and baseline, with 95% intervals. Columns: method, n, then
        accuracy, balanced_accuracy, auc, sensitivity, specificity, precision, f1, youden, brier,
        within_site_auc (regression: mae, r2, r), each with `<metric>_low` and `<metric>_high` (95%
        interval), the unmatched pooled_balanced_accuracy and pooled_auc (regression: pooled_r2,
        pooled_r) with their intervals, n_effective, sd_over_repeats (of the headline),
        overconfidence with its interval, p_value (permutations), and the row's
        specification: network_method, atlas and denoising.
    predictions : DataFrame
        Every held-out prediction. Columns: method, repeat, fold, participant_id, session_id, task,
        site, unit (a number shared by samples that are never split), true, predicted, score,
        probability, and with more than two classes `score_<class>` and `probability_<class>`.
        `sample` is the sample's row in `quality`, from 0, and `weight` its weight in the scores.
        Matched scores may also use `stratum` or, in regression, `baseline`.
    calibration : DataFrame
        Predicted probabilities against observed shares. Columns: method, class, bin_low, bin_high,
        n (the mean over repeats), probability (its mean), observed (the class's share),
        observed_reweighted (that share, were the classes as common as assumed; with _low and
        _high).
    classes : DataFrame
        Scores by class. Columns: method, class, n, sensitivity, specificity, precision, f1, youden,
        auc, and probability_bias with _low and _high.
    sites : DataFrame
        Scores by site. Columns: method, site, n, then the metrics, each with _low and _high, then
        p_value and sensitivity_p_value: whether the sites differ.
    confusion : DataFrame
        The confusion matrix. Columns: method, true, predicted, count (the mean over repeats).
    roc : DataFrame
        ROC curves. Columns: method, class, repeat, false_positive_rate, true_positive_rate.
    comparisons : DataFrame
        Paired tests between methods. Columns: method, other, metric, difference (method less
        other), low, high, test, p_value, p_holm.
    permutations : DataFrame
        The score of each permutation. Columns: method, permutation (0: the true labels), score (the
        headline).
    sensitivity : DataFrame
        The score at each grid point, which is optimistic. Columns: method, score (the headline;
        optimistic), suggested, parameters.
    robustness : DataFrame
        How often each grid point was chosen. Columns: method, count, frequency, parameters (for
        `best`: chosen_method).
    features : DataFrame
        The edges or regions that the models relied on. Columns: method, class (whose weights; n/a
        in regression), kind (edge, or a region measure), region_1, region_2 (n/a unless an edge),
        frequency, weight, pattern (Haufe). Strongest first.
    region_weights : DataFrame
        Their sums for each region. Columns: method, region, frequency, weight, pattern (sums of
        sizes).
    modularity : DataFrame
        Each network's modularity. Columns: method, participant_id, session_id, task, true,
        modularity.
    noise : DataFrame
        Scores under `--noise-snr`. Columns: method, snr_db (inf: none added), score (the headline).
    motion : DataFrame
        How edges correlate with head motion. Columns: method, r (bin centre), edges (how many
        correlate so with mean_fd).
    quality : DataFrame
        The samples analysed. Columns: file, participant_id, session_id, task, site, true, mean_fd,
        volumes, missing_regions, runs, and whatever else is known of the scans.
    exclusions : DataFrame
        The scans left out, and why. Columns: file, participant_id, reason, true, and kind:
        not_chosen (by --include or --classes), unlabelled, unreadable, option (a typed one cannot
        apply) or quality; and cause, as `flow` words it.
    regions : DataFrame
        The regions analysed. Columns: index, name, missing (samples; with several denoisings, the
        most), and where known network, x, y, z, atlas.
    networks : dict
        Mean networks. Keyed as method -> class (`all` in regression) -> mean network, regions x
        regions in the order of `regions`; dHOFC's is clusters x clusters.
    demographics : DataFrame
        Table 1. Columns: column, level (n/a for a number), class (n/a: everyone), n (at that level,
        or with that number), share (of those with a value), mean, sd, missing, test, p_value (both
        are the column's). The first column is `people`, which has only n.
    subgroups : DataFrame
        Scores within `--subgroups`. Columns: method, column, level, n, the metrics as in `sites`,
        then p_value: whether the column's levels differ in balanced accuracy (regression: mae). It
        is n/a in a level that took no part. sensitivity_p_value tests each class's sensitivity.
    edge_tests : DataFrame
        A test of each edge. Columns: method, region_a, region_b, n, effect (the positive class less
        the other, or a slope), t, df, p, q (FDR); with permutations p_fwe and
        component (n/a: in none). With more than two classes, effect is partial eta squared, t is
        n/a, and f is added. In the order of the regions.
    components : DataFrame
        The network-based statistic. With permutations: method, component (from 1, largest first),
        direction (positive, negative; n/a with more classes), edges, regions (both counts), p_fwe.
    network_tests : DataFrame
        Tests within and between networks. Columns: method, network_a, network_b, edges (a count),
        then as edge_tests, without component.
    cpm_networks : DataFrame
        The two networks of `--classifier cpm`. With --classifier cpm: method, class, network
        (positive or negative), region_a, region_b, frequency (the share of folds that chose the
        edge).
    flow : DataFrame
        People and scans, from found to analysed. Columns: step (found, a kind of exclusion, or
        analysed), reason, people and scans (at that step), people_left.
    specifications : DataFrame
        The score of each atlas, denoising and method in an ensemble. Columns: method (its row in
        `metrics`), atlas, denoising, network_method, the headline score with _low and _high,
        above_chance (whether its whole interval is), ensemble_weight (on everyone).
    choice_effects : DataFrame
        How much the atlas, denoising and method matter. Columns: choice, option, other, difference
        (option less other, averaged over the specifications that are otherwise alike), low, high,
        p_value, p_holm (over all rows). Largest first.
    learning_curve : DataFrame
        Scores under `--learning-curve`. Columns: method, share (of each training set), n_train
        (people, on average), the headline score with _low and _high, and gain with _low and _high
        (the score of the whole training set, less this one).
    """

    summary: Summary
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame)
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    classes: pd.DataFrame = field(default_factory=pd.DataFrame)
    sites: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    roc: pd.DataFrame = field(default_factory=pd.DataFrame)
    comparisons: pd.DataFrame = field(default_factory=pd.DataFrame)
    permutations: pd.DataFrame = field(default_factory=pd.DataFrame)
    sensitivity: pd.DataFrame = field(default_factory=pd.DataFrame)
    robustness: pd.DataFrame = field(default_factory=pd.DataFrame)
    features: pd.DataFrame = field(default_factory=pd.DataFrame)
    region_weights: pd.DataFrame = field(default_factory=pd.DataFrame)
    modularity: pd.DataFrame = field(default_factory=pd.DataFrame)
    noise: pd.DataFrame = field(default_factory=pd.DataFrame)
    motion: pd.DataFrame = field(default_factory=pd.DataFrame)
    quality: pd.DataFrame = field(default_factory=pd.DataFrame)
    exclusions: pd.DataFrame = field(default_factory=pd.DataFrame)
    regions: pd.DataFrame = field(default_factory=pd.DataFrame)
    networks: dict[str, dict[str, Floats]] = field(default_factory=dict)
    demographics: pd.DataFrame = field(default_factory=pd.DataFrame)
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)
    edge_tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    components: pd.DataFrame = field(default_factory=pd.DataFrame)
    network_tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    cpm_networks: pd.DataFrame = field(default_factory=pd.DataFrame)
    flow: pd.DataFrame = field(default_factory=pd.DataFrame)
    specifications: pd.DataFrame = field(default_factory=pd.DataFrame)
    choice_effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    learning_curve: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        filled = [name for name in TABLES if len(getattr(self, name))]
        return f"Results with the tables {', '.join(filled)}"

    def with_tables(self, tables: Mapping[str, pd.DataFrame]) -> Self:
        changes: dict[str, Any] = dict(tables)
        return replace(self, **changes)


TABLES = tuple(each.name for each in fields(Results) if each.type is pd.DataFrame)
