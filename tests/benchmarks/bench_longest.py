"""A grid of 100 sparse networks on a large cohort, against an earlier commit."""

from tests.benchmarks.release import side_by_side

PEOPLE = 2000


def measure(seed):
    return side_by_side(rows, seed)


def rows(versions):
    work = f"{PEOPLE:,} people, `--method sgr`"
    row, _ = versions.compare(work, versions.cohort(PEOPLE), "--method sgr", "3x", "sgr")
    yield row
