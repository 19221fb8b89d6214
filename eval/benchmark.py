"""Time memlab, alone and against its peers. docs/benchmarks.md gives the method.

    python eval/benchmark.py [SECTION...] [--out results] [--quick]

Each section writes benchmark-SECTION.csv, and a manifest beside it.
"""

import argparse
import json
import os
import platform
from datetime import UTC, datetime
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from time import perf_counter
from typing import Any

import psutil

from memlab.eval.provenance import code_version, describe_machine

SECTIONS = {
    "peers": "against_peers",
    "scale": "scale",
    "million": "million",
    "startup": "startup",
    "sessions": "sessions",
    "calls": "calls",
    "import": "chatgpt_import",
}
PEER_LIBRARIES = ("bm25s", "chromadb", "langgraph", "mem0ai", "qdrant-client", "fastembed", "spacy", "torch")
SYNCS = 200


def processor() -> str:
    if platform.system() != "Linux":
        return platform.processor()
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")


def sync_ms() -> float:
    """The mean time to make a small write durable, which bounds every turn-by-turn figure."""
    with TemporaryFile(buffering=0) as file:
        start = perf_counter()
        for _ in range(SYNCS):
            file.write(bytes(4096))
            os.fsync(file.fileno())
        return round((perf_counter() - start) * 1000 / SYNCS, 2)


def run_section(name: str, out: Path, quick: bool) -> None:
    section = import_module(f"benchmarks.{SECTIONS[name]}")
    manifest: dict[str, Any] = {
        "command": f"python eval/benchmark.py {name}" + " --quick" * quick,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": describe_machine()
        | {"cpu": processor(), "memory_gib": round(psutil.virtual_memory().total / 2**30, 1)},
        "fsync_ms": sync_ms(),
        "cpu_busy_percent_before": psutil.cpu_percent(interval=1),
        "code": code_version(),
        "peers": {name: found.version for name in PEER_LIBRARIES for found in distributions(name=name)},
    }
    start = perf_counter()
    with TemporaryDirectory(prefix="memlab-benchmark-") as scratch:
        table = section.run(Path(scratch), quick)
    manifest |= {"seconds": round(perf_counter() - start), **table.attrs}
    stem = out / f"benchmark-{name}"
    table.round(4).to_csv(stem.with_suffix(".csv"), index=False)
    stem.with_suffix(".json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    print(f"\n{name} ({manifest['seconds']} s)\n{table.round(3).to_string(index=False)}", flush=True)
    if hasattr(section, "plot"):
        section.plot(table).figure.savefig(stem.with_suffix(".png"), dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: {' '.join(SECTIONS)}")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"), help="default: %(default)s")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to see that it runs")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"unknown section {unknown[0]!r}; there are {', '.join(SECTIONS)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.sections or SECTIONS:
        run_section(name, arguments.out, arguments.quick)


if __name__ == "__main__":
    main()
