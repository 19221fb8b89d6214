"""Every change to a memory: adding, consolidating, erasing and re-embedding, each in one transaction."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from memlab.config import Config
from memlab.errors import InputError, StorageError
from memlab.models.embedders import Embedder, Embedding
from memlab.records import Claim, Turn
from memlab.storage.store import ScopeReader, Store
from memlab.tiers.analysis import analyse
from memlab.tiers.consolidation import consolidate, rewrite_without
from memlab.tiers.scope import OpenScopes

_PROBE = "A sentence by which to recognise the model that embedded this memory."
_SAME_MODEL_COSINE = 0.97  # One int8 model on two processors agrees far better; two models, far worse.
_REEMBED_BATCH = 2048


class Writer:
    def __init__(
        self, store: Store, scopes: OpenScopes, embedder: Embedder, config: Config, extracts: bool
    ) -> None:
        self._store, self._scopes, self._embedder = store, scopes, embedder
        self._config, self._extracts = config, extracts
        self._probe: Embedding | None = None
        self._checked: str | None = None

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
            self.check_embedder(claiming=True)
            for turn in (fresh := _fresh(writer, fresh)):
                entry = replace(entries[turn.id], claims=claims(turn)) if claims else entries[turn.id]
                writer.add(entry, await_extraction=self._extracts and turn.role == "user" and not claims)
            if self._consolidates and not claims:
                for session in dict.fromkeys(turn.session for turn in fresh):
                    consolidate(writer, session, self._config, ended=False)
        return fresh

    @property
    def _consolidates(self) -> bool:
        return bool(
            self._config.consolidate_rounds or self._config.consolidate_tokens or self._config.consolidate_on
        )

    def end_session(self, session: str | None, scope: str) -> None:
        with self._store.write(scope) as writer:
            for name in writer.sessions() if session is None else [session]:
                consolidate(writer, name, self._config, ended=True)

    def erase(self, scope: str, chosen: Callable[[Turn], bool]) -> int:
        with self._store.write(scope) as writer:
            ids: Collection[str] = {turn.id for turn in writer.turns() if chosen(turn)}
            if ids:
                rewrite_without(writer, ids, self._config)
                writer.delete_turns(ids)
                writer.start_epoch()
                self._scopes.discard(scope)
        if ids:
            self._store.scrub()
        return len(ids)

    def reembed(self) -> None:
        with self._store.writing():
            for scope in self._store.scopes():
                with self._store.write(scope) as writer:
                    turns = writer.turns()
                    for start in range(0, len(turns), _REEMBED_BATCH):
                        for entry in analyse(
                            turns[start : start + _REEMBED_BATCH], self._embedder, self._config
                        ):
                            writer.replace_passages(entry.turn.id, entry.passages)
                    writer.start_epoch()
                    self._scopes.discard(scope)
            self._record_embedder()

    def is_other_embedder(self, *, by_output: bool) -> bool:
        """Whether the stored vectors come from another model. Judging by output catches a folder that changed."""
        name = self._store.meta("embedder")
        if name is None or not self._store.has_turns():
            return False
        if name != self._embedder.name or not by_output:
            return name != self._embedder.name
        if self._checked != name:
            stored, own = np.array(self._store.meta("probe")), self._probe_vector()
            if stored.shape != own.shape or stored @ own < _SAME_MODEL_COSINE:
                return True
            self._checked = name
        return False

    def check_embedder(self, *, by_output: bool = True, claiming: bool = False) -> None:
        if claiming and not self._store.has_turns():
            self._record_embedder()
        if self.is_other_embedder(by_output=by_output):
            raise StorageError(
                f"{self._store.path} was embedded by {self._store.meta('embedder')}, and {self._embedder.name} is "
                "another model; open it with config=None to use its own, or with reembed=True to switch"
            )

    def _record_embedder(self) -> None:
        self._store.set_meta("embedder", self._embedder.name)
        self._store.set_meta("probe", self._probe_vector().round(4).tolist())
        self._store.set_meta("config", self._config.to_toml())

    def _probe_vector(self) -> np.ndarray:
        self._probe = self._probe or self._embedder.embed_query(_PROBE)
        return self._probe.vector.astype(float)


def _fresh(reader: ScopeReader, turns: Sequence[Turn]) -> list[Turn]:
    fresh: dict[str, Turn] = {}
    for turn in turns:
        known = fresh.get(turn.id) or reader.turn(turn.id)
        if known is None:
            fresh[turn.id] = turn
        elif known.text != turn.text:
            raise InputError(f"turn {turn.id!r} already has another text in scope {reader.scope!r}")
    return list(fresh.values())
