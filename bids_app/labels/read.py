"""Gives each scan its target, site, motion and covariates, and says who is left out and why."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bids_app.errors import DataError, NothingSelected, UsageError, UserError, listed
from bids_app.formats.conditions import Condition
from bids_app.formats.tables import fold, same_value
from bids_app.labels import roles
from bids_app.labels.classes import name_classes, order_classes
from bids_app.labels.columns import ColumnReader, as_names, as_numbers
from bids_app.labels.families import group_ids
from bids_app.labels.missing import may_be_missing
from bids_app.labels.options import LabelOptions
from bids_app.labels.source import LabelSource, Target
from bids_app.records.exclusions import Exclusion, exclusion_table
from bids_app.records.notice import Notice
from bids_app.records.provenance import LabelsRecord

ONE_PERSON_PER_FILE = "one_person_per_file"  # a kind of notice
MOST_NUMBERED_CATEGORIES = 20


@dataclass(frozen=True, eq=False)
class Labels:
    """The scans that have every label they need. The tables are indexed by the scans' rows."""

    # Our columns: the identity, `site` and `mean_fd`; where known, `group_id` and `target`.
    table: pd.DataFrame
    # The user's columns that options name, as floats or categories, under the names as typed.
    columns: pd.DataFrame
    classes: tuple[str, ...]  # none for a number; the positive one is last
    positive_class: str | None
    motion_is_limited: bool  # whether `max_mean_fd` applies to this measure of motion
    exclusions: pd.DataFrame
    notices: tuple[Notice, ...]
    record: LabelsRecord
    reader: ColumnReader = field(repr=False)  # for any other column


LabelReader = Callable[[LabelOptions, bool], Labels]  # the second argument is `need_target`


def read_labels(source: LabelSource, options: LabelOptions, need_target: bool) -> Labels:
    """Without `need_target`, as for a prediction, nobody has to have a target or a site."""
    _check_options(options, need_target)
    draft = _Draft(source, options)
    target = source.target(options.target) if need_target else None
    if target:
        draft.record["source"] = target.origin
        draft.excluded |= target.unlabelled
    draft.add_sites(required=need_target)
    draft.add_motion()
    draft.add_families(check_target=need_target)
    draft.apply_include()
    if target:
        draft.add_named_columns()
        draft.add_target(target)
    else:
        draft.add_any_target()
    draft.add_match_columns()
    for name in options.covariates:
        draft.add_covariate(name)
    return draft.finish(need_target)


def _check_options(options: LabelOptions, need_target: bool) -> None:
    if options.regress and (options.classes or options.positive_class):
        raise UsageError(
            "--classes and --positive-class do not apply with --regress.", option="regress"
        )
    for name in options.covariates:
        if need_target and fold(name) == fold(options.target):
            raise UsageError(
                f"'{name}' is the target, so it cannot be a covariate too.",
                option="covariates",
                column=name,
            )


def _may_number_categories(values: "pd.Series[Any]") -> bool:
    """Whether these are a few whole numbers that count from 0 or 1. Two fit alike either way."""
    if values.dtype != float:
        return False
    levels = set(values.dropna())
    is_few = 2 < len(levels) <= min(MOST_NUMBERED_CATEGORIES, values.count() / 2)
    return is_few and min(levels) in (0, 1) and all(level.is_integer() for level in levels)


