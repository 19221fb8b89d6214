"""Every read and write of memlab's tables."""

import json
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from typing import Any, NamedTuple

from memlab.records import Claim, Episode, Statement, Turn
from memlab.storage.database import Database

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LOAD_BATCH = 1024
_TURN = "turns.id, turns.text, role, speaker, turns.session, at, utc_offset"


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
    entities: list[list[str]]  # For each turn.
    passage_counts: list[int]  # For each turn.
    passages: dict[str, tuple[Any, ...]]  # Each field of `Passage`, for all the passages.


class Stamp(NamedTuple):
    epoch: int
    version: int


def _micros(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


@lru_cache(maxsize=256)
def _epoch_in_zone(utc_offset: int) -> datetime:
    return _EPOCH.astimezone(timezone(timedelta(seconds=utc_offset)))


def _time(micros: int, utc_offset: int = 0) -> datetime:
    return _epoch_in_zone(utc_offset) + _MICROSECOND * micros


def _turn(row: Sequence[Any]) -> Turn:
    return Turn(row[0], row[1], row[2], row[3], row[4], _time(row[5], row[6]))


class ScopeReader:
    """Reads one scope inside a transaction. `since` is the last version that the caller has seen."""

    def __init__(self, connection: sqlite3.Connection, scope: str) -> None:
        self._run = connection.execute
        self.scope = scope

    def turn(self, id: str) -> Turn | None:
        row = self._run(f"SELECT {_TURN} FROM turns WHERE scope = ? AND id = ?", [self.scope, id]).fetchone()
        return _turn(row) if row else None

    def turns(self) -> list[Turn]:
        rows = self._run(f"SELECT {_TURN} FROM turns WHERE scope = ? ORDER BY version, seq", [self.scope])
        return list(map(_turn, rows))

    def turns_in(self, session: str) -> list[Turn]:
        rows = self._run(f"SELECT {_TURN} FROM turns WHERE scope = ? AND session = ?", [self.scope, session])
        return list(map(_turn, rows))

    def sessions(self) -> list[str]:
        rows = self._run("SELECT DISTINCT session FROM turns WHERE scope = ?", [self.scope])
        return [session for (session,) in rows]

    def unconsolidated(self, session: str) -> list[Turn]:
        rows = self._run(
            f"""SELECT {_TURN} FROM turns WHERE scope = :scope AND session = :session AND seq > (
                SELECT coalesce(max(last_turn), 0) FROM episodes WHERE scope = :scope AND session = :session)
            ORDER BY seq""",
            {"scope": self.scope, "session": session},
        )
        return list(map(_turn, rows))

    def batches(self, since: int = 0) -> Iterator[Batch]:
        # Two queries, since one join would repeat a long turn's text for each of its passages.
        newer, values = "WHERE scope = ? AND version > ? ORDER BY version, seq", [self.scope, since]
        turns = self._run(
            f"SELECT {_TURN}, entities, (SELECT count(*) FROM passages WHERE turn = seq) FROM turns {newer}",
            values,
        )
        passages = self._run(
            f"SELECT {', '.join(Passage._fields)} FROM turns JOIN passages ON turn = seq {newer}, start",
            values,
        )
        while rows := turns.fetchmany(_LOAD_BATCH):
            *_, entities, counts = zip(*rows, strict=True)
            columns = zip(*passages.fetchmany(sum(counts)), strict=True)
            yield Batch(
                turns=list(map(_turn, rows)),
                entities=json.loads(f"[{','.join(entities)}]"),
                passage_counts=list(counts),
                passages=dict(zip(Passage._fields, columns, strict=True)),
            )

    def claims(self, since: int = 0) -> Iterator[tuple[str, Claim]]:
        rows = self._run(
            """SELECT id, utc_offset, holds_from, confirmed, expires,
                s.text, kind, matter, value, confidence, past
            FROM statements s JOIN turns ON turn = seq WHERE s.scope = ? AND s.version > ?
            ORDER BY s.version, s.rowid""",
            [self.scope, since],
        )
        for id, offset, holds_from, confirmed, expires, text, kind, matter, value, confidence, past in rows:
            statement = Statement(text, kind, matter, value, confidence, bool(past))
            until = None if expires is None else _time(expires, offset)
            yield id, Claim(statement, _time(holds_from, offset), bool(confirmed), until)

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
                :confidence, :past, :holds_from, :confirmed, :expires)""",
            id=id,
            holds_from=_micros(claim.holds_from),
            confirmed=claim.confirmed,
            expires=claim.expires and _micros(claim.expires),
            **asdict(claim.statement),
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
            content=json.dumps(asdict(episode), ensure_ascii=False),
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

    def statement_texts(self, id: str) -> list[str]:
        rows = self._write(f"SELECT text FROM statements WHERE turn = {self._SEQ}", id=id)
        return [text for (text,) in rows]

    def finish_extraction(self, id: str) -> None:
        self._write(f"DELETE FROM awaiting_extraction WHERE turn = {self._SEQ}", id=id)

    def delete_turns(self, ids: Iterable[str]) -> None:
        for id in ids:
            self._write("DELETE FROM turns WHERE scope = :scope AND id = :id", id=id)

    def start_epoch(self) -> None:
        """Make every process reload this scope."""
        self._write("UPDATE scopes SET epoch = :epoch WHERE scope = :scope", epoch=secrets.randbits(62))


class Store(Database):
    """The database, by scope."""

    @contextmanager
    def read(self, scope: str) -> Iterator[ScopeReader]:
        with self.reading() as connection:
            yield ScopeReader(connection, scope)

    @contextmanager
    def write(self, scope: str) -> Iterator[ScopeWriter]:
        with self.writing() as connection:
            yield ScopeWriter(connection, scope)
            # A scope's name can itself be personal, so an empty one leaves none behind.
            connection.execute(
                """DELETE FROM scopes WHERE scope = :scope
                AND NOT EXISTS (SELECT 1 FROM turns WHERE scope = :scope)""",
                {"scope": scope},
            )

    def stamp(self, scope: str) -> Stamp:
        rows = self._rows("SELECT epoch, version FROM scopes WHERE scope = ?", scope)
        return Stamp(*rows[0]) if rows else Stamp(0, 0)

    def scopes(self) -> list[str]:
        return [scope for (scope,) in self._rows("SELECT scope FROM scopes ORDER BY scope")]

    def has_turns(self) -> bool:
        return bool(self._rows("SELECT 1 FROM turns LIMIT 1"))

    def count(self) -> int:
        return self._rows("SELECT count(*) FROM turns")[0][0]

    def awaiting_extraction(self, after: int) -> tuple[int, str, Turn] | None:
        rows = self._rows(
            f"SELECT seq, scope, {_TURN} FROM awaiting_extraction JOIN turns ON turn = seq "
            "WHERE turn > ? ORDER BY turn LIMIT 1",
            after,
        )
        return (rows[0][0], rows[0][1], _turn(rows[0][2:])) if rows else None

    def meta(self, key: str) -> Any:
        rows = self._rows("SELECT value FROM meta WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else None

    def set_meta(self, key: str, value: Any) -> None:
        with self.writing() as connection:
            connection.execute("REPLACE INTO meta VALUES (?, ?)", [key, json.dumps(value)])

    def request_scrub(self) -> None:
        """Call in the transaction that erases, so that the request outlives a crash or a full disk."""
        self.set_meta("scrub", secrets.randbits(62))

    def scrub_if_requested(self) -> None:
        """Rewrite the file: `secure_delete` misses the stale copies that page splits leave in live pages."""
        if (request := self.meta("scrub")) is not None:
            self._vacuum()
            with self.writing() as connection:
                # A request that another process has made since the rewrite still stands.
                connection.execute(
                    "DELETE FROM meta WHERE key = 'scrub' AND value = ?", [json.dumps(request)]
                )
