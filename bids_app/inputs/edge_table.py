"""Reads a text table with a row of edges for each person, and perhaps IDs and other columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import itemgetter
from pathlib import Path

import numpy as np

from bids_app.errors import DataError
from bids_app.formats.tables import (
    HEAD_ROWS,
    NO_NUMBER,
    NUMBER,
    Row,
    find_separator,
    read_text,
    split_rows,
    to_numbers,
)
from bids_app.inputs import edges
from bids_app.inputs.cohort_file import CohortFile, is_id_name, may_be_edges
from bids_app.inputs.text_grid import SUMMARY_ROW
from bids_app.records.arrays import Floats

NUMBERED_NAME = re.compile(r"(\D*)(\d+)")
UNNAMED = re.compile(r"|Unnamed: 0|index|X|\.\.\.1")  # as pandas and R head their row numbers
ID_COLUMN = "participant_id"


def read_edge_table(path: Path) -> CohortFile:
    lines = read_text(path).replace("\N{MINUS SIGN}", "-").split("\n")
    header, rows = _split_header(path, split_rows(path, lines, find_separator(lines) or " "))
    first = next(rows)
    width = len(first.cells)
    named = edges.from_names(header) if header else None
    columns = named[0] if named else _edge_columns(header, first.cells)
    if len(columns) < 2:
        raise DataError(f"{path} holds no table of numbers. Check that it is the right file.")
    others = sorted(set(range(width)).difference(columns))
    take = itemgetter(*columns)
    values, texts = [], []
    for row in chain([first], rows):
        if len(row.cells) != width:
            raise DataError(
                f"{path}, line {row.line} has {len(row.cells)} cells, but line {first.line} has "
                f"{width}. Look for a missing cell or a stray separator, or copy the file again."
            )
        if SUMMARY_ROW.fullmatch(row.cells[0]):
            raise DataError(f"{path}, line {row.line} is a '{row.cells[0]}' row. Remove it.")
        values.append(_numbers(path, row.line, take(row.cells), columns))
        texts.append([row.cells[column] for column in others])

    names = [header[column] if header else "" for column in others]
    lists = {}
    for name, cells in zip(names, map(list, zip(*texts, strict=True)), strict=True):
        if not UNNAMED.fullmatch(name):
            lists[name] = cells
        elif not any(map(is_id_name, (*names, *lists))) and _holds_ids(path, cells, bool(header)):
            lists[ID_COLUMN] = cells
    return CohortFile(path, np.array(values), lists, named[1] if named else None, bool(header))


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower().lstrip("+-") in (*NO_NUMBER, "inf")


def _split_header(path: Path, rows: Iterator[Row]) -> tuple[list[str], Iterator[Row]]:
    """The names of the columns, if there are any, and the rows of numbers. Titles are skipped."""
    header: list[str] = []
    for _, row in zip(range(HEAD_ROWS), rows, strict=False):
        filled = [cell for cell in row.cells if cell]
        is_numbers = sum(map(_is_value, filled)) > len(filled) / 2
        if is_numbers and not _numbers_the_columns(filled):
            if len(header) == len(row.cells) - 1:  # R writes no cell above its row names.
                header = ["", *header]
            if len(header) > len(row.cells) / 2 and len(header) != len(row.cells):
                raise DataError(
                    f"{path}: the header has {len(header)} names, but line {row.line} has "
                    f"{len(row.cells)} cells. Look for a missing name or a stray separator."
                )
            return header if len(header) == len(row.cells) else [], chain([row], rows)
        if 2 * len(set(filled)) > len(row.cells) >= len(header):  # not a title, or units
            header = row.cells
    raise DataError(f"{path} holds no table of numbers. Check that it is the right file.")


def _numbers_the_columns(cells: Sequence[str]) -> bool:
    """Whether a row counts up from 0 or 1, as the header that pandas gives an array does."""
    numbers = [cell for cell in cells if _is_value(cell)]
    start = int(numbers[0] == "1")
    return numbers == [str(number) for number in range(start, start + len(numbers))]


def _edge_columns(header: Sequence[str], first_row: Sequence[str]) -> list[int]:
    """The columns that are numbered alike, as `V1`, `V2`... are; or else all that hold numbers."""
    matches = [NUMBERED_NAME.fullmatch(name) for name in header]
    prefixes = Counter(match[1] for match in matches if match)
    for prefix, count in prefixes.most_common(1):
        if count > len(header) / 2:
            numbers = {
                c: int(match[2]) for c, match in enumerate(matches) if match and match[1] == prefix
            }
            # Sorted as text, V10 would come before V2.
            return sorted(numbers, key=numbers.__getitem__)
    columns = [column for column, cell in enumerate(first_row) if _is_value(cell)]
    if header:
        return [c for c in columns if not (is_id_name(header[c]) or UNNAMED.fullmatch(header[c]))]
    if not first_row[-1] and not may_be_edges(len(columns)):  # Each line ends with a separator.
        columns.pop()
    has_numeric_id = first_row[0].isdecimal() and may_be_edges(len(columns) - 1)
    return columns[1:] if has_numeric_id and not may_be_edges(len(columns)) else columns


def _numbers(path: Path, line: int, cells: Sequence[str], columns: Sequence[int]) -> Floats:
    try:
        return np.array(cells, dtype=float)
    except ValueError:  # There are blanks or decimal commas, which take ten times as long.
        return to_numbers(cells, lambda index: f"{path}, line {line}, column {columns[index] + 1}")


def _holds_ids(path: Path, cells: Sequence[str], has_header: bool) -> bool:
    """Whether a column without a name holds IDs, and not the row numbers of pandas or R."""
    if not all(map(str.isdecimal, cells)):
        return all(cells) and len(set(cells)) > len(cells) / 2
    numbers = list(map(int, cells))
    if has_header and numbers in (list(range(len(cells))), list(range(1, len(cells) + 1))):
        return False
    if has_header and min(numbers) < len(cells) and not any(c.startswith("00") for c in cells):
        raise DataError(
            f"{path} has a column without a name, which may hold IDs or old row numbers. If they "
            f"are IDs, name it {ID_COLUMN}. If not, remove it."
        )
    return True
