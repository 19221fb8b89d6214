"""The lines of a context, and the count that keeps them within a budget."""

from collections.abc import Callable, Hashable
from datetime import date
from typing import NamedTuple

from memlab.retrieval.context import join_blocks
from memlab.retrieval.rendering import HEADINGS, PARTIAL_HEADING, render_day

TokenCounter = Callable[[str], int]

# In these a date is written only where it changes. The others are lists, best first.
_IN_ORDER_OF_TIME = ("profile", "turns", "working")


class Line(NamedTuple):
    block: str
    order: tuple[float, int]  # When it was said, and the number of its turn.
    day: date
    text: str  # Without its date.
    turn_id: str | None = None
    words: str = ""  # What it shows of that turn.
    cites: tuple[str, ...] = ()


class Page:
    """`lines` are in the order in which they were granted room, by the number of their turn or another key."""

    def __init__(self, budget: int, count: TokenCounter, opening: str) -> None:
        self.lines: dict[Hashable, Line] = {}
        self.budget, self.count, self._is_partial = budget, count, True
        self.spent = count(f"{opening}\n\n") if opening else 0
        self._opening = opening
        self._costs: dict[Hashable, int] = {}
        self._paid: set[object] = set()  # The headings and dates that lines have paid for.

    def put(self, lines: dict[Hashable, Line], limit: float | None = None) -> bool:
        """Add all of the lines, in place of any with the same keys, or none if `spent` would pass the limit."""
        count, paid, costs, spent, due = self.count, self._paid, {}, self.spent, set()
        for key, line in lines.items():
            costs[key] = count(f"{line.text}\n")
            spent += costs[key] - self._costs.get(key, 0)
            if line.block not in paid and line.block not in due:
                due.add(line.block)
                spent += count(f"{self._heading(line.block)}\n\n")
            stamp = (line.block, line.day if line.block in _IN_ORDER_OF_TIME else key)
            if stamp not in paid and stamp not in due:
                due.add(stamp)
                spent += count(f"[{render_day(line.day)}]")
        if fits := spent <= (self.budget if limit is None else min(limit, self.budget)):
            self.lines.update(lines)
            self._costs.update(costs)
            self.spent = spent
            paid |= due
        return fits

    def has(self, block: str) -> bool:
        return block in self._paid

    def size(self, block: str) -> int:
        return sum(line.block == block for line in self.lines.values())

    def _heading(self, block: str) -> str:
        return PARTIAL_HEADING if block == "turns" and self._is_partial else HEADINGS[block]

    def _render(self) -> tuple[str, str]:
        """What was recalled, and the live session."""
        blocks: dict[str, list[Line]] = {name: [] for name in HEADINGS}
        for line in self.lines.values():
            blocks[line.block].append(line)
        *recalled, working = (self._block(name, lines) if lines else "" for name, lines in blocks.items())
        return join_blocks(self._opening if self.lines else "", *recalled), working

    def _block(self, name: str, lines: list[Line]) -> str:
        texts, day, in_order = [self._heading(name)], None, name in _IN_ORDER_OF_TIME
        for line in sorted(lines) if in_order else lines:
            texts.append(
                line.text if in_order and line.day == day else f"[{render_day(line.day)}] {line.text}"
            )
            day = line.day
        return "\n".join(texts)

    def settle(self, is_partial: bool) -> tuple[str, str, int]:
        """The text, its recalled part and its count. Tokenizers are not additive, so the whole is counted and trimmed."""
        self._is_partial = is_partial
        while self.lines:
            recalled, working = self._render()
            if (tokens := self.count(text := join_blocks(recalled, working))) <= self.budget:
                return text, recalled, tokens
            self.lines.popitem()
            self._is_partial = True
        return "", "", 0
