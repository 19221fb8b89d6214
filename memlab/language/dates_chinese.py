"""Chinese time expressions, in the Gregorian calendar only."""

import re
from collections.abc import Callable
from datetime import date

from memlab.language import periods
from memlab.language.date_rules import DateMention, Grammar, sentence_around
from memlab.language.patterns import Lazy
from memlab.language.periods import Period

_DIGITS = str.maketrans("〇零一二两三四五六七八九", "001223456789")
_YEAR_STEPS = {"大前": -3, "前": -2, "去": -1, "上一": -1, "今": 0, "本": 0, "明": 1, "后": 2}
_DAY_STEPS = {"大前": -3, "前": -2, "昨": -1, "今": 0, "明": 1, "后": 2, "大后": 3}
_THIRDS = {"初": 0, "上旬": 0, "中旬": 1, "中": 1, "下旬": 2, "底": 2, "末": 2}
_SEASONS = {"春": 3, "夏": 6, "秋": 9, "冬": 12}
_HOLIDAYS = {"元旦": (1, 1), "情人节": (2, 14), "劳动节": (5, 1), "国庆": (10, 1), "圣诞": (12, 25)}
_UNITS = {"天": "day", "日": "day", "周末": "weekend", "月": "month", "季度": "quarter", "年": "year"}

_DIGIT = "0-9０-９〇零一二两三四五六七八九十"
_SMALL = "(?:[0-9０-９]{1,2}|[二三]?十[一二三四五六七八九]?|[一二三四五六七八九])"
_COUNT = rf"(?<![{_DIGIT}.第百千])[{_DIGIT}]{{1,3}}|好?几|半"
_WEEK = "周|星期|礼拜"
# The look-behinds keep out words that end in these characters: 以前天天, 目前年薪, 说明天气, 马上周末.
_STEP = r"(?<![马晚早加线网以之路身])上{1,2}|(?<![一以之剩线私])下{1,2}|这|(?<![基成日版原根])本"
_YEAR = (
    rf"(?:(?<![{_DIGIT}])(?P<year>(?:19|20|１９|２０|一九|二[〇零])[{_DIGIT[:-1]}]{{2}}) ?"
    r"|(?P<year_step>大前|(?<![以之目提从当年])前|(?<![过失])去|(?<!如)今|(?<![说证聪发表])明"
    r"|(?<![以之然最])后))年"
)
_IN_MONTH = (
    rf"(?:份? ?(?:(?P<day>{_SMALL}) ?(?:[日号]|(?=[到至~-]{_SMALL}[日号]))"
    rf"(?:[到至~-](?P<to>{_SMALL})[日号])?|的?(?:第(?P<week>[一二三四1-4])"
    rf"|(?P<last_week>最后一))个?(?:{_WEEK})"
    r"|(?P<third>[上中下]旬|初|底|末|中(?![国心午间文学]))))?份?"
)
_FUTURE = Lazy(
    "将于|将在|将会|打算|计划|准备|即将|就要|要去|要在|会在|会去|下次|到时|预计|定于|提醒我|截止|明天"
)
_PAST = Lazy("了|过|已经|当时|那天|那次|上次|之前")


def _render(period: Period) -> str:
    size = {"year": 1, "month": 2, "day": 3}[periods.precision(period)]
    first, last = ([f"{when.year}年", f"{when.month}月", f"{when.day}日"][:size] for when in period)
    shared = next((i for i in range(size) if first[i] != last[i]), size)
    return "".join(first + (["至", *last[shared:]] if shared < size else []))


def _mention(match: re.Match[str], period: Period, relative: bool, yearless: bool = False) -> DateMention:
    return DateMention(*match.span(), *period, relative, _render(period), yearless)


def number(numeral: str) -> int:
    """A numeral below 100, or one that is read digit by digit."""
    tens, ten, ones = numeral.translate(_DIGITS).partition("十")
    return int(tens or 1) * 10 + int(ones or 0) if ten else int(tens)


