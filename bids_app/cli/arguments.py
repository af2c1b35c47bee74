"""A command line, and any settings file that it names, as one frozen `Settings`."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from bids_app.cli import resources, values
from bids_app.cli.parser import ALIASES, Parser, build_parser
from bids_app.errors import NoInput, UsageError, flag
from bids_app.outputs.formats import FORMAT_KEY, NOT_TYPED, check_format, implied_options
from bids_app.workflows.settings import Settings

# A saved settings file has these for the record; the command line decides them.
_NOT_OPTIONS = (NOT_TYPED, FORMAT_KEY, "fbnclass_version", "input_dir", "output_dir")


def read_settings(arguments: Sequence[str]) -> Settings:
    parser = build_parser()
    typed = _parse(parser, arguments)
    saved, not_typed = _read_config(parser, typed["config"]) if "config" in typed else ({}, None)
    options = saved | typed
    options["param"] = values.parameters(saved.get("param", ())) | values.parameters(
        typed.get("param", ())
    )
    if "nprocs" not in options:
        options["nprocs"] = resources.allowed_cpus()
    options.setdefault("mem_mb", resources.allowed_megabytes())
    level = options["analysis_level"]
    if (level == "predict") != ("model" in options):
        raise UsageError(
            "The predict level and --model go together: fbnclass INPUT_DIR OUTPUT_DIR predict "
            "--model RESULTS/group/<analysis>/model-<method>.",
            option="model",
        )
    for name in ("reference", "person_pages"):
        if name in options and level != "predict":
            raise UsageError(f"Only the predict level takes {flag(name)}.", option=name)
    settings = Settings(options["input_dir"].resolve(), options["output_dir"].resolve(), level)
    return replace(
        settings.adopting(options),
        typed=frozenset(saved.keys() - set(not_typed or ()) | typed.keys()),
        complete=not_typed is not None,
        command=shlex.join([parser.prog, *arguments]),
    )


def _parse(parser: Parser, arguments: Sequence[str]) -> dict[str, Any]:
    words = [_usual_spelling(word) for word in arguments]
    known = [name for action in parser.options.values() for name in action.option_strings]
    for name in (word.partition("=")[0] for word in words if word.startswith("--")):
        if name not in (*known, "--"):
            hints = "".join(f" Did you mean {near}?" for near in get_close_matches(name, known, 1))
            raise UsageError(f"Unknown option {name}.{hints} See fbnclass --help.")
    return vars(parser.parse_args(words))


def _usual_spelling(word: str) -> str:
    if not word.startswith("--"):
        return word
    name, equals, value = word.partition("=")
    name = name.replace("_", "-")
    return ALIASES.get(name, name) + equals + value


def _read_config(parser: Parser, path: Path) -> tuple[dict[str, Any], list[str] | None]:
    """The file's options, checked as if typed, and those that it marks as not typed."""
    saved = (path if path.is_dir() else path.parent) / "settings.json"
    if (path.is_dir() or path.name in ("provenance.json", "metrics.json")) and saved.is_file():
        raise UsageError(
            f"--config {path} is not a file of options. Give --config {saved}", option="config"
        )
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise NoInput(f"Cannot read --config {path}: {error.strerror}.", option="config") from error
    except ValueError as error:
        raise UsageError(f"--config {path} is not valid JSON: {error}.", option="config") from error
    if not isinstance(content, dict):
        raise UsageError(
            f'--config {path} must hold an object, such as {{"method": ["sr"]}}.', option="config"
        )
    check_format(content.get(FORMAT_KEY), path)
    if NOT_TYPED in content or FORMAT_KEY in content:  # we saved it; a user's own has neither
        content = implied_options(content) | content
    words = []
    try:
        for key, value in content.items():
            if key not in _NOT_OPTIONS:
                words += _words(parser, _usual_spelling(flag(key.lstrip("-"))), value)
        options = _parse(parser, ["in", "out", "group", *words])
    except UsageError as error:
        raise UsageError(f"In --config {path}: {error}", option="config") from error
    marked = content.get(NOT_TYPED)
    return options, list(map(str, marked)) if isinstance(marked, list) else None


def _words(parser: Parser, name: str, value: Any) -> list[str]:
    if value is None or value is False:
        return []
    if value is True:
        return [name]
    if isinstance(value, dict):
        value = [f"{key}={','.join(map(str, _listed(each)))}" for key, each in value.items()]
    action = parser.options.get(name.removeprefix("--").replace("-", "_"))
    if action and action.nargs == "+":
        return [f"{name}={item}" for item in _listed(value)]  # a value may start with a dash
    return [name, *map(str, value)] if isinstance(value, list) else [f"{name}={value}"]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
