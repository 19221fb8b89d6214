"""The plain values that pass between memlab's layers and out to its users."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypedDict

FactKind = Literal[
    "instruction", "safety", "identity", "preference", "goal", "todo", "decision", "fact", "correction"
]
PROFILE_KINDS = ("safety", "instruction", "identity")  # They bear on every message, the first most of all.


class Message(TypedDict):
    role: str
    content: str


@dataclass(frozen=True, slots=True)
class Turn:
    """One message. Once stored, it has an `id` and an `at` with a UTC offset."""

    id: str
    text: str
    role: str = "user"
    speaker: str | None = None
    session: str = "default"
    at: datetime | None = None

    @property
    def who(self) -> str:
        return self.speaker or self.role

    @property
    def time(self) -> datetime:
        """`at`, for a turn that is known to have one."""
        assert self.at is not None
        return self.at


@dataclass(frozen=True, slots=True)
class Statement:
    """What one sentence says about the person who wrote it.

    Statements on the same `matter` compete: the one that holds from the latest time wins. Things that can
    be true together have different matters ("allergy:peanut", "allergy:penicillin").
    """

    text: str
    kind: FactKind
    matter: str
    value: str
    confidence: float
    past: bool = False  # Told as history ("I used to ..."), so it never replaces anything.
    ends: str = ""  # Terms that single out an earlier statement, on another matter, that this one ends.


@dataclass(frozen=True, slots=True)
class Claim:
    """A statement as L3 keeps it: with the time from which it holds, and what its user has done to it."""

    statement: Statement
    holds_from: datetime
    confirmed: bool = False
    expires: datetime | None = None
    standing: bool = False  # It belongs in the profile, as does whatever is confirmed.


@dataclass(frozen=True, slots=True)
class Episode:
    """A run of one session's turns. Its summary, decisions and todos are sentences quoted from them."""

    session: str
    turn_ids: list[str]
    summary: str
    source_ids: list[str]
    entities: list[str]
    tags: list[str]
    decisions: list[str]
    todos: list[str]


@dataclass(frozen=True, slots=True)
class Fact:
    """An L3 fact: consecutive statements by one person that give one matter the same value."""

    id: str
    text: str
    kind: str
    subject: str
    matter: str
    value: str
    status: Literal["active", "superseded", "done", "archived"]
    confidence: float
    confirmed: bool
    source_ids: tuple[str, ...]
    valid_from: datetime
    valid_until: datetime | None = None
    in_profile: bool = False


@dataclass(frozen=True, slots=True)
class Hit:
    """One turn that a search found. `passage` is the part of a long turn that matched best."""

    id: str
    text: str
    role: str
    speaker: str | None
    session: str
    at: datetime
    score: float
    passage: str = field(repr=False)
    signals: dict[str, float] = field(repr=False)
    index: str = field(repr=False)
