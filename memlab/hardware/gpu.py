"""What NVIDIA's management library (NVML) says about GPU memory. Everything is None without a driver."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pynvml


def nvidia_memory_mib() -> int | None:
    """The size of the largest GPU."""
    with _devices() as devices:
        return max((pynvml.nvmlDeviceGetMemoryInfo(device).total >> 20 for device in devices), default=None)


def device_used_bytes() -> int | None:
    """What all processes hold on all GPUs."""
    with _devices() as devices:
        return sum(pynvml.nvmlDeviceGetMemoryInfo(device).used for device in devices) if devices else None


def process_used_bytes() -> int | None:
    """What this process holds. Windows and WSL2 give no such figure, and containers hide the process."""
    with _devices() as devices:
        try:
            users = [user for each in devices for user in pynvml.nvmlDeviceGetComputeRunningProcesses(each)]
        except pynvml.NVMLError:
            return None
    return sum(user.usedGpuMemory or 0 for user in users if user.pid == os.getpid()) or None


@contextmanager
def _devices() -> Iterator[list[Any]]:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        yield []
        return
    try:
        yield [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    finally:
        pynvml.nvmlShutdown()
