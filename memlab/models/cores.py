"""How many processor cores this process may use."""

import os


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def physical_cores() -> int:
    """Threads wait for each other at every layer, so two that share a core hold all the others up."""
    import joblib
    import psutil

    allowed = joblib.cpu_count()  # It heeds the process's affinity and a container's quota.
    return min(allowed, psutil.cpu_count(logical=False) or allowed)
