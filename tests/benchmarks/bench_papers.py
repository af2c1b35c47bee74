"""The toolbox paper's experiments, by wall time. Its own times are quoted, not measured here."""

import tempfile
from dataclasses import replace
from pathlib import Path

from tests.benchmarks.command import last_analysis, run
from tests.benchmarks.reproduce import DATA
from tests.conftest import find_real_data

PUBLISHED = "--cv loo --as-published"
CASES = (  # data, method, options, hours in the paper, target
    ("eyes", "sr", PUBLISHED, 1.31, ""),
    ("eyes", "sgr", PUBLISHED, 4.81, ""),
    ("eyes", "ssgsr", PUBLISHED, 4.63, "160 s"),
    ("eyes", "dhofc", PUBLISHED, 2.53, "150 s"),
)


def measure(seed):
    for data, method, options, hours, target in CASES:
        if not (folder := find_real_data(data)):
            continue
        source, *labels = DATA[data].split()
        with tempfile.TemporaryDirectory() as output:
            arguments = (source, output, "group", *labels, "--method", method, *options.split())
            row = run(f"{data}, `{method} {options}`", *arguments, target=target, cwd=folder)
            accuracy = last_analysis(Path(output), "metrics").set_index("method")["accuracy"]
        row = replace(row, agreement=f"accuracy {accuracy[method]:.1%}")
        yield (
            replace(row, peer="BrainNetClass, quoted", peer_seconds=3600 * hours) if hours else row
        )
