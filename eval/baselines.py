"""BM25, dense search and their hybrid, as systems for `memlab.compare`. Needs the `peers` extra.

python eval/baselines.py DATASET [--split test] [--config multilingual] [--peers] [--out DIR]
"""

import argparse
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import bm25s
import numpy as np
import Stemmer

import memlab
from memlab.config import Config
from memlab.eval.systems import Excerpt
from memlab.language.terms import HAN
from memlab.language.tokens import estimate_tokens
from memlab.models.embedders import load_embedder
from memlab.models.embedding_cache import CachedEmbedder
from memlab.records import Turn
from memlab.retrieval.rendering import render_turns

DENSE_WEIGHT, BM25_WEIGHT = 0.5, 0.3
_HAN_RUN = re.compile(f"[{HAN}]+")


def document(turn: Turn) -> str:
    """The text that the harness's `vector` system embeds, so that they share cached embeddings."""
    return f"{turn.who}: {turn.text}"


class Ranker(ABC):
    """A system that only ranks turns. Its context is the best of them that fit in the config's budget."""

    def __init__(self, config: Config | str = "default") -> None:
        self.config = Config.load(config)
        self.turns: dict[str, Turn] = {}

    def ingest(self, turns: Sequence[Turn]) -> None:
        """Replace what the system holds."""
        self.turns = {turn.id: turn for turn in turns}
        if turns:
            self.index(turns)

    def context(self, question: str, now: datetime) -> Excerpt:
        kept: list[Turn] = []
        for id in self.ranking(question, now, self.config.max_turns):
            more = sorted([*kept, self.turns[id]], key=lambda turn: turn.time)
            if estimate_tokens(render_turns(more)) <= self.config.budget:
                kept = more
        return Excerpt(render_turns(kept), [turn.id for turn in kept])

    def ranking(self, question: str, now: datetime, k: int) -> list[str]:
        return self.search(question, now, k) if self.turns else []

    @abstractmethod
    def index(self, turns: Sequence[Turn]) -> None: ...

    @abstractmethod
    def search(self, question: str, now: datetime, k: int) -> list[str]: ...


class Scorer(Ranker):
    """Scores every turn, so that no candidate cut-off can cost it recall."""

    @abstractmethod
    def scores(self, question: str) -> np.ndarray: ...

    def search(self, question: str, now: datetime, k: int) -> list[str]:
        ids = list(self.turns)
        return [ids[row] for row in np.argsort(-self.scores(question), kind="stable")[:k]]


class BM25(Scorer):
    """bm25s with its own defaults and English stop words, stemmed; characters and pairs for Chinese."""

    def index(self, turns: Sequence[Turn]) -> None:
        self._bm25 = bm25s.BM25()
        self._bm25.index(_tokens([document(turn) for turn in turns]), show_progress=False)

    def scores(self, question: str) -> np.ndarray:
        return self._bm25.get_scores_from_ids(self._bm25.get_tokens_ids(_tokens([question])[0]))


class Dense(Scorer):
    """Exact cosine search with the config's embedder."""

    def index(self, turns: Sequence[Turn]) -> None:
        self._embedder = CachedEmbedder(load_embedder(self.config))
        embeddings = self._embedder.embed_passages([document(turn) for turn in turns])
        self._vectors = np.stack([embedding.vector for embedding in embeddings])

    def scores(self, question: str) -> np.ndarray:
        return self._vectors @ self._embedder.embed_query(question).vector


class Hybrid(Scorer):
    """0.5 dense + 0.3 BM25, each scaled to 0..1 for the question."""

    def index(self, turns: Sequence[Turn]) -> None:
        self._dense, self._bm25 = Dense(self.config), BM25(self.config)
        self._dense.index(turns)
        self._bm25.index(turns)

    def scores(self, question: str) -> np.ndarray:
        dense, keyword = (_scaled(part.scores(question)) for part in (self._dense, self._bm25))
        return DENSE_WEIGHT * dense + BM25_WEIGHT * keyword


def baselines(config: Config | str = "default") -> dict[str, Ranker]:
    return {"bm25": BM25(config), "dense": Dense(config), "dense + bm25": Hybrid(config)}


def _scaled(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.min()) / (np.ptp(scores) or 1)


def _tokens(texts: Sequence[str]) -> Any:
    return bm25s.tokenize(
        [_HAN_RUN.sub(_characters_and_pairs, text) for text in texts],
        token_pattern=rf"\w\w+|[{HAN}]",
        stemmer=Stemmer.Stemmer("english"),
        return_ids=False,
        show_progress=False,
    )


def _characters_and_pairs(match: re.Match[str]) -> str:
    run = match[0]
    return " ".join(["", *run, *(run[i : i + 2] for i in range(len(run) - 1)), ""])


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare a memlab config with baselines on its embedder.")
    parser.add_argument("dataset")
    parser.add_argument("--split")
    parser.add_argument("--sample", type=int, metavar="N")
    parser.add_argument("--config", default="default", metavar="PRESET_OR_FILE")
    parser.add_argument("--peers", action="store_true", help="also mem0, LangGraph's store and Chroma")
    parser.add_argument("--out", metavar="DIR", help="save the report there, with ids and scores only")
    arguments = parser.parse_args()

    systems: dict[str, Any] = {"tiered": "tiered", **baselines(arguments.config)}
    if arguments.peers:
        from peers import peers

        systems |= peers()
    report = memlab.compare(
        arguments.dataset, systems, split=arguments.split, sample=arguments.sample, config=arguments.config
    )
    print(report)
    if arguments.out:
        report.save(arguments.out, text=False)


if __name__ == "__main__":
    main()
