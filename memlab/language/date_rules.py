"""The shape of the rules that find dates, in any language."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from memlab.language.patterns import Lazy
from memlab.language.periods import Period


@dataclass(frozen=True, slots=True)
class DateMention:
    """`text[start:end]` names the days from `first` to `last`, both included."""

    start: int
    end: int
    first: date
    last: date
    relative: bool  # It means nothing without the day on which it was said.
    label: str
    yearless: bool = False  # The year is a guess: "in June", "3月5日".


Rules = dict[str, list[tuple[Lazy, Callable[[re.Match[str], date], DateMention | None]]]]


@dataclass(frozen=True, slots=True)
class Grammar:
    """One language's time expressions.

    `cue` finds a word that every expression holds, and the name of its group picks the rules to try, in
    order. `reach` is how many characters an expression can run before and after the start of its cue.
    """

    cue: Lazy
    reach: tuple[int, int]
    rules: Rules
    range_link: Lazy
    render: Callable[[Period], str]


def sentence_around(match: re.Match[str], stop: str, before: int, after: int) -> str:
    """The rest of the match's sentence, up to so many characters on each side. Its tense places the date."""
    text, (start, end) = match.string, match.span()
    opening = re.split(stop, text[max(start - before, 0) : start])[-1]
    closing = re.split(stop, text[end : end + after])[0]
    return f"{opening} {closing}"
