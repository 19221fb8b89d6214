"""Wording that shows what kind of thing a text is, or what a question points at."""

import re

from memlab.language.patterns import Lazy, fold
from memlab.language.terms import terms

_DIGIT = re.compile(r"\d")
_QUESTION_END = re.compile(r"[?？]")
_STATEMENT_END = re.compile(r"[.!](?=\s|$)|[。！]")
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur|me|i)\b|我")
_SECOND_PERSON = re.compile(r"\b[Yy]our?\b|[你您]")
_ASKS_ASSISTANT = re.compile(
    r"\byou(?:'d|'ve| had| have| also)? (?:mention|suggest|recommend|sa(?:y|id)|t(?:ell|old)"
    r"|g[ia]ve|wr[io]te|propos"
    r"|list|provid|explain|show|advis|creat|ma[dk]e|c[ao]me up|describ|shar|point|warn|call|nam|draft|offer)"
    r"|\byour (?:suggest|recommend|advi|answer|list|example|code|explanation|tip)"
    r"|\b(?:our|the) (?:previous|last|earlier) (?:chat|conversation|discussion)"
    r"|你[^，。？]{0,6}?(?:说|提|推荐|建议|给|写|告诉|教|讲|列)",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:that|those)(?: \w+){1,3} (?:you|I|we)\b|\b(?:last time|earlier|just now|the other day|again)\b"
    r"|上次|上回|那个|那条|那段|刚才|之前说",
    re.IGNORECASE,
)
_RESUMES = re.compile(
    r"\b(?:continue|resume|proceed|(?:go|carry|crack|press) on|keep going|pick (?:\w+ ){0,2}up|left off"
    r"|where (?:were|was) (?:we|i)|(?:i'?m|get|getting|go|^\W*(?:ok,? )?) ?back\b|next (?:step|one|part)"
    r"|what(?:'s| is)? next)|继续|接着|[说讲聊做]到哪|回来了|刚才|下一步",
    re.IGNORECASE,
)
_ASKS_WHEN = Lazy(
    r"(?:^|[.,;:?!] |\b(?:and|so|but|since|until|remember|recall|know|me) )when"
    r"(?:'s| (?:did|do|does|is|are|was|were|will|would|has|have|had|am|should|can|exactly)\b|\?)"
    r"|\b(?:remember|recall|know|tell me|remind me) when\b|\bhow long ago\b"
    r"|\b(?:what|which) (?:exact )?(?:date|day|week|month|year|time)\b|\bwhat(?:'s| is| was) the date\b"
    r"|\bhow many (?:days|weeks|months|years) ago\b"
    r"|什么时候|啥时候|何时|哪一?[天年周]|哪个月|几月|几号|几点|(?:周|星期|礼拜)几|多久[以之]?前|什么时间"
    r"|什么日[期子]"
)
_ASKS_ABOUT_PAST = Lazy(
    r"\b(?:used to|did(?:n.t)? \w+ use to|before|previous(?:ly)?|original(?:ly)?|former(?:ly)?"
    r"|initial(?:ly)?|earlier|prior|at first|back then|in the past(?! \w+ (?:day|week|month|year)| (?:week"
    r"|month|year))|ever|(?:my|our|his|her|their) (?:old|first|ex))\b|以前|之前|原来|原先|原本|从前|曾经"
    r"|过去|最初|最早|起初|一开始|当初|当时|先前|上一[个份家任]|前任|旧的"
)
_ASKS_AMOUNT = re.compile(
    r"\bhow (?:many|much|long|old|often|far|big)\b|多少|多[久长大远]|几[个次天年岁周位]", re.IGNORECASE
)
_AMOUNT_TERMS = frozenset(
    terms(
        """two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty
        hundred thousand dozen once twice second third fourth fifth hours days weeks months years
        两 二 三 四 五 六 七 八 九 十 百 千 万 半"""
    )
)
_CHANGE_TERMS = frozenset(
    terms(
        """switch instead anymore swap replace migrate quit ditch drop scrap cancel reschedule postpone change
        stop move sold 换 改 搬 戒 辞 挪 卖 停"""
    )
) | {"不再", "取消"}

# People ask for "that function" where a turn only shows `load_rows()`, so it is indexed by its kind.
_KINDS = [
    (hint, re.compile(pattern), terms(names))
    for hint, pattern, names in (
        ("(", r"\w\w\((?!s\))", "function 函数"),
        ("=", r"\w ?= ?[\w\"']", "parameter setting 参数"),
        ("--", r"(?<!\S)--[a-z]", "flag option parameter command 参数 命令"),
        ("://", r"\w://", "link url 链接 网址"),
        ("```", "```", "code snippet 代码"),
        ("@", r"\w@\w+\.", "email 邮箱"),
    )
]


def indexed_terms(text: str) -> list[str]:
    """A passage's terms, and the names of the kinds of thing that it shows."""
    own = terms(text)
    implied = (
        term for hint, pattern, names in _KINDS if hint in text and pattern.search(text) for term in names
    )
    return own + [term for term in dict.fromkeys(implied) if term not in own]


def question_share(text: str) -> float:
    questions = len(_QUESTION_END.findall(text))
    return questions and questions / (questions + len(_STATEMENT_END.findall(text)))


def self_reference(text: str) -> float:
    """From -1 for a text about its listener to 1 for one about its speaker."""
    first, second = len(_FIRST_PERSON.findall(text)), len(_SECOND_PERSON.findall(text))
    return (first - second) / (first + second + 1)


def asks_assistant(question: str) -> bool:
    """Whether the question is about something that the assistant said."""
    return bool(_ASKS_ASSISTANT.search(question))


def asks_to_resume(message: str) -> bool:
    """Whether the message takes up where a conversation broke off."""
    return bool(_RESUMES.search(message))


def speaks_of_self(text: str) -> bool:
    return bool(_FIRST_PERSON.search(text))


def asks_when(question: str) -> bool:
    """Whether the answer is a time."""
    return bool(_ASKS_WHEN.re.search(fold(question).strip()))


def asks_about_past(question: str) -> bool:
    """Whether the question is about how things were, so that superseded facts may answer it."""
    return bool(_ASKS_ABOUT_PAST.re.search(fold(question)))


def asks_amount(question: str) -> bool:
    return bool(_ASKS_AMOUNT.search(question))


def has_amount(indexed: list[str]) -> bool:
    """Whether a passage with these terms holds a number."""
    return not _AMOUNT_TERMS.isdisjoint(indexed) or bool(_DIGIT.search("".join(indexed)))


def tells_of_change(indexed: list[str]) -> bool:
    """Whether a passage with these terms has a word of change, whatever it is that changed."""
    return not _CHANGE_TERMS.isdisjoint(indexed)


def points_back(question: str) -> bool:
    """Whether the question is a vague reference, such as "that function you mentioned"."""
    return bool(_POINTS_BACK.search(question))
