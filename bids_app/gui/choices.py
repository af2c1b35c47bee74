"""What the user has chosen. The command is derived from it, and no choice ever erases another.

A choice that does not apply for now, such as a covariate that has become the target, is left out of
the command and comes back when it applies again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from bids_app.errors import UserError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import ALL, TEST_SET
from bids_app.formats.tables import fold
from bids_app.gui.fields import FIELDS, GRIDS, ON, names_in, tidied
from bids_app.gui.form import USUAL, Form
from bids_app.gui.groups import Groups, Level
from bids_app.gui.rules import Rule

NO_MATCHING = "none"
# Lists of columns, in which the target cannot be.
BESIDE_THE_TARGET = ("covariates", "match", "subgroups", "clinical_predictors")
# The page ticks their defaults, which follow other choices.
TICKED_BY_DEFAULT = ("method", "cv", "match")
OF_ANY_SCANS = ("input_dir", "output_dir", "model", *names_in(["Running"]))


@dataclass(frozen=True)
class Choices:
    level: str = "group"
    values: Mapping[str, list[str]] = field(default_factory=dict)  # by field; none is empty
    rules: Mapping[str, list[Rule]] = field(default_factory=dict)  # by field
    groups: Mapping[str, Groups] = field(default_factory=dict)  # by `target_key`
    # In the order in which they were first ticked, so that ticking one again restores the list.
    ever_ticked: Mapping[str, list[str]] = field(default_factory=dict)
    made_for: str = ""  # the folder of scans

    @classmethod
    def of(cls, form: Form) -> Self:
        """Choices that give this command."""
        values = dict(form.values)
        groups = Groups(
            loaded=form["classes"],
            positives=form["positive_class"],
            is_number=bool(form["regress"]),
        )
        rules = {
            name: [Rule.parse(text, FIELDS[name].flag) for text in values.pop(name)]
            for name in form.values
            if FIELDS[name].kind == "rules"
        }
        values |= {"classes": [], "positive_class": [], "regress": []}
        if rules.get("test_set"):  # beside it, --cv is only the default of --inner-cv
            values |= {"cv": [TEST_SET], "inner_cv": form["inner_cv"] or form["cv"]}
        elif form["as_published"] and not form["cv"]:
            values["cv"] = [str(USUAL["cv"])]
        values = {name: texts for name, texts in values.items() if texts}
        choices = cls(form.level, values, rules, made_for=form.one("input_dir"))
        if not any(groups.options(()).values()):
            return choices
        return replace(choices, groups={choices.target_key: groups})

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """The reverse of `dataclasses.asdict`."""
        return cls(
            stored["level"],
            {name: texts for name, texts in stored["values"].items() if name in FIELDS},
            {name: [Rule(**rule) for rule in rules] for name, rules in stored["rules"].items()},
            {target: Groups(**groups) for target, groups in stored["groups"].items()},
            stored["ever_ticked"],
            stored["made_for"],
        )

    def __getitem__(self, name: str) -> list[str]:
        """As the page shows it."""
        if name == "regress":
            return ON if self.groups_of_target.is_number else []
        return self.values.get(name) or self._ticked_by_default(name)

    def one(self, name: str) -> str:
        return "".join(self[name][:1])

    @property
    def target_key(self) -> str:
        return fold(self.one("target") or str(USUAL["target"]))

    @property
    def groups_of_target(self) -> Groups:
        return self.groups.get(self.target_key, Groups())

    @property
    def are_for_other_scans(self) -> bool:
        """Then the user must say whether they still hold."""
        return self._describe_a_study and self.made_for not in ("", self.one("input_dir"))

    def is_target(self, column: str) -> bool:
        return fold(column) == self.target_key

    def changed(self, changes: Mapping[str, Sequence[str]]) -> Self:
        values, ever_ticked = dict(self.values), dict(self.ever_ticked)
        for name in changes.keys() & FIELDS.keys() - {"regress"}:
            texts = tidied(FIELDS[name], changes[name])
            if FIELDS[name].is_ticked:
                order = ever_ticked[name] = list(dict.fromkeys([*self.offered(name), *texts]))
                texts = [text for text in order if text in texts]
            if name == "match" and changes[name]:  # the page always sends NO_MATCHING too
                texts = [text for text in texts if text != NO_MATCHING] or [NO_MATCHING]
            values[name] = [] if {*texts} == {*self._ticked_by_default(name)} else texts
        values = {name: texts for name, texts in values.items() if texts}
        changed = self._with(values=values, ever_ticked=ever_ticked)
        if "regress" not in changes:
            return changed
        # It is said of one column, and must not turn the next one's codes into a number.
        groups = replace(changed.groups_of_target, is_number=any(changes["regress"]))
        return changed.with_groups(changed.target_key, groups)

    def offered(self, name: str) -> list[str]:
        """All that is or was ticked in a list, such as an atlas of the user's own."""
        return list(dict.fromkeys([*self.ever_ticked.get(name, ()), *self[name]]))

    def rules_in_force(self, name: str) -> list[Rule]:
        if name == "test_set" and self["cv"] != [TEST_SET]:
            return []
        return [rule for rule in self.rules.get(name, ()) if rule.is_on]

    def with_rule(self, name: str, place: int, rule: Rule | None) -> Self:
        """Replace or remove the rule at this place. One past the last is added."""
        rules = list(self.rules.get(name, ()))
        rules[place : place + 1] = [rule] if rule else []
        return self._with(rules={**self.rules, name: rules})

    def with_groups(self, target_key: str, groups: Groups) -> Self:
        return self._with(groups={**self.groups, target_key: groups})

    def confirmed(self) -> Self:
        return replace(self, made_for=self.one("input_dir"))

    def form(self, levels: Sequence[Level] = (), results_folder: str = "") -> Form:
        """`levels` are the target's in the table at hand. `results_folder` is the default one."""
        values = {"output_dir": [results_folder] if results_folder else [], **self.values}
        for name in self.rules:
            values[name] = [
                rule.condition for rule in self.rules_in_force(name) if rule.is_complete
            ]
        values |= self.groups_of_target.options(levels)
        for name in BESIDE_THE_TARGET:
            values[name] = [text for text in values.get(name, ()) if not self.is_target(text)]
        for name in names_in([GRIDS]):
            if not {name.partition(".")[0], ALL} & {*self["method"]}:
                values[name] = []
        if self.level == "group":
            values |= self._without_defaults(values) | self._validation()
        return Form({name: texts for name, texts in values.items() if texts}, self.level)

    def gaps(self, levels: Sequence[Level]) -> Iterator[UserError]:
        """Choices that are half made, which the command would leave out without a word."""
        for name in self.rules:
            for rule in self.rules_in_force(name):
                if not rule.is_complete:
                    text = f"Finish the condition on {rule.column}, or remove it."
                    yield UserError(text, option=name)
        if self["cv"] == [TEST_SET] and not self.rules_in_force("test_set"):
            yield UserError("Say who is in the test set.", option="test_set")
        rows = [] if self["regress"] else self.groups_of_target.rows(levels)
        if self.level == "group" and rows and not any(row.is_kept for row in rows):
            yield UserError("Tick at least two groups.", option="classes")

    @property
    def _describe_a_study(self) -> bool:
        return bool(self.values.keys() - OF_ANY_SCANS or self.groups or any(self.rules.values()))

    def _with(self, **parts: Any) -> Self:
        changed = replace(self, **parts)
        return changed if self._describe_a_study and self.made_for else changed.confirmed()

    def _ticked_by_default(self, name: str) -> list[str]:
        if name not in TICKED_BY_DEFAULT:
            return []
        is_published = bool(self["as_published"])
        if name == "cv":
            return ["loo" if is_published else str(USUAL["cv"])]
        usual = Analysis(as_published=is_published)
        if name == "method":
            return usual.run_methods[-1:]
        if not usual.confounds:
            return [NO_MATCHING]
        return [*usual.confounds, *(c for c in self["covariates"] if not self.is_target(c))]

    def _without_defaults(self, values: Mapping[str, list[str]]) -> dict[str, list[str]]:
        return {
            name: []
            for name in ("method", "match")
            if {*values.get(name, ())} == {*self._ticked_by_default(name)}
        }

    def _validation(self) -> dict[str, list[str]]:
        kind = self.one("cv")
        values = {"cv": [] if kind in (USUAL["cv"], TEST_SET) else [kind]}
        if kind != "kfold":
            values["repeats"] = []
        if kind == "loo" and self["inner_cv"] in ([], ["loo"]):
            values["folds"] = []
        return values
