"""English time expressions, and dates in figures. The rules read text in lower case."""

import re
from datetime import date

from memlab.language import periods
from memlab.language.patterns import Lazy, cue_of
from memlab.language.periods import DateMention, Grammar, Period, follows

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH = f"{'|'.join(MONTHS).lower()}|jan|feb|mar|apr|jun|jul|aug|sept|sep|oct|nov|dec"
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}
_WEEKDAY = "monday|tuesday|wednesday|thursday|friday|saturday|sunday|tues|thurs|fri"
_WEEKDAY_NUMBERS = {name[:3]: number for number, name in enumerate(_WEEKDAY.split("|")[:7])}
_ONES = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_NUMBERS = dict(zip(_ONES + _TENS, [*range(1, 20), *range(20, 100, 10)], strict=True))
_THIRDS = {"early": 0, "beginning": 0, "start": 0, "mid": 1, "middle": 1, "late": 2, "end": 2}
_STEPS = {"last": -1, "past": -1, "this": 0, "next": 1, "coming": 1}

_UNIT = "weekend|week|month|year|day|night"
_COUNT = (
    rf"\d{{1,3}}|(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_ONES[:9])}))?|{'|'.join(_ONES)}"
    r"|(?:a )?couple(?: of)?|(?:a )?few|several|an?"
)
_STEP = r"(?:this )?(?:past|coming)|last|this|next"
_PART = r"(?:(?P<third>early|mid|late)[- ](?:in )?|(?:the )?(?P<edge>beginning|start|middle|end) of )?"
_NTH = r"[0-3]?\d(?:st|nd|rd|th)?\b"
# A number before one of these is an amount, not a day or a year.
_NO_AMOUNT = (
    r"(?! ?(?:[kmg]i?b|ms|px|[ap]m|bytes|bits|tokens|steps|rows|lines|words|pixels|dollars|euros|usd|people"
    r"|miles|metres|meters|seconds|minutes|hours|days|weeks|months|years|times|items|chunks|calories)\b)"
)
_YEAR = rf"(?P<year>(?:19|20)\d\d)(?![\w%]|[.,:/]\d){_NO_AMOUNT}"
_NOT_CODE = r"(?<![\w./=$£€#@-])"

_FUTURE = Lazy(
    r"\b(?:will|won't|shall|gonna|upcoming|tomorrow|next|due|scheduled|booked for|planned for|can't wait"
    r"|is on|looking forward|see you|let's|remind me|(?:plan|hope|need|have|want|intend)s? (?:to|on)|starts"
    r"|begins|(?:am|is|are|i'm|we're|they're|he's|she's|you're) (?:\w+ )?\w{2,}ing)\b|'ll\b"
)
_PAST = Lazy(r"\b(?:did|was|were|had|went|said|told|ago|since|been)\b")
_PREPOSITION = Lazy(
    r"\b(?:in|during|since|until|till|by|from|of|before|after|around|between|for|through|on) $"
)
# April, May and June are also people, and 2020 is also a number, so they need a word that those rarely take.
_TIME_PREPOSITION = Lazy(
    r"\b(?:in|during|since|until|before|after|throughout|between|(?:year|class|as|half|week) of|year"
    r"|(?:spring|summer|autumn|fall|winter|q[1-4])(?: of)?) $"
)
_ENDS_PHRASE = Lazy(r"$|[.,;:!?)\n]| (?:at|and|to|in|for|but|when|with|on)\b")
# "My last night" and "the next week" count from something other than today, and "every Friday" recurs.
_DETERMINER = Lazy(
    r"\b(?:(?:the|my|our|his|their|your|its|every(?: other)?|each|an?|any|very) |to[- ](?<=-to.))$"
)
# "I saw her last week" names a date, and "it is her last week" does not.
_MAYBE_OWNER = Lazy(r"(?:\bher|'s) $")
# The count is only the end of a longer one: "two or three", "a year and two months", "half a".
_LONGER_COUNT = Lazy(r"(?:\b(?:and|or|to|half|hundred|thousand)|(?:\d|years?|months?|weeks?),?) $|[-–/]$")


def _render(period: Period) -> str:
    """As "3 to 5 May 2022": what the two ends share is said once."""
    skipped = {"day": 0, "month": 1, "year": 2}[periods.precision(period)]
    first, last = ([str(when.day), MONTHS[when.month - 1], str(when.year)][skipped:] for when in period)
    while first and first[-1] == last[len(first) - 1]:
        first.pop()
    return " ".join([*first, "to", *last] if first else last)


def _absolute(match: re.Match[str], period: Period, certain: bool = True) -> DateMention:
    return DateMention(*match.span(), *period, False, _render(period), certain)


def _relative(match: re.Match[str], period: Period, certain: bool = True, label: str = "") -> DateMention:
    if match[0].startswith(("last", "next")) and follows(_MAYBE_OWNER, match):
        certain = False
    return DateMention(*match.span(), *period, True, label or _render(period), certain)


