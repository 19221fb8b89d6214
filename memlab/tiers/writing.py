"""Every change to a memory: adding, consolidating, erasing and re-embedding, each in one transaction."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import tomli_w

from memlab.config import Config
from memlab.errors import InputError, StorageError
from memlab.knobs import CUSTOM_SIGNAL
from memlab.models.embedders import Embedder, Embedding
from memlab.records import Claim, Turn
from memlab.storage.store import ScopeReader, Store
from memlab.tiers.analysis import analyse
from memlab.tiers.consolidation import consolidate, rewrite_without, sessions_due
from memlab.tiers.scope import OpenScopes

_log = logging.getLogger(__name__)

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
                self._record_embedder()
            self.check_embedder(by_output=True)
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

    def erase(self, scope: str, chosen: Callable[[Turn], bool]) -> int:
        with self._store.write(scope) as writer:
            if ids := {turn.id for turn in writer.turns() if chosen(turn)}:
                rewrite_without(writer, ids, self._config)
                writer.delete_turns(ids)
                writer.start_epoch()
                self._scopes.discard(scope)
                self._store.request_scrub()
        self._scrub()
        return len(ids)

    def finish_erasure(self) -> None:
        """Complete an erasure that was cut short. A file that cannot be rewritten can still be read."""
        try:
            self._scrub()
        except StorageError as error:
            _log.warning("%s", error)

    def _scrub(self) -> None:
        try:
            self._store.scrub_if_requested()
        except StorageError as error:
            raise StorageError(
                f"{error}; forgotten turns are gone from the memory, but may remain in the file's bytes "
                "until it is next opened, or forget is called again"
            ) from error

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
        """Whether the stored vectors are another model's. Judging by output catches a folder that changed."""
        name = self._store.meta("embedder")
        if name is None or not self._store.has_turns():
            return False
        if name != self._embedder.name or not by_output:
            return name != self._embedder.name
        stored, own = np.array(self._store.meta("probe")), self._probe_vector()
        return stored.shape != own.shape or stored @ own < _SAME_MODEL_COSINE

    def check_embedder(self, *, by_output: bool) -> None:
        if self.is_other_embedder(by_output=by_output):
            raise StorageError(
                f"{self._store.path} was embedded by {self._store.meta('embedder')}, and "
                f"{self._embedder.name} is another model; open it with config=None to use its own, "
                "or with reembed=True to switch"
            )

    def _record_embedder(self) -> None:
        self._store.set_meta("embedder", self._embedder.name)
        self._store.set_meta("probe", self._probe_vector().round(4).tolist())
        self._store.set_meta("config", tomli_w.dumps(_lasting_knobs(self._config)))

    def _probe_vector(self) -> np.ndarray:
        self._probe = self._probe or self._embedder.embed_query(_PROBE)
        return self._probe.vector.astype(float)


def _lasting_knobs(config: Config) -> dict[str, object]:
    """The ingest knobs and the user's own choices: the rest follow the defaults of whichever memlab reads it.

    A custom signal's weight is left out, since its function is not in the file.
    """
    defaults = Config().knobs()
    return config.stage("ingest") | {
        name: value
        for name, value in config.knobs().items()
        if value != defaults.get(name) and not name.startswith(f"weights.{CUSTOM_SIGNAL}")
    }


def _fresh(reader: ScopeReader, turns: Sequence[Turn]) -> list[Turn]:
    fresh: dict[str, Turn] = {}
    for turn in turns:
        known = fresh.get(turn.id) or reader.turn(turn.id)
        if known is None:
            fresh[turn.id] = turn
        elif known.text != turn.text:
            raise InputError(f"turn {turn.id!r} already has another text in scope {reader.scope!r}")
    return list(fresh.values())
