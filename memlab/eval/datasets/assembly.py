"""What every loader's conversations go through: times, unique question ids and splits."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from memlab.errors import InputError
from memlab.eval.datasets.dataset import EPOCH, Conversation, Dataset, checksum, text_hash
from memlab.language.terms import is_chinese

# With fewer conversations than this, a split by conversation would leave one side with next to nothing.
_CONVERSATIONS_TO_SPLIT = 3
_TEXTS_TO_TELL_LANGUAGE = 200


def language_of(*texts: str) -> str:
    return "zh" if is_chinese(" ".join(texts[:_TEXTS_TO_TELL_LANGUAGE])) else "en"


def distinct_texts(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))


def assemble(name: str, conversations: Iterable[Conversation], notes: Iterable[str] = ()) -> Dataset:
    timed = [_timed(conversation) for conversation in conversations if conversation.questions]
    if not timed:
        raise InputError(f"{name} holds no questions; `memlab label` drafts some from chats")
    check_unique(name, "conversation", (conversation.id for conversation in timed))
    ready = tuple(_with_splits(_with_unique_question_ids(timed)))
    return Dataset(name, checksum(ready), ready, _drafting_credit(ready), tuple(notes))


def _drafting_credit(conversations: Iterable[Conversation]) -> str:
    authors = [question.drafted_by for conversation in conversations for question in conversation.questions]
    if not (drafted := list(filter(None, authors))):
        return ""
    return (
        f"{len(drafted)} of {len(authors)} questions are model-labelled, by {', '.join(sorted(set(drafted)))}"
    )


def check_unique(where: str, kind: str, ids: Iterable[str]) -> None:
    if repeated := [id for id, count in Counter(ids).items() if count > 1]:
        raise InputError(f"{where}: {kind} id {repeated[0]!r} is used more than once")


def _timed(conversation: Conversation) -> Conversation:
    """A turn without a time takes that of the turn before it, which keeps the order."""
    at = next((turn.at for turn in conversation.turns if turn.at), EPOCH)
    turns = []
    for turn in conversation.turns:
        at = turn.at or at
        turns.append(turn if turn.at else replace(turn, at=at))
    return replace(conversation, turns=tuple(turns))


def _with_unique_question_ids(conversations: list[Conversation]) -> list[Conversation]:
    """Runs are paired by question id, so a "q1" in every conversation becomes "c1/q1", "c2/q1"."""
    ids = [question.id for conversation in conversations for question in conversation.questions]
    if len(set(ids)) == len(ids):
        return conversations
    return [
        replace(c, questions=tuple(replace(q, id=f"{c.id}/{q.id}") for q in c.questions))
        for c in conversations
    ]


def _with_splits(conversations: list[Conversation]) -> list[Conversation]:
    unmarked = [c for c in conversations if not any(map(c.split_of, c.questions))]
    if len(conversations) >= _CONVERSATIONS_TO_SPLIT:
        splits = _halves(c.id for c in unmarked)
        conversations = [replace(c, split=splits.get(c.id, c.split)) for c in conversations]
    splits = _halves(q.id for c in conversations for q in c.questions if not c.split_of(q))
    return [
        replace(c, questions=tuple(replace(q, split=splits.get(q.id, q.split)) for q in c.questions))
        for c in conversations
    ]


def _halves(ids: Iterable[str]) -> dict[str, str]:
    return {id: ("dev", "test")[place % 2] for place, id in enumerate(sorted(ids, key=text_hash))}
