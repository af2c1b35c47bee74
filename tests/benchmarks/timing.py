"""What every benchmark shares: a clock, and a row of the table."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    agreement: str = ""  # measured in the same run; a benchmark raises if the answers differ
    target: str = ""
    megabytes: float | None = None
    printed: str = ""  # by a command


def timed(function, *, repeats=1, clock=time.process_time):
    """The shortest of `repeats` calls, in CPU seconds unless told otherwise, and the result."""
    times = []
    for _ in range(repeats):
        started = clock()
        result = function()
        times.append(clock() - started)
    return min(times), result
