"""What a labels table's BIDS sidecar, or an SPSS file itself, says of its columns."""

from pathlib import Path

from bids_app.errors import UserError
from bids_app.formats.tables import Table, fold, lookup, read_json, same_value
from bids_app.inputs.found import sidecar
from bids_app.labels.missing import WORDS
from bids_app.records.provenance import ColumnRecord

LONGEST_NAME = 60  # a longer text is an explanation, and would not fit a figure


class LabelSidecar:
    def __init__(self, table: Table) -> None:
        self._columns = {fold(name): entry for name, entry in table.descriptions.items()}
        # BIDS gives only a TSV file a sidecar, so the JSON beside a CSV file may be anything.
        self._is_trusted = bool(self._columns) or table.path.suffix.lower() == ".tsv"
        if self._columns:
            return
        for path in filter(Path.is_file, sidecar(table.path)):
            try:
                self._columns = {fold(name): entry for name, entry in read_json(path).items()}
            except UserError:
                if self._is_trusted:
                    raise

    def missing_values(self, column: str) -> set[str]:
        """The levels that it describes as missing."""
        levels = self._levels(column) if self._is_trusted else {}
        return {level for level, meaning in levels.items() if _means_missing(str(meaning))}

    def described(self, column: str) -> ColumnRecord:
        record: ColumnRecord = {}
        if long_name := _as_name(lookup(self._columns, fold(column), "LongName")):
            record["long_name"] = long_name
        if units := _as_name(lookup(self._columns, fold(column), "Units")):
            record["units"] = units
        names = {level: _as_name(meaning) for level, meaning in self._levels(column).items()}
        if any(names.values()):
            record["levels"] = {level: name for level, name in names.items() if name}
        return record

    def _levels(self, column: str) -> dict[str, object]:
        """Each level's meaning, by its `same_value`."""
        levels = lookup(self._columns, fold(column), "Levels")
        if not isinstance(levels, dict):
            return {}
        return {
            same_value(level): lookup(meaning, "Description") or meaning
            for level, meaning in levels.items()
        }


def _as_name(value: object) -> str:
    name = " ".join(value.split()).removesuffix(".") if isinstance(value, str) else ""
    return name if len(name) <= LONGEST_NAME else ""


def _means_missing(meaning: str) -> bool:
    description = same_value(meaning)
    return description == "n/a" or WORDS.fullmatch(description) is not None
