"""One scope at two sizes: search, memory, reopening, adding and `frame`, each size in a fresh process."""

import json
import sys
from pathlib import Path

import pandas as pd

from benchmarks import corpus
from benchmarks.timing import run_process


def run(scratch: Path, quick: bool) -> pd.DataFrame:
    sizes, repeats = ((100, 1000), 20) if quick else ((10_000, 100_000), 300)
    turns = corpus.turns(sizes[-1] + repeats)
    # Both sizes get the same questions and the same new turns.
    new = [{"text": turn.text, "role": turn.role, "session": turn.session} for turn in turns[-repeats:]]
    work = json.dumps({"questions": corpus.questions(repeats), "turns": new})
    for size in sizes:
        corpus.build(scratch / f"{size}.db", turns[:size])
    rows = []
    for size in sizes:
        path = scratch / f"{size}.db"
        command = (sys.executable, "-m", "benchmarks.scale_process", path)
        process = run_process(*command, stdin=work, folder=Path(__file__).parents[1])
        sizes_mib = {"peak_rss_mib": process.peak_rss_mib, "file_mib": path.stat().st_size / 2**20}
        rows.append({"turns": size, **json.loads(process.output), **sizes_mib})
    table = pd.DataFrame(rows)
    for name in ("search", "add"):
        table[f"{name}_growth"] = table[f"{name}_p50_ms"] / table[f"{name}_p50_ms"].iloc[0]
    return table
