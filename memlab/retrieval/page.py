"""The lines of a context, and the count that keeps them within a budget."""

from collections.abc import Callable
from dataclasses import dataclass

from memlab.retrieval.context import join_blocks

TokenCounter = Callable[[str], int]

_HEADINGS = {
    "facts": "Known facts:",
    "summaries": "Summaries of earlier conversations:",
    "turns": "From earlier conversations, most relevant first:",
    "working": "This conversation so far:",
}


@dataclass(frozen=True, slots=True)
class Line:
    block: str
    text: str
    turn_id: str | None = None
    cites: tuple[str, ...] = ()


class Page:
    """Lines in the order in which they were granted room."""

    def __init__(self, budget: int, count: TokenCounter) -> None:
        self.lines: list[Line] = []
        self.budget, self.count, self._spent = budget, count, 0

    def add(self, line: Line, share: float = 1.0) -> bool:
        opens_block = all(other.block != line.block for other in self.lines)
        cost = self.count(f"{_HEADINGS[line.block]}\n\n" * opens_block + f"{line.text}\n")
        if fits := self._spent + cost <= share * self.budget:
            self.lines.append(line)
            self._spent += cost
        return fits

    def size(self, block: str) -> int:
        return sum(line.block == block for line in self.lines)

    def render(self, *blocks: str) -> str:
        def block(name: str) -> str:
            texts = [line.text for line in self.lines if line.block == name]
            return (
                "\n".join([_HEADINGS[name], *(texts[::-1] if name == "working" else texts)]) if texts else ""
            )

        return join_blocks(*map(block, blocks))

    def settle(self) -> tuple[str, int]:
        """The text and its count. Tokenizers are not additive, so the whole is counted and trimmed."""
        while text := self.render(*_HEADINGS):
            if (tokens := self.count(text)) <= self.budget:
                return text, tokens
            self.lines.pop()
        return "", 0
