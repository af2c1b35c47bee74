"""How IDs and BIDS file names are taken apart, and when two spellings are the same name."""

import re
import unicodedata
from functools import lru_cache

SHOWN = 8


def parse_entities(file_name: str) -> dict[str, str]:
    """The key-value pairs of a BIDS file name, in order."""
    # pybids' `parse_file_entities` drops the keys that it does not know (feature, reg, stat). It
    # also takes 0.2 s to import and 0.7 ms a name, and a cohort has tens of thousands of names.
    stem = file_name.partition(".")[0]
    parts = (part.partition("-") for part in stem.split("_"))
    return {key: value for key, _, value in parts if value}


def bare_id(text: str, entity: str = "sub") -> str:
    """An ID without its `sub-`, and without the `.0` that a spreadsheet adds to a number."""
    text = unicodedata.normalize("NFKC", text).strip()
    prefix = f"{entity}-"
    if text[: len(prefix)].lower() == prefix:
        text = text[len(prefix) :]
    whole_number = re.fullmatch(r"(\d+)\.0+", text)
    return whole_number[1] if whole_number else text


def bids_label(text: str, entity: str = "sub") -> str:
    """An ID as a BIDS label, which has only letters and digits."""
    return "".join(filter(str.isalnum, bare_id(text, entity)))


@lru_cache(maxsize=4096)
def canonical(text: str, entity: str = "sub") -> str:
    """The form in which labels are compared: without case, punctuation or leading zeros."""
    label = bids_label(text, entity).casefold()
    if label.isdecimal():
        return label.lstrip("0") or "0"
    return label
