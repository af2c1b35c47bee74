"""Reads a text file of numbers: finds where its header ends, and parses every cell below it."""

import re
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import cast

import numpy as np
import orjson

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
from bids_app.records.arrays import Floats
from bids_app.records.limits import MAX_VOLUMES

INFINITY = re.compile(r"[+-]?inf(inity)?", re.I)
LEADING_PLUS = re.compile(r"(?<![eE])\+")
SUMMARY_ROW = re.compile("total|sum|mean|average", re.I)
STARTS_WITH_DECIMAL = re.compile(r"\W{0,2}\d+[.,]\d")


@dataclass(frozen=True, eq=False)
class Grid:
    """A table of numbers, with the names of its columns and rows if it has any."""

    values: Floats
    header: tuple[str, ...] | None = None
    row_names: tuple[str, ...] | None = None


def check_shape(path: Path, n_rows: int = 0, n_columns: int = 0) -> None:
    if max(n_rows, n_columns) > MAX_VOLUMES:
        size = f"{n_rows:,} rows" if n_rows > n_columns else f"{n_columns:,} columns"
        raise DataError(
            f"{path} has {size}; the limit is {MAX_VOLUMES:,}. Check that it holds one run."
        )


def read_text_grid(path: Path) -> Grid:
    lines = read_text(path).replace("\N{MINUS SIGN}", "-").split("\n")
    if len(lines) > 2 * MAX_VOLUMES:  # Refuse a huge file before spending time on parsing it.
        check_shape(path, n_rows=sum(map(bool, lines)))
    separator = find_separator(lines) or " "
    preamble, first_row, later_rows = _split_preamble(path, split_rows(path, lines, separator))
    check_shape(path, n_columns=_filled_width(first_row.cells))

    text_columns: list[int] = []
    row_names = None
    values = _parse_plain_numbers(lines[first_row.line - 1 :], separator)
    if values is None:
        body = [first_row, *(row for row in later_rows if not _is_comment(row))]
        values, text_columns = _parse_cell_by_cell(path, body)
        if text_columns:
            row_names = tuple(row.cells[text_columns[0]] for row in body)
    check_shape(path, *values.shape)
    if len(values) < 2:
        raise DataError(f"{path} holds only one row of numbers. Check that the file is complete.")

    header = _find_header(path, preamble, first_row, len(text_columns) + values.shape[1])
    if header is None:
        return Grid(values, None, row_names)
    header = tuple(name for column, name in enumerate(header) if column not in text_columns)
    # The last columns may have names but no values.
    if n_empty := len(header) - values.shape[1]:
        values = np.hstack([values, np.full((len(values), n_empty), np.nan)])
    return Grid(values, header, row_names)


