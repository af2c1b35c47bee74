"""Reads an SPSS data file as a table."""

from pathlib import Path

from bids_app.errors import DataError
from bids_app.formats.tables import Table, reading
from bids_app.formats.workbook import as_text

SPSS_SUFFIX = ".sav"


def read_spss(path: Path) -> Table:
    """Values that the file declares missing are blank, and codes give way to their labels.

    A scale may have labels for its ends alone, so a variable keeps its codes unless all have one.
    """
    from pyreadstat import read_sav

    with reading(path, "an SPSS data file"), path.open("rb") as file:
        variables, about = read_sav(file, output_format="dict")
    columns = {}
    codes = {}
    descriptions: dict[str, object] = {}
    for name, values in variables.items():
        cells = [as_text(value) for value in values]
        value_labels = about.variable_value_labels.get(name, {})
        labels = {as_text(code): as_text(label) for code, label in value_labels.items()}
        long_name = about.column_names_to_labels.get(name)
        if any(cells) and all(labels.get(cell) for cell in cells if cell):
            columns[name] = [labels[cell] if cell else "" for cell in cells]
            codes[f"{name}(code)"] = cells  # so that a graded scale can serve as a number
            descriptions[name] = {"LongName": long_name}
        else:
            columns[name] = cells
            descriptions[name] = {"LongName": long_name, "Levels": labels}
    cases = list(range(1, 1 + max(map(len, columns.values()), default=0)))
    if not cases:
        raise DataError(f"{path} has variables and no cases. Check the file.")
    places = [f"case {case}" for case in cases]
    return Table(path, columns | codes, cases, places=places, descriptions=descriptions)
