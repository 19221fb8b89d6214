"""What NVIDIA's management library (NVML) says about GPU memory. A figure that it lacks is None."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import pynvml


def nvidia_gpu_count() -> int:
    return len(_ask_each_gpu(lambda device: device))


def nvidia_memory_mib() -> int | None:
    """The size of the largest GPU."""
    return max((memory.total >> 20 for memory in _ask_each_gpu(pynvml.nvmlDeviceGetMemoryInfo)), default=None)


def device_used_bytes() -> int | None:
    """What all processes hold on all GPUs."""
    memories = _ask_each_gpu(pynvml.nvmlDeviceGetMemoryInfo)
    return sum(memory.used for memory in memories) if memories else None


def process_used_bytes() -> int | None:
    """What this process holds. Windows and WSL2 give no such figure, and containers hide the process."""
    users = [user for users in _ask_each_gpu(pynvml.nvmlDeviceGetComputeRunningProcesses) for user in users]
    return sum(user.usedGpuMemory or 0 for user in users if user.pid == os.getpid()) or None


def _ask_each_gpu(query: Callable[[Any], Any]) -> list[Any]:
    """The answers of the GPUs that give one. There may be no driver, and any query may be unsupported."""
    answers = []
    with suppress(pynvml.NVMLError), ExitStack() as session:
        pynvml.nvmlInit()
        session.callback(pynvml.nvmlShutdown)
        for index in range(pynvml.nvmlDeviceGetCount()):
            with suppress(pynvml.NVMLError):
                answers.append(query(pynvml.nvmlDeviceGetHandleByIndex(index)))
    return answers
