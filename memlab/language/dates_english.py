"""English calendar dates, and the grammar that joins them with the relative ones."""

import re
from collections.abc import Callable
from datetime import date

from memlab.language import periods
from memlab.language.date_rules import DateMention, Grammar
from memlab.language.date_words import (
    MONTH,
    MONTHS,
    NTH,
    PART,
    STEP,
    UNIT,
    WEEKDAY,
    direction,
    follows,
    is_future,
    mention,
    part_of,
    render,
)
from memlab.language.dates_relative import RELATIVE_RULES
from memlab.language.patterns import Lazy
from memlab.language.periods import Period

_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_HOLIDAYS = {
    "christmas": (12, 25),
    "christmas eve": (12, 24),
    "new year's eve": (12, 31),
    "new year's day": (1, 1),
    "halloween": (10, 31),
    "valentine's day": (2, 14),
}
_SEASON = "|".join(_SEASONS)
_YEAR = r"(?:19|20)\d\d(?![\w%]|[.,:/]\d)"
# A number before one of these is an amount, not a day or a year.
_NO_AMOUNT = (
    r"(?! ?(?:[kmg]i?b|ms|px|[ap]m|bytes|bits|tokens|steps|rows|lines|words|pixels|dollars|euros|usd|people"
    r"|miles|metres|meters|seconds|minutes|hours|days|weeks|months|years|times|items|chunks|calories)\b)"
)
_LEADS_IN = Lazy(r"\b(?:in|during|since|until|till|by|from|of|before|after|around|between|for|through) $")
_LEADS_IN_YEAR = Lazy(
    r"\b(?:in|during|since|until|before|after|throughout|(?:year|class|end|start|as|summer) of|year) $"
)
_LEADS_IN_DAY = Lazy(r"\b(?:on|by|until|till|since|from|before|after|between|and|to|is|due) $")
_OPENS_RANGE = Lazy(r"\b(?:between|from) $")
_CLOSES_RANGE = Lazy(rf" (?:and|to|until|through) (?:{MONTH}|{_YEAR})\b")
_RANGE_SO_FAR = Lazy(rf"\b(?:between|from|in) (?:{MONTH}|(?:19|20)\d\d) (?:and|to|through) $")
_ENDS_PHRASE = Lazy(r"$|[.,;:!?)\n]| (?:at|and|to|in|for|but|when|with|on)\b")


def _recurring(match: re.Match[str], today: date, in_year: Callable[[int], Period]) -> DateMention:
    """Something that comes every year, placed by its year, by "last" or "next", or else by the tense."""
    if match["year"]:
        return mention(match, part_of(match, in_year(int(match["year"]))), False)
    if match["year_step"]:
        return mention(match, part_of(match, in_year(today.year + direction(match["year_step"]))), True)
    if not match["step"]:
        period = periods.nearest(lambda year: part_of(match, in_year(year)), today, is_future(match))
        return mention(match, period, False, yearless=True)
    step = direction(match["step"])
    period = periods.nearest(in_year, today, step > 0)
    if step and period.first <= today <= period.last and not match["step"].startswith("this"):
        period = in_year(period.first.year + step)
    elif not step and period.last < today:
        period = in_year(today.year)
    return mention(match, part_of(match, period), True)


def _month(match: re.Match[str], today: date) -> DateMention | None:
    name, text = match["month"], match.string
    day_text = match["before"] or match["after"]
    if not (match["year"] or match["year_step"]):
        led_in = follows(_LEADS_IN, match)
        ends = _ENDS_PHRASE.re.match(text, match.end())
        if day_text:
            # "these 2 may fail", "march 10 miles"
            doubtful = name in ("may", "march", "mar", "dec") and day_text.isdigit()
            if doubtful and not (led_in or ends or follows(_LEADS_IN_DAY, match)):
                return None
        elif match["step"] or match["third"] or match["edge"] or match["nth"]:
            if name == "may" and match["step"] == "this" and not ends:
                return None
        elif not _is_bare_month(match):
            return None
    month = _MONTH_NUMBERS[name[:3]]
    if not day_text:
        return _recurring(match, today, lambda year: periods.months(year, month))
    first = int(day_text.rstrip("stndrh"))
    start, end = match["from"] or first, match["to"] or first
    if int(start) > int(end):
        start = end = first
    return _recurring(
        match, today, lambda year: Period(date(year, month, int(start)), date(year, month, int(end)))
    )


def _is_in_range(match: re.Match[str]) -> bool:
    """Whether it is either end of "from May to June" or "between 2019 and 2021"."""
    text, (start, end) = match.string, match.span()
    opens = follows(_OPENS_RANGE, match) and _CLOSES_RANGE.re.match(text, end)
    return bool(opens or _RANGE_SO_FAR.re.search(text, max(start - 40, 0), start))


