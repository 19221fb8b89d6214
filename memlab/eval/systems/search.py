"""Plain search, as a good retrieval-augmented chat has it: the best chunks that fit, in the order said."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import log

import numpy as np

from memlab.config import Config
from memlab.eval.cache import open_embedder
from memlab.eval.datasets.dataset import Moment
from memlab.eval.systems.source import Conditions, Excerpt, Source
from memlab.language.passages import passages
from memlab.language.terms import terms
from memlab.records import Turn

BM25_K1, BM25_B = 1.2, 0.75  # Lucene's defaults.
SIMILARITY_WEIGHT, BM25_WEIGHT = 0.5, 0.3
# No dated line is shorter, so a budget never has room for more chunks than it has multiples of this.
_SHORTEST_LINE_TOKENS = 10
_CHUNKS_A_TURN = 3  # How many chunks are fetched for each turn that a ranking needs.


class ChunkSearch(Source):
    """A subclass supplies the index, which knows a chunk by its number in `chunks`."""

    fills_budget = True
    chunk_characters: int | None = None  # By default, the size of the memory's own passages.

    def __init__(self, config: Config | None = None, conditions: Conditions | None = None) -> None:
        super().__init__(config, conditions)
        self.chunks: list[Turn] = []

    def index(self, texts: Sequence[str], numbers: range) -> None:
        raise NotImplementedError

    def best(self, query: str, k: int) -> Sequence[int]:
        raise NotImplementedError

    def add(self, turns: Sequence[Turn]) -> None:
        size = self.chunk_characters or self.config.passage_characters
        new = [replace(turn, text=turn.text[a:b]) for turn in turns for a, b in passages(turn.text, size)]
        if new:
            # A name helps to find what a person said. A role does not, and without it the vectors are
            # those that the memory has already put in the cache.
            texts = [f"{chunk.speaker}: {chunk.text}" if chunk.speaker else chunk.text for chunk in new]
            self.index(texts, range(len(self.chunks), len(self.chunks) + len(new)))
            self.chunks += new

    def search(self, query: str, k: int) -> list[str]:
        """The turns of the best `k` chunks."""
        return list(dict.fromkeys(self.chunks[number].id for number in self._best(query, k)))

    def advance(self, moment: Moment) -> None:
        self.add(moment.new_turns)

    def ranking(self, moment: Moment, config: Config, k: int) -> list[str]:
        return self.search(moment.question.text, _CHUNKS_A_TURN * k)[:k]

    def context(self, moment: Moment, config: Config, budget: int) -> Excerpt:
        best = self._best(moment.question.text, budget // _SHORTEST_LINE_TOKENS)
        text = self.lines_within(budget, ((number, self.chunks[number]) for number in best), gaps=True)
        return Excerpt(text, bool(text))

    def _best(self, query: str, k: int) -> Sequence[int]:
        return self.best(query, min(k, len(self.chunks))) if k and self.chunks else []


class _Exhaustive(ChunkSearch):
    """Scores every chunk, so that no candidate cut-off can cost it recall."""

    def scores(self, query: str) -> np.ndarray:
        raise NotImplementedError

    def best(self, query: str, k: int) -> list[int]:
        return np.argsort(self.scores(query), kind="stable")[::-1][:k].tolist()  # The newer wins a tie.


class BM25(_Exhaustive):
    """Written out because the libraries cannot add to an index, which a replay does for each question."""

    def __init__(self, config: Config | None = None, conditions: Conditions | None = None) -> None:
        super().__init__(config, conditions)
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._lengths = np.zeros(0)

    def index(self, texts: Sequence[str], numbers: range) -> None:
        counted = [Counter(terms(text)) for text in texts]
        self._lengths = np.append(self._lengths, [counts.total() for counts in counted])
        for number, counts in zip(numbers, counted, strict=True):
            for term, count in counts.items():
                self._counts[term][number] = count

    def scores(self, query: str) -> np.ndarray:
        scores = np.zeros(len(self._lengths))
        damping = BM25_K1 * (1 - BM25_B + BM25_B * self._lengths / (self._lengths.mean() or 1))
        for term in dict.fromkeys(terms(query)):
            if holders := self._counts.get(term):
                numbers, counts = np.array(list(holders)), np.array(list(holders.values()))
                rarity = log(1 + (len(scores) - len(holders) + 0.5) / (len(holders) + 0.5))
                scores[numbers] += rarity * counts / (counts + damping[numbers])
        return scores


class Vector(_Exhaustive):
    def __init__(self, config: Config | None = None, conditions: Conditions | None = None) -> None:
        super().__init__(config, conditions)
        self._embedder = open_embedder(self.config, self.conditions.cache)
        self._vectors = np.zeros(0, np.float32)

    def index(self, texts: Sequence[str], numbers: range) -> None:
        new = np.stack([embedding.vector for embedding in self._embedder.embed_passages(texts)])
        self._vectors = np.concatenate([self._vectors, new]) if numbers.start else new

    def prepare(self, config: Config) -> None:
        self._embedder.embed_query("warm up")

    def scores(self, query: str) -> np.ndarray:
        return self._vectors @ self._embedder.embed_query(query).vector


class Hybrid(Vector):
    """Both scores are scaled from the worst chunk to the best before they are added."""

    def __init__(self, config: Config | None = None, conditions: Conditions | None = None) -> None:
        super().__init__(config, conditions)
        self._bm25 = BM25(config, conditions)

    def index(self, texts: Sequence[str], numbers: range) -> None:
        super().index(texts, numbers)
        self._bm25.index(texts, numbers)

    def scores(self, query: str) -> np.ndarray:
        similarity, keyword = _scaled(super().scores(query)), _scaled(self._bm25.scores(query))
        return SIMILARITY_WEIGHT * similarity + BM25_WEIGHT * keyword


def _scaled(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.min()) / (np.ptp(scores) or 1)
