"""LongMemEval: each question has a user-and-assistant history of its own."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memlab.eval.datasets.assembly import assemble
from memlab.eval.datasets.dataset import Conversation, Dataset, Question, text_hash
from memlab.io.files import shaped_like
from memlab.io.json_values import read_json
from memlab.records import Turn


def read_longmemeval(path: Path) -> Dataset:
    conversations = []
    for where, record in read_json(path):
        with shaped_like("a LongMemEval question", where):
            conversations.append(_conversation(record))
    return assemble(path.name, conversations)


def _conversation(record: dict[str, Any]) -> Conversation:
    # The file's own ids give the labels away ("answer_" sessions, "_abs" questions), so sessions are
    # numbered by date and the conversation is named by a hash.
    dated = zip(map(_time, record["haystack_dates"]), record["haystack_sessions"], strict=True)
    turns, evidence = [], []
    for number, (at, messages) in enumerate(sorted(dated, key=lambda pair: pair[0]), 1):
        for place, message in enumerate(messages, 1):
            if message["content"].strip():
                turns.append(
                    Turn(f"s{number}:{place}", message["content"], message["role"], None, f"s{number}", at)
                )
                if message.get("has_answer"):
                    evidence.append(turns[-1].id)
    id = record["question_id"]
    answers = () if id.endswith("_abs") else _answers(str(record["answer"]))
    asked_at = _time(record["question_date"])
    question = Question(id, record["question"], answers, tuple(evidence), record["question_type"], asked_at)
    split = "test" if int(text_hash(id.removesuffix("_abs"))[:8], 16) % 2 else "dev"
    return Conversation(f"history-{text_hash(id)[-12:]}", split, tuple(turns), (question,))


def _answers(gold: str) -> tuple[str, ...]:
    """Some give two in one, as in "7 days. 8 days (including the last day) is also acceptable."."""
    plain = gold.replace(" is also acceptable", "")
    return (gold,) if plain == gold else tuple(plain.split(". "))


def _time(text: str) -> datetime:
    day, _weekday, clock = text.split()
    return datetime.strptime(f"{day} {clock}", "%Y/%m/%d %H:%M").replace(tzinfo=UTC)
