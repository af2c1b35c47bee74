"""The one reader of users' tables, as text or Excel. Cells stay text until asked for as numbers."""

import csv
import json
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from bids_app.errors import DataError, Excluded, NoInput, listed
from bids_app.formats.workbook import WORKBOOK_SUFFIXES, Sheet, parse_sheets
from bids_app.formats.workbook import Row as Row
from bids_app.records.arrays import Floats
from bids_app.records.limits import MAX_TABLE_BYTES

# Those that Excel saves. Among all that exist, a short table is mostly taken for another.
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "gb18030"]
HEAD_ROWS = 50  # the separator and the header are looked for in these
HEAD_WIDTH = 500  # characters
SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
NO_NUMBER = frozenset({"", "n/a", "na", "nan", *SPREADSHEET_ERRORS})
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
DANGLING = "is a link to a file that is not there. In a DataLad dataset, run `datalad get` on it."


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    lines: list[int]  # where each row stands in the file
    repeated: frozenset[str] = frozenset()  # names that head several columns, which differ
    places: Sequence[str] = ()  # each row's in words, unless the file has lines of text
    # What the file itself says of its columns, in the form of a BIDS sidecar.
    descriptions: Mapping[str, object] = field(default_factory=dict)
    notice: str = ""  # on which of a workbook's sheets were read

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, *rows: int) -> str:
        """For messages: `line 5`, `lines 5 and 8`, or `sheet 'Controls', row 5`."""
        if self.places:
            return " and ".join(self.places[row] for row in rows)
        numbers = " and ".join(str(self.lines[row]) for row in rows)
        return f"lines {numbers}" if len(rows) > 1 else f"line {numbers}"

    def find(self, *names: str) -> str | None:
        """The first of these columns that is present, whatever its case and punctuation."""
        for name in names:
            alike = [column for column in self.columns if fold(column) == fold(name)]
            found = [name] if name in alike else alike
            if len(found) > 1 or self.repeated.intersection(found):
                raise DataError(f"{self.path} has several columns called '{name}'. Rename one.")
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> str:
        if (column := self.find(*names)) is None:
            raise DataError(
                f"{self.path} has no column '{names[0]}'. Its columns: {', '.join(self.columns)}."
            )
        return column

    def numbers(self, column: str) -> Floats:
        return to_numbers(
            self.columns[column],
            lambda row: f"{self.path}, {self.place(row)}, column '{column}'",
        )


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without its case, spaces, underscores, hyphens and points."""
    return re.sub(r"[\s_.#-]", "", unicodedata.normalize("NFKC", name).casefold())


def same_value(text: str) -> str:
    """One form for `Control` and `control `, and for `1` and `1.0`."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    text = " ".join(text.casefold().split())
    if NUMBER.fullmatch(text):
        return repr(float(text.replace(",", ".")) + 0.0).removesuffix(".0")
    return text.rstrip(".") or text


def to_numbers(cells: Sequence[str], where: Callable[[int], str]) -> Floats:
    """Numbers with a decimal point or comma; NaN for a blank or n/a. `where` places a cell."""
    texts = [unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-") for cell in cells]
    commas = [text for text in texts if "," in text]
    points = any("." in text for text in texts)
    # 1,234 is a fraction only beside the likes of 12,5 and where no cell has a point.
    unsure = bool(commas) and (points or all(map(MAYBE_THOUSANDS.fullmatch, commas)))
    values = np.full(len(texts), np.nan)
    for index, text in enumerate(texts):
        if text.lower() in NO_NUMBER:
            continue
        if not NUMBER.fullmatch(text) or np.isinf(value := float(text.replace(",", "."))):
            raise DataError(
                f"{where(index)}: {cells[index]!r} is not a number. Correct it, or write n/a."
            )
        if unsure and MAYBE_THOUSANDS.fullmatch(text):
            raise DataError(
                f"{where(index)}: '{text}' could mean {value:g} or {value * 1000:.0f}. "
                "Write the numbers with a decimal point and no thousands separator."
            )
        values[index] = value
    return values


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Refuse a missing or oversized file, and give a library's failure to read it as a message."""
    try:
        if not path.exists():
            if path.is_symlink():
                raise DataError(f"{path} {DANGLING}")
            raise NoInput(f"{path} does not exist. Check the path.")
        check_size(path, path.stat().st_size)
        yield
    except (DataError, NoInput, Excluded):
        raise
    except Exception as error:  # parsers of binary formats raise all kinds on a damaged file
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"{path} cannot be read as {kind}: {cause}. Check the file.") from error


def check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise DataError(
            f"{path} holds {size / 2**20:,.0f} MB; the limit for a table is "
            f"{MAX_TABLE_BYTES / 2**20:,.0f} MB. Check that it is the right file."
        )


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    with reading(path, "text"):
        decoded = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise DataError(f"{path} is not plain text. Save it as UTF-8 text, or as .xlsx.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_json(path: Path) -> dict[str, object]:
    with reading(path, "JSON"):
        content = json.loads(read_text(path))
    if not isinstance(content, dict):
        raise DataError(f"{path} must hold one JSON object, in braces.")
    return content


def lookup(content: object, *keys: str | int) -> object:
    """The value that these keys lead to in nested JSON, or None."""
    for key in keys:
        content = dict(enumerate(content)) if isinstance(content, list) else content
        content = content.get(key) if isinstance(content, dict) else None
    return content


def find_separator(lines: Sequence[str]) -> str | None:
    """The mark that splits most lines. A comma loses ties, since it may be a decimal one."""
    # Not csv.Sniffer, which titles, decimal commas and padding lead astray.
    starts = (line[:HEAD_WIDTH].strip() for line in lines[:HEAD_ROWS])
    head = ["x".join(line.split('"')[::2]) for line in starts if line]
    counts = {mark: sum(mark in line for line in head) for mark in "\t;,"}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] and counts[best] >= len(head) / 2 else None


