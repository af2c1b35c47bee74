"""The sixth stage: an analysis's tables, models and settings, as files."""

from functools import partial
from pathlib import Path

from bids_app.evaluation.outcome import Evaluation
from bids_app.networks.method import Networks
from bids_app.outputs.analysis import SETTINGS, AnalysisFolder, Record
from bids_app.outputs.files import Content, json_bytes
from bids_app.outputs.results import node_names
from bids_app.outputs.sidecars import network_metadata, sidecar_of
from bids_app.outputs.tsv import matrix_bytes
from bids_app.workflows.settings import Settings
from bids_app.workflows.stages.limits import UsableRuns


def write(
    evaluation: Evaluation,
    usable: UsableRuns,
    folder: AnalysisFolder,
    record: Record,
    settings: Settings,
) -> None:
    """`settings` are only recorded, so that the analysis can be repeated."""
    tables_and_models, index = evaluation.files(folder.path.name)
    files = {
        SETTINGS: json_bytes(settings.as_config(settings.options())),
        **tables_and_models,
        **_cohort_network_files(evaluation, usable),
    }
    about = evaluation.about | {"analysis": folder.path.name}
    folder.replace(files, record | {"about": about, "index": index})


def _cohort_network_files(evaluation: Evaluation, usable: UsableRuns) -> dict[str, Content]:
    """Each sample's network under the final model. They depend on the analysis, so live in it."""
    files: dict[str, Content] = {}
    for row_name, networks in evaluation.networks.items():
        (member,) = evaluation.models[row_name].members
        of_atlas = usable.by_name.get(member.atlas, usable)  # a member names one only among several
        recipe, entry = of_atlas.plan.recipe, member.network.entry
        for place, row in enumerate(evaluation.rows):
            runs = of_atlas.samples[row]
            name = recipe.names.network([run.scan for run in runs], entry.name, {}).name
            path = Path("networks", row_name, name)
            sources = [recipe.source(run) for run in runs]
            metadata = network_metadata(entry.name, entry.title, member.network.point, sources)
            files[path.as_posix()] = partial(
                _text, recipe.region_names, entry.name, networks, place
            )
            files[sidecar_of(path).as_posix()] = json_bytes(metadata)
    return files


def _text(regions: list[str], method: str, networks: Networks, place: int) -> bytes:
    (matrix,) = networks[place : place + 1]
    return matrix_bytes(node_names(method, regions, len(matrix)), matrix)
