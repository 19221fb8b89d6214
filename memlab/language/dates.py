"""Finds the dates that a text names, in English and Chinese."""

from contextlib import suppress
from datetime import date, datetime

from memlab.language.dates_chinese import CHINESE, simplified
from memlab.language.dates_english import ENGLISH, MONTHS
from memlab.language.patterns import fold
from memlab.language.periods import DateMention, Grammar

__all__ = ["MONTHS", "DateMention", "find_dates"]


def find_dates(text: str, now: datetime) -> list[DateMention]:
    """The time expressions in `text`, in order and not overlapping, as meant at `now` in its own zone.

    A date without a year is the latest such date, unless its sentence is plainly about the future.
    """
    folded, today = fold(text), now.date()
    english = _scan(ENGLISH, folded, today)
    chinese = [] if text.isascii() else _scan(CHINESE, simplified(folded), today)
    if not (english and chinese):
        return english or chinese
    mentions: list[DateMention] = []
    for mention in sorted(chinese + english, key=lambda found: found.start):
        if not mentions or mention.start >= mentions[-1].end:
            mentions.append(mention)
    return mentions


def _scan(grammar: Grammar, text: str, today: date) -> list[DateMention]:
    """Rules run only in a short window round each cue, which keeps the scan fast and linear."""
    mentions, floor = [], 0
    for cue in grammar.cue.re.finditer(text):
        if cue.start() >= floor and (mention := _read(grammar, text, cue.start(), floor, today)):
            mentions.append(mention)
            floor = mention.end
    return mentions


def _read(grammar: Grammar, text: str, cue: int, floor: int, today: date) -> DateMention | None:
    """The first reading of an expression that holds the cue and starts no earlier than `floor`."""
    start, end = max(cue - grammar.reach, floor), cue + grammar.reach
    for pattern, resolve in grammar.rules:
        for match in pattern.re.finditer(text, start, end):
            if match.start() <= cue < match.end():
                # An impossible date (31 June), or one beyond the calendar's ends, is no mention.
                with suppress(ValueError, OverflowError):
                    return resolve(match, today)
                return None
    return None
