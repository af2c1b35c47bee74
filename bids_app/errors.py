"""Failures that the user can mend. Each says what, where and what to do, and has a BEP027 code."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A failure that the user can mend. The command shows it as one message, and exits.

    Attributes
    ----------
    kind : str or None
        What went wrong, such as `"confounded"`, for code that must tell one failure from another.
    option : str or None
        The option to change, spelt as in Python: `"positive_class"`.
    column : str or None
        The column of the labels that is concerned.
    people : tuple of str
        The participants who are concerned.
    choices : tuple of str
        The values of the option that the input offers.

    Examples
    --------
    >>> try:
    ...     raise unknown("method", "glaso", ["pc", "glasso"])
    ... except UserError as error:
    ...     print(error.exit_code, error)
    64 Unknown method 'glaso'. Did you mean 'glasso'? Choose from: pc, glasso.
    """

    exit_code = 1

    def __init__(
        self,
        message: str,
        *,
        kind: str | None = None,
        option: str | None = None,
        column: str | None = None,
        people: Iterable[str] = (),
        choices: Iterable[str] = (),
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.option = option
        self.column = column
        self.people = tuple(people)
        self.choices = tuple(choices)


class InvalidDataset(UserError):
    exit_code = 16


class UnknownLevel(UserError):
    exit_code = 17


class NothingSelected(UserError):
    exit_code = 18


class UsageError(UserError, ValueError):
    exit_code = 64


class DataError(UserError, ValueError):
    exit_code = 65


class NoInput(UserError):
    exit_code = 66


class ClusterError(UserError):
    exit_code = 69


class CannotWrite(UserError):
    exit_code = 73


class Excluded(UserError):
    """A scan that was read, but fails a quality limit. It is left out and the run goes on.

    Its `kind` is a key of `records.exclusions.QUALITY_CAUSES`.
    """


def unknown(kind: str, given: str, choices: Iterable[str]) -> UsageError:
    """The error for a misspelt name, with the nearest and the valid choices."""
    valid = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(given.lower(), valid, n=1)
    hint = f" Did you mean '{valid[nearest[0]]}'?" if nearest else ""
    return UsageError(f"Unknown {kind} '{given}'.{hint} Choose from: {', '.join(valid.values())}.")


def flag(option: str) -> str:
    """An option as it is typed on the command line."""
    return "--" + option.replace("_", "-")


def listed(items: Iterable[object], shown: int = 8) -> str:
    """The first few of some names, for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def counted(count: int, noun: str) -> str:
    """A number and its noun, for a message: "1 scan", "2 scans"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
