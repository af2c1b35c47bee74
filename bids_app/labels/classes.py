"""From the values of a target to its classes: spellings, --classes, and the positive class."""

from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from bids_app.errors import DataError, UsageError, listed, unknown
from bids_app.formats.conditions import split_values
from bids_app.formats.tables import NUMBER, same_value
from bids_app.labels.missing import MARKS, WORDS, missing_codes
from bids_app.records.limits import MAX_CLASSES

CONTROLS = frozenset(
    {"control", "controls", "healthy", "healthy control", "healthy controls", "0", "-1", "false"}
    | {"hc", "nc", "cn", "ctl", "ctrl", "con", "td"}
)
NO_CONTROL_CLASS = "no_control_class"  # a kind of error


def spellings(values: Iterable[str]) -> dict[str, str]:
    """How to write each distinct value: as a plain number, or else as most rows do."""
    usual: dict[str, str] = {}
    for text, _ in Counter(values).most_common():
        key = same_value(text)
        is_digits = text.isdecimal() and text.isascii()  # `001` stays as it is
        is_number = NUMBER.fullmatch(key) and not is_digits
        usual.setdefault(key, key if is_number else " ".join(text.split()))
    return usual


def name_classes(values: Sequence[str], chosen: Sequence[str], where: str) -> dict[str, str]:
    """The class of each value that is to be classified, keyed by its `same_value`.

    `chosen` holds the items of `--classes`, if any.
    """
    usual = spellings(values)
    if chosen and values:
        return _chosen_classes(usual, chosen)
    codes, doubtful = missing_codes(Counter(map(same_value, values)))
    doubtful |= usual.keys() & MARKS
    if doubtful:
        raise DataError(
            f"{where} holds '{usual[min(doubtful)]}'. If that means missing, add it to "
            "--na-values; if it is a class, list the classes with --classes.",
            kind="doubtful_code",
            option="na_values",
        )
    return {key: name for key, name in usual.items() if not (key in codes or WORDS.fullmatch(key))}


def _chosen_classes(usual: dict[str, str], chosen: Sequence[str]) -> dict[str, str]:
    """Each item is a value to keep, or NAME=VALUE,VALUE to merge some under a name."""
    classes: dict[str, str] = {}
    for item in chosen:
        merges = "=" in item and same_value(item) not in usual
        name, _, members = item.partition("=")
        for member in split_values(members, usual) if merges else [item]:
            key = same_value(member)
            if key not in usual:
                raise unknown("value in --classes:", member, sorted(usual.values()))
            if key in classes or (merges and not name.strip()):
                raise UsageError(
                    f"--classes must give '{member}' one class, as NAME=VALUE,VALUE.",
                    option="classes",
                )
            classes[key] = name.strip() if merges else usual[key]
    return classes


def order_classes(
    targets: Sequence[str], positive: str | None, where: str, declared: pd.CategoricalDtype | None
) -> tuple[tuple[str, ...], str | None]:
    """The classes, with the positive one last; and the positive one, if there is one.

    Controls come first, unless the target was `declared` as categories in an order of their own.
    """
    names = sorted(set(targets), key=lambda name: (same_value(name) not in CONTROLS, name))
    _check_count(names, len(targets), where)
    order = _declared_order(names, declared)
    names = order or names
    if positive is not None:
        matches = [name for name in names if same_value(name) == same_value(positive)]
        if not matches:
            raise unknown("--positive-class", positive, names)
        return (*(name for name in names if name != matches[0]), matches[0]), matches[0]
    if len(names) > 2:
        return tuple(names), None
    if not order and sum(same_value(name) in CONTROLS for name in names) != 1:
        raise UsageError(
            f"It is not clear whether '{names[0]}' or '{names[1]}' is the control class. Name "
            "the other, on which sensitivity is measured, with --positive-class.",
            kind=NO_CONTROL_CLASS,
            option="positive_class",
        )
    return tuple(names), names[1]


def _declared_order(names: list[str], declared: pd.CategoricalDtype | None) -> list[str] | None:
    # Of two classes the last is the positive one, which an alphabetical order must not decide.
    if declared is None or (len(names) == 2 and not declared.ordered):
        return None
    rank = {same_value(str(name)): place for place, name in enumerate(declared.categories)}
    if any(same_value(name) not in rank for name in names):  # they were merged or renamed
        return None
    return sorted(names, key=lambda name: rank[same_value(name)])


def _check_count(names: Sequence[str], scans: int, where: str) -> None:
    if len(names) < 2:
        raise DataError(
            f"All {scans} labelled scans are of one class, '{names[0]}' ({where}). "
            "Classification needs two or more: check --target, --classes and the selection.",
            option="target",
        )
    if len(names) > MAX_CLASSES:
        raise DataError(
            f"{where} has {len(names)} different values ({listed(names, 4)}); the limit is "
            f"{MAX_CLASSES} classes. For a number use --regress; else merge them with --classes.",
            option="target",
        )
