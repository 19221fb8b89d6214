"""Fusion: signals into scores, the optional reranker, and scores into hits."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from memlab.config import Config
from memlab.language import cues
from memlab.language.terms import terms
from memlab.models.rerankers import load_reranker
from memlab.records import Hit
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.routes import top
from memlab.retrieval.shortlist import Shortlist
from memlab.retrieval.signals import Signal

_LEAD_IN_CHARACTERS = 120
_ONE_PLACE = 0.01  # A difference in score that settles an order and little else.


@dataclass(frozen=True)
class SignalTable:
    """A question's candidates, a row per passage, ready to be scored under other weights."""

    turn_ids: list[str]
    names: list[str]
    values: np.ndarray

    @classmethod
    def empty(cls, signals: Iterable[str], config: Config) -> "SignalTable":
        names = _names(signals, config)
        return cls([], names, np.zeros((0, len(names))))


def _names(signals: Iterable[str], config: Config) -> list[str]:
    return [*signals, "reranker", "update"] if config.reranker else [*signals, "update"]


class Ranking:
    def __init__(
        self, candidates: Candidates, signals: Mapping[str, Signal], weights: Mapping[str, float]
    ) -> None:
        self.candidates = candidates
        self.names = _names(signals, candidates.config)
        self.values = np.zeros((len(self.names), len(candidates)))
        for row, function in enumerate(signals.values()):
            self.values[row] = function(candidates)
        # The last two signals read the scores so far.
        self.scores = self.under(weights)
        if candidates.config.reranker:
            self.values[-2] = _rerank(candidates, self.scores)
            self.scores = self.under(weights)
        if candidates.updates:
            self.values[-1] = _lift_replacements(candidates, self.scores)
            self.scores = self.under(weights)

    def under(self, weights: Mapping[str, float]) -> np.ndarray:
        """The candidates' scores under any weights."""
        return np.array([weights.get(name, 0.0) for name in self.names]) @ self.values

    def best_passages(self) -> Iterator[int]:
        """Each turn's best candidate, from the highest score down. Of equals, the later comes first."""
        c, seen = self.candidates, set()
        order = np.lexsort((c.passages, c.rows["at"], self.scores.round(9)))[::-1]
        for column in order.tolist():
            if (turn := c.turn_numbers[column]) not in seen:
                seen.add(turn)
                yield column

    def hits(self, k: int) -> list[Hit]:
        return self.shortlist(list(islice(self.best_passages(), k))).hits()

    def shortlist(self, columns: list[int]) -> Shortlist:
        c, rows = self.candidates, np.array(columns, np.intp)
        return Shortlist(
            turns=[c.turn(column) for column in columns],
            spans=list(zip(c.rows["start"][rows].tolist(), c.rows["stop"][rows].tolist(), strict=True)),
            scores=self.scores[rows].tolist(),
            signal_names=self.names,
            signals=self.values.take(rows, 1).T,
            index=c.index_kind,
        )

    def table(self) -> SignalTable:
        c = self.candidates
        return SignalTable([c.turn(column).id for column in range(len(c))], self.names, self.values.T)


def _rerank(c: Candidates, first_pass: np.ndarray) -> np.ndarray:
    """The cross-encoder's logit above the lowest, in tens, for the best candidates; 0 for the rest."""
    config, columns = c.config, top(first_pass, c.config.rerank_depth)
    texts = []
    for column in columns:
        # The end of the turn before says what a short answer is an answer to.
        before = c.rows["before"][column]
        lead_in = c.episodic.text(before)[-_LEAD_IN_CHARACTERS:] if before >= 0 else ""
        texts.append(f"{lead_in} {c.turn(column).who}: {c.text(column)}")
    logits = load_reranker(config.reranker, config.rerank_tokens, config.threads).score(c.query.text, texts)
    values = np.zeros(len(c))
    values[columns] = c.legible * (logits - logits.min()) / 10
    return values


def _lift_replacements(c: Candidates, scores: np.ndarray) -> np.ndarray:
    """What each replacement lacks to stand beside its superseded fact, however differently it is worded."""
    values = np.zeros(len(c))
    for stale, current in c.updates:
        lead = _ONE_PLACE if _asks_what_holds(c, stale) else -_ONE_PLACE
        values[current] = max(values[current], scores[stale] + lead - scores[current])
    return values


def _asks_what_holds(c: Candidates, stale: int) -> bool:
    """Whether the question is on a superseded fact's matter, and is not a search for its old value."""
    asked = set(c.terms)
    return any(
        not asked.isdisjoint(terms(fact.text) + cues.matter_terms(fact.matter))
        and (asked.isdisjoint(terms(fact.value)) or cues.asks_present(c.query.text))
        for fact in c.facts[c.turn_numbers[stale]]
        if fact.status == "superseded"
    )
