"""What was said later on the same matter as a passage, whether or not any rule understood a change."""

import numpy as np

from memlab.language.terms import is_chinese, terms
from memlab.models.embedders import unit
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.routes import Routes

_PROPOSED = 8
_TERMS = 24
_NEWS = (
    0.1  # What a lasting statement gains, and one from another session: either is likelier to be a change.
)


def later_passages(c: Candidates, passage: int, least: float, most: int) -> list[int]:
    """Up to `most` passages that a user said afterwards and that are at least so alike, best first."""
    known = c.scope.later
    if passage not in known:
        known[passage] = _search(c, passage)
    return [later for alike, later in known[passage] if alike >= least and (c.mask is None or c.mask[later])][
        :most
    ]


def _search(c: Candidates, passage: int) -> list[tuple[float, int]]:
    episodic, rows, text = c.episodic, c.episodic.passages, c.episodic.text(passage)
    row, at = rows[passage], rows["at"]
    is_later = at > row["at"]
    after = episodic.passages_of(row["turn"]).stop
    is_later[after:] |= at[after:] == row["at"]
    is_later &= (rows["who"] == row["who"]) if row["is_user"] else rows["is_user"] > 0
    is_later &= (rows["words"] != row["words"]) & episodic.present
    if not is_later.any():
        return []
    # What all of a scope's passages share says nothing of the matter.
    routes, vector = Routes(c.scope, is_later, c.config), unit(episodic.vectors[passage] - c.centre)
    found = routes.by_vector(vector, _PROPOSED) if c.config.dense_candidates else np.zeros(0, np.intp)
    lexical = None
    if is_chinese(text):  # The default embedder cannot read it, so shared words count as much.
        lexical = c.match_terms(c.rarest(terms(text), _TERMS)).scores
        found = np.union1d(found, routes.by_keyword(lexical, _PROPOSED))
    alike = unit(episodic.vectors.take(found, 0) - c.centre) @ vector
    if lexical is not None:
        alike = alike / 2 + lexical[found] / (lexical[passage] or 1)
    near = rows.take(found)
    order = np.argsort(-(alike + _NEWS * (near["lasting"] + (near["session"] != row["session"]))))
    return list(zip(alike[order].tolist(), found[order].tolist(), strict=True))
