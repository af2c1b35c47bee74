"""Tab-separated text that reads back as it was written, and is safe in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

import numpy as np
import orjson

from bids_app.outputs.files import is_unknown, text_bytes
from bids_app.records.arrays import Floats

MISSING = "n/a"

# A spreadsheet would run these as formulas; `n/a` itself would be read back as missing.
_NEEDS_APOSTROPHE = re.compile(r"'*([=+\-@\t]|n/a\Z)")
_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?")
_SCALES = np.array([float(f"1e{8 - power}") for power in range(-99, 309)])


def protect(text: str) -> str:
    """Text that a spreadsheet shows as text, by its own convention of a leading apostrophe."""
    return f"'{text}" if _NEEDS_APOSTROPHE.match(text) and not _NUMBER.fullmatch(text) else text


def restore(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_APOSTROPHE.match(cell) else cell


def table_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    return cells_bytes(header, (map(cell, row) for row in rows))


def cells_bytes(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """For rows whose values have been through `cell`."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter="\t", lineterminator="\n")
    writer.writerow(map(cell, header))
    writer.writerows(rows)
    return text_bytes(buffer.getvalue())


def cell(value: object) -> object:
    if isinstance(value, str):
        return protect(" ".join(value.splitlines()))
    return MISSING if is_unknown(value) else value


def matrix_bytes(header: Sequence[str], matrix: Floats) -> bytes:
    return table_bytes(header, []) + number_rows(matrix)


def rounded(values: Floats) -> Floats:
    """To nine significant digits, which hold a float32 exactly; NaN where not finite."""
    numbers = np.array(values, float)
    numbers[np.isinf(numbers)] = np.nan
    sizes = np.fmax(np.abs(numbers), 1e-99)
    scales = _SCALES.take((np.log10(sizes) + 99).astype(np.intp))
    return np.asarray(np.rint(numbers * scales) / scales)


def number_rows(matrix: Floats) -> bytes:
    return _as_json(rounded(matrix))[2:-2].replace(b"],[", b"\n").replace(b",", b"\t") + b"\n"


def number_cells(values: Floats) -> list[str]:
    """Each to its last digit."""
    return _as_json(values)[1:-1].decode().split(",")


def _as_json(values: Floats) -> bytes:
    # A JSON writer formats an array several times as fast as `np.savetxt`, or the `csv` module.
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    return text.replace(b"null", MISSING.encode())


def parse_matrix(data: bytes) -> Floats:
    """The numbers that `matrix_bytes` wrote."""
    return np.loadtxt(io.BytesIO(data.partition(b"\n")[2].replace(b"n/a", b"nan")), ndmin=2)
