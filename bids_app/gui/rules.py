"""A condition on a column, as it is picked on the page."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from bids_app.formats.conditions import ORDERS, Condition, split_values
from bids_app.formats.tables import same_value
from bids_app.report.words import listed

SIGNS = {
    "=": "is",
    "!=": "is not",
    "<": "is below",
    "<=": "is at most",
    ">=": "is at least",
    ">": "is above",
}


@dataclass(frozen=True)
class Rule:
    """It holds both values and a limit, so that trying another sign loses neither.

    Examples
    --------
    >>> rule = Rule("band", "!=", ["<18", "18 to 65"])
    >>> print(rule.condition, "|", rule.in_words)
    band!='<18',18 to 65 | band is not <18 or 18 to 65
    """

    column: str
    sign: str
    values: list[str]
    limit: str = ""
    is_on: bool = True

    @classmethod
    def parse(cls, text: str, flag: str) -> Self:
        """A list of values stays in one piece, since only the table shows where each one ends."""
        condition = Condition.parse(text, flag)
        if condition.sign in ORDERS:
            return cls(condition.column, condition.sign, [], condition.value)
        return cls(condition.column, condition.sign.replace("==", "="), [condition.value])

    @property
    def has_limit(self) -> bool:
        return self.sign in ORDERS

    @property
    def is_complete(self) -> bool:
        return bool(self.limit if self.has_limit else self.values)

    def ticked(self, known: Collection[str]) -> list[str]:
        """Its values, spelt as those that the column holds."""
        spelt = {same_value(value): value for value in known}
        values = split_values(",".join(self.values), spelt) if self.values else []
        return [spelt.get(same_value(value), value) for value in values]

    @property
    def condition(self) -> str:
        """As the command takes it."""
        quoted = (
            f"'{value}'" if value.startswith(tuple("<>=")) else value for value in self.values
        )
        return f"{self.column}{self.sign}{self.limit if self.has_limit else ','.join(quoted)}"

    @property
    def in_words(self) -> str:
        # A comma that is part of a name has a space after it.
        values = [part.strip("'") for text in self.values for part in re.split(r",(?! )", text)]
        said = self.limit if self.has_limit else listed(values, "or", most=12)
        return f"{self.column} {SIGNS[self.sign]} {said}"
