"""memlab's own data set format: one conversation, with its turns and questions, per JSON line."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from memlab.errors import InputError
from memlab.eval.datasets.assembly import assemble, check_unique, distinct_texts, language_of
from memlab.eval.datasets.dataset import Conversation, Dataset, Question
from memlab.io.messages import role_and_speaker
from memlab.io.tables import cell_text, keyword
from memlab.io.times import TimeReader
from memlab.records import Turn
from memlab.validation import validated


def _as_text(value: Any) -> Any:
    return value if isinstance(value, dict | list) else cell_text(value)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


# Spreadsheets and pandas turn ids and answers into numbers, and a list of one into its only value.
Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list), AfterValidator(distinct_texts)]
Body = Annotated[str, AfterValidator(_not_blank)]


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")

    id: Text = ""

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, record: Any) -> Any:
        """A null counts as a missing key, because tables give every row every column."""
        if not isinstance(record, dict):
            return record
        return {key.strip().lower(): value for key, value in record.items() if value is not None}


class _TurnRecord(_Record):
    text: Body
    role: Text = ""
    speaker: Text = ""
    session: Text = ""
    at: Any = None


class _QuestionRecord(_Record):
    text: Body
    answers: Texts | None = None
    evidence: Texts = ()
    needs_any_of: tuple[Texts, ...] = ()
    before: Text = ""
    session: Text = ""
    category: Text = ""
    asked_at: Any = None
    language: Text = ""
    split: Text = ""
    drafted_by: Text = ""

    @model_validator(mode="after")
    def _labelled(self) -> Self:
        if "answer" in self.model_fields_set and self.answers is None:
            raise ValueError('has no "answers"; rename its "answer"')
        if self.answers is None and not self.evidence and not self.needs_any_of:
            raise ValueError('has no "answers" and no "evidence"; "answers": [] marks it as unanswerable')
        if not all(self.needs_any_of):
            raise ValueError('has an empty group in "needs_any_of"')
        return self


class _ConversationRecord(_Record):
    turns: list[Any]
    questions: list[Any]
    language: Text = ""
    split: Text = ""


def read_native(name: str, records: Iterable[tuple[str, Any]], times: TimeReader) -> Dataset:
    """`records` pairs each conversation with words that say where it is."""
    checked = [
        (where, validated(_ConversationRecord, item, where))
        for where, record in records
        for item in _as_list(record)
    ]
    times = times.learn(
        item.get(key)
        for _, record in checked
        for items, key in ((record.turns, "at"), (record.questions, "asked_at"))
        for item in items
        if isinstance(item, dict)
    )
    return assemble(name, (_conversation(f"c{n}", *record, times) for n, record in enumerate(checked, 1)))


def _conversation(
    default_id: str, where: str, record: _ConversationRecord, times: TimeReader
) -> Conversation:
    id = record.id or default_id
    turns = tuple(_turn(f"t{n}", f"{where}, turn {n}", item, times) for n, item in enumerate(record.turns, 1))
    check_unique(where, "turn", (turn.id for turn in turns))
    places = {turn.id: place for place, turn in enumerate(turns)}
    questions = tuple(
        _question(f"{id}-q{n}", f"{where}, question {n}", item, places, times)
        for n, item in enumerate(record.questions, 1)
    )
    check_unique(where, "question", (question.id for question in questions))
    language = record.language or language_of(*(turn.text for turn in turns))
    return Conversation(id, keyword(record.split) or None, turns, questions, language)


def _turn(default_id: str, where: str, item: Any, times: TimeReader) -> Turn:
    record = validated(_TurnRecord, item, where)
    role, speaker = role_and_speaker(record.role, record.speaker)
    at = times.read(record.at, where)
    return Turn(record.id or default_id, record.text, role, speaker, record.session or "default", at)


def _question(default_id: str, where: str, item: Any, places: dict[str, int], times: TimeReader) -> Question:
    record = validated(_QuestionRecord, item, where)
    evidence = distinct_texts(sum(record.needs_any_of, record.evidence))
    if record.before and record.before not in places:
        raise InputError(f"{where}: before {record.before!r} is not the id of a turn in this conversation")
    for id in evidence:
        if id not in places:
            raise InputError(f"{where}: evidence {id!r} is not the id of a turn in this conversation")
        if record.before and places[id] >= places[record.before]:
            raise InputError(f"{where}: evidence {id!r} is not earlier than before {record.before!r}")
    return Question(
        id=record.id or default_id,
        text=record.text,
        answers=record.answers,
        evidence=evidence,
        category=record.category or "general",
        asked_at=times.read(record.asked_at, where),
        language=record.language or language_of(record.text),
        split=keyword(record.split) or None,
        before=record.before or None,
        session=record.session or None,
        needs_any_of=record.needs_any_of or None,
        drafted_by=record.drafted_by or None,
    )
