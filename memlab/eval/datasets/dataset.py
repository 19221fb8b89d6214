"""A labelled data set: conversations, and questions whose evidence points at their turns."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memlab.errors import InputError
from memlab.io.dumps import write_json_lines
from memlab.language.secrets import PLACEHOLDER, mask_secrets
from memlab.records import Turn

if TYPE_CHECKING:
    import pandas as pd

# Stands in for a missing time, so that no result depends on the clock.
EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Question:
    """A question, or any next message. Empty `answers` make it unanswerable, and with None it is scored on
    its evidence alone. It is asked in the place of the turn `before`, or else after the last turn."""

    id: str
    text: str
    answers: tuple[str, ...] | None = ()
    evidence: tuple[str, ...] = ()
    category: str = "general"
    asked_at: datetime | None = None
    language: str = "en"
    split: str | None = None  # Set only where one conversation's questions are divided between splits.
    before: str | None = None
    session: str | None = None  # Its live session, if that is not the session of `before`.
    needs_any_of: tuple[tuple[str, ...], ...] | None = None
    drafted_by: str | None = None  # The reader that wrote the label, if a model did.

    @property
    def answerable(self) -> bool:
        return self.answers != ()

    @property
    def needs(self) -> tuple[tuple[str, ...], ...]:
        """Groups of turn ids. A context has all that it needs when it shows one turn of each group."""
        return self.needs_any_of or tuple((id,) for id in self.evidence)


@dataclass(frozen=True)
class Moment:
    """A question in its place. It may see `turns`, and is asked at `now` in the live `session`, if any.

    `new_turns` and `ended_sessions` are what has happened since the moment before it.
    """

    question: Question
    now: datetime
    session: str | None
    turns: tuple[Turn, ...] = field(repr=False)
    new_turns: tuple[Turn, ...] = field(repr=False)
    ended_sessions: tuple[str, ...] = field(repr=False)
    evidence: tuple[Turn, ...] = field(repr=False)


@dataclass(frozen=True)
class Conversation:
    id: str
    split: str | None
    turns: tuple[Turn, ...] = field(repr=False)
    questions: tuple[Question, ...] = field(repr=False)
    language: str = "en"

    def now(self, question: Question) -> datetime:
        """When the question is asked: its own time, else that of its `before`, else the last turn's."""
        if question.asked_at or not self.turns:
            return question.asked_at or EPOCH
        return self.turns[self.places[question.before] if question.before else -1].at or EPOCH

    @cached_property
    def places(self) -> dict[str, int]:
        return {turn.id: place for place, turn in enumerate(self.turns)}

    def evidence(self, question: Question) -> tuple[Turn, ...]:
        return tuple(self.turns[place] for place in sorted(self.places[id] for id in question.evidence))

    def moments(self) -> Iterator[Moment]:
        """The questions in the order of their places in the history."""

        def place(question: Question) -> tuple[int, bool]:
            # A session that has ended stays so, which is why questions within one come first.
            return self.places[question.before] if question.before else len(self.turns), not question.session

        seen: tuple[Turn, ...] = ()
        open_sessions: list[str] = []
        for question in sorted(self.questions, key=place):
            end, _ = place(question)
            live = question.session or (self.turns[end].session if question.before else None)
            new = self.turns[len(seen) : end]
            seen += new
            sessions = dict.fromkeys([*open_sessions, *(turn.session for turn in new)])
            ended = tuple(session for session in sessions if session != live)
            open_sessions = [session for session in sessions if session == live]
            yield Moment(question, self.now(question), live, seen, new, ended, self.evidence(question))

    def in_last_session(self) -> "Conversation":
        """A copy in which a question that has no live session is asked within the last one."""
        last = self.turns[-1].session if self.turns else None
        placed = (q if q.before or q.session else replace(q, session=last) for q in self.questions)
        return replace(self, questions=tuple(placed))

    def masked(self) -> "Conversation":
        """A copy without secrets. An answer that masking took out of its evidence is one too."""
        turns = tuple(replace(turn, text=mask_secrets(turn.text)) for turn in self.turns)

        def is_secret(answer: str, question: Question) -> bool:
            places = [self.places[id] for id in question.evidence]
            return any(answer in self.turns[n].text and answer not in turns[n].text for n in places)

        def mask(question: Question) -> Question:
            answers = question.answers and tuple(
                PLACEHOLDER if is_secret(answer, question) else mask_secrets(answer)
                for answer in question.answers
            )
            return replace(question, text=mask_secrets(question.text), answers=answers)

        return replace(self, turns=turns, questions=tuple(map(mask, self.questions)))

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
        write_json_lines(path, map(as_record, self.conversations))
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
        total.update(json.dumps(as_record(conversation)).encode())
    return total.hexdigest()


def as_record(value: Any) -> Any:
    """The native format's JSON for a conversation or any part of one."""
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, tuple):
        return list(map(as_record, value))
    if isinstance(value, Conversation | Question | Turn):
        return {
            f.name: as_record(item) for f in fields(value) if (item := getattr(value, f.name)) is not None
        }
    return value
