"""Which of one person's claims a later claim on another matter has replaced."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from memlab.language.changes import about, replaces, topic
from memlab.records import Claim, Statement, Turn

# A term that so many facts share singles none out. Passing over it also bounds the work on each claim.
_COMMON = 30


class Said(NamedTuple):
    number: int
    turn: Turn
    claim: Claim

    @property
    def statement(self) -> Statement:
        return self.claim.statement

    @property
    def order(self) -> tuple[datetime, int]:
        """A change refers to what was said before it. Only a correction holds from later than its turn."""
        return max(self.turn.time, self.claim.holds_from), self.number

    def follows(self, other: "Said") -> bool:
        return self.number != other.number and self.claim.holds_from >= other.claim.holds_from


class Revisions:
    """Reads claims in the order in which they were said, and only when asked, so opening a scope is free."""

    def __init__(self) -> None:
        self._read: list[Said] = []
        self._unread: list[Said] = []
        self._standing: dict[str, Said] = {}  # By matter.
        self._matters_about: defaultdict[str, set[str]] = defaultdict(set)  # By term.
        self._replaced_by: dict[tuple[str, str], Said] = {}  # By turn id and matter.

    def add(self, number: int, turn: Turn, claim: Claim) -> None:
        if not claim.statement.past:
            self._unread.append(Said(number, turn, claim))

    def replacement(self, turn_id: str, matter: str) -> Said | None:
        """The claim that replaced what that turn said on that matter."""
        if self._unread:
            self._catch_up()
        return self._replaced_by.get((turn_id, matter))

    def _catch_up(self) -> None:
        unread, self._unread = self._unread, []
        if self._read and min(said.order for said in unread) < self._read[-1].order:
            unread, self._read = self._read + unread, []
            self._standing.clear()
            self._matters_about.clear()
            self._replaced_by.clear()
        for said in sorted(unread, key=lambda said: said.order):
            self._read.append(said)
            for old in self._replaced(said):
                self._replaced_by[old.turn.id, old.statement.matter] = said
                self._drop(old.statement.matter)
            self._drop(said.statement.matter)
            self._standing[said.statement.matter] = said
            for term in about(said.statement):
                self._matters_about[term].add(said.statement.matter)

    def _replaced(self, said: Said) -> list[Said]:
        """Those on the very same topic, or else the only one that fits: "the bike" may be either of two."""
        new, asked = said.statement, topic(said.statement)
        groups = (self._matters_about.get(term, ()) for term in asked)
        matters = {matter for group in groups if len(group) <= _COMMON for matter in group} - {new.matter}
        earlier = (self._standing[matter] for matter in matters)
        fitting = [old for old in earlier if said.follows(old) and replaces(new, old.statement)]
        exact = [old for old in fitting if topic(old.statement) == asked]
        return exact or (fitting if len({old.statement.text for old in fitting}) == 1 else [])

    def _drop(self, matter: str) -> None:
        if old := self._standing.pop(matter, None):
            for term in about(old.statement):
                self._matters_about[term].discard(matter)
