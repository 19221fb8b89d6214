"""How turns, facts and summaries are written in a context."""

from collections.abc import Iterable
from datetime import date

from memlab.language.date_words import MONTHS
from memlab.language.dates import find_dates
from memlab.records import Turn


def render_day(day: date) -> str:
    # Not strftime, which follows the locale; prompts must not.
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def render_line(day: date | None, label: str, text: str, note: str = "") -> str:
    stamp = f"[{render_day(day)}{note and ', '}{note}] " if day else ""
    return f"{stamp}{label}: {text}"


def render_turns(turns: Iterable[Turn]) -> str:
    return "\n".join(render_line(turn.at, turn.who, turn.text) for turn in turns)


def with_dates_resolved(text: str, turn: Turn) -> str:
    """`text` word for word, then the dates that its relative ones mean."""
    mentions = (mention for mention in find_dates(text, turn.time) if mention.relative)
    meanings = dict.fromkeys(f"{text[mention.start : mention.end]} = {mention.label}" for mention in mentions)
    return f"{text} ({'; '.join(meanings)})" if meanings else text
