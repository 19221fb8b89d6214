"""The database by scope, and what is kept for the file as a whole."""

import json
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from memlab.records import Turn
from memlab.storage.database import Database
from memlab.storage.rows import TURN_COLUMNS, ScopeReader, ScopeWriter, turn_from


class Stamp(NamedTuple):
    epoch: int
    version: int


_UNWRITTEN = Stamp(0, 0)


class Store(Database):
    _stamps_while_rewriting: dict[str, Stamp] | None = None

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
        if (stamps := self._stamps_while_rewriting) is not None:
            return stamps.get(scope, _UNWRITTEN)
        rows = self._rows("SELECT epoch, version FROM scopes WHERE scope = ?", scope)
        return Stamp(*rows[0]) if rows else _UNWRITTEN

    def scopes(self) -> list[str]:
        return [scope for (scope,) in self._rows("SELECT scope FROM scopes ORDER BY scope")]

    def has_turns(self) -> bool:
        return bool(self._rows("SELECT 1 FROM turns LIMIT 1"))

    def count(self) -> int:
        return self._rows("SELECT count(*) FROM turns")[0][0]

    def awaiting_extraction(self, after: int) -> tuple[int, str, Turn] | None:
        rows = self._rows(
            f"SELECT seq, scope, {TURN_COLUMNS} FROM awaiting_extraction JOIN turns ON turn = seq "
            "WHERE turn > ? ORDER BY turn LIMIT 1",
            after,
        )
        return (rows[0][0], rows[0][1], turn_from(rows[0][2:])) if rows else None

    def forgotten_keys(self) -> list[int]:
        return [key for (key,) in self._rows("SELECT key FROM forgotten")]

    def add_forgotten_keys(self, keys: Iterable[int]) -> None:
        with self.writing() as connection:
            connection.executemany("REPLACE INTO forgotten VALUES (?)", zip(keys, strict=True))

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
            with self._exclusive() as connection:
                # No one can write meanwhile, so searches of the scopes in RAM need not wait to ask.
                rows = connection.execute("SELECT scope, epoch, version FROM scopes")
                self._stamps_while_rewriting = {scope: Stamp(*stamp) for scope, *stamp in rows}
                try:
                    connection.execute("VACUUM")
                finally:
                    self._stamps_while_rewriting = None
            with self.writing() as connection:
                # A request that another process has made since the rewrite still stands.
                connection.execute(
                    "DELETE FROM meta WHERE key = 'scrub' AND value = ?", [json.dumps(request)]
                )
