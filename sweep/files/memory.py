"""How much memory this process may use, under whichever limit is the tightest."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def allowed_bytes() -> int:
    total = psutil.virtual_memory().total
    return min([total, *_cgroup_limits(), *_slurm_limits(), *_process_limits()])


def _cgroup_limits() -> Iterator[int]:
    """Containers, systemd and SLURM may set one on any group from ours up to the root."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # cgroup v2
            root, file = _GROUPS, "memory.max"
        elif "memory" in controllers.split(","):  # cgroup v1
            root, file = _GROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        path = PurePosixPath(group.lstrip("/"))
        for folder in (path, *path.parents):
            with suppress(OSError, ValueError):  # it is not visible from here, or it says "max"
                yield int((root / folder / file).read_text())


def _slurm_limits() -> Iterator[int]:
    """SLURM may enforce these by watching the job, with no cgroup. 0 stands for no limit."""

    def setting(name: str) -> int:
        value = os.environ.get(f"SLURM_{name}", "")
        return int(value) if value.isdecimal() else 0

    megabytes = setting("MEM_PER_NODE") or setting("MEM_PER_CPU") * (setting("CPUS_ON_NODE") or 1)
    if megabytes:
        yield megabytes * 2**20


def _process_limits() -> Iterator[int]:
    """What `ulimit -v` and `ulimit -d` leave. They count what the libraries have mapped too."""
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for kind, n_bytes in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield max(0, limit - n_bytes)
