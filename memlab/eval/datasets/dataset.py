"""A labelled data set: conversations, and questions whose evidence points at their turns."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memlab.errors import InputError
from memlab.records import Turn
from memlab.io.dumps import write_json_lines

if TYPE_CHECKING:
    import pandas as pd

# Stands in for a missing time, so that no result depends on the clock.
EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    answers: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    category: str = "general"
    asked_at: datetime | None = None
    language: str = "en"
    split: str | None = None  # Set only where one conversation's questions are divided between splits.

    @property
    def answerable(self) -> bool:
        return bool(self.answers)


@dataclass(frozen=True)
class Conversation:
    id: str
    split: str | None
    turns: tuple[Turn, ...] = field(repr=False)
    questions: tuple[Question, ...] = field(repr=False)
    language: str = "en"

    def now(self, question: Question) -> datetime:
        """When the question is asked: its own time, else the last turn's."""
        return question.asked_at or (self.turns[-1].at if self.turns else None) or EPOCH

    def split_of(self, question: Question) -> str | None:
        return question.split or self.split


@dataclass(frozen=True)
class Dataset:
    name: str
    checksum: str
    conversations: tuple[Conversation, ...] = field(repr=False)
    credit: str = ""
    notes: tuple[str, ...] = ()

    @property
    def questions(self) -> list[Question]:
        return [question for conversation in self.conversations for question in conversation.questions]

    @property
    def splits(self) -> list[str]:
        return sorted({split for c in self.conversations for q in c.questions if (split := c.split_of(q))})

    def select(self, split: str | None) -> "Dataset":
        """The questions of one split, with their whole conversations. None or "all" keeps everything."""
        if split in (None, "all"):
            return self
        if split not in self.splits:
            raise InputError(
                f"{self.name} has no split {split!r}; it has: {', '.join([*self.splits, 'all'])}"
            )
        return self.where(lambda conversation, question: conversation.split_of(question) == split)

    def sample(self, n: int | None, seed: int = 0) -> "Dataset":
        """`n` questions, in proportion to category and language. A larger sample contains a smaller one."""
        if n is None or n >= len(self.questions):
            return self
        if n < 1:
            raise InputError(f"a sample needs at least 1 question, not {n}")
        strata = defaultdict(list)
        for question in self.questions:
            strata[question.category, question.language].append(text_hash(f"{seed}:{question.id}"))
        # Each stratum is spread evenly over 0..1, so every prefix of the merged order is proportional.
        order = sorted(
            ((place + 0.5) / len(keys), key)
            for keys in strata.values()
            for place, key in enumerate(sorted(keys))
        )
        chosen = {key for _, key in order[:n]}
        return self.where(lambda _, question: text_hash(f"{seed}:{question.id}") in chosen)

    def frame(self) -> "pd.DataFrame":
        """One row per question."""
        import pandas as pd

        rows = [
            vars(q) | {"conversation": c.id, "split": c.split_of(q), "answerable": q.answerable}
            for c in self.conversations
            for q in c.questions
        ]
        frame = pd.DataFrame(rows)
        return frame.assign(asked_at=pd.to_datetime(frame["asked_at"], utc=True))

    def save(self, path: str | Path) -> Path:
        """Write the native format, gzipped if the name ends in .gz."""
        path = Path(path).expanduser()
        write_json_lines(path, map(_plain, self.conversations))
        return path

    def where(self, wanted: Callable[[Conversation, Question], object]) -> "Dataset":
        """The questions that pass `wanted`, with their whole conversations."""
        kept = tuple(
            replace(conversation, questions=questions)
            for conversation in self.conversations
            if (questions := tuple(q for q in conversation.questions if wanted(conversation, q)))
        )
        return replace(self, checksum=checksum(kept), conversations=kept)


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def checksum(conversations: Iterable[Conversation]) -> str:
    """A hash of the content alone: the same for any file name, compression or layout."""
    total = hashlib.sha256()
    for conversation in conversations:
        total.update(json.dumps(_plain(conversation)).encode())
    return total.hexdigest()


def _plain(value: Any) -> Any:
    """The native format's JSON for a conversation or any part of one."""
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, Conversation | Question | Turn):
        return {f.name: _plain(item) for f in fields(value) if (item := getattr(value, f.name)) is not None}
    return value
