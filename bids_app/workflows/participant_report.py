"""A participant's report, drawn from what is saved."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

from bids_app.outputs.files import digest, parse_arrays, read_json, text_bytes, write
from bids_app.outputs.names import scan_of
from bids_app.outputs.results import read_frame
from bids_app.outputs.sidecars import NetworkSidecar, Sidecar, read_sealed, sidecar_of
from bids_app.records.provenance import Provenance
from bids_app.records.scan import Scan, without_part
from bids_app.report.links import with_group_links
from bids_app.signals.run import FIGURES
from bids_app.workflows.exclusions import LeftOut, grouped
from bids_app.workflows.links import group_reports
from bids_app.workflows.networks import describe, on_disk
from bids_app.workflows.series import Extracted, Recipe, saved, unscreened
from bids_app.workflows.stages.find import sample_key
from bids_app.workflows.stages.limits import describe_processing

# The report's module is slow to import, so it is loaded only when a page has to be drawn.
if TYPE_CHECKING:
    from bids_app.report.participant import NetworkView, RunView

_FIGURES_OF_EXCLUDED = ("max_translation", "max_rotation", "mean_coverage")
_IN_TILES = (FIGURES["mean_fd"], FIGURES["max_fd"])  # and so not again among the details


class SampleRuns(NamedTuple):
    scans: Sequence[Scan]  # all the sample's scans
    runs: Sequence[Extracted]  # the series of those that were not left out


@dataclass(frozen=True, eq=False)
class Person:
    label: str
    samples: Sequence[SampleRuns]
    left_out: Sequence[LeftOut]
    other_runs: Sequence[Extracted] = ()  # saved by jobs that chose other sessions, tasks or runs

    @property
    def scans(self) -> list[Scan]:
        return [scan for sample in self.samples for scan in sample.scans]

    @property
    def runs(self) -> list[Extracted]:
        return [run for sample in self.samples for run in sample.runs]

    def networks(self, recipe: Recipe) -> dict[Path, NetworkSidecar]:
        """The saved networks that are up to date."""
        sidecars: dict[Path, NetworkSidecar] = {}
        for sample in self.samples:
            sidecars |= on_disk(recipe.names, sample.scans, sample.runs)
        for runs in grouped(self.other_runs, lambda run: sample_key(run.scan)):
            sidecars |= on_disk(recipe.names, [run.scan for run in runs], runs)
        return sidecars

    def with_other_scans(self, recipe: Recipe) -> Self:
        """Add what earlier jobs made of the scans that this job did not choose."""
        chosen = {scan.path for scan in self.scans} | {scan.path for scan in self.left_out}
        left_out_earlier = [
            scan
            for scan in _saved_exclusions(recipe, self.label)
            if scan.path not in chosen and without_part(scan.path).exists()
        ]
        accounted_for = chosen | {scan.path for scan in left_out_earlier}
        saved_series = set(recipe.names.all_series(self.label))
        chosen_series = set(map(recipe.names.series, self.scans))
        other_runs = []
        for path in sorted(saved_series - chosen_series):
            source = _source_file(path, recipe.input_dir)
            if source in accounted_for or not source.is_file():
                continue
            if run := saved(recipe, scan_of(path, source)):
                other_runs.append(run)
        left_out = sorted([*self.left_out, *left_out_earlier], key=lambda scan: scan.path)
        return replace(self, left_out=left_out, other_runs=other_runs)


def _saved_exclusions(recipe: Recipe, label: str) -> list[LeftOut]:
    try:
        table = read_frame(recipe.names.exclusions(label), ["file", "participant_id", "reason"])
        return [
            LeftOut(
                recipe.input_dir / row["file"], label, row["reason"], row.get("kind", "quality")
            )
            for row in table.to_dict("records")
        ]
    except (OSError, ValueError, KeyError):  # there is no list, or it is damaged
        return []


def _source_file(series_path: Path, input_dir: Path) -> Path:
    """The scan that saved series came from. Their sidecar gives it as `bids:<dataset>:<path>`."""
    uri = read_json(sidecar_of(series_path), Sidecar).get("Sources", [""])[0]
    return input_dir / uri.split(":", 2)[-1]


def is_drawn(recipe: Recipe, person: Person) -> bool:
    """Whether the person's report exists and is up to date."""
    path = recipe.names.report(person.label)
    return path.is_file() and path.read_bytes().endswith(_fingerprint_line(recipe, person))


