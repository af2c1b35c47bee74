import json
from pathlib import Path

import numpy as np
import pytest
from bids.layout import parse_file_entities

from bids_app.errors import DataError
from bids_app.outputs.analysis import RECORD, AnalysisFolder
from bids_app.outputs.dataset import describe_dataset
from bids_app.outputs.files import json_bytes, write
from bids_app.outputs.model import SavedModel, read_model
from bids_app.outputs.names import Names, slug
from bids_app.records.scan import Scan

SCAN = Scan(Path("x"), "image", "01", "a", "rest", (("run", "2"), ("space", "MNI"), ("res", "2")))


def test_json_holds_no_null_and_no_nan():
    value = {"a": None, "b": np.nan, "c": [None, np.float32(0.5)], "d": np.inf, "e": np.arange(2)}
    assert json.loads(json_bytes(value)) == {"c": ["n/a", 0.5], "d": "inf", "e": [0, 1]}


def test_names_follow_bids():
    names = Names(Path("out"), "AAL116", "simple")
    expected = (
        "sub-01_ses-a_task-rest_run-2_space-MNI_atlas-AAL116_res-2_desc-simple_timeseries.tsv"
    )
    assert names.series(SCAN) == Path("out/sub-01/ses-a/func", expected)
    network = names.network([SCAN], "sgr", {"lambda1": 0.02, "lambda2": 1e-5})
    entities = parse_file_entities(network.absolute(), config=["bids", "derivatives"])
    assert entities["desc"] == "simpleLambda1At0p02Lambda2At1em05" and entities["subject"] == "01"


def test_one_denoising_never_claims_the_networks_of_another(tmp_path):
    every = [
        Names(tmp_path, "A", desc)
        for desc in ("simple", "simple+gsr", "simpleabc123", "simple123abc")
    ]
    paths = [
        [names.network([SCAN], "sr", point) for point in ({"lambda": 0.3}, {})] for names in every
    ]
    write({path: b"" for own in paths for path in own})
    assert [names.networks([SCAN]) for names in every] == paths


def test_texts_that_differ_give_file_names_that_differ():
    texts = ["a b", "ab", "a/b", "北", "京", "", "..", "x" * 99, "x" * 98]
    assert len(set(map(slug, texts))) == len(texts) and slug("DX_GROUP") == "DX_GROUP"


def test_what_the_user_added_to_the_dataset_is_kept(tmp_path):
    describe_dataset(tmp_path, Path("/first"))
    path = tmp_path / "dataset_description.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"Authors": ["A. N. Other"]}))
    (tmp_path / "README.md").write_text("Mine")
    describe_dataset(tmp_path, Path("/second"))
    description = json.loads(path.read_text())
    assert description["Authors"] and (tmp_path / "README.md").read_text() == "Mine"
    assert sorted(description["DatasetLinks"].values()) == ["file:///first", "file:///second"]


def test_a_record_cannot_have_files_outside_its_folder_removed(tmp_path):
    outside = {"../../mine.txt": ""}
    record = {"settings": {}, "about": {}, "index": {}, "results": outside, "report": outside}
    folder = AnalysisFolder(tmp_path / "group" / "a")
    write({tmp_path / "mine.txt": b"", folder.path / RECORD: json_bytes(record)})
    folder.replace_report({})
    folder.replace({}, {})
    assert (tmp_path / "mine.txt").exists()


def test_a_model_comes_back_and_holds_no_pickle(tmp_path):
    model = SavedModel({}, {"classes": ["001", "None"]}, {"w": np.arange(3.0)}, {"atlas.tsv": b"x"})
    write({tmp_path / name: data for name, data in model.files().items()})
    found = read_model(tmp_path)
    assert found.facts["classes"] == ["001", "None"] and found.arrays["w"].tolist() == [
        0,
        1,
        2,
    ]
    (tmp_path / "atlas.tsv").unlink()
    with pytest.raises(DataError, match=r"atlas\.tsv cannot be read"):
        read_model(tmp_path)
    with pytest.raises(ValueError, match="allow_pickle"):
        SavedModel({}, {}, {"w": np.array([{}])}, {}).files()
