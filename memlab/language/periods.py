"""What the date rules of all languages share: their result and its arithmetic. Weeks start on Monday."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from memlab.language.patterns import Lazy

_MONTHS_IN = {"month": 1, "year": 12}


@dataclass(frozen=True, slots=True)
class DateMention:
    """`text[start:end]` names the days from `first` to `last`, both included."""

    start: int
    end: int
    first: date
    last: date
    relative: bool  # It means nothing without the day on which it was said.
    label: str
    certain: bool  # Otherwise it is the likeliest reading, as of "on Friday" or of "3 May" with no year.


class Grammar(NamedTuple):
    """One language's rules. They are tried in order, within `reach` characters of each match of `cue`."""

    cue: Lazy
    reach: int
    rules: list[tuple[Lazy, Callable[[re.Match[str], date], DateMention | None]]]


class Period(NamedTuple):
    first: date
    last: date


def day(when: date, offset: int = 0) -> Period:
    when += timedelta(offset)
    return Period(when, when)


def months(year: int, month: int, count: int = 1) -> Period:
    """`count` whole months. `month` may run past either end of the year."""
    index = year * 12 + month - 1
    after = index + count
    return Period(date(index // 12, index % 12 + 1, 1), date(after // 12, after % 12 + 1, 1) - timedelta(1))


def shifted(today: date, unit: str, offset: int) -> Period:
    """The day, weekend, week, month or year that lies `offset` of them from today's."""
    if unit == "day":
        return day(today, offset)
    if unit in _MONTHS_IN:
        size = _MONTHS_IN[unit]
        return months(today.year, (today.month - 1) // size * size + 1 + offset * size, size)
    monday = today + timedelta(7 * offset - today.weekday())
    return Period(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6))


def away(today: date, unit: str, near: int, far: int) -> Period:
    """As in "two weeks ago" (-2, -2) or "a few days ago" (-5, -2). Weeks centre on today's weekday."""
    low, high = sorted((near, far))
    if unit == "week":
        return Period(today + timedelta(7 * low - 3), today + timedelta(7 * high + 3))
    return Period(shifted(today, unit, low).first, shifted(today, unit, high).last)


def within(today: date, unit: str, offset: int) -> Period:
    """As in "the past three months" (-3) or "the next two weeks" (2)."""
    if unit not in _MONTHS_IN:
        return Period(*sorted((today, today + timedelta(offset * (1 if unit == "day" else 7)))))
    month_end = months(today.year, today.month + offset * _MONTHS_IN[unit]).last
    return Period(*sorted((today, month_end.replace(day=min(today.day, month_end.day)))))


def weekday_in(today: date, weekday: int, weeks: int) -> Period:
    """That weekday of last week (-1), this week (0) or next week (1)."""
    return day(today, 7 * weeks + weekday - today.weekday())


def weekday_beside(today: date, weekday: int, direction: int) -> Period:
    """The nearest such weekday strictly before (-1) or after (1) today."""
    return day(today, direction * ((direction * (weekday - today.weekday()) - 1) % 7 + 1))


def third(period: Period, which: int) -> Period:
    """The early (0), middle (1) or late (2) part: ten days of a month, four months of a year."""
    days = (period.last - period.first).days + 1
    if days > 31:
        return months(period.first.year, 1 + which * 4, 4)
    size = 10 if days >= 28 else max(days // 3, 1)
    first = min(period.first + timedelta(which * size), period.last)
    return Period(first, period.last if which == 2 else first + timedelta(size - 1))


def nearest(in_year: Callable[[int], Period], today: date, future: bool) -> Period:
    """The latest occurrence that has begun or, for the future, the first that has not ended."""
    # Eight years always hold a 29 February.
    for year in range(today.year, today.year + 9) if future else range(today.year, today.year - 9, -1):
        with suppress(ValueError):
            period = in_year(year)
            if period.last >= today if future else period.first <= today:
                return period
    raise ValueError("no such date")


def precision(period: Period) -> str:
    """The largest of "year", "month" and "day" that the period holds a whole number of."""
    first, last = period
    if first.day > 1 or last != months(last.year, last.month).last:
        return "day"
    return "year" if (first.month, last.month) == (1, 12) else "month"


def is_future(match: re.Match[str], future: Lazy, past: Lazy) -> bool:
    """Whether the sentence round a match has words of the future, and none of the past."""
    text, (start, end) = match.string, match.span()
    opening = re.split("[.!?\n。！？]", text[max(start - 100, 0) : start])[-1]
    closing = re.split("[.!?\n。！？]", text[end : end + 60])[0]
    return bool(future.re.search(f"{opening} {closing}")) and not past.re.search(f"{opening} {closing}")


def follows(lead: Lazy, match: re.Match[str]) -> bool:
    """Whether `lead`, a pattern that ends in `$`, stands just before the match."""
    return bool(lead.re.search(match.string, max(match.start() - 16, 0), match.start()))
