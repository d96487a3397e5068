"""What this process may use, and has used."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal

Dtype = Literal["auto", "float32", "bfloat16", "float16"]

# Where the base of the adapter in hand is now, if the command in progress was told that it has moved.
moved_base: ContextVar[str | None] = ContextVar("moved_base", default=None)


@contextmanager
def base_model_at(name: str | None) -> Iterator[None]:
    token = moved_base.set(name)
    try:
        yield
    finally:
        moved_base.reset(token)


def usable_cores() -> int:
    """On a cluster, a job has fewer cores than its node."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cache_folder() -> Path:
    """For what can be made again."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vsrl"
    return Path(os.environ.get("VSRL_CACHE") or usual).absolute()


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "vsrl"


def peak_memory_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource  # which Windows lacks

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
