"""The English words that both calendar dates and relative dates are made of."""

import re
from datetime import timedelta

from memlab.language import periods
from memlab.language.date_rules import DateMention, sentence_around
from memlab.language.patterns import Lazy
from memlab.language.periods import Period

_MONTH_NAMES = "January February March April May June July August September October November December"
MONTHS = _MONTH_NAMES.split()
_NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_NUMBERS = {word: n for n, word in enumerate(_NUMBER_WORDS.split(), 1)} | {"twenty": 20, "thirty": 30}
_THIRDS = {"early": 0, "earlier": 0, "beginning": 0, "start": 0, "mid": 1, "middle": 1, "late": 2, "end": 2}
_ORDINALS = {"first": 0, "1st": 0, "second": 1, "2nd": 1, "third": 2, "3rd": 2, "fourth": 3, "4th": 3}
_STEPS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1, "coming": 1, "following": 1}

MONTH = f"{_MONTH_NAMES.lower().replace(' ', '|')}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun"
UNIT = "weekend|week|month|quarter|year|day|night|decade|fortnight"
COUNT = (
    rf"\d{{1,3}}|(?:twenty|thirty)[- ](?:{'|'.join(_NUMBERS)})|{'|'.join(_NUMBERS)}"
    r"|(?:a )?couple(?: of)?|(?:a )?few|several|half an?|an?"
)
STEP = r"(?:this )?(?:past|coming)|last|this|next"
PART = (
    r"(?:(?P<third>early|mid|late)[- ](?:in )?|(?:the )?(?P<edge>beginning|start|middle|end) of "
    rf"|(?:the )?(?P<nth>{'|'.join(_ORDINALS)}|last|final) (?P<piece>weekend|week|half|quarter) (?:of|in) )?"
)
NTH = r"[0-3]?\d(?:st|nd|rd|th)?\b"

_FUTURE = Lazy(
    r"\b(?:will|won't|shall|gonna|upcoming|tomorrow|next|due|scheduled|booked for|planned for|can't wait"
    r"|looking forward|see you|let's|remind me|(?:plan|hope|need|have|want|intend)s? (?:to|on)|starts|begins"
    r"|(?:am|is|are|i'm|we're|they're|he's|she's|you're) (?:\w+ )?\w{2,}ing)\b|'ll\b"
)
_PAST = Lazy(r"\b(?:did|was|were|had|went|said|told|ago|since|been)\b")


def render(period: Period) -> str:
    """As "3 to 5 May 2022": what the two ends share is said once."""
    skipped = {"day": 0, "month": 1, "year": 2}[periods.precision(period)]
    first, last = ([str(when.day), MONTHS[when.month - 1], str(when.year)][skipped:] for when in period)
    while first and first[-1] == last[len(first) - 1]:
        first.pop()
    return " ".join([*first, "to", *last] if first else last)


def mention(
    match: re.Match[str], period: Period, relative: bool, label: str = "", yearless: bool = False
) -> DateMention:
    return DateMention(*match.span(), *period, relative, label or render(period), yearless)


def follows(lead: Lazy, match: re.Match[str]) -> bool:
    return bool(lead.re.search(match.string, max(match.start() - 12, 0), match.start()))


def is_future(match: re.Match[str]) -> bool:
    sentence = sentence_around(match, r"[.!?\n]", before=100, after=60)
    return bool(_FUTURE.re.search(sentence)) and not _PAST.re.search(sentence)


def _count(words: str) -> tuple[int, int]:
    """The least and the most that a count can mean."""
    if "couple" in words:
        return 2, 3
    if "few" in words or words == "several":
        return 2, 5
    number = int(words) if words.isdigit() else sum(_NUMBERS.get(word, 1) for word in re.split("[- ]", words))
    return number, number


def measure(count: str, unit: str) -> tuple[str, int, int]:
    """A count of units as (calendar unit, least, most)."""
    if count.startswith("half"):
        return periods.half(unit)
    unit, scale = {"night": ("day", 1), "fortnight": ("week", 2), "decade": ("year", 10)}.get(unit, (unit, 1))
    least, most = _count(count)
    return unit, least * scale, most * scale


def direction(words: str) -> int:
    return _STEPS[words.split()[-1]]


def part_of(match: re.Match[str], period: Period) -> Period:
    if which := match["third"] or match["edge"]:
        return periods.third(period, _THIRDS[which])
    if not match["nth"]:
        return period
    nth = _ORDINALS.get(match["nth"], -1)
    if match["piece"].startswith("week"):
        week = periods.week_of(period, nth)
        saturday = week.first + timedelta((5 - week.first.weekday()) % 7)
        return week if match["piece"] == "week" else Period(saturday, saturday + timedelta(1))
    pieces = 2 if match["piece"] == "half" else 4
    if (period.last - period.first).days > 360:
        return periods.months(period.first.year, 1 + nth % pieces * 12 // pieces, 12 // pieces)
    middle = period.first + (period.last - period.first) // 2
    return Period(period.first, middle) if nth == 0 else Period(middle + timedelta(1), period.last)
