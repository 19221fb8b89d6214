"""Fusion: signals into scores, and scores into hits."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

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
    """Ranked turns apart from their scope. Hits are made on request, as few callers of `recall` read them."""

    turns: list[Turn] = field(default_factory=list)
    spans: np.ndarray = field(default_factory=lambda: np.zeros((2, 0), int), compare=False)
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0), compare=False)
    signal_names: list[str] = field(default_factory=list)
    signals: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)), compare=False)
    index: str = "none"

    def hits(self) -> list[Hit]:
        hits, names = [], self.signal_names
        rows = zip(self.turns, *self.spans.tolist(), self.scores.tolist(), self.signals.tolist(), strict=True)
        for turn, start, stop, score, values in rows:
            said = (turn.id, turn.text, turn.role, turn.speaker, turn.session, turn.time)
            hits.append(
                Hit(*said, score, turn.text[start:stop], dict(zip(names, values, strict=True)), self.index)
            )
        return hits


class Ranking:
    """Only the signals that have a weight are worked out."""

    def __init__(self, candidates: Candidates, signals: Mapping[str, Signal]) -> None:
        self.candidates, weights = candidates, candidates.config.weights.nonzero
        self.names = list(weights)
        self.values = _values(candidates, (signals[name] for name in weights))
        self.scores = np.fromiter(weights.values(), float) @ self.values

    def __iter__(self) -> Iterator[Ranked]:
        """From the highest score down, each with what has surely replaced it. Of equals, the later leads."""
        c, seen = self.candidates, set()
        order = np.lexsort((c.passages, c.rows["at"], self.scores.round(9)))[::-1]
        numbers, passages, is_outdated = c.turn_numbers, c.passages.tolist(), c.scope.semantic.may_be_outdated
        for column in order.tolist():
            if (number := numbers[column]) in seen:
                continue
            found = Ranked(number, passages[column], column)
            for ranked in self._with_replacements(found) if is_outdated(number) else (found,):
                if ranked.number not in seen:
                    seen.add(ranked.number)
                    yield ranked

    def _with_replacements(self, stale: Ranked) -> list[Ranked]:
        """They go first, unless the message asks about the past or for the old value by name."""
        c, ahead, behind = self.candidates, [], []
        for fact, _, passage in (
            c.scope.semantic.stated_in(stale.number, c.config) if "l3" in c.config.tiers else ()
        ):
            if passage is not None and (c.mask is None or c.mask[passage]):
                is_on_it = (
                    not c.idf.keys().isdisjoint(terms(fact.text)) or fact.text == c.turn(stale.column).text
                )
                looks_back = (
                    c.query.dates or asks_about_past(c.query.text) or set(terms(fact.value)) == set(c.terms)
                )
                current = Ranked(int(c.episodic.passages["turn"][passage]), passage, stale.column)
                (ahead if is_on_it and not looks_back else behind).append(current)
        return [*ahead, stale, *behind]

    def hits(self, k: int) -> list[Hit]:
        return self.shortlist(list(islice(self, k))).hits()

    def shortlist(self, ranked: list[Ranked]) -> Shortlist:
        if not ranked:
            return Shortlist()
        numbers, passages, columns = zip(*ranked, strict=True)
        episodic = self.candidates.episodic
        rows, chosen = episodic.passages.take(passages), np.array(columns)
        return Shortlist(
            turns=[episodic.turns[number] for number in numbers],
            spans=np.array([rows["start"], rows["stop"]]),
            scores=self.scores[chosen],
            signal_names=self.names,
            signals=self.values.take(chosen, 1).T,
            index=self.candidates.index_kind,
        )
