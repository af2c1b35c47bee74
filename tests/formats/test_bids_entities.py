"""The entities that are read from pybids' configuration, against pybids itself."""

import subprocess
import sys
from pathlib import Path

import pytest
from bids.layout import Config, parse_file_entities
from bids.layout.writing import build_path

from bids_app.formats.bids_entities import bold_entity_order, entity_keys
from bids_app.outputs.names import Names
from bids_app.records.scan import Scan

CONFIGS = ["bids", "derivatives"]
NAMES = Names(Path("out"), "A", "d")
FIXED_VALUES = {"mt": "on", "part": "mag", "hemi": "L"}


def test_every_entity_of_pybids_that_has_a_key_is_known():
    defined = {name for config in CONFIGS for name in Config.load(config).entities}
    assert set(entity_keys()) == defined - {"suffix", "scans", "fmap", "datatype", "extension"}


@pytest.mark.parametrize(("name", "key"), entity_keys().items())
def test_pybids_reads_each_key_as_its_entity(name, key):
    value = FIXED_VALUES.get(key, "7")
    prefix = "/" if key == "sub" else "/x_"
    parsed = parse_file_entities(f"{prefix}{key}-{value}_xfm.txt", config=CONFIGS)
    assert str(parsed[name]) == value


def test_pybids_names_a_bold_image_in_the_same_order():
    entities = {name: FIXED_VALUES.get(key, "7") for name, key in entity_keys().items()}
    path = build_path(entities | {"suffix": "bold"}, Config.load("bids").default_path_patterns)
    *pairs, _ = Path(path).name.split("_")
    assert tuple(pair.partition("-")[0] for pair in pairs) == bold_entity_order()


def test_output_names_do_not_change_with_pybids():
    """Stored outputs are found by name. A key that pybids newly orders must not move."""
    before = ["acq", "ce", "rec", "dir", "run", "echo", "part", "chunk"]
    after = ["space", "atlas", "seg", "scale", "res"]
    ordered = {"sub", "ses", "task", "desc", *before, *after}
    others = sorted({*entity_keys().values(), "cohort"} - ordered)
    keys = [*reversed(after), *others, *reversed(before)]
    scan = Scan(Path("in"), "image", "A", "A", "A", tuple((key, "A") for key in keys))

    def stem(*keys):
        return "_".join(f"{key}-A" for key in ("sub", "ses", "task", *keys))

    assert NAMES.series(scan).name == f"{stem(*before, *others, *after)}_desc-d_timeseries.tsv"
    assert NAMES.regions(scan).name == f"{stem(*before, *after)}_dseg.tsv"


def test_pybids_is_neither_imported_nor_confused_with_a_dataset_called_bids(tmp_path):
    (tmp_path / "bids").mkdir()
    code = (
        "import sys; from bids_app.formats import bids_entities;"
        f"sys.path.insert(0, {str(tmp_path)!r});"
        "bids_entities.entity_keys(); bids_entities.bold_entity_order();"
        "sys.exit('bids' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