def _count(words: str) -> tuple[int, int]:
    """The least and the most that a count can mean."""
    if "couple" in words:
        return 2, 3
    if "few" in words or words == "several":
        return 2, 5
    number = int(words) if words.isdigit() else sum(_NUMBERS.get(word, 1) for word in re.split("[- ]", words))
    return number, number


def _direction(step: str) -> int:
    return _STEPS[step.split()[-1]]


def _part_of(match: re.Match[str], period: Period) -> Period:
    which = match["third"] or match["edge"]
    return periods.third(period, _THIRDS[which]) if which else period


def _in_month(match: re.Match[str], today: date) -> DateMention | None:
    month, day = (
        _MONTH_NUMBERS[match["month"][:3]],
        (match["before"] or match["after"] or "").rstrip("stndrh"),
    )

    def in_year(year: int) -> Period:
        return (
            periods.day(date(year, month, int(day))) if day else _part_of(match, periods.months(year, month))
        )

    if match["year"]:
        return _absolute(match, in_year(int(match["year"])))
    if match["year_step"]:
        return _relative(match, in_year(today.year + _STEPS[match["year_step"]]))
    if not _is_month(match):
        return None
    if not match["step"]:
        future = periods.is_future(match, _FUTURE, _PAST)
        return _absolute(match, periods.nearest(in_year, today, future), certain=False)
    # In June, "last March" is this year's to some people and last year's to others.
    step = _direction(match["step"])
    crosses_new_year = step * (month - today.month) <= 0
    certain = month >= today.month if step == 0 else crosses_new_year
    return _relative(
        match, in_year(today.year + step * crosses_new_year), certain and not follows(_DETERMINER, match)
    )


def _is_month(match: re.Match[str]) -> bool:
    """Whether a month with no year is one, unlike in "these 2 may fail" or "a gift for June"."""
    name, day = match["month"], match["before"] or match["after"]
    ends_phrase = bool(_ENDS_PHRASE.re.match(match.string, match.end()))
    if day:
        is_doubtful = name in ("may", "march", "mar", "dec") and day.isdigit()
        return not is_doubtful or ends_phrase or follows(_PREPOSITION, match)
    if match.start() < match.start("month"):
        return ends_phrase or name != "may" or match["step"] != "this"
    if match.string.startswith(("'s", "-"), match.end()):
        return False
    if name in ("april", "may", "june", "jan", "mar", "dec"):
        return follows(_TIME_PREPOSITION, match)
    return follows(_PREPOSITION, match) or (len(name) > 3 and name not in ("march", "august"))


def _year(match: re.Match[str], today: date) -> DateMention | None:
    # 2048 is far more often a size than a year.
    if match["year"] == "2048" or not (
        match.start() < match.start("year") or follows(_TIME_PREPOSITION, match)
    ):
        return None
    return _absolute(match, _part_of(match, periods.months(int(match["year"]), 1, 12)))


def _year_first(match: re.Match[str], today: date) -> DateMention:
    return _absolute(match, periods.day(date(int(match["year"]), int(match["month"]), int(match["day"]))))


def _year_last(match: re.Match[str], today: date) -> DateMention | None:
    month, day = sorted((int(match["one"]), int(match["two"])))
    if month != day and day <= 12:  # 01/02 is January in one country and February in another.
        return None
    return _absolute(match, periods.day(date(int(match["year"]), month, day)))


def _weekday(match: re.Match[str], today: date) -> DateMention | None:
    weekday = _WEEKDAY_NUMBERS[match["weekday"][:3]]
    if week := match["week"] or match["week_after"]:
        return _relative(match, periods.weekday_in(today, weekday, _STEPS[week]))
    if follows(_DETERMINER, match) or match.string.startswith((" of ", " before ", " after "), match.end()):
        return None
    if not match["step"]:
        direction = 1 if periods.is_future(match, _FUTURE, _PAST) else -1
        return _relative(match, periods.weekday_beside(today, weekday, direction), certain=False)
    # On a Monday, "next Friday" is the nearest one to some people and next week's to others.
    step = _direction(match["step"])
    by_week, nearest = (
        periods.weekday_in(today, weekday, step),
        periods.weekday_beside(today, weekday, step or 1),
    )
    is_plain = match["step"].endswith(("past", "coming"))
    return _relative(match, nearest if step else by_week, is_plain or by_week == nearest)


def _named_day(match: re.Match[str], today: date) -> DateMention | None:
    words = match[0]
    if words.startswith("last") and follows(_DETERMINER, match):
        return None
    if words == "the other day":
        label = f"a few days before {_render(periods.day(today))}"
        return _relative(match, periods.away(today, "day", -1, -7), label=label)
    offset = 1 if "tomorrow" in words else -1 if "yesterday" in words or "last" in words else 0
    return _relative(match, periods.day(today, offset * (2 if match["twice"] else 1)))


