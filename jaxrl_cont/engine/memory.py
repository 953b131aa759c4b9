"""Refuses work that cannot fit in memory."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil

USABLE = 0.8
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory_limit() -> int:
    """The bytes that this process may use: the machine's, or the limit of its container or SLURM job."""
    return min(psutil.virtual_memory().total, *_cgroup_limits(), *_slurm_limits(), 2**62)


def refuse_beyond_memory(results: int, working: int) -> None:
    if results + working > USABLE * (memory := memory_limit()):
        advice = (
            "Use fewer seeds, settings or features in each sweep, or a budget of `steps` alone, whose curves have 100 "
            "points"
            if results > working
            else "Use shorter rollouts, fewer environments, features or recorded points, or a smaller `width`"
        )
        raise ValueError(
            f"This sweep needs about {(results + working) / 1e9:,.1f} GB of memory "
            f"({results / 1e9:,.1f} GB for its results), and this process may use {memory / 1e9:,.1f} GB. {advice}"
        )


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's control group and of all above it, in version 1 or 2 of that interface."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        root, name = (CGROUPS / "memory", "memory.limit_in_bytes") if controllers else (CGROUPS, "memory.max")
        for folder in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
            if os.access(file := root / folder / name, os.R_OK) and (limit := file.read_text().strip()).isdigit():
                yield int(limit)


def _slurm_limits() -> Iterator[int]:
    """SLURM gives megabytes, and 0 for no limit."""
    node, each, cores = (
        int(os.environ.get(f"SLURM_{name}", 0)) for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    yield from (megabytes * 2**20 for megabytes in (node, each * cores) if megabytes)
