"""Many distinct chat turns, and questions that none of them contains, cut from LongMemEval's sessions."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import groupby, islice
from pathlib import Path

import memlab
from memlab.language.passages import passages, sentences
from memlab.models.embedders import load_embedder
from memlab.models.embedding_cache import CachedEmbedder
from memlab.records import Turn

HELD_OUT = 25  # Every 25th session gives questions, and no turns.
REPLY_CHARACTERS = 200
TURNS_PER_REPLY = 6
SHORTEST = 20
_START = datetime(2023, 1, 1, 9, tzinfo=UTC)


@cache
def _source() -> tuple[list[list[Turn]], list[str]]:
    """The distinct sessions, which LongMemEval's histories partly share, and the set's own questions."""
    data = memlab.load_dataset("longmemeval")
    groups = (groupby(one.turns, lambda turn: turn.session) for one in data.conversations)
    sessions = (list(session) for group in groups for _, session in group)
    distinct = {tuple(turn.text for turn in session): session for session in sessions}
    return list(distinct.values()), [question.text for question in data.questions]


def _pieces(message: Turn) -> list[str]:
    """A user's sentences, or the start of a reply in runs of sentences."""
    is_user = message.role == "user"
    spans = sentences(message.text) if is_user else passages(message.text, REPLY_CHARACTERS)[:TURNS_PER_REPLY]
    return [message.text[start:stop] for start, stop in spans if stop - start >= SHORTEST]


def _held_out() -> list[str]:
    sessions, asked = _source()
    said = (message for session in sessions[::HELD_OUT] for message in session if message.role == "user")
    return list(dict.fromkeys([*asked, *(text for m in said for text in _pieces(m) if text.endswith("?"))]))


def _turns() -> Iterator[Turn]:
    seen = set(_held_out())
    for number, session in enumerate(_source()[0]):
        pieces = ((message.role, text) for message in session for text in _pieces(message))
        for place, (role, text) in enumerate(pieces if number % HELD_OUT else ()):
            if text not in seen:
                seen.add(text)
                at = _START + timedelta(hours=8 * number, seconds=30 * place)
                yield Turn(f"s{number}:{place}", text, role, None, f"s{number}", at)


def turns(count: int) -> list[Turn]:
    """A longer list starts with any shorter one."""
    if len(found := list(islice(_turns(), count))) < count:
        raise ValueError(f"this copy of LongMemEval gives {len(found):,} turns, not {count:,}")
    return found


def questions(count: int) -> list[str]:
    return _held_out()[:count]


def cached_embedder() -> CachedEmbedder:
    """For setting a benchmark up. Nothing that is timed may use it."""
    return CachedEmbedder(load_embedder(memlab.Config()))


def build(path: Path, history: Sequence[Turn]) -> None:
    """A memory as an earlier process would have left it: consolidated, and searched at least once."""
    with memlab.Memory(path, embedder=cached_embedder()) as memory:
        for start in range(0, len(history), 5000):
            memory.add_many(history[start : start + 5000])
        memory.end_session(None)
        memory.search(history[0].text)
