"""Keeps a model's thinking apart from its answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from memlab.models.reader_protocol import environment_setting

# How each family of models opens and closes its thinking.
_TAGS = {
    r"<(?:\w+[:|])?think(?:ing|:\w+)?>": r"</(?:\w+[:|])?think(?:ing|:\w+)?>",  # Qwen, DeepSeek and others
    r"\[THINK\]": r"\[/THINK\]",  # Mistral
    r"<\|channel>": r"<channel\|>",  # Gemma
    r"<\|channel\|>": r"<\|channel\|>final[^\n]{0,40}?<\|message\|>",  # gpt-oss
    r"<\|START_THINKING\|>": r"<\|END_THINKING\|>",  # Command
    "◁think▷": "◁/think▷",  # Kimi
}
OPENING = re.compile("|".join(_TAGS))
CLOSING = re.compile("|".join(_TAGS.values()))


def thinking_tokens() -> int:
    """The most tokens that a model may think for, on top of those of its answer."""
    return environment_setting("MEMLAB_THINKING_TOKENS", 2048)


def ends_in(tag: re.Pattern[str], prompt: str) -> bool:
    return re.search(rf"(?:{tag.pattern})\s*\Z", prompt) is not None


@dataclass(frozen=True, slots=True)
class Piece:
    """A token, or the few tokens that a server sent together."""

    text: str
    logprobs: Sequence[float] | None
    control: bool = False  # A control token may mark the thinking, but is no part of the answer.


@dataclass
class Draft:
    """A reply as it is generated. `opened` says that the prompt has opened the thinking already."""

    opened: bool = False
    pieces: list[Piece] = field(default_factory=list)

    @property
    def written(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    @property
    def has_thinking(self) -> bool:
        return self.opened or OPENING.match(self.written.lstrip()) is not None

    def is_full(self, answer_tokens: int, most_tokens: int) -> bool:
        """Whether a draft of single tokens has reached its limit, for the answer or as a whole."""
        _, pieces = self._after_thinking()
        return len(pieces) >= answer_tokens or len(self.pieces) >= most_tokens

    def answer(self) -> tuple[str, tuple[float, ...] | None]:
        """The answer's text and the log-probabilities of its tokens."""
        skipped, pieces = self._after_thinking()
        words = [piece for piece in pieces if not piece.control]
        text = "".join(piece.text for piece in words)[skipped:].strip()
        if not text or any(piece.logprobs is None for piece in words):
            return text, None
        return text, tuple(value for piece in words for value in piece.logprobs or ())

    def _after_thinking(self) -> tuple[int, list[Piece]]:
        """The pieces of the answer, and how many characters of the first one come before it."""
        if not self.has_thinking:
            return 0, self.pieces
        written = self.written
        if closing := CLOSING.search(written):
            start = len(written) - len(written[closing.end() :].lstrip())
            for index, end in enumerate(accumulate(len(piece.text) for piece in self.pieces)):
                if end > start:
                    return len(self.pieces[index].text) - (end - start), self.pieces[index:]
        return 0, []
