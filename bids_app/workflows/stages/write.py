"""The fifth stage: an analysis's tables, models and settings, as files."""

from functools import cache, partial
from itertools import chain
from pathlib import Path

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import ATLASES
from bids_app.inputs.families import LARGEST_FAMILY
from bids_app.networks.method import Networks
from bids_app.outputs.analysis import SETTINGS, AnalysisFolder, Record
from bids_app.outputs.files import Content, json_bytes
from bids_app.outputs.model import Families, SavedModel, TrainingAtlas, TrainingRecord
from bids_app.outputs.results import node_names, result_files
from bids_app.outputs.sidecars import network_metadata, sidecar_of
from bids_app.outputs.tsv import matrix_bytes
from bids_app.parallel import run_tasks
from bids_app.records.arrays import AnyArray, Indices
from bids_app.workflows.overlap import fingerprints, traces_of
from bids_app.workflows.settings import Settings
from bids_app.workflows.stages.evaluate import Evaluated
from bids_app.workflows.stages.plan import Plan


def write(outcome: Evaluated, folder: AnalysisFolder, record: Record, settings: Settings) -> None:
    """`settings` are only recorded, so that the analysis can be repeated."""
    cohort, results = outcome.cohort, outcome.evaluation.results
    tables, index = result_files(results)
    about = cohort.provenance(settings.command) | {"analysis": folder.path.name}
    about["timings"] |= {"Networks and classification": round(outcome.seconds, 2)}
    files = {
        SETTINGS: json_bytes(settings.as_config(settings.options())),
        **tables,
        **_model_files(outcome, folder.path.name, settings),
        **_cohort_network_files(outcome),
    }
    scans = sorted(run.sidecar["Input"]["checksum"][:12] for run in cohort.runs)
    # In a container every dataset has the same path, and so by default the same analysis name.
    earlier = set(folder.record().get("scans", ()))
    same_data = 2 * len(earlier.intersection(scans)) > len(earlier)
    replaceable = folder.record() and (same_data or settings.running.overwrite)
    keep_old = (folder.path / SETTINGS).exists() and not replaceable
    record = record | {"scans": scans, "about": about, "index": index}
    folder.replace(files, record, keep_old=keep_old)


def _model_files(outcome: Evaluated, name: str, settings: Settings) -> dict[str, bytes]:
    """Each model, with all that `predict` needs to treat new data as these were treated."""
    evaluation, files = outcome.evaluation, dict[str, bytes]()
    traces = cache(partial(_traces, outcome))
    for method, model in evaluation.models.items():
        keys = list(dict.fromkeys(member.atlas for member in model.members))
        cohort, *_ = cohorts = [outcome.cohort.by_atlas[key] for key in keys]
        first, *others = (_atlas(each.plan) for each in cohorts)
        source, (hashes, seen) = cohort.about["input"].copy(), traces(keys[0])
        del source["path"]
        training: TrainingRecord = {
            "analysis": name,
            "target": settings.analysis.target,
            "positive_class": evaluation.results.summary.get("positive_class"),
            "options": settings.options(),
            "input": source,
            "ready_made": cohort.plan.ready_made,
            "denoising": cohort.about["signal"],
            "tasks": sorted({run.scan.task for run in cohort.runs if run.scan.task}),
            "atlas": first,
            "other_atlases": others,
            "runs": hashes,
            "families": _families(outcome),
            "files": {
                f"sub-{run.scan.participant}": (
                    run.scan.path.relative_to(settings.input_dir).as_posix(),
                    run.sidecar["Input"]["checksum"][:12],
                )
                for run, *_ in (cohort.samples[row] for row in _trained_on(outcome))
            },
        }
        own = (path for each in cohorts for path in _own_files(each.plan.recipe.atlas))
        facts, arrays = model.state()
        saved = SavedModel(training, facts, arrays | seen, {p.name: p.read_bytes() for p in own})
        files |= {f"model-{method}/{file}": data for file, data in saved.files().items()}
    return files


def _own_files(atlas: Atlas) -> tuple[Path, ...]:
    return atlas.files if atlas.geometry and atlas.name not in ATLASES else ()


def _atlas(plan: Plan) -> TrainingAtlas:
    atlas, tables = plan.recipe.atlas, plan.parcellation
    return {
        "name": atlas.name,
        "digest": atlas.digest if atlas.geometry else None,
        "file": next((path.name for path in _own_files(atlas)), None),
        "header": {"names": tables.names, "atlas": tables.atlas} if tables else None,
    }


def _trained_on(outcome: Evaluated) -> Indices:
    """The samples that were analysed, less any test set."""
    rows, (model, *_) = outcome.evaluation.rows, outcome.evaluation.models.values()
    return rows[outcome.cohort.labels["participant_id"].isin(model.participants).to_numpy()[rows]]


def _families(outcome: Evaluated) -> Families | None:
    """Groups as large as a site's or a scanner's are no relatives."""
    if not (column := outcome.cohort.about["labels"].get("group_column")):
        return None
    labels = outcome.cohort.labels.iloc[_trained_on(outcome)]
    sizes = labels.groupby("group_id")["participant_id"].nunique()
    return (
        {"column": column, "ids": list(sizes.index)} if sizes.median() <= LARGEST_FAMILY else None
    )


def _traces(outcome: Evaluated, atlas: str) -> tuple[list[str], dict[str, AnyArray]]:
    """What `predict` knows the training scans by."""
    rows, (model, *_) = _trained_on(outcome), outcome.evaluation.models.values()
    tasks = ((outcome.samples[atlas][row], model.ready_made) for row in rows)
    hashes, sketches = zip(*run_tasks(traces_of, tasks), strict=True)
    people = list(outcome.cohort.labels["participant_id"].iloc[rows])
    return sorted(chain(*hashes)), fingerprints(sketches, people)


def _cohort_network_files(outcome: Evaluated) -> dict[str, Content]:
    """Each sample's network under the final model. They depend on the analysis, so live in it."""
    evaluation = outcome.evaluation
    files: dict[str, Content] = {}
    for row_name, networks in evaluation.networks.items():
        (member,) = evaluation.models[row_name].members
        cohort, entry = outcome.cohort.by_atlas[member.atlas], member.network.entry
        recipe, method = cohort.plan.recipe, entry.name
        for place, runs in enumerate(cohort.samples[row] for row in evaluation.rows):
            name = recipe.names.network([run.scan for run in runs], method, {}).name
            path = Path("networks", row_name, name)
            sources = [recipe.source(run) for run in runs]
            metadata = network_metadata(method, entry.title, member.network.point, sources)
            files[path.as_posix()] = partial(_text, recipe.region_names, method, networks, place)
            files[sidecar_of(path).as_posix()] = json_bytes(metadata)
    return files


def _text(regions: list[str], method: str, networks: Networks, place: int) -> bytes:
    (matrix,) = networks[place : place + 1]
    return matrix_bytes(node_names(method, regions, len(matrix)), matrix)
