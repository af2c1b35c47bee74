"""A whole study in plain words, and what is doubtful about it."""

from collections.abc import Iterator

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import MATRICES, SELECTORS
from bids_app.formats.tables import same_value
from bids_app.gui.form import FOLDERS, Form
from bids_app.gui.headcount import Headcount
from bids_app.gui.phrases import conditions_in_words, methods_in_words, option_in_words
from bids_app.gui.preview import Preview
from bids_app.gui.words import CONFOUNDS, LAYOUTS, VALIDATIONS
from bids_app.inputs.label_source import FOLDERS as SUBFOLDERS
from bids_app.labels.classes import CONTROLS
from bids_app.labels.read import Labels
from bids_app.records.notice import Notice
from bids_app.report.sections.concerns import FEW_PEOPLE
from bids_app.report.words import capital, class_name, counted, listed, repeated

# The options that `study_in_words` has a line for.
STATED = (
    *(*FOLDERS, "model", "labels", "target", "regress", "include", "classes", "positive_class"),
    *("site_column", "covariates", "match", "method", "classifier", "select", "reference"),
    *("cv", "folds", "repeats", "test_set", "as_published"),
)

Line = tuple[str, str]  # a heading and its text


def study_in_words(
    form: Form, seen: Preview, count: Headcount, tested: Notice | None
) -> list[Line]:
    """`tested` is the dry run's, if it could read the scans: who is scored, and how."""
    assert seen.found and seen.labels
    scans = counted(len(seen.found.scans), "scan")
    kind = LAYOUTS.get(seen.found.layout, seen.found.layout)
    lines = [("Scans", f"{scans} ({kind}) in {form.one('input_dir')}"), _table(form, seen)]
    included = conditions_in_words("include", form["include"])
    lines.append(("Included", f"Those whose {included}" if included else "Everyone"))
    if seen.training:
        lines += _prediction(form, seen, count)
    else:
        lines += _question(form, seen.target, seen.labels, count)
        analysis = form.settings().analysis
        lines.append(("Matching", tested.text if tested else _planned_matching(analysis)))
        lines += _method(analysis.for_networks() if seen.found.layout == MATRICES else analysis)
        if tested and analysis.test_set:
            test_set = Headcount.of(seen.labels, count.found, (), tested.people)
            sizes = f": {_sizes(test_set)}" if test_set.by_class else ""
            lines.append(("Test set", f"{test_set.kept:,} of the {count.kept:,} people{sizes}"))
    others = [
        option_in_words(name, texts) for name, texts in form.values.items() if name not in STATED
    ]
    return [*lines, *([("Other choices", "; ".join(others))] if others else [])]


def doubts_about(
    form: Form, seen: Preview, count: Headcount, tested: Notice | None
) -> Iterator[str]:
    """What is allowed, but is more often a slip than not."""
    assert seen.labels
    labels = seen.labels
    if count.is_doubtful:
        yield f"Only {count.kept:,} of {counted(count.found, 'person', 'people')} would be used."
    if seen.training:
        scored = set(labels.table.reindex(columns=["target"])["target"].dropna())
        if seen.levels and len(scored) == 1 and len(seen.levels) > 1 and not form["reference"]:
            yield f"Only {class_name(*scored)} would be scored. The other values have no group."
        return
    is_control = [same_value(name) in CONTROLS for name in labels.classes]
    if is_control == [False, True]:
        detected = class_name(labels.positive_class)
        yield f"The group to detect is {detected}, which sounds like the controls."
    if form["regress"] and labels.table["target"].nunique() == 2:
        yield f"{seen.target} has only two values, but would be predicted as a number."
    if tested and form["test_set"]:
        test_set = Headcount.of(labels, count.found, (), tested.people)
        fewest = min((people for people, _ in test_set.by_class.values()), default=test_set.kept)
        if fewest < FEW_PEOPLE:
            where = " in its smallest group" if test_set.by_class else ""
            yield f"The test set has only {counted(fewest, 'person', 'people')}{where}."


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
        yield "Groups", f"{_sizes(count)}, by {target}"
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


def _sizes(count: Headcount) -> str:
    return listed(
        f"{class_name(name)} ({counted(people, 'person', 'people')}"
        + (")" if people == scans else f", {scans:,} scans)")
        for name, (people, scans) in reversed(count.by_class.items())
    )


def _planned_matching(analysis: Analysis) -> str:
    names = listed(CONFOUNDS.get(name, name) for name in analysis.confounds)
    return f"On {names}, if these are known and vary" if names else "None"


def _method(analysis: Analysis) -> Iterator[Line]:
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
        validation += f": those whose {conditions_in_words('test_set', [analysis.test_set])}"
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
    adapting = "None: the model is applied as it is"
    if model.adaptations:
        sites = listed(site or "one site" for site in model.adaptations)
        adapting = f"It is adapted to {sites}. Use it only for scans from there."
    if form["reference"]:
        people = counted(seen.n_reference, "person", "people")
        adapting = f"From the {people} whose {conditions_in_words('reference', form['reference'])}"
    yield "Adapting", adapting
