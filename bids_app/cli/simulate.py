"""The `fbnclass-simulate` command."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bids_app import __version__
from bids_app.atlases.catalogue import ATLASES, DEFAULT_ATLAS
from bids_app.cli import values
from bids_app.cli.parser import Parser
from bids_app.errors import UsageError, UserError

LAYOUTS = ("fmriprep", "dparsf", "timeseries")
FINEST, COARSEST = 1, 10  # mm


def main(arguments: Sequence[str] | None = None) -> int:
    """Write one cohort, and give the exit code."""
    try:
        options = _parser().parse_args(arguments)
        _simulate(options)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_code
    command = ["fbnclass", str(options.folder), "results", "group", "--atlas", options.atlas]
    print(f"Simulated {options.participants} people. Classify them with:\n  {shlex.join(command)}")
    return 0


def _parser() -> Parser:
    parser = Parser(
        prog="fbnclass-simulate",
        description="Writes a multi-site cohort in which the edges that differ are known.",
    )
    parser.add_argument("folder", metavar="DIR", type=values.path, help="a new or empty folder")

    def add(name: str, default: object, metavar: str, text: str, **more: Any) -> None:
        more = {"type": type(default), "help": f"{text} (default: {default})", **more}
        parser.add_argument(name, default=default, metavar=metavar, **more)

    add("--layout", "fmriprep", "NAME", ", ".join(LAYOUTS), type=str.lower, choices=LAYOUTS)
    add("--participants", 40, "N", "how many people")
    add("--sites", 2, "N", "how many sites")
    add("--classes", 2, "N", "how many groups: control, patient, patient2...")
    add("--effect", 1.0, "X", "how much the planted edges differ; 0 gives no signal")
    add("--sessions", 1, "N", "scans of each person")
    add("--volumes", 240, "N", "in each scan, 2 s apart; default denoising needs about 150")
    add("--atlas", DEFAULT_ATLAS, "NAME", f"{', '.join(ATLASES)}, or a path", type=values.atlas)
    add("--voxel-size", 6.0, "MM", "of the images")
    add("--random-seed", 0, "N", "the same seed gives the same cohort")
    parser.add_argument("--images", action="store_true", help="with DPARSF's series, its images")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    return parser


def _simulate(options: argparse.Namespace) -> None:
    from bids_app.atlases.load import load_atlas
    from bids_app.records.regions import modules_of
    from bids_app.simulate.cohort import simulate_cohort
    from bids_app.simulate.layouts import SPACE, Brain, write_cohort
    from bids_app.simulate.painting import mni_grid

    if options.images and options.layout == "timeseries":
        raise UsageError("--layout timeseries has no images. Leave out --images.", option="images")
    if not FINEST <= options.voxel_size <= COARSEST:
        raise UsageError(
            f"--voxel-size must be from {FINEST} to {COARSEST} mm.", option="voxel_size"
        )
    atlas = load_atlas(options.atlas)
    regions = atlas.regions
    cohort = simulate_cohort(
        options.participants,
        regions=len(regions),
        volumes=options.volumes,
        sites=options.sites,
        classes=options.classes,
        scans=options.sessions,
        effect=options.effect,
        modules=modules_of(regions),
        seed=options.random_seed,
    )
    brain = None
    if options.layout == "fmriprep" or options.images:
        space = SPACE if options.layout == "fmriprep" else "MNI"
        grid = replace(mni_grid(options.voxel_size), space=space)
        brain = Brain(atlas.weights(grid), grid)
    names = regions["name"].tolist()
    write_cohort(options.folder, cohort, options.layout, names, brain, options.random_seed)
