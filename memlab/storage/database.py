"""One SQLite connection: opening, migrating, transactions and backup."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Lock, RLock
from typing import Any

from memlab.errors import InputError, StorageError
from memlab.paths import replacing
from memlab.storage.migrations import APPLICATION_ID, MIGRATIONS

_BUSY_SECONDS = 120
_RETRY_SECONDS = 0.002
# Closing any descriptor of a file drops the whole process's locks on it, so none connects while one is open.
_CREATING = Lock()
_READ_ACTIONS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


class Database:
    """Threads share the connection under `lock`; processes share the file under SQLite's own locks."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.lock = RLock()
        with self._guard(), _CREATING:
            if path and not path.exists():
                _create_private(path)
            self._connection = sqlite3.connect(
                path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        with self.reading():
            version = self._format_version()
        with self._guard():
            # No WAL: SQLite before 3.51.3 can corrupt one that several connections write, erased text
            # lingers in it, and a copy of the file without it misses turns.
            for setting in (
                "journal_mode = TRUNCATE",
                "synchronous = FULL",
                "secure_delete = ON",
                "foreign_keys = ON",
            ):
                self._connection.execute(f"PRAGMA {setting}")
        if version == len(MIGRATIONS):
            return
        if (
            self.path
            and version
            and not all(os.access(path, os.W_OK) for path in (self.path, self.path.parent))
        ):
            self._migrate_a_copy()
            return
        with self._guard():
            if self.path and not version:
                self.path.chmod(0o600)
        self._migrate()

    def _migrate(self) -> None:
        with self.writing() as connection:
            for migration in MIGRATIONS[self._format_version() :]:
                migration(connection)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _migrate_a_copy(self) -> None:
        """A read-only file of an older format is read into RAM, and stays read-only there."""
        with self._guard(), closing(self._connection) as stored:
            self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
            stored.backup(self._connection)
        self._migrate()
        self._connection.execute("PRAGMA query_only = ON")

    def _format_version(self) -> int:
        application, version, tables = self._connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or version or tables):
            raise StorageError(f"{self.path} is not a memlab database")
        if version > len(MIGRATIONS):
            raise StorageError(
                f"{self.path} has the newer format {version}; this memlab reads up to {len(MIGRATIONS)}, "
                "so upgrade it"
            )
        return version

    @contextmanager
    def _guard(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                raise self._failure(error) from error

    def _failure(self, error: Exception) -> StorageError:
        return StorageError(f"{self.path or 'memory'}: {getattr(error, 'strerror', None) or error}")

    def _rows(self, query: str, *parameters: Any) -> list[Any]:
        """One statement is a transaction by itself. Every search runs one, so it spares `_guard` too."""
        with self.lock:
            try:
                return self._connection.execute(query, parameters).fetchall()
            except sqlite3.Error as error:
                raise self._failure(error) from error

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._guard():
            if self._connection.in_transaction:
                yield self._connection
                return
            try:
                self._connection.execute("BEGIN")
                yield self._connection
            finally:
                self._connection.rollback()

    @contextmanager
    def writing(self, wait: bool = True) -> Iterator[sqlite3.Connection]:
        """Waits for another process's write without holding `lock`, so that this one's searches go on."""
        deadline = time.monotonic() + _BUSY_SECONDS * wait
        while True:
            with self._guard():
                if self._connection.in_transaction:
                    yield self._connection
                    return
                try:
                    if self._try_to_begin_write(deadline):
                        yield self._connection
                        self._connection.commit()
                        return
                finally:
                    self._connection.rollback()
            time.sleep(_RETRY_SECONDS)

    def _try_to_begin_write(self, deadline: float) -> bool:
        try:
            self._connection.execute("PRAGMA busy_timeout = 0")
            self._connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
        finally:
            self._connection.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")
        return self._connection.in_transaction

    def select(self, query: str, parameters: Any = ()) -> tuple[list[str], list[tuple[Any, ...]]]:
        """The column names and rows of a user's query, which may only read."""
        with self._guard():
            self._connection.set_authorizer(lambda action, *_: int(action not in _READ_ACTIONS))
            try:
                cursor = self._connection.execute(query, parameters)
                return [column[0] for column in cursor.description or ()], cursor.fetchall()
            except (sqlite3.Error, UnicodeError) as error:
                raise InputError(f"read-only SQL failed: {error}") from error
            finally:
                self._connection.set_authorizer(None)

    @contextmanager
    def _exclusive(self) -> Iterator[sqlite3.Connection]:
        """Keeps every other process out across several transactions."""
        with self._guard():
            self._connection.execute("BEGIN EXCLUSIVE")
            try:
                self._connection.execute("PRAGMA locking_mode = EXCLUSIVE")
                self._connection.commit()
                yield self._connection
            finally:
                self._connection.rollback()
                self._connection.execute("PRAGMA locking_mode = NORMAL")
                self._format_version()  # The lock is given up at the next read.

    def backup(self, path: Path) -> None:
        if path.exists():
            raise InputError(f"{path} exists; a backup never overwrites a file")
        with self._guard(), replacing(path) as scratch:
            _create_private(scratch)
            with closing(sqlite3.connect(scratch)) as copy:
                self._connection.backup(copy)

    def close(self) -> None:
        with self.lock:
            self._connection.close()


def _create_private(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
