"""Options in plain words."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bids_app.errors import UserError
from bids_app.evaluation.catalogue import ALL, MATRICES
from bids_app.gui.choices import OF_ANY_SCANS, Choices
from bids_app.gui.fields import FIELDS
from bids_app.gui.form import USUAL, Form
from bids_app.gui.rules import Rule
from bids_app.gui.words import VALIDATIONS
from bids_app.networks.catalogue import METHODS
from bids_app.outputs.files import plain
from bids_app.report.words import capital, listed


def option_in_words(name: str, texts: Sequence[str]) -> str:
    field = FIELDS[name]
    if field.kind == "switch":
        return field.title
    if field.kind == "rules":
        return f"{field.title}: {conditions_in_words(name, texts)}"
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
    for name in choices.rules:
        said += [f"{FIELDS[name].title}: {rule.in_words}" for rule in choices.rules_in_force(name)]
    if choices["regress"]:
        said.append(option_in_words("regress", choices["regress"]))
    elif choices.groups:
        said.append("The groups that you named or chose")
    return said


def conditions_in_words(name: str, texts: Sequence[str]) -> str:
    try:
        return listed(Rule.parse(text, FIELDS[name].flag).in_words for text in texts)
    except UserError:  # as a stored analysis of another version may have it
        return listed(texts)


def row_in_words(name: str) -> str:
    """A row of the results, such as `pc@AAL116`."""
    method, *choices = name.split("@")
    return ", ".join([methods_in_words([method]), *choices])
