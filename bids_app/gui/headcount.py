"""How many people a study has, and whom it loses."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

from bids_app.gui.phrases import conditions_in_words
from bids_app.labels.read import Labels

# Below these shares, a count of people gets a warning in place of a tick.
FEWEST_OF_FOUND, FEWEST_OF_WANTED = 0.5, 0.9


class Headcount(NamedTuple):
    found: int  # people
    wanted: int  # not left out on purpose
    kept: int
    by_class: dict[str, tuple[int, int]]  # people and scans
    losses: dict[str, int]  # scans, by cause

    @classmethod
    def of(
        cls,
        labels: Labels,
        found: int,
        include: Sequence[str],
        usable: Collection[str] | None = None,
    ) -> Self:
        """`usable` are those who passed the quality checks, if these have been made."""
        table, exclusions = labels.table, labels.exclusions
        losses = Counter(_in_words(cause, include) for cause in exclusions["cause"])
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


def _in_words(cause: str, include: Sequence[str]) -> str:
    for condition in filter(cause.endswith, include):
        return f"{cause.removesuffix(condition)}“{conditions_in_words('include', [condition])}”"
    return cause
