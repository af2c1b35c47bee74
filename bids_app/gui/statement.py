"""A study, or any of its options, in plain words."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from bids_app.errors import UserError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import ALL, MATRICES, SELECTORS
from bids_app.gui.choices import OF_ANY_SCANS, Choices
from bids_app.gui.fields import FIELDS
from bids_app.gui.form import FOLDERS, USUAL, Form
from bids_app.gui.preview import Preview
from bids_app.gui.rules import Rule
from bids_app.gui.words import CONFOUNDS, LAYOUTS, VALIDATIONS
from bids_app.inputs.label_source import FOLDERS as SUBFOLDERS
from bids_app.labels.read import Labels
from bids_app.networks.catalogue import METHODS
from bids_app.outputs.files import plain
from bids_app.report.words import capital, class_name, counted, listed, repeated

# Below these shares, a count of people gets a warning in place of a tick.
FEWEST_OF_FOUND, FEWEST_OF_WANTED = 0.5, 0.9
# The options that `study_in_words` has a line for.
STATED = (
    *(*FOLDERS, "model", "labels", "target", "regress", "include", "classes", "positive_class"),
    *("site_column", "covariates", "match", "method", "classifier", "select", "reference"),
    *("cv", "folds", "repeats", "test_set", "as_published"),
)

Line = tuple[str, str]  # a heading and its text


class Headcount(NamedTuple):
    found: int  # people
    wanted: int  # not left out on purpose
    kept: int
    by_class: dict[str, tuple[int, int]]  # people and scans
    losses: dict[str, int]  # scans, by cause

    @classmethod
    def of(cls, labels: Labels, found: int, usable: Collection[str] | None = None) -> Self:
        """`usable` are those who passed the quality checks, if these have been made."""
        table, exclusions = labels.table, labels.exclusions
        losses = {str(cause): n for cause, n in exclusions["cause"].value_counts().items()}
        unlabelled = exclusions[exclusions["kind"] != "not_chosen"]
        wanted = len({*table["participant_id"], *unlabelled["participant_id"]})
        if usable is not None:
            is_usable = table["participant_id"].isin(list(usable))
            if not is_usable.all():
                losses["Unreadable, or failed a quality check"] = int((~is_usable).sum())
            table = table[is_usable]
        by_class = {}
        for name in labels.classes:
            people = table["participant_id"][table["target"] == name]
            by_class[name] = people.nunique(), len(people)
        return cls(found, wanted, table["participant_id"].nunique(), by_class, losses)

    @property
    def is_doubtful(self) -> bool:
        return self.kept < max(FEWEST_OF_FOUND * self.found, FEWEST_OF_WANTED * self.wanted)


def option_in_words(name: str, texts: Sequence[str]) -> str:
    field = FIELDS[name]
    if field.kind == "switch":
        return field.title
    if field.kind == "rules":
        return f"{field.title}: {_conditions(name, texts)}"
    if name == "method":
        return f"{field.title}: {methods_in_words(texts)}"
    if name == "cv":
        return VALIDATIONS.get(texts[0], texts)[0]
    if name == "classes":
        texts = ["{} ({})".format(*text.split("=", 1)) if "=" in text else text for text in texts]
    if field.browse:  # a table's folder tells one participants.tsv from another
        texts = [str(Path(*Path(text).parts[-2:])) for text in texts]
    return f"{field.title}: {listed(texts, most=8)} {field.unit.removeprefix('0 to 1')}".strip()


def methods_in_words(names: Sequence[str]) -> str:
    titles = {name: method.title for name, method in METHODS.items()}
    titles |= {ALL: "every method", MATRICES: "the networks as supplied"}
    return capital(listed((titles.get(name, name) for name in dict.fromkeys(names)), most=4))


def changed_options(settings: Mapping[str, object], level: str = "group") -> dict[str, str]:
    """Of stored settings, those that are not the defaults. The list of results has the others."""
    usual = plain(USUAL)
    changed = {name: value for name, value in settings.items() if value != usual.get(name)}
    values = Form.of_options(changed, level).values
    return {
        name: option_in_words(name, texts)
        for name, texts in values.items()
        if name not in ("input_dir", "method")
    }


def choices_in_words(choices: Choices) -> list[str]:
    """Those that may not suit other scans."""
    names = [name for name in choices.values if name not in OF_ANY_SCANS]
    said = [option_in_words(name, choices[name]) for name in names]
    for name, rules in choices.rules.items():
        said += [f"{FIELDS[name].title}: {rule.in_words}" for rule in rules if rule.is_on]
    if choices.groups:
        said.append("The groups that you named or chose")
    return said


def study_in_words(form: Form, seen: Preview, count: Headcount) -> list[Line]:
    assert seen.found and seen.labels
    scans = counted(len(seen.found.scans), "scan")
    kind = LAYOUTS.get(seen.found.layout, seen.found.layout)
    lines = [("Scans", f"{scans} ({kind}) in {form.one('input_dir')}"), _table(form, seen)]
    included = _conditions("include", form["include"])
    lines.append(("Included", f"Those whose {included}" if included else "Everyone"))
    if seen.training:
        lines += _prediction(form, seen, count)
    else:
        lines += _question(form, seen.target, seen.labels, count)
        analysis = form.settings().analysis
        lines += _method(analysis.for_networks() if seen.found.layout == MATRICES else analysis)
    others = [
        option_in_words(name, texts) for name, texts in form.values.items() if name not in STATED
    ]
    return [*lines, *([("Other choices", "; ".join(others))] if others else [])]


def _conditions(name: str, texts: Sequence[str]) -> str:
    try:
        return listed(Rule.parse(text, FIELDS[name].flag).in_words for text in texts)
    except UserError:  # as a stored analysis of another version may have it
        return listed(texts)


def _table(form: Form, seen: Preview) -> Line:
    if form["labels"] == [SUBFOLDERS]:
        return "Labels", "The names of the subfolders"
    if not seen.table_path:
        return "Labels", "From the scans' names" if seen.levels else "None"
    matched_by = f"matched by {seen.id_column}" if seen.id_column else "in the order of the files"
    return "Labels", f"{seen.table_path}, {matched_by}"


def _people(count: Headcount) -> Line:
    text = f"{count.kept:,} of {count.found:,}"
    if count.losses:
        causes = (f"{cause} ({counted(n, 'scan')})" for cause, n in count.losses.items())
        text += f". Left out: {'; '.join(causes)}"
    return "People", text


def _question(form: Form, target: str, labels: Labels, count: Headcount) -> Iterator[Line]:
    yield _people(count)
    if labels.classes:
        sizes = [
            f"{class_name(name)} ({counted(people, 'person', 'people')}"
            + (")" if people == scans else f", {scans:,} scans)")
            for name, (people, scans) in reversed(count.by_class.items())
        ]
        yield "Groups", f"{listed(sizes)}, by {target}"
        if len(labels.classes) == 2:
            yield (
                "Group to detect",
                f"{class_name(labels.positive_class)}: sensitivity refers to it",
            )
    else:
        yield "Number to predict", target
    n_sites = labels.table["site"].nunique()
    yield "Sites", f"{n_sites:,}, by {labels.record['site_column']}" if n_sites else "Not known"
    yield "Covariates", listed(form["covariates"]) or "None"


def _method(analysis: Analysis) -> Iterator[Line]:
    confounds = listed(CONFOUNDS.get(name, name) for name in analysis.confounds)
    yield "Matching", f"On {confounds}, as far as they are known" if confounds else "None"
    methods = analysis.run_methods if analysis.combines_methods else analysis.run_methods[-1:]
    joined = ", joined in an ensemble" if analysis.combines_methods else ""
    yield "Networks", methods_in_words(methods) + joined
    model = listed((entry.title for entry in analysis.classifiers.values()), "or")
    selectors = [SELECTORS[name] for name in analysis.selectors_of(methods[-1])]
    if chains := [listed(step.title for step in chain) for chain in selectors if chain]:
        model += f", on features selected by {listed(chains, 'or')}"
    yield "Model", capital(model)
    validation = VALIDATIONS[analysis.validation][0]
    if analysis.test_set:
        validation += f": those whose {_conditions('test_set', [analysis.test_set])}"
    elif analysis.validation == "kfold":
        validation = f"{analysis.folds or 'Up to 10'}-fold cross-validation"
        validation += repeated(analysis.repeats) if analysis.repeats else ", repeated as needed"
    yield "Validation", validation + (", as published" if analysis.as_published else "")


def _prediction(form: Form, seen: Preview, count: Headcount) -> Iterator[Line]:
    assert seen.training and seen.labels
    model, table = seen.training.model, seen.labels.table
    yield _people(count)
    answer = listed(map(class_name, model.classes), "or") if model.classes else model.target
    yield "Model", f"{seen.training.folder}, which predicts {answer}"
    labelled = table.reindex(columns=["target"])["target"].dropna()
    if labelled.empty:
        yield "Scoring", "None, since no one's true value is given"
    elif model.classes:
        sizes = (
            f"{class_name(name)} ({counted(n, 'scan')})"
            for name, n in labelled.value_counts().items()
        )
        yield "Scoring", f"Against {seen.target}: {listed(sizes)}"
    else:
        yield "Scoring", f"Against {seen.target}, in {counted(len(labelled), 'scan')}"
    adapting = "Already adapted" if model.adaptations else "None: the model is applied as it is"
    if form["reference"]:
        people = counted(seen.n_reference, "person", "people")
        adapting = f"From the {people} whose {_conditions('reference', form['reference'])}"
    yield "Adapting", adapting
