"""The command's errors, placed beside a field and worded for someone who sees no options."""

import re
from dataclasses import dataclass

from bids_app.cli.parser import BAD_VALUE, WRONG_COUNT
from bids_app.errors import UserError, counted
from bids_app.evaluation.prediction.new_data import NO_TARGET
from bids_app.formats.conditions import UNREADABLE_CONDITION
from bids_app.gui.fields import FIELDS
from bids_app.gui.form import Form
from bids_app.gui.words import VALIDATIONS
from bids_app.inputs.participants import SEVERAL_SETS
from bids_app.inputs.versions import SEVERAL_VERSIONS
from bids_app.labels.classes import NO_CONTROL_CLASS
from bids_app.labels.model_classes import UNKNOWN_CLASS
from bids_app.records.notice import Notice

OPTION = re.compile(r"(?<![\w/\\'-])--[a-z]+(-[a-z]+)*(?![\w/\\])|\b(IN|OUT)PUT_DIR\b")
TITLES = {field.flag or name.upper(): f"“{field.title}”" for name, field in FIELDS.items()}
# By kind: errors and notices whose advice is a piece of a command line.
PAGE_WORDS = {
    SEVERAL_SETS: "This folder holds several sets of scans. Choose one of them.",
    UNKNOWN_CLASS: (
        "Some values are not among the model's groups. To have them scored, say under “Groups to "
        "compare” which group each one is."
    ),
    NO_TARGET: (
        "The predictions are not scored. If the table has the true values, choose that column as "
        "“What to predict”."
    ),
    NO_CONTROL_CLASS: "Which group should be detected? Sensitivity will refer to it.",
}


@dataclass(frozen=True)
class Problem:
    text: str
    field: str | None


def problem_from(error: Exception, form: Form, default_field: str | None = None) -> Problem:
    """What to say about an error, and beside which field.

    Examples
    --------
    >>> error = UserError("--folds must be at least 2, not 1.", option="folds")
    >>> problem_from(error, Form({"folds": ["1"]}))
    Problem(text='“Folds” must be at least 2, not 1.', field='folds')
    """
    if not isinstance(error, UserError):
        return Problem(str(error), default_field)
    if error.kind == "doubtful_code" and not error.column:  # among the target's values
        text = "One of these values may mean “missing”. If so, untick it. If not, give it a name."
        return Problem(text, "classes")
    field = error.option if error.option in FIELDS else None
    if field in (None, "param"):  # the page spreads --param over a field for each grid
        field = _field_that_causes(error, form) or field
    return Problem(_wording(error, form), field or default_field)


def reworded(message: str | Notice) -> str:
    """With each option called by its field's title, and each validation as the page calls it."""
    if isinstance(message, Notice):
        message = PAGE_WORDS.get(message.kind, message.text)
    for name, (title, _) in VALIDATIONS.items():
        message = message.replace(f"--cv {name}", f"“{title}”")
    return OPTION.sub(lambda option: TITLES.get(option[0], option[0]), message)


def _wording(error: UserError, form: Form) -> str:
    """The page has its own words where the command's advice suits only a terminal."""
    if error.kind in PAGE_WORDS:
        return PAGE_WORDS[error.kind]
    field = FIELDS.get(error.option or "")
    if field is None:
        return reworded(str(error))
    if error.kind == "no_labels":
        return f"No labels came with the scans. Choose a “{field.title}”."
    if error.kind == "no_column" and not form[field.name]:
        return f"Choose the column for “{field.title}”."
    if error.kind == "no_column":
        return f"There is no column '{error.column}'. Choose another for “{field.title}”."
    if error.kind == UNREADABLE_CONDITION:
        return "Give one number as the limit, such as 18 or 0.5."
    if error.kind == SEVERAL_VERSIONS:
        return "The scans come in several versions. Tick one, or several to compare them."
    if error.kind == BAD_VALUE and field.expects:
        return f"“{field.title}” takes {field.expects}, not '{' '.join(form[field.name])}'."
    if error.kind == WRONG_COUNT:
        return f"“{field.title}” takes {counted(field.count or 1, 'value')}."
    return reworded(str(error))


def _field_that_causes(error: UserError, form: Form) -> str | None:
    """If reading the form raises this error, the field without which it would not."""

    def raises_it(candidate: Form) -> bool:
        try:
            candidate.settings()
        except UserError as raised:
            return raised.args == error.args
        return False

    if not raises_it(form):
        return None
    # Grids come last among the fields. Try them first, since a grid needs its method.
    filled = [name for name in reversed(FIELDS) if form[name]]
    return next((name for name in filled if not raises_it(form.changed({name: []}))), None)
