"""The file format, as the migrations that build it. `PRAGMA user_version` counts those applied."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from memlab.language.cues import indexed_terms
from memlab.language.lasting import find_statements
from memlab.language.terms import terms
from memlab.records import PROFILE_KINDS, Claim
from memlab.storage.rows import ScopeReader, ScopeWriter

APPLICATION_ID = int.from_bytes(b"MLAB")

# Each write raises its scope's `version` and stamps the rows that it touches, so that a process catches up
# by reading what is newer than it has seen. A new `epoch` makes all processes read the scope afresh.
# Times are microseconds since 1970 in UTC.
_FORMAT_1 = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value NOT NULL)",
    "CREATE TABLE scopes (scope TEXT PRIMARY KEY, epoch INTEGER NOT NULL, version INTEGER NOT NULL)",
    """CREATE TABLE turns (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, version INTEGER NOT NULL,
            id TEXT NOT NULL, session TEXT NOT NULL, role TEXT NOT NULL, speaker TEXT,
            at INTEGER NOT NULL, utc_offset INTEGER NOT NULL, entities TEXT NOT NULL, text TEXT NOT NULL,
            UNIQUE (scope, id))""",
    "CREATE INDEX turns_by_version ON turns (scope, version)",
    "CREATE INDEX turns_by_session ON turns (scope, session)",
    """CREATE TABLE passages (
            turn INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE, start INTEGER NOT NULL,
            stop INTEGER NOT NULL, first_day INTEGER NOT NULL, last_day INTEGER NOT NULL,
            asks REAL NOT NULL, personal REAL NOT NULL, terms TEXT NOT NULL,
            vector BLOB NOT NULL, codes BLOB NOT NULL, PRIMARY KEY (turn, start))""",
    """CREATE TABLE statements (
            turn INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE, scope TEXT NOT NULL,
            version INTEGER NOT NULL, text TEXT NOT NULL, kind TEXT NOT NULL, matter TEXT NOT NULL,
            value TEXT NOT NULL, confidence REAL NOT NULL, past INTEGER NOT NULL, holds_from INTEGER NOT NULL,
            confirmed INTEGER NOT NULL, expires INTEGER, PRIMARY KEY (turn, matter, value))""",
    "CREATE INDEX statements_by_version ON statements (scope, version)",
    """CREATE TABLE episodes (
            scope TEXT NOT NULL, version INTEGER NOT NULL, session TEXT NOT NULL,
            last_turn INTEGER NOT NULL, content TEXT NOT NULL, PRIMARY KEY (scope, session, last_turn))""",
    "CREATE INDEX episodes_by_version ON episodes (scope, version)",
    """CREATE TABLE uses (
            turn INTEGER PRIMARY KEY REFERENCES turns ON DELETE CASCADE, scope TEXT NOT NULL,
            version INTEGER NOT NULL, count INTEGER NOT NULL, last INTEGER NOT NULL)""",
    "CREATE INDEX uses_by_version ON uses (scope, version)",
    """CREATE TABLE awaiting_extraction (
            turn INTEGER PRIMARY KEY REFERENCES turns ON DELETE CASCADE)""",
)
_FORMAT_2 = (
    "ALTER TABLE statements ADD COLUMN ends TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE statements ADD COLUMN standing INTEGER NOT NULL DEFAULT 0",
    "CREATE TABLE forgotten (key INTEGER PRIMARY KEY)",
    """CREATE TABLE erasures (
        scope TEXT NOT NULL REFERENCES scopes ON DELETE CASCADE, version INTEGER NOT NULL,
        turn INTEGER NOT NULL, PRIMARY KEY (scope, version, turn)) WITHOUT ROWID""",
)
_FORMAT_1_PROFILE = ("allergy", "diet", "name", "residence", "employer", "job")


def _to_format_1(connection: sqlite3.Connection) -> None:
    for statement in _FORMAT_1:
        connection.execute(statement)


def _to_format_2(connection: sqlite3.Connection) -> None:
    """Adds the profile and the record of erasures, and indexes every passage by today's terms."""
    for statement in _FORMAT_2:
        connection.execute(statement)
    for seq, text in connection.execute("SELECT seq, text FROM turns"):
        for start, stop in connection.execute(
            "SELECT start, stop FROM passages WHERE turn = ?", [seq]
        ).fetchall():
            values = [" ".join(indexed_terms(text[start:stop])), seq, start]
            connection.execute("UPDATE passages SET terms = ? WHERE turn = ? AND start = ?", values)
    for (scope,) in connection.execute("SELECT scope FROM scopes").fetchall():
        claims, writer = ScopeReader(connection, scope).claims_by_turn(), ScopeWriter(connection, scope)
        for turn in writer.turns():
            if turn.role == "user":
                for claim in claims_from_format_1(claims.get(turn.id, []), turn.text, turn.time):
                    writer.put_claim(turn.id, claim)


def claims_from_format_1(claims: Sequence[Claim], text: str, time: datetime) -> list[Claim]:
    """A user turn's claims with their places in the profile, and the profile's lines that format 1 missed."""
    standing = [statement for statement in find_statements(text) if statement.kind in PROFILE_KINDS]
    upgraded = []
    for claim in claims:
        said = claim.statement
        family, topic = said.matter.partition(":")[0], said.matter.rpartition(":")[2]
        is_gone = family == "has" and said.value == "no"
        is_changed = family == "detail" and bool({"now", "现在", "改成"} & set(terms(said.text)))
        stands = family in _FORMAT_1_PROFILE or any(said.text in found.text for found in standing)
        ends = " ".join(terms(topic)) if is_gone or is_changed else ""
        upgraded.append(replace(claim, statement=replace(said, ends=ends), standing=stands))
    known = [claim.statement.text for claim in claims]
    missed = (found for found in standing if not any(old in found.text or found.text in old for old in known))
    return upgraded + [Claim(found, time, standing=True) for found in missed]


MIGRATIONS: tuple[Callable[[sqlite3.Connection], None], ...] = (_to_format_1, _to_format_2)
