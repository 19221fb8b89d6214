"""What is derived from a turn when it is written: passages, embeddings, entities and claims."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time

import numpy as np

from memlab.config import Config
from memlab.language import cues
from memlab.language.dates import find_dates
from memlab.language.entities import find_entities
from memlab.language.lasting import find_statements, note_matter
from memlab.language.passages import Span, passages, sentences
from memlab.language.terms import terms
from memlab.models.embedders import DEFAULT_EMBEDDER_NAME, Embedder, Embedding, TransformerEmbedder
from memlab.models.encoders import OnnxEncoder
from memlab.models.token_table import token_table
from memlab.records import PROFILE_KINDS, Claim, FactKind, Statement, Turn
from memlab.retrieval.rendering import pasted_context
from memlab.storage.rows import Entry, Passage

_LONG_AGO_DAYS = 62
_ENTITY_CHARACTERS = 20_000  # Beyond this a turn is a document, whose names are not the conversation's.


def analyse(turns: Sequence[Turn], embedder: Embedder, config: Config) -> list[Entry]:
    if isinstance(embedder, TransformerEmbedder) and isinstance(embedder.encoder, OnnxEncoder):
        # It reads one text at a time, so each thread may as well take a turn through all the steps.
        return embedder.encoder.side_by_side(lambda turn: _analyse([turn], embedder, config)[0], turns)
    return _analyse(turns, embedder, config)


def _analyse(turns: Sequence[Turn], embedder: Embedder, config: Config) -> list[Entry]:
    is_default = embedder.name == DEFAULT_EMBEDDER_NAME
    spans = [_spans(turn.text, config) for turn in turns]
    read: list[str] = []
    skimmed: list[str] = []
    counts = [
        _read_count(turn, parts, config) if is_default else len(parts)
        for turn, parts in zip(turns, spans, strict=True)
    ]
    for turn, parts, count in zip(turns, spans, counts, strict=True):
        read += [turn.text[start:stop] for start, stop in parts[:count]]
        skimmed += [turn.text[start:stop] for start, stop in parts[count:]]
    by_model = iter(embedder.embed_passages(read))
    by_table = iter(token_table().embed_passages(skimmed) if skimmed else ())
    entries = []
    for turn, parts, count in zip(turns, spans, counts, strict=True):
        embeddings = [next(by_model if index < count else by_table) for index in range(len(parts))]
        claims = []
        if turn.role == "user":
            vectors = _sentence_vectors(turn.text, parts, embeddings) if is_default else None
            claims = [claim(statement, turn) for statement in find_statements(turn.text, vectors)]
        indexed = [_passage(turn, *part) for part in zip(parts, embeddings, strict=True)]
        entries.append(Entry(turn, indexed, find_entities(turn.text[:_ENTITY_CHARACTERS]), claims))
    return entries


def _spans(text: str, config: Config) -> list[Span]:
    """A context that was pasted back is left out: it would give old words a new date."""
    if not (pasted := pasted_context(text)):
        return passages(text, config.passage_characters)
    around = [
        (start, stop) for start, stop in ((0, pasted[0]), (pasted[1], len(text))) if text[start:stop].strip()
    ]
    return [
        (start + first, start + last)
        for start, stop in around
        for first, last in passages(text[start:stop], config.passage_characters)
    ] or [(0, 0)]


def _read_count(turn: Turn, spans: Sequence[Span], config: Config) -> int:
    """How many of a turn's passages the transformer reads. The token table serves as well for the rest."""
    if not config.read_passages or len(spans) == 1:
        return len(spans)
    return config.read_passages if turn.role == "user" else 0


def _sentence_vectors(
    text: str, spans: Sequence[Span], embeddings: Sequence[Embedding]
) -> dict[Span, np.ndarray]:
    return {
        (start + first, start + last): vector
        for (start, stop), embedding in zip(spans, embeddings, strict=True)
        if embedding.sentences is not None
        for (first, last), vector in zip(sentences(text[start:stop]), embedding.sentences, strict=True)
    }


def claim(statement: Statement, turn: Turn) -> Claim:
    """A statement holds from when it was said, or from the end of a date long ago that it names.

    "I moved last week" is news, whatever was said yesterday, but "I moved in 2009" is history.
    A date that is its value, such as a birthday or a deadline, does not say since when it holds.
    """
    text, days = statement.text, []
    for mention in find_dates(text, turn.time):
        is_value = not set(terms(statement.value)).isdisjoint(terms(text[mention.start : mention.end]))
        is_long_ago = mention.certain and (turn.time.date() - mention.last).days > _LONG_AGO_DAYS
        if is_long_ago and not is_value and statement.kind != "todo":
            days.append(mention.last)
    if (statement.kind, statement.value) == ("todo", "done"):
        statement = replace(statement, ends=statement.matter.partition(":")[2])
    holds_from = datetime.combine(max(days), time(23, 59, 59), turn.time.tzinfo) if days else turn.time
    return Claim(statement, holds_from, standing=statement.kind in PROFILE_KINDS)


def note(text: str, kind: FactKind, confidence: float) -> Statement:
    """A statement on a matter of its own: with no rule to say what it is about, it replaces nothing."""
    return Statement(text, kind, note_matter(text), "open" if kind == "todo" else "yes", confidence)


def _passage(turn: Turn, span: Span, embedding: Embedding) -> Passage:
    text = turn.text[slice(*span)]
    dates = find_dates(text, turn.time)
    return Passage(
        *span,
        first_day=dates[0].first.toordinal() if dates else 0,
        last_day=dates[0].last.toordinal() if dates else 0,
        asks=cues.question_share(text),
        personal=cues.self_reference(text),
        terms=" ".join(cues.indexed_terms(text)),
        vector=embedding.vector.astype(np.float16).tobytes(),
        codes=embedding.codes.tobytes(),
    )
