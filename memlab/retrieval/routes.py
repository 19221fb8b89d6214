"""The routes that propose a message's candidates: keywords, vectors, dates, amounts and recency."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memlab.config import Config
from memlab.language import cues
from memlab.retrieval.query import Query
from memlab.tiers.episodic import NO_PASSAGE, Episodic
from memlab.tiers.scope import Scope

_NONE = np.zeros(0, np.intp)
_SHORTLIST = 25  # Times more passages whose vectors are read than the date route keeps.


def top(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest scores, best first."""
    lower = -scores
    if 4 * count >= len(scores):
        return lower.argsort(kind="stable")[:count]
    best = lower.argpartition(count)[:count]
    return best[lower[best].argsort(kind="stable")]


class Probe(NamedTuple):
    """Something to search for: its vector, and its BM25 score for every passage of the scope."""

    vector: np.ndarray
    bm25: np.ndarray


class Routes:
    """`mask` says which passages may be returned; None is all."""

    def __init__(self, scope: Scope, mask: np.ndarray | None, config: Config) -> None:
        self._index, self._episodic, self._passages = scope.index, scope.episodic, scope.episodic.passages
        self._scope, self._mask, self._config = scope, mask, config

    def propose(self, query: Query, probes: Sequence[Probe], at_least: int) -> np.ndarray:
        """The routes widen until they give `at_least` texts: one long or repeated turn can fill them."""
        config, mask, width = self._config, self._mask, 1
        while True:
            found = [self._by_recency(config.recent_candidates * width)]
            found += self._by_date(query, probes[0], config.date_candidates * width)
            if cues.asks_amount(query.text):  # The entries of a total may share no word with the question.
                has_amount = self._passages["has_amount"] * self._passages["is_user"] > 0
                found.append(self.among(has_amount).by_vector(probes[0].vector, config.dense_candidates // 2))
            for place, probe in enumerate(probes, 1):
                found.append(self.by_keyword(probe.bm25, config.keyword_candidates * width // place))
                found.append(self.by_vector(probe.vector, config.dense_candidates * width // place))
            pool = _with_neighbours(self._episodic, found, config.neighbours)
            pool = pool if mask is None else pool[mask[pool]]
            if width >= len(self._passages) or len(set(self._passages["words"][pool].tolist())) >= at_least:
                return pool
            if mask is not None and mask.sum() <= at_least * width:
                return np.flatnonzero(mask)
            width *= 4

    def among(self, wanted: np.ndarray) -> "Routes":
        return Routes(self._scope, wanted if self._mask is None else wanted & self._mask, self._config)

    def _allowed(self, wanted: np.ndarray) -> np.ndarray:
        return (wanted if self._mask is None else wanted & self._mask).nonzero()[0]

    def _cosine(self, vector: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._episodic.vectors.take(rows, 0) @ vector

    def by_keyword(self, bm25: np.ndarray, count: int) -> np.ndarray:
        rows = self._allowed(bm25 > 0)
        return rows[top(bm25[rows], count)]

    def by_vector(self, vector: np.ndarray, count: int) -> np.ndarray:
        rows = self._index.search(vector, count, self._config, self._mask) if count else _NONE
        return rows[top(self._cosine(vector, rows), count)] if len(rows) > count else rows

    def _by_date(self, query: Query, probe: Probe, count: int) -> list[np.ndarray]:
        """What was said on the dates that the message names, said near them, or speaks of them."""
        if not (count and query.dates):
            return []
        said = np.ascontiguousarray(self._passages["day"])
        said_off = query.days_off(said, said)
        happened_off = query.days_off(self._passages["first_day"], self._passages["last_day"])
        bm25, found = probe.bm25 / (probe.bm25.max() or 1), []
        for group in (said_off == 0, said_off <= self._config.date_slack_days, happened_off == 0):
            # A year can hold most of a scope, so keywords narrow it before any vector is read.
            rows = self._allowed(group)
            rows = rows[top(bm25[rows], _SHORTLIST * count)]
            found.append(rows[top(self._cosine(probe.vector, rows) + bm25[rows], count)])
        return found

    def _by_recency(self, count: int) -> np.ndarray:
        if not count:
            return _NONE
        rows = self._allowed(np.ones(len(self._passages), bool))
        return rows[top(self._passages["at"][rows], count)]


def _with_neighbours(episodic: Episodic, found: list[np.ndarray], reach: int) -> np.ndarray:
    """All that the routes found, and the turns either side of the better half of each."""
    pool = np.zeros(len(episodic.passages) + 1, bool)  # The place at the end takes NO_PASSAGE.
    pool[np.concatenate(found)] = True
    leaders = np.concatenate([rows[: (len(rows) + 1) // 2] for rows in found])
    for side in ("before", "after"):
        links, step = episodic.passages[side], leaders
        for _ in range(reach):
            step = links[step[step != NO_PASSAGE]]
            pool[step] = True
    return pool[:-1].nonzero()[0]
