"""What the JSON files beside a scan say of it."""

from collections import ChainMap
from collections.abc import Mapping

from bids_app.errors import DataError
from bids_app.formats.tables import read_json
from bids_app.inputs.layouts import giga_connectome, halfpipe
from bids_app.records.limits import MAX_TR
from bids_app.records.scan import Scan

FIGURES = giga_connectome.FIGURES | halfpipe.FIGURES


def read_sidecars(scan: Scan) -> Mapping[str, object]:
    """Those of its series or its network. The nearest wins."""
    paths = (p for p in scan.companions if p == scan.sidecar or p.name.endswith("_timeseries.json"))
    return ChainMap(*map(read_json, paths))


def quality(sidecar: Mapping[str, object]) -> dict[str, float]:
    """Motion and the volumes lost, under our own names."""
    ours = sidecar.get("Quality")
    figures = (
        ours
        if isinstance(ours, dict)
        else {v: sidecar.get(k) for k, v in FIGURES.items() if k in sidecar}
    )
    return {name: float(v) for name, v in figures.items() if isinstance(v, int | float) and v >= 0}


def repetition_time(scan: Scan) -> float | None:
    """Seconds, from the nearest sidecar that has them."""
    for path in scan.companions:
        if path.suffix.lower() != ".json" or "confounds" in path.name:
            continue
        sidecar = read_json(path)
        seconds, rate = sidecar.get("RepetitionTime"), sidecar.get("SamplingFrequency")
        if seconds is None and isinstance(rate, int | float) and rate:
            # HALFpipe writes the repetition time itself under that name.
            seconds = rate if halfpipe.SIGN.search(scan.path.name) else 1 / rate
        if seconds is not None:
            return checked_time(seconds, str(path))
    return None


def checked_time(seconds: object, source: str) -> float:
    if type(seconds) in (int, float) and 0 < (time := float(str(seconds))) <= MAX_TR:
        return time
    raise DataError(
        f"{source} gives a repetition time of {seconds!r}, which is not a number of seconds "
        f"up to {MAX_TR:g}. Correct it, or give --tr."
    )