def draw(recipe: Recipe, person: Person, about: Provenance) -> None:
    from bids_app.report.participant import participant_report

    scans = {scan.path: scan for scan in person.scans}
    runs = [_excluded_view(recipe, scan, scans.get(scan.path)) for scan in person.left_out]
    runs += [_run_view(recipe, run) for run in (*person.runs, *person.other_runs)]
    runs.sort(key=lambda run: run.name)
    networks = _network_views(recipe, person)

    methods = describe((view.method, view.parameters) for view in networks)
    processing = describe_processing(person.runs, recipe.options)
    about_person = about | processing | {"networks": methods, "timings": {}}
    page = participant_report(person.label, runs, networks, recipe.atlas.regions, about_person)
    linked = with_group_links(text_bytes(page), group_reports(recipe.names.root))
    write({recipe.names.report(person.label): linked + _fingerprint_line(recipe, person)})


def _run_view(recipe: Recipe, run: Extracted) -> "RunView":
    from bids_app.report.participant import RunView

    series = run.values()
    path = recipe.names.quality(run.scan)
    pictures: dict[str, Any] = parse_arrays(path.read_bytes()) if path.is_file() else {}
    return RunView(
        run.scan.path.name,
        series,
        run.kept(len(series)),
        tr=run.sidecar.get("RepetitionTime"),
        facts={
            name: fact for name, fact in run.sidecar["Summary"].items() if name not in _IN_TILES
        },
        quality=run.sidecar["Quality"],
        limits=_limits(recipe, run.sidecar.get("Parameters", {}).get("fd_thresh", 0)),
        **pictures,
    )


def _limits(recipe: Recipe, fd_thresh: float) -> dict[str, float]:
    limits = recipe.options.limits
    return {
        "fd_thresh": fd_thresh,
        "max_mean_fd": limits.max_mean_fd,
        "min_coverage": limits.min_coverage,
    }


def _excluded_view(recipe: Recipe, left_out: LeftOut, scan: Scan | None) -> "RunView":
    """Nothing is saved of an excluded scan, so it is read again for its motion and coverage."""
    from bids_app.report.participant import RunView

    view = RunView(left_out.path.name, excluded=left_out.reason)
    if not scan or left_out.kind == "unreadable":
        return view
    reread = unscreened(recipe, scan)
    if not reread:
        return view
    run, arrays = reread
    pictures = cast(dict[str, Any], arrays)
    signal = recipe.options.signal
    is_censored = not scan.denoised and signal.denoise != "none"
    fd_thresh = signal.fd_thresh if is_censored else 0
    view = replace(view, tr=run.tr, quality=run.quality, limits=_limits(recipe, fd_thresh))
    if run.raw is None:
        return replace(view, series=run.series, kept=run.kept, **pictures)

    # It was read without denoising, so mark here the volumes that censoring would remove.
    kept = run.kept
    if run.fd is not None and fd_thresh:
        kept = kept[~(run.fd[kept] > fd_thresh)]
    facts = {
        FIGURES[name]: round(run.quality[name], 3)
        for name in _FIGURES_OF_EXCLUDED
        if name in run.quality
    }
    return replace(view, kept=kept, facts=facts, **pictures)


def _network_views(recipe: Recipe, person: Person) -> list["NetworkView"]:
    from bids_app.report.participant import NetworkView

    has_several_samples = len(person.samples) > 1 or bool(person.other_runs)
    return [
        NetworkView(
            sidecar["Measure"],
            sidecar["MeasureDescription"],
            read_sealed(path, sidecar),
            sidecar["Parameters"],
            source=_session_and_task(path) if has_several_samples else "",
            converged=bool(sidecar["Diagnostics"].get("converged", True)),
        )
        for path, sidecar in sorted(person.networks(recipe).items())
    ]


def _session_and_task(path: Path) -> str:
    return ", ".join(re.findall("_((?:ses|task)-[^_]+)", path.name))


def _fingerprint_line(recipe: Recipe, person: Person) -> bytes:
    """The page's last line: a hash of all that it was drawn from."""
    sources = [
        sorted(run.sidecar["Fingerprint"] for run in (*person.runs, *person.other_runs)),
        [(scan.path.name, scan.reason) for scan in person.left_out],
        sorted(sidecar["Fingerprint"] for sidecar in person.networks(recipe).values()),
        vars(recipe.options.limits),
    ]
    return f"\n<!-- {digest(sources)} -->\n".encode()
