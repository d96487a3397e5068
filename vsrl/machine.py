"""What this process may use, and has used."""

import os
import resource
import sys
from typing import Literal

Dtype = Literal["auto", "float32", "bfloat16"]


def usable_cores() -> int:
    """On a cluster, a job has fewer cores than its node."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def peak_memory_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
