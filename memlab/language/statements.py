"""Finds what a person says about themselves that is worth keeping.

Most rules match only at the start of a clause whose subject is the writer. That alone keeps out most of
"she said I ...", "I wish I ..." and "my sister ...".
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product

from memlab.language.passages import sentences
from memlab.language.patterns import Lazy, fold
from memlab.language.statement_limits import qualified
from memlab.language.statement_rules import Dialect, Rule
from memlab.language.statements_chinese import CHINESE
from memlab.language.statements_english import ENGLISH
from memlab.language.terms import count_chinese, terms
from memlab.language.voice import ASKS, CHINESE_PEOPLE, LONGEST_SENTENCE, is_asserted, without_quotations
from memlab.records import FactKind, Statement

_SOMEONE_ELSE = Lazy(rf"\b(?:he|she|they|his|her|my \w+|you)\b|[他她你]|我的|{CHINESE_PEOPLE}")
# A sentence that starts with a name or a thing: "Jess got a job", "小王很忙".
_OTHER_SUBJECT = Lazy(
    r"(?!(?:i|we|it|that|this|just|\w+ly)\b)(?:the )?\w+ (?:is|was|has|had|got|went|\w+ed)\b|[小老阿]"
)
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
            # The last word on a matter stands, but "I quit my job" adds nothing to "I joined Hooli".
            key = (statement.matter, statement.value if statement.past else "")
            if key not in found or statement.value != "none":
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
        if not opening or (not opening.lastgroup and opening.end() == end):
            continue
        if not opening.end() and sentence.startswith(": ", end) and sentence[:end].isalpha():
            return  # "Tom: I live in Bristol" is a line of someone's pasted chat.
        # English shares a subject across "and", but not across a comma: "I cook a lot, like pasta".
        shares_subject = is_writer and (is_chinese or sentence.endswith(("and ", "but "), 0, start))
        predicate = dialect.tidy(sentence[opening.end() : end])
        rules = dialect.rules.get(dialect.head(predicate), []) if predicate else []
        if not (opening.lastgroup or shares_subject):
            rules = [rule for rule in rules if rule.alone and is_writer is not False]
        match = _match(dialect, rules + dialect.rules[""], predicate, written[start:end])
        # With no subject, "moved to York" and "rent is now 900" go on about whoever came up last.
        is_unowned = not (opening.lastgroup or is_writer)
        if match and is_unowned:
            before = previous + sentence[:start]
            if _SOMEONE_ELSE.re.search(before) or (any(match[0].heads) and _OTHER_SUBJECT.re.match(before)):
                match = None
        names_writer = opening["self"] and not _SOMEONE_ELSE.re.search(sentence, start, end)
        is_writer = bool(names_writer or (match and any(match[0].heads)))
        if not match or not is_asserted(sentence, start, end):
            continue
        if found := qualified(*match, sentence[:end], start):
            yield cut, start, found


def _match(
    dialect: Dialect, rules: list[Rule], predicate: str, clause: str
) -> tuple[Rule, list[tuple[str, str]]] | None:
    """The first rule that fits, with a (matter, value) pair for each claim and each choice of its fields."""
    for rule in rules:
        if match := rule.pattern.re.match(predicate):
            groups = match.groupdict("")
            cleaned = (dialect.cleaners[name.rstrip("2")](words, clause) for name, words in groups.items())
            choices = [dict(zip(groups, choice, strict=True)) for choice in product(*cleaned)]
            if choices:
                return rule, [
                    (matter.format(**fields), value.format(**fields))
                    for fields in choices
                    for matter, value in rule.claims
                ]
    return None
