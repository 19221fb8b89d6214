"""memlab's own data set format: one conversation, with its turns and questions, per JSON line."""

from collections.abc import Iterable
from typing import Any

from memlab.errors import InputError
from memlab.eval.datasets.assembly import assemble, check_unique, language_of
from memlab.eval.datasets.dataset import Conversation, Dataset, Question
from memlab.records import Turn
from memlab.io.messages import role_and_speaker
from memlab.io.tables import cell_text, keyword
from memlab.io.times import TimeReader

Fields = dict[str, Any]


def read_native(name: str, records: Iterable[tuple[str, Any]], times: TimeReader) -> Dataset:
    """`records` pairs each conversation with words that say where it is."""
    checked = [
        (where, _fields(where, item))
        for where, record in records
        for item in (record if isinstance(record, list) else [record])
    ]
    times = times.learn(
        item.get(key)
        for where, fields in checked
        for part, key in (("turns", "at"), ("questions", "asked_at"))
        for item in _list(where, fields, part)
        if isinstance(item, dict)
    )
    return assemble(name, (_conversation(f"c{n}", *record, times) for n, record in enumerate(checked, 1)))


def _conversation(default_id: str, where: str, fields: Fields, times: TimeReader) -> Conversation:
    id = _text(where, fields, "id") or default_id
    turns = tuple(
        _turn(f"t{n}", f"{where}, turn {n}", item, times)
        for n, item in enumerate(_list(where, fields, "turns"), 1)
    )
    check_unique(where, "turn", (turn.id for turn in turns))
    known = {turn.id for turn in turns}
    questions = tuple(
        _question(f"{id}-q{n}", f"{where}, question {n}", item, known, times)
        for n, item in enumerate(_list(where, fields, "questions"), 1)
    )
    check_unique(where, "question", (question.id for question in questions))
    language = _text(where, fields, "language") or language_of(*(turn.text for turn in turns))
    return Conversation(id, keyword(_text(where, fields, "split")) or None, turns, questions, language)


def _turn(default_id: str, where: str, record: Any, times: TimeReader) -> Turn:
    fields = _fields(where, record)
    role, speaker = role_and_speaker(_text(where, fields, "role"), _text(where, fields, "speaker"))
    return Turn(
        id=_text(where, fields, "id") or default_id,
        text=_body(where, fields),
        role=role,
        speaker=speaker,
        session=_text(where, fields, "session") or "default",
        at=times.read(fields.get("at"), where),
    )


def _question(default_id: str, where: str, record: Any, turn_ids: set[str], times: TimeReader) -> Question:
    fields = _fields(where, record)
    if "answers" not in fields:
        raise InputError(f'{where} has no "answers"; an empty list marks an unanswerable question')
    evidence = _texts(where, fields, "evidence")
    if unknown := [id for id in evidence if id not in turn_ids]:
        raise InputError(f"{where}: evidence {unknown[0]!r} is not the id of a turn in this conversation")
    text = _body(where, fields)
    return Question(
        id=_text(where, fields, "id") or default_id,
        text=text,
        answers=_texts(where, fields, "answers"),
        evidence=evidence,
        category=_text(where, fields, "category") or "general",
        asked_at=times.read(fields.get("asked_at"), where),
        language=_text(where, fields, "language") or language_of(text),
        split=keyword(_text(where, fields, "split")) or None,
    )


def _fields(where: str, record: Any) -> Fields:
    if not isinstance(record, dict):
        raise InputError(f"{where} must be a JSON object")
    return {key.strip().lower(): value for key, value in record.items() if value is not None}


def _list(where: str, fields: Fields, key: str) -> list[Any]:
    if not isinstance(fields.get(key), list):
        raise InputError(f'{where} needs a list of "{key}"')
    return fields[key]


def _text(where: str, fields: Fields, key: str) -> str:
    value = fields.get(key, "")
    if isinstance(value, dict | list):
        raise InputError(f'{where}: "{key}" must be text')
    return cell_text(value)


def _body(where: str, fields: Fields) -> str:
    if not _text(where, fields, "text"):
        raise InputError(f'{where} has no "text"')
    return str(fields["text"])


def _texts(where: str, fields: Fields, key: str) -> tuple[str, ...]:
    """A single value counts as a list of one."""
    values = fields[key] if isinstance(fields.get(key), list) else [fields.get(key)]
    texts = (_text(where, {key: value}, key) for value in values if value is not None)
    return tuple(dict.fromkeys(filter(None, texts)))
