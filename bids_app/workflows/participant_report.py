"""A participant's report, drawn from what is saved."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from bids_app.outputs.files import digest, parse_arrays, read_json, text_bytes, write
from bids_app.outputs.names import scan_of
from bids_app.outputs.results import read_frame
from bids_app.outputs.sidecars import NetworkSidecar, Sidecar, read_sealed, sidecar_of
from bids_app.records.provenance import Provenance
from bids_app.records.scan import Scan
from bids_app.report.links import with_group_links
from bids_app.signals.run import FIGURES
from bids_app.workflows.exclusions import LeftOut, grouped
from bids_app.workflows.links import group_reports
from bids_app.workflows.networks import describe, on_disk
from bids_app.workflows.series import Extracted, Recipe, saved, unscreened
from bids_app.workflows.stages.find import sample_key
from bids_app.workflows.stages.limits import describe_processing

if TYPE_CHECKING:
    from bids_app.report.participant import RunView

_SHOWN = ("mean_fd", "max_fd", "max_translation", "max_rotation", "mean_coverage")


@dataclass(frozen=True, eq=False)
class Person:
    label: str
    samples: Sequence[tuple[Sequence[Scan], Sequence[Extracted]]]  # all scans, and those kept
    left_out: Sequence[LeftOut]
    others: Sequence[Extracted] = ()  # saved by jobs that chose other sessions, tasks or runs

    @property
    def runs(self) -> list[Extracted]:
        return [run for _, runs in self.samples for run in runs]

    def networks(self, recipe: Recipe) -> dict[Path, NetworkSidecar]:
        others = grouped(self.others, lambda run: sample_key(run.scan))
        samples = [*self.samples, *(([run.scan for run in runs], runs) for runs in others)]
        return {k: v for each in samples for k, v in on_disk(recipe.names, *each).items()}

    def with_other_scans(self, recipe: Recipe) -> Self:
        """With what earlier jobs made of the scans that this one did not choose."""
        names, root = recipe.names, recipe.input_dir
        scans = [scan for sample, _ in self.samples for scan in sample]
        chosen = {scan.path for scan in scans} | {each.path for each in self.left_out}
        earlier = []
        with suppress(OSError, ValueError, KeyError):  # there is none, or it is damaged
            rows = read_frame(
                names.exclusions(self.label), ["file", "participant_id", "reason"]
            ).to_dict("records")
            earlier = [
                LeftOut(root / r["file"], self.label, r["reason"], r.get("kind", "quality"))
                for r in rows
            ]
        earlier = [each for each in earlier if each.path not in chosen and each.path.exists()]
        known, others = chosen | {each.path for each in earlier}, []
        for path in sorted(set(names.all_series(self.label)).difference(map(names.series, scans))):
            uri = read_json(sidecar_of(path), Sidecar).get("Sources", [""])[0]
            source = root / uri.split(":", 2)[-1]
            if source.is_file() and source not in known:
                others.append(saved(recipe, scan_of(path, source)))
        left_out = sorted([*self.left_out, *earlier], key=lambda each: each.path)
        return replace(self, left_out=left_out, others=list(filter(None, others)))


def is_drawn(recipe: Recipe, person: Person) -> bool:
    path = recipe.names.report(person.label)
    return path.is_file() and path.read_bytes().endswith(_seal(recipe, person))


def draw(recipe: Recipe, person: Person, about: Provenance) -> None:
    from bids_app.report.participant import NetworkView, RunView, participant_report

    scans = {scan.path: scan for sample, _ in person.samples for scan in sample}
    runs = [_excluded(recipe, each, scans.get(each.path)) for each in person.left_out]
    for run in (*person.runs, *person.others):
        path, series = recipe.names.quality(run.scan), run.values()
        pictures: dict[str, Any] = parse_arrays(path.read_bytes()) if path.is_file() else {}
        facts, tr = run.sidecar["Summary"], run.sidecar.get("RepetitionTime")
        kept = run.kept(len(series))
        runs.append(RunView(run.scan.path.name, series, kept, tr=tr, facts=facts, **pictures))

    networks = [
        NetworkView(
            sidecar["Measure"],
            sidecar["MeasureDescription"],
            read_sealed(path, sidecar),
            sidecar["Parameters"],
            source=_session_and_task(path) if len(person.samples) > 1 or person.others else "",
            converged=bool(sidecar["Diagnostics"].get("converged", True)),
        )
        for path, sidecar in sorted(person.networks(recipe).items())
    ]
    made = describe((view.method, view.parameters) for view in networks)
    own = (
        about | describe_processing(person.runs, recipe.options) | {"networks": made, "timings": {}}
    )
    runs.sort(key=lambda run: run.name)
    page = participant_report(person.label, runs, networks, recipe.atlas.regions, own)
    linked = with_group_links(text_bytes(page), group_reports(recipe.names.root))
    write({recipe.names.report(person.label): linked + _seal(recipe, person)})


def _excluded(recipe: Recipe, left_out: LeftOut, scan: Scan | None) -> "RunView":
    """Nothing was saved of it, so it is read again, for its motion and coverage."""
    from bids_app.report.participant import RunView

    view = RunView(left_out.path.name, excluded=left_out.reason)
    if not scan or left_out.kind == "unreadable" or not (found := unscreened(recipe, scan)):
        return view
    run, pictures = found[0], cast(dict[str, Any], found[1])
    if run.raw is None:
        return replace(view, series=run.series, kept=run.kept, tr=run.tr, **pictures)
    kept, threshold = run.kept, recipe.options.signal.fd_thresh
    if run.fd is not None and threshold and recipe.options.signal.denoise != "none":
        kept = kept[~(run.fd[kept] > threshold)]
    facts = {FIGURES[name]: round(run.quality[name], 3) for name in _SHOWN if name in run.quality}
    return replace(view, kept=kept, tr=run.tr, facts=facts, **pictures)


def _session_and_task(path: Path) -> str:
    return ", ".join(re.findall("_((?:ses|task)-[^_]+)", path.name))


def _seal(recipe: Recipe, person: Person) -> bytes:
    """The page's last line, which says what it was drawn from."""
    sources = [
        sorted(run.sidecar["Fingerprint"] for run in (*person.runs, *person.others)),
        [(each.path.name, each.reason) for each in person.left_out],
        sorted(sidecar["Fingerprint"] for sidecar in person.networks(recipe).values()),
        vars(recipe.options.limits),
    ]
    return f"\n<!-- {digest(sources)} -->\n".encode()
