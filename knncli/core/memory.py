"""How much memory this process may use, so that a job too large is refused before it swaps."""

import os
from contextlib import suppress
from functools import cache

from knncli.core.errors import DataError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def memory_limit() -> float:
    limits = [float("inf")]
    if os.name == "posix":
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        limits += [cap for cap in caps if cap != resource.RLIM_INFINITY]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError), open(path) as file:
            limits.append(int(file.read()))
    return min(limits)


def require_memory(needed: float, what: str, remedy: str = "Use fewer rows or columns") -> None:
    if needed > memory_limit():
        raise DataError(
            f"{what} needs over {needed / 2**30:,.1f} GB of memory, "
            f"and the limit here is {memory_limit() / 2**30:,.1f} GB. {remedy}"
        )
