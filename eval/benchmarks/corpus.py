"""Many distinct chat turns, and questions that none of them contains, cut from LongMemEval's sessions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import groupby, islice

import memlab
from memlab.eval.datasets.dataset import Conversation
from memlab.language.passages import passages, sentences
from memlab.records import Turn

_HELD_OUT = 25  # Every 25th session gives questions, and no turns.
_SHORT_REPLY, _LONG_REPLY = 200, 2000
_TURNS_PER_REPLY = 6
_SHORTEST = 20
_ROUNDS_PER_CHAT = 10
_START = datetime(2023, 1, 1, 9, tzinfo=UTC)


@cache
def _sessions() -> list[list[Turn]]:
    """The distinct ones, since LongMemEval's histories share many."""
    histories = memlab.load_dataset("longmemeval").conversations
    sessions = (list(turns) for one in histories for _, turns in groupby(one.turns, lambda t: t.session))
    return list({tuple(turn.text for turn in session): session for session in sessions}.values())


def _pieces(message: Turn) -> list[str]:
    """A user's sentences, or the start of a reply in runs of sentences."""
    is_user = message.role == "user"
    spans = sentences(message.text) if is_user else passages(message.text, _SHORT_REPLY)[:_TURNS_PER_REPLY]
    return [message.text[start:stop] for start, stop in spans if stop - start >= _SHORTEST]


@cache
def questions() -> list[str]:
    said = (message for session in _sessions()[::_HELD_OUT] for message in session if message.role == "user")
    return list(dict.fromkeys(text for message in said for text in _pieces(message) if text.endswith("?")))


def _turn(chat: int, place: int, role: str, text: str) -> Turn:
    at = _START + timedelta(hours=8 * chat, seconds=30 * place)
    return Turn(f"s{chat}:{place}", text, role, None, f"s{chat}", at)


def _short_turns() -> Iterator[Turn]:
    seen = set(questions())
    for number, session in enumerate(_sessions()):
        pieces = ((message.role, text) for message in session for text in _pieces(message))
        for place, (role, text) in enumerate(pieces if number % _HELD_OUT else ()):
            if text not in seen:
                seen.add(text)
                yield _turn(number, place, role, text)


def _long_turns() -> Iterator[Turn]:
    messages = [message for session in _sessions() for message in session if message.text.strip()]
    said = "\n\n".join(message.text for message in messages if message.role == "assistant")
    replies = (said[start : start + _LONG_REPLY] for start in range(0, len(said), _LONG_REPLY))
    prompts = (message.text for message in messages if message.role == "user")
    for number, (prompt, reply) in enumerate(zip(prompts, replies, strict=False)):
        chat, exchange = divmod(number, _ROUNDS_PER_CHAT)
        yield _turn(chat, 2 * exchange, "user", prompt)
        yield _turn(chat, 2 * exchange + 1, "assistant", reply)


def _first(count: int, turns: Iterable[Turn]) -> list[Turn]:
    if len(found := list(islice(turns, count))) < count:
        raise ValueError(f"this copy of LongMemEval gives {len(found):,} such turns, not {count:,}")
    return found


def short_turns(count: int) -> list[Turn]:
    """Turns of a sentence or two. A longer list starts with any shorter one."""
    return _first(count, _short_turns())


def long_turns(count: int) -> list[Turn]:
    """Users' whole messages, each with a reply of 2,000 characters. No stretch of a reply is used twice."""
    return _first(count, _long_turns())


def opening(conversation: Conversation, count: int) -> Conversation:
    """The first turns, with the questions that come after them and have all of their evidence in them."""
    turns = conversation.turns[:count]
    ids = {turn.id for turn in turns}
    later = (q for q in conversation.questions if q.before not in ids and ids.issuperset(q.evidence))
    return replace(conversation, turns=turns, questions=tuple(replace(q, before=None) for q in later))
