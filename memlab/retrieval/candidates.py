"""A question's candidate passages, with the measurements that several signals share."""

from functools import cached_property
from typing import NamedTuple

import faiss
import numpy as np

from memlab.config import Config
from memlab.language.cues import asks_about_past
from memlab.language.terms import terms, whole_word
from memlab.models.embedders import Embedding
from memlab.records import Turn
from memlab.retrieval.query import Query
from memlab.retrieval.routes import Routes
from memlab.retrieval.updates import facts_by_turn, replacements
from memlab.tiers.episodic import NO_PASSAGE
from memlab.tiers.lifecycle import DAY_SECONDS, is_recallable, reachable
from memlab.tiers.scope import Scope

_TINY = 1e-9


def relative(scores: np.ndarray, floor: float = 0.0, least_range: float = _TINY) -> np.ndarray:
    """Scores on a scale from 0 at `floor` to 1 at the best, so that weights carry over between embedders."""
    above = np.maximum(scores - floor, 0)
    return above / max(above[above.argmax()], least_range)


class Around(NamedTuple):
    """A measurement of the turns near each candidate in its session; 0 where that turn is no candidate."""

    before: np.ndarray
    after: np.ndarray
    two_before: np.ndarray
    two_after: np.ndarray

    def best_with(self, own: np.ndarray) -> np.ndarray:
        """The best in the window that a passage is read in: from two turns before it to one after."""
        return np.maximum(np.maximum(self.two_before, self.before), np.maximum(own, self.after))


