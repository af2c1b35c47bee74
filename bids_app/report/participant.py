"""The report of one participant: is this person's data fit to use?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.provenance import Provenance
from bids_app.report import provenance
from bids_app.report.edge_weights import meaning_of
from bids_app.report.figures import drawn_page
from bids_app.report.page import (
    Absent,
    Block,
    Concern,
    Facts,
    Figure,
    Section,
    Text,
    Tiles,
)
from bids_app.report.plots.matrices import stencil_matrix
from bids_app.report.plots.runs import CARPET_RANGE, plot_coverage, stencil_atlas, stencil_run
from bids_app.report.regions import Regions
from bids_app.report.words import capital, counted, listed, number, percent, plain, settings

_LEAST_COVERED = 12
_MANY_CENSORED = 0.25


@dataclass(frozen=True, eq=False)
class RunView:
    """Whatever is known of one run. `kept`, `raw` and `fd` share one count of volumes."""

    name: str
    series: Floats | None = None  # kept volumes x regions, denoised
    kept: Indices | None = None
    raw: Floats | None = None  # all volumes x regions, before denoising
    fd: Floats | None = None  # mm
    tr: float | None = None
    coverage: Floats | None = None  # 0 to 1, for each region
    mean_image: Floats | None = None
    labels: Indices | None = None  # on the image's grid: 0, or a region's number from 1
    affine: Floats | None = None
    facts: Mapping[str, str | float] = field(default_factory=dict)
    quality: Mapping[str, float] = field(default_factory=dict)  # the figures that limits judge
    limits: Mapping[str, float] = field(default_factory=dict)  # those in force, by option
    excluded: str | None = None  # why

    @property
    def retained(self) -> Mask:
        """For each original volume, whether it was kept. Empty where nothing is known."""
        kept = self.kept
        if kept is None and self.series is not None:
            kept = np.arange(len(self.series))
        count = max((len(part) for part in (self.raw, self.fd) if part is not None), default=0)
        if kept is None:
            return np.ones(count, dtype=bool)
        return np.isin(np.arange(max(count, kept.max(initial=-1) + 1)), kept)

    @property
    def n_dummies(self) -> int:
        return int(self.quality.get("dummy_scans", 0))

    @property
    def censored(self) -> Mask:
        """The volumes that were dropped, other than the dummy scans at the start."""
        retained = self.retained
        return ~retained & (np.arange(len(retained)) >= self.n_dummies)

    @property
    def signals(self) -> Floats | None:
        """An excluded run was never denoised."""
        return self.raw if self.series is None else self.series

    @property
    def missing(self) -> Indices:
        if self.signals is None or not len(self.signals):
            return np.empty(0, dtype=int)
        return np.flatnonzero(~(np.ptp(self.signals, axis=0) > 0))


@dataclass(frozen=True, eq=False)
class NetworkView:
    method: str
    title: str
    matrix: Floats
    parameters: Mapping[str, float] = field(default_factory=dict)
    source: str = ""  # the session and task, where there are several
    converged: bool = True


def participant_report(
    participant: str,
    runs: Sequence[RunView],
    networks: Sequence[NetworkView],
    regions: pd.DataFrame,
    about: Provenance,
) -> str:
    """The HTML. `regions` is as in `Results`."""
    atlas, name = Regions.of(regions), f"sub-{participant.removeprefix('sub-')}"
    sections = [_summary(runs, networks, atlas)]
    for place, run in enumerate(runs, 1):
        title = (f"Run {place}" if len(runs) > 1 else "Run") + " (excluded)" * bool(run.excluded)
        sections.append(Section(f"run{place}", title, list(_run(name, run, place, atlas))))
    drawn: list[Block] = [_network(name, view, k, atlas) for k, view in enumerate(networks, 1)]
    blocks = [Text(_networks_made(runs, networks)), *drawn]
    sections += [Section("networks", "Networks", blocks), *provenance.sections(about)]
    subtitle = provenance.subtitle("Participant report", about)
    return drawn_page(name, subtitle, sections, participant=name)[0]


def _networks_made(runs: Sequence[RunView], networks: Sequence[NetworkView]) -> str:
    if not networks:
        why = ", since every run was excluded" if all(run.excluded for run in runs) else ""
        return f"No network was estimated for this participant{why}."
    verb = "was" if len(networks) == 1 else "were"
    methods = listed(dict.fromkeys(view.title for view in networks))
    return f"{counted(len(networks), 'network')} {verb} estimated, by {methods}."


def _summary(runs: Sequence[RunView], networks: Sequence[NetworkView], atlas: Regions) -> Section:
    concerns = [concern for run in runs for concern in _concerns(run, atlas)]
    if stopped := dict.fromkeys(view.method for view in networks if not view.converged):
        text = f"The solver stopped early for {listed(stopped)}, so the result may be inexact."
        concerns.append(Concern("A network did not converge.", text))
    if usable := sum(not run.excluded for run in runs):
        text = (
            f"{f'{usable} of ' * (usable < len(runs))}{counted(len(runs), 'run')} passed the "
            f"quality checks, giving {counted(len(networks), 'network')}."
            + " There are no warnings."
            * (not concerns)
        )
    else:
        text = "This participant was excluded: no run passed the quality checks."
    if any(run.mean_image is not None for run in runs):
        text += " Registration is not checked automatically, so inspect the atlas overlay below."
    return Section("answer", "Summary", [Text(text), *concerns])


def _concerns(run: RunView, atlas: Regions) -> Iterator[Concern]:
    censored = run.censored[run.n_dummies :]
    if run.excluded:
        yield Concern(f"{run.name} was excluded.", capital(run.excluded))
    elif censored.sum() > _MANY_CENSORED * len(censored):
        lost = percent(censored.mean(), 0)
        yield Concern("Many volumes were censored.", f"{run.name} lost {lost} of them.")
    if len(missing := run.missing):
        names = listed((atlas.labels[index] for index in missing), most=len(missing))
        text = f"{run.name} has no usable signal in {names}."
        yield Concern(f"{counted(len(missing), 'region')} missing.", text)


def _run(participant: str, run: RunView, place: int, atlas: Regions) -> Iterator[Block]:
    subject = run.name if participant in run.name else f"{participant}: {run.name}"
    if run.excluded:
        yield Text(f"{run.name} was excluded. {capital(run.excluded)}")
    else:
        yield Text(f"{run.name} passed the quality checks.")
    if tiles := list(_tiles(run)):
        yield Tiles(tiles)
    if run.mean_image is not None and run.labels is not None and run.affine is not None:
        yield Figure(
            f"atlas{place}",
            "Atlas overlaid on the mean image",
            "Orange lines are the borders of the regions; hover over the image to hide them. They "
            "should lie within the brain in every slice. Borders outside it, or a brain that is "
            "shifted, tilted or cut off, indicate poor normalisation. L and R are the "
            "participant's left and right; P is posterior and A anterior. Coordinates are in mm.",
            partial(stencil_atlas, run.mean_image, run.labels, run.affine, subject),
        )
    yield _timeline(subject, run, place, atlas)
    if run.coverage is not None:
        yield _coverage(subject, run.coverage, place, atlas, run.limits.get("min_coverage"))
    if run.mean_image is None:
        yield Absent("There is no atlas overlay: no image was read for this run.")
    if run.facts:
        facts = {
            name: number(v) if isinstance(v, float) else plain(v) for name, v in run.facts.items()
        }
        yield Facts("Details", facts)


def _tiles(run: RunView) -> Iterator[tuple[str, str, str]]:
    if len(retained := run.retained):
        minutes = f", {retained.sum() * run.tr / 60:.1f} minutes" if run.tr else ""
        dropped = {"dummy": run.n_dummies, "censored": int(run.censored.sum())}
        lost = ", ".join(f"{count:,} {kind}" for kind, count in dropped.items() if count)
        detail = f"of {len(retained):,}{minutes}" + (f" ({lost})" if lost else "")
        yield "Usable volumes", f"{retained.sum():,}", detail
    if run.signals is not None:
        count = run.signals.shape[1]
        yield "Regions present", f"{count - len(run.missing):,}", f"of {count:,}"
    if "mean_fd" in run.quality:
        details = []
        if limit := run.limits.get("max_mean_fd"):
            details.append(f"limit {limit:g} mm")
        if "max_fd" in run.quality:
            details.append(f"largest single movement {number(run.quality['max_fd'])} mm")
        yield "Mean head motion (FD)", f"{number(run.quality['mean_fd'])} mm", "; ".join(details)


def _coverage(
    subject: str, coverage: Floats, place: int, atlas: Regions, limit: float | None
) -> Block:
    shares = np.nan_to_num(coverage)
    least = [k for k in np.argsort(shares, kind="stable")[:_LEAST_COVERED] if shares[k] < 0.995]
    if not least:
        return Text("Coverage is complete: every region lies entirely within the scanned brain.")
    return Figure(
        f"coverage{place}",
        "Regions with the lowest coverage",
        "A short bar marks a region that lies partly outside the field of view or the brain mask."
        + (f" Below {percent(limit, 0)}, the region is treated as missing." if limit else ""),
        partial(plot_coverage, {atlas.labels[k]: float(shares[k]) for k in least}, subject),
    )


def _timeline(subject: str, run: RunView, place: int, atlas: Regions) -> Block:
    retained = run.retained
    if not len(retained):
        return Absent("There are no time series or motion estimates to show for this run.")
    carpets = {} if run.raw is None else {"Time series before denoising": run.raw}
    if run.series is not None:
        spaced = np.full((len(retained), run.series.shape[1]), np.nan)
        spaced[retained] = run.series
        carpets["Time series" + " after denoising" * bool(carpets)] = spaced
    if run.fd is None:
        caption = "This run came with no motion estimates."
    else:
        caption = "Framewise displacement (FD) is how far the head moved between volumes."
    if carpets:
        caption += (
            f" In a carpet plot each row is a region, from black (-{CARPET_RANGE} SD) to white "
            f"(+{CARPET_RANGE} SD); a flat grey row is a missing region. Vertical stripes are "
            "global signals, often from motion or breathing, and should be faint after denoising."
        )
    title = "Carpet plot" if run.fd is None else "Head motion" + " and carpet plots" * bool(carpets)
    if run.n_dummies:
        caption += " Dummy scans precede the steady state, and count in no measure of motion."
    draw = partial(
        stencil_run,
        carpets,
        run.fd,
        run.censored,
        run.limits.get("fd_thresh"),
        run.tr,
        atlas.modules,
        subject,
        n_dummies=run.n_dummies,
    )
    return Figure(f"series{place}", title, caption, draw)


def _network(participant: str, view: NetworkView, place: int, atlas: Regions) -> Figure:
    notes = [participant, view.source, view.method, settings(view.parameters)]
    meaning = meaning_of(view.method)
    return Figure(
        f"network{place}",
        capital(view.title),
        f"{meaning.sentence} Missing edges are grey."
        + " Expect red blocks; one colour almost everywhere suggests residual noise."
        * (view.method == "pc"),
        lambda: stencil_matrix(
            view.matrix,
            atlas.modules if meaning.node == "Region" else None,
            title=", ".join(filter(None, notes)),
            label=meaning.label,
            node=meaning.node,
        ),
    )
