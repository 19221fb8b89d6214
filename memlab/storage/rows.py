"""Every read and write of one scope's rows."""

import hashlib
import json
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from typing import Any, NamedTuple

from memlab.records import Claim, Episode, Statement, Turn

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LOAD_BATCH = 1024
_UNIQUE_ID = 16  # Characters.
TURN_COLUMNS = "turns.id, turns.text, role, speaker, turns.session, at, utc_offset"


class Passage(NamedTuple):
    """A span of a turn, as it is indexed. The days are ordinals of the first date that it names, or 0."""

    start: int
    stop: int
    first_day: int
    last_day: int
    asks: float
    personal: float
    terms: str
    vector: bytes
    codes: bytes


@dataclass(frozen=True, slots=True)
class Entry:
    """A turn with what is derived from it alone."""

    turn: Turn
    passages: Sequence[Passage]
    entities: Sequence[str]
    claims: Sequence[Claim]


@dataclass(frozen=True, slots=True)
class Batch:
    """Stored turns by column, which loads much faster than an `Entry` for each."""

    turns: list[Turn]
    seqs: list[int]  # For each turn.
    entities: list[list[str]]  # For each turn.
    passage_counts: list[int]  # For each turn.
    passages: dict[str, tuple[Any, ...]]  # Each field of `Passage`, for all the passages.


def forgotten_key(scope: str, turn: Turn) -> int:
    """What is kept of a forgotten turn: enough to know it again, and none of its text."""
    id = turn.id.partition("~")[0]  # An import adds such a suffix to an id that is taken.
    # A short id may be a row number that other files use too. A long one names a message in any wording.
    digest = hashlib.sha256(
        json.dumps([scope, id, turn.text if len(id) < _UNIQUE_ID else ""]).encode()
    ).digest()
    return int.from_bytes(digest[:8], signed=True)


