"""The memory and processor limits of this process's Linux control group, in version 1 or 2."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ROOT = Path("/")


def memory_bytes(root: Path = ROOT) -> float:
    """Infinite where there is no limit."""
    limits = [math.inf]
    for folder in _folders("memory", root):
        limits += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    return min(limits)


def cores(root: Path = ROOT) -> float:
    """How many cores' worth of time the process may use. Infinite where there is no limit."""
    limits = [math.inf]
    for folder in _folders("cpu", root):
        version_1 = _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        match _numbers(folder / "cpu.max") or version_1:
            case [quota, period] if quota > 0:
                limits.append(quota / period)
    return min(limits)


def _folders(controller: str, root: Path) -> Iterator[Path]:
    """The process's group and all above it, since the limit of each applies.

    A container has its own group mounted at the top, so there the deeper folders may not exist.
    """
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # version 2 names none
                group = Path(path.lstrip("/"))
                for folder in (group, *group.parents):
                    yield root / "sys/fs/cgroup" / controllers / folder


def _numbers(file: Path) -> list[float]:
    """Empty if the file is absent or says "max"."""
    try:
        return [float(word) for word in file.read_text().split()]
    except (OSError, ValueError):
        return []
