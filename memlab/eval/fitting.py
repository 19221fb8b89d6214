"""Weights learned from labelled questions' cached signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from memlab.retrieval.ranking import SignalTable


@dataclass(frozen=True)
class Labelled:
    table: SignalTable
    evidence: frozenset[str]


def fit_weights(
    sets: Sequence[Sequence[Labelled]],
    prior: Mapping[str, float],
    bounds: Mapping[str, tuple[float | None, float | None]],
    strength: float,
) -> dict[str, float]:
    """The weights, for the signals in `prior`, under which evidence best outscores the other candidates.

    Each evidence turn competes in a softmax with the question's non-evidence. A set counts by the root of its
    size, so that a large one cannot drown a small one. `strength` pulls the weights towards `prior`.
    """
    names = list(prior)
    rivals: list[np.ndarray] = []
    evidence, owner, share = [], [], []
    for questions in sets:
        for question in questions:
            table = question.table
            values = table.values[:, [table.names.index(name) for name in names]]
            ids = np.array(table.turn_ids, object)
            is_evidence = np.array([id in question.evidence for id in table.turn_ids], bool)
            if is_evidence.all() or not is_evidence.any():
                continue
            # Of a long turn's passages, the label means the one that matches best.
            match = sum(table.values[:, table.names.index(name)] for name in ("dense", "keyword", "tokens"))
            for id in sorted(set(ids[is_evidence])):
                evidence.append(values[np.where(ids == id, match, -np.inf).argmax()])
                owner.append(len(rivals))
                share.append(1 / (len(question.evidence) * np.sqrt(len(questions))))
            rivals.append(values[~is_evidence])
    if not evidence:
        return dict(prior)
    sizes = np.array([len(rows) for rows in rivals])
    starts, others, wanted = np.cumsum(sizes) - sizes, np.concatenate(rivals), np.array(evidence)
    shares, centre = np.array(share) / sum(share), np.array(list(prior.values()), float)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = others @ weights
        peaks = np.maximum.reduceat(scores, starts)
        odds = np.exp(scores - np.repeat(peaks, sizes))
        totals = np.add.reduceat(odds, starts)
        behind = (peaks + np.log(totals))[owner] - wanted @ weights
        # The log of a rank: the first places matter most, and a wrong label far down the list little.
        cost = np.logaddexp(0, behind)
        pull = shares * np.exp(behind - cost)
        gradient = (
            odds * np.repeat(np.bincount(owner, pull, len(sizes)) / totals, sizes)
        ) @ others - pull @ wanted
        away = weights - centre
        return shares @ cost + strength * away @ away, gradient + 2 * strength * away

    limits = [bounds.get(name, (None, None)) for name in names]
    fitted = minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=limits, options={"ftol": 1e-7}).x
    return dict(zip(names, fitted.round(3).tolist(), strict=True))


class SignalCache:
    """Many questions' signals in one matrix, to score a setting of weights in milliseconds."""

    def __init__(self, questions: Sequence[Labelled]) -> None:
        self.names = questions[0].table.names
        self.sizes = np.array([len(question.evidence) for question in questions])
        width = max(len(set(question.table.turn_ids)) for question in questions) + 1
        self._is_evidence = np.zeros((len(questions), width), bool)
        cells = []
        for row, question in enumerate(questions):
            places = {id: place for place, id in enumerate(dict.fromkeys(question.table.turn_ids))}
            cells += [row * width + places[id] for id in question.table.turn_ids]
            self._is_evidence[row, [places[id] for id in question.evidence if id in places]] = True
        self._cells = np.array(cells, np.intp)
        self._values = np.concatenate([question.table.values for question in questions]).astype(np.float32)
        self._owner, self._place = np.nonzero(self._is_evidence)

    def ranks(self, weights: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
        """Each evidence candidate's question, and its rank from 1. Ties count against it."""
        scores = np.full(self._is_evidence.shape, -np.inf, np.float32)
        weighting = np.array([weights.get(name, 0.0) for name in self.names], np.float32)
        # Not `@`: BLAS spends longer waking its threads than this product takes.
        np.maximum.at(scores.reshape(-1), self._cells, np.einsum("ij,j", self._values, weighting))
        return self._owner, (scores[self._owner] >= scores[self._owner, self._place][:, None]).sum(axis=1)

    def recall(self, weights: Mapping[str, float], k: int = 10) -> np.ndarray:
        """Each question's recall@k."""
        owner, ranks = self.ranks(weights)
        return np.bincount(owner, ranks <= k, len(self.sizes)) / self.sizes
