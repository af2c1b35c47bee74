"""The memory that `ulimit -v` leaves for use. Grid Engine and PBS limit their jobs in that way."""

import sys
from math import inf

# The limit counts addresses, and some are reserved but never filled: for the libraries' code, and
# for each thread's stack, heap and BLAS buffers.
RESERVED_BYTES = 200e6
RESERVED_BYTES_PER_THREAD = 140e6


def usable_bytes(threads: int) -> float:
    """Infinite if there is no limit. At least half of it, since fewer threads can be started."""
    if sys.platform == "win32":
        return inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return inf
    return max(limit - RESERVED_BYTES - RESERVED_BYTES_PER_THREAD * threads, limit / 2)
