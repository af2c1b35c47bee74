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
        whole = same_value(self.value) in known and not numeric  # a name with a comma in it
        parts = [self.value] if whole else self.value.split(",")
        wanted = {same_value(part.strip().strip("'\"")) for part in parts}
        # A misspelt value after != would silently keep those who were to go.
        if strangers := sorted(wanted - known):
            raise UsageError(
                f"{self.option} '{self.text}': no one's {self.column} is '{strangers[0]}'. "
                f"It holds: {found}.",
                option=self.option.removeprefix("--").replace("-", "_"),
            )
        return [None if key is None else (key in wanted) != (self.sign == "!=") for key in keys]


def _spelt(cell: object) -> str:
    return f"{cell:g}" if isinstance(cell, float) else str(cell)
