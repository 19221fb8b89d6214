"""Chinese time expressions, in the Gregorian calendar only."""

import re
from datetime import date

from memlab.language import periods
from memlab.language.patterns import Lazy
from memlab.language.periods import DateMention, Grammar, Period, follows

_SIMPLIFIED = dict(zip("週個後禮號這兩幾來過", "周个后礼号这两几来过", strict=True))
_TRADITIONAL = re.compile(f"[{''.join(_SIMPLIFIED)}]")
_DIGITS = str.maketrans("〇零一二两三四五六七八九", "001223456789")
_STEPS = {"大前": -3, "前": -2, "上上": -2, "昨": -1, "去": -1, "上": -1, "今": 0, "本": 0, "这": 0}
_STEPS |= {"明": 1, "下": 1, "后": 2, "下下": 2, "大后": 3}
_THIRDS = {"初": 0, "上旬": 0, "中旬": 1, "中": 1, "下旬": 2, "底": 2, "末": 2}
_UNITS = {"天": "day", "月": "month", "年": "year"}
_HALVES = {"year": ("month", 6, 6), "month": ("week", 2, 2), "week": ("day", 3, 4), "day": ("day", 0, 1)}

_DIGIT = "0-9０-９〇零一二两三四五六七八九十"
_SMALL = "(?:[0-9０-９]{1,2}|[二三]?十[一二三四五六七八九]?|[一二三四五六七八九])"
_WEEK = "周|星期|礼拜"
_MEASURE = (
    rf"(?P<count>(?<![{_DIGIT}.第百千])[{_DIGIT}]{{1,3}}|好?几|(?<![年月个天])半) ?个?多?"
    rf"(?P<unit>天|{_WEEK}|(?<=[个多])月|年)多?"
)
# Chinese has no spaces, so the two characters of a date may belong to two other words: 税前年薪, 说明天气.
# The look-behinds and look-aheads keep out the common cases, and `_relative` doubts the rest.
_YEAR = (
    rf"(?:(?<![{_DIGIT}])(?P<year>(?:19|20|１９|２０|一九|二[〇零])[{_DIGIT[:-1]}]{{2}}) ?年"
    r"|(?<![以之目提过失如最然证])(?P<step>大前|[前去今明后])年(?![薪龄轻份度级纪金限化迈]))"
)
_STEP = r"(?<![马晚早加线网以之路身一剩私基成日版原根])(?P<step>上上|下下|[上下这本])一?个?"
_IN_MONTH = (
    rf"(?:份? ?(?:(?P<day>{_SMALL}) ?(?:[日号]|(?=[到至~-]{_SMALL}[日号]))"
    r"|(?P<third>[上中下]旬|初|底|末|中(?![国心午间文学]))))?份?"
)
_ENDS_WORD = Lazy(r"(?:^|[^一-鿿]|[我你您他她们咱是在于从到了的就那说和跟比为还也都又但得想要家爸妈])$")
_NEVER_STRAY = Lazy(r"[今昨大这]|明[天年早晚]|去年|..?[个期拜]|.*[一二三四五六\d号]")
_OTHER_DAY = Lazy(r"[年月周]前?的?$")
_FUTURE = Lazy(
    "将于|将在|将会|打算|计划|准备|即将|就要|要去|要在|会在|会去|下次|到时|预计|定于|提醒我|截止|明天|有个"
)
_PAST = Lazy("了|过|已经|当时|那天|那次|上次|之前")


def simplified(text: str) -> str:
    """`text` with the traditional characters of dates replaced, one for one."""
    return _TRADITIONAL.sub(lambda character: _SIMPLIFIED[character[0]], text)


def number(numeral: str) -> int:
    """A numeral below 100, or one that is read digit by digit."""
    tens, ten, ones = numeral.translate(_DIGITS).partition("十")
    return int(tens or 1) * 10 + int(ones or 0) if ten else int(tens)


def _render(period: Period) -> str:
    size = {"year": 1, "month": 2, "day": 3}[periods.precision(period)]
    first, last = ([f"{when.year}年", f"{when.month}月", f"{when.day}日"][:size] for when in period)
    shared = next((i for i in range(size) if first[i] != last[i]), size)
    return "".join(first + (["至", *last[shared:]] if shared < size else []))


def _absolute(match: re.Match[str], period: Period, certain: bool = True) -> DateMention:
    return DateMention(*match.span(), *period, False, _render(period), certain)


def _relative(match: re.Match[str], period: Period, certain: bool = True) -> DateMention:
    """Its first character may end another word, unless a word plainly ends before it or it is long enough."""
    stands_apart = follows(_ENDS_WORD, match) or bool(_NEVER_STRAY.re.match(match[0]))
    return DateMention(*match.span(), *period, True, _render(period), certain and stands_apart)


