"""How turns, facts and summaries are written in a context."""

import re
from collections.abc import Iterable
from datetime import date, datetime

from memlab.language.dates import MONTHS, find_dates
from memlab.language.passages import Span
from memlab.records import Turn

HEADINGS = {
    "profile": "Always keep in mind:",
    "facts": "Known facts:",
    "summaries": "Summaries of earlier conversations:",
    "turns": "From earlier conversations, oldest first:",
    "working": "This conversation so far:",
}
PARTIAL_HEADING = "From earlier conversations, oldest first (partial, so lists and totals may be incomplete):"

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_STAMP = r"\[\d{1,2} [A-Z][a-z]+ \d{4}[^\]\n]{0,80}\] "
_HEADING = "|".join(["From earlier conversations, [^\n]{0,80}:", *map(re.escape, HEADINGS.values())])
_OPENING = re.compile(f"(?:Today is [^\n]{{0,40}}\n\r?\n)?(?:{_HEADING})\r?\n{_STAMP}")
_STAMPED_PARAGRAPH = re.compile(f"^{_STAMP}(?:[^\r\n]+\r?\n?)*+", re.MULTILINE)
_LIKE_OUR_LINES = re.compile(f"\n(?={_STAMP}|(?:user|assistant|system|tool): |{_HEADING})")


def pasted_context(text: str) -> Span | None:
    """Where a text holds a context that memlab wrote: from its first heading to its last dated paragraph."""
    if "\n[" not in text or not (opening := _OPENING.search(text)):
        return None
    return opening.start(), max(match.end() for match in _STAMPED_PARAGRAPH.finditer(text, opening.start()))


def defused(text: str) -> str:
    """A turn's text with those of its lines indented that could pass for a turn or a heading of a context."""
    return _LIKE_OUR_LINES.sub("\n  ", text) if "\n" in text else text


def render_day(day: date) -> str:
    # Not strftime, which follows the locale; prompts must not.
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def render_today(day: date) -> str:
    return f"Today is {_WEEKDAYS[day.weekday()]} {render_day(day)}."


def render_line(day: date | None, label: str, text: str, note: str = "") -> str:
    stamp = f"[{render_day(day)}{note and ', '}{note}] " if day else ""
    return f"{stamp}{label}: {text}"


def render_turns(turns: Iterable[Turn]) -> str:
    return "\n".join(render_line(turn.at, turn.who, turn.text) for turn in turns)


def resolved_dates(text: str, said: datetime) -> list[str]:
    """What the relative dates of a text mean, where no other reading is possible."""
    mentions = (mention for mention in find_dates(text, said) if mention.relative and mention.certain)
    return list(
        dict.fromkeys(f"{text[mention.start : mention.end]} = {mention.label}" for mention in mentions)
    )
