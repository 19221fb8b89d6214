"""Adding, consolidating and re-embedding, each in one transaction."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from memlab.config import Config
from memlab.errors import InputError
from memlab.models.embedders import Embedder
from memlab.records import Claim, Turn
from memlab.storage.store import ScopeReader, ScopeWriter, Store
from memlab.tiers.analysis import analyse
from memlab.tiers.consolidation import consolidate, sessions_due
from memlab.tiers.origin import Origin
from memlab.tiers.scope import OpenScopes

_REEMBED_BATCH = 2048


class Writer:
    def __init__(
        self, store: Store, scopes: OpenScopes, embedder: Embedder, config: Config, extracts: bool
    ) -> None:
        self._store, self._scopes, self._embedder = store, scopes, embedder
        self._config, self._extracts = config, extracts
        self.origin = Origin(store, embedder, config)

    def add(
        self, turns: Sequence[Turn], scope: str, claims: Callable[[Turn], Sequence[Claim]] | None = None
    ) -> list[Turn]:
        """Store and return the turns that are new. `claims` stands in for what the rules find in each."""
        with self._store.read(scope) as reader:
            fresh = _fresh(reader, turns)
        if not fresh:
            return []
        # Embedding is the slow part, so it holds no lock; another writer may store the same turn meanwhile.
        entries = {entry.turn.id: entry for entry in analyse(fresh, self._embedder, self._config)}
        with self._store.write(scope) as writer:
            if not self._store.has_turns():
                self.origin.record()
            self.origin.check_embedder(by_output=True)
            for turn in (fresh := _fresh(writer, fresh)):
                entry = replace(entries[turn.id], claims=claims(turn)) if claims else entries[turn.id]
                writer.add(entry, await_extraction=self._extracts and turn.role == "user" and not claims)
            if not claims:
                for session in sessions_due(fresh, self._config):
                    consolidate(writer, session, self._config, ended=False)
        return fresh

    def end_session(self, session: str | None, scope: str) -> None:
        with self._store.write(scope) as writer:
            for name in writer.sessions() if session is None else [session]:
                consolidate(writer, name, self._config, ended=True)

    def record_uses(self, ids: Iterable[str], time: datetime, scope: str) -> None:
        with self._store.write(scope) as writer:
            for id in ids:
                writer.record_use(id, time)

    def reembed(self) -> None:
        with self._store.writing():
            for scope in self._store.scopes():
                with self._store.write(scope) as writer:
                    self._reembed_scope(writer)
            self.origin.record()

    def _reembed_scope(self, writer: ScopeWriter) -> None:
        turns = writer.turns()
        for start in range(0, len(turns), _REEMBED_BATCH):
            for entry in analyse(turns[start : start + _REEMBED_BATCH], self._embedder, self._config):
                writer.replace_passages(entry.turn.id, entry.passages)
        writer.start_epoch()
        self._scopes.discard(writer.scope)


def _fresh(reader: ScopeReader, turns: Sequence[Turn]) -> list[Turn]:
    fresh: dict[str, Turn] = {}
    for turn in turns:
        known = fresh.get(turn.id) or reader.turn(turn.id)
        if known is None:
            fresh[turn.id] = turn
        elif known.text != turn.text:
            raise InputError(f"turn {turn.id!r} already has another text in scope {reader.scope!r}")
    return list(fresh.values())
