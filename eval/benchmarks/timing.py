"""Timing calls and whole processes."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

MEMLAB = (sys.executable, "-m", "memlab")

# On Linux a process's peak RSS starts at that of its parent, so a small process stands in between.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([seconds, peak, done.stdout]))
sys.exit(done.returncode)
"""


@dataclass(frozen=True)
class Process:
    seconds: float
    peak_rss_mib: float
    output: str


def run_process(*command: str | Path, stdin: str = "", folder: Path | None = None) -> Process:
    """Run a command in a fresh process. One that fails has no timing."""
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, input=stdin, capture_output=True, text=True, cwd=folder, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(launch[3:])} failed:\n{done.stdout}\n{done.stderr}")
    return Process(*json.loads(done.stdout))


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    """The seconds that a call took, and its result."""
    start = perf_counter()
    result = call(*arguments, **options)
    return perf_counter() - start, result


def percentiles(name: str, seconds: Sequence[float]) -> dict[str, float]:
    return {
        f"{name}_p{p}_ms": float(np.percentile(seconds, p)) * 1000 if seconds else np.nan for p in (50, 95)
    }
