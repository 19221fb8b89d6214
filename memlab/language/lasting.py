"""Finds the lasting statements that a writer makes in their own words."""

from collections.abc import Mapping
from typing import cast

import numpy as np

from memlab.language.detector import LABELS, Detector, shipped_detector
from memlab.language.matters import note, sure_matters, task
from memlab.language.passages import Span
from memlab.language.pasting import doubtful_spans, own_parts, own_sentences
from memlab.language.patterns import Lazy, fold
from memlab.language.terms import count_chinese
from memlab.records import FactKind, Statement

__all__ = [
    "PROFILE_KINDS",
    "THRESHOLD",
    "asks_to_remember",
    "find_statements",
    "note_matter",
    "own_sentences",
]

THRESHOLD = 0.6
PROFILE_KINDS = ("instruction", "safety", "identity")
_ASKED_FOR = 0.95  # The confidence in what the writer asks to have remembered.
_PLAINLY_WORDED = 0.85  # The confidence in a sure matter, unless the detector all but rules it out.
_RULED_OUT = 0.1
# The probability that earns a profile kind its place in every context. A missed allergy costs the most.
_ENOUGH_FOR_PROFILE = {"safety": 0.4, "instruction": 0.5, "identity": 0.5}
_LONGEST_SENTENCE = 600  # Longer than people type about themselves.

_REMEMBER = Lazy(
    r"(?:^|[.!?,;:\n] ?|\b(?:please|pls|and|also|just|oh|ok|so|btw|(?:can|could|will|would) you|you to) )"
    r"(?:(?:remember|don'?t forget|do not forget)(?! (?:when|how|what|where|who|me|the time)\b|[?,])"
    r"|(?:keep|bear) in mind|make a note|for future reference|memori[sz]e this)\b"
    r"|(?<![没不我能会他她难好么何])(?:记住(?![了吗的])|记一下|记下来)|别忘了|不要忘[记了]|(?:请|^)记得(?!.*[吗?？])"
)
_BARE = Lazy(
    r"(?:\b(?:this|that|it|please|for me|the following|ok)\b|这[个点些条]|[请你要帮我一定哦啊]|[^\w一-鿿])*"
)
_DO_YOU_REMEMBER = Lazy(r"(?:^|[.!?] )remember\b[^.!?]{0,200}\?")
# It has all the words of the statement that it asks about: "Do I live in York?"
_ASKS_IF_TRUE = Lazy(
    r"(?:do|does|am|is|are|was|have|has) (?:i|we|my|our) [^,;]*\?|我[^，, ]{1,10}(?:吗[?？]?|[?？])"
)
_PAST = Lazy(r"(?<!'m )(?<!am )(?<!get )(?<!got )(?<!not )\bused to\b|以前|曾经|从前")
_ENDED = Lazy(r"\b(?:no longer|any ?more|stopped|quit|g[ia]ven? up)\b|不再|不.*了")
_PRESENT = Lazy(r"\b(?:but|now|lately|these days|any ?more|still)\b|现在|如今|但|后来|最近|还是")


def asks_to_remember(text: str) -> bool:
    """Whether the writer asks for something to be kept: "remember that ...", "记住..."."""
    return any(_asks_to_remember(text[start:end]) for (start, _), end in own_parts(text))


def note_matter(sentence: str) -> str:
    """The matter of a sentence that competes only with its own repetition or denial."""
    return note(sentence)[0]


