"""Times as people, spreadsheets and programs write them. What could mean two days is refused, not guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import parser

from memlab.errors import InputError
from memlab.io.tables import cell_text

DATE_ORDERS = ("dmy", "mdy", "ymd")
_LONGEST = 100
_YEARS = range(1001, 9000)  # Outside these it is a typing slip, or a program's "no date".
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_NUMERIC_DATE = re.compile(r"(?<![\d:])(\d{1,4})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{1,2})(?![\d:])")
_CHINESE_DATE = re.compile(r"(\d{4}) ?年 ?(\d{1,2}) ?月 ?(\d{1,2}) ?[日号]")
_CHINESE_CLOCK = re.compile(r"([上下])午 ?([\d:]+)")
# dateutil reads "UTC+2" as POSIX does, two hours west. Bracketed weekdays and zone names add nothing.
_NOISE = re.compile(r"(?:UTC|GMT) ?(?=[+-]\d)|\([^()]*\)", re.IGNORECASE)
_EXCEL_EPOCH = datetime(1899, 12, 30)
_EXCEL_DAYS = range(20_000, 80_000)  # 1954 to 2119


@dataclass(frozen=True)
class TimeReader:
    """Reads numeric dates in whichever of `orders` fits. `zone` is the user's, if they have named it."""

    orders: tuple[str, ...] = DATE_ORDERS
    zone: tzinfo | None = None

    @classmethod
    def of(cls, date_order: str | None = None, timezone: str | None = None) -> "TimeReader":
        if date_order and date_order.lower() not in DATE_ORDERS:
            raise InputError(f"date_order must be one of {', '.join(DATE_ORDERS)}, not {date_order!r}")
        return cls(
            (date_order.lower(),) if date_order else DATE_ORDERS, _zone(timezone) if timezone else None
        )

    def learn(self, values: Iterable[Any]) -> "TimeReader":
        """Keep the orders that fit a whole column: one 25/03/2024 settles what 01/02/2024 means."""
        orders = self.orders
        for value in values:
            if len(orders) == 1:
                break
            match = _NUMERIC_DATE.search(value[:_LONGEST]) if isinstance(value, str) else None
            if match and len(match[1]) < 4:
                orders = tuple(_days(match, orders)) or orders
        return replace(self, orders=orders)

    def read(self, value: Any, where: str) -> datetime | None:
        """The time on the user's clock, so that "yesterday" in a message counts from their own day."""
        at = self.as_written(value, where)
        return at.astimezone(self.zone) if at and self.zone else at

    def as_written(self, value: Any, where: str) -> datetime | None:
        """With the offset that the value states; without one, in `zone` or else in UTC."""
        if value is None or value == "":
            return None
        try:
            at = self._parse(value.isoformat() if isinstance(value, date) else str(value).strip())
            at = at if at.tzinfo else at.replace(tzinfo=self.zone or UTC)
            if at.astimezone(UTC).year not in _YEARS:
                raise ValueError(value)
        except InputError as error:
            raise InputError(f"{where}: {value!r} {error}") from None
        except (ValueError, ArithmeticError, OSError) as error:
            raise InputError(
                f"{where}: {str(value)[:_LONGEST]!r} is not a date; write it like 2024-05-01 09:00"
            ) from error
        return at

    def _parse(self, text: str) -> datetime:
        if len(text) > _LONGEST:
            raise ValueError(text)
        if _NUMBER.fullmatch(text) and len(text) != len("20240501"):
            return self._from_number(text)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        if _NUMBER.fullmatch(text):
            return self._from_number(text)
        text = _CHINESE_DATE.sub(r"\1-\2-\3 ", _NOISE.sub(" ", text))
        text = _CHINESE_CLOCK.sub(lambda match: f"{match[2]} {'am' if match[1] == '上' else 'pm'}", text)
        if match := _NUMERIC_DATE.search(text):
            text = f"{self._day(match)} {text[: match.start()]} {text[match.end() :].removeprefix('T')}"
        # dateutil fills in what is missing from a default, so two defaults show whether anything is.
        first, second = (
            parser.parse(text, default=datetime.combine(default, time()), tzinfos=_named_zone)
            for default in (date(2000, 1, 1), date(2004, 3, 3))
        )
        if first != second:
            raise InputError("lacks a day, a month or a year")
        return first

    def _from_number(self, text: str) -> datetime:
        number = float(text.replace(",", "."))
        if int(number) in _EXCEL_DAYS:
            return _EXCEL_EPOCH + timedelta(seconds=round(number * 86_400))
        if len(text) == len("20240501090000") and text.isdigit():
            return datetime.strptime(text, "%Y%m%d%H%M%S")
        while number > 1e11:  # Milliseconds, microseconds or nanoseconds.
            number /= 1000
        if number < 1e8:
            raise ValueError(text)
        return datetime.fromtimestamp(number, self.zone or UTC)

    def _day(self, match: re.Match[str]) -> date:
        days = sorted(set(_days(match, self.orders).values()))
        if len(days) == 1:
            return days[0]
        problem = f"could be {' or '.join(map(str, days))}" if days else f"is no {'/'.join(self.orders)} date"
        raise InputError(
            f"{problem}: give the order with date_order= (--date-order) dmy, mdy or ymd, "
            "or write dates like 2024-05-01"
        )


def with_one_time(fields: dict[str, Any]) -> dict[str, Any]:
    """Put a row's time under "at", be it in one cell, in a date and a time side by side, or Unix time."""
    if "at" not in fields and "date" in fields and "time" in fields:
        day = fields["date"]
        return fields | {"at": f"{day.date() if isinstance(day, datetime) else day} {fields['time']}"}
    clock = fields.get("at", fields.get("date", fields.get("time")))
    return fields | {"at": _with_unix_time(clock, fields["unix"]) if fields.get("unix") else clock}


def _with_unix_time(clock: Any, unix: Any) -> Any:
    """Telegram gives the user's clock without its offset, and Unix time. Their difference is the offset."""
    if len(cell_text(clock)) <= len("2024-05-01"):
        return unix
    with suppress(TypeError, ValueError, OverflowError, OSError):
        shown = datetime.fromisoformat(clock)
        offset = shown.replace(tzinfo=UTC) - datetime.fromtimestamp(int(unix), UTC)
        if not shown.tzinfo and not offset % timedelta(minutes=15):
            return shown.replace(tzinfo=timezone(offset))
    return clock


def _days(match: re.Match[str], orders: tuple[str, ...]) -> dict[str, date]:
    """The day that a numeric date stands for under each order that fits it."""
    first, separator, second, third = match.groups()
    if len(first) == 4:
        orders = ("ymd",)
    elif separator == "." and len(orders) > 1 and int(second) <= 12:
        orders = ("dmy",)  # No country writes the month first with dots.
    days = {}
    for order in orders:
        parts = dict(zip(order, (first, second, third), strict=True))
        with suppress(ValueError):
            year = datetime.strptime(parts["y"], "%y" if len(parts["y"]) == 2 else "%Y").year
            days[order] = date(year, int(parts["m"]), int(parts["d"]))
    return days


def _named_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise InputError(
            f"names its zone as {name}, which has no single meaning: write an offset such as +02:00, "
            "or leave it out and pass timezone= (--timezone)"
        )
    return offset


def _zone(name: str) -> tzinfo:
    with suppress(ValueError):
        return datetime.strptime(name, "%z").tzinfo or UTC
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise InputError(f"timezone {name!r} is unknown; write it like Europe/London or +08:00") from error
