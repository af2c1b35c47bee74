"""Something that was decided on the user's behalf, or that they should know."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

log = logging.getLogger(__name__)


class Notice(NamedTuple):
    """Code tells notices apart by `kind`, and never by their words."""

    kind: str
    text: str
    column: str | None = None  # of the labels
    people: tuple[str, ...] = ()


Notify = Callable[[Notice], None]


def log_result(folder: Path) -> None:
    """Tell a front end where the results are. A terminal is told in other words."""
    log_notices([Notice("result", str(folder))], logging.DEBUG)


def log_notices(notices: Iterable[Notice], level: int = logging.INFO) -> None:
    """A handler finds the notice itself in the record's `notice` attribute."""
    for notice in notices:
        log.log(level, "%s", notice.text, extra={"notice": notice})