def _measure(match: re.Match[str]) -> tuple[str, int, int]:
    """A count of units as (calendar unit, least, most). 两三天 is two or three days."""
    count, unit = match["count"], _UNITS.get(match["unit"], "week")
    if count == "半":
        return _HALVES[unit]
    if count.endswith("几"):
        return unit, 2, 5
    if len(count) == 2 and not count.isdigit() and "十" not in count:
        return unit, number(count[0]), number(count[1])
    return unit, number(count), number(count)


def _part_of(match: re.Match[str], month: Period) -> Period:
    if match["day"]:
        return periods.day(month.first.replace(day=number(match["day"])))
    return periods.third(month, _THIRDS[match["third"]]) if match["third"] else month


def _month(match: re.Match[str], today: date) -> DateMention | None:
    month = number(match["month"])
    if not 1 <= month <= 12 or match.string.endswith(("农历", "阴历", "每年"), 0, match.start()):
        return None

    def in_year(year: int) -> Period:
        return _part_of(match, periods.months(year, month))

    if match["year"]:
        return _absolute(match, in_year(number(match["year"])))
    if match["step"]:
        return _relative(match, in_year(today.year + _STEPS[match["step"]]))
    future = periods.is_future(match, _FUTURE, _PAST)
    return _absolute(match, periods.nearest(in_year, today, future), certain=False)


def _stepped_month(match: re.Match[str], today: date) -> DateMention:
    return _relative(match, _part_of(match, periods.shifted(today, "month", _STEPS[match["step"]])))


def _year(match: re.Match[str], today: date) -> DateMention:
    if match["year"]:
        return _absolute(match, periods.months(number(match["year"]), 1, 12))
    return _relative(match, periods.shifted(today, "year", _STEPS[match["step"]]))


def _named_day(match: re.Match[str], today: date) -> DateMention:
    is_of_other_year = match["step"] == "今" and follows(_OTHER_DAY, match)  # 去年的今天
    return _relative(match, periods.day(today, _STEPS[match["step"]]), not is_of_other_year)


def _week(match: re.Match[str], today: date) -> DateMention | None:
    step = match["step"]
    if not match["weekday"]:
        unit = "weekend" if match["weekend"] else "week"
        return _relative(match, periods.shifted(today, unit, _STEPS[step])) if step else None
    weekday = 6 if match["weekday"] in "日天" else number(match["weekday"]) - 1
    if step:
        return _relative(match, periods.weekday_in(today, weekday, _STEPS[step]))
    if match.string.endswith(("每", "个", "每逢", "一", "两"), 0, match.start()):
        return None
    direction = 1 if periods.is_future(match, _FUTURE, _PAST) else -1
    return _relative(match, periods.weekday_beside(today, weekday, direction), certain=False)


def _distance(match: re.Match[str], today: date) -> DateMention:
    """三天后 as often counts from another event as from today, and so does 三天前 just after a noun."""
    unit, least, most = _measure(match)
    sign = -1 if match["side"] == "前" else 1
    period = periods.away(today, unit, sign * least, sign * most)
    return _relative(match, period, sign < 0 and follows(_ENDS_WORD, match) and "多" not in match[0])


def _stretch(match: re.Match[str], today: date) -> DateMention | None:
    unit, _, most = _measure(match)
    if match["side"] == "前":
        # 前两天 is "the other day", but 前三天 is as often "the first three days".
        is_vague = match["count"] in ("两", "几")
        return _relative(match, periods.away(today, unit, -1, -5), certain=False) if is_vague else None
    offset = most if match["side"] in ("未来", "接下来") else -most
    return _relative(match, periods.within(today, unit, offset), certain=False)


_PATTERNS = {
    _named_day: r"(?P<step>大[前后]|(?<![以之目提当最然])[前后](?=天)|昨|(?<!如)今|(?<![证聪透表发])明)"
    r"(?:天(?![然赋性]|气(?!温)|形成|培养|养成|努力)|日(?!头条|方舟)|[晚早夜])",
    _month: rf"(?:{_YEAR}的? ?)?(?<![{_DIGIT}.])(?P<month>{_SMALL}) ?月{_IN_MONTH}",
    _distance: rf"{_MEASURE}[以之]?(?P<side>前|后)",
    _stretch: rf"(?P<side>过去|最近|近|未来|接下来|这|(?<![以之提目])前)的?{_MEASURE}",
    _week: rf"(?:{_STEP})?(?:{_WEEK})(?![围边年期到岁转])(?:的?(?:{_WEEK}))?"
    r"(?:(?P<weekend>末)|(?P<weekday>[一二三四五六日天1-6])(?![起直定共次下些般样个天]))?",
    _stepped_month: rf"{_STEP}月(?![饼亮球光]){_IN_MONTH}",
    _year: _YEAR,
}
CHINESE = Grammar(
    cue=Lazy(rf"[年月周期拜天日晚早夜](?:(?<=周)|(?<=[{_DIGIT}几半多 个前后去昨今明上下这本星礼].))"),
    reach=12,
    rules=[(Lazy(pattern), resolve) for resolve, pattern in _PATTERNS.items()],
)
