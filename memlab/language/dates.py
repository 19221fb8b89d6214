"""Finds the dates that a text names."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

from memlab.language.date_rules import DateMention, Grammar
from memlab.language.dates_chinese import CHINESE
from memlab.language.dates_english import ENGLISH
from memlab.language.dates_relative import counted_from
from memlab.language.patterns import fold
from memlab.language.periods import Period, moved

__all__ = ["DateMention", "find_dates"]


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
