"""A message's candidate passages, with the measurements that several signals share."""

from collections.abc import Callable
from functools import cached_property

import faiss
import numpy as np

from memlab.config import Config
from memlab.indexes.keywords import Matches
from memlab.language.cues import asks_assistant
from memlab.language.terms import is_word, terms, whole_word
from memlab.models.embedders import Embedding, unit
from memlab.records import Fact, Turn
from memlab.retrieval.query import Query
from memlab.retrieval.routes import Probe, Routes
from memlab.tiers.episodic import NO_PASSAGE
from memlab.tiers.lifecycle import DAY_SECONDS, reachable, recallable
from memlab.tiers.scope import Scope
from memlab.tiers.semantic import Held

_TINY = 1e-9
_LIVE_TURNS = 2  # One exchange says what the conversation is on.
_LIVE_TERMS = 16


def relative(scores: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """Scores on a scale from 0 at `floor` to 1 at the best, so that weights carry over between embedders."""
    above = np.maximum(scores - floor, 0)
    return above / max(above[above.argmax()], _TINY)


class Candidates:
    """Every array has one value per candidate, or one row per term or token and a column per candidate."""

    def __init__(
        self, scope: Scope, query: Query, embedding: Embedding | None, config: Config, at_least: int
    ) -> None:
        self.scope, self.episodic, self.query, self.config = scope, scope.episodic, query, config
        self.index_kind = scope.index.kind if embedding and config.dense_candidates else "none"
        self.mask = reachable(scope, query.text, query.now, config)
        # The message's own turn counts for nothing, so that storing it first changes no context.
        self._own = range(0)
        if query.asking is not None:
            own = self.episodic.passages_of(query.asking)
            self._own = range(own.start, own.stop)
            self.mask = (self.episodic.present if self.mask is None else self.mask).copy()
            self.mask[own] = False
        self.size = self.episodic.keywords.size - len(self._own)  # How many other passages the scope has.
        self.terms = self.rarest(terms(query.topic), config.query_terms)
        self.matches = self.match_terms(self.terms)
        self.passages = np.zeros(0, np.intp)
        if embedding and self.episodic.numbers:
            self.embedding = embedding
            self.legible = embedding.legible  # An English embedder cannot read most Chinese.
            probes = [Probe(embedding.vector, self.matches.scores), *filter(None, [self.live])]
            self.passages = Routes(scope, self.mask, config).propose(query, probes, at_least)
        self.rows = self.episodic.passages.take(self.passages)
        self.turn_numbers: list[int] = self.rows["turn"].tolist()

    def __len__(self) -> int:
        return len(self.passages)

    def turn(self, column: int) -> Turn:
        return self.episodic.turns[self.turn_numbers[column]]

    def text(self, column: int) -> str:
        return self.episodic.text(self.passages[column])

    def rarest(self, found: list[str], count: int, least_frequency: int = 1) -> list[str]:
        distinct = list(dict.fromkeys(found))
        if len(distinct) <= count:
            return distinct
        frequency, own = self.episodic.keywords.frequency, self._own_terms
        held = ((frequency(term) - (term in own), term) for term in distinct)
        return [term for _, term in sorted(pair for pair in held if pair[0] >= least_frequency)[:count]]

    @cached_property
    def _own_terms(self) -> set[str]:
        return set(terms(self.query.text)) if self._own else set()

    def match_terms(self, asked: list[str]) -> Matches:
        return self.episodic.keywords.match(asked, self.config.bm25_k1, self.config.bm25_b, self._own)

    @cached_property
    def live_turns(self) -> list[int]:
        """The last exchange before the message in its session."""
        session = self.episodic.sessions.get(self.query.session, []) if self.query.session is not None else []
        return [number for number in session[-_LIVE_TURNS - 1 :] if number != self.query.asking][
            -_LIVE_TURNS:
        ]

    @cached_property
    def live(self) -> Probe | None:
        """What the live session is on. Its own turns are left out, since they match themselves."""
        if not self.live_turns:
            return None
        passages = [self.episodic.passages_of(number) for number in self.live_turns]
        said = terms(" ".join(self.episodic.text(own.start) for own in passages))
        bm25 = self.match_terms(self.rarest(said, _LIVE_TERMS, least_frequency=2)).scores
        for own in passages:
            bm25[own] = 0
        return Probe(
            unit(np.add.reduce([unit(self.episodic.vectors[own].sum(axis=0)) for own in passages])), bm25
        )

    @cached_property
    def vagueness(self) -> float:
        """From 1 for a message with no word to search for, towards 0 for one that says much."""
        return 2 / (2 + sum(map(is_word, self.terms)))

    @cached_property
    def is_recallable(self) -> Callable[[Fact], bool]:
        return recallable(self.scope, self.query.now, self.config)

    @cached_property
    def asks_assistant(self) -> bool:
        return asks_assistant(self.query.text)

    def in_turn_before(self, values: np.ndarray) -> np.ndarray:
        """Each candidate's value in the turn before it, or 0 where that is no candidate."""
        return np.append(values, 0).take(self._window[1])

    def best_in_window(self, values: np.ndarray) -> np.ndarray:
        """For each row, the best in the window that a passage is read in: two turns before to one after."""
        padded = np.zeros((len(values), len(self) + 1), values.dtype)
        padded[:, :-1] = values
        return padded.take(self._window, 1).max(axis=1)

    @cached_property
    def _columns(self) -> np.ndarray:
        """Each passage's column. Those that are no candidates, and NO_PASSAGE, get one past the last."""
        columns = np.full(len(self.episodic.passages) + 1, len(self))
        columns[self.passages] = np.arange(len(self))
        return columns

    @cached_property
    def _window(self) -> np.ndarray:
        before = self.rows["before"]
        two_before = np.where(before == NO_PASSAGE, NO_PASSAGE, self.episodic.passages["before"][before])
        window = np.array([self.passages, before, self.rows["after"], two_before])
        window[1 + 2 * self.config.neighbours :] = NO_PASSAGE
        return self._columns[window]

    @cached_property
    def vectors(self) -> np.ndarray:
        return self.episodic.vectors.take(self.passages, 0)

    @cached_property
    def cosine(self) -> np.ndarray:
        return self.vectors @ self.embedding.vector

    @cached_property
    def centre(self) -> np.ndarray:
        """The scope's mean vector, drawn a little towards 0 so that a lone passage stands out from it."""
        own = self.episodic.vectors[self._own.start : self._own.stop].sum(axis=0) if self._own else 0
        return ((self.episodic.vector_sum - own) / (self.size + 1)).astype(np.float32)

    def with_stand_in(self, values: np.ndarray) -> np.ndarray:
        """A measure of keywords or dates, raised to stand in for an embedder that cannot read the message."""
        if self.legible == 1:
            return values
        return (1 + self.config.keyword_stand_in * (1 - self.legible)) * values

    def support(self) -> float:
        """How well the best candidate matches: the mean of its cosine and its share of the terms."""
        if not self:
            return 0.0
        both = self.legible * self.cosine + (2 - self.legible) * (self.term_weights @ self.has_term)
        return min(1.0, max(0.0, float(both.max()) / 2))

    def outdated(self, number: int) -> list[Held]:
        """A turn's facts that surely hold no longer, where what replaced them may be shown."""
        if "l3" not in self.config.tiers or not self.scope.semantic.may_be_outdated(number):
            return []
        replaced = (
            held
            for held in self.scope.semantic.stated_in(number, self.config)
            if held.replacement is not None
        )
        return [held for held in replaced if self.mask is None or self.mask[held.replacement]]

    def similarity_to(self, vector: np.ndarray) -> np.ndarray:
        return self.legible * relative(self.vectors @ vector, self.centre @ vector)

    def likeness(self, passages: np.ndarray) -> np.ndarray:
        """How well any passages match the message, candidates or not; 0 if it has nothing to search for."""
        if not self:
            return np.zeros(len(passages))
        cosine = self.episodic.vectors.take(passages, 0) @ self.embedding.vector
        return self.legible * cosine + self.matches.scores[passages] / max(self.matches.idf.sum(), _TINY)

    @cached_property
    def dense(self) -> np.ndarray:
        return self.legible * relative(self.cosine, self.centre @ self.embedding.vector)

    @cached_property
    def keyword(self) -> np.ndarray:
        return self.with_stand_in(relative(self.matches.scores[self.passages]))

    @cached_property
    def term_weights(self) -> np.ndarray:
        return self.matches.idf / max(self.matches.idf.sum(), _TINY)

    @cached_property
    def has_term(self) -> np.ndarray:
        found = np.zeros((len(self.terms), len(self) + 1))
        found[self.matches.term, self._columns[self.matches.passage]] = 1
        return found[:, :-1]

    @cached_property
    def idf(self) -> dict[str, float]:
        return dict(zip(self.terms, self.matches.idf.tolist(), strict=True))

    @cached_property
    def token_weights(self) -> np.ndarray:
        """Each token of the message weighs what the rarest term of its word does."""
        words = (terms(whole_word(self.query.topic, *span)) for span in self.embedding.spans)
        idf = np.array([max([self.idf.get(term, _TINY) for term in word], default=_TINY) for word in words])
        return idf / idf.sum()

    @cached_property
    def token_similarity(self) -> np.ndarray:
        """For each token of the message, its likeness to the nearest token of each candidate, up to 1."""
        counts, asked = self.rows["code_count"], self.embedding.codes
        starts = counts.cumsum() - counts
        shifts = (self.rows["first_code"] - starts).repeat(counts)
        codes = self.episodic.codes.take(shifts + np.arange(len(shifts)), 0)
        return 1 - np.minimum.reduceat(hamming(asked, codes), starts, axis=1) / (4 * asked.shape[1])

    def token_match(self, similarity: np.ndarray) -> np.ndarray:
        matched = self.token_weights @ similarity
        return self.legible * relative(matched, min(matched[matched.argmin()], 0.25))

    @cached_property
    def tokens(self) -> np.ndarray:
        return self.token_match(self.token_similarity)

    @cached_property
    def match(self) -> np.ndarray:
        """How well a passage itself matches, by all three measures. It is what passages lend each other."""
        return relative(self.dense + self.keyword + self.tokens)

    def decay_since(self, seconds: np.ndarray) -> np.ndarray:
        ahead = np.minimum(seconds - self.query.now.timestamp(), 0)
        return np.exp(ahead / (self.config.freshness_days * DAY_SECONDS))


def hamming(asked: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The bits in which each row of `asked` differs from each row of `codes`."""
    distances, pointer = np.empty((len(asked), len(codes)), np.int32), faiss.swig_ptr
    faiss.hammings(pointer(asked), pointer(codes), len(asked), len(codes), asked.shape[1], pointer(distances))
    return distances