def _stepped(match: re.Match[str], today: date) -> DateMention | None:
    if follows(_DETERMINER, match):
        return None
    unit, step = match["unit"], _direction(match["step"])
    # Early in a week "this weekend" may be the one just gone, and "next weekend" may be the one to come.
    is_doubtful = unit == "weekend" and today.weekday() < {"this": 2, "next": 5}.get(match["step"], 0)
    if is_doubtful and step == 0 and not periods.is_future(match, _FUTURE, _PAST):
        step = -1
    period = periods.shifted(today, unit, step)
    part, label = _part_of(match, period), ""
    if unit.startswith("week") and part == period:
        label = f"the {unit} {('of', 'after', 'before')[step]} {_render(periods.day(today))}"
    return _relative(match, part, not is_doubtful, label)


def _distance(match: re.Match[str], today: date) -> DateMention:
    sign, unit = -1 if match["back"] else 1, match["unit"].replace("night", "day")
    least, most = _count(match["count"])
    label = ""
    if least != most or unit.startswith("week"):
        label = f"{match['measure']} {'before' if sign < 0 else 'after'} {_render(periods.day(today))}"
    certain = match["back"] != "back" and not follows(_LONGER_COUNT, match)
    return _relative(match, periods.away(today, unit, sign * least, sign * most), certain, label)


def _stretch(match: re.Match[str], today: date) -> DateMention | None:
    """A stretch such as "the last three months" may end today, or on a day that a story has reached."""
    if not (match["count"] or match["step"] in ("past", "coming") or follows(_PREPOSITION, match)):
        return None
    _, most = _count(match["count"] or "a")
    return _relative(match, periods.within(today, match["unit"], most * _STEPS[match["step"]]), certain=False)


_CUES = f"""{_MONTH} {_WEEKDAY} {_UNIT} weekends weeks months years days nights yesterday today tomorrow
tonight morning afternoon evening"""
_PATTERNS = {
    _named_day: r"(?<!\w\.)\b(?:(?P<twice>(?:the )?day (?:before yesterday|after tomorrow))|the other day"
    r"|(?:yesterday|tomorrow|this) (?:morning|afternoon|evening)|yesterday|today|tonight|tomorrow"
    r"|last (?:night|evening)(?! of\b))\b",
    _in_month: rf"\b{_PART}(?:(?P<step>{_STEP}) )?(?:(?:{_WEEKDAY}),? )?"
    rf"(?:(?:the )?(?<![\d.:$£€#])(?P<before>{_NTH})(?: of | |-))?(?P<month>{_MONTH})\b"
    rf"(?(before)|(?:\.? (?:the )?(?P<after>{_NTH})(?![.,:]\d{{1,3}}\b|%){_NO_AMOUNT}(?:[-–]\d\d?\b)?)?)"
    rf"(?:(?:\.?,? ?|-| of ){_YEAR}|,? (?:of )?(?P<year_step>last|this|next) year\b)?",
    _weekday: rf"\b(?:(?P<week>last|this|next) week,? (?:on )?|(?P<step>{_STEP}) )?(?P<weekday>{_WEEKDAY})\b"
    r"(?: (?:of )?(?P<week_after>last|this|next) week\b)?",
    _stretch: rf"\b(?:the|these) (?P<step>past|last|next|coming) (?:(?P<count>{_COUNT}) )?"
    r"(?P<unit>weekend|week|month|year|day)s?\b(?! (?:of|before|after)\b)",
    _stepped: rf"\b{_PART}(?P<step>{_STEP}) (?P<unit>weekend|week|month|year)\b(?! of\b)",
    _distance: rf"(?<![\w.,])(?P<measure>(?P<count>{_COUNT}) (?P<unit>{_UNIT})s?)"
    r" (?:(?P<back>ago|back(?! (?:to|in|at|home)\b))|from (?:now|today))\b",
    _year_first: rf"{_NOT_CODE}(?P<year>\d{{4}})(?P<mark>[-/]|\.(?=\d\d\.\d\d))(?P<month>\d\d?)(?P=mark)"
    r"(?P<day>\d\d?)(?=t\d|\b(?![-./]\w))",
    _year_last: rf"{_NOT_CODE}(?P<one>\d\d?)(?P<mark>[-/.])(?P<two>\d\d?)(?P=mark)"
    r"(?P<year>\d{4})\b(?![-./]\w)",
    _year: rf"\b{_PART}{_YEAR}(?!-\d)",
}
ENGLISH = Grammar(
    cue=Lazy(cue_of(re.findall(r"\w+", _CUES), whole=True) + r"|1(?<!\w1)(?=9\d\d\b)|2(?<!\w2)(?=0\d\d\b)"),
    reach=36,
    rules=[(Lazy(pattern), resolve) for resolve, pattern in _PATTERNS.items()],
)
