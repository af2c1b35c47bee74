"""An analysis's result tables as files, and back again."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, TypedDict

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.outputs import brainnet
from bids_app.outputs.files import json_bytes
from bids_app.outputs.migration import migrated
from bids_app.outputs.names import slug
from bids_app.outputs.tsv import (
    MISSING,
    cell,
    cells_bytes,
    matrix_bytes,
    number_cells,
    parse_matrix,
    restore,
)
from bids_app.records.arrays import Floats
from bids_app.records.results import TABLES, Results

SUMMARY = "metrics.json"


class Index(TypedDict):
    """What reading the results back needs to know."""

    text_columns: dict[str, list[str]]  # for each table that was written
    networks: dict[str, list[str]]  # each method's classes


def frame_bytes(table: pd.DataFrame) -> bytes:
    columns = []
    for _, values in table.items():
        if values.dtype == float and len(values) and not np.isinf(values).any():
            columns.append(number_cells(values.to_numpy()))
            continue
        cells = values.astype(object).where(values.notna(), None).tolist()
        if values.hasnans or not pd.api.types.is_numeric_dtype(values):
            safe = {text: cell(text) for text in {None, *(v for v in cells if isinstance(v, str))}}
            cells = [safe[v] if v is None or isinstance(v, str) else v for v in cells]
        columns.append(cells)
    return cells_bytes(list(table.columns), zip(*columns, strict=True))


def read_frame(path: Path | IO[bytes], text_columns: Sequence[str]) -> pd.DataFrame:
    """`text_columns` stay text, whatever they look like: `001`, `None`, `1.0`."""
    table = pd.read_csv(
        path,
        sep="\t",
        dtype=dict.fromkeys(text_columns, str),
        keep_default_na=False,
        na_values=[MISSING],
    )
    for column in table.columns.intersection(list(text_columns)):
        table[column] = table[column].map(restore, na_action="ignore")
    return table.rename(columns=restore)


def result_files(results: Results) -> tuple[dict[str, bytes], Index]:
    """Files by name, and their index."""
    tables = {name: table for name in TABLES if len((table := getattr(results, name)).columns)}
    files = {f"{name}.tsv": frame_bytes(table) for name, table in tables.items()}
    files[SUMMARY] = json_bytes(
        {
            **results.summary,
            **results.summary.get("external", {}),
            "metrics": results.metrics.set_index("method").to_dict("index"),
        }
    )
    for method, means in results.networks.items():
        files |= _network_files(results, method, means)
    index: Index = {
        "text_columns": {
            name: [column for column in table if _holds_text(table[column])]
            for name, table in tables.items()
        },
        "networks": {method: list(means) for method, means in results.networks.items()},
    }
    return files, index


def read_results(folder: Path, index: Index) -> Results:
    """A stored analysis of any format."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        del summary["metrics"]
        tables = {
            name: read_frame(folder / f"{name}.tsv", columns)
            for name, columns in index["text_columns"].items()
        }
        networks = {
            method: {
                name: parse_matrix((folder / f"{_mean(method, name)}.tsv").read_bytes())
                for name in classes
            }
            for method, classes in index["networks"].items()
        }
    except (OSError, ValueError, KeyError) as error:
        raise DataError(
            f"The results in {folder} cannot be read back ({error}). "
            "Run the analysis again, with --overwrite."
        ) from error
    return migrated(summary, tables, networks)


def node_names(method: str, regions: list[str], size: int) -> list[str]:
    """dHOFC's nodes are clusters of edges; every other method's are the regions."""
    return [f"cluster_{n + 1}" for n in range(size)] if method == "dhofc" else regions


def _holds_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) and any(isinstance(v, str) for v in column)


def _mean(method: str, name: str) -> str:
    return f"networks/{method}_mean-{slug(name)}"


def _network_files(results: Results, method: str, means: Mapping[str, Floats]) -> dict[str, bytes]:
    """Class means and their difference, and for BrainNet Viewer the contributing edges too."""
    networks = {_mean(method, name): mean for name, mean in means.items()}
    if len(means) == 2:
        other, positive = (means[name] for name in results.summary["classes"])
        networks[f"networks/{method}_difference"] = positive - other
    regions, size = results.regions, len(next(iter(means.values())))
    details = results.summary["methods"][method]
    atlas_suffix = ""
    if len({each.get("atlas") for each in results.summary["methods"].values()}) > 1:
        regions = regions[regions["atlas"] == details["atlas"]]
        atlas_suffix = f"@{details['atlas']}"
    names = node_names(details["network_method"], list(regions["name"]), size)
    files = {f"{stem}.tsv": matrix_bytes(names, matrix) for stem, matrix in networks.items()}

    if "x" not in regions or regions[["x", "y", "z"]].isna().any(axis=None):
        return files
    if names == list(regions["name"]):
        files |= {f"{stem}.edge": brainnet.edge_bytes(matrix) for stem, matrix in networks.items()}
    features = results.features[results.features["method"] == method]
    contributing = brainnet.contributing_network(features, list(regions["name"]))
    if contributing.any():
        files[f"networks/{method}_features.edge"] = brainnet.edge_bytes(contributing)
    weights = results.region_weights[results.region_weights["method"] == method]
    sizes = regions["name"].map(weights.set_index("region")["frequency"]).to_numpy(float)
    files[f"networks/{method}_features.node"] = brainnet.node_bytes(regions, np.nan_to_num(sizes))
    files[f"networks/regions{atlas_suffix}.node"] = brainnet.node_bytes(
        regions, np.ones(len(regions))
    )
    return files