def split_rows(path: Path, lines: Sequence[str], separator: str | None) -> Iterator[Row]:
    """The rows that hold anything. A space as separator stands for any run of white space."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(
        (line + "\n" for line in lines),
        delimiter=separator or "\t",
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            # A table copied from a web page may come between code fences.
            if any(stripped := [cell.strip() for cell in cells]) and cells[0][:3] != "```":
                yield Row(line, stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{path}, line {line}: a cell cannot be read ({error}). Check its quotation marks."
        ) from error


def read_rows(path: Path, *, spaces: bool = False, expect: Iterable[str] = ()) -> list[Row]:
    """Every row that holds anything. With `spaces`, they separate where nothing else does.

    Of a workbook's sheets, the one with the names in `expect` is read.
    """
    if path.suffix.lower() in (".ods", ".numbers", ".sav"):
        raise DataError(f"{path}: {path.suffix} files are not read. Save it as .xlsx or .csv.")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _only_sheet(path, expect).rows
    lines = unicodedata.normalize("NFC", read_text(path)).split("\n")
    rows = list(split_rows(path, lines, find_separator(lines) or (" " if spaces else None)))
    if not rows:
        raise DataError(f"{path} is empty. Save or copy it again.")
    return rows


def read_sheets(path: Path) -> list[Sheet]:
    """A workbook's sheets that hold anything. At least one is visible."""
    with reading(path, "an Excel workbook"), path.open("rb") as file:
        if zipfile.is_zipfile(file):  # .xls is not packed
            check_size(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
        file.seek(0)
        sheets = list(parse_sheets(file))
    if all(sheet.is_hidden for sheet in sheets):
        raise DataError(f"{path} is empty, but for any hidden sheets. Save or copy it again.")
    return sheets


def _only_sheet(path: Path, expect: Iterable[str]) -> Sheet:
    sheets = [sheet for sheet in read_sheets(path) if not sheet.is_hidden]
    wanted = set(map(fold, expect))
    hits = [min(_most_hits(sheet.rows, wanted), 2) for sheet in sheets]  # notes may have one
    best = [sheet for sheet, count in zip(sheets, hits, strict=True) if count == max(hits)]
    if len(best) > 1:
        raise DataError(
            f"{path} has several sheets that may be meant: {listed(each.name for each in best)}. "
            "Hide or delete all but one."
        )
    return best[0]


def _most_hits(rows: Sequence[Row], wanted: set[str]) -> int:
    return max(len(wanted.intersection(map(fold, row.cells))) for row in rows[:HEAD_ROWS])


def read_table(path: Path, *, expect: Iterable[str] = ()) -> Table:
    """A table under a header. The names in `expect` tell the header from titles above it."""
    wanted = set(map(fold, expect))
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return sheet_table(path, _only_sheet(path, wanted), wanted)
    rows = read_rows(path)
    if all(len(row.cells) == 1 for row in rows) and not _most_hits(rows, wanted):
        spaced = read_rows(path, spaces=True)
        if _most_hits(spaced, wanted) or len({len(row.cells) for row in spaced}) == 1:
            rows = spaced
    return _under_header(path, rows, wanted)


def sheet_table(path: Path, sheet: Sheet, expect: Iterable[str]) -> Table:
    table = _under_header(path, sheet.rows, set(map(fold, expect)))
    return replace(table, places=[f"sheet '{sheet.name}', row {line}" for line in table.lines])


def _under_header(path: Path, rows: list[Row], wanted: set[str]) -> Table:
    hits = [_most_hits([row], wanted) for row in rows[:HEAD_ROWS]]
    filled = [sum(map(bool, row.cells)) for row in rows[:HEAD_ROWS]]
    start = max(range(len(filled)), key=lambda i: (hits[i], filled[i] > max(filled) / 2, -i))
    header, body = rows[start].cells, rows[start + 1 :]
    if not body:
        raise DataError(f"{path} has a header and no rows below it. Check the file.")

    named = max(index for index, name in enumerate(header) if name) + 1
    for line, cells in body:
        # A lone cell is a footnote, or an ID with nothing known: no value can have shifted.
        if 1 < len(cells) < named or any(cells[len(header) :]):
            raise DataError(
                f"{path}, line {line} has {len(cells)} cells, but the header on line "
                f"{rows[start].line} has {len(header)}. Look for a missing cell or a stray "
                "separator, such as a decimal comma."
            )
    columns: dict[str, list[str]] = {}
    repeated = set()
    for index, name in enumerate(header):
        values = [cells[index] if index < len(cells) else "" for _, cells in body]
        name = name or f"column {index + 1}"
        if (header[index] or any(values)) and columns.setdefault(name, values) != values:
            repeated.add(name)
    return Table(path, columns, [row.line for row in body], frozenset(repeated))
