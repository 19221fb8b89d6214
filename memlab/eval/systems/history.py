"""Systems that do not search: they show the history's end, a summary of it, or the labelled turns."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby

from memlab.config import Config
from memlab.eval.cache import cached_reply
from memlab.eval.datasets.dataset import Moment
from memlab.eval.prompts import SUMMARY_TOKENS, summary_prompt
from memlab.eval.systems.source import Conditions, Excerpt, Source
from memlab.models.readers import Reader
from memlab.records import Turn
from memlab.retrieval.rendering import render_turns


class Nothing(Source):
    def context(self, moment: Moment, config: Config, budget: int) -> Excerpt:
        return Excerpt("", False)


class Oracle(Source):
    def context(self, moment: Moment, config: Config, budget: int) -> Excerpt:
        text = _newest(_in_time_order(moment.evidence), self.conditions.room, self.conditions)
        return Excerpt(text, bool(text))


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
        count_tokens, room = self.conditions.count_tokens, self.conditions.room
        total = count_tokens(text := render_turns(self._history))
        if total > room:
            text = _newest(self._history, room, self.conditions)
        share = count_tokens(text) / total if total > room else 1.0
        return Excerpt(text, bool(text), history_tokens=total, fitted_share=share)


class Buffer(_Window):
    def _window(self, budget: int) -> Excerpt:
        rounds = self._history[-2 * self.conditions.buffer_rounds :]
        text = _newest(rounds, self.conditions.room, self.conditions)
        return Excerpt(text, bool(text))


class BudgetBuffer(_Window):
    fills_budget = True

    def _window(self, budget: int) -> Excerpt:
        text = _newest(self._history, budget, self.conditions)
        return Excerpt(text, bool(text))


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
    return sorted(turns, key=lambda turn: turn.at.timestamp() if turn.at else 0)


def _newest(turns: Sequence[Turn], limit: float, conditions: Conditions) -> str:
    """The most turns from the end that stay within `limit` tokens."""

    def last(count: int) -> str:
        return render_turns(turns[len(turns) - count :])

    counts = range(1, int(min(len(turns), limit)) + 1)
    return last(bisect_left(counts, True, key=lambda count: conditions.count_tokens(last(count)) > limit))
