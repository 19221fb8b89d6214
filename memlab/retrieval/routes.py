"""The routes that propose a question's candidates: keywords, vectors, dates and recency."""

import numpy as np

from memlab.config import Config
from memlab.retrieval.query import Query
from memlab.tiers.episodic import NO_PASSAGE, Episodic
from memlab.tiers.scope import Scope

_NONE = np.zeros(0, np.intp)
_SHORTLIST = 25  # Times more passages whose vectors are read than the date route keeps.


def top(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest scores, in no order."""
    return (-scores).argpartition(count)[:count] if count < len(scores) else np.arange(len(scores))


class Routes:
    """`bm25` scores every passage of the scope, and `mask` says which may be returned (None for all)."""

    def __init__(
        self,
        scope: Scope,
        query: Query,
        vector: np.ndarray,
        bm25: np.ndarray,
        mask: np.ndarray | None,
        config: Config,
    ) -> None:
        self._index, self._episodic, self._passages = scope.index, scope.episodic, scope.episodic.passages
        self._query, self._vector, self._bm25, self._mask, self._config = query, vector, bm25, mask, config

    def propose(self, at_least: int) -> np.ndarray:
        """The routes widen until they give `at_least` turns, since one long turn can fill them."""
        config, mask, width = self._config, self._mask, 1
        while True:
            seeds = [
                self._by_keyword(config.keyword_candidates * width),
                self._by_vector(config.dense_candidates * width),
                self._by_date(config.date_candidates * width),
                self._by_recency(config.recent_candidates * width),
            ]
            pool = _with_neighbours(self._episodic, np.concatenate(seeds), config.neighbours)
            pool = pool if mask is None else pool[mask[pool]]
            if width >= len(self._passages) or len(set(self._passages["turn"][pool].tolist())) >= at_least:
                return pool
            if mask is not None and mask.sum() <= at_least * width:
                return np.flatnonzero(mask)
            width *= 4

    def _allowed(self, wanted: np.ndarray) -> np.ndarray:
        return (wanted if self._mask is None else wanted & self._mask).nonzero()[0]

    def _cosine(self, rows: np.ndarray) -> np.ndarray:
        return self._episodic.vectors[rows] @ self._vector

    def _by_keyword(self, count: int) -> np.ndarray:
        rows = self._allowed(self._bm25 > 0)
        return rows[top(self._bm25[rows], count)]

    def _by_vector(self, count: int) -> np.ndarray:
        rows = self._index.search(self._vector, count, self._config, self._mask) if count else _NONE
        return rows[top(self._cosine(rows), count)] if len(rows) > count else rows

    def _by_date(self, count: int) -> np.ndarray:
        """What was said on the dates that the question names, said near them, or speaks of them."""
        if not (count and self._query.dates):
            return _NONE
        said = np.ascontiguousarray(self._passages["day"])
        said_off = self._query.days_off(said, said)
        happened_off = self._query.days_off(self._passages["first_day"], self._passages["last_day"])
        groups = (said_off == 0, said_off <= self._config.date_slack_days, happened_off == 0)
        return np.concatenate([self._best_of(self._allowed(group), count) for group in groups])

    def _best_of(self, rows: np.ndarray, count: int) -> np.ndarray:
        # A year can hold most of a scope, so keywords narrow it before any vector is read.
        rows = rows[top(self._bm25[rows], _SHORTLIST * count)]
        return rows[top(self._cosine(rows) + self._bm25[rows] / (self._bm25.max() or 1), count)]

    def _by_recency(self, count: int) -> np.ndarray:
        if not count:
            return _NONE
        rows = self._allowed(np.ones(len(self._passages), bool))
        return rows[top(self._passages["at"][rows], count)]


def _with_neighbours(episodic: Episodic, seeds: np.ndarray, reach: int) -> np.ndarray:
    pool = [seeds]
    for side in ("before", "after"):
        links, step = episodic.passages[side], seeds
        for _ in range(reach):
            step = links[step]
            step = step[step != NO_PASSAGE]
            pool.append(step)
    return np.array(sorted(set(np.concatenate(pool).tolist())), np.intp)