def _is_bare_month(match: re.Match[str]) -> bool:
    """April, May, June and Jan are also people, so they need a preposition that people rarely take."""
    text, start = match.string, match.start()
    if text.startswith(("'s", "-"), match.end()):
        return False
    if _is_in_range(match):
        return True
    if text.endswith((" and ", " to ", " through "), 0, start):
        return False
    if match["month"] in ("april", "may", "june", "jan", "mar", "dec"):
        return follows(_LEADS_IN_YEAR, match)
    return follows(_LEADS_IN, match) or (
        len(match["month"]) > 3 and match["month"] not in ("march", "august")
    )


def _season(match: re.Match[str], today: date) -> DateMention | None:
    placed = match["year"] or match["year_step"] or match["step"]
    if not placed and not match.string.endswith(("in the ", "over the ", "during the "), 0, match.start()):
        return None
    return _recurring(match, today, lambda year: periods.months(year, _SEASONS[match["season"]], 3))


def _holiday(match: re.Match[str], today: date) -> DateMention | None:
    if not (match["year"] or match["year_step"] or match["step"] or follows(_LEADS_IN_DAY, match)):
        return None
    return _recurring(match, today, lambda year: periods.day(date(year, *_HOLIDAYS[match["holiday"]])))


def _year(match: re.Match[str], today: date) -> DateMention | None:
    year = int(match["year"])
    if match["quarter"]:
        return mention(match, periods.months(year, int(match["quarter"]) * 3 - 2, 3), False)
    has_part = match.start() < match.start("year")
    # 2048 is far more often a size than a year.
    if year == 2048 or not (has_part or _is_in_range(match) or follows(_LEADS_IN_YEAR, match)):
        return None
    return mention(match, part_of(match, periods.months(year, 1, 12)), False)


def _year_first(match: re.Match[str], today: date) -> DateMention:
    return mention(
        match, periods.day(date(int(match["year"]), int(match["month"]), int(match["day"]))), False
    )


def _year_last(match: re.Match[str], today: date) -> DateMention | None:
    month, day = sorted((int(match["one"]), int(match["two"])))
    if month != day and day <= 12:  # 01/02 is January in one country and February in another.
        return None
    return mention(match, periods.day(date(int(match["year"]), month, day)), False)


def _every_year(core: str) -> Lazy:
    return Lazy(
        rf"\b{PART}(?:(?P<step>{STEP}) )?{core}"
        rf"(?:(?:\.?,? ?|-| of )(?P<year>{_YEAR}){_NO_AMOUNT}"
        r"|,? (?:of )?(?P<year_step>last|this|next) year\b)?"
    )


_DAYS_OF_MONTH = (
    rf"(?:(?:{WEEKDAY}),? )?(?:(?:the )?(?<![\d.:$£€#])"
    r"(?:(?P<from>[0-3]?\d)(?:st|nd|rd|th)?(?: ?[-–] ?| to | and ))?"
    rf"(?P<before>{NTH})(?: of | |-))?(?P<month>{MONTH})\b"
    rf"(?(before)|(?:\.? (?:the )?(?P<after>{NTH})(?![.,:]\d{{1,3}}\b|%){_NO_AMOUNT}"
    rf"(?:(?: ?[-–] ?| to )(?P<to>[0-3]?\d)(?:st|nd|rd|th)?\b(?! (?:{MONTH})\b))?)?)"
)
_NOT_CODE = r"(?<![\w./=$£€#@-])"

ENGLISH = Grammar(
    cue=Lazy(
        rf"\b(?=[a-z])(?:(?P<month>{MONTH})|(?P<weekday>{WEEKDAY})|(?P<season>{_SEASON})"
        rf"|(?P<named>yesterday|today|tomorrow|tonight|morning|afternoon|evening)|(?P<unit>{UNIT})s?"
        r"|(?P<holiday>christmas|new year's|halloween|valentine's))\b|\b(?P<year>(?:19|20)\d\d)\b"
    ),
    reach=(40, 50),
    rules={
        "month": [(_every_year(_DAYS_OF_MONTH), _month)],
        "season": [(_every_year(rf"(?P<season>{_SEASON})\b"), _season)],
        "holiday": [(_every_year(rf"(?P<holiday>{'|'.join(sorted(_HOLIDAYS, reverse=True))})\b"), _holiday)],
        **RELATIVE_RULES,
        "year": [
            (
                Lazy(
                    rf"{_NOT_CODE}(?P<year>\d{{4}})(?P<mark>[-/]|\.(?=\d\d\.\d\d))(?P<month>\d\d?)(?P=mark)"
                    r"(?P<day>\d\d?)(?=t\d|\b(?![-./]\w))"
                ),
                _year_first,
            ),
            (
                Lazy(
                    rf"{_NOT_CODE}(?P<one>\d\d?)(?P<mark>[-/.])(?P<two>\d\d?)(?P=mark)(?P<year>\d{{4}})\b(?![-./]\w)"
                ),
                _year_last,
            ),
            (Lazy(rf"\b{PART}(?:q(?P<quarter>[1-4]) (?:of )?)?(?P<year>{_YEAR}){_NO_AMOUNT}(?!-\d)"), _year),
        ],
    },
    range_link=Lazy(r" (?:(?P<and>and)|to|until|till|through) | ?[-–] ?"),
    render=render,
)
