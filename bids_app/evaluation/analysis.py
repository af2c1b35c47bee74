"""The choices that define an analysis. Light to import, and checked as soon as it is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import isfinite
from typing import Any, Self

from bids_app.errors import UsageError, flag, unknown
from bids_app.evaluation import catalogue, parts
from bids_app.evaluation.catalogue import (
    ALL,
    BASELINE,
    CLASSIFIERS,
    CUSTOM,
    DEFAULT_METHOD,
    MATRICES,
    SELECTORS,
    TEST_SET,
    StepEntry,
)
from bids_app.evaluation.parts import Part, SklearnEstimator, SklearnSplitter
from bids_app.evaluation.protocol import AS_PUBLISHED, RECOMMENDED, Protocol
from bids_app.labels.options import MATCH_WORDS, MATCHING_OPTIONS, LabelOptions
from bids_app.networks.catalogue import METHODS, Entry
from bids_app.records import limits
from bids_app.records.motion import MAX_MEAN_FD

OPTION_NAMES = {"methods": "method", "params": "param"}  # where a field's name is not its option's
_TEXT_LISTS = ("covariates", "include", "subgroups", "clinical_predictors", "classes", "na_values")


@dataclass(frozen=True, repr=False)
class Analysis:
    """Each field is the command's option of the same name. Several values join the inner search.

    Parameters
    ----------
    methods : sequence of str or of transformers
        `--method`; by default `logeuclid`, or `["all"]`. A transformer takes a list of volumes x
        regions arrays and gives a regions x regions network for each. It is fitted on each outer
        fold's training scans, and never sees the labels.
    params : mapping
        Keyed as `--param` is: `{"sgr.lambda1": [0.02, 0.04]}`. An object is named after its class,
        in lower case, as in `{"svc.C": [1, 10]}`. It keeps its own value of any other parameter.
    features, select : sequence of str
        Empty for each method's own default.
    classifier : sequence of str or of estimators
        By default `auto`; but `svm` once `select`, `as_published` or a step's parameter is given.
        A scikit-learn estimator gets all the features, centred, unless `select` or `scale` is set.
    cv : str, splitter, or sequence of (train, test) pairs
        A splitter is given the analysed samples, with related ones as its `groups`. Pairs hold
        rows of the data as you gave it. Inner folds are then k-fold, unless you give `inner_cv`.
    match : sequence of str
        What the scores are matched on: `site`, `motion`, `length`, any column, or `none`. By
        default the first three, where known, and the covariates.
    group_column : str, optional
        People who share a value in this column are never split. By default `family_id`, if any.
    folds : int, optional
        By default ten, or fewer where a class is too small.
    repeats : int, optional
        Of k-fold. By default, enough that another seed hardly moves the score.
    learning_curve : bool
        Whether to train on subsets of each training set too, for `Results.learning_curve`.

    Notes
    -----
    Adjustments for site and covariates are fitted on training samples, then applied unchanged to
    the held-out ones. Neither sees the target.

    1. `--harmonize combat` is parametric empirical-Bayes ComBat. It estimates each site's offset
       and spread in each feature, with the covariates in its design. It shrinks these towards the
       site's average over all features, and removes them.
    2. `--covariates` are then regressed out of each feature by least squares.

    A redundant covariate changes nothing. A category that no training sample has is adjusted by
    the mean of those that were seen. A feature that sites and covariates fully explain is dropped.
    A site with one training sample has only its offset corrected, and one with none is an error.
    Adjustment is linear, so `forest` and `bayes` may still find traces of a site or covariate.

    Examples
    --------
    >>> Analysis(methods=["sr"], params={"sr.lambda": [0.05, 0.1]}, cv="site").run_methods
    ['pc', 'sr']
    """

    methods: Sequence[Part] = ()
    params: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    features: Sequence[str] = ()
    select: Sequence[str] = ()
    classifier: Sequence[Part] = ()
    scale: str | None = None
    threshold: str | None = None
    prevalence: float | None = None
    target: str = "group"
    positive_class: str | None = None
    regress: bool = False
    covariates: Sequence[str] = ()
    harmonize: str | None = None
    include: Sequence[str] = ()
    subgroups: Sequence[str] = ()
    clinical_predictors: Sequence[str] = ()
    test_set: str | None = None
    group_column: str | None = None
    cv: str | SklearnSplitter | Sequence[tuple[Any, Any]] = "kfold"
    inner_cv: str | None = None
    folds: int | None = None
    repeats: int | None = None
    as_published: bool = False
    permutations: int = 0
    noise_snr: Sequence[float] = ()
    random_seed: int = 0
    classes: Sequence[str] = ()
    site_column: str | None = None
    motion_column: str | None = None
    na_values: Sequence[str] = ()
    max_mean_fd: float = MAX_MEAN_FD
    keep_faulty: bool = False
    match: Sequence[str] = ()
    learning_curve: bool = False

    def __post_init__(self) -> None:
        for name, value in self._tidied().items():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "params", self._checked_params())
        self._check_numbers()
        self._check_validation()
        self._check_model()

    def __repr__(self) -> str:
        return f"Analysis({', '.join(f'{name}={v!r}' for name, v in self.changes().items())})"

    def changes(self) -> dict[str, object]:
        """The fields that differ from their defaults."""
        usual = Analysis()
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if value != getattr(usual, name)}

    def options(self) -> dict[str, object]:
        """As a settings file holds them. An object is only described."""
        options = {OPTION_NAMES.get(f.name, f.name): getattr(self, f.name) for f in fields(self)}
        options["method"] = [parts.describe_part(m) for m in self.methods if m != MATRICES]
        options["classifier"] = list(map(parts.describe_part, self.classifier))
        options["param"] = {key: parts.as_shown(values) for key, values in self.params.items()}
        if self.validation == CUSTOM:
            options["cv"] = parts.describe_splits(self.cv)
        return options

    def for_networks(self) -> Self:
        """This analysis, for data that turn out to be ready-made networks."""
        if self.ready_made:
            return self
        usual = (ALL,) if self.protocol.methods else ()  # whatever can run on them
        return replace(self, methods=(MATRICES, *(self.methods or usual)))

    @property
    def protocol(self) -> Protocol:
        return AS_PUBLISHED if self.as_published else RECOMMENDED

    @property
    def keeps_faulty(self) -> bool:
        return self.keep_faulty or not self.protocol.finds_faults

    @property
    def label_options(self) -> LabelOptions:
        names = (each.name for each in fields(LabelOptions) if each.name not in MATCHING_OPTIONS)
        return LabelOptions(**{name: getattr(self, name) for name in names})

    @property
    def confounds(self) -> list[str]:
        """The names of what the scores are matched on, wherever it is known."""
        usual = ["site", "motion", "length", *self.covariates] if self.protocol.matches else []
        names = ("motion" if name == "mean_fd" else name for name in self.match or usual)
        return [name for name in dict.fromkeys(names) if name != "none"]

    @property
    def validation(self) -> str:
        """The kind of outer splits: one of `SPLITS`, `TEST_SET` or `CUSTOM`."""
        if self.test_set:
            return TEST_SET
        return self.cv if isinstance(self.cv, str) else CUSTOM

    @property
    def inner_validation(self) -> str:
        return self.inner_cv or (self.cv if isinstance(self.cv, str) else "kfold")

    @property
    def ready_made(self) -> bool:
        return MATRICES in self.methods

    @cached_property
    def objects(self) -> dict[str, SklearnEstimator]:
        """The methods and classifiers that were given as objects, by name."""
        named = self._methods | self._classifiers
        return {name: part for name, part in named.items() if not isinstance(part, str)}

    @property
    def run_methods(self) -> list[str]:
        """The names of the methods asked for, after the baseline."""
        if self.ready_made:
            return [MATRICES, DEFAULT_METHOD] if len(self.methods) > 1 else [MATRICES]
        names = [BASELINE, *METHODS] if ALL in self.methods else [BASELINE]
        names += self._methods or self.protocol.methods
        return [name for name in dict.fromkeys(names) if name != ALL]

    @property
    def combines_methods(self) -> bool:
        """Whether the `best` and `ensemble` rows are wanted."""
        return not self.ready_made and (len(self.methods) > 1 or ALL in self.methods)

    @cached_property
    def classifiers(self) -> dict[str, StepEntry]:
        if not self.classifier:
            tuned = {key.partition(".")[0].lower() for key in self.params}
            wants_steps = self.select or tuned & catalogue.step_parameters().keys()
            name = "svm" if wants_steps else self.protocol.classifier
            return {name: CLASSIFIERS[name]}
        return {
            name: CLASSIFIERS[name] if isinstance(part, str) else parts.estimator_entry(name, part)
            for name, part in self._classifiers.items()
        }

    @property
    def is_pipeline(self) -> bool:
        """Whether features go through selectors, scaling and a classifier."""
        return not any(entry.whole for entry in self.classifiers.values())

    @property
    def tunes_itself(self) -> bool:
        """Whether the classifier uses inner folds even as the only candidate."""
        return any(entry.whole and not entry.parameters for entry in self.classifiers.values())

    @property
    def scaled(self) -> bool:
        return self.scale == "zscore" or (self.scale is None and self._has_usual_steps)

    @property
    def balances_classes(self) -> bool:
        return self.protocol.balances_classes and not self.regress

    @property
    def inner_threshold(self) -> bool:
        return not self.regress and (self.threshold or self.protocol.threshold) == "inner"

    def features_of(self, method: str) -> Sequence[str]:
        return self.features or [self.method_entry(method).features]

    def selectors_of(self, method: str) -> Sequence[str]:
        return self.select or [
            self.method_entry(method).select if self._has_usual_steps else "none"
        ]

    @cached_property
    def _methods(self) -> dict[str, Part]:
        return parts.by_name(self.methods)

    @cached_property
    def _classifiers(self) -> dict[str, Part]:
        return parts.by_name(self.classifier, taken=self._methods)

    @property
    def _has_usual_steps(self) -> bool:
        """A user's own estimator is taken to be the whole model, as `auto` is."""
        return self.is_pipeline and not self.objects.keys() & self.classifiers.keys()

    def method_entry(self, method: str) -> Entry:
        usual = METHODS.get(method, METHODS[BASELINE])
        return getattr(self.objects.get(method), "entry", usual)

    def _tidied(self) -> dict[str, object]:
        kind = "regressor" if self.regress else "classifier"
        suitable = [name for name, e in CLASSIFIERS.items() if e.regresses or not self.regress]
        methods = [*METHODS, ALL, MATRICES]
        tidy: dict[str, object] = {
            "methods": parts.checked_parts("method", self.methods, methods, needs="transform"),
            "features": parts.checked_names("feature set", self.features, catalogue.FEATURES),
            "select": parts.checked_names("selector", self.select, SELECTORS),
            "classifier": parts.checked_parts(kind, self.classifier, suitable, needs="predict"),
            "noise_snr": tuple(sorted(map(float, parts.as_tuple(self.noise_snr)), reverse=True)),
            "positive_class": None if self.positive_class is None else str(self.positive_class),
            "cv": parts.checked_splits(self.cv),
        }
        match = map(str, parts.as_tuple(self.match))
        tidy["match"] = tuple(n.lower() if n.lower() in MATCH_WORDS else n for n in match)
        for name in _TEXT_LISTS:
            tidy[name] = tuple(map(str, parts.as_tuple(getattr(self, name))))
        return tidy

    def _checked_params(self) -> parts.Grids:
        ours = {name: entry.parameters for name, entry in METHODS.items()}
        ours |= catalogue.step_parameters()
        theirs = {}
        for name, part in self.objects.items():
            if hasattr(part, "entry"):  # one of our network methods, or a subclass
                ours[name] = part.entry.parameters
            else:
                theirs[name] = part
        used = {*self.run_methods, *self.classifiers}
        for method in self.run_methods:
            used |= {step.name for name in self.selectors_of(method) for step in SELECTORS[name]}
        return parts.checked_grids(self.params, ours, theirs, used)

    def _check_numbers(self) -> None:
        if not all(map(isfinite, self.noise_snr)):
            raise UsageError(
                "--noise-snr takes finite numbers of decibels, such as 20 10 0.", option="noise_snr"
            )
        if self.folds is not None and self.folds < 2:
            raise UsageError(f"--folds must be at least 2, not {self.folds}.", option="folds")
        if not self.max_mean_fd >= 0:
            raise UsageError("--max-mean-fd must be 0 or more.", option="max_mean_fd")
        ranges = {
            "repeats": (1, limits.MAX_REPEATS),
            "permutations": (0, limits.MAX_PERMUTATIONS),
            "random_seed": (0, 2**32 - 1),
        }
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                message = f"{flag(name)} must be from {low} to {high:,}, not {value:,}."
                raise UsageError(message, option=name)

    def _check_validation(self) -> None:
        for kind in (self.cv if isinstance(self.cv, str) else None, self.inner_cv):
            if kind not in (None, *catalogue.SPLITS):
                raise unknown("kind of fold", str(kind), catalogue.SPLITS)
        if self.harmonize and self.harmonize not in catalogue.HARMONIZERS:
            raise unknown("harmonisation", self.harmonize, catalogue.HARMONIZERS)
        if self.harmonize and "site" in (self.cv, self.inner_cv):
            raise UsageError(
                "ComBat learns each site's shift from its training scans, so it cannot serve a "
                "site that is left out. Drop --harmonize, or use k-fold.",
                option="harmonize",
            )
        if self.test_set and not isinstance(self.cv, str):
            raise UsageError("Give a test set or your own splits, not both.", option="test_set")
        if self.test_set and not self.protocol.refits_networks:
            raise UsageError(
                "--test-set cannot go with --as-published, which learns from all scans.",
                option="test_set",
            )
        if "none" in self.match and len(self.match) > 1:
            raise UsageError("--match none cannot go with other names.", option="match")
        if self.target in self.covariates:
            raise UsageError(
                f"'{self.target}' is the target, so it cannot be a covariate too.",
                option="covariates",
                column=self.target,
            )

    def _check_model(self) -> None:
        if self.scale not in (None, *catalogue.SCALES):
            raise unknown("scaling", str(self.scale), catalogue.SCALES)
        if self.threshold not in (None, *catalogue.THRESHOLDS):
            raise unknown("threshold", str(self.threshold), catalogue.THRESHOLDS)
        if self.ready_made:
            self._check_ready_made()
        has_steps = len(self.classifiers) > 1 or set(self.select) - {"none"} or self.scaled
        if has_steps and not self.is_pipeline:
            name = next(name for name, entry in self.classifiers.items() if entry.whole)
            raise UsageError(
                f"--classifier {name} selects and scales features in its own way, and runs alone. "
                "For --select, --scale or several classifiers, name others, such as svm.",
                option="classifier",
            )
        if self.regress and self.positive_class is not None:
            raise UsageError(
                "--positive-class does not apply with --regress.", option="positive_class"
            )
        if self.regress and self.threshold == "inner":
            raise UsageError("--threshold does not apply with --regress.", option="threshold")
        check_prevalence(self.prevalence, 0 if self.regress else 2)

    def _check_ready_made(self) -> None:
        needs_series = "needs region series, not ready-made networks."
        if self.noise_snr:
            raise UsageError(f"--noise-snr {needs_series}", option="noise_snr")
        if set(self.methods) - {MATRICES} not in (set(), {ALL}, {DEFAULT_METHOD}):
            raise UsageError(f"Every --method but {DEFAULT_METHOD} {needs_series}", option="method")


def check_prevalence(prevalence: float | None, n_classes: int) -> None:
    if prevalence is None:
        return
    if n_classes != 2:
        raise UsageError(
            "--prevalence is the positive class's share, so it needs two classes.",
            option="prevalence",
        )
    if not 0 < prevalence < 1:
        raise UsageError(
            f"--prevalence is a share between 0 and 1, such as 0.1, not {prevalence:g}.",
            option="prevalence",
        )
