"""What the JSON files beside a scan say about it."""

from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path

from bids_app.errors import DataError
from bids_app.formats.tables import read_json
from bids_app.inputs.layouts import giga_connectome, halfpipe
from bids_app.records.limits import MAX_TR
from bids_app.records.scan import Scan

QUALITY_FIELDS = giga_connectome.QUALITY_FIELDS | halfpipe.QUALITY_FIELDS


def read_sidecars(scan: Scan) -> Mapping[str, object]:
    """The metadata of a scan's series or network. Where sidecars disagree, the nearest wins."""
    paths = [
        path
        for path in scan.companions
        if path == scan.sidecar or path.name.endswith("_timeseries.json")
    ]
    return ChainMap(*map(read_json, paths))


def quality(metadata: Mapping[str, object]) -> dict[str, float]:
    """Motion and the number of volumes lost, under the names that our own sidecars use."""
    measures = metadata.get("Quality")
    if not isinstance(measures, dict):
        measures = {
            name: metadata[field] for field, name in QUALITY_FIELDS.items() if field in metadata
        }
    return {
        name: float(value)
        for name, value in measures.items()
        if isinstance(value, int | float) and value >= 0
    }


def repetition_time(scan: Scan) -> float | None:
    """The repetition time in seconds, from the nearest sidecar that gives it."""
    for path in scan.companions:
        if path.suffix.lower() != ".json" or "confounds" in path.name:
            continue
        metadata = read_json(path)
        seconds = metadata.get("RepetitionTime")
        frequency = metadata.get("SamplingFrequency")
        if seconds is None and isinstance(frequency, int | float) and frequency:
            # HALFpipe stores the repetition time itself as the sampling frequency.
            seconds = frequency if halfpipe.SIGNATURE.search(scan.path.name) else 1 / frequency
        if seconds is not None:
            return check_repetition_time(seconds, path)
    return None


def check_repetition_time(seconds: object, source: Path) -> float:
    if isinstance(seconds, int | float) and not isinstance(seconds, bool) and 0 < seconds <= MAX_TR:
        return float(seconds)
    raise DataError(
        f"{source} gives a repetition time of {seconds!r}, which is not a number of seconds "
        f"up to {MAX_TR:g}. Correct it, or give --tr.",
        option="tr",
    )
