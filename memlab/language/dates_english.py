"""English time expressions, matched on folded text."""

import re
from collections.abc import Callable
from datetime import date, timedelta

from memlab.language import periods
from memlab.language.patterns import Lazy
from memlab.language.periods import DateMention, Grammar, Period

_MONTH_NAMES = "January February March April May June July August September October November December"
_MONTHS = _MONTH_NAMES.split()
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(_MONTHS, 1)}
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_NUMBERS = {word: n for n, word in enumerate(_NUMBER_WORDS.split(), 1)} | {"twenty": 20, "thirty": 30}
_THIRDS = {"early": 0, "earlier": 0, "beginning": 0, "start": 0, "mid": 1, "middle": 1, "late": 2, "end": 2}
_ORDINALS = {"first": 0, "1st": 0, "second": 1, "2nd": 1, "third": 2, "3rd": 2, "fourth": 3, "4th": 3}
_STEPS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1, "coming": 1, "following": 1}
_HOLIDAYS = {
    "christmas": (12, 25),
    "christmas eve": (12, 24),
    "new year's eve": (12, 31),
    "new year's day": (1, 1),
    "halloween": (10, 31),
    "valentine's day": (2, 14),
}

_MONTH = f"{_MONTH_NAMES.lower().replace(' ', '|')}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun"
_SEASON = "|".join(_SEASONS)
_UNIT = "weekend|week|month|quarter|year|day|night|decade|fortnight"
_COUNT = (
    rf"\d{{1,3}}|(?:twenty|thirty)[- ](?:{'|'.join(_NUMBERS)})|{'|'.join(_NUMBERS)}"
    r"|(?:a )?couple(?: of)?|(?:a )?few|several|half an?|an?"
)
_STEP = r"(?:this )?(?:past|coming)|last|this|next"
_PART = (
    r"(?:(?P<third>early|mid|late)[- ](?:in )?|(?:the )?(?P<edge>beginning|start|middle|end) of "
    rf"|(?:the )?(?P<nth>{'|'.join(_ORDINALS)}|last|final) (?P<piece>weekend|week|half|quarter) (?:of|in) )?"
)
_NTH = r"[0-3]?\d(?:st|nd|rd|th)?\b"
_YEAR = r"(?:19|20)\d\d(?![\w%]|[.,:/]\d)"
# A number before one of these is an amount, not a day or a year.
_NO_AMOUNT = (
    r"(?! ?(?:[kmg]i?b|ms|px|[ap]m|bytes|bits|tokens|steps|rows|lines|words|pixels|dollars|euros|usd|people"
    r"|miles|metres|meters|seconds|minutes|hours|days|weeks|months|years|times|items|chunks|calories)\b)"
)

_FUTURE = Lazy(
    r"\b(?:will|won't|shall|gonna|upcoming|tomorrow|next|due|scheduled|booked for|planned for|can't wait"
    r"|looking forward|see you|let's|remind me|(?:plan|hope|need|have|want|intend)s? (?:to|on)|starts|begins"
    r"|(?:am|is|are|i'm|we're|they're|he's|she's|you're) (?:\w+ )?\w{2,}ing)\b|'ll\b"
)
_PAST = Lazy(r"\b(?:did|was|were|had|went|said|told|ago|since|been)\b")
_LEADS_IN = Lazy(r"\b(?:in|during|since|until|till|by|from|of|before|after|around|between|for|through) $")
_LEADS_IN_YEAR = Lazy(
    r"\b(?:in|during|since|until|before|after|throughout|(?:year|class|end|start|as|summer) of|year) $"
)
_LEADS_IN_DAY = Lazy(r"\b(?:on|by|until|till|since|from|before|after|between|and|to|is|due) $")
_OPENS_RANGE = Lazy(rf"\b(?:between|from) $")
_CLOSES_RANGE = Lazy(rf" (?:and|to|until|through) (?:{_MONTH}|{_YEAR})\b")
_ENDS_PHRASE = Lazy(r"$|[.,;:!?)\n]| (?:at|and|to|in|for|but|when|with|on)\b")


def render(period: Period) -> str:
    size = {"day": 0, "month": 1, "year": 2}[periods.precision(period)]
    first, last = ([str(when.day), _MONTHS[when.month - 1], str(when.year)][size:] for when in period)
    while first and first[-1] == last[len(first) - 1]:
        first.pop()
    return " ".join([*first, "to", *last] if first else last)


def _mention(
    match: re.Match[str], period: Period, relative: bool, label: str = "", yearless: bool = False
) -> DateMention:
    return DateMention(*match.span(), *period, relative, label or render(period), yearless)


