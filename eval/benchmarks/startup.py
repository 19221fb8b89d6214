"""From starting a process to its first result, and the one-off cost of the token table."""

import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import memlab
from eval.benchmarks import corpus
from eval.benchmarks.timing import MEMLAB, Process, Row, run_process
from memlab.config import DEFAULT_EMBEDDER

# The first run may download the model; the timed ones must not wait for the hub.
_ENCODE = """
import os, sys
from sentence_transformers import SentenceTransformer
model = SentenceTransformer(sys.argv[1], device="cpu", local_files_only=sys.argv[3] == "timed")
print(model.encode(sys.argv[2])[:3], flush=True)
os._exit(0)  # Unloading torch is no part of the wait for a result.
"""
_TOKEN_TABLE = """
import os, sys
os.environ["MEMLAB_CACHE"] = sys.argv[1]
from memlab.models.token_table import token_table
token_table()
"""


def _row(name: str, runs: Sequence[Process]) -> Row:
    seconds = [one.seconds for one in runs]
    return {
        "process": name,
        "runs": len(runs),
        "median_s": median(seconds),
        "fastest_s": min(seconds),
        "slowest_s": max(seconds),
        "peak_rss_mib": max(one.peak_rss_mib for one in runs),
    }


def run(scratch: Path, quick: bool) -> list[Row]:
    size, repeats = (100, 1) if quick else (1000, 3)
    with memlab.Memory(path := scratch / "memory.db") as memory:
        memory.add_many(corpus.short_turns(size))
        memory.end_session(None)
    encodings, searches = [], []
    for number, question in enumerate(corpus.questions()[: repeats + 1]):
        phase = "timed" if number else "warm-up"
        encodings.append(run_process(sys.executable, "-c", _ENCODE, DEFAULT_EMBEDDER, question, phase))
        searches.append(run_process(*MEMLAB, "search", "--db", path, "--", question))
    rows = [_row("sentence-transformers", encodings[1:]), _row("memlab search", searches[1:])]
    for name in ("token table, first build", "token table, from the cache"):
        rows.append(_row(name, [run_process(sys.executable, "-c", _TOKEN_TABLE, scratch / "cache")]))
    return rows