class Candidates:
    """Every array has one value per candidate, or one row per term or token and a column per candidate."""

    def __init__(
        self, scope: Scope, query: Query, embedding: Embedding, config: Config, at_least: int
    ) -> None:
        self.scope, self.episodic = scope, scope.episodic
        self.query, self.embedding, self.config = query, embedding, config
        self.index_kind = scope.index.kind if config.dense_candidates else "none"
        # How far to trust the embedder with this question: an English one cannot read most Chinese.
        self.legible = embedding.legible**2
        keywords = self.episodic.keywords
        self.terms = list(dict.fromkeys(terms(query.topic)))
        if len(self.terms) > config.query_terms:
            self.terms.sort(key=lambda term: keywords.frequency(term) or np.inf)
            del self.terms[config.query_terms :]
        self.matches = keywords.match(self.terms, config.bm25_k1, config.bm25_b)
        mask = reachable(scope, query.entities, query.now, config)
        self._take(
            Routes(scope, query, embedding.vector, self.matches.scores, mask, config).propose(at_least)
        )
        # What has replaced a candidate's fact joins it, however differently it is worded.
        current = [p for passages in self._replacements.values() for p in passages if mask is None or mask[p]]
        if current:
            self._take(np.union1d(self.passages, current))

    def _take(self, passages: np.ndarray) -> None:
        self.passages, self.rows = passages, self.episodic.passages.take(passages)
        self.turn_numbers: list[int] = self.rows["turn"].tolist()
        self.facts = facts_by_turn(self.scope, self.turn_numbers, self.config)
        self._replacements = replacements(self.scope, self.facts, self.config)
        # Passages that are no candidates, and NO_PASSAGE, map to one past the last candidate.
        self._columns = np.full(len(self.episodic.passages) + 1, len(passages))
        self._columns[passages] = np.arange(len(passages))

    def __len__(self) -> int:
        return len(self.passages)

    def turn(self, column: int) -> Turn:
        return self.episodic.turns[self.turn_numbers[column]]

    def text(self, column: int) -> str:
        return self.episodic.text(self.passages[column])

    @cached_property
    def updates(self) -> list[tuple[int, int]]:
        """Pairs of candidates: a superseded fact's and its replacement's, unless the past is asked about."""
        if not self._replacements or self.query.dates or asks_about_past(self.query.text):
            return []
        pairs = (
            (column, int(self._columns[passage]))
            for column, turn in enumerate(self.turn_numbers)
            for passage in self._replacements.get(turn, ())
        )
        return [(old, new) for old, new in pairs if new != old and new < len(self)]

    @cached_property
    def fact_weight(self) -> np.ndarray:
        config, surest = self.config, {}
        for turn, facts in self.facts.items():
            held = [fact for fact in facts if is_recallable(fact, self.query.now, config)]
            weights = [fact.confidence * (config.confirmed_boost if fact.confirmed else 1) for fact in held]
            surest[turn] = max(weights, default=0.0)
        return np.array([surest.get(turn, 0.0) for turn in self.turn_numbers])

    def around(self, values: np.ndarray) -> Around:
        padded = np.zeros((*values.shape[:-1], len(self) + 1))
        padded[..., :-1] = values
        return Around(*padded.take(self._neighbours, -1).swapaxes(0, -2))

    @cached_property
    def _neighbours(self) -> np.ndarray:
        links = self.episodic.passages
        before, after = self.rows["before"], self.rows["after"]
        near = np.array([before, after, links["before"][before], links["after"][after]])
        near[2:][near[:2] == NO_PASSAGE] = NO_PASSAGE
        near[2 * self.config.neighbours :] = NO_PASSAGE
        return self._columns[near]

    @cached_property
    def vectors(self) -> np.ndarray:
        return self.episodic.vectors.take(self.passages, 0)

    @cached_property
    def cosine(self) -> np.ndarray:
        return self.vectors @ self.embedding.vector

    def with_stand_in(self, lexical: np.ndarray) -> np.ndarray:
        """A keyword measure, raised to stand in for the embedder's where that cannot read the question."""
        return (1 + self.config.keyword_stand_in * (1 - self.legible)) * lexical

    @cached_property
    def dense(self) -> np.ndarray:
        typical = float(self.episodic.vector_sum @ self.embedding.vector) / (len(self.episodic.passages) + 1)
        return self.legible * relative(self.cosine, typical)

    @cached_property
    def keyword(self) -> np.ndarray:
        return relative(self.matches.scores[self.passages])

    @cached_property
    def term_weights(self) -> np.ndarray:
        return self.matches.idf / max(self.matches.idf.sum(), _TINY)

    @cached_property
    def has_term(self) -> np.ndarray:
        found = np.zeros((len(self.terms), len(self) + 1))
        found[self.matches.term, self._columns[self.matches.passage]] = 1
        return found[:, :-1]

    @cached_property
    def token_weights(self) -> np.ndarray:
        """Each token of the question weighs what the rarest term of its word does."""
        words = (terms(whole_word(self.query.topic, *span)) for span in self.embedding.spans)
        idf = np.array([max(map(self.episodic.keywords.idf, word), default=_TINY) for word in words])
        return idf / idf.sum()

    @cached_property
    def token_similarity(self) -> np.ndarray:
        """For each token of the question, its likeness to the nearest token of each candidate, up to 1."""
        counts, asked = self.rows["code_count"], self.embedding.codes
        starts = counts.cumsum() - counts
        shifts = (self.rows["first_code"] - starts).repeat(counts)
        codes = self.episodic.codes.take(shifts + np.arange(len(shifts)), 0)
        distances = np.empty((len(asked), len(codes)), np.int32)
        pointer = faiss.swig_ptr
        faiss.hammings(
            pointer(asked), pointer(codes), len(asked), len(codes), asked.shape[1], pointer(distances)
        )
        return 1 - np.minimum.reduceat(distances, starts, axis=1) / (4 * asked.shape[1])

    def token_scale(self, matched: np.ndarray) -> np.ndarray:
        """As `relative`, but the best of a poor lot is not raised to 1."""
        return relative(matched, matched[matched.argmin()], self.config.token_range)

    @cached_property
    def tokens(self) -> np.ndarray:
        return self.legible * self.token_scale(self.token_weights @ self.token_similarity)

    @cached_property
    def match(self) -> np.ndarray:
        """How well a passage itself matches, by all three measures. It is what passages lend each other."""
        return relative(self.dense + self.with_stand_in(self.keyword) + self.tokens)

    @cached_property
    def match_around(self) -> Around:
        return self.around(self.match)

    @cached_property
    def terms_around(self) -> Around:
        return self.around(self.has_term)

    @cached_property
    def window_similarity(self) -> np.ndarray:
        return self.around(self.token_similarity).best_with(self.token_similarity)

    @cached_property
    def freshness(self) -> np.ndarray:
        return self.decay_since(self.rows["at"])

    def decay_since(self, seconds: np.ndarray) -> np.ndarray:
        ahead = np.minimum(seconds - self.query.now.timestamp(), 0)
        return np.exp(ahead / (self.config.freshness_days * DAY_SECONDS))