def _follows(lead: Lazy, match: re.Match[str]) -> bool:
    return bool(lead.re.search(match.string, max(match.start() - 12, 0), match.start()))


def _is_future(match: re.Match[str]) -> bool:
    text = match.string
    before = re.split(r"[.!?\n]", text[max(match.start() - 100, 0) : match.start()])[-1]
    after = re.split(r"[.!?\n]", text[match.end() : match.end() + 60])[0]
    sentence = f"{before} {after}"
    return bool(_FUTURE.re.search(sentence)) and not _PAST.re.search(sentence)


def _count(words: str) -> tuple[int, int]:
    """The least and the most that a count can mean."""
    if "couple" in words:
        return 2, 3
    if "few" in words or words == "several":
        return 2, 5
    number = int(words) if words.isdigit() else sum(_NUMBERS.get(word, 1) for word in re.split("[- ]", words))
    return number, number


def _measure(count: str, unit: str) -> tuple[str, int, int]:
    """A count of units as (calendar unit, least, most)."""
    if count.startswith("half"):
        return ("month", 6, 6) if unit == "year" else ("week", 2, 2) if unit == "month" else ("day", 0, 3)
    unit, scale = {"night": ("day", 1), "fortnight": ("week", 2), "decade": ("year", 10)}.get(unit, (unit, 1))
    least, most = _count(count)
    return unit, least * scale, most * scale


def _step(words: str) -> int:
    return _STEPS[words.split()[-1]]


def _part(match: re.Match[str], period: Period) -> Period:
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


def _recurring(match: re.Match[str], today: date, in_year: Callable[[int], Period]) -> DateMention:
    """Something that comes every year, placed by its year, by "last" or "next", or else by the tense."""
    if match["year"]:
        return _mention(match, _part(match, in_year(int(match["year"]))), False)
    if match["year_step"]:
        return _mention(match, _part(match, in_year(today.year + _step(match["year_step"]))), True)
    if not match["step"]:
        period = periods.nearest(lambda year: _part(match, in_year(year)), today, _is_future(match))
        return _mention(match, period, False, yearless=True)
    step = _step(match["step"])
    period = periods.nearest(in_year, today, step > 0)
    if step and period.first <= today <= period.last and not match["step"].startswith("this"):
        period = in_year(period.first.year + step)
    elif not step and period.last < today:
        period = in_year(today.year)
    return _mention(match, _part(match, period), True)


def _month(match: re.Match[str], today: date) -> DateMention | None:
    name, text = match["month"], match.string
    day_text = match["before"] or match["after"]
    if not (match["year"] or match["year_step"]):
        led_in = _follows(_LEADS_IN, match)
        ends = _ENDS_PHRASE.re.match(text, match.end())
        if day_text:
            # "these 2 may fail", "march 10 miles"
            doubtful = name in ("may", "march", "mar", "dec") and day_text.isdigit()
            if doubtful and not (led_in or ends or _follows(_LEADS_IN_DAY, match)):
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


def _is_bare_month(match: re.Match[str]) -> bool:
    """April, May, June and Jan are also people, so they need a preposition that people rarely take."""
    text, start = match.string, match.start()
    if text.startswith(("'s", "-"), match.end()):
        return False
    if _follows(_OPENS_RANGE, match) and _CLOSES_RANGE.re.match(text, match.end()):
        return True
    if text.endswith((" and ", " to ", " through "), 0, start):
        return bool(_RANGE_SO_FAR.re.search(text, max(start - 40, 0), start))
    if match["month"] in ("april", "may", "june", "jan", "mar", "dec"):
        return _follows(_LEADS_IN_YEAR, match)
    return _follows(_LEADS_IN, match) or (
        len(match["month"]) > 3 and match["month"] not in ("march", "august")
    )


_RANGE_SO_FAR = Lazy(rf"\b(?:between|from|in) (?:{_MONTH}|(?:19|20)\d\d) (?:and|to|through) $")


def _season(match: re.Match[str], today: date) -> DateMention | None:
    placed = match["year"] or match["year_step"] or match["step"]
    if not placed and not match.string.endswith(("in the ", "over the ", "during the "), 0, match.start()):
        return None
    return _recurring(match, today, lambda year: periods.months(year, _SEASONS[match["season"]], 3))


def _holiday(match: re.Match[str], today: date) -> DateMention | None:
    if not (match["year"] or match["year_step"] or match["step"] or _follows(_LEADS_IN_DAY, match)):
        return None
    return _recurring(match, today, lambda year: periods.day(date(year, *_HOLIDAYS[match["holiday"]])))