def find_statements(
    text: str, vectors: Mapping[Span, np.ndarray] | None = None, detector: Detector | None = None
) -> list[Statement]:
    """What the writer of `text` says that is worth keeping, each with the sentence that says it.

    `vectors` holds the default embedder's unit vector for each sentence, by its span in `text`.
    """
    detector = detector or shipped_detector()
    parts = own_parts(text)
    written = [text[start:end].rstrip() for (start, _), end in parts]
    asked_for = _asked_for(written)
    doubtful = doubtful_spans(text) if len(parts) > 1 else []
    found: list[Statement] = []
    for place, ((span, end), sentence) in enumerate(zip(parts, written, strict=True)):
        is_asked_for = asked_for.get(place)
        if is_asked_for or (is_asked_for is None and len(sentence) <= _LONGEST_SENTENCE):
            # The vector of a sentence that runs on into a paste is no longer that of the writer's words.
            vector = vectors.get(span) if vectors and end == span[1] else None
            stated = _statements(sentence, vector, detector, bool(is_asked_for))
            if not is_asked_for and any(start <= span[0] < stop for start, stop in doubtful):
                stated = [statement for statement in stated if _only_adds(statement)]
            found += stated
    return found


def _only_adds(statement: Statement) -> bool:
    """Whether it is harmless if it is another's: it neither renames the writer nor ends a fact."""
    is_ending = statement.value == "no" and (
        statement.matter.startswith("allergy:") or _ENDED.re.search(fold(statement.text))
    )
    return not (is_ending or statement.kind == "identity" or statement.matter.startswith("detail:"))


def _asked_for(written: list[str]) -> dict[int, bool]:
    """True at each sentence that is to be remembered, and False at a bare "Remember this." beside one."""
    places = {}
    for place, sentence in enumerate(written):
        if _asks_to_remember(sentence):
            request = _REMEMBER.re.sub("", fold(sentence))
            places[place] = len(written) == 1 or not _BARE.re.fullmatch(request)
            if not places[place]:
                points_back = place == len(written) - 1 or (place > 0 and "that" in request)
                places.setdefault(place - 1 if points_back else place + 1, True)
    return places


def _asks_to_remember(sentence: str) -> bool:
    folded = fold(sentence)
    return bool(_REMEMBER.re.search(folded)) and not _DO_YOU_REMEMBER.re.search(folded)


def _statements(
    sentence: str, vector: np.ndarray | None, detector: Detector, is_asked_for: bool
) -> list[Statement]:
    folded = fold(sentence)
    if _ASKS_IF_TRUE.re.fullmatch(folded) and not is_asked_for:
        return []
    label, confidence = _judge(sentence, vector, detector)
    if is_asked_for:
        label = "fact" if confidence < THRESHOLD or label == "done" else label
        confidence = max(confidence, _ASKED_FOR)
    if confidence < _RULED_OUT:
        return []
    matters, rest = sure_matters(sentence)
    sure = max(confidence, _PLAINLY_WORDED)
    found = [Statement(sentence, kind, name, value, sure) for name, value, kind in matters]
    # The other clauses get a statement of their own, which outlives these matters. Beside an allergy they
    # always do, since they may go on with its list: "I'm allergic to nuts, eggs and soy".
    if matters and not (rest and any(matter.kind == "safety" for matter in matters)):
        label, confidence = _judge(rest, None, detector) if rest else (label, 0.0)
    if confidence < THRESHOLD:
        return found
    matter, value = note(sentence)
    if label in ("todo", "done"):
        label, matter, value = "todo", task(sentence), "open" if label == "todo" else "done"
    is_past = bool(_PAST.re.search(folded)) and not _PRESENT.re.search(folded)
    return [*found, Statement(sentence, cast(FactKind, label), matter, value, confidence, is_past)]


def _judge(sentence: str, vector: np.ndarray | None, detector: Detector) -> tuple[str, float]:
    """The likeliest label other than "none", and the probability that the sentence is a statement at all."""
    # The default embedder cannot read most Chinese.
    probabilities = detector.probabilities(sentence, None if count_chinese(sentence) else vector)
    by_label = dict(zip(LABELS, probabilities, strict=True))
    confidence = 1 - by_label.pop("none")
    for kind, enough in _ENOUGH_FOR_PROFILE.items():
        if by_label.pop(kind) >= enough * confidence:
            return kind, confidence
    return max(by_label, key=by_label.__getitem__), confidence
