"""Systems that do not search: they show the history's end, a summary of it, or the labelled turns."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from memlab.config import Config
from memlab.eval.cache import cached_reply
from memlab.eval.datasets.dataset import Moment
from memlab.eval.prompts import SUMMARY_TOKENS, summary_prompt
from memlab.eval.systems.source import Excerpt, Source
from memlab.models.readers import Reader
from memlab.records import Turn
from memlab.retrieval.rendering import render_turns


class Nothing(Source):
    def context(self, moment: Moment, config: Config, budget: int) -> Excerpt:
        return Excerpt("", False)


class _Window(Source):
    """A context that is the same for every question, until more is said."""

    def advance(self, moment: Moment) -> None:
        self._history = _in_time_order(moment.turns)
        self._by_budget: dict[int, Excerpt] = {}

    def context(self, moment: Moment, config: Config, budget: int) -> Excerpt:
        if budget not in self._by_budget:
            self._by_budget[budget] = self._window(budget)
        return self._by_budget[budget]

    def _window(self, budget: int) -> Excerpt:
        raise NotImplementedError


class FullContext(_Window):
    def _window(self, budget: int) -> Excerpt:
        total, room = sum(map(self.line_tokens, self._history)), self.conditions.room
        excerpt = _newest(self, self._history, room)
        share = self.conditions.count_tokens(excerpt.text) / total if total > room else 1.0
        return replace(excerpt, history_tokens=total, fitted_share=share)


class Buffer(_Window):
    def _window(self, budget: int) -> Excerpt:
        return _newest(self, self._history[-2 * self.conditions.buffer_rounds :], self.conditions.room)


class BudgetBuffer(_Window):
    fills_budget = True

    def _window(self, budget: int) -> Excerpt:
        return _newest(self, self._history, budget)


class Oracle(Source):
    def context(self, moment: Moment, config: Config, budget: int) -> Excerpt:
        return _newest(self, _in_time_order(moment.evidence), self.conditions.room)


class RollingSummary(Source):
    """Updated once a session, or in several steps where a session is longer than the reader's window."""

    _summary = ""

    def advance(self, moment: Moment) -> None:
        reader = self.conditions.reader
        assert reader, "the runner skips this system where there is no reader"
        max_tokens = max(1, min(SUMMARY_TOKENS, self.config.budget, reader.n_ctx // 4))
        for _, session in groupby(_in_time_order(moment.new_turns), lambda turn: turn.session):
            lines = render_turns(list(session))
            while lines:
                size = _summarisable(reader, self._summary, lines, max_tokens)
                prompt = summary_prompt(self._summary, lines[:size])
                self._summary = cached_reply(reader, self.conditions.cache, prompt, max_tokens).text
                lines = lines[size:]

    def context(self, moment: Moment, config: Config, budget: int) -> Excerpt:
        return Excerpt(self._summary.strip(), bool(self._summary), [turn.id for turn in moment.turns])


def _summarisable(reader: Reader, summary: str, lines: str, max_tokens: int) -> int:
    """How many characters of `lines` one update can take."""

    def overflows(size: int) -> bool:
        return reader.count_prompt(summary_prompt(summary, lines[:size])) + max_tokens > reader.n_ctx

    if not overflows(len(lines)):
        return len(lines)
    return max(1, bisect_left(range(1, len(lines)), True, key=overflows))


def _in_time_order(turns: Sequence[Turn]) -> list[Turn]:
    return sorted(turns, key=lambda turn: turn.time)


def _newest(source: Source, turns: Sequence[Turn], limit: float) -> Excerpt:
    text = source.lines_within(limit, reversed(list(enumerate(turns))), gaps=False)
    return Excerpt(text, bool(text))