def _year(match: re.Match[str], today: date) -> DateMention | None:
    year = int(match["year"])
    if match["quarter"]:
        return _mention(match, periods.months(year, int(match["quarter"]) * 3 - 2, 3), False)
    text, start = match.string, match.start()
    ranged = (_follows(_OPENS_RANGE, match) and _CLOSES_RANGE.re.match(text, match.end())) or (
        _RANGE_SO_FAR.re.search(text, max(start - 40, 0), start)
    )
    if year == 2048 or not (start < match.start("year") or ranged or _follows(_LEADS_IN_YEAR, match)):
        return None
    return _mention(match, _part(match, periods.months(year, 1, 12)), False)


def _year_first(match: re.Match[str], today: date) -> DateMention:
    return _mention(
        match, periods.day(date(int(match["year"]), int(match["month"]), int(match["day"]))), False
    )


def _year_last(match: re.Match[str], today: date) -> DateMention | None:
    month, day = sorted((int(match["one"]), int(match["two"])))
    if month != day <= 12:
        return None
    return _mention(match, periods.day(date(int(match["year"]), month, day)), False)


def _weekday(match: re.Match[str], today: date) -> DateMention | None:
    name = match["weekday"]
    weekday = _WEEKDAYS.index(name[:3])
    if week := match["week"] or match["week_after"]:
        return _mention(match, periods.day(today, 7 * _step(week) + weekday - today.weekday()), True)
    if not name.endswith("day") and (match["step"] not in ("last", "next") or name in ("sun", "sat")):
        return None
    if match["step"]:
        step = _step(match["step"])
    elif _follows(_HABIT, match):
        return None
    else:
        step = 1 if _is_future(match) else -1
    if step == 0 and (weekday >= today.weekday() or not _is_future(match)):
        return _mention(match, periods.day(today, weekday - today.weekday()), True)
    return _mention(match, periods.weekday_beside(today, weekday, step or 1), True)


_HABIT = Lazy(r"\b(?:every|each|other|a|any|one|that|black|good|happy|the|first|last|and|or) $")


def _named_day(match: re.Match[str], today: date) -> DateMention:
    words = match[0]
    if words == "the other day":
        return _mention(match, periods.away(today, "day", -1, -7), True, f"a few days before {_day(today)}")
    offset = 1 if "tomorrow" in words else -1 if "yesterday" in words or "last" in words else 0
    return _mention(
        match, periods.day(today, offset * (2 if " before " in words or " after " in words else 1)), True
    )


def _day(when: date) -> str:
    return render(Period(when, when))


def _stepped(match: re.Match[str], today: date) -> DateMention | None:
    # "The last week of school" and "the next year" count from something other than today.
    if match.string.endswith(
        ("the ", "my ", "our ", "his ", "her ", "their ", "your "), 0, match.start("step")
    ):
        return None
    unit, step = match["unit"], _step(match["step"])
    if unit == "weekend" and step == 0 and today.weekday() < 2 and not _is_future(match):
        step = -1
    period = periods.shifted(today, unit, step)
    part = _part(match, period)
    label = f"the {unit} {('of', 'after', 'before')[step]} {_day(today)}"
    return _mention(match, part, True, label if unit.startswith("week") and part == period else "")


def _before_last(match: re.Match[str], today: date) -> DateMention:
    return _mention(match, periods.shifted(today, match["unit"], -2 if match["back"] else 2), True)


def _distance(match: re.Match[str], today: date) -> DateMention | None:
    sign = -1 if match["back"] else 1
    if not (match["back"] or match["ahead"] or (match["in"] and _is_future(match))):
        return None
    unit, least, most = _measure(match["count"], match["unit"])
    period = periods.away(today, unit, sign * least, sign * most)
    if least == most and not unit.startswith("week"):
        return _mention(match, period, True)
    words = match.string[match.start("count") : match.end("units")]
    return _mention(match, period, True, f"{words} {'before' if sign < 0 else 'after'} {_day(today)}")


def _stretch(match: re.Match[str], today: date) -> DateMention | None:
    if not (
        match["count"]
        or match["step"] in ("past", "coming")
        or match.string.endswith(("in ", "over ", "during ", "for "), 0, match.start())
    ):
        return None
    unit, _, most = _measure(match["count"] or "a", match["unit"])
    return _mention(match, periods.within(today, unit, most * _step(match["step"])), True)


_OFFSET = Lazy(
    rf"\b(?:the (?:(?P<weekday>{_WEEKDAY})|(?P<one>{_UNIT}))|(?P<count>{_COUNT}) (?P<unit>{_UNIT})s?)"
    r" (?:(?P<back>before|prior to)|after|following|(?P<of>of)) $"
)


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
        unit, least, most = _measure(match["count"] or "a", match["unit"] or match["one"])
        period = periods.away(base.first, unit, sign * least, sign * most)
    label = render(period) if period.first == period.last else match[0] + base.label
    return DateMention(match.start(), base.end, *period, base.relative, label, base.yearless)


