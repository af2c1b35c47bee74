"""The largest cohort that a laptop should manage, against an earlier commit. It fills 5 GB."""

from tests.benchmarks.release import side_by_side

PEOPLE = 10_000


def measure(seed):
    return side_by_side(rows, seed)


def rows(versions):
    cohort = versions.cohort(PEOPLE, "cc200")
    work = f"{PEOPLE:,} people x 200 regions, `--repeats 1`"
    row, _ = versions.compare(work, cohort, "--repeats 1", "2.5x, in no more memory")
    yield row
