"""Small input folders. Images are empty files: finding scans never opens one."""

import json

import numpy as np
from nibabel.cifti2 import BrainModelAxis, Cifti2Image, ParcelsAxis, SeriesAxis

from bids_app.inputs.find import find_scans
from bids_app.inputs.labels import read_folder_labels
from bids_app.inputs.options import Selection
from bids_app.labels.options import LabelOptions

MNI = "space-MNI152NLin2009cAsym"


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
    return path


def touch(root, *names):
    for name in names:
        write(root / name)
    return root


def noise(rows=30, columns=6, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns)).round(5)


def as_text(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def fmriprep_run(root, person, rest="task-rest", session=None, space=MNI, tr=2.0):
    """One run's image, mask, sidecar and confounds; returns the image."""
    levels = [f"sub-{person}", *([f"ses-{session}"] if session else [])]
    folder, run = root.joinpath(*levels, "func"), "_".join([*levels, rest])
    write(folder / f"{run}_{space}_desc-brain_mask.nii.gz")
    write(folder / f"{run}_{space}_desc-preproc_bold.json", {"RepetitionTime": tr})
    write(folder / f"{run}_desc-confounds_timeseries.tsv", "csf\ttrans_x\n1.5\tn/a\n2.5\t0.1\n")
    return write(folder / f"{run}_{space}_desc-preproc_bold.nii.gz")


def find(root, **selection):
    return find_scans(root, Selection(**selection))


def names(found):
    return [scan.path.name for scan in found.scans]


def label(root, table=None, *, selection=None, need_target=True, **options):
    """The labels of `root`; `table` is the text of a file to give as --labels."""
    if table is not None:
        options["labels"] = str(write(root.parent / "given.csv", table))
    options = LabelOptions(**options)
    found = find_scans(root, selection or Selection(), labels=options)
    return Labelled(found, read_folder_labels(found, options, need_target))


class Labelled:
    """Labels with our columns and the user's side by side, and their record as attributes."""

    def __init__(self, found, labels):
        self._labels = labels
        table = labels.table.drop(columns=labels.columns.columns, errors="ignore")
        self.table = table.join(labels.columns).reset_index(drop=True)
        self.scans = [found.scans[row] for row in labels.table.index]
        self.classes, self.positive_class = labels.classes, labels.positive_class
        self.exclusions = labels.exclusions.reset_index(drop=True)
        self.notices = [each.text for each in (*labels.reader.source.notices, *labels.notices)]

    def __getattr__(self, name):
        return self._labels.record.get(name)

    def column(self, name, option):
        values = self._labels.reader.read(name, option)
        return values[self._labels.table.index].reset_index(drop=True)


def people(tmp_path, *ids, sessions=(None,)):
    for person in ids:
        for session in sessions:
            fmriprep_run(tmp_path / "in", person, session=session)
    return tmp_path / "in"


def files(tmp_path, *names):
    return touch(tmp_path / "in", *names)


def targets(labels, by="participant_id"):
    return dict(zip(labels.table[by], labels.table.target, strict=True))


def save_parcels(path, values, step=None, names=None):
    """A CIFTI series with this step in seconds or, without one, a CIFTI network."""
    size = values.shape[1]
    places = [BrainModelAxis.from_surface([vertex], size, "CortexLeft") for vertex in range(size)]
    parcels = ParcelsAxis.from_brain_models([(f"P{n}", place) for n, place in enumerate(places)])
    rows = SeriesAxis(0, step, len(values)) if step else parcels
    if names:
        rows = ParcelsAxis.from_brain_models(list(zip(names, places, strict=True)))
    Cifti2Image(values, (rows, parcels)).to_filename(write(path))
    return path
