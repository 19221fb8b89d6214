"""Finds what a person says about themselves that is worth keeping.

Rules match only at the start of a clause whose subject is the writer. That alone keeps out most of
"she said I ...", "I wish I ..." and "my sister ...".
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from memlab.language.passages import sentences
from memlab.language.patterns import Lazy, fold
from memlab.language.statement_rules import TOOL_KINDS, Dialect, Rule
from memlab.language.statement_values import gist
from memlab.language.statements_chinese import CHINESE
from memlab.language.statements_english import ENGLISH
from memlab.language.terms import count_chinese
from memlab.records import FactKind, Statement

# Longer than any sentence that people type about themselves; it bounds the work on pasted text.
_LONGEST = 400

_NOT_THEIR_WORDS = Lazy(
    r"```(?s:.*?)(?:```|\Z)|`[^`\n]{1,400}`|(?m:^(?:>|#|//).*)"
    r"|[\"“「](?=[^\"“”「」]{0,400}?(?:[,.;!?，。我]|\b(?:i|my|we)\b))[^\"“”「」]{1,400}[\"”」]"
)
# Everything after one of these is material to work on, or make-believe.
_FRAME = Lazy(
    r"\b(?:translate|proofread|rewrite|rephrase|summari[sz]e|edit|correct this|wrote|writes|said|says|reads|texted"
    r"|example|story|lyrics|draft|(?:this|the following) (?:e-?mail|message|text|letter|sentence))\b[^.!?\n:]{0,60}:"
    r"|^(?:let's |please )?(?:pretend|imagine|suppose|role-?play)\b|(?:翻译|润色|改写|写道|[他她]说|例句)[^。\n：:]{0,20}[：:]|^(?:假设|假装|想象|扮演)"
)
_UNREAL = Lazy(
    r"\b(?:if(?! (?:that|it) (?:helps|matters))|unless|imagine|suppose|pretend|wish|hypothetically|maybe|perhaps|someday"
    r"|one day|dream[te]?d?|(?<!i )(?:said|says?|told|mentioned|thinks?|claims?)|according to|for example|kidding|jk)\b"
    r"|如果|假如|要是|假设|万一|的话|梦见|梦到|希望|也许|可能|开玩笑|比如|[你他她妈爸友事]们?(?:刚才|之前|上次)?(?:说|提到|以为)|听说|据说"
)
_ASKS = Lazy(r"(?:[?？]|[吗么][。!！]?)[\"')\s!！]{0,5}$|是不是|有没有|要不要")
_TAG = Lazy(r" ?(?:right|correct|no|yes|\w+n't (?:i|it|we)|对吧|对吗|是吗|是吧|对不对)[?？]")
_FOR_NOW = Lazy(
    r"\b(?:today|tonight|this (?:week|weekend|morning|time)|for (?:now|the (?:week|weekend|summer|day))|at the moment)\b"
    r"|今天|今晚|这几天|这两天|这周|这次"
)
_NOT_YET = Lazy(
    r"\b(?:temporar\w+|on (?:holiday|vacation)|tomorrow|next (?:week|month|year|summer)|soon|for a (?:week|month|few \w+)$)\b"
    r"|暂时|临时|出差|度假|明天|明年|下个?月|下周"
)
_LONG_AGO = Lazy(
    r"\b(?:years ago|when i was|as a (?:kid|child|teen\w*)|back then|in (?:19|20[01])\d+)\b|以前|曾经|小时候|当年|那时|年前|之前|原来"
)
_PRESENT = Lazy("现在|如今|目前|后来")
_AS_WELL = Lazy(r"\b(?:also|too|as well|on the side|part-time|second|sometimes|at weekends)\b|也|兼职|有时")
_FOR_ONE_USE = Lazy(r" (?:for|at|on|in) (?!now|good|years|everything)")
_SOMEONE_ELSE = Lazy(r"\b(?:he|she|they|his|her|my \w+|you)\b|[他她你]|我[爸妈哥姐弟妹的]|朋友|同事")
_CORRECTS = Lazy(
    r"(?:^|[,.!] )(?:actually|correction|i meant|oops|typo|scratch that|no,|sorry,|that's (?:wrong|not right))"
    r"|说错了|打错了|记错了|更正|纠正|不对，|^其实"
)
_PLAIN_CORRECTION = Lazy(
    r"correction\b|(?:sorry, |no, )?i meant\b|(?:actually|no),? .*(?:\d|, not )|更正|纠正|.{0,4}[说打记]错了.{4}"
)
_REMEMBER = Lazy(
    r"(?:^|[.!?,;:\n] ?|\b(?:please|and|also|you|to|just) (?<!do you )(?<!did you )(?<!used to )(?<!don't you ))"
    r"(?:remember(?! (?:when|how|what|me|the time)\b)|don't forget|do not forget|keep in mind|bear in mind|make a note"
    r"|note that|note this|for future reference|memori[sz]e this|save this)\b"
    r"|(?<![没不我能])记住(?![了吗])|记一下|记下来|别忘了|不要忘[记了]|(?:请|要|^)记得"
)
_TODO = Lazy(
    r"\b(?:to-?do|remind me (?:to|about)|(?:don't forget|remember) to|action item|follow up (?:on|with)|deadline|due (?:on|by)"
    r"|(?:i|we)(?: still| really| also)?(?: need to| have to| must| gotta|'ve got to) (?!say|admit|know|ask you|agree))"
    r"|待办|提醒我|别忘了|记得要|截止|我们?还?(?:得|需要|必须|要记得)(?![了到知])"
)


def find_statements(text: str) -> list[Statement]:
    """The durable preferences, facts, decisions and corrections that the writer of `text` states."""
    folded = _own_words(fold(text))
    found: dict[tuple[str, str], Statement] = {}
    previous = ""
    for start, end in sentences(folded):
        end = min(end, start + _LONGEST)
        sentence = folded[start:end]
        for statement in _in_sentence(text[start:end], sentence, previous):
            # The last word on a matter stands, but "I left Leeds" adds nothing to "I live in York".
            key = (statement.matter, statement.value if statement.past else "")
            if key not in found or not statement.value.startswith("not "):
                found[key] = statement
        previous = sentence
    return list(found.values())


def asks_to_remember(text: str) -> bool:
    """Whether the writer asks for something to be kept: "remember that ...", "记住..."."""
    return bool(_REMEMBER.re.search(fold(text)))


def is_todo(sentence: str) -> bool:
    """Whether the sentence names something that the writer still has to do."""
    folded = fold(sentence)
    return (
        bool(_TODO.re.search(folded))
        and not _ASKS.re.search(folded.replace("you remind me to", "\0"))
        or ("you remind me to" in folded)
    )


def _own_words(folded: str) -> str:
    """Blanks code and quotations, keeping offsets, and cuts what is only shown or imagined."""
    if any(mark in folded for mark in '`"“「>#/'):
        folded = _NOT_THEIR_WORDS.re.sub(lambda match: "\0" * len(match[0]), folded)
    search = _FRAME.re.search if ":" in folded or "：" in folded else _FRAME.re.match
    return folded[: frame.start()] if (frame := search(folded)) else folded


def _in_sentence(written: str, sentence: str, previous: str) -> list[Statement]:
    dialect = (
        CHINESE if count_chinese(sentence) > 1 and not sentence.startswith(("i ", "i'", "my ")) else ENGLISH
    )
    claims = list(_claims(dialect, written, sentence, previous))
    remembered = any(cue in sentence for cue in ("remember", "forget", "mind", "note", "记", "忘")) and (
        asks_to_remember(sentence)
    )
    if not claims:
        corrects = _PLAIN_CORRECTION.re.match(sentence)
        if not (remembered or (corrects and not _ASKS.re.search(sentence))) or len(sentence) < 8:
            return []
        kind: FactKind = "fact" if remembered else "correction"
        return [
            Statement(written, kind, f"note:{key}", "yes", 0.8)
            for key in gist(sentence, written)
            if key.count(" ") > 1
        ]
    # Each statement's text stops where the next one's starts, so that a stale half does not stay on show.
    starts = sorted({start for start, _, _ in claims})
    breaks = {start: before for start, before, _ in claims}
    ends = dict(zip(starts, [*(breaks[start] for start in starts[1:]), len(written)], strict=True))
    corrects = _CORRECTS.re.search(sentence)
    return [
        replace(
            statement,
            text=written[0 if start == starts[0] else start : ends[start]].strip(),
            kind="correction" if corrects else statement.kind,
            confidence=max(statement.confidence, 0.95) if remembered else statement.confidence,
        )
        for start, _, statement in claims
    ]


def _claims(
    dialect: Dialect, written: str, sentence: str, previous: str
) -> Iterator[tuple[int, int, Statement]]:
    """Each statement, with where its clause starts and where the clause before it ends."""
    edges = [
        0,
        *(edge for match in dialect.clause_break.re.finditer(sentence) for edge in match.span()),
        len(sentence),
    ]
    is_writer: bool | None = None  # Whom a clause with no subject is about; None until a clause has said.
    for index in range(0, len(edges), 2):
        start, end = edges[index : index + 2]
        opening = dialect.opening.re.match(sentence, start, end)
        if not opening or opening.end() == end:
            continue
        explicit = opening["self"] or opening["own"] is not None
        if not explicit and is_writer is False:
            continue
        predicate = dialect.tidy(sentence[opening.end() : end])
        found = _apply(dialect, predicate, written[start:end], subjectless=not explicit and is_writer is None)
        if found and not explicit and is_writer is None and _SOMEONE_ELSE.re.search(previous):
            found = None
        is_writer = bool(
            found
            or (opening["self"] and not _SOMEONE_ELSE.re.search(sentence, start, end))
            or (is_writer and not explicit and _is_bare(dialect, predicate))
        )
        if found and _is_asserted(sentence, start, end):
            for statement in _qualified(*found, sentence, start, end):
                yield start, edges[index - 1] if index else 0, statement


def _is_bare(dialect: Dialect, predicate: str) -> bool:
    return dialect.head(predicate) in dialect.rules and dialect is ENGLISH


def _apply(
    dialect: Dialect, predicate: str, clause: str, subjectless: bool
) -> tuple[Rule, list[tuple[str, str]]] | None:
    for rule in dialect.rules.get(dialect.head(predicate), ()):
        # With no subject, "moved to York" is a report but "use Postgres" is an order.
        if (
            subjectless
            and dialect is ENGLISH
            and not (rule.event or rule.claims[0][0].startswith(("instr", "reply")))
        ):
            continue
        if match := rule.pattern.re.match(predicate):
            fields = {
                name: dialect.cleaners[name.rstrip("2")](words or "", clause)
                for name, words in match.groupdict().items()
            }
            claims = [
                (matter.format(**values), value.format(**values))
                for choice in product(*fields.values())
                for values in [dict(zip(fields, choice, strict=True))]
                for matter, value in rule.claims
            ]
            if claims:
                return rule, claims
    return None


def _is_asserted(sentence: str, start: int, end: int) -> bool:
    if _UNREAL.re.search(sentence, 0, end) or re.search(r"kidding|\bjk\b|开玩笑", sentence):
        return False
    return not (_ASKS.re.search(sentence, start, end) or _TAG.re.match(sentence, end + 1))


def _qualified(
    rule: Rule, claims: list[tuple[str, str]], sentence: str, start: int, end: int
) -> Iterator[Statement]:
    """Applies what the rest of the clause says about when, and whether, the claims hold."""
    clause = sentence[start:end]
    if rule.kind != "decision" and (
        _NOT_YET.re.search(clause) or (not rule.event and _FOR_NOW.re.search(clause))
    ):
        return
    long_ago = _LONG_AGO.re.search(sentence, 0, end)
    past = rule.past or bool(
        long_ago
        and (rule.event or not long_ago[0].isascii())
        and not _PRESENT.re.search(sentence, long_ago.end(), end)
        and not re.search(r"\bnow\b", clause)
    )
    as_well = _AS_WELL.re.search(clause)
    for matter, value in claims:
        tool = matter.removeprefix("habit:")
        if tool in TOOL_KINDS and not as_well and not _FOR_ONE_USE.re.search(clause):
            matter, value = f"tool:{TOOL_KINDS[tool]}", tool if value == "yes" else f"not {tool}"
        elif as_well and matter in ("job", "employer", "car", "residence"):
            matter, value = f"{matter}:{value}", "yes"
        yield Statement(clause, rule.kind, matter, value, rule.confidence, past)
