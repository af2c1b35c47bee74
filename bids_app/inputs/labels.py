"""Joins scans to their target, site, motion and covariates, and says who is left out and why."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bids_app.errors import DataError, UsageError
from bids_app.formats.conditions import Condition
from bids_app.formats.tables import fold
from bids_app.inputs import label_source
from bids_app.inputs.classes import order_classes
from bids_app.inputs.found import Found
from bids_app.inputs.label_sheet import Sheet
from bids_app.inputs.options import LabelOptions
from bids_app.records.columns import OWN
from bids_app.records.scan import Scan


@dataclass(frozen=True, eq=False)
class Labels:
    # A row for each of `scans`: file, participant_id, session_id, task, source_id (the ID as the
    # user spelt it) and site; where known mean_fd and group_id; then target and the covariates.
    # Classes and text covariates are categorical. Last come the columns that other options name.
    table: pd.DataFrame
    scans: tuple[Scan, ...]
    classes: tuple[str, ...]  # the positive one last
    positive_class: str | None
    exclusions: (
        pd.DataFrame
    )  # file, participant_id, reason, not_chosen (else it lacks a label), true
    source: str
    notices: tuple[str, ...]
    site_column: str | None = None
    likely_site_columns: tuple[str, ...] = ()
    one_person_per_file: bool = False  # assumed, since nothing tied any files together
    motion_column: str | None = None
    group_column: str | None = None
    sheet: Sheet | None = field(default=None, repr=False)

    @property
    def limited_motion(self) -> dict[Scan, float]:
        """The table's mean framewise displacement, if --max-mean-fd is to be held against it."""
        figures = self.table["mean_fd"] if self.sheet and self.sheet.motion_is_limited else ()
        return {scan: fd for scan, fd in zip(self.scans, figures, strict=False) if pd.notna(fd)}

    def column(self, name: str, option: str) -> "pd.Series[Any]":
        """The user's column that `option` names, in any case, with a value for each of `scans`.

        It holds floats or categories, with NaN where a value is missing, and is named as in the
        table. A name that is not there is refused, with those that are.
        """
        assert self.sheet
        values = self.sheet.typed_column(name, option)
        place = {scan: row for row, scan in enumerate(self.sheet.found.scans)}
        return values.iloc[[place[scan] for scan in self.scans]].set_axis(self.table.index)


def read_labels(found: Found, options: LabelOptions, *, need_target: bool = True) -> Labels:
    """The labels of the scans found. Without `need_target`, nobody has to have a target or site."""
    _check(options, need_target)
    sheet = Sheet(found, options)
    target, source = sheet.target() if need_target else (None, str(sheet.path or ""))
    site_column, motion_column = sheet.site(required=need_target), sheet.motion()
    group_column = sheet.groups()
    if need_target and group_column and fold(options.target) in (fold(group_column), "groupid"):
        raise UsageError(
            f"'{options.target}' cannot be the target while '{group_column}' holds the groups that "
            "are never split. Rename it, or choose another --group-column."
        )
    conditions = [Condition.parse(text) for text in options.include]
    sheet.include(conditions)
    own = _own_columns(sheet, conditions) if need_target else {}
    if target is not None:
        sheet.set_target(target, source)
    else:
        sheet.add_any_target()
    for name in options.covariates:
        sheet.add_covariate(name)

    everyone = pd.DataFrame(sheet.values | own)
    kept = [index for index in everyone.index if index not in sheet.reasons]
    if not kept:
        raise DataError(
            f"No scan has all the labels needed. {everyone.file[0]}: {sheet.reasons[0]}"
        )
    table = everyone.loc[kept].reset_index(drop=True)
    split_by = (
        OWN + Condition.parse(options.test_set, "--test-set").column if options.test_set else ""
    )
    _check_runs_agree(table.drop(columns=[name for name in own if name != split_by]))
    for column in table.select_dtypes("category").columns:
        table[column] = table[column].cat.remove_unused_categories()
    classes: tuple[str, ...] = ()
    positive = None
    if need_target and not options.numeric:
        classes, positive = order_classes(list(table.target), options.positive_class, source)
        table["target"] = pd.Categorical(table["target"], classes)
        if positive and len(classes) > 2:
            sheet.notices.append(
                f"With {len(classes)} classes, measures of a class are averaged over them all. "
                f"--positive-class only lists {positive} last; its own figures are in classes.tsv."
            )
    exclusions = everyone.loc[sorted(sheet.reasons), ["file", "participant_id"]]
    exclusions["reason"] = [sheet.reasons[index] for index in exclusions.index]
    exclusions["not_chosen"] = exclusions.index.isin(sheet.not_chosen)
    exclusions["true"] = everyone.reindex(exclusions.index).get("target")

    scans = tuple(found.scans[index] for index in kept)
    assumed = need_target and sheet.took_files_for_people(scans)
    likely = () if site_column or not need_target else sheet.likely_sites()
    return Labels(
        table,
        scans,
        classes,
        positive,
        exclusions.reset_index(drop=True),
        source,
        tuple(sheet.notices),
        site_column,
        likely,
        assumed,
        motion_column,
        group_column,
        sheet,
    )


def _own_columns(sheet: Sheet, conditions: list[Condition]) -> dict[str, Collection[object]]:
    """Those that options name, but for motion: a scan's own figure joins the labels later."""
    options = sheet.options
    split = [Condition.parse(options.test_set, "--test-set")] if options.test_set else []
    named = {each.column: each.option for each in (*conditions, *split)}
    named |= dict.fromkeys(options.subgroups, "--subgroups")
    named |= dict.fromkeys(options.clinical_predictors, "--clinical-predictors")
    return {
        OWN + name: sheet.typed_column(name, option)
        for name, option in named.items()
        if fold(name) != "meanfd"
    }


def _check(options: LabelOptions, need_target: bool) -> None:
    if options.label_pattern and options.labels == label_source.FOLDERS:
        raise UsageError("--labels folders and --label-pattern both give the classes. Use one.")
    if options.numeric and (options.classes or options.positive_class):
        raise UsageError("--classes and --positive-class do not apply with --regress.")
    if need_target and options.target == "site" and fold(options.site_column or "site") != "site":
        raise UsageError("The target cannot be called 'site' beside --site-column. Rename it.")
    for name in options.covariates:
        if need_target and fold(name) == fold(options.target):
            raise UsageError(f"'{name}' is the target, so it cannot be a covariate too.")
        if name in ("file", "participant_id", "source_id", "group_id", "target") or (
            name == "site" and fold(options.site_column or name) != name
        ):
            raise UsageError(f"A covariate cannot be called '{name}' here. Rename its column.")


def _check_runs_agree(table: pd.DataFrame) -> None:
    """A sample's runs are joined into one network, which can have but one label."""
    sample = ["participant_id", "session_id", "task"]
    for column in table.columns.difference([*sample, "file", "source_id", "mean_fd"]):
        distinct = table.drop_duplicates([*sample, column])
        clashes = distinct[distinct.duplicated(sample, keep=False)].sort_values(sample)
        if len(clashes):
            files, values = list(clashes.file), list(clashes[column])
            raise DataError(
                f"{files[0]} and {files[1]} are runs of one session and task, but their "
                f"{column.removeprefix(OWN)} differs: '{values[0]}' and '{values[1]}'. "
                "Correct it, or give each its own session_id."
            )
