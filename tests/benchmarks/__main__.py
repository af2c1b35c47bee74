"""`python -m tests.benchmarks [NAME...]` prints the rows of each `bench_NAME.measure(seed)`."""

import argparse
import secrets
from importlib import import_module
from pathlib import Path

from bids_app.parallel import workers

HEADER = ("Work", "fbnclass", "Memory", "Peer", "Peer's time", "Ratio", "Agreement", "Target")
ONLY_WHEN_NAMED = {"largest", "longest", "edges"}
WITH_OWN_COMMAND = {"null"}
NAMES = sorted(
    {path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py")} - WITH_OWN_COMMAND
)


def clock(seconds):
    if seconds > 4000:
        return f"{seconds / 3600:.2f} h"
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.4g} s"


def cells(row):
    memory = f"{row.megabytes:.0f} MB" if row.megabytes else ""
    peer = ("", "")
    if row.peer_seconds:
        peer = (clock(row.peer_seconds), f"{row.peer_seconds / row.seconds:.1f}x")
    return row.work, clock(row.seconds), memory, row.peer, *peer, row.agreement, row.target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}")
    for name in arguments.names or sorted(set(NAMES) - ONLY_WHEN_NAMED):
        print(f"\n### {name.capitalize()}\n\n| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
        with workers(1):
            for row in import_module(f"tests.benchmarks.bench_{name}").measure(arguments.seed):
                print(f"| {' | '.join(cells(row))} |", flush=True)


if __name__ == "__main__":
    main()
