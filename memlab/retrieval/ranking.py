"""Fusion: signals into scores, and scores into hits."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, cast

import numpy as np

from memlab.knobs import Weights
from memlab.language.cues import asks_about_past
from memlab.language.terms import terms
from memlab.records import Hit, Turn
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.signals import Signal


@dataclass(frozen=True)
class SignalTable:
    """A message's candidates, a row per passage, ready to be scored under other weights."""

    turn_ids: list[str]
    names: list[str]
    values: np.ndarray

    @classmethod
    def of(cls, c: Candidates, signals: Mapping[str, Signal]) -> "SignalTable":
        return cls(
            [c.turn(column).id for column in range(len(c))], list(signals), _values(c, signals.values()).T
        )


def _values(c: Candidates, signals: Iterable[Signal]) -> np.ndarray:
    functions = list(signals)
    values = np.zeros((len(functions), len(c)))
    for row, function in enumerate(functions if c else ()):
        values[row] = function(c)
    return values


class Ranked(NamedTuple):
    """A turn by its best passage. A replacement has the column, and so the score, of what it replaced."""

    number: int
    passage: int
    column: int


@dataclass(frozen=True)
class Shortlist:
    """Candidates apart from their scope. Hits are made on request, as few callers of `recall` read them."""

    turns: list[Turn]
    spans: np.ndarray = field(compare=False)
    scores: np.ndarray = field(compare=False)
    signal_names: list[str]
    signals: np.ndarray = field(compare=False)
    index: str

    def hits(self) -> list[Hit]:
        """Each turn by its best passage, best first."""
        hits: dict[str, Hit] = {}
        rows = zip(
            self.turns, *self.spans.tolist(), self.scores.tolist(), self.signals.T.tolist(), strict=True
        )
        for turn, start, stop, score, values in sorted(rows, key=lambda row: -row[3]):
            if turn.id not in hits:
                said = (turn.id, turn.text, turn.role, turn.speaker, turn.session, turn.time)
                signals = dict(zip(self.signal_names, values, strict=True))
                hits[turn.id] = Hit(*said, score, turn.text[start:stop], signals, self.index)
        return list(hits.values())


class Ranking:
    """Only the signals that have a weight are worked out."""

    def __init__(self, candidates: Candidates, signals: Mapping[str, Signal]) -> None:
        self.candidates, weights = candidates, cast(Weights, candidates.config.weights).nonzero
        self.names = list(weights)
        self.values = _values(candidates, (signals[name] for name in weights))
        self.scores = np.fromiter(weights.values(), float) @ self.values

    def by(self, values: np.ndarray) -> Iterator[Ranked]:
        """Turns from the highest value down, each with what surely replaced it. Later wins a tie."""
        c, seen = self.candidates, set()
        order = np.lexsort((c.passages, c.rows["at"], values.round(9)))[::-1]
        for column in order.tolist():
            if (number := c.turn_numbers[column]) in seen:
                continue
            found = Ranked(number, int(c.passages[column]), column)
            for ranked in (
                self._with_replacements(found) if c.scope.semantic.may_be_outdated(number) else (found,)
            ):
                if ranked.number not in seen:
                    seen.add(ranked.number)
                    yield ranked

    def _with_replacements(self, stale: Ranked) -> list[Ranked]:
        """One goes first if the message asks what holds on its matter: not the past, nor the old value."""
        c = self.candidates
        ahead: list[Ranked] = []
        behind: list[Ranked] = []
        asked, text = set(c.terms), c.turn(stale.column).text
        looks_back = c.query.dates or asks_about_past(c.query.text)
        for fact, _, passage in c.outdated(stale.number):
            assert passage is not None
            shared = asked.intersection(terms(fact.text))
            is_on_it = len(shared) >= len(asked.intersection(terms(text.replace(fact.text, ""))))
            seeks_old_value = shared and shared <= set(terms(fact.value))
            current = Ranked(int(c.episodic.passages["turn"][passage]), passage, stale.column)
            (ahead if is_on_it and not (looks_back or seeks_old_value) else behind).append(current)
        return [*ahead, stale, *behind]

    def hits(self, k: int) -> list[Hit]:
        return self.shortlist(list(islice(self.by(self.scores), k))).hits() if k else []

    def shortlist(self, ranked: list[Ranked] | None = None) -> Shortlist:
        """Of some turns, or else of all the candidates."""
        c = self.candidates
        numbers, rows, scores, values = c.turn_numbers, c.rows, self.scores, self.values
        if ranked:
            chosen, passages, columns = np.array(ranked).T
            numbers, rows = chosen.tolist(), c.episodic.passages.take(passages)
            scores, values = scores.take(columns), values.take(columns, 1)
        turns, spans = (
            list(map(c.episodic.turns.__getitem__, numbers)),
            np.array([rows["start"], rows["stop"]]),
        )
        return Shortlist(turns, spans, scores, self.names, values, c.index_kind)
