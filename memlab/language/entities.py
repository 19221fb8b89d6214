"""Finds the names of people, places and things by their shape. They serve as labels only."""

import re

from memlab.language.patterns import Lazy
from memlab.language.terms import STOP_WORDS

# Capitalised, but no names. The last line holds those that often stand before one: "Thanks Maya".
_NEVER = STOP_WORDS | frozenset(
    """monday tuesday wednesday thursday friday saturday sunday january february march april may june july
    august september october november december tues thurs fri today yesterday tomorrow ok okay omg lol
    btw fyi pm true false none no not yes yeah oh wow let everyone someone everything something nothing nobody
    hey hi hello dear thanks congrats sorry bye mr mrs ms dr prof ask call tell meet use try""".split()  # noqa: SIM905
)
# A fenced block, a span in backticks, and a line that is indented or holds what only code does.
_CODE = Lazy(r"```(?s:.*?)(?:```|\Z)|`[^`\n]*`")
_CODE_LINE = Lazy(r"^(?: {4}|\t)(?! *(?:[-*+]|\d+\.) ).*|^.*(?:[;{]$| :?= | => ).*", re.MULTILINE)
_CODE_CUES = ("    ", "\t", ";\n", "{", "= ", "=> ")

_CAPITAL = "[A-ZÀ-ÖØ-ÞĀ-ſ]"
_REST = r"(?:(?<=[OD])['’](?=[A-Z]))?[A-Za-zÀ-ÖØ-öø-ſ\d]++(?:-[A-Z\d]\w*+)?"
# The capital comes before the look-behinds so that the search can skip ahead to capitals.
_NAME = Lazy(
    rf"{_CAPITAL}(?<![\w.\-/$@<À-ſ].)"
    r"(?:(?<=[a-z,;&] .)|(?<=[MD][rs]\. .)|(?<=[一-鿿].)|(?<=[一-鿿] .)|(?P<opens>))"
    rf"{_REST}(?: (?:(?:of the|of|de|da|van|von) )?{_CAPITAL}{_REST}){{0,5}}+(?![_(\[=/]|\.\w)"
    r"(?=(?P<acts>['’]s (?!(?:been|an?|the|my|so|not|such|always|like|great|\w+ing|\w+ly)\b)"
    r"| (?:and I|is my|said|says|told|lives|works|likes|loves|wants|moved|called)\b| ?[一-鿿]))?"
)
_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖"
    "田董袁潘蒋蔡余杜叶程苏魏吕丁沈姚卢姜崔钟谭陆汪范廖贾夏韦邹孟熊秦邱江尹薛闫雷侯陶贺顾郝龚邵"
)
_CITIES = (
    "北京|上海|天津|重庆|广州|深圳|杭州|南京|苏州|成都|武汉|西安|长沙|郑州|青岛|济南|厦门|福州|合肥|昆明"
    "|大连|沈阳|哈尔滨|长春|宁波|无锡|南昌|贵阳|南宁|兰州|太原|石家庄|珠海|东莞|佛山|三亚|海口|拉萨|乌鲁木齐"
    "|香港|澳门|台北"
)
_CHINESE_NAME = Lazy(
    rf"(?<=《)[^《》\n]{{1,60}}(?=》)|{_CITIES}"
    rf"|[老小](?<![大很太最从缩养].)(?!程序|黄瓜|马路|夏天|周末)[{_SURNAMES}]"
    rf"|[{_SURNAMES}](?<![主这那一上下本每感谢任如也].)"
    r"(?:老师|医生|经理|教授|先生|女士|师傅|阿姨|律师|教练|姐|哥)"
)


def find_entities(text: str) -> list[str]:
    """The distinct names in the prose of `text`, as written: first those in Latin letters, then the rest."""
    if "`" in text:
        text = _CODE.re.sub("\n", text)
    if any(cue in text for cue in _CODE_CUES):
        text = _CODE_LINE.re.sub("", text)
    names = [_name(match) for match in _NAME.re.finditer(text)]
    if not text.isascii():
        names += _CHINESE_NAME.re.findall(text)
    distinct: dict[str, str] = {}
    for name in filter(None, names):
        distinct.setdefault(name.casefold(), name)
    return list(distinct.values())


def _name(match: re.Match[str]) -> str:
    words = match[0].split(" ")
    # The start of a sentence or heading explains a capital, so there a name needs other evidence.
    if match["opens"] is not None and not match["acts"] and words[0].lower() not in _NEVER:
        return ""
    while words and words[0].lower() in _NEVER:
        del words[0]
    while words and words[-1].lower() in _NEVER:
        del words[-1]
    return " ".join(words)
