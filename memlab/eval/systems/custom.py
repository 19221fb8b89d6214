"""A user's own system. It sees turns and the text of questions, never a label."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Protocol, runtime_checkable

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.datasets.dataset import Moment
from memlab.eval.systems.source import Excerpt, Source
from memlab.records import Turn


@runtime_checkable
class UserSystem(Protocol):
    """It may also have `add(turns)` and `ranking(question, now, k)`; see docs/evaluation.md."""

    def ingest(self, turns: Sequence[Turn]) -> None:
        """Replace what the system holds."""

    def context(self, question: str, now: datetime) -> Any:
        """Text, or an object that has `text`."""


class Custom(Source):
    def __init__(self, system: Any) -> None:
        super().__init__()
        self._system = system() if isinstance(system, type) else system
        self._started = False

    def advance(self, moment: Moment) -> None:
        if self._started and not moment.new_turns:
            return
        if self._started and hasattr(self._system, "add"):
            self._system.add(moment.new_turns)
        else:
            self._system.ingest(moment.turns)
        self._started = True

    def context(self, moment: Moment, config: Config, budget: int) -> Excerpt:
        context = self._system.context(moment.question.text, moment.now)
        text = getattr(context, "text", context)
        if not isinstance(text, str):
            name = type(self._system).__name__
            raise InputError(f"{name}.context() must return text, or an object that has `text`")
        return Excerpt(text, bool(text.strip()))

    def ranking(self, moment: Moment, config: Config, k: int) -> Sequence[str] | None:
        ranks = hasattr(self._system, "ranking")
        return self._system.ranking(moment.question.text, moment.now, k) if ranks else None
