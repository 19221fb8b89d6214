"""What was said later on the same matter as a passage, whether or not any rule understood a change."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from memlab.language.terms import is_chinese, terms
from memlab.models.embedders import unit
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.routes import Routes

_PROPOSED = 8
_TERMS = 24
_CHANGE = 0.2  # The similarity that a word of change is worth.
_NEWS = 0.1  # What a lasting statement gains, and one from another session: either is likelier a change.


@dataclass
class _Search:
    """A finished search, kept because a chat shows the same statements in one context after another."""

    found: list[tuple[float, int]]  # Similarity and passage, best first.
    vector: np.ndarray
    floor: float  # A new passage that is no nearer to `vector` would not have been proposed.
    seen: int  # How many passages the scope had.


class LaterPassages:
    def __init__(self, c: Candidates) -> None:
        self._c, self._episodic = c, c.episodic
        # Each search reads whole columns, which is many times quicker once they lie together in memory.
        self._column = cache(lambda name: c.episodic.passages[name].copy())
        # What all of a scope's passages share says nothing of the matter, so their mean is taken off. It is
        # that of a round number of them, so that most writes change neither it nor the searches made with it.
        spare_bits = max(0, c.size.bit_length() - 3)
        count, memo = c.size >> spare_bits << spare_bits, c.scope.later
        if memo.get("setting") != (setting := (count, bool(c.config.dense_candidates))):
            counted = c.episodic.present & (c.episodic.present.cumsum() <= count)
            centre = counted.astype(np.float32) @ c.episodic.vectors / (count + 1) if count else 0
            memo.update(setting=setting, centre=centre, searches={})
        self._centre = memo["centre"]
        self._searches: dict[int, _Search] = memo["searches"]

    def of(self, passage: int, least: float, most: int) -> list[int]:
        """Up to `most` passages that a user said afterwards and that are at least so alike, best first."""
        search, mask = self._searches.get(passage), self._c.mask
        if search is None or not self._still_holds(search):
            search = self._searches[passage] = self._search(passage)
        search.seen = len(self._episodic.passages)
        alike_enough = (later for alike, later in search.found if alike >= least)
        return [later for later in alike_enough if mask is None or mask[later]][:most]

    def _still_holds(self, search: _Search) -> bool:
        if not len(new := self._episodic.passages[search.seen :]):
            return True
        nearest = (self._episodic.vectors[search.seen :] @ search.vector).max()
        return nearest < search.floor and not new["tells_of_change"].any()

    def _search(self, passage: int) -> _Search:
        c, rows, vectors = self._c, self._episodic.passages, self._episodic.vectors
        row, vector, is_later = rows[passage], unit(vectors[passage] - self._centre), self._after(passage)
        if not is_later.any():
            return _Search([], vector, -np.inf, len(rows))
        routes, count = Routes(c.scope, is_later, c.config), _PROPOSED if c.config.dense_candidates else 0
        later = routes.by_vector(vector, count)
        floor = (vectors.take(later, 0) @ vector).min() if len(later) == _PROPOSED else -np.inf
        # A change to a statement may share only its kind of matter with it, so those have a route too.
        is_change = (self._column("tells_of_change") > 0) & bool(row["lasting"])
        if row["lasting"]:
            later = np.union1d(later, routes.among(is_change).by_vector(vector, count))
        lexical = None
        if is_chinese(text := self._episodic.text(passage)):
            # The default embedder cannot read it, so shared words count as much. Any write moves those.
            lexical, floor = c.match_terms(c.rarest(terms(text), _TERMS)).scores, -np.inf
            later = np.union1d(later, routes.by_keyword(lexical, _PROPOSED))
        alike = unit(vectors.take(later, 0) - self._centre) @ vector
        if lexical is not None:
            alike = alike / 2 + lexical[later] / (lexical[passage] or 1)
        near, alike = rows.take(later), alike + _CHANGE * is_change[later]
        order = np.argsort(-(alike + _NEWS * (near["lasting"] + (near["session"] != row["session"]))))
        found = list(zip(alike[order].tolist(), later[order].tolist(), strict=True))
        return _Search(found, vector, floor, len(rows))

    def _after(self, passage: int) -> np.ndarray:
        """A mask of what its speaker said after a passage, or any user if it is not a user's."""
        column = self._column
        row, at = self._episodic.passages[passage], column("at")
        is_later = at > row["at"]
        after = self._episodic.passages_of(row["turn"]).stop
        is_later[after:] |= at[after:] == row["at"]
        is_later &= (column("who") == row["who"]) if row["is_user"] else column("is_user") > 0
        return is_later & (column("words") != row["words"]) & self._episodic.present
