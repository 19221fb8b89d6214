"""Calendar arithmetic behind date mentions. Weeks start on Monday; seasons are the northern ones."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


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
    """The day, weekend, week, month, quarter or year that lies `offset` of them from today's."""
    if unit == "day":
        return day(today, offset)
    if unit in _MONTHS_IN:
        size = _MONTHS_IN[unit]
        return months(today.year, (today.month - 1) // size * size + 1 + offset * size, size)
    monday = today + timedelta(7 * offset - today.weekday())
    return Period(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6))


def moved(today: date, unit: str, offset: int) -> date:
    """The same day of the week or month, `offset` units away."""
    if unit not in _MONTHS_IN:
        return today + timedelta(offset * (1 if unit == "day" else 7))
    last = months(today.year, today.month + offset * _MONTHS_IN[unit]).last
    return last.replace(day=min(today.day, last.day))


def away(today: date, unit: str, near: int, far: int) -> Period:
    """As in "two weeks ago" (-2, -2) or "a few days ago" (-5, -2). Weeks centre on today's weekday."""
    low, high = sorted((near, far))
    if unit == "week":
        return Period(today + timedelta(7 * low - 3), today + timedelta(7 * high + 3))
    return Period(shifted(today, unit, low).first, shifted(today, unit, high).last)


def half(unit: str) -> tuple[str, int, int]:
    """Half a unit, as (smaller unit, least, most)."""
    return {"year": ("month", 6, 6), "month": ("week", 2, 2), "day": ("day", 0, 1)}.get(unit, ("day", 0, 3))


def within(today: date, unit: str, offset: int) -> Period:
    """As in "the past three months" (-3) or "the next two weeks" (2)."""
    return Period(*sorted((today, moved(today, unit, offset))))


def weekday_beside(today: date, weekday: int, direction: int) -> Period:
    """The nearest such weekday strictly before (-1) or after (1) today."""
    return day(today, direction * ((direction * (weekday - today.weekday()) - 1) % 7 + 1))


def third(period: Period, which: int) -> Period:
    """The early (0), middle (1) or late (2) part: ten days of a month, four months of a year."""
    days = (period.last - period.first).days + 1
    if days > 31:
        size = round(days / 91)
        return months(period.first.year, period.first.month + which * size, size)
    size = 10 if days >= 28 else max(days // 3, 1)
    first = min(period.first + timedelta(which * size), period.last)
    return Period(first, period.last if which == 2 else first + timedelta(size - 1))


def week_of(month: Period, which: int) -> Period:
    """Days 1-7 (0), 8-14 (1) and so on, or the last seven (-1)."""
    first = month.last - timedelta(6) if which < 0 else month.first + timedelta(7 * which)
    return Period(first, first + timedelta(6))


def nearest(in_year: Callable[[int], Period], today: date, future: bool) -> Period:
    """The latest occurrence that has begun or, for the future, the first that has not ended."""
    # Eight years always hold a 29 February.
    for year in range(today.year - 1, today.year + 9) if future else range(today.year, today.year - 9, -1):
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
