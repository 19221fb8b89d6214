"""Scopes in RAM, kept in step with the database that other threads and processes also write."""

import hashlib
import shutil
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock, RLock
from typing import Any

from memlab.config import Config
from memlab.errors import StorageError
from memlab.indexes.vectors import VectorIndex
from memlab.storage.rows import ScopeReader
from memlab.storage.store import Stamp, Store
from memlab.tiers.episodic import Episodic
from memlab.tiers.semantic import Semantic

_LOCKS = 64  # Shared among scopes by hash, so that their number does not grow with the scopes'.


class Scope:
    """One scope's tiers and indexes. Nothing in it comes from another scope, not even a term's frequency."""

    def __init__(self, epoch: int, snapshot: Path | None) -> None:
        self.stamp = Stamp(epoch, 0)
        self.episodic = Episodic()
        self.semantic = Semantic(self.episodic)
        self.index = VectorIndex(snapshot)
        self.later: dict[str, Any] = {}  # What `retrieval.later` has found since an old turn last changed.
        self.lines: dict[Hashable, Any] = {}  # What `retrieval.lines` has made since the last erasure.
        self.embedder_checked = False  # Once is enough: re-embedding starts a new epoch, and so a new Scope.

    def catch_up(self, reader: ScopeReader, stamp: Stamp) -> None:
        since = self.stamp.version
        for number in self.episodic.numbers_of(reader.erased(since)):
            self.semantic.erase(number)
            self.episodic.erase(number)
            self.lines.clear()
            self.later.clear()
        old_turns = len(self.episodic.turns)
        for batch in reader.batches(since):
            self.episodic.add(batch)
        for id, claim in reader.claims(since):
            self.semantic.add(id, claim)
            if self.episodic.numbers[id] < old_turns:
                self.later.clear()
        for episode in reader.episodes(since):
            self.episodic.add_episode(episode)
        for use in reader.uses(since):
            self.episodic.set_use(*use)
        self.stamp = stamp


class OpenScopes:
    """The most recently used scopes.

    A scope is read under its own lock, so a slow ranking holds up neither writers nor other scopes. That
    lock is always taken before the store's.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._scopes: OrderedDict[str, Scope] = OrderedDict()
        self._locks = [RLock() for _ in range(_LOCKS)]
        self._table_lock = Lock()
        self.lookups = self.loads = 0

    def lock(self, name: str) -> RLock:
        return self._locks[hash(name) % _LOCKS]

    @contextmanager
    def open(self, name: str, config: Config) -> Iterator[Scope]:
        """A scope as it is in the database now. It does not change while it is open."""
        with self.lock(name):
            yield self._current(name, config)

    def _current(self, name: str, config: Config) -> Scope:
        with self._table_lock:
            # Out of the table while it changes, so that an interrupted catch-up leaves nothing half done.
            scope = self._scopes.pop(name, None)
        if scope is None or scope.stamp != self._store.stamp(name):
            scope = self._caught_up(name, scope)
        with self._table_lock:
            self._scopes[name] = scope
            while len(self._scopes) > config.open_scopes:
                self._scopes.popitem(last=False)
            self.lookups += 1
        return scope

    def _caught_up(self, name: str, scope: Scope | None) -> Scope:
        with self._store.read(name) as reader:
            stamp = self._store.stamp(name)
            if scope is None or scope.stamp.epoch != stamp.epoch or scope.episodic.is_mostly_erased:
                folder = self._snapshot_folder(name)
                scope = Scope(stamp.epoch, folder and folder / "vectors.faiss")
                self.loads += 1
            scope.catch_up(reader, stamp)
            return scope

    def index(self, name: str, scope: Scope, config: Config) -> bool:
        """Bring a scope's vector index up to date, and say whether it has one."""
        if not (scope.episodic.numbers and config.dense_candidates):
            return False
        scope.index.sync(scope.episodic.vectors, config)
        # The index still holds the vectors of turns erased since it was loaded, which must not reach disk.
        if (
            scope.index.worth_saving
            and not scope.episodic.erased_count
            and (folder := self._snapshot_folder(name))
        ):
            # Under the write lock, so that it cannot outlive an erasure. A search needs no snapshot,
            # so a busy, full or read-only database must neither delay nor fail it.
            with suppress(StorageError), self._store.writing(wait=False):
                if self._store.stamp(name).epoch == scope.stamp.epoch:
                    folder.parent.mkdir(mode=0o700, exist_ok=True)
                    scope.index.save()
        return True

    def refresh(self, name: str, config: Config) -> None:
        """Bring a scope up to date if it is in RAM, so that what was erased does not linger there."""
        with self.lock(name):
            if name in self._scopes:
                self._current(name, config)

    def delete_snapshot(self, name: str) -> None:
        """Call it inside a write transaction."""
        if (folder := self._snapshot_folder(name)) and folder.exists():
            shutil.rmtree(folder)

    def _snapshot_folder(self, name: str) -> Path | None:
        path = self._store.path
        return path and path.with_name(f"{path.name}.index") / hashlib.sha256(name.encode()).hexdigest()[:24]
