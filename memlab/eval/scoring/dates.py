"""Read the dates in an answer as spans of days. It expects lower case, with numbers as digits."""

import re
from calendar import monthrange
from dataclasses import dataclass, replace
from datetime import date, timedelta

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = [name[:3] for name in _NAMES]
_LEAP_YEAR = 2000  # Stands in for a year that is not given, so that 29 February exists.
_PARTS = {"early": 1, "beginning": 1, "start": 1, "mid": 11, "middle": 11, "late": 21, "end": 21}
_PARTS |= {"初": 1, "上旬": 1, "中旬": 11, "下旬": 21, "底": 21, "末": 21}

_FULL = "|".join(name for name in _NAMES if name != "may")
_MONTH = rf"(?<![a-z])(?P<m>{_FULL}|sept|{'|'.join(_MONTHS)})(?![a-z])\.?"
_YEAR = r"(?P<y>(?:19|20)\d\d)(?!\d)"
_DAY = r"(?<![\d:.])(?P<d>\d\d?)(?!\d|:\d)"
_PART = r"(?:\b(?P<part>early|beginning|start|mid|middle|late|end|[1-4] week|last week)(?: of)?[ -])?"
_WEEKDAY = "|".join(WEEKDAYS)
_OFFSET = (
    rf"(?:(?<!\w)(?:(?P<count>\d\d?|few) )?(?P<unit>day|night|weekend|week|month|{_WEEKDAY})s? "
    r"(?P<side>before|prior to|after|of) (?:the )?)?"
)
_SPELLINGS = [
    re.compile(_OFFSET + spelling, re.ASCII)
    for spelling in [
        rf"(?<![\w-]){_YEAR}[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)(?![\d-])",
        rf"(?<![\w.-])(?P<either>(?P<d>\d\d?)[-/.](?P<m>\d\d?))[-/.]{_YEAR}",
        rf"(?<![\w-]){_YEAR}[-/](?P<m>0\d|1[0-2])(?![\w-])",
        rf"(?:{_YEAR} ?年的? ?)?(?<![\d.])(?P<m>\d\d?) ?月份?"
        r"(?: ?(?P<d>\d\d?)(?!\d) ?[日号]?|(?P<part>初|底|末|[上中下]旬))?",
        rf"{_DAY}(?: of |[ -])?{_MONTH}(?:,?[ -]?{_YEAR})?",
        rf"{_MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?",
        rf"{_PART}{_MONTH},? ?(?:of )?{_YEAR}",
        # Alone, "may" is a month only where a verb cannot stand.
        rf"{_PART}\b(?P<m>{_FULL}|(?<=in )may|may(?= ?(?:[.,;]|$)))\b",
    ]
]


@dataclass(frozen=True, slots=True)
class Period:
    """The days from `first` to `last`. `swapped` is the other reading of a date such as 5/7/2023."""

    first: date
    last: date
    has_year: bool
    swapped: "Period | None" = None

    def meets(self, gold: "Period") -> bool:
        """Whether most of this period lies inside `gold`."""
        shift = timedelta()
        if not (self.has_year and gold.has_year):
            # 1 March lines up the days after February whichever year is a leap year.
            month = 3 if self.last.month > 2 else 1
            shift = date(gold.last.year, month, 1) - date(self.last.year, month, 1)
        shared = (min(self.last + shift, gold.last) - max(self.first + shift, gold.first)).days + 1
        return (
            2 * shared > (self.last - self.first).days + 1
            or (self.swapped is not None and self.swapped.meets(gold))
            or (gold.swapped is not None and self.meets(gold.swapped))
        )


def take_dates(text: str) -> tuple[list[Period], str]:
    """The periods that `text` names, and the text without them."""
    periods: list[Period] = []

    def take(match: re.Match[str]) -> str:
        fields = match.groupdict()
        readings = [fields, fields | {"d": fields["m"], "m": fields["d"]}] if "either" in fields else [fields]
        found = [_offset(period, fields) for reading in readings if (period := _period(reading))]
        if not found:
            return match[0]
        periods.append(replace(found[0], swapped=found[1]) if len(set(found)) > 1 else found[0])
        return " "

    for spelling in _SPELLINGS:
        text = spelling.sub(take, text)
    return periods, text


def _period(fields: dict[str, str]) -> Period | None:
    year = int(fields.get("y") or _LEAP_YEAR)
    month = int(fields["m"]) if fields["m"].isdigit() else _MONTHS.index(fields["m"][:3]) + 1
    if not 1 <= month <= 12:
        return None
    length = monthrange(year, month)[1]
    first, last = 1, length
    if fields.get("d"):
        first = last = int(fields["d"])
    elif (part := fields.get("part")) in _PARTS:
        first = _PARTS[part]
        last = length if first == 21 else first + 9
    elif part:
        last = length if part == "last week" else 7 * int(part[0])
        first = last - 6
    if not 1 <= first <= length:
        return None
    return Period(date(year, month, first), date(year, month, last), bool(fields.get("y")))


def _offset(anchor: Period, fields: dict[str, str]) -> Period:
    """Apply wording such as "the Friday before" or "two weeks after"."""
    unit, day = fields["unit"], anchor.first
    sign = {"after": 1, "of": 0}.get(fields["side"], -1)
    count = int(fields["count"]) if (fields["count"] or "").isdigit() else 1
    if unit == "month" and sign:
        year, month = divmod(day.year * 12 + day.month - 1 + sign * count, 12)
        first = date(year, month + 1, 1)
        return Period(first, first.replace(day=monthrange(year, month + 1)[1]), anchor.has_year)
    if not unit or day != anchor.last:
        return anchor
    if fields["count"] == "few":
        start, end = sorted((sign, sign * (7 if unit == "day" else 35)))
    elif unit == "week":
        # People mean either the calendar week or the seven days on that side.
        monday = 7 * sign * count - day.weekday()
        seven_days = {-1: -7 * count, 0: 0, 1: 7 * count - 6}[sign]
        start, end = min(monday, seven_days), max(monday, seven_days) + 6
    elif unit == "weekend":
        end = _days_to(6, day, sign, count)
        start = end - 1
    elif unit in WEEKDAYS:
        start = end = _days_to(WEEKDAYS.index(unit), day, sign, count)
    else:
        start = end = sign * count
    return Period(day + timedelta(start), day + timedelta(end), anchor.has_year)


def _days_to(weekday: int, day: date, sign: int, count: int) -> int:
    if not sign:
        return weekday - day.weekday()
    return sign * ((sign * (weekday - day.weekday()) - 1) % 7 + 1 + 7 * (count - 1))
