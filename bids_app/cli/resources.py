"""The memory that this job may use, which on a cluster or in a container is not the host's."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

MEGABYTE = 2**20


def allowed_cpus(environment: Mapping[str, str] = os.environ) -> int:
    """The least of the CPU affinity, the cgroup's quota and Slurm's grant."""
    from joblib import cpu_count

    granted = environment.get("SLURM_CPUS_PER_TASK", "")
    return int(min(cpu_count(), int(granted)) if granted.isdigit() else cpu_count()) or 1


def allowed_megabytes(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    """The least of the machine's memory, `ulimit -v`, the cgroups' limits and Slurm's grant."""
    import psutil

    from bids_app.parallel.address_space import usable_bytes

    own_bytes = min(psutil.virtual_memory().total, usable_bytes(allowed_cpus(environment)))
    return min([int(own_bytes // MEGABYTE), *_cgroup_limits(root), *_slurm_limits(environment)])


def _cgroup_limits(root: Path) -> Iterator[int]:
    """A limit may be set on this process's group or on any group above it."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in memberships:
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mount, name = root / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            mount, name = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        own = PurePosixPath(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # absent, or "max"
                yield int((mount / folder / name).read_text()) // MEGABYTE


def _slurm_limits(environment: Mapping[str, str]) -> Iterator[int]:
    def number(name: str) -> int:
        text = environment.get(f"SLURM_{name}", "")
        return int(text) if text.isdigit() else 0

    # Zero asks Slurm for all of the node's memory.
    yield from filter(
        None, [number("MEM_PER_NODE"), number("MEM_PER_CPU") * number("CPUS_ON_NODE")]
    )
