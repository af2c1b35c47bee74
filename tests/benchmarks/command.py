"""Times the command in a process of its own, as a user would meet it."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

from tests.benchmarks.timing import Row

# A child's peak memory starts at its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(work, *arguments, target="", program="fbnclass", **process):
    """A row with the wall time and the peak memory."""
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *command], capture_output=True, text=True, **process
    )
    if done.returncode:
        raise RuntimeError(f"{work} failed:\n{done.stderr}")
    seconds, peak = map(float, done.stdout.split())
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Row(work, seconds, target=target, megabytes=peak / per_megabyte, printed=done.stderr)


def simulate(folder, seed, options):
    arguments = [folder, "--random-seed", seed, *options.split()]
    run("Simulating", *arguments, program="fbnclass-simulate")
    return folder


def last_analysis(output, table):
    newest = max(output.glob(f"group/*/{table}.tsv"), key=lambda path: path.stat().st_mtime)
    return pd.read_csv(newest, sep="\t")
