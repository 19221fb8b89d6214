"""Decide whether a reply is correct, wrong or an abstention. docs/scoring.md gives the rules.

Any change to a rule, here or in the `answer_*` modules, needs a new `SCORING_VERSION`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from memlab.eval.answer_dates import WEEKDAYS
from memlab.eval.answer_stance import affirmed, claim, has_negation, polarity, stated_polarity
from memlab.eval.answer_terms import Amount, Terms, find_terms, is_chinese, normalise, spells, squeezed

SCORING_VERSION = "1"
ABSTENTION = "I don't know."

Outcome = Literal["correct", "wrong", "abstained"]

# A reply may hold this many content words that are in neither the question nor the gold answer, plus two
# for each word of the gold answer. More is a dump of context.
_SPARE_WORDS = 14
_ASKS_AMOUNT = re.compile(r"\bhow (?:many|much|long|old|far|often)\b|\bwhat time\b|多少|多久|多大|多长|几")
_ASKS_DATE = re.compile(r"^when\b|\b(?:what|which) (?:date|day|month|year)\b|什么时候|哪1?[天年]|几[月号]")
_ALTERNATIVE = re.compile(r"\bor\b(?! so\b)|或者?|还是|要么|[a-z]{3} ?/ ?[a-z]{3}")
_HEDGE = re.compile(r"\b(?:maybe|perhaps|possibly|could be|might be)\b|可能|也许")
_LIST_BREAK = re.compile(r",(?! ?\d{4})|[、;\n/]|\b(?:or|and)\b|或者?|还是|要么|和")
_SPEAKER = re.compile(r"(?:^|[\n.!?。\])]) ?[^\W\d]{1,20}(?: \([^()]{1,30}\))?:(?!//)")


@dataclass(frozen=True, slots=True)
class Score:
    outcome: Outcome
    f1: float


def score(reply: str, answers: Sequence[str], question: str) -> Score:
    """Score `reply` against the best of the gold `answers`; none marks an unanswerable question."""
    question = normalise(question)
    claimed = claim(normalise(reply), question)
    if not claimed:
        return Score("abstained", 0.0)
    golds = [normalise(answer) for answer in answers]
    correct = any(_is_correct(claimed, form, question) for gold in golds for form in _forms(gold))
    return Score("correct" if correct else "wrong", max((_f1(claimed, gold) for gold in golds), default=0.0))


def _forms(gold: str) -> set[str]:
    """A gold answer, and the same without its asides: "York (in England); she moved there in May"."""
    bare = re.sub(r"\([^()]*\)", " ", gold)
    forms = {gold, bare, bare.partition(";")[0], *re.findall(r"\(or ([^()]*)\)", gold)}
    if "also acceptable" in bare:
        forms.update(bare.replace("also acceptable", "").split(". "))
    return {form.strip() for form in forms if form.strip()}


def _is_correct(reply: str, gold: str, question: str) -> bool:
    asked, expected = find_terms(question), find_terms(gold)
    extra = find_terms(reply).without(asked).without(expected)
    if extra.size > _SPARE_WORDS + 2 * expected.size or len(_SPEAKER.findall(reply)) > 1 + gold.count(":"):
        return False
    if (wanted := stated_polarity(gold)) is not None:
        return polarity(reply, question) is wanted
    if not expected.all():
        return spells(reply, squeezed(gold)) if squeezed(gold) else reply == gold
    if has_negation(gold) and not has_negation(reply):
        return False
    if not has_negation(gold):
        reply = affirmed(reply, question)
    needed = expected.without(asked)
    if not needed.all():
        # The question offered the answer as a choice, so a reply that repeats all of it chose nothing.
        if _ALTERNATIVE.search(reply) or asked.all() <= find_terms(reply).all() != expected.all():
            return False
        needed = expected
    return _covers(reply, gold, needed, question) and not _lists_guesses(reply, gold, needed, asked)


def _covers(reply: str, gold: str, needed: Terms, question: str) -> bool:
    """Every date, amount and identifier must be met, and most of the words."""
    if not needed.dates and len(squeezed(gold)) > 3 and spells(reply, squeezed(gold)):
        return True
    given = find_terms(reply)
    # Among other words, "one" is as often a pronoun as a number.
    counts = bool(_ASKS_AMOUNT.search(question)) or not needed.words
    amounts = {amount for amount in needed.amounts if counts or amount != Amount(1)}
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
    if needed.size >= 4:
        return share >= 0.5
    # Chinese names that differ in their last character still share three of five terms.
    return share > (0.6 if any(map(is_chinese, words)) else 0.5)


def _has_amount(given: Terms, amount: Amount) -> bool:
    years = [Amount(period.first.year) for period in given.dates if period.has_year]
    return any(candidate.meets(amount) for candidate in [*given.amounts, *years])


def _lists_guesses(reply: str, gold: str, needed: Terms, asked: Terms) -> bool:
    """Whether the reply offers rivals to the right answer: one after "or", or several in a bare list."""
    expected = find_terms(gold)
    for sentence in re.split(r"[.!](?= )|。", reply):
        items = [find_terms(item).without(asked) for item in _LIST_BREAK.split(sentence)]
        rivals = [item for item in items if item.all() and not _touches(item, expected)]
        if not any(_touches(item, needed) for item in items):
            continue
        unsure = _ALTERNATIVE.search(sentence) or len(_HEDGE.findall(sentence)) > 1
        if rivals and unsure and not _ALTERNATIVE.search(gold):
            return True
        if sum(rival.size <= 2 for rival in rivals) > len(_LIST_BREAK.split(gold)):
            return True
    dates = find_terms(reply).without(asked).dates
    right = sum(any(period.meets(day) for day in needed.dates) for period in dates)
    return len(dates) > 2 * right > 0


def _touches(item: Terms, gold: Terms) -> bool:
    return bool(
        item.words & gold.words
        or item.codes & gold.codes
        or any(_has_amount(item, amount) for amount in gold.amounts)
        or any(period.meets(day) for period in item.dates for day in gold.dates)
    )


def _f1(reply: str, gold: str) -> float:
    """F1 over distinct terms, or over plain words where the gold answer has no terms, as "yes" has none."""
    given: frozenset[object] = find_terms(reply).all()
    expected: frozenset[object] = find_terms(gold).all()
    if not expected:
        given, expected = (frozenset(re.findall(r"\w+", text)) for text in (reply, gold))
    return 2 * len(given & expected) / (len(given) + len(expected) or 1)
