"""The passages that a question's routes propose, with the measurements that signals are made from."""

from functools import cached_property, reduce

import faiss
import numpy as np

from memlab.config import Config
from memlab.language.dates import asks_about_past
from memlab.language.terms import terms, whole_word
from memlab.models.embedders import Embedding
from memlab.records import Fact, Turn
from memlab.retrieval.query import Query
from memlab.tiers.episodic import NO_PASSAGE
from memlab.tiers.lifecycle import reachable
from memlab.tiers.scope import Scope

_TINY = 1e-9


def top(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest scores, in no order."""
    return np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))


def relative(scores: np.ndarray, floor: float = 0.0, least_range: float = _TINY) -> np.ndarray:
    """Scores on a scale from 0 at `floor` to 1 at the best, so that weights carry over between embedders."""
    return np.maximum(scores - floor, 0) / max(scores.max(initial=floor) - floor, least_range)


class Candidates:
    """Every array has one value per candidate, or one row per term or token and a column per candidate."""

    def __init__(
        self, scope: Scope, query: Query, embedding: Embedding, config: Config, at_least: int
    ) -> None:
        self.scope, self.episodic = scope, scope.episodic
        self.query, self.embedding, self.config = query, embedding, config
        keywords = self.episodic.keywords
        self.terms = list(dict.fromkeys(terms(query.topic)))
        if len(self.terms) > config.query_terms:
            self.terms = sorted(self.terms, key=lambda t: keywords.frequency(t) or np.inf)[
                : config.query_terms
            ]
        self.matches = keywords.match(self.terms, config.bm25_k1, config.bm25_b)
        self.passages = self._propose(at_least)
        self.rows = self.episodic.passages.take(self.passages)
        self.index_kind = scope.index.kind if config.dense_candidates else "none"
        # Passages outside the pool, and NO_PASSAGE, map to one past the last candidate.
        self._columns = np.full(len(self.episodic.passages) + 1, len(self), np.int32)
        self._columns[self.passages] = np.arange(len(self))

    def __len__(self) -> int:
        return len(self.passages)

    def _propose(self, at_least: int) -> np.ndarray:
        """Widen the routes until they give `at_least` turns: one long turn's passages can fill them."""
        passages, width = self.episodic.passages, 1
        mask = reachable(self.scope, self.query.entities, self.query.now, self.config)
        while True:
            pool = self._with_current_facts(self._with_neighbours(self._routes(mask, width)))
            pool = pool if mask is None else pool[mask[pool]]
            if width >= len(passages) or len(set(passages["turn"][pool].tolist())) >= at_least:
                return pool
            if mask is not None and mask.sum() <= at_least * width:
                return np.flatnonzero(mask)
            width *= 4

    def _routes(self, mask: np.ndarray | None, width: int) -> np.ndarray:
        config, passages, scores = self.config, self.episodic.passages, self.matches.scores

        def best(among: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
            rows = np.flatnonzero(among if mask is None else among & mask)
            return rows[top(values[rows], count * width)]

        routes = [best(scores > 0, scores, config.keyword_candidates)]
        if config.dense_candidates:
            wanted = config.dense_candidates * width
            nearest = self.scope.index.search(self.embedding.vector, wanted, config, mask)
            if len(nearest) > wanted:
                nearest = nearest[top(self.episodic.vectors[nearest] @ self.embedding.vector, wanted)]
            routes.append(nearest)
        if config.date_candidates and self.query.dates:
            said = np.ascontiguousarray(passages["day"])
            off = self.days_off(said, said)
            routes.append(best(off <= config.date_slack_days, scores, config.date_candidates))
            routes.append(best(off == 0, scores, config.date_candidates))
        if config.recent_candidates:
            routes.append(best(np.ones(len(passages), bool), passages["at"], config.recent_candidates))
        return np.concatenate(routes)

    def _with_neighbours(self, seeds: np.ndarray) -> np.ndarray:
        pool = [seeds]
        for side in ("before", "after"):
            step = seeds
            for _ in range(self.config.neighbours):
                step = self.episodic.passages[side][step]
                pool.append(step := step[step != NO_PASSAGE])
        return np.array(sorted(set(np.concatenate(pool).tolist())), np.intp)

    def _with_current_facts(self, pool: np.ndarray) -> np.ndarray:
        """Add the passages that state what has replaced a fact in the pool, however differently worded."""
        replacements = self._replacements(self._facts_in(self.episodic.passages["turn"][pool]))
        current = [passage for passages in replacements.values() for passage in passages]
        return np.union1d(pool, current) if current else pool

    def _facts_in(self, turns: np.ndarray) -> dict[int, list[Fact]]:
        """By turn number, so that a long turn's facts are read once and not for each of its passages."""
        semantic = self.scope.semantic
        stating = semantic.matters_of if "l3" in self.config.tiers else ()
        return {t: semantic.stated_in(t, self.config) for t in dict.fromkeys(turns.tolist()) if t in stating}

    def _replacements(self, stated: dict[int, list[Fact]]) -> dict[int, list[int]]:
        """For each turn, the passages that state the current facts on the matters of its superseded ones."""
        replacements = {}
        for turn, facts in stated.items():
            if stale := {(f.subject, f.matter): f for f in facts if f.status == "superseded"}:
                current = (self.scope.semantic.current(fact, self.config) for fact in stale.values())
                replacements[turn] = list(dict.fromkeys(self._passage_of(fact) for fact in current if fact))
        return replacements

    def _passage_of(self, current: Fact) -> int:
        number = self.episodic.numbers[current.source_ids[-1]]
        span, offset = self.episodic.passages_of(number), self.episodic.turns[number].text.find(current.text)
        return span.start + max(
            0, int(np.searchsorted(self.episodic.passages["start"][span], offset, "right")) - 1
        )

    @cached_property
    def updates(self) -> list[tuple[int, int]]:
        """Pairs of candidates: a superseded fact's and its replacement's, unless the past is asked about."""
        replacements = self._replacements(self.facts)
        pairs = [
            (column, int(self._columns[passage]))
            for column, turn in enumerate(self.rows["turn"].tolist())
            for passage in replacements.get(turn, ())
        ]
        if pairs and (self.query.dates or asks_about_past(self.query.text)):
            return []
        return [(old, new) for old, new in pairs if new != old and new < len(self)]

    def turn(self, column: int) -> Turn:
        return self.episodic.turns[self.rows["turn"][column]]

    def text(self, column: int) -> str:
        return self.episodic.text(self.passages[column])

    def days_off(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Days between each span of ordinals and the nearest date that the question names."""
        named = {(date.first.toordinal(), date.last.toordinal()) for date in self.query.dates}
        gaps = (np.maximum(first - end, start - last) for start, end in named)
        return np.maximum(reduce(np.minimum, gaps), 0)

    def shifted(self, values: np.ndarray, steps: int) -> np.ndarray:
        """The values of the turn `steps` later in each candidate's session; 0 where that is no candidate."""
        columns, is_candidate = self._neighbours[steps]
        return values.take(columns, -1, mode="clip") * is_candidate

    @cached_property
    def _neighbours(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        passages = {}
        for side, sign in (("before", -1), ("after", 1)):
            passages[sign] = near = self.rows[side]
            passages[2 * sign] = np.where(near == NO_PASSAGE, NO_PASSAGE, self.episodic.passages[side][near])
        columns = {steps: self._columns[rows] for steps, rows in passages.items()}
        return {s: (c, c < len(self) * (abs(s) <= self.config.neighbours)) for s, c in columns.items()}

    @cached_property
    def facts(self) -> dict[int, list[Fact]]:
        """The facts that the candidates' turns state, by turn number, for those that state any."""
        return self._facts_in(self.rows["turn"])

    @cached_property
    def vectors(self) -> np.ndarray:
        return self.episodic.vectors.take(self.passages, 0)

    @cached_property
    def cosine(self) -> np.ndarray:
        return self.vectors @ self.embedding.vector

    @cached_property
    def legible(self) -> float:
        """How far to trust the embedder with this question: an English one cannot read most Chinese."""
        return self.embedding.legible**2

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
        starts = np.cumsum(counts) - counts
        codes = self.episodic.codes.take(
            np.repeat(self.rows["first_code"] - starts, counts) + np.arange(counts.sum()), 0
        )
        distances = np.empty((len(asked), len(codes)), np.int32)
        pointer = faiss.swig_ptr
        faiss.hammings(
            pointer(asked), pointer(codes), len(asked), len(codes), asked.shape[1], pointer(distances)
        )
        return 1 - np.minimum.reduceat(distances, starts, axis=1) / (4 * asked.shape[1])

    @cached_property
    def token_match(self) -> np.ndarray:
        return self.token_weights @ self.token_similarity

    def token_scale(self, matched: np.ndarray) -> np.ndarray:
        """As `relative`, but the best of a poor lot is not raised to 1."""
        return relative(matched, matched.min(), self.config.token_range)

    @cached_property
    def tokens(self) -> np.ndarray:
        return self.legible * self.token_scale(self.token_match)

    @cached_property
    def match(self) -> np.ndarray:
        """How well a passage itself matches, by all three measures. It is what passages lend each other."""
        return relative(self.dense + self.with_stand_in(self.keyword) + self.tokens)

    def _best_around(self, values: np.ndarray) -> np.ndarray:
        return reduce(np.maximum, (self.shifted(values, steps) for steps in (-2, -1, 1)), values)

    @cached_property
    def window_terms(self) -> np.ndarray:
        return self.term_weights @ self._best_around(self.has_term)

    @cached_property
    def window_similarity(self) -> np.ndarray:
        return self._best_around(self.token_similarity)
