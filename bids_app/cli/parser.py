"""The command's arguments. An option that is not typed is absent from the parsed result."""

import argparse
import sys
from typing import Any, NoReturn

from bids_app import __version__
from bids_app.atlases.catalogue import ATLASES, DEFAULT_ATLAS, DEFAULT_CIFTI_ATLAS
from bids_app.cli import values
from bids_app.errors import UnknownLevel, UsageError, unknown
from bids_app.evaluation import catalogue
from bids_app.inputs.options import INPUT_FORMATS, ROWS
from bids_app.labels.options import LABEL_SUFFIXES
from bids_app.networks.catalogue import METHODS
from bids_app.signals.options import PRESETS
from bids_app.workflows.settings import DEFAULTS, LEVELS, as_typed

DESCRIPTION = """Builds functional brain networks from fMRIPrep or DPARSF output, or from tables of
region series, and classifies people from them with nested cross-validation."""
EPILOG = """Every option may also be spelt with underscores (--participant_label).
To try it: fbnclass-simulate demo && fbnclass demo results group"""

# Other BIDS Apps' names for our options.
ALIASES = {
    "--n-cpus": "--nprocs",
    "--session-label": "--session-id",
    "--nthreads": "--nprocs",
    "--skip-bids-validation": "--skip-bids-validator",
}
FIGURE_FORMATS = ("svg", "pdf", "png", "tiff")
# Options of several values, in one of which a comma may stand.
WITH_COMMAS = (
    "param",
    "classes",
    "covariates",
    "match",
    "na_values",
    "include",
    "reference",
    "subgroups",
    "clinical_predictors",
)
# The kinds of error that argparse finds in an option's values.
BAD_VALUE = "bad_value"
WRONG_COUNT = "wrong_count"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse calls this while it handles its own error, which names any argument at fault.
        cause = sys.exception()
        kind = option = None
        if isinstance(cause, argparse.ArgumentError) and cause.argument_name:
            option = self._option_called(cause.argument_name)
            unreadable = isinstance(cause.__context__, ValueError | argparse.ArgumentTypeError)
            kind = BAD_VALUE if unreadable else WRONG_COUNT
        elif "required" in message:  # argparse names the last ones, whichever were left out
            message = "give all of INPUT_DIR, OUTPUT_DIR and LEVEL. They come before the options"
        message = f"{message[0].upper()}{message[1:]}. See {self.prog} --help."
        raise UsageError(message, kind=kind, option=option)

    def _option_called(self, name: str) -> str:
        """From argparse's name for an argument, such as `-w/--work-dir` or `INPUT_DIR`."""
        return next(
            action.dest
            for action in self._actions
            if name in ("/".join(action.option_strings), action.metavar)
        )

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        """argparse's own hook for choices, here with a guess at what was meant."""
        if action.nargs == "+" and action.dest not in WITH_COMMAS and "," in str(value):
            name, spaced = action.option_strings[0], value.replace(",", " ").strip()
            message = f"Put spaces between values, not commas: {name} {spaced}"
            raise UsageError(message, option=action.dest)
        if action.choices is None or value in action.choices:
            return
        if action.option_strings:
            message = str(unknown(action.option_strings[0], value, action.choices))
            raise UsageError(message, option=action.dest)
        raise UnknownLevel(str(unknown("analysis level", value, action.choices)))

    @property
    def options(self) -> dict[str, argparse.Action]:
        return {action.dest: action for action in self._actions if action.option_strings}


class Section:
    """A titled group of options, whose help ends with the default that the settings hold."""

    def __init__(self, parser: Parser, title: str, description: str | None = None) -> None:
        self.group = parser.add_argument_group(title, description)

    def one(self, name: str, metavar: str | None, text: str, *short: str, **more: Any) -> None:
        option = name.removeprefix("--").replace("-", "_")
        default = DEFAULTS.options().get(option)
        if default and "default" not in text:
            text += f" (default: {as_typed({option: default}).partition(' ')[2]})"
        self.group.add_argument(*short, name, metavar=metavar, help=text, **more)

    def many(self, name: str, metavar: str, text: str, **more: Any) -> None:
        self.one(name, metavar, text, nargs="+", action="extend", **more)

    def choice(self, name: str, choices: Any, text: str, many: bool = False) -> None:
        add = self.many if many else self.one
        add(name, "NAME", f"{text}: {', '.join(choices)}", type=str.lower, choices=list(choices))

    def switch(self, name: str, text: str) -> None:
        self.group.add_argument(name, action="store_true", help=text)