def _measure(count: str, unit_text: str) -> tuple[str, int, int]:
    """A count of units as (calendar unit, least, most). 两三天 is two or three days."""
    unit = _UNITS.get(unit_text, "week")
    if count == "半":
        return periods.half(unit)
    if count.endswith("几"):
        return unit, 2, 5
    if len(count) == 2 and not count.isdigit() and "十" not in count:
        return unit, number(count[0]), number(count[1])
    return unit, number(count), number(count)


def _step(word: str) -> int:
    return word.count("下") - word.count("上")


def _is_future(match: re.Match[str]) -> bool:
    sentence = sentence_around(match, r"[。！？\n]", before=30, after=30)
    return bool(_FUTURE.re.search(sentence)) and not _PAST.re.search(sentence)


def _in_month(match: re.Match[str], month: Period) -> Period:
    if match["day"]:
        days = sorted(number(numeral) for numeral in (match["day"], match["to"] or match["day"]))
        return Period(*(month.first.replace(day=day) for day in days))
    if match["week"] or match["last_week"]:
        return periods.week_of(month, number(match["week"]) - 1 if match["week"] else -1)
    return periods.third(month, _THIRDS[match["third"]]) if match["third"] else month


def _recurring(match: re.Match[str], today: date, in_year: Callable[[int], Period]) -> DateMention:
    if match["year"]:
        return _mention(match, in_year(number(match["year"])), False)
    if match["year_step"]:
        return _mention(match, in_year(today.year + _YEAR_STEPS[match["year_step"]]), True)
    return _mention(match, periods.nearest(in_year, today, _is_future(match)), False, yearless=True)


def _month(match: re.Match[str], today: date) -> DateMention | None:
    month = number(match["month"])
    if not 1 <= month <= 12 or match.string.endswith(("农历", "阴历", "每年"), 0, match.start()):
        return None
    return _recurring(match, today, lambda year: _in_month(match, periods.months(year, month)))


def _stepped_month(match: re.Match[str], today: date) -> DateMention:
    return _mention(match, _in_month(match, periods.shifted(today, "month", _step(match["step"]))), True)


def _part_of_year(match: re.Match[str], today: date) -> DateMention | None:
    def in_year(year: int) -> Period:
        if match["half"]:
            return periods.months(year, 1 if match["half"] == "上" else 7, 6)
        if match["quarter"]:
            return periods.months(year, number(match["quarter"]) * 3 - 2, 3)
        if match["season"]:
            return periods.months(year, _SEASONS[match["season"]], 3)
        if match["holiday"]:
            return periods.day(date(year, *_HOLIDAYS[match["holiday"]]))
        if match["edge"]:
            return periods.months(year, (1, 6, 11)[_THIRDS[match["edge"]]], 2)
        return periods.months(year, 1, 12)

    # 我喜欢夏天 names no date.
    if match["season"] and not (match["year"] or match["year_step"]):
        return None
    return _recurring(match, today, in_year)


def _named_day(match: re.Match[str], today: date) -> DateMention:
    return _mention(match, periods.day(today, _DAY_STEPS[match["step"]]), True)


def _week(match: re.Match[str], today: date) -> DateMention | None:
    step = _step(match["step"] or "")
    if match["weekday"]:
        weekday = 6 if match["weekday"] in "日天" else number(match["weekday"]) - 1
        if match["step"]:
            return _mention(match, periods.day(today, 7 * step + weekday - today.weekday()), True)
        if match.string.endswith(("每", "每个", "每逢", "一", "两"), 0, match.start()):
            return None
        return _mention(match, periods.weekday_beside(today, weekday, 1 if _is_future(match) else -1), True)
    if not match["step"]:
        return None
    unit = "quarter" if match["quarter"] else "weekend" if match["weekend"] else "week"
    return _mention(match, periods.shifted(today, unit, step), True)


