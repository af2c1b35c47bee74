"""The format number of output folders and settings files."""

from collections.abc import Collection, Mapping
from pathlib import Path

from bids_app import __version__
from bids_app.errors import DataError

FORMAT = 3
FORMAT_KEY = "format_version"  # a file without one is format 1
NOT_TYPED = "not_typed"  # in a settings file: the options whose values were defaults, or inherited

# By the format that added them: options whose default is not what earlier formats did.
_ADDED_OPTIONS: dict[int, dict[str, object]] = {2: {"threshold": "zero"}, 3: {"match": ["none"]}}


def implied_options(content: Mapping[str, object]) -> dict[str, object]:
    """What a saved file of settings meant by leaving out the options that came after it."""
    written_in = content.get(FORMAT_KEY) or 1
    assert isinstance(written_in, int)
    later = (options for number, options in _ADDED_OPTIONS.items() if number > written_in)
    return {name: value for options in later for name, value in options.items()}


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
