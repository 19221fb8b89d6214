"""English time expressions that count from today, or from another date."""

import re
from datetime import date, timedelta

from memlab.language import periods
from memlab.language.date_rules import DateMention, Rules
from memlab.language.date_words import (
    COUNT,
    MONTH,
    NTH,
    PART,
    STEP,
    UNIT,
    WEEKDAY,
    direction,
    follows,
    is_future,
    measure,
    mention,
    part_of,
    render,
)
from memlab.language.patterns import Lazy
from memlab.language.periods import Period

_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_HABIT = Lazy(r"\b(?:every|each|other|a|any|one|that|black|good|happy|the|first|last|and|or) $")
_OFFSET = Lazy(
    rf"\b(?:the (?:(?P<weekday>{WEEKDAY})|(?P<one>{UNIT}))|(?P<count>{COUNT}) (?P<unit>{UNIT})s?)"
    r" (?:(?P<back>before|prior to)|after|following|(?P<of>of)) $"
)


def _weekday(match: re.Match[str], today: date) -> DateMention | None:
    name = match["weekday"]
    weekday = _WEEKDAYS.index(name[:3])
    if week := match["week"] or match["week_after"]:
        return mention(match, periods.day(today, 7 * direction(week) + weekday - today.weekday()), True)
    if not name.endswith("day") and (match["step"] not in ("last", "next") or name in ("sun", "sat")):
        return None
    if match["step"]:
        step = direction(match["step"])
    elif follows(_HABIT, match):
        return None
    else:
        step = 1 if is_future(match) else -1
    if step == 0 and (weekday >= today.weekday() or not is_future(match)):
        return mention(match, periods.day(today, weekday - today.weekday()), True)
    return mention(match, periods.weekday_beside(today, weekday, step or 1), True)


def _named_day(match: re.Match[str], today: date) -> DateMention:
    words = match[0]
    if words == "the other day":
        return mention(match, periods.away(today, "day", -1, -7), True, f"a few days before {_day(today)}")
    offset = 1 if "tomorrow" in words else -1 if "yesterday" in words or "last" in words else 0
    if " before " in words or " after " in words:
        offset *= 2
    return mention(match, periods.day(today, offset), True)


def _day(when: date) -> str:
    return render(Period(when, when))


def _stepped(match: re.Match[str], today: date) -> DateMention | None:
    # "The last week of school" and "the next year" count from something other than today.
    if match.string.endswith(
        ("the ", "my ", "our ", "his ", "her ", "their ", "your "), 0, match.start("step")
    ):
        return None
    unit, step = match["unit"], direction(match["step"])
    if unit == "weekend" and step == 0 and today.weekday() < 2 and not is_future(match):
        step = -1
    period = periods.shifted(today, unit, step)
    part = part_of(match, period)
    side = {-1: "before", 0: "of", 1: "after"}[step]
    label = f"the {unit} {side} {_day(today)}"
    return mention(match, part, True, label if unit.startswith("week") and part == period else "")


def _before_last(match: re.Match[str], today: date) -> DateMention:
    return mention(match, periods.shifted(today, match["unit"], -2 if match["back"] else 2), True)


def _distance(match: re.Match[str], today: date) -> DateMention | None:
    sign = -1 if match["back"] else 1
    if not (match["back"] or match["ahead"] or (match["in"] and is_future(match))):
        return None
    unit, least, most = measure(match["count"], match["unit"])
    period = periods.away(today, unit, sign * least, sign * most)
    if least == most and not unit.startswith("week"):
        return mention(match, period, True)
    words = match.string[match.start("count") : match.end("units")]
    return mention(match, period, True, f"{words} {'before' if sign < 0 else 'after'} {_day(today)}")


def _stretch(match: re.Match[str], today: date) -> DateMention | None:
    if not (
        match["count"]
        or match["step"] in ("past", "coming")
        or match.string.endswith(("in ", "over ", "during ", "for "), 0, match.start())
    ):
        return None
    unit, _, most = measure(match["count"] or "a", match["unit"])
    return mention(match, periods.within(today, unit, most * direction(match["step"])), True)


def counted_from(text: str, floor: int, base: DateMention) -> DateMention:
    """Widens "9 June" to "the week before 9 June" where the text has that."""
    if base.first != base.last or not text.endswith(
        ("before ", "to ", "after ", "ing ", "of "), 0, base.start
    ):
        return base
    match = _OFFSET.re.search(text, max(base.start - 40, floor), base.start)
    if not match or (match["of"] and match["one"] not in ("week", "weekend")):
        return base
    sign = 0 if match["of"] else -1 if match["back"] else 1
    if match["weekday"]:
        period = periods.weekday_beside(base.first, _WEEKDAYS.index(match["weekday"][:3]), sign)
    elif match["one"] == "week" and sign:
        period = Period(*sorted(base.first + timedelta(sign * days) for days in (1, 7)))
    elif match["one"] == "weekend" and sign > 0:
        period = periods.shifted(base.first, "weekend", int(base.first.weekday() > 4))
    else:
        unit, least, most = measure(match["count"] or "a", match["unit"] or match["one"])
        period = periods.away(base.first, unit, sign * least, sign * most)
    label = render(period) if period.first == period.last else match[0] + base.label
    return DateMention(match.start(), base.end, *period, base.relative, label, base.yearless)


_NAMED_DAY = (
    Lazy(
        r"(?<!\w\.)\b(?:(?:the )?day before yesterday|(?:the )?day after tomorrow|the night before last"
        r"|(?:yesterday|tomorrow|this)(?: (?:morning|afternoon|evening))|yesterday|tomorrow(?: night)?"
        r"|today|tonight|last (?:night|evening)|the other day)\b"
    ),
    _named_day,
)
RELATIVE_RULES: Rules = {
    "weekday": [
        (
            Lazy(
                rf"\b(?:(?P<week>last|this|next) week,? (?:on )?|(?P<step>{STEP}) )?(?P<weekday>{WEEKDAY})\b"
                rf"(?!,? (?:the )?(?:{NTH} (?:of )?(?:{MONTH})\b|(?:{MONTH})\.? \d|\d{{4}}-))"
                r"(?: (?:of )?(?P<week_after>last|this|next) week\b)?"
            ),
            _weekday,
        )
    ],
    "named": [_NAMED_DAY],
    "unit": [
        _NAMED_DAY,
        (
            Lazy(
                rf"\b{PART}(?P<step>{STEP}) (?P<unit>weekend|week|month|quarter|year)\b"
                rf"(?! of\b|,? (?:on )?(?:{WEEKDAY})\b)"
            ),
            _stepped,
        ),
        (
            Lazy(
                rf"(?<![\w.,])(?P<in>in )?(?P<count>{COUNT}) (?P<units>(?P<unit>{UNIT})s?)\b"
                r"(?: (?:(?P<back>ago|back(?! (?:to|in|at|home)\b))|(?P<ahead>from (?:now|today)))\b)?"
            ),
            _distance,
        ),
        (
            Lazy(
                rf"\b(?:the|these) (?P<step>past|last|next|coming) (?:(?P<count>{COUNT}) )?"
                rf"(?P<unit>{UNIT})s?\b(?! (?:of|before|after)\b)"
            ),
            _stretch,
        ),
        (
            Lazy(
                r"\bthe (?P<unit>weekend|week|month|year) (?:(?P<back>before last)|after next)\b(?! \w+day)"
            ),
            _before_last,
        ),
    ],
}
