"""The conditions of `--include` and `--test-set`. They are parsed, and never run as code."""

import operator
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Self

from bids_app.errors import UsageError
from bids_app.formats.tables import NUMBER, same_value

ORDERS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
SHAPE = re.compile(r"([^<>=]*?[^<>=!\s])\s*(<=|>=|!=|==?|<|>)\s*([^<>=\s].*)")
UNREADABLE_CONDITION = "unreadable_condition"  # a kind of error


@dataclass(frozen=True)
class Condition:
    text: str
    column: str
    sign: str
    value: str
    option: str

    @classmethod
    def parse(cls, text: str, option: str = "--include") -> Self:
        match = SHAPE.fullmatch(
            text.strip().replace("≤", "<=").replace("≥", ">=").replace("≠", "!=")
        )
        if not match or (match[2] in ORDERS and not NUMBER.fullmatch(same_value(match[3]))):
            raise UsageError(
                f"{option} '{text}' cannot be read. Write each condition by itself and in quotes, "
                "with one number after < or >: 'age>=6' 'age<18' 'sex=F' 'site!=NYU,UM'.",
                kind=UNREADABLE_CONDITION,
                option=option.removeprefix("--").replace("-", "_"),
            )
        return cls(text, match[1], match[2], match[3], option)

    def met_by(self, cells: Sequence[object], elsewhere: Collection[str]) -> list[bool | None]:
        """For each value (None where it is missing), whether it meets the condition.

        `elsewhere` holds the column's values in every row, with a scan or not.
        """
        keys = [None if cell is None else same_value(str(cell)) for cell in cells]
        found = ", ".join(sorted({_spelt(cell) for cell in cells if cell is not None})) or "nothing"
        found = shorten(found, 300, placeholder=" and more")
        numeric = all(isinstance(cell, float | None) for cell in cells)
        if self.sign in ORDERS:
            if not numeric:
                raise UsageError(
                    f"{self.option} '{self.text}' needs numbers, but '{self.column}' "
                    f"holds {found}.",
                    option=self.option.removeprefix("--").replace("-", "_"),
                )
            limit = float(same_value(self.value))
            return [None if key is None else ORDERS[self.sign](float(key), limit) for key in keys]
        known = {*elsewhere, *filter(None, keys)}
        wanted = set(map(same_value, split_values(self.value, known)))
        # A misspelt value after != would silently keep those who were to go.
        if strangers := sorted(wanted - known):
            raise UsageError(
                f"{self.option} '{self.text}': no one's {self.column} is '{strangers[0]}'. "
                f"It holds: {found}.",
                option=self.option.removeprefix("--").replace("-", "_"),
            )
        return [None if key is None else (key in wanted) != (self.sign == "!=") for key in keys]


def split_values(text: str, known: Collection[str]) -> list[str]:
    """The values between commas. `known` has each value's `same_value`, and may hold commas too.

    Examples
    --------
    >>> split_values("ADHD, combined,'<18'", {"adhd, combined", "<18"})
    ['ADHD, combined', '<18']
    """
    pieces = text.split(",")
    most_pieces = 1 + max((name.count(",") for name in known), default=0)
    values = []
    while pieces:
        for n_pieces in range(most_pieces, 0, -1):
            value = ",".join(pieces[:n_pieces]).strip()
            if same_value(value) not in known:
                value = value.strip("'\"")
            # Two numbers side by side would read as one with a decimal comma.
            if same_value(value) in known and not NUMBER.fullmatch(value):
                break
        values.append(value)
        del pieces[:n_pieces]
    return values


def _spelt(cell: object) -> str:
    return f"{cell:g}" if isinstance(cell, float) else str(cell)