def _micros(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


@lru_cache(maxsize=256)
def _epoch_in_zone(utc_offset: int) -> datetime:
    return _EPOCH.astimezone(timezone(timedelta(seconds=utc_offset)))


def _time(micros: int, utc_offset: int = 0) -> datetime:
    return _epoch_in_zone(utc_offset) + _MICROSECOND * micros


def turn_from(row: Sequence[Any]) -> Turn:
    return Turn(row[0], row[1], row[2], row[3], row[4], _time(row[5], row[6]))


class ScopeReader:
    """Reads one scope inside a transaction. `since` is the last version that the caller has seen."""

    def __init__(self, connection: sqlite3.Connection, scope: str) -> None:
        self._run = connection.execute
        self.scope = scope

    def turn(self, id: str) -> Turn | None:
        row = self._run(
            f"SELECT {TURN_COLUMNS} FROM turns WHERE scope = ? AND id = ?", [self.scope, id]
        ).fetchone()
        return turn_from(row) if row else None

    def texts_of(self, ids: Iterable[str]) -> dict[str, str]:
        """The text of each of these turns that is stored."""
        query = "SELECT id, text FROM turns WHERE scope = ? AND id = ?"
        return dict(row for id in ids for row in self._run(query, [self.scope, id]))

    def was_forgotten(self, turn: Turn) -> bool:
        return bool(
            self._run("SELECT 1 FROM forgotten WHERE key = ?", [forgotten_key(self.scope, turn)]).fetchone()
        )

    def erased(self, since: int) -> list[int]:
        """The `seq` of each turn that has been erased."""
        rows = self._run("SELECT turn FROM erasures WHERE scope = ? AND version > ?", [self.scope, since])
        return [seq for (seq,) in rows]

    def turns(self) -> list[Turn]:
        rows = self._run(
            f"SELECT {TURN_COLUMNS} FROM turns WHERE scope = ? ORDER BY version, seq", [self.scope]
        )
        return list(map(turn_from, rows))

    def turns_in(self, session: str) -> list[Turn]:
        rows = self._run(
            f"SELECT {TURN_COLUMNS} FROM turns WHERE scope = ? AND session = ?", [self.scope, session]
        )
        return list(map(turn_from, rows))

    def sessions(self) -> list[str]:
        rows = self._run("SELECT DISTINCT session FROM turns WHERE scope = ?", [self.scope])
        return [session for (session,) in rows]

    def unconsolidated(self, session: str) -> list[Turn]:
        rows = self._run(
            f"""SELECT {TURN_COLUMNS} FROM turns WHERE scope = :scope AND session = :session AND seq > (
                SELECT coalesce(max(last_turn), 0) FROM episodes WHERE scope = :scope AND session = :session)
            ORDER BY seq""",
            {"scope": self.scope, "session": session},
        )
        return list(map(turn_from, rows))

    def batches(self, since: int = 0) -> Iterator[Batch]:
        # Two queries, since one join would repeat a long turn's text for each of its passages.
        newer, values = "WHERE scope = ? AND version > ? ORDER BY version, seq", [self.scope, since]
        turns = self._run(
            f"""SELECT {TURN_COLUMNS}, seq, entities, (SELECT count(*) FROM passages WHERE turn = seq)
            FROM turns {newer}""",
            values,
        )
        passages = self._run(
            f"SELECT {', '.join(Passage._fields)} FROM turns JOIN passages ON turn = seq {newer}, start",
            values,
        )
        while rows := turns.fetchmany(_LOAD_BATCH):
            *_, seqs, entities, counts = zip(*rows, strict=True)
            columns = zip(*passages.fetchmany(sum(counts)), strict=True)
            yield Batch(
                turns=list(map(turn_from, rows)),
                seqs=list(seqs),
                entities=json.loads(f"[{','.join(entities)}]"),
                passage_counts=list(counts),
                passages=dict(zip(Passage._fields, columns, strict=True)),
            )

    def claims(self, since: int = 0) -> Iterator[tuple[str, Claim]]:
        rows = self._run(
            """SELECT id, utc_offset, holds_from, confirmed, expires, standing, past, ends,
                s.text, kind, matter, value, confidence
            FROM statements s JOIN turns ON turn = seq WHERE s.scope = ? AND s.version > ?
            ORDER BY s.version, s.rowid""",
            [self.scope, since],
        )
        for id, offset, holds_from, confirmed, expires, standing, past, ends, *said in rows:
            text, kind, matter, value, confidence = said
            statement = Statement(text, kind, matter, value, confidence, bool(past), ends)
            until = None if expires is None else _time(expires, offset)
            yield id, Claim(statement, _time(holds_from, offset), bool(confirmed), until, bool(standing))

    def claims_by_turn(self) -> dict[str, list[Claim]]:
        claims = defaultdict(list)
        for id, claim in self.claims():
            claims[id].append(claim)
        return claims

    def statements_of(self, id: str) -> list[tuple[str, str, str]]:
        """The text, kind and value of each thing that a turn states."""
        query = """SELECT s.text, kind, value FROM turns JOIN statements s ON turn = seq
            WHERE turns.scope = ? AND id = ?"""
        return self._run(query, [self.scope, id]).fetchall()

    def episodes(self, since: int = 0) -> list[Episode]:
        rows = self._run("SELECT content FROM episodes WHERE scope = ? AND version > ?", [self.scope, since])
        return [Episode(**json.loads(content)) for (content,) in rows]

    def episodes_in(self, session: str) -> list[Episode]:
        rows = self._run(
            "SELECT content FROM episodes WHERE scope = ? AND session = ?", [self.scope, session]
        )
        return [Episode(**json.loads(content)) for (content,) in rows]

    def uses(self, since: int = 0) -> list[tuple[str, int, datetime]]:
        rows = self._run(
            """SELECT id, count, last FROM uses JOIN turns ON turn = seq
            WHERE uses.scope = ? AND uses.version > ?""",
            [self.scope, since],
        )
        return [(id, count, _time(last)) for id, count, last in rows]


class ScopeWriter(ScopeReader):
    """Writes one scope inside a transaction."""

    _SEQ = "(SELECT seq FROM turns WHERE scope = :scope AND id = :id)"

    def __init__(self, connection: sqlite3.Connection, scope: str) -> None:
        super().__init__(connection, scope)
        self._run(
            "INSERT INTO scopes VALUES (?, ?, 1) ON CONFLICT (scope) DO UPDATE SET version = version + 1",
            [scope, secrets.randbits(62)],
        )
        (self._version,) = self._run("SELECT version FROM scopes WHERE scope = ?", [scope]).fetchone()

    def _write(self, statement: str, **values: Any) -> sqlite3.Cursor:
        return self._run(statement, {"scope": self.scope, "version": self._version, **values})

    def add(self, entry: Entry, await_extraction: bool) -> None:
        turn = entry.turn
        offset = turn.time.utcoffset() or timedelta()
        seq = self._run(
            "INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                *(self.scope, self._version, turn.id, turn.session, turn.role, turn.speaker),
                *(_micros(turn.time), offset // timedelta(seconds=1), json.dumps(entry.entities), turn.text),
            ],
        ).lastrowid
        self._add_passages(seq, entry.passages)
        for claim in entry.claims:
            self.put_claim(turn.id, claim)
        if await_extraction:
            self._run("INSERT INTO awaiting_extraction VALUES (?)", [seq])

    def _add_passages(self, seq: int | None, passages: Iterable[Passage]) -> None:
        for passage in passages:
            self._run("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (seq, *passage))

    def replace_passages(self, id: str, passages: Iterable[Passage]) -> None:
        (seq,) = self._write(f"SELECT {self._SEQ}", id=id).fetchone()
        self._run("DELETE FROM passages WHERE turn = ?", [seq])
        self._add_passages(seq, passages)

    def put_claim(self, id: str, claim: Claim) -> None:
        self._write(
            f"""REPLACE INTO statements VALUES ({self._SEQ}, :scope, :version, :text, :kind, :matter, :value,
                :confidence, :past, :holds_from, :confirmed, :expires, :ends, :standing)""",
            id=id,
            holds_from=_micros(claim.holds_from),
            confirmed=claim.confirmed,
            expires=claim.expires and _micros(claim.expires),
            standing=claim.standing,
            **{name: getattr(claim.statement, name) for name in Statement.__slots__},
        )

    def rename_matter(self, id: str, old: str, new: str) -> None:
        self._write(
            f"UPDATE OR REPLACE statements SET matter = :new WHERE turn = {self._SEQ} AND matter = :old",
            id=id,
            old=old,
            new=new,
        )

    def put_episode(self, episode: Episode) -> None:
        self._write(
            f"REPLACE INTO episodes VALUES (:scope, :version, :session, {self._SEQ}, :content)",
            id=episode.turn_ids[-1],
            session=episode.session,
            content=json.dumps(
                {name: getattr(episode, name) for name in Episode.__slots__}, ensure_ascii=False
            ),
        )

    def delete_episode(self, episode: Episode) -> None:
        self._write(
            f"DELETE FROM episodes WHERE scope = :scope AND session = :session AND last_turn = {self._SEQ}",
            id=episode.turn_ids[-1],
            session=episode.session,
        )

    def record_use(self, id: str, time: datetime, count: int = 1) -> None:
        self._write(
            """INSERT INTO uses SELECT seq, scope, :version, :count, :last FROM turns
            WHERE scope = :scope AND id = :id ON CONFLICT (turn)
            DO UPDATE SET version = :version, count = count + :count, last = max(last, :last)""",
            id=id,
            count=count,
            last=_micros(time),
        )

    def finish_extraction(self, id: str) -> None:
        self._write(f"DELETE FROM awaiting_extraction WHERE turn = {self._SEQ}", id=id)

    def delete_turns(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self._write(f"INSERT INTO erasures VALUES (:scope, :version, {self._SEQ})", id=turn.id)
            self._write("DELETE FROM turns WHERE scope = :scope AND id = :id", id=turn.id)
            self._run("REPLACE INTO forgotten VALUES (?)", [forgotten_key(self.scope, turn)])

    def start_epoch(self) -> None:
        """Make every process reload this scope."""
        self._write("UPDATE scopes SET epoch = :epoch WHERE scope = :scope", epoch=secrets.randbits(62))
