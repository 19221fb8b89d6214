"""Finds the dates that a text names, and tells what a question asks about time."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

from memlab.language.date_rules import DateMention, Grammar
from memlab.language.dates_chinese import CHINESE
from memlab.language.dates_english import ENGLISH
from memlab.language.dates_relative import counted_from
from memlab.language.patterns import Lazy, fold
from memlab.language.periods import Period, moved

__all__ = ["DateMention", "asks_about_past", "asks_when", "find_dates"]

_ASKS_WHEN = Lazy(
    r"(?:^|[.,;:?!] |\b(?:and|so|but|since|until|remember|recall|know|me) )when"
    r"(?:'s| (?:did|do|does|is|are|was|were|will|would|has|have|had|am|should|can|exactly)\b|\?)"
    r"|\b(?:remember|recall|know|tell me|remind me) when\b|\bhow long ago\b"
    r"|\b(?:what|which) (?:exact )?(?:date|day|week|month|year|time)\b|\bwhat(?:'s| is| was) the date\b"
    r"|\bhow many (?:days|weeks|months|years) ago\b"
    r"|什么时候|啥时候|何时|哪一?[天年周]|哪个月|几月|几号|几点|(?:周|星期|礼拜)几|多久[以之]?前|什么时间"
    r"|什么日[期子]"
)
_ASKS_ABOUT_PAST = Lazy(
    r"\b(?:used to|did(?:n.t)? \w+ use to|before|previous(?:ly)?|original(?:ly)?|former(?:ly)?"
    r"|initial(?:ly)?|earlier|prior|at first|back then|in the past(?! \w+ (?:day|week|month|year)| (?:week"
    r"|month|year))|ever|(?:my|our|his|her|their) (?:old|first|ex))\b|以前|之前|原来|原先|原本|从前|曾经"
    r"|过去|最初|最早|起初|一开始|当初|当时|先前|上一[个份家任]|前任|旧的"
)


def find_dates(text: str, now: datetime) -> list[DateMention]:
    """The time expressions in `text`, in order and not overlapping, as meant at `now` in its own zone.

    A date without a year is the latest such date, unless its sentence is plainly about the future.
    """
    folded, today = fold(text), now.date()
    english = _scan(ENGLISH, folded, today)
    if text.isascii():
        return english
    mentions: list[DateMention] = []
    for mention in sorted(_scan(CHINESE, folded, today) + english, key=lambda found: found.start):
        if not mentions or mention.start >= mentions[-1].end:
            mentions.append(mention)
    return mentions


def asks_when(question: str) -> bool:
    """Whether the answer is a time."""
    return bool(_ASKS_WHEN.re.search(fold(question).strip()))


def asks_about_past(question: str) -> bool:
    """Whether the question is about how things were, so that superseded facts may answer it."""
    return bool(_ASKS_ABOUT_PAST.re.search(fold(question)))


def _scan(grammar: Grammar, text: str, today: date) -> list[DateMention]:
    """Rules run only in a short window round each cue, which keeps the scan fast and linear."""
    mentions: list[DateMention] = []
    floor = 0
    for cue in grammar.cue.re.finditer(text):
        if cue.start() < floor or not (mention := _read(grammar, cue, today, floor)):
            continue
        if mentions and (joined := _as_range(grammar, text, mentions[-1], mention)):
            mentions[-1] = joined
        else:
            mentions.append(mention)
        floor = mention.end
    return mentions


def _read(grammar: Grammar, cue: re.Match[str], today: date, floor: int) -> DateMention | None:
    """The first reading of an expression that holds the cue and starts no earlier than `floor`."""
    text, at = cue.string, cue.start()
    before, after = grammar.reach
    # An impossible date (31 June), or one beyond the calendar's ends, is no mention.
    with suppress(ValueError, OverflowError):
        for pattern, resolve in grammar.rules[cue.lastgroup or ""]:
            matches = pattern.re.finditer(text, max(at - before, floor), at + after)
            match = next((match for match in matches if match.end() > at), None)
            if match and match.start() <= at and (mention := resolve(match, today)):
                return counted_from(text, floor, mention)
    return None


def _as_range(grammar: Grammar, text: str, left: DateMention, right: DateMention) -> DateMention | None:
    link = grammar.range_link.re.fullmatch(text, left.end, right.start)
    if not link or (link.lastgroup == "and" and not text.endswith("between ", 0, left.start)):
        return None
    # "I moved the meeting from Monday to Friday" names two days, not the stretch between them.
    if grammar is ENGLISH and left.relative and link.lastgroup != "and":
        return None
    first, last = left.first, right.last
    new_years = int((last.month, last.day) < (first.month, first.day))
    try:
        if right.yearless:
            last = moved(last, "year", first.year + new_years - last.year)
        elif left.yearless:
            first = moved(first, "year", last.year - new_years - first.year)
    except ValueError:  # Beyond the calendar's ends.
        return None
    if first > last:
        return None
    return replace(
        left,
        end=right.end,
        first=first,
        last=last,
        label=grammar.render(Period(first, last)),
        relative=left.relative or right.relative,
        yearless=left.yearless and right.yearless,
    )
