"""Chooses among the versions of a run that a pipeline saved: its atlases and its denoisings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bids_app.errors import UsageError, listed
from bids_app.inputs.found import generated_by
from bids_app.inputs.layouts import denoised, xcp_d
from bids_app.inputs.layouts.timeseries import ACQUISITION_ENTITIES, GRID_ENTITIES, is_derivative
from bids_app.inputs.names import bids_label
from bids_app.records.scan import Scan

ATLAS_KEYS = ("atlas", "seg")
DENOISING_KEYS = ("feature", "reg", "desc")  # HALFpipe's, C-PAC's and everyone else's
SEVERAL_VERSIONS = "several_versions"  # a kind of error


def one_version_per_run(
    root: Path, scans: Sequence[Scan], atlas: str | None, denoising: str | None
) -> tuple[list[Scan], dict[str, str]]:
    """Each run once: with one atlas and denoising, and not again within a file of joined runs.

    The scans keep only the entities that describe their acquisition. The others, which they share,
    are given apart.
    """
    scans = _called(scans, ATLAS_KEYS, atlas)
    of_every_denoising = scans
    scans = _called(scans, DENOISING_KEYS, denoising)
    # --denoise chooses by one entity only, and C-PAC's names may differ in `reg` and in `desc`.
    is_denoising_chosen = len(scans) < len(of_every_denoising)
    keys_of_options = ATLAS_KEYS if is_denoising_chosen else (*ATLAS_KEYS, *DENOISING_KEYS)
    are_images = denoised.is_image(scans[0].path)
    if are_images and _values(scans, "desc") == [denoised.UNSMOOTHED, denoised.SMOOTHED]:
        scans = _called(scans, ["desc"], denoised.UNSMOOTHED)  # The listing has a notice of this.
    all_keys = dict.fromkeys(key for scan in scans for key, _ in scan.entities)
    processing_keys = [key for key in all_keys if key not in ACQUISITION_ENTITIES]
    for key in (*processing_keys, *GRID_ENTITIES):
        _check_one_value(root, scans, key, has_option=key in keys_of_options)
    processing = {
        key: value for scan in scans for key, value in scan.entities if key in processing_keys
    }
    described_as_xcp_d = generated_by(root).lower().startswith("xcp")
    named_as_xcp_d = any(xcp_d.SIGNATURE.search(scan.path.name) for scan in scans)
    if described_as_xcp_d or named_as_xcp_d or are_images:
        scans = xcp_d.without_joined_runs(scans)
    return [_without_processing_entities(scan) for scan in scans], processing


def carried_name(entities: Mapping[str, str], keys: Sequence[str], name: str) -> str | None:
    """How these entities spell a name, which may have been typed with its key: `seg-Glasser`."""
    for key in keys:
        if key in entities and _spells(entities[key], key, name):
            return entities[key]
    return None


def _spells(value: str, key: str, name: str) -> bool:
    return value.lower() == bids_label(name, key).lower()


def _called(scans: Sequence[Scan], keys: Sequence[str], name: str | None) -> Sequence[Scan]:
    """The scans that carry this name under one of the keys or, if none does, all of them."""
    if not name:
        return scans
    spellings = [name]
    if keys == ATLAS_KEYS:
        spellings.append(name.rstrip("0123456789"))  # AAL116 may be `aal`.
    for spelling in spellings:
        for key in keys:
            values = _values(scans, key)
            matching = [value for value in values if value and _spells(value, key, spelling)]
            if len(values) > 1 and len(matching) == 1:
                return [scan for scan in scans if (key, matching[0]) in scan.entities]
    return scans


def _values(scans: Sequence[Scan], key: str) -> list[str]:
    """With an empty one if some derivative lacks the entity."""
    comparable = (scan for scan in scans if key in dict(scan.entities) or is_derivative(scan.path))
    return sorted({dict(scan.entities).get(key, "") for scan in comparable})


def _check_one_value(root: Path, scans: Sequence[Scan], key: str, *, has_option: bool) -> None:
    values = _values(scans, key)
    if len(values) <= 1:
        return
    choices = listed((value or "(none)" for value in values), 20)
    problem = f"The tables in {root} differ in `{key}`: {choices}."
    by_filter = f'--bids-filter-file and a file that holds {{"bold": {{"{key}": "{values[-1]}"}}}}'
    if not has_option:
        raise UsageError(f"{problem} Choose one with {by_filter}.", option="bids_filter_file")
    option = "atlas" if key in ATLAS_KEYS else "denoise"
    raise UsageError(
        f"{problem} Choose one or several with --{option}, or one with {by_filter}.",
        kind=SEVERAL_VERSIONS,
        option=option,
        choices=filter(None, values),
    )


def _without_processing_entities(scan: Scan) -> Scan:
    kept = tuple((key, value) for key, value in scan.entities if key in ACQUISITION_ENTITIES)
    return replace(scan, entities=kept)
