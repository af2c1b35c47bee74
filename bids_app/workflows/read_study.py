"""Reads a folder into Python, by the stages that the command uses."""

import os
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bids_app.errors import UsageError, UserError, listed, unknown
from bids_app.evaluation.analysis import OPTION_NAMES
from bids_app.evaluation.arrays import in_python
from bids_app.evaluation.parts import as_tuple
from bids_app.evaluation.study import Study
from bids_app.outputs.dataset import check_destination
from bids_app.workflows.preflight import refuse_mixed_tasks
from bids_app.workflows.settings import DEFAULTS, Settings
from bids_app.workflows.stages.assemble import assemble_study
from bids_app.workflows.stages.describe import describe_regions
from bids_app.workflows.stages.extract import extract
from bids_app.workflows.stages.find import Inventory, find
from bids_app.workflows.stages.limits import keep_usable
from bids_app.workflows.stages.plan import plan
from bids_app.workflows.training import Training

if TYPE_CHECKING:
    from bids import BIDSLayout

# Giving one of these asks for labels, so that a lack of them is an error.
_ASK_FOR_LABELS = {
    *("labels", "sheet", "label_pattern", "target"),
    *("classes", "positive_class", "regress"),
}
_LISTS = (
    *("participant_label", "session_id", "task_id", "atlas", "denoise"),
    *("classes", "na_values", "include", "sheet"),
)
_COLUMN_LISTS = ("covariates", "match", "subgroups", "clinical_predictors")


def read_study(
    folder: "str | PathLike[str] | BIDSLayout",
    *,
    output_dir: str | PathLike[str] | None = None,
    model: str | PathLike[str] | None = None,
    n_jobs: int | None = -1,
    **options: Any,
) -> Study:
    """What the `group` level would analyse: series, labels, regions and exclusions.

    Parameters
    ----------
    folder : path or bids.BIDSLayout
        Any input that the command reads. Of a layout with one derivative dataset, that dataset is
        read; and only the scans that the layout has indexed.
    output_dir : path, optional
        Where to keep the series, as the `participant` level does, and to reuse them from. By
        default nothing is written.
    model : path, optional
        A saved model. The scans are then read as the `predict` level would read them for it.
    n_jobs : int or None
        Cores to use: all by default.
    **options
        The command's options, with underscores: `atlas="Schaefer200"`, `labels="table.csv"`,
        `target="diagnosis"`. Scans need no labels, unless an option asks for them.

    Examples
    --------
    >>> from bids_app.cli.simulate import main as simulate
    >>> _ = simulate(["demo", "--participants", "4"])
    Simulated 4 people...
    >>> read_study("demo", atlas="AAL90")
    Study of 4 samples in AAL90 (90 regions); 0 scans left out
    """
    with in_python(n_jobs):
        settings = _settings(folder, output_dir, options)
        if output_dir is not None:
            check_destination(settings.output_dir, settings.input_dir)
        if model is None:
            inventory = _find(settings)
            refuse_mixed_tasks(settings, inventory)
            plans = plan(inventory, settings.extraction)
        else:
            training = Training.load(settings.adopting({"model": Path(model).expanduser()}))
            settings = training.settle(settings)
            plans = training.plan(training.find(settings), settings)
        series = extract(plans, save=output_dir is not None, copy=False)
        if output_dir is not None:
            describe_regions(series)
        return assemble_study(keep_usable(series, settings.exclusion), settings)


def _find(settings: Settings) -> Inventory:
    """With labels as for an analysis, if the folder has them."""
    try:
        return find(settings.source, settings.labels)
    except UserError:
        if settings.typed & _ASK_FOR_LABELS:
            raise
    # `evaluate` reads the labels again, and will then say what is wrong with them.
    return find(settings.source, settings.labels, need_target=False)


def _settings(
    folder: Any, output_dir: str | PathLike[str] | None, given: Mapping[str, object]
) -> Settings:
    options = {OPTION_NAMES.get(name, name): value for name, value in given.items()}
    for name in options.keys() - DEFAULTS.options().keys():
        raise unknown("option", name, DEFAULTS.options())
    options = {name: _as_typed(name, value) for name, value in options.items() if value is not None}
    typed = frozenset(options)
    indexed: frozenset[Path] = frozenset()
    if not isinstance(folder, str | PathLike):
        dataset = _dataset_of(folder)
        raw_labels = Path(folder.root, "participants.tsv")
        if not Path(dataset.root, "participants.tsv").exists() and raw_labels.exists():
            options.setdefault("labels", str(raw_labels))
        folder = Path(dataset.root).resolve()
        indexed = frozenset(folder / Path(file).relative_to(dataset.root) for file in dataset.files)
    settings = Settings(
        Path(folder).expanduser().resolve(),
        Path(output_dir).expanduser().resolve() if output_dir is not None else Path(os.devnull),
        "group",
    )
    return replace(settings.adopting(options), typed=typed, indexed=indexed)


def _as_typed(name: str, value: Any) -> object:
    """The value in the form that the command's parser gives it."""
    if name in (*_LISTS, *_COLUMN_LISTS):
        return tuple(map(str, as_tuple(value)))
    if name == "labels" and not isinstance(value, str | PathLike):
        raise UsageError(
            "read_study takes the path of a labels table. To use a DataFrame, join it to "
            "study.labels and give that to evaluate, with study.series.",
            option="labels",
        )
    if name == "labels" and value != "folders":
        return str(Path(value).expanduser().absolute())
    return str(value) if name == "positive_class" else value


def _dataset_of(layout: Any) -> Any:
    """The one dataset of a pybids layout that holds preprocessed scans."""
    if not (hasattr(layout, "root") and hasattr(layout, "derivatives")):
        raise UsageError(f"read_study takes a folder or a BIDSLayout, not {type(layout).__name__}.")
    derivatives = dict(layout.derivatives)
    if len(derivatives) > 1:
        raise UsageError(
            f"The layout has several derivative datasets: {listed(derivatives)}. Give one, as in "
            f"layout.derivatives[{next(iter(derivatives))!r}]."
        )
    return next(iter(derivatives.values()), layout)
