"""Finds the days, clock times and amounts in a text, so that two texts can be seen to give different ones."""

from collections.abc import Iterator
from typing import NamedTuple

from memlab.language.date_words import MONTH
from memlab.language.dates_chinese import number
from memlab.language.patterns import Lazy
from memlab.language.terms import terms

_SPELLED = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: str(n) for n, word in enumerate(_SPELLED.split(), 1)} | {"once": "1", "twice": "2"}
_DAY_NAMES = "monday tuesday wednesday thursday friday saturday sunday sunday weekend"
_WEEKDAYS = dict(zip("一二三四五六日天末", _DAY_NAMES.split(), strict=True))
_NUMERAL = "[二三四五六七八九]?十[一二三四五六七八九]?|[一二两三四五六七八九]"
_DURATIONS = (
    "ms|s|secs?|seconds?|mins?|minutes?|h|hours?|days?|weeks?|months?|years?|毫?秒|分钟|个?小时|天|周|个月|年"
)
_MONEY = "dollars|pounds|euros|quid|bucks|k|元|块|万|千"
_NOT_A_UNIT = frozenset(terms("now per yesterday today last again instead"))
_SCALES = {"k": 1000, "千": 1000, "万": 10_000}
_MONTH_DAY = r"\d\d?(?:st|nd|rd|th)?\b"

# Each group is named for the kind of figure that it finds.
_FIGURE = Lazy(
    r"(?P<weekday>\b(?:mon|tues|wednes|thurs|fri|satur|sun|week)days?\b|\bweekends?\b"
    r"|(?:周|星期|礼拜)[一二三四五六日天末](?![次天]))"
    rf"|(?P<date>\b{_MONTH_DAY} (?:of )?(?:{MONTH})\b|\b(?:{MONTH}) {_MONTH_DAY}"
    rf"|(?:\d\d?|{_NUMERAL})月(?:(?:\d\d?|{_NUMERAL})[日号])?)"
    r"|(?P<clock>\b\d\d?(?::\d\d(?: ?[ap]m)?| ?[ap]m)\b|\bat \d\d?\b(?![:.,]\d| ?[ap]m|%)"
    rf"|(?:\d\d?|{_NUMERAL})点(?![儿点])(?:半|\d\d)?(?<!(?<!十)一点))"
    r"|(?P<frequency>\b(?:once|twice)(?= an? ))"
    rf"|(?P<currency>[$£€¥])?(?P<amount>(?<![\w.-])\d(?:[.,:]?\d){{0,20}}(?:e-?\d\d?\b)?"
    rf"|\b(?:{_SPELLED.replace(' ', '|')})\b"
    rf"|(?:{_NUMERAL})(?=[个只条次人位台辆天周年岁杯本节千万]|小时|分钟|公))"
    rf"(?:st|nd|rd|th)? ?(?:(?P<duration>{_DURATIONS})(?![a-z])|(?P<money>{_MONEY})(?![a-z])"
    r"|(?P<unit>[a-z]{1,20}|%|[个只条次人位台辆岁杯本节楼层斤]|公.))?"
)
_PART = Lazy(rf"\d+|{_NUMERAL}|\b[a-z]+")


class Figure(NamedTuple):
    kind: str  # "day", "clock", "money", "duration", what is counted, or "" for a bare number.
    value: str
    words: str
    start: int


def find_figures(folded: str) -> Iterator[Figure]:
    for match in _FIGURE.re.finditer(folded):
        words = match[0].rstrip()
        if match["weekday"]:
            kind, value = "day", _WEEKDAYS.get(words[-1], words.rstrip("s"))
        elif match["date"]:
            kind, value = "day", " ".join(sorted(part[:3] for part in _parts(words) if part != "of"))
        elif match["clock"]:
            hour, *minutes = (part for part in _parts(words.replace("半", ":30")) if part.isdigit())
            kind, value = "clock", f"{int(hour) % 12}:{minutes[0] if minutes else '00'}"
        elif match["frequency"]:
            kind, value = "time", _NUMBERS[words]  # The stem of "three times".
        elif match["currency"] or match["money"]:
            kind, value = "money", _digits(match["amount"])
            if match["money"] in _SCALES and value.replace(".", "", 1).isdigit():
                value = str(round(float(value) * _SCALES[match["money"]]))
        elif match["duration"]:
            kind, value = "duration", _digits(match["amount"])
        elif counted := [term for term in terms(match["unit"] or "") if term not in _NOT_A_UNIT]:
            kind, value = counted[0], _digits(match["amount"])
        else:
            kind, value, words = "", _digits(match["amount"]), match["amount"]
        yield Figure(kind, value, words, match.start())


def differ(old: str, new: str) -> bool:
    """Whether `new` gives another figure for a kind that `old` gives. A bare number may be of any kind."""
    before, after = list(find_figures(old)), list(find_figures(new))
    kinds = {figure.kind for figure in before}
    if "day" not in kinds and any(figure.kind == "day" for figure in after):
        return False  # "At 9 on Sundays" is an exception to "at 6", not its replacement.
    for kind in kinds:
        values = {figure.value for figure in before if figure.kind == kind}
        others = {_as(kind, figure) for figure in after} - {None}
        if others and values.isdisjoint(others):
            return True
    return False


def _as(kind: str, figure: Figure) -> str | None:
    """The figure's value as one of that kind, if it can be one."""
    if figure.kind == kind or (kind, figure.kind) == ("", "money"):
        return figure.value
    if figure.kind or kind == "day":
        return None
    if kind == "clock":
        return f"{int(figure.value) % 12}:00" if figure.value.isdigit() else None
    return figure.value


def _parts(words: str) -> list[str]:
    return [_digits(part) for part in _PART.re.findall(words)]


def _digits(numeral: str) -> str:
    return _NUMBERS.get(numeral, numeral.replace(",", "")) if numeral.isascii() else str(number(numeral))
