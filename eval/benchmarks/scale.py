"""One scope at two sizes. Each is measured by a fresh process, which runs this file."""

import json
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil

from eval.benchmarks import corpus
from eval.benchmarks.timing import Row, percentiles, run_process
from memlab import Config, Memory
from memlab.eval.metrics import timed
from memlab.models.embedders import load_embedder
from memlab.models.token_table import token_table

_BATCH = 5000


def _table_embedder() -> Any:
    """It fills a memory cheaply, and the default model then takes the file for its own."""
    model = load_embedder(Config())
    return SimpleNamespace(
        name=model.name, embed_query=model.embed_query, embed_passages=token_table().embed_passages
    )


def run(scratch: Path, quick: bool) -> list[Row]:
    sizes, repeats = ((100, 1000), 5) if quick else ((10_000, 100_000), 100)
    turns, questions = corpus.short_turns(sizes[-1] + repeats), corpus.questions()[: 3 * repeats + 2]
    # Both sizes get the same questions and the same new turns.
    new = [{"text": turn.text, "role": turn.role} for turn in turns[-repeats:]]
    work = json.dumps({"questions": questions, "turns": new, "forget": turns[0].id})
    rows, filling = [], scratch / "filling.db"
    for size in sizes:
        path = scratch / f"{size}.db"
        with Memory(filling, embedder=_table_embedder()) as memory:
            for start in range(len(memory), size, _BATCH):
                memory.add_many(turns[start : min(size, start + _BATCH)])
            memory.end_session(None)
            memory.backup(path)
        with Memory(path) as memory:
            # Any search builds the vector index and saves it, as an earlier process would have.
            first_ms = timed(memory.search, turns[0].text)[1]
        row = {"turns": size, "file_mib": path.stat().st_size / 2**20, "first_search_s": first_ms / 1000}
        process = run_process(sys.executable, "-m", __name__, path, stdin=work)
        rows.append(row | json.loads(process.output) | {"peak_rss_mib": process.peak_rss_mib})
    return rows


def _measure(path: str, work: dict[str, Any]) -> Row:
    questions, turns = iter(work["questions"]), work["turns"]
    memory, opening_ms = timed(Memory, path)
    with memory:
        hits, first_ms = timed(memory.search, next(questions))
        row = {"reopen_s": (opening_ms + first_ms) / 1000, "index": hits[0].index}
        for name, call in (("search", memory.search), ("recall", memory.recall)):
            row |= percentiles(name, [timed(call, next(questions))[1] for _ in turns])
        adds, recalls = [], []
        for turn in turns:
            adds.append(timed(partial(memory.add, **turn, session="live"))[1])
            recalls.append(timed(memory.recall, next(questions), "live")[1])
        row |= percentiles("add", adds) | percentiles("recall_after_add", recalls)
        row["rss_mib"] = psutil.Process().memory_info().rss / 2**20
        row["forget_ms"] = timed(memory.forget, [work["forget"]])[1]
        row["search_after_forget_ms"] = timed(memory.search, next(questions))[1]
    return row


if __name__ == "__main__":
    print(json.dumps(_measure(sys.argv[1], json.load(sys.stdin))))
