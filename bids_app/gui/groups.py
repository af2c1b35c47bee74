"""What the user has said about a target: its groups' names and roles, or that it is a number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from bids_app.errors import UsageError
from bids_app.formats.conditions import split_values
from bids_app.formats.tables import same_value
from bids_app.gui.fields import ON


class Level(NamedTuple):
    """A value that the target has in the table at hand."""

    value: str
    scans: int
    usual_class: str | None  # where nothing is said of it; None if it is then left out


class Row(NamedTuple):
    """A level, as the page shows it."""

    value: str
    scans: int
    name: str  # empty if it has none of its own
    is_kept: bool

    @property
    def class_name(self) -> str | None:
        return (self.name or self.value) if self.is_kept else None


@dataclass(frozen=True)
class Groups:
    """Kept by each value's `same_value`. What is said of a value that the table lacks lies idle.

    Examples
    --------
    >>> levels = [Level(value, 5, value) for value in "012"]
    >>> Groups(names={"1": "ill", "2": "ill", "7": "unused"}, positives=["1"]).options(levels)
    {'classes': ['0', 'ill=1,2'], 'positive_class': ['ill']}
    """

    names: Mapping[str, str] = field(default_factory=dict)
    kept: Mapping[str, bool] = field(default_factory=dict)
    # The value to detect in each table that was tried; but a class, while there are `loaded` ones.
    positives: Sequence[str] = ()
    is_number: bool = False  # whether the target is predicted as one, and so has no groups
    loaded: Sequence[str] = ()  # the `--classes` of a settings file, until the table is edited

    def rows(self, levels: Sequence[Level]) -> list[Row]:
        loaded = self._loaded_classes(levels)
        rows = []
        for value, scans, usual_class in levels:
            key = same_value(value)
            name = loaded.get(key) if self.loaded else usual_class
            is_kept = self.kept.get(key, name is not None)
            name = self.names.get(key, name or "")
            rows.append(Row(value, scans, "" if name == value else name, is_kept))
        return rows

    def positive_row(self, levels: Sequence[Level]) -> Row | None:
        """It may be unticked, and then counts again once it is ticked."""
        for row in self.rows(levels):
            called = (row.name or row.value) if self.loaded else row.value
            if same_value(called) in map(same_value, self.positives):
                return row
        return None

    def options(self, levels: Sequence[Level]) -> dict[str, list[str]]:
        if self.is_number:
            return {"regress": ON}
        if self.loaded or not levels:
            return {"classes": list(self.loaded), "positive_class": list(self.positives[:1])}
        rows = self.rows(levels)
        members: dict[str, list[str]] = {}
        for row in rows:
            if row.class_name:
                members.setdefault(row.class_name, []).append(row.value)
        classes = [
            name if values == [name] else f"{name}={','.join(values)}"
            for name, values in members.items()
        ]
        is_usual = [row.class_name for row in rows] == [level.usual_class for level in levels]
        chosen = self.positive_row(levels)
        return {
            "classes": [] if is_usual else classes,
            "positive_class": [chosen.class_name] if chosen and chosen.class_name else [],
        }

    def edited(self, rows: Sequence[Row], positive: str) -> Self:
        for row in rows:
            if "=" in row.name:
                raise UsageError(f"A group cannot be called {row.name}: choose a name without '='.")
        present = {same_value(row.value) for row in rows}
        of_other_tables = [value for value in self.positives if same_value(value) not in present]
        return type(self)(
            names={**self.names, **{same_value(row.value): row.name for row in rows}},
            kept={**self.kept, **{same_value(row.value): row.is_kept for row in rows}},
            positives=list(filter(None, [positive, *([] if self.loaded else of_other_tables)])),
        )

    def _loaded_classes(self, levels: Sequence[Level]) -> dict[str, str]:
        known = {same_value(level.value) for level in levels}
        classes: dict[str, str] = {}
        for item in self.loaded:
            name, _, members = item.partition("=")
            if same_value(item) in known:
                name, members = item, item
            classes |= dict.fromkeys(map(same_value, split_values(members, known)), name.strip())
        return classes