def _filled_width(cells: Sequence[str]) -> int:
    """The number of cells, not counting empty ones at the end."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def _is_value(cell: str) -> bool:
    """Whether a cell holds a number, an infinity or a mark for a missing value."""
    return bool(NUMBER.fullmatch(cell) or INFINITY.fullmatch(cell)) or cell.lower() in NO_NUMBER


@lru_cache(maxsize=4096)  # A cohort's tables share their header.
def _as_integer(cell: str) -> int | None:
    if not NUMBER.fullmatch(cell):
        return None
    number = float(cell.replace(",", "."))
    return int(number) if number.is_integer() else None


def _is_fraction(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None and _as_integer(cell) is None


def _is_comment(row: Row) -> bool:
    first = row.cells[0]
    # A spreadsheet shows ### for a number that is too wide for its column.
    is_overflow = re.fullmatch("#{3,}", first) and len(row.cells) > 1
    return first.startswith("#") and not (is_overflow or _is_value(first))


def _split_preamble(path: Path, rows: Iterator[Row]) -> tuple[list[Row], Row, Iterator[Row]]:
    """The rows above the data, the first row of data, and the rows after it."""
    preamble: list[Row] = []
    for row in rows:
        if _is_mostly_values(row):
            next_row = next(rows, None)
            if next_row is None:
                break
            if _is_numeric_header(row, next_row):
                return [*preamble, row], next_row, rows
            return preamble, row, chain([next_row], rows)
        preamble.append(row)
        if len(preamble) > HEAD_ROWS:
            break
    raise DataError(
        f"{path} holds no table of numbers: it is empty, cut off, or another kind of file."
    )


def _is_mostly_values(row: Row) -> bool:
    cells = [cell for cell in row.cells if cell]
    return not _is_comment(row) and sum(map(_is_value, cells)) > len(cells) / 2


def _is_numeric_header(row: Row, next_row: Row) -> bool:
    """Whether a row of numbers is a header. No signals begin with distinct whole numbers."""
    if not row.cells[0] and not _is_value(next_row.cells[0]):
        return True  # An empty corner above a column of names.
    cells = row.cells[: _filled_width(row.cells)]
    if not NUMBER.fullmatch(cells[0]):
        cells = cells[1:]  # The first cell heads an index column.
    numbers = []
    for cell in cells:
        number = _as_integer(cell)
        if number is None or number < 0:
            return False
        numbers.append(number)
    # The first number may head an index column, so it need not fit in with the others.
    others = numbers[1:]
    if not others or len(set(others)) < len(others):
        return False
    if numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        return True
    if len(numbers) >= 10 and all(left < right for left, right in pairwise(others)):
        return True
    return len(numbers) >= 4 and any(map(_is_fraction, next_row.cells))


def _parse_plain_numbers(lines: Sequence[str], separator: str) -> Floats | None:
    """The fast path: the values if all rows hold equally many plain numbers, and otherwise None.

    Each row is parsed as a JSON list, because orjson rounds exactly in under half of pandas' time.
    """
    has_plus_signs = LEADING_PLUS.search(lines[0])
    rows = []
    try:
        for line in lines:
            text = line.strip(" ").rstrip(separator + " ")
            if not text:
                continue
            has_decimal_commas = separator != "," and "," in text
            # JSON would also accept a string, and `true`, `false` or `null`.
            has_json_words = '"' in text or "u" in text or "l" in text
            if has_decimal_commas or has_json_words:
                return None
            text = ",".join(text.split()) if separator == " " else text.replace(separator, ",")
            if has_plus_signs:
                text = text.removeprefix("+").replace(",+", ",").replace(" +", " ")
            numbers = _json_numbers(text)
            # `struct` converts a list in a third of NumPy's time.
            rows.append(struct.pack(f"{len(numbers)}d", *numbers))
    except (ValueError, struct.error):
        return None
    if len(set(map(len, rows))) != 1:
        return None
    return np.frombuffer(bytearray().join(rows)).reshape(len(rows), -1)


def _json_numbers(text: str) -> Sequence[float]:
    """Numbers between commas, with NaN for the usual marks of a missing value."""
    if "n" not in text and "N" not in text:
        return cast(list[float], orjson.loads(f"[{text}]"))
    for missing in ("nan", "n/a", "NaN", "NA"):
        text = text.replace(missing, "null")
    return [np.nan if number is None else number for number in orjson.loads(f"[{text}]")]


def _parse_cell_by_cell(path: Path, rows: list[Row]) -> tuple[Floats, list[int]]:
    """The values, and the columns that hold text instead. Errors name the line at fault."""
    width = _common_width(path, rows)
    last_row = rows[-1]
    if SUMMARY_ROW.fullmatch(last_row.cells[0]):
        raise DataError(f"{path}, line {last_row.line} is a '{last_row.cells[0]}' row. Remove it.")
    text_columns = [
        column for column in range(width) if _is_text_column([row.cells[column] for row in rows])
    ]
    # If every column is text, the last is parsed anyway, so that the error points at a cell.
    text_columns = text_columns[: width - 1]
    numeric_columns = [column for column in range(width) if column not in text_columns]
    cells = [row.cells[column] for row in rows for column in numeric_columns]
    infinite = [bool(INFINITY.fullmatch(cell)) for cell in cells]
    finite_cells = ["" if skip else cell for cell, skip in zip(cells, infinite, strict=True)]

    def locate_cell(index: int) -> str:
        row, column = divmod(index, len(numeric_columns))
        return f"{path}, line {rows[row].line}, column {numeric_columns[column] + 1}"

    values = to_numbers(finite_cells, locate_cell)
    values[infinite] = np.inf
    return values.reshape(len(rows), -1), text_columns


def _common_width(path: Path, rows: list[Row]) -> int:
    """The number of columns that hold anything. A row with too many or too few is an error."""
    usual_length = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    width = max(_filled_width(row.cells[:usual_length]) for row in rows)
    for line, cells in rows:
        n_values = _filled_width(cells)
        too_short = len(cells) < usual_length and n_values < width
        if too_short or n_values > usual_length:
            if too_short and line == rows[-1].line:
                remedy = "The file seems to be cut off. Copy or download it again."
            else:
                remedy = "Look for a missing cell or a stray separator."
            raise DataError(
                f"{path}, line {line} has {n_values} value(s), but other lines have {width}. "
                f"{remedy}"
            )
    return width


def _is_text_column(cells: list[str]) -> bool:
    """Whether a column holds names or notes. Numbers with a unit after them are neither."""
    if any(map(NUMBER.fullmatch, cells)) or all(map(_is_value, cells)):
        return False
    filled = [cell for cell in cells if cell]
    return not all(STARTS_WITH_DECIMAL.match(cell) or cell.startswith("#") for cell in filled)


def _find_header(
    path: Path, preamble: list[Row], first_row: Row, width: int
) -> tuple[str, ...] | None:
    """The names of the columns. Other rows above the data may hold titles or units."""
    candidates = []
    for row in preamble:
        names = _column_names(row, first_row, width)
        if width <= len(names) <= len(first_row.cells):
            candidates.append(names)
        elif row is preamble[-1] and not candidates and not _is_remark(row, width):
            raise DataError(
                f"{path}: the header on line {row.line} has {len(names)} names, but the rows have "
                f"{width} values. Look for a missing name or a stray separator."
            )
    if not candidates:
        return None
    # A row of units repeats itself, so the header is the row with the most distinct names.
    header = max(candidates, key=lambda names: len(set(names) - {""}))
    if any(map(_is_fraction, header)) and not all(map(_is_value, header)):
        raise DataError(
            f"{path}: the row above line {first_row.line} mixes numbers and text. Correct it."
        )
    return tuple(map(_without_decimals, header))


def _column_names(row: Row, first_row: Row, width: int) -> list[str]:
    """The names that a row would give the columns, if it were the header."""
    cells = row.cells[1:] if row.cells[0] == "#" else row.cells
    names = [cell.lstrip("# ") for cell in cells]
    n_names = _filled_width(names)
    # R writes no cell above the index column.
    one_cell_short = n_names == len(names) == width - 1
    if one_cell_short and not _is_comment(row) and _starts_with_row_name(first_row):
        return ["", *names]
    return names[:n_names]


def _without_decimals(name: str) -> str:
    number = _as_integer(name)
    return name if number is None else str(number)


def _starts_with_row_name(row: Row) -> bool:
    return not _is_value(row.cells[0]) or _as_integer(row.cells[0]) is not None


def _is_remark(row: Row, width: int) -> bool:
    """Whether a row is a comment or a title, and not a header of the wrong length."""
    first_word = row.cells[0].partition(" ")[0]
    n_filled = sum(map(bool, row.cells))
    return first_word == "#" or n_filled <= max(width / 2, 2)
