"""Decide whether a reply is correct, wrong or an abstention. docs/scoring.md gives the rules.

Any change to a rule, here or in the modules that it imports, needs a new `SCORING_VERSION`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from memlab.eval.scoring.dates import WEEKDAYS
from memlab.eval.scoring.stance import (
    affirmed,
    claim,
    has_negation,
    polarity,
    stated_polarity,
    without_questions,
)
from memlab.eval.scoring.terms import Amount, Terms, find_terms, is_chinese, normalise, spells, squeezed

SCORING_VERSION = "3"
ABSTENTION = "I don't know."

Outcome = Literal["correct", "wrong", "abstained"]

# A reply may hold this many content words that are in neither the question nor the gold answer, plus two
# for each word of the gold answer. More is a dump of context, unless its first sentence answers.
_SPARE_WORDS = 14
_FRAMING = " .!\"'*。“”《》"
_SENTENCE_END = re.compile(r"[.!](?= )|。")
_ASKS_AMOUNT = re.compile(r"\bhow (?:many|much|long|old|far|often)\b|\bwhat time\b|多少|多久|多大|多长|几")
_ASKS_DATE = re.compile(r"^when\b|\b(?:what|which) (?:date|day|month|year)\b|什么时候|哪1?[天年]|几[月号]")
_ALTERNATIVE = re.compile(r"\bor\b(?! so\b)|\bany of\b|或者?|还是|要么|都有?可能|[a-z]{3} ?/ ?[a-z]{3}")
_HEDGE = re.compile(r"\b(?:maybe|perhaps|possibly|could be|might be)\b|可能|也许")
_LIST_BREAK = re.compile(r",(?! ?\d{4})|[、;\n/]|\b(?:or|and)\b|或者?|还是|要么|和")
_SPEAKER = re.compile(r"(?:^|[\n.!?。\])]) ?[^\W\d]{1,20}(?: \([^()]{1,30}\))?:(?!//)")


@dataclass(frozen=True, slots=True)
class Score:
    outcome: Outcome
    f1: float


def score(reply: str, answers: Sequence[str], question: str) -> Score:
    """Score `reply` against the best of the gold `answers`; none marks an unanswerable question."""
    if repeats_gold(reply, answers):
        return Score("correct", 1.0)
    reply, question, golds = normalise(reply), normalise(question), [normalise(gold) for gold in answers]
    # A gold answer may itself sound like an abstention, as the title "I Can't Tell You Why" does.
    quotes_gold = any(gold in reply and not claim(gold, question) for gold in golds if gold)
    claimed = reply if quotes_gold else claim(reply, question)
    if not claimed:
        return Score("abstained", 0.0)
    correct = any(_is_correct(claimed, form, question) for gold in golds for form in _forms(gold))
    return Score("correct" if correct else "wrong", max((_f1(claimed, gold) for gold in golds), default=0.0))


def repeats_gold(reply: str, answers: Sequence[str]) -> bool:
    """Whether the reply is a gold answer, but for case, spaces and the punctuation round it."""
    given, *golds = (" ".join(text.casefold().split()).strip(_FRAMING) or text for text in (reply, *answers))
    return bool(given.strip()) and given in golds


def _forms(gold: str) -> set[str]:
    """A gold answer, and the same without its asides: "York (in England); she moved there in May"."""
    bare = re.sub(r"\([^()]*\)", " ", gold)
    forms = {gold, bare, bare.partition(";")[0], *re.findall(r"\(or ([^()]*)\)", gold)}
    return {form.strip() for form in forms if form.strip()}


def _is_correct(reply: str, gold: str, question: str) -> bool:
    asked, expected = find_terms(question), find_terms(gold)
    extra = find_terms(reply).without(asked).without(expected)
    if len(_SPEAKER.findall(reply)) > 1 + gold.count(":") or len(_HEDGE.findall(reply)) > 1:
        return False
    if extra.size > _SPARE_WORDS + 2 * expected.size:
        # A chatty reader answers first and then explains, while a dump holds the answer anywhere.
        opening, *rest = _SENTENCE_END.split(reply, 1)
        return bool(rest) and _is_correct(opening, gold, question)
    if (wanted := stated_polarity(gold)) is not None:
        return polarity(reply, question) is wanted
    if not expected.all():
        return spells(reply, squeezed(gold)) if squeezed(gold) else reply == gold
    if has_negation(gold) and not has_negation(reply):
        return False
    if "?" not in gold:
        reply = without_questions(reply)
    if not has_negation(gold):
        reply = affirmed(reply, question)
    needed = expected.without(asked)
    if not needed.all():
        # The question offered the answer as a choice, so a reply that repeats all of it chose nothing.
        if _ALTERNATIVE.search(reply) or asked.all() <= find_terms(reply).all() != expected.all():
            return False
        needed = expected
    return _covers(reply, gold, needed, question) and not _has_rivals(reply, gold, asked)


def _covers(reply: str, gold: str, needed: Terms, question: str) -> bool:
    """Every date, amount and identifier must be met, and most of the words."""
    given = find_terms(reply)
    # Spaces and hyphens do not matter, as in "road trip" or "BA 2490", but units and signs do.
    run_together = given.codes and len(squeezed(gold)) > 3
    if not needed.dates and (run_together or not needed.amounts) and spells(reply, squeezed(gold)):
        return True
    counts = bool(_ASKS_AMOUNT.search(question)) or not needed.words
    # Among other words, "one" is as often a pronoun as a number: it may be left out, but not replaced.
    others = given.amounts - needed.amounts - find_terms(question).amounts
    replaced = any(not other.measure and other.value < 100 for other in others)
    amounts = {amount for amount in needed.amounts if counts or replaced or amount != Amount(1)}
    if not (
        all(any(period.meets(day) for period in given.dates) for day in needed.dates)
        and all(_has_amount(given, amount) for amount in amounts)
        and all(spells(reply, code) for code in needed.codes)
    ):
        return False
    if (amounts and counts) or (needed.dates and _ASKS_DATE.search(question)):
        return True
    words = needed.words - set(WEEKDAYS) if needed.dates else needed.words
    exact = len(needed.dates) + len(amounts) + len(needed.codes)
    share = (len(words & given.words) + exact) / (len(words) + exact)
    if needed.size >= 4 and share == 0.5:
        # Half of a long answer will do, unless something else stands in for the other half.
        return len(given.without(find_terms(question)).words - words) < len(words - given.words)
    # Chinese names that differ in their last character still share three of five terms.
    return share > (0.6 if needed.size < 4 and any(map(is_chinese, words)) else 0.5)


def _has_amount(given: Terms, amount: Amount) -> bool:
    years = [Amount(period.first.year) for period in given.dates if period.has_year]
    return any(candidate.meets(amount) for candidate in [*given.amounts, *years])


def _has_rivals(reply: str, gold: str, asked: Terms) -> bool:
    """Whether the reply offers other answers: as guesses, in a bare list, or in place of a listed item."""
    expected = find_terms(gold).without(asked)
    parts = _items(gold, asked)
    given = find_terms(reply).without(asked)
    is_list = len(parts) > 1 and all(part.size <= 2 for part in parts)
    lacks_item = is_list and any(
        2 * _shared(given, part) <= len(part.all()) - (part.size > 1) for part in parts
    )
    for sentence in _SENTENCE_END.split(reply):
        items = _items(sentence, asked)
        if not any(_shared(item, expected) for item in items):
            continue
        rivals = [
            item
            for item in items
            if 2 * _shared(item, expected) <= len(item.all())
            and not any(_shared(item, part) == len(part.all()) for part in parts)
        ]
        bare = sum(rival.size <= 2 for rival in rivals)
        if rivals and _ALTERNATIVE.search(sentence) and not _ALTERNATIVE.search(gold):
            return True
        # In "a necklace for love, faith and hope" the list only describes the answer.
        listed = any(_shared(item, expected) and item.without(expected).size < 1 for item in items)
        if (lacks_item and bare) or (listed and bare >= max(2, len(parts))):
            return True
    right = sum(any(period.meets(day) for day in expected.dates) for period in given.dates)
    return len(given.dates) > 2 * right > 0


def _items(text: str, asked: Terms) -> list[Terms]:
    items = (find_terms(item).without(asked) for item in _LIST_BREAK.split(text))
    return [item for item in items if item.all()]


def _shared(given: Terms, gold: Terms) -> int:
    """How many of the gold terms are met."""
    return (
        len(given.words & gold.words)
        + len(given.codes & gold.codes)
        + sum(_has_amount(given, amount) for amount in gold.amounts)
        + sum(any(period.meets(day) for period in given.dates) for day in gold.dates)
    )


def _f1(reply: str, gold: str) -> float:
    """F1 over distinct terms, or over plain words where the gold answer has no terms, as "yes" has none."""
    given: frozenset[object] = find_terms(reply).all()
    expected: frozenset[object] = find_terms(gold).all()
    if not expected:
        given, expected = (frozenset(re.findall(r"\w+", text)) for text in (reply, gold))
    return 2 * len(given & expected) / (len(given) + len(expected) or 1)
