"""The lines of a context, and the count that keeps them within a budget."""

from collections.abc import Callable, Hashable, Mapping
from datetime import date
from typing import NamedTuple

from memlab.retrieval.context import join_blocks
from memlab.retrieval.rendering import HEADINGS, PARTIAL_HEADING, render_day

TokenCounter = Callable[[str], int]

# In these a date is written only where it changes. The others are lists, best first.
_IN_ORDER_OF_TIME = ("profile", "turns", "working")
_BARE_REPLY = 16  # Characters.


class Line(NamedTuple):
    order: tuple[float, int]  # When it was said, and the number of its turn.
    block: str
    stamp: str
    text: str
    stamp_tokens: int
    tokens: int
    turn_id: str | None = None
    words: str = ""  # What it shows of that turn.
    cites: tuple[str, ...] = ()


def counted(day: date, text: str, count: TokenCounter) -> tuple[str, str, int, int]:
    """A line's stamp and text, and the tokens of each."""
    stamp = f"[{render_day(day)}]"
    return stamp, text, count(stamp), count(f"{text}\n")


class Page:
    """`lines` are in the order in which they were granted room, by their turn's number or another key."""

    def __init__(self, budget: int, count: TokenCounter, opening: str) -> None:
        self.lines: dict[Hashable, Line] = {}
        self.budget, self.count, self._opening = budget, count, opening
        self.spent = count(f"{opening}\n\n") if opening else 0
        self._stamps: dict[str, set[str]] = {}  # Those that each block has paid for.

    def put(self, lines: Mapping[Hashable, Line], limit: float | None = None) -> bool:
        """Add all the lines, in place of any with the same keys, or none if `spent` would pass the limit."""
        spent = self.spent
        due: list[tuple[str, str]] = []  # The blocks and stamps that these lines must pay for.
        for key, line in lines.items():
            spent += line.tokens - (self.lines[key].tokens if key in self.lines else 0)
            if line.block not in self._stamps and all(line.block != block for block, _ in due):
                spent += self.count(f"{_heading(line.block, is_partial=True)}\n\n")
            is_paid = line.stamp in self._stamps.get(line.block, ()) or (line.block, line.stamp) in due
            if not (is_paid and line.block in _IN_ORDER_OF_TIME):
                due.append((line.block, line.stamp))
                spent += line.stamp_tokens
        if fits := spent <= self.budget and (limit is None or spent <= limit):
            self.lines.update(lines)
            self.spent = spent
            for block, stamp in due:
                self._stamps.setdefault(block, set()).add(stamp)
        return fits

    def has(self, block: str) -> bool:
        return block in self._stamps

    def size(self, block: str) -> int:
        return sum(line.block == block for line in self.lines.values())

    def settle(self, is_partial: bool) -> tuple[str, str, int]:
        """The text, its recalled part and its count.

        Tokenizers are not additive, so the whole is counted and trimmed.
        """
        while self.lines:
            blocks: dict[str, list[Line]] = {name: [] for name in HEADINGS}
            for line in self.lines.values():
                blocks[line.block].append(line)
            *earlier, working = (
                _render(name, own, is_partial) if own else "" for name, own in blocks.items()
            )
            recalled = join_blocks(self._opening, *earlier)
            if (tokens := self.count(text := join_blocks(recalled, working))) <= self.budget:
                return text, recalled, tokens
            self.lines.popitem()
            is_partial = True
        return "", "", 0


def _heading(block: str, is_partial: bool) -> str:
    return PARTIAL_HEADING if block == "turns" and is_partial else HEADINGS[block]


def _render(block: str, lines: list[Line], is_partial: bool) -> str:
    if block not in _IN_ORDER_OF_TIME:
        return "\n".join([HEADINGS[block], *(f"{line.stamp} {line.text}" for line in lines)])
    texts, stamp, number = [_heading(block, is_partial)], "", -1
    for line in sorted(lines, key=lambda line: line.order):
        if line.stamp != stamp:
            texts.append(f"{line.stamp} {line.text}")
        elif block == "turns" and len(line.words) < _BARE_REPLY and line.order[1] != number + 1:
            texts += ["…", line.text]  # Or it would seem to answer the line above it.
        else:
            texts.append(line.text)
        stamp, number = line.stamp, line.order[1]
    return "\n".join(texts)
