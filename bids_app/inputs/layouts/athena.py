"""ADHD-200's Athena pipeline: `sfnwmrda0010001_session_1_rest_1_aal_TCs.1D`."""

import re
from collections.abc import Sequence
from pathlib import Path

SIGNATURE = re.compile(
    r"^sf?nwmrda(?P<sub>\d+)_session_(?P<ses>\d+)_(?P<task>rest)_(?P<run>\d+)_(?P<atlas>\w+)_TCs\."
)


def choose_series(tables: Sequence[Path]) -> list[Path]:
    """Athena saves each run with band-pass filtering (`sf`) and without. Filtered is preferred."""
    series = [path for path in tables if SIGNATURE.match(path.name)]
    filtered = [path for path in series if path.name.startswith("sf")]
    return filtered or series
