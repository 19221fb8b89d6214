"""Finds names, titles and identifiers by their shape. There is no dictionary and no model."""

import re
from collections.abc import Iterator

from memlab.language.patterns import Lazy
from memlab.language.terms import STOP_WORDS


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NEVER = STOP_WORDS | _words(
    """monday tuesday wednesday thursday friday saturday sunday mon tues wed thurs fri january february
    march july august september october november december ok okay omg lol lmao btw fyi imo asap tbh idk pm
    wow hey hi hello thanks thank yes yeah yep no not nope oh please sorry mr mrs ms dr prof"""
)
_MONTHS_OR_NAMES = _words("april may june")
# Words that often open a sentence just before a name ("Congrats Maya") or a verb ("Nothing worked").
_OPENERS = _NEVER | _words(
    """absolutely add agreed ah another anyone anything anyway ask aw awesome aww bought bye call change
    check cheers compare congrats congratulations cool create dad dear definitely describe drove either even
    every everybody everyone everything exactly explain family find first fix flew found get give glad go
    good got great haha help hmm hope install keep last later left let life like look love luckily made make
    many maybe meet met mom morning mum music need neither never next nice night nobody none nothing now
    once one only open people plus put ran read recently remember remind right run saw say see send set show
    since somebody someone something sometimes soon sounds start still stop sure take tell think though time
    today told tomorrow tonight took totally try two unless until update use visit wait watch welcome well
    went whoa without woah woohoo work write yay yesterday yet yup"""
)

_UPPER, _LETTER = "A-ZÀ-ÖØ-ÞĀ-ſ", r"A-Za-zÀ-ÖØ-öø-ſ"
# The capital comes before the look-behind so that the search can skip ahead to capitals.
_WORD = (
    rf"[{_UPPER}](?<![{_LETTER}\d_].)[{_LETTER}\d]*+"
    rf"(?:(?:[-&]|(?<=\b[OD])['’])[A-Z][{_LETTER}\d]*+){{0,3}}(?:\+\+|#)?"
)
_NAME = Lazy(rf"{_WORD}(?: (?:(?:of the|of|de|da|van|von|&) )?(?!I\b){_WORD}){{0,5}}")
_ACTS_AS_NAME = Lazy(
    r"['’]s (?!been|a |the |not |so |\w+(?:ing|ly)\b|my |such|all|always|like|great|about|just)"
    r"| (?:and I|is (?:my|our)|said|says|told|went|lives|works|likes|loves"
    r"|wants|thinks|gave|got|came|bought|sent|met|left|runs|uses"
    r"|(?:mov|call|ask|join|visit|mention|recommend|suggest|start|help|invit|text|email|adopt|liv|work)ed)\b"
    r"|[^\x00-\u2fff]"
)
_QUOTED = Lazy(
    r"《([^《》\n]{1,60})》|`([^`\n]{2,60})`|“([^“”\n]{2,60})”|「([^「」\n]{2,60})」|\"([^\"\n]{2,60})\""
)
# Anything with a digit, an underscore, a hump or an inner dot; `_is_identifier` then decides.
_MARK = Lazy(r"[\d_]|[a-z][A-Z]|\.[a-z]|\(\)|--[a-z]")
_TOKEN = Lazy(r"(?:--)?\w[\w./@+-]{1,200}+(?:\(\))?")
_IDENTIFIER = Lazy(
    r"--[a-z][\w-]+|.*\(\)|.*[A-Za-z\d]_[A-Za-z\d].*|_+\w+|[a-z]+[A-Z]\w*|v?\d+\.\d+\.\d[\w.+-]*|v\d[\d.]*"
    r"|0x[\da-fA-F]+|[A-Za-z]+[-.]?\d[\w.-]*|[\w./@-]*\w\w\.[a-z]{2}[\w/-]*|[\w/-]+\.[ch]"
    r"|(?=.*\d[a-f]+\d)[\da-f-]{7,64}"
)
_NUMBERED = Lazy(
    r"\b(?:[A-Z][A-Za-z]+ \d{1,2}\.\d{1,2}(?:\.\d+)?|(?:HTTP|[Ee]rror|[Pp]ort|[Ss]tatus) \d{3,5})\b"
)
_LATIN_IN_CHINESE = Lazy(r"[一-鿿] ?([a-z]{2,30})(?![\w.(-])|(?<![\w.-])([a-z]{2,30}) ?(?=[一-鿿])")

SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖"
    "田董袁潘蒋蔡余杜叶程苏魏吕丁沈姚卢姜崔钟谭陆汪范廖贾夏韦邹孟熊秦邱江尹薛闫雷侯陶贺顾郝龚邵"
)
_PERSON = Lazy(
    rf"(?<![大很太最从缩养])[老小](?!程序|黄瓜|马路|夏天|周末)[{SURNAMES}]"
    rf"|(?<![主这那一上下本每感谢任如也])[{SURNAMES}](?:老师|医生|大夫|经理|教授|先生|女士|小姐|师傅|阿姨"
    rf"|叔叔|主任|律师|教练|同学"
    r"|总(?![是结共算会能有觉体])|姐|哥)"
)
_SUFFIX = Lazy(
    r"大学(?!生)|学院|中学|小学(?!生)|医院|银行|公司|集团|公园|博物馆|图书馆|机场|广场|酒店|大厦|研究所|书店"
    r"|省(?![钱下得事心时力了])|(?<![超上城夜股楼都菜])市(?![场民面值区])|县"
    r"|(?<![小地社误时园校景郊市城务辖])区(?![别域分间块])"
)
# A name has no spaces round it, so it is taken to start after the last of these common characters.
_BEFORE_NAME = Lazy(
    r"[^的了在是去到从和与跟我你您他她它们这那个家所有把被给就也都还又来于上下进入读住过想要说"
    r"离往回逛考些一每次年月日号天里吗呢吧很太不没会能等为向对及或叫前后近换找看开教定订某"
    r"\x00-\u4dff\ua000-\U0010ffff]{2,6}$|(?:上海|天津|厦门)[一-鿿]{0,2}$"
)
CITIES = (
    "北京|上海|天津|重庆|广州|深圳|杭州|南京|苏州|成都|武汉|西安|长沙|郑州|青岛|济南|厦门|福州|合肥|昆明"
    "|大连|沈阳|哈尔滨|长春|宁波|无锡|南昌|贵阳|南宁|兰州|太原|石家庄|珠海|东莞|佛山|三亚|海口|拉萨|乌鲁木齐"
    "|香港|澳门|台北"
)
_CITY = Lazy(CITIES)


def find_entities(text: str) -> list[str]:
    """The distinct entities of `text` as written, in order of first appearance."""
    found = [*_quoted(text), *_identifiers(text), *_names(text)]
    if not text.isascii():
        found += _chinese(text)
    entities: dict[str, str] = {}
    done = 0
    for start, entity in sorted(found, key=lambda item: (item[0], -len(item[1]))):
        if start + len(entity) > done:
            entities.setdefault(entity.casefold(), entity)
            done = start + len(entity)
    return list(entities.values())


def _quoted(text: str) -> Iterator[tuple[int, str]]:
    if text.isascii() and '"' not in text and "`" not in text:
        return
    for match in _QUOTED.re.finditer(text):
        title = match[0][1:-1].rstrip(",.")
        is_speech = match[0][0] not in "《`" and (
            title.count(" ") > 6 or re.search("[，。！？!?]|^I |^[a-z]+ |[一-鿿]{11}", title)
        )
        if title == title.strip() and any(map(str.isalnum, title)) and not is_speech:
            yield match.start() + 1, title


def _identifiers(text: str) -> Iterator[tuple[int, str]]:
    if not _MARK.re.search(text):
        return
    for match in _TOKEN.re.finditer(text):
        token = match[0].rstrip("./-")
        is_plain = token.isalpha() and token[1:].islower()
        if not is_plain and len(token) <= 80 and _IDENTIFIER.re.fullmatch(token):
            yield match.start(), token
    for match in _NUMBERED.re.finditer(text):
        if match[0].partition(" ")[0].lower() not in _OPENERS:
            yield match.start(), match[0]


def _names(text: str) -> Iterator[tuple[int, str]]:
    for match in _NAME.re.finditer(text):
        start, words = match.start(), match[0].split(" ")
        first = words[0].lower()
        if len(words) == 1 and (len(first) == 1 or first in _NEVER or first.endswith("days")):
            continue
        # Only a capital that the sentence's start does not explain is evidence of a name.
        if words[0][1:].islower() and _opens_sentence(text, start):
            if first in _OPENERS or (len(first) > 4 and first.endswith(("ed", "ing"))):
                start += len(words.pop(0)) + 1
            elif len(words) == 1 and not _ACTS_AS_NAME.re.match(text, match.end()):
                continue
        while words and (words[0].islower() or words[0] == "&" or words[0] == "I"):
            start += len(words.pop(0)) + 1
        while words and (words[-1].lower() in _NEVER or words[-1] == "&"):
            words.pop()
        name = " ".join(words)
        is_shouted = len(words) > 2 and name.isupper()
        if len(name) > 1 and not is_shouted and not _is_month(text, start, name):
            yield start, name


def _opens_sentence(text: str, start: int) -> bool:
    before = text[max(start - 8, 0) : start].rstrip(" \t\"'“‘(*")
    if before.endswith(("Mr.", "Mrs.", "Ms.", "Dr.", "Prof.")):
        return False
    return not before or not (before[-1].isalnum() or before[-1] in ",;&/，、")


def _is_month(text: str, start: int, name: str) -> bool:
    around = text[max(start - 6, 0) : start + len(name) + 2]
    return name.lower() in _MONTHS_OR_NAMES and bool(
        re.search(r"\d|\b(?:in|of|last|next|since|early|late) ", around)
    )


def _chinese(text: str) -> Iterator[tuple[int, str]]:
    for pattern in (_PERSON, _CITY):
        yield from ((match.start(), match[0]) for match in pattern.re.finditer(text))
    for match in _LATIN_IN_CHINESE.re.finditer(text):
        if (word := match[1] or match[2]) not in _NEVER:
            yield match.start(match.lastindex or 0), word
    for suffix in _SUFFIX.re.finditer(text):
        if name := _BEFORE_NAME.re.search(text, max(suffix.start() - 6, 0), suffix.start()):
            yield name.start(), name[0] + suffix[0]
