"""What `Memory.recall` returns: the text for a model, and the reasons for it."""

from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

from memlab.config import Config
from memlab.records import Hit, Message, Turn
from memlab.retrieval.grounding import grounding
from memlab.retrieval.ranking import Shortlist

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Context:
    """`text` is `recalled` followed by the live session's `working` turns.

    `turn_ids` are the turns whose own words are in it; of `cited_ids` it only quotes a sentence.
    """

    question: str
    text: str
    tokens: int
    turn_ids: list[str]
    support: float
    supported: bool
    index: str
    cited_ids: list[str] = field(repr=False)
    recalled: str = field(repr=False)
    working: list[Turn] = field(repr=False)
    shortlist: Shortlist = field(repr=False)
    reasons: dict[str, str] = field(repr=False)  # Why a turn was left out, where the budget is not why.
    config: Config = field(repr=False)

    @cached_property
    def candidates(self) -> list[tuple[Hit, str]]:
        """Best first, each with "kept" or why it was not."""
        otherwise = "budget" if self.supported else "gated"
        return [
            (hit, self.reasons.get(hit.id, "kept" if hit.id in self.turn_ids else otherwise))
            for hit in self.shortlist.hits()
        ]

    def messages(self, system: str = "") -> list[Message]:
        """Chat messages that end with the question, with what was recalled at `memory_position`."""
        position = self.config.memory_position

        def at(place: str) -> str:
            return self.recalled if position == place else ""

        opening = join_blocks(at("system-start"), system, at("system-end"))
        return [
            *[Message(role="system", content=opening)] * bool(opening),
            *map(_message, self.working),
            Message(role="user", content=join_blocks(at("user"), self.question)),
        ]

    def grounding(self, answer: str) -> float:
        """From 0 to 1, how well the context bears `answer` out."""
        return grounding(answer, self.question, self.text)

    def accepts(self, answer: str) -> bool:
        """Whether `answer` passes the answer check."""
        return self.grounding(answer) >= self.config.answer_threshold

    def frame(self) -> "pd.DataFrame":
        """Every candidate, best first: its score and signals, whether it was kept, and why."""
        import pandas as pd

        fields = ["id", "session", "role", "speaker", "at", "text", "score"]
        columns, read = [*fields, "kept", "reason"], attrgetter(*fields)
        rows = [(*read(hit), hit.id in self.turn_ids, reason) for hit, reason in self.candidates]
        frame = pd.DataFrame(rows, columns=columns).assign(at=lambda f: pd.to_datetime(f["at"], utc=True))
        signals = pd.DataFrame([hit.signals for hit, _ in self.candidates])
        return frame.join(signals.rename(columns={name: f"{name}_signal" for name in columns}))

    def _repr_html_(self) -> str:
        from memlab.display import context_html

        return context_html(self.candidates, self.config.weights, self.turn_ids, self)


def _message(turn: Turn) -> Message:
    """A tool's output has no call id here, so chat servers would refuse its own role."""
    if turn.role == "tool":
        return Message(role="assistant", content=f"Tool result:\n{turn.text}")
    return Message(role=turn.role, content=turn.text)


def join_blocks(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
