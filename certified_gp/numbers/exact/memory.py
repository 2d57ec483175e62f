"""Refusing work that cannot fit the memory, since the system would kill the process without a word."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from certified_gp.numbers.exact.errors import LimitError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def memory_size() -> int | None:
    """The bytes that this process may use at most, where the system tells."""
    sizes = []
    with suppress(AttributeError, ImportError, ValueError, OSError):  # Windows has none of these
        import resource

        sizes += [resource.getrlimit(resource.RLIMIT_AS)[0]]
        sizes += [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for name in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(name).read_text(encoding="ascii")))
    return min((size for size in sizes if size > 0), default=None)


def require_memory(needed: int, work: str, advice: str) -> None:
    """`needed` is a low estimate in bytes, so that only what surely cannot fit is refused."""
    if (size := memory_size()) is not None and needed > size:
        raise LimitError(
            f"{work} needs about {needed / 1e9:.1f} GB of memory, "
            f"but this process may use {size / 1e9:.1f} GB; {advice}"
        )
