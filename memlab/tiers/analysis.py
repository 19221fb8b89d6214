"""What is derived from a turn when it is written: passages, entities and claims."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, time

import numpy as np

from memlab.config import Config
from memlab.language import cues
from memlab.language.dates import find_dates
from memlab.language.entities import find_entities
from memlab.language.passages import Span, passages
from memlab.language.statements import find_statements
from memlab.language.terms import terms
from memlab.models.embedders import Embedder, Embedding
from memlab.records import Claim, FactKind, Statement, Turn
from memlab.storage.store import Entry, Passage

# A line of a context, up to the blank line that ends its block: pasted back, it is not the user speaking.
_RECALLED = re.compile(r"^\[\d{1,2} [A-Z][a-z]+ \d{4}[^\]\n]{0,80}\] (?:.+\n?)*+", re.MULTILINE)


def analyse(turns: Sequence[Turn], embedder: Embedder, config: Config) -> list[Entry]:
    spans = [passages(turn.text, config.passage_characters) for turn in turns]
    texts = [turn.text[start:stop] for turn, parts in zip(turns, spans, strict=True) for start, stop in parts]
    embeddings = iter(embedder.embed_passages(texts))
    entries = []
    for turn, parts in zip(turns, spans, strict=True):
        statements = find_statements(own_words(turn))
        topics = _topics(turn.text, parts, statements)
        indexed = [_passage(turn, span, next(embeddings), topics[i]) for i, span in enumerate(parts)]
        entries.append(Entry(turn, indexed, find_entities(turn.text), [claim(s, turn) for s in statements]))
    return entries


def own_words(turn: Turn) -> str:
    """The part of a turn that facts may come from."""
    return _RECALLED.sub("", turn.text) if turn.role == "user" else ""


def claim(statement: Statement, turn: Turn) -> Claim:
    """A statement holds from the end of the past date that it names, or else from when it was said.

    A date that is its value, such as a birthday or a deadline, does not say since when it holds.
    """
    text, days = statement.text, []
    for mention in find_dates(text, turn.time):
        is_value = not set(terms(statement.value)).isdisjoint(terms(text[mention.start : mention.end]))
        if mention.last < turn.time.date() and not is_value:
            days.append(mention.last)
    if not days:
        return Claim(statement, turn.time)
    return Claim(statement, datetime.combine(max(days), time(23, 59, 59), turn.time.tzinfo))


def note(text: str, kind: FactKind, confidence: float) -> Statement:
    """A statement on a matter of its own: with no rule to say what it is about, it replaces nothing."""
    return Statement(text, kind, f"note:{' '.join(text.casefold().split())}", "yes", confidence)


def _topics(text: str, parts: Sequence[Span], statements: Sequence[Statement]) -> list[list[str]]:
    """For each passage, the terms by which the facts that begin in it are asked for."""
    topics: list[list[str]] = [[] for _ in parts]
    start = 0
    for statement in statements:
        if asked_by := cues.matter_terms(statement.matter):
            # They come in order, but for a matter that is restated, so each search goes on from the last.
            found = text.find(statement.text, start)
            start = (
                found if found >= 0 else max(0, text.rfind(statement.text, 0, start + len(statement.text)))
            )
            topics[max(0, bisect_right(parts, start, key=lambda span: span[0]) - 1)] += asked_by
    return topics


def _passage(turn: Turn, span: Span, embedding: Embedding, topics: list[str]) -> Passage:
    text = turn.text[slice(*span)]
    dates = find_dates(text, turn.time)
    own = terms(text)
    implied = [term for term in dict.fromkeys(cues.kind_terms(text) + topics) if term not in own]
    return Passage(
        *span,
        first_day=dates[0].first.toordinal() if dates else 0,
        last_day=dates[0].last.toordinal() if dates else 0,
        asks=cues.question_share(text),
        personal=cues.self_reference(text),
        terms=" ".join(own + implied),
        vector=embedding.vector.astype(np.float16).tobytes(),
        codes=embedding.codes.tobytes(),
    )
