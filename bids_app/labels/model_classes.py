"""Puts new labels in the classes of a trained model."""

from collections.abc import Sequence
from dataclasses import replace

from bids_app.errors import UsageError, listed
from bids_app.formats.tables import same_value
from bids_app.labels.options import LabelOptions
from bids_app.labels.read import Labels
from bids_app.records.notice import Notice


def in_model_classes(
    labels: Labels,
    options: LabelOptions,
    classes: Sequence[str],
    merged_in_training: Sequence[str],
    need_labels: bool,
) -> Labels:
    """Values are merged as `--classes` says, or else as in training. Others become unknown."""
    by_name = {same_value(name): name for name in classes}
    class_of = dict(by_name)
    for item in options.classes or merged_in_training:
        if same_value(item) in by_name:
            continue
        name, _, members = item.partition("=")
        if same_value(name) in by_name:
            class_of |= {
                same_value(value): by_name[same_value(name)] for value in members.split(",")
            }
        elif options.classes:
            raise UsageError(
                f"--classes {item}: the model's classes are {listed(classes)}.", option="classes"
            )
    given = labels.table["target"]
    target = given.map(lambda text: class_of.get(same_value(text)), na_action="ignore")
    notices = list(labels.notices)
    if strangers := sorted(set(given[target.isna()].dropna())):
        problem = (
            f"'{options.target}' holds {listed(strangers)}, but the model's classes are "
            f"{listed(classes)}. To match a value to one, give --classes {classes[0]}=VALUE."
        )
        if need_labels and target.isna().all():
            raise UsageError(problem, option="classes", column=options.target)
        text = f"{problem} Other values are not scored."
        notices.append(Notice("unknown_class", text, options.target))
    return replace(labels, table=labels.table.assign(target=target), notices=tuple(notices))