def _every_year(core: str) -> Lazy:
    return Lazy(
        rf"\b{_PART}(?:(?P<step>{_STEP}) )?{core}"
        rf"(?:(?:\.?,? ?|-| of )(?P<year>{_YEAR}){_NO_AMOUNT}|,? (?:of )?(?P<year_step>last|this|next) year\b)?"
    )


_DAYS_OF_MONTH = (
    rf"(?:(?:{_WEEKDAY}),? )?(?:(?:the )?(?<![\d.:$£€#])(?:(?P<from>[0-3]?\d)(?:st|nd|rd|th)?(?: ?[-–] ?| to | and ))?"
    rf"(?P<before>{_NTH})(?: of | |-))?(?P<month>{_MONTH})\b"
    rf"(?(before)|(?:\.? (?:the )?(?P<after>{_NTH})(?![.,:]\d{{1,3}}\b|%){_NO_AMOUNT}"
    rf"(?:(?: ?[-–] ?| to )(?P<to>[0-3]?\d)(?:st|nd|rd|th)?\b(?! (?:{_MONTH})\b))?)?)"
)
_NOT_CODE = r"(?<![\w./=$£€#@-])"

ENGLISH = Grammar(
    cue=Lazy(
        rf"\b(?=[a-z])(?:(?P<month>{_MONTH})|(?P<weekday>{_WEEKDAY})|(?P<season>{_SEASON})"
        rf"|(?P<named>yesterday|today|tomorrow|tonight|morning|afternoon|evening)|(?P<unit>{_UNIT})s?"
        r"|(?P<holiday>christmas|new year's|halloween|valentine's))\b|\b(?P<year>(?:19|20)\d\d)\b"
    ),
    reach=40,
    rules={
        "month": [(_every_year(_DAYS_OF_MONTH), _month)],
        "season": [(_every_year(rf"(?P<season>{_SEASON})\b"), _season)],
        "holiday": [(_every_year(rf"(?P<holiday>{'|'.join(sorted(_HOLIDAYS, reverse=True))})\b"), _holiday)],
        "weekday": [
            (
                Lazy(
                    rf"\b(?:(?P<week>last|this|next) week,? (?:on )?|(?P<step>{_STEP}) )?(?P<weekday>{_WEEKDAY})\b"
                    rf"(?!,? (?:the )?(?:{_NTH} (?:of )?(?:{_MONTH})\b|(?:{_MONTH})\.? \d|\d{{4}}-))"
                    r"(?: (?:of )?(?P<week_after>last|this|next) week\b)?"
                ),
                _weekday,
            )
        ],
        "named": [
            (
                _NAMED_DAY := Lazy(
                    r"\b(?:(?:the )?day before yesterday|(?:the )?day after tomorrow|the night before last"
                    r"|(?:yesterday|tomorrow|this)(?: (?:morning|afternoon|evening))|yesterday|tomorrow(?: night)?"
                    r"|today|tonight|last (?:night|evening)|the other day)\b"
                ),
                _named_day,
            )
        ],
        "unit": [
            (_NAMED_DAY, _named_day),
            (
                Lazy(
                    rf"\b{_PART}(?P<step>{_STEP}) (?P<unit>weekend|week|month|quarter|year)\b"
                    rf"(?! of\b|,? (?:on )?(?:{_WEEKDAY})\b)"
                ),
                _stepped,
            ),
            (
                Lazy(
                    rf"(?<![\w.,])(?P<in>in )?(?P<count>{_COUNT}) (?P<units>(?P<unit>{_UNIT})s?)\b"
                    r"(?: (?:(?P<back>ago|back(?! (?:to|in|at|home)\b))|(?P<ahead>from (?:now|today)))\b)?"
                ),
                _distance,
            ),
            (
                Lazy(
                    rf"\b(?:the|these) (?P<step>past|last|next|coming) (?:(?P<count>{_COUNT}) )?"
                    rf"(?P<unit>{_UNIT})s?\b(?! (?:of|before|after)\b)"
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
            (Lazy(rf"\b{_PART}(?:q(?P<quarter>[1-4]) (?:of )?)?(?P<year>{_YEAR}){_NO_AMOUNT}(?!-\d)"), _year),
        ],
    },
    range_link=Lazy(r" (?:(?P<and>and)|to|until|till|through) | ?[-–] ?"),
    render=render,
)
