"""The fresh process of the `scale` section. It imports only what a chat application would."""

import json
import sys
from collections.abc import Sequence
from importlib import import_module

import psutil

from benchmarks.timing import percentiles, timed
from memlab import Config, Memory
from memlab.models.embedders import Embedding, load_embedder


class CountingEmbedder:
    def __init__(self) -> None:
        self._embedder = load_embedder(Config())
        self.name = self._embedder.name
        self.passages = 0

    def embed_query(self, text: str) -> Embedding:
        return self._embedder.embed_query(text)

    def embed_passages(self, texts: Sequence[str]) -> list[Embedding]:
        self.passages += len(texts)
        return self._embedder.embed_passages(texts)


def main() -> None:
    work, embedder = json.load(sys.stdin), CountingEmbedder()
    questions = work["questions"]
    opening, memory = timed(Memory, sys.argv[1], embedder=embedder)
    with memory:
        row = {
            "reopen_s": opening + timed(memory.search, questions[0])[0],
            "passages_embedded_on_reopening": embedder.passages,
            "index": memory.search(questions[0])[0].index,
            **percentiles("search", [timed(memory.search, question)[0] for question in questions]),
            **percentiles("recall", [timed(memory.recall, question)[0] for question in questions]),
        }
        # In turn, as in a chat: the indexes catch up with an add during the search that follows it.
        rounds = [
            (timed(memory.add, **turn)[0], timed(memory.search, question)[0])
            for turn, question in zip(work["turns"], questions, strict=False)
        ]
        adds, searches = zip(*rounds, strict=True)
        row |= percentiles("add", adds) | percentiles("search_after_add", searches)
        row["rss_mib"] = psutil.Process().memory_info().rss / 2**20
        import_module("pandas")
        row["frame_s"] = timed(memory.frame, "turns")[0]
    print(json.dumps(row))


if __name__ == "__main__":
    main()
