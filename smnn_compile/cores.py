"""How many cores the user lets us have."""

import os
from contextlib import suppress

from threadpoolctl import threadpool_info


def allowed_cores() -> int:
    """Within the CPU affinity and every limit on threads."""
    limits = [pool["num_threads"] for pool in threadpool_info()]
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        with suppress(KeyError, ValueError):
            limits.append(int(os.environ[name]))
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    return min(n for n in (os.cpu_count() or 1, *limits) if n and n > 0)
