"""BIDS's entities, as the configuration files of pybids define them."""

import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any


@cache
def entity_keys() -> Mapping[str, str]:
    """The key that file names use for each of pybids' entities: `acq` for `acquisition`."""
    keys = {}
    for config in ("bids", "derivatives"):
        for entity in _read_config(config)["entities"]:
            # pybids also lists parts of a path that have no key, such as the suffix.
            if match := re.search(r"([a-z]+)-\(", entity["pattern"]):
                keys[entity["name"]] = match[1]
    return keys


@cache
def bold_entity_order() -> tuple[str, ...]:
    """The keys that a raw BOLD image's name may have, in order: `sub`, `ses`, `task` and so on."""
    patterns = _read_config("bids")["default_path_patterns"]
    bold_pattern = next(pattern for pattern in patterns if "{suffix<bold" in pattern)
    file_name = bold_pattern.rpartition("/")[2]
    return tuple(re.findall(r"([a-z]+)-\{", file_name))


@cache
def _read_config(name: str) -> Any:
    # The file is located without importing pybids, which would add 0.2 s to every command.
    package = find_spec("bids")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("fbnclass needs pybids. Run `pip install pybids`.", name="bids")
    path = Path(package.origin).parent / "layout" / "config" / f"{name}.json"
    return json.loads(path.read_bytes())
