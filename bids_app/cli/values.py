"""Turns the words on a command line into values."""

import os
from argparse import ArgumentTypeError
from collections.abc import Iterable
from decimal import Decimal, DecimalException
from pathlib import Path

from bids_app.atlases.catalogue import ATLASES
from bids_app.errors import UsageError
from bids_app.records import limits
from bids_app.signals.options import PRESETS


def path(text: str) -> Path:
    """Absolute, so that saved settings work from anywhere. Links keep their own names."""
    if not text:
        raise ArgumentTypeError("the path is empty")
    return Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111


def atlas(text: str) -> str:
    built_in = {name.lower(): name for name in ATLASES}
    if text.lower() in built_in:
        return built_in[text.lower()]
    return str(path(text)) if path(text).exists() else text


def denoising(text: str) -> str:
    return text.lower() if text.lower() in PRESETS else text


def labels(text: str) -> str:
    return "folders" if text.lower() == "folders" else str(path(text))


def dummy_scans(text: str) -> int | str:
    if text.lower() != "auto" and not text.isdecimal():
        raise ArgumentTypeError(f"give 'auto' or a number of volumes, not '{text}'")
    return int(text) if text.isdecimal() else "auto"


def parameters(texts: Iterable[str]) -> dict[str, tuple[float, ...]]:
    """`sgr.lambda1=0.01:0.1:0.01` and `lasso.alpha=0.05,0.1` as lists of numbers."""
    found: dict[str, tuple[float, ...]] = {}
    for text in texts:
        key, _, values = (part.strip() for part in text.partition("="))
        if key.lower() in map(str.lower, found):
            raise UsageError(
                f"--param {key} is given twice. List its values once: {key}=A,B.", option="param"
            )
        try:
            found[key] = tuple(number for part in values.split(",") for number in _numbers(part))
        except UsageError:
            raise
        except (DecimalException, ValueError) as error:
            raise UsageError(
                f"--param {text} cannot be read. Write STEP.NAME=VALUES with numbers between "
                "commas (lasso.alpha=0.05,0.1), or a rising range FIRST:LAST:STEP of at most "
                f"{limits.MAX_CANDIDATES:,} values (sgr.lambda1=0.01:0.1:0.01).",
                option="param",
            ) from error
    return found


def _numbers(text: str) -> list[float]:
    if ":" not in text:
        return [float(text)]
    # Decimals, so that 0.01:0.1:0.01 ends on 0.1 exactly.
    first, last, step = map(Decimal, text.split(":"))
    if step > 0 and last - first < step and first < step:
        raise UsageError(
            f"The range {text.strip()} gives at most one value. Unlike in MATLAB, the step comes "
            f"last: write {first}:{step}:{last}.",
            option="param",
        )
    if not (step > 0 and 0 <= (last - first) / step < limits.MAX_CANDIDATES):
        raise ValueError(text)
    return [float(first + step * count) for count in range(int((last - first) / step) + 1)]
