"""Puts new labels in the classes of a trained model."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bids_app.errors import UsageError, listed
from bids_app.formats.conditions import split_values
from bids_app.formats.tables import same_value
from bids_app.labels.options import LabelOptions
from bids_app.labels.read import Labels
from bids_app.records.notice import Notice

UNKNOWN_CLASS = "unknown_class"  # a kind of error and of notice


def in_model_classes(
    labels: Labels,
    options: LabelOptions,
    classes: Sequence[str],
    merged_in_training: Sequence[str],
    need_labels: bool,
) -> Labels:
    """Values are merged as `--classes` says, or else as in training. Others become unknown."""
    given = labels.table["target"]
    values = set(map(same_value, given.dropna()))
    class_of = classes_by_value(values, classes, options.classes or merged_in_training)
    for item in options.classes:
        if not {same_value(item), same_value(item.partition("=")[0])} & {*map(same_value, classes)}:
            raise UsageError(
                f"--classes {item}: the model's classes are {listed(classes)}.", option="classes"
            )
    target = given.map(lambda text: class_of.get(same_value(text)), na_action="ignore")
    notices = list(labels.notices)
    if strangers := sorted(set(given[target.isna()].dropna())):
        problem = (
            f"'{options.target}' holds {listed(strangers)}, but the model's classes are "
            f"{listed(classes)}. To match a value to one, give --classes {classes[0]}=VALUE."
        )
        if need_labels and target.isna().all():
            raise UsageError(problem, kind=UNKNOWN_CLASS, option="classes", column=options.target)
        text = f"{problem} Other values are not scored."
        notices.append(Notice(UNKNOWN_CLASS, text, options.target))
    return replace(labels, table=labels.table.assign(target=target), notices=tuple(notices))


def classes_by_value(
    values: Collection[str], classes: Sequence[str], merges: Sequence[str]
) -> dict[str, str]:
    """The model's class for each `same_value`. `merges` are items of `--classes`."""
    by_name = {same_value(name): name for name in classes}
    class_of = dict(by_name)
    for item in merges:
        name, _, members = item.partition("=")
        if same_value(item) not in by_name and same_value(name) in by_name:
            keys = map(same_value, split_values(members, values))
            class_of |= dict.fromkeys(keys, by_name[same_value(name)])
    return class_of
