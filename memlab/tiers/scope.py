"""Scopes in RAM, kept in step with the database that other threads and processes also write."""

import hashlib
import shutil
from collections import OrderedDict
from contextlib import suppress
from itertools import islice
from pathlib import Path

from memlab.config import Config
from memlab.errors import StorageError
from memlab.storage.store import ScopeReader, Stamp, Store
from memlab.storage.vector_index import VectorIndex
from memlab.tiers.episodic import Episodic
from memlab.tiers.semantic import Semantic

_LOAD_BATCH = 4096


class Scope:
    """One scope's tiers and indexes. Nothing in it comes from another scope, not even a term's frequency."""

    def __init__(self, epoch: int, snapshot: Path | None) -> None:
        self.stamp = Stamp(epoch, 0)
        self.episodic = Episodic()
        self.semantic = Semantic(self.episodic)
        self.index = VectorIndex(snapshot)

    def catch_up(self, reader: ScopeReader, stamp: Stamp) -> None:
        since = self.stamp.version
        entries = reader.entries(since)
        while batch := list(islice(entries, _LOAD_BATCH)):
            self.episodic.add(batch)
        for id, claim in reader.claims(since):
            self.semantic.add(id, claim)
        for episode in reader.episodes(since):
            self.episodic.add_episode(episode)
        for use in reader.uses(since):
            self.episodic.set_use(*use)
        self.stamp = stamp


class OpenScopes:
    """The most recently used scopes. Callers hold the store's lock for as long as they read one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._scopes: OrderedDict[str, Scope] = OrderedDict()
        self.lookups = self.loads = 0

    def current(self, name: str, config: Config) -> Scope:
        # Out of the table while it changes, so that an interrupted catch-up leaves nothing half done.
        scope = self._scopes.pop(name, None)
        self.lookups += 1
        with self._store.read(name) as reader:
            stamp = reader.stamp()
            if scope is None or scope.stamp.epoch != stamp.epoch:
                folder = self._snapshot_folder(name)
                scope = Scope(stamp.epoch, folder and folder / "vectors.faiss")
                self.loads += 1
            if scope.stamp != stamp:
                scope.catch_up(reader, stamp)
        self._scopes[name] = scope
        while len(self._scopes) > config.open_scopes:
            self._scopes.popitem(last=False)
        return scope

    def index(self, name: str, scope: Scope, config: Config) -> bool:
        """Bring a scope's vector index up to date, and say whether it has one."""
        if not (scope.episodic.turns and config.dense_candidates):
            return False
        scope.index.sync(scope.episodic.vectors, config)
        if scope.index.worth_saving:
            # Under the write lock, so that it cannot outlive an erasure. A search needs no snapshot,
            # so a full or read-only disk must not fail it.
            with suppress(StorageError), self._store.writing(), self._store.read(name) as reader:
                if reader.stamp().epoch == scope.stamp.epoch:
                    scope.index.save(scope.episodic.vectors)
        return True

    def discard(self, name: str) -> None:
        self._scopes.pop(name, None)
        if (folder := self._snapshot_folder(name)) and folder.exists():
            shutil.rmtree(folder)

    def _snapshot_folder(self, name: str) -> Path | None:
        path = self._store.path
        return path and path.with_name(f"{path.name}.index") / hashlib.sha256(name.encode()).hexdigest()[:24]
