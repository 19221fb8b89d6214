"""What the runner asks of every system, and what it gives them all alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Any

from memlab.config import Config
from memlab.eval.datasets.dataset import Moment
from memlab.language.tokens import estimate_tokens
from memlab.models.readers import Reader
from memlab.records import Turn
from memlab.retrieval.rendering import render_turns

BUFFER_ROUNDS = 5


@dataclass(frozen=True)
class Conditions:
    """`room` is the tokens that the reader's window leaves for a context. `signals` are the user's own."""

    count_tokens: Callable[[str], int] = estimate_tokens
    room: float = inf
    reader: Reader | None = None
    cache: bool = True
    buffer_rounds: int = BUFFER_ROUNDS
    signals: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Excerpt:
    """A context. `recalled` says whether it holds more of the past than the live session's last turns."""

    text: str
    recalled: bool
    cited_ids: Sequence[str] = ()  # The turns that a summary or a fact only stands for.
    support: float | None = None
    gated: bool = False
    index: str | None = None
    history_tokens: int | None = None
    fitted_share: float | None = None


class Source:
    """One system on one conversation, as it is replayed.

    Each call brings a config, because systems that differ only in query knobs share one source.
    """

    fills_budget = False

    def __init__(self, config: Config | None = None, conditions: Conditions | None = None) -> None:
        self.config, self.conditions = config or Config(), conditions or Conditions()
        count_tokens = self.conditions.count_tokens
        self.line_tokens = cache(lambda turn: count_tokens(render_turns([turn]) + "\n"))

    def advance(self, moment: Moment) -> None:
        """Take in what was said since the last moment."""

    def prepare(self, config: Config) -> None:
        """Do the work that is no part of any one lookup's time, such as building an index."""

    def context(self, moment: Moment, config: Config, budget: int) -> Excerpt:
        raise NotImplementedError

    def ranking(self, moment: Moment, config: Config, k: int) -> Sequence[str] | None:
        """The ids of the best `k` turns, if the system ranks them."""
        return None

    def close(self) -> None:
        pass

    def lines_within(self, limit: float, best_first: Iterable[tuple[int, Turn]], gaps: bool) -> str:
        """The best turns that fit, as dated lines in the order of their times and numbers.

        With `gaps`, one that is too long is passed over; otherwise it ends the choice.
        """
        kept, left = [], limit
        for number, turn in best_first:
            if self.line_tokens(turn) <= left:
                kept.append((turn.time, number, turn))
                left -= self.line_tokens(turn)
            elif not gaps:
                break
        # Tokenizers are not additive, so the whole is counted and trimmed.
        while True:
            text = render_turns(turn for *_, turn in sorted(kept))
            if not kept or self.conditions.count_tokens(text) <= limit:
                return text
            kept.pop()