def build_parser() -> Parser:
    parser = Parser(
        prog="fbnclass",
        usage=f"%(prog)s INPUT_DIR OUTPUT_DIR {{{','.join(LEVELS)}}} [options]",
        description=DESCRIPTION,
        epilog=EPILOG,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for name, text in (
        (
            "input_dir",
            "a pipeline's output, a folder of series or networks, or one file of networks",
        ),
        ("output_dir", "where results go, as BIDS derivatives"),
    ):
        parser.add_argument(name, metavar=name.upper(), type=values.path, help=text)
    parser.add_argument(
        "analysis_level",
        metavar="LEVEL",
        choices=LEVELS,
        help="participant: series, networks and a report for each person; group: classify (it "
        "makes any series that are missing); predict: apply a saved --model",
    )
    parser.add_argument("--version", action="version", version=f"fbnclass {__version__}")
    for add_options in (
        _selection,
        _regions,
        _signal,
        _exclusion,
        _networks,
        _labels,
        _evaluation,
        _prediction,
        _running,
    ):
        add_options(parser)
    return parser


def _selection(parser: Parser) -> None:
    add = Section(parser, "Selection")
    add.many("--participant-label", "LABEL", "only these people; 'sub-' is optional")
    add.many("--session-id", "LABEL", "only these sessions; or --session-label")
    add.many("--task-id", "LABEL", "only these tasks")
    add.one("--space", "SPACE", "fMRIPrep's output space, such as MNI152NLin6Asym:res-2 or fsLR")
    add.one("--bids-filter-file", "FILE", "JSON of BIDS entities to keep", type=values.path)
    add.choice(
        "--input-format",
        INPUT_FORMATS,
        "the layout (by default, detected), or the order in which a table of edges runs "
        "through the upper triangle",
    )
    stage = "the DPARSF folder to read, such as FunImgARWSDCF (default: the most processed)"
    add.one("--stage", "FOLDER", stage)
    add.one("--roi-columns", "RANGES", "only these columns of each series table, such as 1-116")
    add.choice("--rows", ROWS, "what each row of a series table holds (by default, worked out)")


def _regions(parser: Parser) -> None:
    add = Section(parser, "Regions")
    add.many(
        "--atlas",
        "ATLAS",
        f"{', '.join(ATLASES)}, a label image, a .dlabel.nii, or a table of coordinates "
        f"(default: {DEFAULT_ATLAS} for images, {DEFAULT_CIFTI_ATLAS} for CIFTI; "
        "series are named by their header, or by number). For extracted series, also the atlas- "
        "or seg- value in their file names, or a set of CONN's regions. If you give several, each "
        "is analysed, and an ensemble combines them",
        type=values.atlas,
    )
    add.one("--region-names", "FILE", "a name for each column of the series", type=values.path)


def _signal(parser: Parser) -> None:
    add = Section(parser, "Signal", "Ready-made series are taken as already denoised.")
    add.many(
        "--denoise",
        "NAME",
        f"the confounds to regress out: {', '.join(PRESETS)} (default: simple). For extracted "
        "series, the feature-, reg- or desc- value in their file names. If you give several, each "
        "is analysed, and an ensemble combines them",
        type=values.denoising,
    )
    band = "the filter's low and high cut-offs; 0 turns that cut-off off"
    add.one("--band-pass", "HZ", band, nargs=2, type=float)
    dummies = "first volumes to drop; auto takes those that fMRIPrep marked"
    add.one("--dummy-scans", "N", dummies, type=values.dummy_scans)
    censoring = "censor volumes whose framewise displacement exceeds this; 0 censors none"
    add.one("--fd-thresh", "MM", censoring, type=float)
    add.one("--smoothing-fwhm", "MM", "Gaussian smoothing (default: none)", type=float)
    add.one("--tr", "SECONDS", "the repetition time (default: from the data)", type=float)


def _exclusion(parser: Parser) -> None:
    add = Section(parser, "Exclusion", "Set a limit to 0 to turn it off.")
    for name, metavar, text in (
        ("--min-coverage", "SHARE", "a region is missing if less than this of it was scanned"),
        ("--min-time", "SECONDS", "leave out runs with less time after censoring"),
        ("--min-dof", "N", "leave out runs with fewer degrees of freedom after denoising"),
        ("--max-mean-fd", "MM", "leave out runs with a larger mean framewise displacement"),
        ("--max-motion", "MM", "leave out runs that moved more, in mm or degrees (default: off)"),
    ):
        add.one(name, metavar, text, type=float)
    faulty = "keep runs that seem faulty: repeated volumes, misregistration or an atypical network"
    add.switch("--keep-faulty", faulty)


def _networks(parser: Parser) -> None:
    add = Section(parser, "Networks")
    add.choice(
        "--method",
        [*METHODS, "all"],
        f"how networks are built (default: {next(iter(METHODS))}; {catalogue.BASELINE} always "
        "runs as a reference)",
        many=True,
    )
    add.many(
        "--param",
        "STEP.NAME=VALUES",
        "values of a method's or a step's parameter: lasso.alpha=0.05,0.1, or "
        "sgr.lambda1=0.01:0.1:0.01 (first:last:step). The group level searches them; the "
        "participant level writes a network for each",
    )


def _labels(parser: Parser) -> None:
    add = Section(parser, "Labels")
    source = (
        f"a table ({', '.join(LABEL_SUFFIXES)}), or 'folders' for a subfolder per class "
        "(default: participants.tsv)"
    )
    add.one("--labels", "FILE", source, type=values.labels)
    add.many("--sheet", "NAME", "a workbook's sheets to read (default: those that hold labels)")
    add.one("--label-pattern", "REGEX", "a pattern that captures the class in each ID")
    add.one("--id-column", "COLUMN", "the column that matches IDs or file names")
    add.one("--participant-column", "COLUMN", "the column that gives each file's person")
    add.one("--target", "COLUMN", "the column to predict")
    conditions = "analyse only people who meet every condition: 'age<18' 'sex=F' 'site!=NYU,UM'"
    add.many("--include", "CONDITION", conditions)
    add.many("--classes", "CLASS", "classes to keep, or merge: CONTROL patient=SCHZ,BIPOLAR")
    positive = "the class that sensitivity refers to (default: the one not named like controls)"
    add.one("--positive-class", "CLASS", positive)
    add.one("--site-column", "COLUMN", "the column of sites (default: site, SITE_ID or the like)")
    motion = "the column of mean framewise displacement (default: mean_fd, if there is one)"
    add.one("--motion-column", "COLUMN", motion)
    groups = "people who share a value stay in one fold (default: family_id, if there is one)"
    add.one("--group-column", "COLUMN", groups)
    add.many("--na-values", "TEXT", "cells that mean 'unknown', besides n/a and codes like -999")


def _evaluation(parser: Parser) -> None:
    several = "If you give a step several values, inner cross-validation chooses among them."
    add = Section(parser, "Evaluation", several)
    add.choice("--cv", catalogue.SPLITS, "the outer folds")
    split = "test once on those who match, such as release=test,validation, and train on the rest"
    add.one("--test-set", "CONDITION", split)
    add.choice("--inner-cv", catalogue.SPLITS, "the inner folds (by default, as --cv)")
    folds = f"folds of k-fold (default: {catalogue.DEFAULT_FOLDS}, or as many as fit)"
    add.one("--folds", "N", folds, type=int)
    repeats = "repeats of k-fold (default: enough for a steady score, given the cohort's size)"
    add.one("--repeats", "N", repeats, type=int)
    features = "what the classifier is given (default: edges; for dhofc, clustering)"
    add.choice("--features", catalogue.FEATURES, features, many=True)
    add.many("--covariates", "COLUMN", "columns to regress out of the features")
    alike = "confounds to control for in the scores: site, motion, length, any column, or none"
    add.many("--match", "NAME", f"{alike} (by default the first three, and the covariates)")
    add.choice("--harmonize", catalogue.HARMONIZERS, "remove site effects inside each fold")
    selection = "feature selection (default: ttest+lasso, or lasso for dhofc; auto needs none)"
    add.choice("--select", catalogue.SELECTORS, selection, many=True)
    model = "the classifier (by default auto, which needs no selection; svm once --select is given)"
    add.choice("--classifier", catalogue.CLASSIFIERS, model, many=True)
    add.choice("--scale", catalogue.SCALES, "scaling before the classifier (default: zscore)")
    cut = "the decision threshold (default: inner, set by inner cross-validation)"
    add.choice("--threshold", catalogue.THRESHOLDS, cut)
    share = "the positive class's share where the model will be used; it shifts the probabilities"
    add.one("--prevalence", "SHARE", f"{share} (default: 0.5)", type=float)
    add.switch("--regress", "the target is a number; use auto, dense, svm, ridge or cpm")
    add.many("--subgroups", "COLUMN", "also score these columns' subgroups, or tertiles")
    known = "columns known without a scan, to test whether the networks add to them"
    add.many("--clinical-predictors", "COLUMN", known)
    shuffles = "shuffles, for the score's p-value and family-wise tests of edges (default: 0)"
    add.one("--permutations", "N", shuffles, type=int)
    noise = "repeat with white noise added, at these signal-to-noise ratios: 20 10 0"
    add.many("--noise-snr", "DB", noise, type=float)
    add.switch("--learning-curve", "also train on fewer people, to see if more would help")
    add.switch(
        "--as-published",
        "the papers' protocol: split by scan, and let methods learn from all scans. Biased",
    )
    add.one("--random-seed", "N", "seeds folds, permutations and noise (default: 0)", type=int)
    name = "the folder in group/ or predict/ (default: the target and a hash of the settings)"
    add.one("--analysis-name", "NAME", name)
    add.switch(
        "--overwrite", "compute again, even over results with other settings or of another dataset"
    )


def _prediction(parser: Parser) -> None:
    add = Section(parser, "Prediction", "These are for the predict level.")
    add.one("--model", "DIR", "a saved model: group/<analysis>/model-<method>", type=values.path)
    known = "adapt the model to each site, using the people who meet these: group=control"
    add.many("--reference", "CONDITION", known)
    add.switch("--person-pages", "draw everyone's page (by default, only for up to 20 people)")


def _running(parser: Parser) -> None:
    add = Section(parser, "Running")
    add.one("--nprocs", "N", "cores to use (default: all that this job may use)", type=int)
    memory = "the memory limit; an analysis that needs more is refused (default: what this job has)"
    add.one("--mem-mb", "MB", memory, type=int)
    scratch = "accepted as in other BIDS Apps, but not used"
    add.one("--work-dir", "DIR", scratch, "-w", type=values.path)
    add.one("--scheduler", "ADDRESS", "send the long steps to this Dask cluster: tcp://HOST:PORT")
    config = "options from a JSON file, such as a saved settings.json; typed options win"
    add.one("--config", "FILE", config, type=values.path)
    add.switch("--dry-run", "list the scans, labels, grid and memory needed; write nothing")
    trial = "try participant-level options without making them the group level's defaults"
    add.switch("--trial-run", trial)
    add.switch("--no-reports", "skip the HTML reports")
    add.switch("--reports-only", "redraw the reports from saved results")
    figures = "what the figures folder holds: svg (the default), pdf, png, tiff"
    add.many("--figure-formats", "NAME", figures, type=str.lower, choices=FIGURE_FORMATS)
    add.switch("--skip-bids-validator", "accepted as in other BIDS Apps; the validator never runs")
