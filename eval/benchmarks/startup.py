"""From starting a process to its first result: `memlab search`, against sentence-transformers alone."""

import sys
from pathlib import Path

import pandas as pd

from benchmarks import corpus
from benchmarks.timing import MEMLAB, run_process
from memlab.config import DEFAULT_EMBEDDER

# The first run may download the model; the timed ones must not wait for the hub.
_ENCODE = """
import os, sys
from sentence_transformers import SentenceTransformer
model = SentenceTransformer(sys.argv[1], device="cpu", local_files_only=sys.argv[3] == "timed")
print(model.encode(sys.argv[2])[:3], flush=True)
os._exit(0)  # Unloading torch is no part of the wait for a result.
"""


def run(scratch: Path, quick: bool) -> pd.DataFrame:
    size, repeats = (100, 1) if quick else (1000, 5)
    corpus.build(path := scratch / "memory.db", corpus.turns(size))
    runs = []
    for number, question in enumerate(corpus.questions(repeats + 1)):
        phase = "timed" if number else "warm-up"
        for name, command in {
            "sentence-transformers": (sys.executable, "-c", _ENCODE, DEFAULT_EMBEDDER, question, phase),
            "memlab search": (*MEMLAB, "search", question, "--db", path),
        }.items():
            process = run_process(*command)
            if number:
                runs.append({"process": name, "seconds": process.seconds, "rss": process.peak_rss_mib})
    grouped = pd.DataFrame(runs).groupby("process", as_index=False, sort=False)
    table = grouped.agg(
        median_s=("seconds", "median"),
        fastest_s=("seconds", "min"),
        slowest_s=("seconds", "max"),
        peak_rss_mib=("rss", "max"),
    )
    table["share_of_baseline"] = table["median_s"] / table["median_s"].iloc[0]
    table.attrs = {"turns": size, "repeats": repeats}
    return table
