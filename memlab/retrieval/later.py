"""What was said later on the same matter as a passage, whether or not any rule understood a change."""

import numpy as np

from memlab.language.terms import is_chinese, terms
from memlab.models.embedders import unit
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.routes import Routes

_PROPOSED = 8
_TERMS = 24
_CHANGE = 0.2  # The similarity that a word of change is worth.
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
    # A change to a statement may share nothing with it but its kind of matter, so those have a route too.
    is_change = (rows["tells_of_change"] > 0) & bool(row["lasting"])
    count = _PROPOSED if c.config.dense_candidates else 0
    found = [
        routes.by_vector(vector, count),
        routes.among(is_change).by_vector(vector, count * bool(row["lasting"])),
    ]
    lexical = None
    if is_chinese(text):  # The default embedder cannot read it, so shared words count as much.
        lexical = c.match_terms(c.rarest(terms(text), _TERMS)).scores
        found.append(routes.by_keyword(lexical, _PROPOSED))
    later = np.unique(np.concatenate(found))
    alike = unit(episodic.vectors.take(later, 0) - c.centre) @ vector
    if lexical is not None:
        alike = alike / 2 + lexical[later] / (lexical[passage] or 1)
    near, alike = rows.take(later), alike + _CHANGE * is_change[later]
    order = np.argsort(-(alike + _NEWS * (near["lasting"] + (near["session"] != row["session"]))))
    return list(zip(alike[order].tolist(), later[order].tolist(), strict=True))
