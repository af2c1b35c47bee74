"""The input, its denoising, and the networks."""

from collections.abc import Iterator, Mapping

from bids_app import __version__
from bids_app.records.provenance import Provenance, SignalRecord
from bids_app.records.results import Summary
from bids_app.report.methods.parameters import aside, grid_of, parameters
from bids_app.report.methods.references import Bibliography
from bids_app.report.words import counted, listed, plain

_LIMITS = {
    "max_mean_fd": "a mean framewise displacement above {} mm",
    "max_motion": "motion above {} mm or degrees",
    "min_time": "less than {} s of data retained",
    "min_dof": "fewer than {} temporal degrees of freedom",
}


def sentences(about: Provenance, summary: Summary | None, cite: Bibliography) -> Iterator[str]:
    yield from _input(about, cite)
    denoisings = summary.get("denoisings", {}) if summary else {}
    yield from _signal(about, denoisings, cite)
    yield from _networks(about, summary, cite)


def _input(about: Provenance, cite: Bibliography) -> Iterator[str]:
    version = about.get("versions", {}).get("fbnclass", __version__)
    yield f"Data were analysed with fbnclass {version}."
    source = about.get("input", {})
    layout = source.get("format", "")
    if pipeline := {"fmriprep": "fMRIPrep", "dparsf": "DPARSF"}.get(layout):
        notes = [f"{key} {source.get(key)}" for key in ("stage", "space") if source.get(key)]
        name = source.get("pipeline", pipeline)
        credit = cite(layout) if pipeline.lower() in name.lower() else ""
        yield f"Images had been preprocessed with {name}{credit}{aside(notes)}."
    elif layout == "timeseries":
        origin = f" from {source['pipeline']}" if "pipeline" in source else ""
        cleaned = "" if about.get("signal", {}).get("confounds") else " denoised"
        data = source.get("data") or f"{cleaned} regional time series".strip()
        yield f"The input consisted of {data}{origin}."
        if source.get("pipeline") == "CONN":
            yield (
                "Volumes were weighted as CONN weights each condition, and any that it had flagged "
                "for scrubbing were removed."
            )
    elif layout == "matrices":
        yield "The input consisted of precomputed connectivity matrices."
    atlases = [
        f"the {atlas['name']} atlas{cite(atlas.get('citation'))}"
        + aside([counted(atlas["regions"], "region")] if "regions" in atlas else [])
        for atlas in about.get("atlases") or [about.get("atlas", {})]
        if "name" in atlas
    ]
    lone = about.get("atlas", {})
    if len(atlases) == 1 and lone.get("name") == f"ROI{lone.get('regions')}":  # our own stand-in
        yield f"There were {lone['regions']:,} regions."
    elif atlases:
        yield f"Regions were defined by {listed(atlases)}."


def _signal(
    about: Provenance, denoisings: Mapping[str, SignalRecord], cite: Bibliography
) -> Iterator[str]:
    signal, limits = about.get("signal", {}), about.get("exclusion", {})
    if fwhm := signal.get("smoothing_fwhm"):
        yield f"Images were smoothed with a Gaussian kernel of {plain(fwhm)} mm FWHM."
    if dummies := signal.get("dummy_scans"):
        which = "Non-steady-state volumes" if dummies == "auto" else f"Initial volumes ({dummies})"
        yield f"{which} were discarded."
    if threshold := signal.get("fd_thresh"):
        yield (
            f"Volumes with a framewise displacement{cite('fd')} above {plain(threshold)} mm were "
            "censored."
        )
    steps = ["detrended"] if signal.get("detrend") else []
    if band := signal.get("band_pass"):
        steps.append(_filter(*band))
    confounds = signal.get("confounds")
    if confounds and not denoisings:
        steps.append(f"denoised by regressing out {confounds}")
    if steps:
        yield f"Regional time series were {listed(steps)}."
    if denoisings:
        yield _several_denoisings(denoisings)
    if coverage := limits.get("min_coverage"):
        yield f"Regions with less than {100 * coverage:g}% coverage were treated as missing."
    rules = [rule.format(plain(limits[key])) for key, rule in _LIMITS.items() if limits.get(key)]
    if rules:
        yield f"Scans were excluded if they had {listed(rules, 'or')}."
    if denoisings:
        yield "A scan that was excluded under any denoising was excluded under all."


def _several_denoisings(denoisings: Mapping[str, SignalRecord]) -> str:
    if not any(signal.get("confounds") for signal in denoisings.values()):
        return f"We compared {len(denoisings)} denoised versions of the data: {listed(denoisings)}."
    ways = [
        f"regressing out {signal['confounds']} ({name})"
        if "confounds" in signal
        else f"no censoring, detrending, filtering or regression ({name})"
        for name, signal in denoisings.items()
    ]
    return f"We compared {len(ways)} denoising strategies: {'; '.join(ways[:-1])}; and {ways[-1]}."


def _filter(low: float | None, high: float | None) -> str:
    if low and high:
        return f"band-pass filtered ({low:g} to {high:g} Hz)"
    return f"high-pass filtered ({low:g} Hz)" if low else f"low-pass filtered ({high:g} Hz)"


def _networks(about: Provenance, summary: Summary | None, cite: Bibliography) -> Iterator[str]:
    methods = summary["methods"] if summary else {}
    # The reference method comes last.
    rows = sorted(methods, key=lambda row: methods[row]["network_method"] == "pc")
    described = [
        methods[row]["title"]
        + cite(methods[row].get("citation"))
        + parameters(grid_of(methods[row], own=True))
        for row in rows
        if row != "matrices"
    ] or [
        made["title"] + cite(made.get("citation")) + parameters(made.get("parameters", {}))
        for made in about.get("networks", [])
    ]
    if described and "matrices" in methods:
        yield f"The matrices were analysed both as supplied and transformed to {listed(described)}."
    elif described:
        yield f"Functional networks were estimated by {listed(dict.fromkeys(described))}."
