"""The format number of output folders and settings files."""

from collections.abc import Collection, Mapping
from pathlib import Path

from bids_app import __version__
from bids_app.errors import DataError

FORMAT = 2
FORMAT_KEY = "format_version"  # a file without one is format 1
NOT_TYPED = "not_typed"  # in a settings file: the options whose values were defaults, or inherited

# What format 1 meant by leaving out an option whose default is now another.
ADDED_OPTIONS: dict[str, object] = {"threshold": "zero"}


def settings_file(options: Mapping[str, object], typed: Collection[str]) -> dict[str, object]:
    """The content of a file from which `--config` repeats these options."""
    return {
        FORMAT_KEY: FORMAT,
        "fbnclass_version": __version__,
        **options,
        NOT_TYPED: [name for name in options if name not in (*typed, "input_dir")],
    }


def check_format(number: object, path: Path) -> None:
    """Refuse a file that a later version wrote, since reading or replacing it could lose data."""
    if number not in (None, *range(1, FORMAT + 1)):
        raise DataError(
            f"{path} has format version {number}, and fbnclass {__version__} reads up to "
            f"{FORMAT}. Upgrade fbnclass."
        )