def _distance(match: re.Match[str], today: date) -> DateMention:
    unit, least, most = _measure(match["count"], match["unit"])
    sign = -1 if match["side"] == "前" else 1
    return _mention(match, periods.away(today, unit, sign * least, sign * most), True)


def _stretch(match: re.Match[str], today: date) -> DateMention | None:
    unit, _, most = _measure(match["count"], match["unit"])
    if match["side"] == "前":
        # 前两天 is "the other day", but 前三天 is as often "the first three days".
        vague = match["count"] in ("两", "几")
        return _mention(match, periods.away(today, unit, -1, -5), True) if vague else None
    return _mention(
        match, periods.within(today, unit, most if match["side"] in ("未来", "接下来") else -most), True
    )


_MEASURE = rf"(?P<count>{_COUNT}) ?个?多?(?P<unit>天|{_WEEK}|(?<=[个多])月|年)多?"
_DISTANCE = (Lazy(rf"{_MEASURE}[以之]?(?P<side>前|后)"), _distance)
_STRETCH = (Lazy(rf"(?P<side>过去|最近|近|未来|接下来|这|(?<![以之提目])前)的?{_MEASURE}"), _stretch)
_MONTH = (Lazy(rf"(?:{_YEAR}的? ?)?(?<![{_DIGIT}.])(?P<month>{_SMALL}) ?月{_IN_MONTH}"), _month)
_PART_OF_YEAR = (
    Lazy(
        rf"(?:{_YEAR}的?)?(?:(?P<half>[上下])半年|第?(?P<quarter>[一二三四1-4])季度"
        rf"|(?P<season>[春夏秋冬])[天季]|(?P<holiday>{'|'.join(_HOLIDAYS)})节?"
        rf"|(?:(?<![{_DIGIT}每少青童])年|(?<=年))(?P<edge>初(?![中一二三])|底|末|中(?![国心文学秋]))"
        rf"|(?<=年))"
    ),
    _part_of_year,
)
_WEEK_RULE = (
    Lazy(
        rf"(?:(?P<step>{_STEP})一?个?)?(?:(?P<quarter>季度)|(?:{_WEEK})(?![围边年期到岁转])"
        rf"(?:的?(?:{_WEEK}))?(?:(?P<weekend>末)"
        rf"|(?P<weekday>[一二三四五六日天1-6])(?![起直定共次下些般样个天]))?)"
    ),
    _week,
)

CHINESE = Grammar(
    cue=Lazy(
        rf"(?=[年月周星礼天日晚早夜季元情劳国圣])(?:(?P<year>年(?<=[{_DIGIT}几半多 前后去今明上下].)"
        rf"|年(?=[初底末中]))|(?P<month>月)|(?P<week>{_WEEK})|(?P<day>[天日晚早夜](?<=[前后昨今明].))"
        rf"|(?P<days>天(?<=[{_DIGIT}几半多 ].))|(?P<quarter>季度)|(?P<holiday>{'|'.join(_HOLIDAYS)}))"
    ),
    reach=(9, 18),
    rules={
        "year": [_MONTH, _DISTANCE, _STRETCH, _PART_OF_YEAR],
        "month": [
            _MONTH,
            (Lazy(rf"(?P<step>{_STEP})一?个?月(?![饼亮球光]){_IN_MONTH}"), _stepped_month),
            _DISTANCE,
            _STRETCH,
        ],
        "week": [_DISTANCE, _STRETCH, _WEEK_RULE],
        "quarter": [_PART_OF_YEAR, _WEEK_RULE],
        "holiday": [_PART_OF_YEAR],
        "days": [_DISTANCE, _STRETCH],
        "day": [
            (
                Lazy(
                    r"(?P<step>大[前后]|(?<![以之目提从当])前(?=[天晚])|昨|(?<!如)今|(?<![说证聪发表透])明"
                    r"|(?<![以之然最])后(?=天))[天日晚早夜]"
                ),
                _named_day,
            ),
        ],
    },
    range_link=Lazy(r" ?[到至~～—-] ?"),
    render=_render,
)
