"""Two atlases by three denoisings by two methods, from images, against one of each."""

import os
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from tests.benchmarks.command import last_analysis, run, simulate
from tests.benchmarks.timing import Row, timed

ATLASES = ("AAL116", "Schaefer100")
DENOISINGS = ("simple", "minimal", "simple+gsr")
METHODS = ("pc", "logeuclid")
EVERY_CHOICE = ("--atlas", *ATLASES, "--denoise", *DENOISINGS, "--method", *METHODS)


def measure(seed, millimetres=3):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        images = simulate(root / "images", seed, f"--participants 40 --voxel-size {millimetres}")
        group(images, root / "warm", "--no-reports")  # compiles whatever is not yet compiled
        for name, options in (("tables", ["--no-reports"]), ("report", [])):
            one = group(images, root / f"one-{name}", *options)
            every = group(images, root / name, *EVERY_CHOICE, *options)
            yield Row(
                f"12 specifications, 40 images of {millimetres} mm, to the {name} (CPU)",
                every,
                "One atlas and denoising",
                one,
                agreement(images, root / name) if name == "tables" else "",
                target=f"{3 * one:.3g} s",
            )


def group(images, output, *options):
    """The CPU seconds of the command."""
    arguments = (images, output, "group", "--nprocs", 1, *options)
    return timed(lambda: run("group", *arguments), clock=children_seconds)[0]


def children_seconds():
    times = os.times()
    return times.children_user + times.children_system


def agreement(images, output):
    """The single runs reuse the saved series. The tests show that those are the same."""
    together = last_analysis(output, "predictions").groupby("method")
    error = 0
    for atlas, denoising in product(ATLASES, DENOISINGS):
        group(images, output, "--atlas", atlas, "--denoise", denoising, "--no-reports")
        for method, alone in last_analysis(output, "predictions").groupby("method"):
            if method in METHODS:
                joint = together.get_group(f"{method}@{atlas}@{denoising}")
                error = max(error, np.abs(joint["score"].to_numpy() - alone["score"]).max())
    if not error <= 1e-5:
        raise AssertionError(f"a row differs from its own run by {error:.1e}")
    return f"each row within {error:.0e} of its own run"
