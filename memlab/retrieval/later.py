"""What was said later on the same matter as a passage, whether or not any rule understood a change."""

from memlab.language.terms import is_chinese, terms
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.routes import top

_TERMS = 16


def later_passages(c: Candidates, passage: int) -> list[tuple[float, int]]:
    """The most similar passages that the same user said afterwards, with their similarity, best first."""
    episodic, rows = c.episodic, c.episodic.passages
    row, text = rows[passage], episodic.text(passage)
    is_later = (rows["at"] > row["at"]) | ((rows["at"] == row["at"]) & (rows["turn"] > row["turn"]))
    is_later &= (rows["who"] == row["who"]) if row["is_user"] else rows["is_user"] > 0
    is_later &= rows["words"] != row["words"]
    if c.mask is not None:
        is_later &= c.mask
    later = is_later.nonzero()[0]
    if not len(later):
        return []
    bm25 = c.match_terms(c.rarest(terms(text), _TERMS)).scores
    lexical = bm25[later] / max(bm25[passage], 1e-9)
    cosine = (episodic.vectors @ episodic.vectors[passage])[later]
    alike = 2 * lexical + 0.1 * cosine if is_chinese(text) else cosine + 0.3 * lexical
    best = top(alike, c.config.later_turns)
    return sorted(zip(alike[best].tolist(), later[best].tolist(), strict=True), reverse=True)
