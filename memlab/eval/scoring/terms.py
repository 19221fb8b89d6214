"""Reduce an answer to the terms that scoring compares: dates, amounts, identifiers and word stems.

This shares nothing with `memlab.language` on purpose: tuning retrieval must never move a score.
"""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise
from math import isclose

from Stemmer import Stemmer

from memlab.eval.scoring.dates import Period, take_dates
from memlab.eval.scoring.numbers import with_digits

HAN = "\u3400-\u9fff"

_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an the and or but nor so as if than then that this these those there here of in on at to for from
        by with about into onto over up out off since ago around approximately roughly i me my mine myself we
        us our you your yours yourself he him his himself she her hers herself it its itself they them their
        themselves am is are was were be been being do does did doing have has had having will would shall
        should can could may might must what which who whom whose when where why how because while also too
        very really just some any each both such much many not no yes user answer likely probably maybe
        perhaps possibly either think said say says mentioned told according based sure well okay sorry
        unfortunately""",
    )
)
_STOP_CHARACTERS = (
    "的地得了着过是在和与及或也都就还又很吗呢吧啊呀我你您他她它们这那个把被给对从于为叫市省第约"
)
_SAME_WORDS = dict(
    re.findall(
        r"(\w+)=(\w+)",
        """children=child kids=child kid=child people=person men=man women=woman feet=foot teeth=tooth
        mice=mouse wives=wife knives=knife mom=mother mum=mother dad=father grandma=grandmother
        grandpa=grandfather bike=bicycle grey=gray colour=color centre=center theatre=theater doctor=dr
        street=st road=rd avenue=ave went=go gone=go ran=run swam=swim made=make took=take taken=take got=get
        gave=give given=give bought=buy sold=sell saw=see seen=see met=meet won=win lost=lose wrote=write
        written=write drew=draw drawn=draw sang=sing ate=eat taught=teach built=build broke=break broken=break
        found=find felt=feel rode=ride drove=drive flew=fly paid=pay allergic=allergy""",
    )
)
# Each unit's spellings, what it measures, and its size.
_UNIT_TABLE = [
    ("second sec 秒", "time", 1),
    ("minute min 分钟", "time", 60),
    ("hour hr h 小时 个小时 个钟头", "time", 3600),
    ("day 天", "time", 86400),
    ("week 周 星期 个星期", "time", 604800),
    ("month 个月", "months", 1),
    ("year yr 年 岁", "months", 12),
    ("decade", "months", 120),
    ("cm centimetre centimeter 厘米", "length", 0.01),
    ("m metre meter 米", "length", 1),
    ("km kilometre kilometer 公里 千米", "length", 1000),
    ("mile 英里", "length", 1609.344),
    ("mg milligram 毫克", "mass", 0.001),
    ("g gram 克", "mass", 1),
    ("斤", "mass", 500),
    ("kg kilo kilogram 公斤 千克", "mass", 1000),
    ("$ dollar usd buck 美元", "dollars", 1),
    ("£ pound gbp quid lb 英镑", "pounds", 1),
    ("€ euro eur 欧元", "euros", 1),
    ("¥ yuan rmb yen 元 块 块钱 日元", "yuan", 1),
    ("% percent", "percent", 1),
    ("time 次", "times", 1),
]
_UNITS = {name: (measure, size) for names, measure, size in _UNIT_TABLE for name in names.split()}

_CLOCK = re.compile(
    r"(?<![\w:.])(?P<h>\d\d?)(?:[:.](?P<m>\d\d))? ?(?P<half>[ap])m\b"
    r"|(?P<half2>[上下中]午|[早晚]上|傍晚|凌晨)? ?(?<![\d:])(?P<h2>\d\d?)"
    r"(?::(?P<m2>\d\d)(?![\d:])| o'clock| ?点(?:钟|(?P<m3>半|\d\d?)分?)?)",
    re.ASCII,
)
_AMOUNT = re.compile(
    r"(?P<sign>[$£€¥])?(?<![\w.])(?<![a-z\d][-/])(?P<value>-?(?:0|[1-9]\d{0,14})(?:\.\d{1,9})?)"
    rf"(?:[ -]?(?P<unit>{'|'.join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))})s?(?![a-z])"
    r"|(?!\w|[-./]\d|-[a-z]{1,2}\b))",
    re.ASCII,
)
_TOKEN = re.compile(rf"[{HAN}]+|[^\W_{HAN}]+(?:[-_./@][^\W_{HAN}]+)*")
_PIECE = re.compile(rf"\d+(?:\.\d+)*|[{HAN}]+|[^\W\d_{HAN}]+")
_RANGE_WORD = re.compile(r"(?<=\d) ?(?:to|[到至]) ?(?=\d)")
# "Gate A", "**A**" and "A座" hold no article.
_LETTER_A = re.compile(rf"(?<=[a-z] )A\b(?![-.']\w)|(?<![^\W{HAN}])(?<![.'-])[Aa](?=\W{{0,3}}$| ?[{HAN}])")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("[\u0300-\u036f*`]", ""),
        ("[‘’]", "'"),
        ("[‐-―−]", "-"),
        (r"[^\S\n]+", " "),
        (r"\bcan't|\bcan not\b", "cannot"),
        (r"\bwon't", "will not"),
        (r"n't\b|(?<=\bdo)nt\b", " not"),
        (r"'(?:s|m|re|ve|d|ll)\b", ""),
        (r"(?<![a-z])([ap])\.m\b\.?", r"\1m"),
        (r"\bc\+\+", "cpp"),
        (r"\b([cf])#", r"\1sharp"),
        (r"\b(?:minus|negative) (?=\d)|零下", "-"),
        (r"\b(dr|mrs?|ms|st)\.", r"\1"),
        # Spaces beside Chinese mean nothing, and the 零 of "4个月零15天" is an "and".
        (r"(?<=\d) (?=[千万亿])", ""),
        (r"(?<=[年月天])零(?=[\d一二两三四五六七八九])", " "),
    ]
]


@dataclass(frozen=True, slots=True)
class Amount:
    value: float
    measure: str = ""
    size: float = 1

    def meets(self, gold: "Amount") -> bool:
        """Equal once units are converted. A unit that one side leaves out is taken as understood."""
        if self.measure and gold.measure:
            return self.measure == gold.measure and isclose(self.value * self.size, gold.value * gold.size)
        return self.value == gold.value


@dataclass(frozen=True, slots=True)
class Terms:
    """`words` holds stems, Chinese characters and pairs of them; `codes` holds identifiers."""

    dates: frozenset[Period]
    amounts: frozenset[Amount]
    codes: frozenset[str]
    words: frozenset[str]

    def without(self, other: "Terms") -> "Terms":
        # A pair that straddles a removed word is an accident of word order.
        words = {w for w in self.words - other.words if not (is_pair(w) and other.words & set(w))}
        return Terms(
            self.dates - other.dates, self.amounts - other.amounts, self.codes - other.codes, frozenset(words)
        )

    def all(self) -> frozenset[Period | Amount | str]:
        return self.dates | self.amounts | self.codes | self.words

    @property
    def size(self) -> float:
        """The length in words, at two Chinese characters a word."""
        characters = sum(map(is_chinese, self.words)) - sum(map(is_pair, self.words))
        return len(self.all()) - sum(map(is_chinese, self.words)) + characters / 2


def is_chinese(word: str) -> bool:
    return HAN[0] <= word[0] <= HAN[-1]


def is_pair(word: str) -> bool:
    return len(word) == 2 and is_chinese(word)


def normalise(text: str) -> str:
    """Lower case, with no accents, contractions or full-width forms, and with numbers as digits."""
    text = _LETTER_A.sub("aa", unicodedata.normalize("NFKD", text)).casefold()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return with_digits(text.strip())


def find_terms(text: str) -> Terms:
    """The terms of normalised `text`."""
    dates, text = take_dates(text)
    amounts = {_time_of_day(match) for match in _CLOCK.finditer(text)}
    text = _CLOCK.sub(" ", text)
    for match in _AMOUNT.finditer(text):
        amounts.add(Amount(float(match["value"]), *_UNITS.get(match["sign"] or match["unit"], ("", 1))))
    codes: set[str] = set()
    words: set[str] = set()
    stemmer = Stemmer("english")  # One a call, since a stemmer is not thread-safe.
    for token in _TOKEN.findall(_AMOUNT.sub(" ", text)):
        if is_chinese(token):
            for run in re.split(f"[{_STOP_CHARACTERS}]", token):
                words.update(run, map("".join, pairwise(run)))
        elif re.search(r"[\d@]", token):
            codes.add(squeezed(token))
        else:
            parts = [_SAME_WORDS.get(part, part) for part in _PIECE.findall(token) if part not in _STOP_WORDS]
            words.update(stemmer.stemWords(parts))
    return Terms(frozenset(dates), frozenset(amounts), frozenset(codes), frozenset(words))


def _pieces(text: str) -> list[str]:
    """Numbers, words and runs of Chinese. A range is its two ends, written with a hyphen or with "to"."""
    return _PIECE.findall(_RANGE_WORD.sub(" ", text))


def squeezed(text: str) -> str:
    return "".join(_pieces(text))


def spells(text: str, target: str) -> bool:
    """Whether whole pieces of `text` run together into `target`, as "XK 44-B" does into "xk44b"."""
    whole, edges = "", {0}
    for piece in _pieces(text):
        whole += piece
        edges.add(len(whole))
    return any(edge + len(target) in edges and whole.startswith(target, edge) for edge in edges)


def _time_of_day(match: re.Match[str]) -> Amount:
    hour = int(match["h"] or match["h2"])
    minutes = match["m"] or match["m2"] or match["m3"] or "0"
    half = match["half"] or match["half2"]
    afternoon = hour > 12 or half in ("p", "下午", "中午", "晚上", "傍晚")
    measure = "pm" if afternoon else "am" if half else ""
    return Amount((hour - 12 if hour > 12 else hour) + int(minutes.replace("半", "30")) / 60, measure)
