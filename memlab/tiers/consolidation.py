"""Closes runs of turns into episodes, each with a summary quoted from its own sentences."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from memlab.config import Config
from memlab.language.cues import question_share
from memlab.language.entities import find_entities
from memlab.language.lasting import asks_to_remember
from memlab.language.passages import sentences
from memlab.language.terms import HAN, count_chinese, terms
from memlab.language.tokens import estimate_tokens
from memlab.records import Episode, Turn
from memlab.storage.rows import ScopeReader, ScopeWriter

_WORD = re.compile(f"[^\\W_{HAN}]+")


def consolidate(writer: ScopeWriter, session: str, config: Config, *, ended: bool) -> None:
    """Write an episode wherever a trigger fires among the session's open turns, and last if it ended."""
    run: list[Turn] = []
    tokens = 0
    pending = writer.unconsolidated(session)
    for turn in pending:
        run.append(turn)
        tokens += estimate_tokens(turn.text) if config.consolidate_tokens else 0
        full = 0 < 2 * config.consolidate_rounds <= len(run) or 0 < config.consolidate_tokens <= tokens
        if full or _is_trigger(writer, turn, config) or (ended and turn is pending[-1]):
            writer.put_episode(summarise(writer, run, config))
            run, tokens = [], 0


def _is_trigger(reader: ScopeReader, turn: Turn, config: Config) -> bool:
    stated = reader.statements_of(turn.id) if config.consolidate_on else ()
    return any(
        ("remember" in config.consolidate_on and asks_to_remember(text))
        or ("decision" in config.consolidate_on and kind == "decision")
        for text, kind, _ in stated
    )


def summarise(reader: ScopeReader, turns: Sequence[Turn], config: Config) -> Episode:
    """Quote the sentences that share most with the rest, the user's own statements first."""
    # A long turn states its point first, and reading only its opening keeps it from drowning out the rest.
    openings = [(turn, turn.text[: config.passage_characters]) for turn in turns]
    said = [(turn, text[start:stop]) for turn, text in openings for start, stop in sentences(text)]
    term_sets = [dict.fromkeys(terms(sentence)) for _, sentence in said]
    spread = Counter(term for sentence in term_sets for term in sentence)

    def centrality(index: int) -> tuple[bool, float]:
        turn, sentence = said[index]
        shared = sum(math.log1p(spread[term]) for term in term_sets[index])
        return turn.role == "user" and not question_share(sentence), shared / math.sqrt(len(sentence))

    quotes: dict[int, str] = {}
    room = config.summary_characters
    for index in sorted(range(len(said)), key=centrality, reverse=True):
        quote = f"{said[index][0].who}: {said[index][1]}"
        if not quotes or (len(quote) <= room and len(term_sets[index]) > 2):
            quotes[index] = quote[:room]
            room -= len(quote) + 1
    entities = Counter(entity for _, text in openings for entity in find_entities(text))
    common = (term for term, _ in spread.most_common() if len(term) + count_chinese(term) > 3)
    tags = (
        _as_written(term, next(s for (_, s), held in zip(said, term_sets, strict=True) if term in held))
        for term in islice(common, config.episode_labels)
    )
    stated = [
        statement for turn in turns if turn.role == "user" for statement in reader.statements_of(turn.id)
    ]
    return Episode(
        session=turns[0].session,
        turn_ids=[turn.id for turn in turns],
        summary=" ".join(quotes[index] for index in sorted(quotes)),
        source_ids=list(dict.fromkeys(said[index][0].id for index in sorted(quotes))),
        entities=[entity for entity, _ in entities.most_common(config.episode_labels)],
        tags=list(dict.fromkeys(tags)),
        decisions=[text for text, kind, _ in stated if kind == "decision"],
        todos=[text for text, kind, value in stated if (kind, value) == ("todo", "open")],
    )


def _as_written(term: str, sentence: str) -> str:
    """The word behind a stem. Identifiers and Chinese terms are not stemmed, and stand for themselves."""
    return next((word.casefold() for word in _WORD.findall(sentence) if term in terms(word)), term)
