"""The table of selectors and classifiers. Plain data, so that `--help` need not import them."""

from dataclasses import dataclass

from bids_app.records.parameter import Parameter

MATRICES = "matrices"  # stands for the method where the networks are ready-made
BASELINE, DEFAULT_METHOD = "pc", "logeuclid"
BEST, ENSEMBLE = "best", "ensemble"  # the rows that join several methods
CLINICAL, WITH_CLINICAL = "baseline-clinical", "clinical+"  # a row, and a prefix of rows
ALL = "all"  # as a method
# The kinds of validation besides those of SPLITS.
TEST_SET = "test_set"
CUSTOM = "custom"  # by the user's own splitter
EXTERNAL = "external"  # of a saved model, in a new cohort

FEATURES = ("edges", "clustering", "strength", "graph")
SPLITS = ("kfold", "loo", "site")
SCALES = ("zscore", "none")
THRESHOLDS = ("inner", "zero")
HARMONIZERS = ("combat",)
DEFAULT_FOLDS = 10


@dataclass(frozen=True)
class StepEntry:
    name: str
    location: str  # module.Class, within steps/
    title: str  # as a methods section would say it
    parameters: tuple[Parameter, ...] = ()
    regresses: bool = False  # whether a classifier also takes a numeric target
    whole: bool = False  # whether it is an estimator by itself, with no selector or scaling
    linear: bool = True  # whether a classifier's score is a weighted sum of the features


_P = Parameter("p", "largest p-value kept", (0.05,), high=1, larger_is_stronger=False)
_CPM_P = Parameter("p", "largest p-value kept", (0.01,), high=1, larger_is_stronger=False)
_SPARSITY = Parameter("alpha", "sparsity", (0.05,), high=1)
_ELASTIC = (
    Parameter("alpha", "penalty", (0.1,)),
    Parameter("l1_ratio", "share of the penalty that is sparse", (0.5,), high=1),
)
_KEPT = Parameter("features", "features kept", (100,), integer=True, larger_is_stronger=False)
_C = Parameter("C", "inverse of the penalty", (1,), larger_is_stronger=False)
_RIDGE = Parameter("alpha", "penalty (default: the mean diagonal of the kernel)", ())
_TREES = Parameter("trees", "trees", (100,), high=10_000, integer=True, larger_is_stronger=False)

_BLEND = "a weighted mean of kernel ridge regression and nearest shrunken centroids"
_CPM = "connectome-based predictive modelling"
_TTEST = StepEntry("ttest", "select.TTest", "a t-test", (_P,))
_LASSO = StepEntry("lasso", "select.Lasso", "the lasso", (_SPARSITY,))

# What `--select` names: selectors that run in turn.
SELECTORS: dict[str, tuple[StepEntry, ...]] = {
    "+".join(entry.name for entry in chain) or "none": chain
    for chain in (
        (_TTEST, _LASSO),
        (_TTEST,),
        (_LASSO,),
        (StepEntry("elasticnet", "select.ElasticNet", "the elastic net", _ELASTIC),),
        (StepEntry("rfe", "select.RFE", "recursive feature elimination", (_KEPT,)),),
        (),
    )
}

CLASSIFIERS = {
    entry.name: entry
    for entry in (
        StepEntry("auto", "auto.Auto", _BLEND, regresses=True, whole=True),
        StepEntry("dense", "auto.Dense", "kernel ridge regression", regresses=True, whole=True),
        StepEntry("svm", "classify.SVM", "a linear support vector machine", (_C,), regresses=True),
        StepEntry("ridge", "classify.Ridge", "ridge regression", (_RIDGE,), regresses=True),
        StepEntry("logistic", "classify.Logistic", "logistic regression", (_C,)),
        StepEntry("forest", "classify.RandomForest", "a random forest", (_TREES,), linear=False),
        StepEntry("cpm", "cpm.cpm", _CPM, (_CPM_P,), regresses=True, whole=True),
        StepEntry("bayes", "classify.NaiveBayes", "a naive Bayes classifier", linear=False),
    )
}


def step_parameters() -> dict[str, tuple[Parameter, ...]]:
    """The parameters of each step that has any."""
    entries = [*(entry for chain in SELECTORS.values() for entry in chain), *CLASSIFIERS.values()]
    return {entry.name: entry.parameters for entry in entries if entry.parameters}
