"""Works out an input folder's layout, when --input-format does not give it."""

from pathlib import Path

from bids_app.errors import DataError, InvalidDataset
from bids_app.inputs.found import contents, is_our_output, subfolders
from bids_app.inputs.grid import read_grid
from bids_app.inputs.layouts import cifti, denoised, dparsf, fmriprep, halfpipe, timeseries
from bids_app.inputs.options import Selection
from bids_app.records.matrices import is_network
from bids_app.records.scan import Scan

SAMPLED_PARTICIPANTS = 5  # One would not do, because that person's folder may be incomplete.


def detect_layout(root: Path, selection: Selection) -> str:
    """The layout, by the files' names alone. Any folder of tables counts as `timeseries`."""
    names = _sample_functional_names(root, selection)
    # C-PAC and HALFpipe also keep images and confounds, and name them as fMRIPrep does.
    pipelines = {timeseries.pipeline_of(name) for name in names}
    if is_our_output(root) or pipelines & {"C-PAC", "HALFpipe"}:
        return "timeseries"
    has_denoised_images = any(map(denoised.IMAGE.search, names))
    if has_denoised_images and not any(map(fmriprep.VOLUME_BOLD.search, names)):
        return "timeseries"
    if fmriprep.recognises(root, selection):
        return "fmriprep"
    if dparsf.find_stages(root):
        return "dparsf"
    derivatives = root / "derivatives"
    for folder in (*subfolders(root, "fmriprep"), *subfolders(derivatives), derivatives):
        if fmriprep.recognises(folder, selection):
            raise _not_the_output_folder(root, folder, selection)
    has_tables = any("_timeseries." in name or "_relmat." in name for name in names)
    has_images = any("_bold.nii" in name for name in names)
    if has_images and not has_tables:
        raise InvalidDataset(
            f"{root} holds BOLD images that fMRIPrep has not preprocessed. Run fMRIPrep or "
            "DPARSF first, and give its output folder. If they are already denoised and in MNI "
            "space, name them so: sub-01_task-rest_space-MNI152NLin6Asym_desc-denoised_bold.nii.gz."
        )
    return "timeseries"


def _not_the_output_folder(root: Path, found: Path, selection: Selection) -> InvalidDataset:
    """HALFpipe runs fMRIPrep itself, and leaves its own series beside fMRIPrep's folder."""
    series_folder = found.with_name(halfpipe.FOLDER)
    if any(map(halfpipe.SIGNATURE.search, _sample_functional_names(series_folder, selection))):
        return InvalidDataset(
            f"{root} is not the folder of HALFpipe's series. Give {series_folder} instead."
        )
    return InvalidDataset(f"{root} is not fMRIPrep's output folder. Give {found} instead.")


def _sample_functional_names(root: Path, selection: Selection) -> list[str]:
    """The names in the `func` folders of a few participants, preferably those requested."""
    requested = fmriprep.requested_folder_names(selection)
    everyone = subfolders(root, "sub-")
    people = [person for person in everyone if person.name in requested] or everyone
    func_folders = [
        func for person in people[:SAMPLED_PARTICIPANTS] for func in fmriprep.func_folders(person)
    ]
    task_folders = [task for func in func_folders for task in subfolders(func, "task-")]
    return [name for folder in func_folders + task_folders for name in contents(folder)]


def holds_network(scan: Scan) -> bool:
    """Whether a table that was listed as series is a network. A name that says series is final."""
    if timeseries.AFFIXES.search(scan.path.stem) or cifti.ENDING.search(scan.path.name):
        return False
    try:
        return is_network(read_grid(scan.path).values)
    except DataError:
        return False  # The error is reported when the scan is read.
