"""Time memlab, alone and against its peers. docs/benchmarks.md gives the method.

Each section writes benchmark-SECTION.csv as it finishes, and a manifest beside it.
"""

import argparse
import json
import os
import platform
import sys
import traceback
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import pandas as pd
import psutil

from memlab.eval.metrics import timed
from memlab.eval.provenance import code_version, describe_machine

_MODULES = {
    "peers": "peers",
    "import": "chatgpt_import",
    "scale": "scale",
    "startup": "startup",
    "calls": "calls",
}
_COMMAND = "python -m eval.benchmarks"
_SYNCS = 200


def _processor() -> str:
    if platform.system() != "Linux":
        return platform.processor()
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")


def _sync_ms() -> float:
    """The mean time to make a small write durable, which bounds every turn-by-turn figure."""
    total = 0.0
    with TemporaryFile(buffering=0) as file:
        for _ in range(_SYNCS):
            file.write(bytes(4096))
            total += timed(os.fsync, file.fileno())[1]
    return round(total / _SYNCS, 2)


def _run_section(name: str, out: Path, quick: bool) -> None:
    section = import_module(f"eval.benchmarks.{_MODULES[name]}")
    memory_gib = round(psutil.virtual_memory().total / 2**30, 1)
    manifest = {
        "command": f"{_COMMAND} {name}" + " --quick" * quick,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": describe_machine() | {"cpu": _processor(), "memory_gib": memory_gib},
        "fsync_ms": _sync_ms(),
        "cpu_busy_percent_before": psutil.cpu_percent(interval=0.5),
        "code": code_version(),
    }
    with TemporaryDirectory(prefix="memlab-benchmark-") as scratch:
        rows, ms = timed(section.run, Path(scratch), quick)
    manifest["seconds"] = round(ms / 1000)
    table, stem = pd.DataFrame(rows), out / f"benchmark-{name}"
    table.round(4).to_csv(stem.with_suffix(".csv"), index=False)
    stem.with_suffix(".json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    shown = table.round(3)
    text = (
        shown.T.to_string(header=False) if len(table.columns) > len(table) else shown.to_string(index=False)
    )
    print(f"\n{name} ({manifest['seconds']} s)\n{text}", flush=True)
    if hasattr(section, "plot"):
        section.plot(table).savefig(stem.with_suffix(".png"), dpi=150)


def main() -> int:
    parser = argparse.ArgumentParser(prog=_COMMAND, description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: {' '.join(_MODULES)}")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"), help="default: %(default)s")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to see that it runs")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in _MODULES]:
        parser.error(f"unknown section {unknown[0]!r}; there are {', '.join(_MODULES)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in arguments.sections or _MODULES:
        try:
            _run_section(name, arguments.out, arguments.quick)
        except Exception:  # A missing peer library, say, need not cost the other sections their figures.
            traceback.print_exc()
            failed.append(name)
    if failed:
        print(f"These sections failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
