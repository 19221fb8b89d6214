"""Timing whole processes, and summarising the times of calls."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Row = dict[str, Any]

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


def percentiles(name: str, milliseconds: Sequence[float]) -> dict[str, float]:
    return {f"{name}_p{p}_ms": float(np.percentile(milliseconds, p)) for p in (50, 95)}
