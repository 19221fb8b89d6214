"""Support: the chance that memory holds an answer, from a logistic model over a few cues."""

import math
from collections.abc import Mapping

import numpy as np

from memlab.language import cues
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.ranking import Ranking

_SHARPNESS = 10  # Of the softmax that says which candidates the question is really about.


def support(gate_cues: dict[str, float], weights: Mapping[str, float]) -> float:
    logit = sum(weights.get(name, 0.0) * value for name, value in gate_cues.items())
    return (1 + math.tanh(logit / 2)) / 2


def read_cues(ranking: Ranking) -> dict[str, float]:
    c = ranking.candidates
    if not (usable := np.array([c.turn(column).text != c.query.text for column in range(len(c))])).any():
        return {}
    best = int(np.where(usable, ranking.scores, -np.inf).argmax())
    legible = c.legible
    return {
        "bias": 1.0,
        "illegible": 1 - legible,
        "similarity": legible * float(c.cosine[usable].max()),
        "tokens": legible * float(c.token_match[usable].max()),
        "terms": float((c.term_weights @ c.has_term)[usable].max()),
        "illegible_terms": (1 - legible) * float((c.term_weights @ c.has_term)[usable].max()),
    }
