"""Finds what a person says about themselves that is worth keeping.

Rules match only at the start of a clause whose subject is the writer. That alone keeps out most of
"she said I ...", "I wish I ..." and "my sister ...".
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product

from memlab.language.passages import sentences
from memlab.language.patterns import Lazy, fold
from memlab.language.statement_rules import TOOL_KINDS, Dialect, Rule
from memlab.language.statement_values import gist
from memlab.language.statements_chinese import CHINESE
from memlab.language.statements_english import ENGLISH
from memlab.language.terms import count_chinese, terms
from memlab.language.voice import ASKS, LONGEST_SENTENCE, is_asserted, without_quotations
from memlab.records import FactKind, Statement

_FOR_NOW = Lazy(
    r"\b(?:today|tonight|this (?:week|weekend|morning|time)|for (?:now|the (?:week|weekend|summer|day)))\b"
    r"|今天|今晚|这几天|这两天|这周|这次"
)
_NOT_YET = Lazy(
    r"\b(?:temporar\w+|on (?:holiday|vacation)|tomorrow|next (?:week|month|year|summer)|soon|for a (?:week"
    r"|month|few \w+)$)\b|暂时|临时|出差|度假|明天|明年|下个?月|下周"
)
_LONG_AGO = Lazy("以前|曾经|小时候|当年|那时|之前|原来")
_DATED_LONG_AGO = Lazy(
    r"\b(?:years ago|when i was|as a (?:kid|child|teen\w*)|back then|in (?:19|20[01])\d+)\b|年前"
)
_PRESENT = Lazy(r"\bnow\b|现在|如今|目前|后来")
_AS_WELL = Lazy(
    r"\b(?:also|too|as well|on the side|part-time|second job|sometimes|at weekends)\b|也|兼职|有时"
)
_FOR_ONE_USE = Lazy(r" (?:for|at) (?!now|good|every|all|the moment|(?:\w+ ){0,2}(?:years|months))(.+)")
_ONLY_WHEN = Lazy(r" (?:after|before|when|during|in|on|at|with) (?!all|general|the moment)(.+)")
_SOMEONE_ELSE = Lazy(r"\b(?:he|she|they|his|her|my \w+|you)\b|[他她你]|我[爸妈哥姐弟妹的]|朋友|同事")
_CORRECTS = Lazy(
    r"(?:^|[,.!] )(?:actually|correction|i meant|oops|typo|scratch that|no,|sorry,|that's (?:wrong"
    r"|not right))|说错了|打错了|记错了|更正|纠正|不对，|^其实"
)
_PLAIN_CORRECTION = Lazy(
    r"correction\b|(?:sorry, |no, )?i meant\b|actually,? (?:it|that|the)\b.*(?:\d|, not )|no, .*, not |更正"
    r"|纠正|.{0,4}[说打记]错了.{4}"
)
# Narrower than `_REMEMBER`: "don't forget to stretch" is a reminder, with no fact in it.
_NOTE = Lazy(
    r"(?:(?:oh|and|also|ok|so|btw|please|just|can you|could you),? ){0,3}(?:for future reference"
    r"|note(?: that|:)|(?:remember|keep in mind|don't forget|make a note)(?! (?:to|when|how|what|me"
    r"|the time)\b))|[一-鿿，]{0,8}?(?<![没不能会我])(?:记住(?![了吗])|记一下)|.{0,8}帮我记"
)
_REMEMBER = Lazy(
    r"(?:^|[.!?,;:\n] ?|\b(?:please|and|also|just|(?:can|could|will|would) you|you to) )"
    r"(?:remember(?! (?:when|how|what|me|the time)\b)|don't forget|do not forget|(?:keep|bear) in mind"
    r"|make a note|note (?:that|this)|for future reference|(?:memori[sz]e|save) this)\b"
    r"|(?<![没不我能])记住(?![了吗])|记一下|记下来|别忘了|不要忘[记了]|(?:请|要|^)记得"
)
_TODO = Lazy(
    r"(?P<request>remind me (?:to|about)|提醒我)|\b(?:to-?do|(?:don't forget|remember) to|action item"
    r"|follow up (?:on|with)|deadline|due (?:on|by)|(?:i|we)(?: still| really| also)?(?: need to| have to"
    r"| must| gotta|'ve got to) (?!say|admit|know|ask you|agree))|待办|别忘了|记得要|截止|我们?还?(?:得|需要"
    r"|必须|要记得)(?![了到知])"
)


def find_statements(text: str) -> list[Statement]:
    """The durable preferences, facts, decisions and corrections that the writer of `text` states."""
    # A title's full stop would end the sentence before the name.
    folded = without_quotations(fold(text)).replace(" dr. ", " dr  ").replace(" st. ", " st  ")
    found: dict[tuple[str, str], Statement] = {}
    previous = ""
    for start, end in sentences(folded):
        end = min(end, start + LONGEST_SENTENCE)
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
    todo = _TODO.re.search(folded)
    return bool(todo and (todo["request"] or not ASKS.re.search(folded)))


def _in_sentence(written: str, sentence: str, previous: str) -> list[Statement]:
    found = list(_by_clause(written, sentence, previous))
    remembered = _NOTE.re.match(sentence)
    if not found:
        is_note = remembered or (_PLAIN_CORRECTION.re.match(sentence) and not ASKS.re.search(sentence))
        if not is_note or len(terms(sentence)) < 3:
            return []
        kind: FactKind = "fact" if remembered else "correction"
        return [Statement(written, kind, f"note:{sentence.strip('.!?。！')}", "yes", 0.8)]
    corrects = _CORRECTS.re.search(sentence)
    # Each statement's text stops where the next one's starts, so that a stale half does not stay on show.
    starts = [0, *(start for _, start, _ in found[1:])]
    ends = [*(cut for cut, _, _ in found[1:]), len(written)]
    return [
        replace(
            statement,
            text=written[start:end].strip(),
            kind="correction" if corrects else statement.kind,
            confidence=max(statement.confidence, 0.95) if remembered else statement.confidence,
        )
        for start, end, (_, _, statements) in zip(starts, ends, found, strict=True)
        for statement in statements
    ]


def _by_clause(written: str, sentence: str, previous: str) -> Iterator[tuple[int, int, list[Statement]]]:
    """For each clause with statements: where the clause before ends, where it starts, and the statements."""
    is_chinese = count_chinese(sentence) > 1 and not sentence.startswith(("i ", "i'", "my "))
    dialect = CHINESE if is_chinese else ENGLISH
    breaks = [
        (0, 0),
        *(match.span() for match in dialect.clause_break.re.finditer(sentence)),
        (len(sentence), 0),
    ]
    is_writer: bool | None = None  # Whom a clause with no subject is about; None until a clause has said.
    for (cut, start), (end, _) in pairwise(breaks):
        opening = dialect.opening.re.match(sentence, start, end)
        if not opening or (not opening.lastgroup and (is_writer is False or opening.end() == end)):
            continue
        # English shares a subject across "and", but not across a comma: "I cook a lot, like pasta".
        shares_subject = is_writer and (is_chinese or sentence.endswith(("and ", "but "), 0, start))
        alone = not (opening.lastgroup or shares_subject)
        match = _match(dialect, sentence[opening.end() : end], written[start:end], alone)
        if match and alone and not is_writer and _SOMEONE_ELSE.re.search(previous):
            match = None
        is_writer = bool(match or (opening["self"] and not _SOMEONE_ELSE.re.search(sentence, start, end)))
        if (
            match
            and is_asserted(sentence, start, end)
            and (found := _qualified(*match, sentence[:end], start))
        ):
            yield cut, start, found


def _match(
    dialect: Dialect, predicate: str, clause: str, alone: bool
) -> tuple[Rule, list[tuple[str, str]]] | None:
    """The first rule that fits, with its (matter, value) pairs."""
    predicate = dialect.tidy(predicate)
    for rule in dialect.rules.get(dialect.head(predicate), ()):
        if (rule.alone or not alone) and (match := rule.pattern.re.match(predicate)):
            groups = match.groupdict("")
            cleaned = (dialect.cleaners[name.rstrip("2")](words, clause) for name, words in groups.items())
            choices = [dict(zip(groups, choice, strict=True)) for choice in product(*cleaned)]
            if choices:
                return rule, [
                    (m.format(**fields), v.format(**fields)) for fields in choices for m, v in rule.claims
                ]
    return None


def _qualified(rule: Rule, claims: list[tuple[str, str]], sentence: str, start: int) -> list[Statement]:
    """Applies what the last clause of `sentence`, from `start`, says about when and where the claims hold."""
    clause = sentence[start:]
    passing = _NOT_YET.re.search(clause) or (not rule.event and _FOR_NOW.re.search(clause))
    if passing and rule.kind != "decision":
        return []
    long_ago = _LONG_AGO.re.search(sentence) or (rule.event and _DATED_LONG_AGO.re.search(sentence))
    past = rule.past or bool(long_ago and not _PRESENT.re.search(sentence, min(long_ago.end(), start)))
    return [
        Statement(clause, rule.kind, *_narrowed(matter, value, clause, rule.event), rule.confidence, past)
        for matter, value in claims
    ]


def _narrowed(matter: str, value: str, clause: str, event: bool) -> tuple[str, str]:
    """The matter that a claim really competes on, given "also", "for my blog" or "after six"."""
    if _AS_WELL.re.search(clause):
        return (
            (f"{matter}:{value}", "yes")
            if matter in ("job", "employer", "car", "residence")
            else (matter, value)
        )
    if (tool := matter.removeprefix("habit:")) in TOOL_KINDS:
        matter, value = f"tool:{TOOL_KINDS[tool]}", tool if value == "yes" else f"not {tool}"
        limit = _FOR_ONE_USE.re.search(clause)
    else:
        limit = _ONLY_WHEN.re.search(clause) if value == "no" and not event else None
    return " ".join([matter, *gist(limit[1], clause)]) if limit else matter, value