class _Draft:
    """The labels as they are filled in, and the first reason to leave each scan out."""

    def __init__(self, source: LabelSource, options: LabelOptions) -> None:
        self.source = source
        self.options = options
        self.notices: list[Notice] = []
        self.reader = ColumnReader(source, options, self.notices.append)
        self.table = source.identity.copy()
        self.columns = pd.DataFrame(index=self.table.index)
        self.excluded: dict[int, Exclusion] = {}
        self.record: LabelsRecord = {"source": source.name}
        self.motion_is_limited = False

    def add_sites(self, *, required: bool) -> None:
        """Only a site column that the user named leaves out those who have no value in it."""
        named = self.options.site_column
        name = named or roles.find_site_column(self.source, self.options.target)
        cells = self.source.cells(name, "site_column") if name else self.source.implied_sites()
        sites = self.table["site"] = as_names(cells)
        if named and required:
            self._require(sites, named)
        if name and not named and name != "site":
            self.notices.append(Notice("site_column", f"Site is read from '{name}'.", name))
        if sites.isna().all():
            return
        self.record["site_column"] = name or "site"
        lacking = self.table[sites.isna()].drop(list(self.excluded), errors="ignore")
        if len(lacking):
            text = f"{len(lacking)} scan(s) have no site, and count as one more, 'n/a'."
            self.notices.append(Notice("no_site", text, name, tuple(lacking["participant_id"])))

    def add_motion(self) -> None:
        named = self.options.motion_column
        name = named or roles.find_motion_column(self.source)
        if not name:
            self.table["mean_fd"] = float("nan")
            return
        cells = [
            None if cell is None or may_be_missing(same_value(cell.text)) else cell
            for cell in self.source.cells(name, "motion_column")
        ]
        motion = as_numbers(cells)
        self.table["mean_fd"] = motion.where(motion > 0)  # no head is quite still
        self.record["motion_column"] = name
        self.motion_is_limited = bool(named) or roles.is_mean_fd(name)
        if not named:
            text = f"Head motion is read from '{name}', for scans that come without it."
            if not self.motion_is_limited:
                text += " Nobody is left out for it, unless you name it with --motion-column."
            self.notices.append(Notice("motion_column", text, name))

    def add_families(self, *, check_target: bool) -> None:
        """The groups of people that no split may divide."""
        name = self.options.group_column or roles.find_family_column(self.source)
        if not name:
            return
        if check_target and fold(name) == fold(self.options.target):
            raise UsageError(
                f"'{self.options.target}' cannot be the target while it holds the groups that are "
                "never split. Choose another --group-column.",
                option="group_column",
                column=name,
            )
        texts = [cell.text if cell else None for cell in self.source.cells(name, "group_column")]
        self.table["group_id"] = group_ids(name, texts, list(self.table["participant_id"]))
        self.record["group_column"] = name

    def apply_include(self) -> None:
        """Someone who is not wanted is listed as that, whatever else they lack."""
        conditions = [Condition.parse(text) for text in self.options.include]
        for condition in conditions:
            values = self._column(condition.column, "include", ignore_excluded=False)
            cells = [None if pd.isna(value) else value for value in values]
            met = condition.met_by(cells, self.source.all_values(condition.column))
            self._require(values, condition.column)
            reason = f"It does not meet --include '{condition.text}'."
            for row in (row for row, meets in enumerate(met) if meets is False):
                self._leave_unchosen(row, reason, f"Did not meet {condition.text}")
        unchosen = sum(each.kind == "not_chosen" for each in self.excluded.values())
        if conditions and unchosen == len(self.table):
            texts = " ".join(f"'{condition.text}'" for condition in conditions)
            raise NothingSelected(f"No scan meets --include {texts}.", option="include")

    def add_named_columns(self) -> None:
        """Those for Table 1, the test set, subgroups and the clinical model. They may have gaps."""
        options = self.options
        named = {Condition.parse(text).column: "include" for text in options.include}
        if options.test_set:
            named[Condition.parse(options.test_set, "--test-set").column] = "test_set"
        named |= dict.fromkeys(options.subgroups, "subgroups")
        named |= dict.fromkeys(options.clinical_predictors, "clinical_predictors")
        for name, option in named.items():
            if fold(name) != "meanfd":  # the cohort has that, and prefers each scan's own figure
                self.columns[name] = self._column(name, option)

    def add_match_columns(self) -> None:
        for name in self.options.match_columns:
            if fold(name) == fold(self.options.target):
                message = f"'{name}' is the target, so the classes cannot be matched on it."
                raise UsageError(message, option="match", column=name)
            if fold(name) != "meanfd":
                self.columns[name] = self._column(name, "match")

    def add_target(self, target: Target) -> None:
        name, options = self.options.target, self.options
        if options.regress:
            cells = self.reader.without_codes(target.cells, name, numeric=True)
            self.table["target"] = as_numbers(cells)
            self._require(self.table["target"], name)
            return
        texts = [cell.text for cell in target.cells if cell]
        if self.source.categories(name) and not options.classes:
            classes = {same_value(text): text for text in texts}  # declared, so none is a code
        else:
            classes = name_classes(texts, options.classes, f"'{name}' in {target.origin}")
        self.table["target"] = [
            classes.get(same_value(c.text)) if c else None for c in target.cells
        ]
        for row, cell in enumerate(target.cells):
            if cell is None or same_value(cell.text) in classes:
                continue
            if options.classes:
                reason = f"Its {name}, '{cell.text}', is not in --classes."
                self._leave_unchosen(row, reason, f"Class not studied: {cell.text}")
            else:
                reason = f"Its {name}, '{cell.text}', stands for missing."
                self.excluded.setdefault(row, Exclusion("unlabelled", reason, "No label"))

    def add_any_target(self) -> None:
        """The target as it is written, for whoever has one. Nobody is left out for lack of it."""
        name, numeric = self.options.target, self.options.regress
        try:
            cells = self.reader.without_codes(self.source.target(name).cells, name, numeric=numeric)
            texts = [cell.text if cell else None for cell in cells]
            self.table["target"] = as_numbers(cells) if numeric else texts
        except UserError as error:
            if error.kind == "doubtful_code":
                self.notices.append(Notice(error.kind, str(error), name))

    def add_covariate(self, name: str) -> None:
        if name == "mean_fd":  # the cohort has that, and prefers each scan's own figure
            if "motion_column" in self.record:
                self._require(self.table[name], name)
            return
        if name in ("session_id", "task"):  # categories, even if they are numbered
            self.columns[name] = self.table[name].astype("category")
        else:
            self.columns[name] = self._column(name, "covariates")
        self._require(self.columns[name], name)
        if _may_number_categories(self.columns[name]):
            text = (
                f"The covariate '{name}' is fitted as a straight line. If its numbers stand for "
                "categories, write them as names or, for sites, give --site-column."
            )
            self.notices.append(Notice("numbered_covariate", text, name))

    def finish(self, need_target: bool) -> Labels:
        exclusions = exclusion_table(self.table, self.excluded)
        table = self.table.drop(exclusions.index)
        if table.empty:
            first = exclusions.iloc[0]
            raise DataError(
                f"No scan has all the labels needed. {first['file']}: {first['reason']}",
                kind="no_labelled_scan",
            )
        classes: tuple[str, ...] = ()
        positive_class = None
        if need_target and not self.options.regress:
            classes, positive_class = self._order_classes(list(table["target"]))
        if need_target:
            self._note_what_is_unknown(list(table.index))
        self._record_names()
        return Labels(
            table=table,
            columns=self.columns.drop(exclusions.index),
            classes=classes,
            positive_class=positive_class,
            motion_is_limited=self.motion_is_limited,
            exclusions=exclusions,
            notices=tuple(dict.fromkeys(self.notices)),
            record=self.record,
            reader=self.reader,
        )

    def _record_names(self) -> None:
        """What the sidecar calls the columns that were used, and their values."""
        target = self.options.target
        used = [target, self.record.get("site_column", "site"), *self.columns]
        described = {name: self.source.described(name) for name in used}
        # A class that --classes names is no longer the value that may be spelt the same.
        for item in self.options.classes:
            name, is_named, _ = item.partition("=")
            if is_named:
                described[target].get("levels", {}).pop(same_value(name), None)
        # Columns must stay distinct, so a name that several share is of no use.
        titles = Counter(record.get("long_name", name) for name, record in described.items())
        for record in described.values():
            if titles[record.get("long_name", "")] > 1:
                del record["long_name"]
        if any(described.values()):
            self.record["columns"] = {name: record for name, record in described.items() if record}

    def _order_classes(self, targets: list[str]) -> tuple[tuple[str, ...], str | None]:
        options = self.options
        declared = self.source.categories(options.target)
        classes, positive = order_classes(
            targets, options.positive_class, self.record["source"], declared
        )
        if positive and len(classes) > 2:
            text = (
                f"With {len(classes)} classes, measures of a class are averaged over them all. "
                f"--positive-class only lists {positive} last; its own figures are in classes.tsv."
            )
            self.notices.append(Notice("positive_class", text))
        return classes, positive

    def _note_what_is_unknown(self, rows: list[int]) -> None:
        self.record["one_person_per_file"] = self.source.assumes_one_scan_each(rows)
        if self.record["one_person_per_file"]:
            text = (
                "Each scan was taken to be a different person's, unless names or networks suggest "
                "otherwise. A table with file, participant_id and session_id columns settles it."
            )
            self.notices.append(Notice(ONE_PERSON_PER_FILE, text))
        likely = [] if "site_column" in self.record else roles.likely_site_columns(self.source)
        self.record["likely_site_columns"] = likely
        if likely:
            text = f"Site is not checked. --site-column could name {listed(likely)}."
            self.notices.append(Notice("likely_site", text))

    def _column(self, name: str, option: str, *, ignore_excluded: bool = True) -> "pd.Series[Any]":
        """The user's column of this name or, if they have none, ours."""
        if name in self.table and not self.source.find(name):
            ours = self.table[name]
            return ours if ours.dtype == float else ours.astype("category")
        return self.reader.read(name, option, self.excluded if ignore_excluded else ())

    def _require(self, values: "pd.Series[Any]", name: str) -> None:
        for row in values.index[values.isna()]:
            if row not in self.excluded:
                self.excluded[row] = self.source.why_missing(row, name)

    def _leave_unchosen(self, row: int, reason: str, cause: str) -> None:
        if row not in self.excluded or self.excluded[row].kind != "not_chosen":
            self.excluded[row] = Exclusion("not_chosen", reason, cause)
