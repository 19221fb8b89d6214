"""Support: the chance that memory holds an answer, from a logistic model over a few cues."""

import math
from collections.abc import Mapping

import numpy as np

from memlab.config import Config
from memlab.language import cues
from memlab.language.passages import sentences
from memlab.language.terms import is_chinese, is_word, terms
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.query import Query
from memlab.retrieval.ranking import Ranking
from memlab.retrieval.routes import top

# The gate was calibrated under the default weights, so it keeps them whatever ranks the turns. It leaves out
# who spoke, which is what it has to find out.
_RELEVANCE = Config().replace(weights={"speaker": 0}).weights
# These define what the attribution cues measure. They are no knobs, as `gate_weights` are fitted to them.
_CLOSELY_READ = 8  # Candidates whose matching sentences are read for whom they are about.
_SPEAKS_OF_SELF = 0.75  # The chance that a sentence with no pronoun is about its speaker.
_ASKING_DISCOUNT = 0.5  # How much lower that chance is for a question.
_TELLING_LOGITS = (2, 6, -4)  # For relevance, speaking of oneself and asking: who gave the answer.
_LEAST_SHARE = 0.02


def support(gate_cues: Mapping[str, float], weights: Mapping[str, float]) -> float:
    logit = sum(weights.get(name, 0.0) * value for name, value in gate_cues.items())
    return (1 + math.tanh(logit / 2)) / 2


def read_cues(ranking: Ranking, usable: np.ndarray) -> dict[str, float]:
    """The cues, each on a scale of about 1; none if no candidate is usable."""
    c = ranking.candidates
    relevance = ranking.under(_RELEVANCE)
    if not usable.any():
        return {}
    relevance[~usable] = relevance.min() - 1
    # Ranking can use an embedder that reads half of a question; its absolute similarities then mean little.
    legible = c.legible**3
    # Even a multilingual embedder finds unrelated Chinese texts alike, so shared words count there too.
    best, lexical = relevance.argmax(), max(1 - legible, is_chinese(c.query.text))
    in_chinese = c.episodic.chinese_turns / len(c.episodic.turns)
    # Rarity is a share of the highest, so that it compares between small and large memories.
    rarity = np.minimum(c.matches.idf / c.episodic.keywords.highest_idf, 1) * [*map(is_word, c.terms)]
    words = rarity @ c.has_term
    size = math.log(len(c.episodic.passages)) / 10  # The best of many matches well by luck.
    found = {
        "bias": 1,
        "similarity": legible * c.cosine[usable].max(),
        "best_similarity": legible * c.cosine[best],
        "best_tokens": legible * c.token_weights @ c.token_similarity[:, best],
        "window_tokens": legible * c.token_weights @ c.window_similarity[:, best],
        "margin": (relevance[best] - np.median(relevance)) / 10,
        "size": legible * size,
        "lexical": lexical,
        "lexical_size": lexical * size,
        # Few shared words may mean a paraphrase, but less likely in a question about the world at large.
        "lexical_personal": lexical * _is_personal(c.query),
        "lexical_words": lexical * math.log1p(words[usable].max()),
        "lexical_term_share": lexical * math.sqrt((c.term_weights @ c.has_term)[usable].max()),
        # A poor match says little where the question and the memory are in different languages.
        "other_language": abs(is_chinese(c.query.text) - in_chinese) ** 2,
        "unknown_entity": any(_is_unknown(c, name) for name in c.query.entities),
        "on_date": ranking.under({"said_near": 1})[best],
        "vague": cues.points_back(c.query.text),
        "names_speaker": bool(c.query.people),
        **_attribution(c, relevance, named=ranking.under({"speaker": 1}) > 0),
    }
    return {name: float(value) for name, value in found.items()}


def _is_personal(query: Query) -> bool:
    points_at_a_turn = query.dates or cues.points_back(query.text)
    return bool(query.asks_user or query.asks_assistant or query.people or points_at_a_turn)


def _is_unknown(c: Candidates, entity: str) -> bool:
    is_speaker = any(entity == name.casefold() for name in c.query.people)
    return not is_speaker and not all(map(c.episodic.keywords.frequency, terms(entity)))


def _attribution(c: Candidates, relevance: np.ndarray, named: np.ndarray) -> dict[str, float]:
    """Whether the best matches are said by, and about, the person whom the question names; 0 at best."""
    if not c.query.people:
        return {"said_by": 0, "said_about": 0}
    personal, asks = c.rows["personal"].copy(), c.rows["asks"].copy()
    weight_of = dict(zip(c.terms, c.term_weights.tolist(), strict=True))
    for column in top(relevance, _CLOSELY_READ):
        text = c.text(column)
        parts = [text[start:stop] for start, stop in sentences(text)]
        weights = [sum(weight_of.get(term, 0) for term in set(terms(part))) for part in parts]
        if shares := [(part, w / sum(weights)) for part, w in zip(parts, weights, strict=True) if w]:
            personal[column] = sum(share * cues.self_reference(part) for part, share in shares)
            asks[column] = sum(share * cues.question_share(part) for part, share in shares)
    of_self = np.clip(_SPEAKS_OF_SELF + personal - _ASKING_DISCOUNT * asks, 0, 1)
    telling = np.dot(_TELLING_LOGITS, [relevance, personal, asks])
    return {
        "said_by": _log_share(telling, named),
        "said_about": _log_share(relevance, np.where(named, of_self, 1 - of_self)),
    }


def _log_share(logits: np.ndarray, part: np.ndarray) -> float:
    odds = np.exp(logits - logits.max())
    return math.log(odds @ part / odds.sum() + _LEAST_SHARE) / -math.log(_LEAST_SHARE)
