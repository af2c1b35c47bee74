"""An analysis as the report sees it: its tables, and the facts that several sections share."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bids_app.records.provenance import Provenance
from bids_app.records.results import MatchingSummary, MethodSummary, Results
from bids_app.report.names import Names
from bids_app.report.page import Absent, Block, Cell, Panel, Switched
from bids_app.report.rows import (
    ADAPTED,
    CLINICAL,
    COMBINED,
    has_clinical,
    is_baseline,
    with_clinical,
)
from bids_app.report.words import (
    METRICS,
    NOT_KNOWN,
    class_name,
    counted,
    listed,
    p_is,
    plain,
    settings,
    value_of,
)

SIGNIFICANT = 0.05
MOST_SPECIFICATIONS_DRAWN = 4  # with figures of their own: those that weigh most in the ensemble


class Findings:
    def __init__(
        self, results: Results, about: Provenance, pages: Mapping[str, str] | None = None
    ) -> None:
        self.about = about
        self.names = Names(about.get("labels", {}))
        self.target_column = results.summary["target"]  # as the labels table has it
        self.class_codes = [str(code) for code in results.summary.get("classes", [])]
        self.results = self.names.applied_to(results)
        self.summary = self.results.summary
        self.pages = pages or {}
        self.target = str(self.summary["target"])
        self.regress = self.summary["regress"]
        self.is_external = "external" in self.summary
        self.classes = [str(name) for name in self.summary.get("classes", [])]
        self.called = [class_name(name) for name in self.classes]  # in a sentence
        self.headline = self.summary["headline"]
        self.metric = METRICS[self.headline]
        self.chance = self.summary["chance"]
        self.scores = self.results.metrics.set_index("method")
        rows: list[str] = sorted(self.scores.index, key=lambda name: name != self.lead)
        self.methods = [name for name in rows if not (is_baseline(name) or has_clinical(name))]
        self.with_clinical = [name for name in rows if has_clinical(name)]
        self.network_methods = [name for name in rows if name in self.summary["methods"]]
        matching = self.summary.get("matching", MatchingSummary(on=[], pooled_rows=[]))
        self.matched_on = matching["on"]
        self.pooled_baselines = matching["pooled_rows"]  # not comparable with the matched rows
        self.baselines = [
            name
            for name in rows
            if is_baseline(name)
            and name not in self.pooled_baselines
            and np.isfinite(self.score(name)[0])
        ]
        self.confounds = [name for name in self.baselines if name != CLINICAL]

    @cached_property
    def lead(self) -> str:
        """The row that answers the question. Never the top scorer: picking it would flatter."""
        return self.summary["reported"]

    @cached_property
    def drawn_methods(self) -> list[str]:
        """Those with figures of their own. A mere reference appears only where it is compared."""
        has_reference = self.lead in self.network_methods and not self.summary["combined"]
        if has_reference and not self.is_external:
            return [self.lead]
        if not self.has_several_versions:
            return self.methods
        weights = self.summary.get("ensemble_weights", {})
        lightest = sorted(weights, key=lambda name: -weights[name])[MOST_SPECIFICATIONS_DRAWN:]
        return [name for name in self.methods if name not in lightest]

    @cached_property
    def lacks_a_class(self) -> bool:
        """As a validation's sample may."""
        return not self.regress and self.samples["true"].nunique() < len(self.classes)

    @cached_property
    def choices_of_best(self) -> "pd.Series[float]":
        """The share of training sets in which each method won."""
        rows = rows_of(self.results.robustness, "best")
        rows = rows.reindex(columns=["chosen_method", "frequency"])
        return rows.groupby("chosen_method")["frequency"].sum().sort_values(ascending=False)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """A row per sample: participant_id, site, true and mean_fd, each of a known type."""
        table = self.results.quality.reindex(columns=["participant_id", "site", "true", "mean_fd"])
        return self.in_order(table).assign(
            site=table["site"].map(plain), mean_fd=table["mean_fd"].astype(float)
        )

    def in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        """With `true` as numbers, or as categories in the order of the classes."""
        if self.regress:
            return table.astype({"true": float})
        return table.assign(true=pd.Categorical(table["true"].map(plain), self.classes))

    @cached_property
    def left_out(self) -> pd.DataFrame:
        """Every scan that was found and not analysed."""
        table = self.results.exclusions.reindex(
            columns=["file", "participant_id", "true", "reason", "kind"]
        )
        table = table.map(plain).astype(str)
        return table[table["file"] != NOT_KNOWN]

    @cached_property
    def excluded(self) -> pd.DataFrame:
        """Those of them that were wanted: not left out by `--include` or `--classes`."""
        # A validation wants only the people who belong to one of the model's classes.
        unwanted = ["not_chosen", "unlabelled"] if self.is_external else ["not_chosen"]
        return self.left_out[~self.left_out["kind"].isin(unwanted)]

    def people(self, name: str | None = None) -> tuple[int, int]:
        """How many were analysed, and how many wanted people lost every scan; of a class or all."""
        kept = people_in(self.samples, name)
        return len(kept), len(people_in(self.excluded, name) - kept)

    @cached_property
    def screened(self) -> bool:
        """Whether repeat scans and relatives were looked for, as 0.1.0 did not."""
        return "unit" in self.results.predictions and not self.summary["as_published"]

    @cached_property
    def sample_size(self) -> str:
        """For a sentence. Files that turn out to be related are not called participants."""
        scans, people = self.summary["n_samples"], self.summary["n_participants"]
        where = f" from {len(self.sites)} sites" * (len(self.sites) > 1)
        if scans != people:
            return f"{scans:,} scans of {counted(people, 'participant')}{where}"
        return counted(scans, "scan" if self.files_may_share_people else "participant") + where

    @property
    def files_may_share_people(self) -> bool:
        is_assumed = self.about.get("labels", {}).get("one_person_per_file", False)
        return is_assumed and "groups" in self.summary

    def participant(self, name: object) -> Cell:
        return Cell(plain(name), link=self.pages.get(plain(name), ""))

    @cached_property
    def sites(self) -> list[str]:
        return sorted(set(self.samples["site"]))

    def regions(self, method: str) -> pd.DataFrame:
        table = self.results.regions
        if not self.has_several_atlases:
            return table
        return table[table["atlas"] == self.details(method)["atlas"]].reset_index(drop=True)

    @cached_property
    def has_several_atlases(self) -> bool:
        return len({method.get("atlas") for method in self.summary["methods"].values()}) > 1

    @property
    def has_several_versions(self) -> bool:
        """Whether the series came in several atlases or denoisings."""
        return self.has_several_atlases or "denoisings" in self.summary

    def score(self, method: str, metric: str = "") -> tuple[float, float, float]:
        """A metric, the headline unless named, and the ends of its interval; NaN if unknown."""
        if method not in self.scores.index:
            return np.nan, np.nan, np.nan
        name, row = metric or self.headline, self.row(method)
        return value_of(row, name), value_of(row, f"{name}_low"), value_of(row, f"{name}_high")

    def row(self, method: str) -> "pd.Series[Any]":
        return self.scores.iloc[list(self.scores.index).index(method)]

    def stated(self, method: str) -> str:
        """The headline score and its interval, for a sentence."""
        return self.metric.stated(*self.score(method))

    def beats_chance(self, method: str) -> bool:
        return self.score(method)[1] > self.chance

    def added_value(self, method: str) -> str:
        """In sentences, what the method's connectivity adds to the clinical predictors."""
        both, table = with_clinical(method), self.results.comparisons
        if (tests := table[(table["method"] == both) & (table["other"] == CLINICAL)]).empty:
            return ""
        test, written = tests.iloc[0], self.metric.written
        change, low, high = (self.metric.difference(test[n]) for n in ("difference", "low", "high"))
        p = self.deciding_p(test)
        kind = "" if self.is_planned(test) else "adjusted "
        verdict = "a significant gain" if test["difference"] > 0 else "a significant loss"
        return (
            f"The clinical predictors ({listed(self.summary.get('clinical_predictors', []))}) "
            f"scored {written(self.score(CLINICAL)[0])} alone, and {written(self.score(both)[0])} "
            f"with connectivity added. The difference is {change}"
            f"{' percentage points' * self.metric.percent} (95% CI {low} to {high}; "
            f"{kind}{p_is(p)}), which is {verdict if p <= SIGNIFICANT else 'not significant'}."
        )

    def is_planned(self, comparison: "pd.Series[Any]") -> bool:
        """Whether it is the test of the reported model's added value, and so not one of several."""
        return (comparison["method"], comparison["other"]) == (with_clinical(self.lead), CLINICAL)

    def deciding_p(self, comparison: "pd.Series[Any]") -> float:
        return value_of(comparison, "p_value" if self.is_planned(comparison) else "p_holm")

    def details(self, method: str) -> MethodSummary:
        return self.summary["methods"][method]

    def title(self, method: str) -> str:
        if method in COMBINED:
            return COMBINED[method]
        if self.is_external:
            return "the adapted model" if method.endswith(ADAPTED) else "the saved model"
        details = self.details(method)
        choices = []
        if self.has_several_atlases:
            choices.append(f"the {details['atlas']} atlas")
        denoisings = {each.get("denoising") for each in self.summary["methods"].values()}
        if len(denoisings) > 1 and "denoising" in details:
            choices.append(f"{details['denoising']} denoising")
        return f"{details['title']} with {listed(choices)}" if choices else details["title"]

    def selects_features(self, method: str) -> bool:
        """Without a selector, folds can still differ in the features that they could not use."""
        details = self.details(method)
        return details["select"] != ["none"] or "cpm" in details["classifier"]

    def searched(self, method: str) -> list[str]:
        return self.details(method)["searched"]

    def final_parameters(self, method: str, prefix: str = "") -> str:
        """Those that were searched, as the model trained on everyone has them."""
        chosen = self.details(method)["chosen"]
        names = [name for name in self.searched(method) if name.startswith(prefix)]
        return settings({name: chosen[name] for name in names if name in chosen})

    def switched(
        self, build: Callable[["Findings", str], Sequence[Block]], lacking: str = ""
    ) -> Switched:
        """A panel for each drawn method. `lacking` is what only a network method has, if any."""
        blocks: dict[str, Sequence[Block]] = {}
        for name in self.drawn_methods:
            if lacking and name not in self.network_methods:
                why = f"Does not apply to {name}, which has no {lacking} of its own."
                blocks[name] = [Absent(why)]
            else:
                blocks[name] = build(self, name)
        filled = [name for name in blocks if not all(isinstance(b, Absent) for b in blocks[name])]
        if filled:
            instead = Absent(f"Choose {listed(filled, 'or', most=6)} above.")
            blocks |= {name: [*blocks[name], instead] for name in blocks if name not in filled}
        panels = [Panel(name, self.title(name), own) for name, own in blocks.items()]
        weights = self.summary.get("ensemble_weights", {})
        heaviest = sorted(weights, key=lambda name: -weights[name])
        wanted = [self.lead, *heaviest, *self.choices_of_best.index, *filled]
        return Switched(panels, next((name for name in wanted if name in filled), self.lead))


def people_in(table: pd.DataFrame, of_class: str | None = None) -> set[str]:
    rows = table if of_class is None else table[table["true"] == of_class]
    return set(rows["participant_id"])


def rows_of(table: pd.DataFrame, method: str) -> pd.DataFrame:
    """A table that does not apply may have no columns."""
    return table[table["method"] == method] if "method" in table else table
