"""Reads the sheets of an Excel workbook, old or new, as text."""

import unicodedata
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet(NamedTuple):
    name: str
    is_hidden: bool
    rows: list[Row]  # those that hold anything


def parse_sheets(file: BinaryIO) -> Iterator[Sheet]:
    """Each sheet that holds anything, with the saved results of its formulas."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(file)
    for about in book.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:  # a chart, or macros
            continue
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
        values = sheet.to_python(skip_empty_area=False)
        # A class or a site may be written once, in a cell that is merged down over its people.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for row in values[top + 1 : bottom + 1]:
                row[left : left + 1] = values[top][left : left + 1]
        rows = []
        for line, row in enumerate(values, 1):
            if row.count("") < len(row) and any(cells := [as_text(value) for value in row]):
                rows.append(Row(line, cells))
        if rows:
            yield Sheet(about.name, about.visible != SheetVisibleEnum.Visible, rows)


def as_text(value: object) -> str:
    """A typed cell as it would be written. Whole numbers, such as IDs, are stored as floats."""
    if value is None:
        return ""
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return unicodedata.normalize("NFC", text.strip())
