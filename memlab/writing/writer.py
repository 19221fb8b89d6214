"""Every change to a memory, each in one transaction."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import tomli_w

from memlab.config import Config
from memlab.errors import InputError, StorageError
from memlab.language.lasting import find_statements
from memlab.language.secrets import PLACEHOLDER
from memlab.models.embedders import Embedder
from memlab.records import Claim, Fact, FactKind, Statement, Turn
from memlab.storage.rows import ScopeReader, ScopeWriter
from memlab.storage.store import Store
from memlab.tiers.consolidation import consolidate
from memlab.tiers.scope import OpenScopes, Scope
from memlab.tiers.working import REMEMBERED
from memlab.writing.analysis import analyse, claim, note
from memlab.writing.erasure import erase
from memlab.writing.intake import TimeLike, clean_kind, clean_turns

_log = logging.getLogger(__name__)

_REEMBED_BATCH = 2048
_PROBE = "A sentence by which to recognise the model that embedded this memory."
_SAME_MODEL_COSINE = 0.97  # One int8 model on two processors agrees far better; two models, far worse.


class Writer:
    """`config` may be replaced by one with other query knobs. With `extracts`, user turns join a queue."""

    def __init__(
        self, store: Store, scopes: OpenScopes, embedder: Embedder, config: Config, extracts: bool
    ) -> None:
        self._store, self._scopes, self._embedder = store, scopes, embedder
        self.config, self._extracts = config, extracts
        self.owes_scrub = False

    def add(
        self, turns: Sequence[Turn], scope: str, claims: Callable[[Turn], Sequence[Claim]] | None = None
    ) -> list[Turn]:
        """Store and return the turns that are new. `claims` stands in for what the detector finds in each."""
        with self._store.read(scope) as reader:
            fresh = _fresh(reader, turns)
        if not fresh:
            return []
        # Embedding is the slow part, so it holds no lock; another writer may store the same turn meanwhile.
        entries = {entry.turn.id: entry for entry in analyse(fresh, self._embedder, self.config)}
        with self._store.write(scope) as writer:
            if not self._store.has_turns():
                self._record_origin()
            self.check_embedder(by_output=True)
            for turn in (fresh := _fresh(writer, fresh)):
                entry = replace(entries[turn.id], claims=claims(turn)) if claims else entries[turn.id]
                writer.add(entry, await_extraction=self._extracts and turn.role == "user" and not claims)
            config = self.config
            may_trigger = config.consolidate_on and any(entries[turn.id].claims for turn in fresh)
            if not claims and (config.consolidate_rounds or config.consolidate_tokens or may_trigger):
                for session in dict.fromkeys(turn.session for turn in fresh):
                    consolidate(writer, session, config, ended=False)
        return fresh

    def unforgotten(self, turns: Sequence[Turn], scope: str) -> list[Turn]:
        """The turns but for those that were forgotten and have not been added again since."""
        with self._store.read(scope) as reader:
            return [turn for turn in turns if not reader.was_forgotten(turn) or reader.turn(turn.id)]

    def end_session(self, session: str | None, scope: str) -> None:
        with self._store.write(scope) as writer:
            for name in writer.sessions() if session is None else [session]:
                consolidate(writer, name, self.config, ended=True)

    def record_uses(self, ids: Iterable[str], time: datetime, scope: str) -> None:
        """A recall is worth more than the record of it, so a read-only or full file does not fail it."""
        try:
            with self._store.write(scope) as writer:
                for id in ids:
                    writer.record_use(id, time)
        except StorageError as error:
            _log.warning("%s; this recall does not count as a use", error)

    # A fact that a user types is also stored as a turn, to be found, cited and erased like any other.

    def remember(
        self, text: str, kind: FactKind | None, speaker: str | None, at: TimeLike, scope: str
    ) -> str:
        turn = self._typed_turn(text, speaker, at, "remember")
        found = find_statements(turn.text)
        statement = note(turn.text, found[0].kind if found else "fact", 1.0)
        if found and found[0].text == turn.text.strip() and not found[0].past and found[0].value != "done":
            statement = replace(found[0], confidence=1.0)
        if kind is not None and kind != statement.kind:
            statement = (
                note(turn.text, "todo", 1.0) if kind == "todo" else replace(statement, kind=clean_kind(kind))
            )
        self.add([turn], scope, lambda _: [replace(claim(statement, turn), confirmed=True)])
        return self._fact_id(turn, scope)

    def correct(self, fact_id: str, text: str, at: TimeLike, scope: str) -> str:
        with self._editing(scope) as current:
            fact = self._fact(current, fact_id, scope)
            if fact.status == "superseded":
                raise InputError(
                    f"fact {fact.id!r} is history: correct the one that holds now, or forget its turns"
                )
            turn = self._typed_turn(text, current.episodic.turn(fact.source_ids[0]).speaker, at, fact.id)
            values = (found.value for found in find_statements(turn.text) if found.matter == fact.matter)
            statement = Statement(
                turn.text, "correction", fact.matter, next(values, turn.text.casefold()), 1.0
            )
            # Whatever `at` says, a correction comes after what it corrects.
            latest = max(old.holds_from for _, old in current.semantic.claims_behind(fact))
            holds_from = max(turn.time, latest + timedelta(microseconds=1))
            self.add([turn], scope, lambda _: [Claim(statement, holds_from, confirmed=True)])
        return self._fact_id(turn, scope)

    def amend(self, fact_id: str, scope: str, **changes: Any) -> None:
        """Change the claims behind a fact."""
        with self._editing(scope) as current, self._store.write(scope) as writer:
            for id, old in current.semantic.claims_behind(self._fact(current, fact_id, scope)):
                writer.put_claim(id, replace(old, **changes))

    @contextmanager
    def _editing(self, scope: str) -> Iterator[Scope]:
        """The scope, read in the transaction that then changes it, so that no erasure comes between."""
        with (
            self._scopes.lock(scope),
            self._store.writing(),
            self._scopes.open(scope, self.config) as current,
        ):
            yield current

    def _fact(self, current: Scope, fact_id: str, scope: str) -> Fact:
        for fact in current.semantic.facts(self.config):
            if fact.id == fact_id:
                return fact
        raise InputError(f"there is no fact {fact_id!r} in scope {scope!r}")

    def _typed_turn(self, text: str, speaker: str | None, at: TimeLike, purpose: str) -> Turn:
        fields = {"text": text, "speaker": speaker, "at": at, "session": REMEMBERED}
        turn = clean_turns([fields], self.config.mask_secrets)[0]
        if not turn.text.strip():
            raise InputError("a fact cannot be empty")
        # The same words at the same time may correct two facts, and must then be two turns.
        return replace(turn, id=f"{turn.id}-{purpose}")

    def _fact_id(self, turn: Turn, scope: str) -> str:
        with self._scopes.open(scope, self.config) as current:
            if (number := current.episodic.numbers.get(turn.id)) is None:
                raise InputError(f"scope {scope!r} was erased while the fact was being stored")
            return current.semantic.stated_in(number, self.config)[0].fact.id

    def forget(self, scope: str, ids: set[str] | None, session: str | None) -> int:
        """Delete and count the turns and the facts' turns with `ids`, or else those of `session`, or all."""
        ids = ids and self._turn_ids(scope, ids)
        with self._store.write(scope) as writer:
            if ids is not None:
                turns = [turn for id in sorted(ids) if (turn := writer.turn(id))]
            else:
                turns = writer.turns() if session is None else writer.turns_in(session)
            if turns:
                erase(writer, turns, self.config)
                self._scopes.delete_snapshot(scope)
                self._store.request_scrub()
                self.owes_scrub = True
        self._scopes.refresh(scope, self.config)
        return len(turns)

    def _turn_ids(self, scope: str, ids: set[str]) -> set[str]:
        with self._store.read(scope) as reader:
            if not (others := ids - reader.texts_of(ids).keys()):
                return ids
        with self._scopes.open(scope, self.config) as current:
            facts = current.semantic.facts(self.config)
        return ids.union(*(fact.source_ids for fact in facts if fact.id in others))

    def scrub(self, must: bool) -> None:
        """Clear the file's bytes of all that any process has erased. Unless it `must`, failure is logged."""
        self.owes_scrub = False
        try:
            self._store.scrub_if_requested()
        except StorageError as error:
            message = (
                f"{error}; forgotten turns are gone from the memory, but may remain in the file's bytes "
                "until it is next opened, or forget is called again"
            )
            if must:
                raise StorageError(message) from error
            _log.warning("%s", message)

    # Vectors from two models must never meet in one file.

    def reembed(self) -> None:
        with self._store.writing():
            for scope in self._store.scopes():
                with self._store.write(scope) as writer:
                    self._reembed_scope(writer)
            self._record_origin()

    def _reembed_scope(self, writer: ScopeWriter) -> None:
        turns = writer.turns()
        for start in range(0, len(turns), _REEMBED_BATCH):
            for entry in analyse(turns[start : start + _REEMBED_BATCH], self._embedder, self.config):
                writer.replace_passages(entry.turn.id, entry.passages)
        writer.start_epoch()
        self._scopes.delete_snapshot(writer.scope)

    def _record_origin(self) -> None:
        self._store.set_meta("embedder", self._embedder.name)
        self._store.set_meta("probe", self._probe.round(4).tolist())
        self._store.set_meta("config", tomli_w.dumps(self.config.chosen()))

    def is_other_embedder(self, *, by_output: bool) -> bool:
        """Whether the stored vectors are another model's. Judging by output catches a folder that changed."""
        name = self._store.meta("embedder")
        if name is None or not self._store.has_turns():
            return False
        if name != self._embedder.name or not by_output:
            return name != self._embedder.name
        stored = np.array(self._store.meta("probe"))
        if stored.shape != self._probe.shape:
            return True
        if stored @ self._probe >= _SAME_MODEL_COSINE:
            return False
        # A format 1 file's probe had no query prompt before it, and so reads as a passage does.
        return bool(stored @ self._embedder.embed_passages([_PROBE])[0].vector < _SAME_MODEL_COSINE)

    def check_embedder(self, *, by_output: bool) -> None:
        if self.is_other_embedder(by_output=by_output):
            raise StorageError(
                f"{self._store.path} was embedded by {self._store.meta('embedder')}, and "
                f"{self._embedder.name} is another model; open it with config=None to use its own, "
                "or with reembed=True to switch"
            )

    @cached_property
    def _probe(self) -> np.ndarray:
        return self._embedder.embed_query(_PROBE).vector.astype(float)


def _fresh(reader: ScopeReader, turns: Sequence[Turn]) -> list[Turn]:
    texts, fresh = reader.texts_of(turn.id for turn in turns), []
    for turn in turns:
        if turn.id not in texts:
            texts[turn.id] = turn.text
            fresh.append(turn)
        elif not _is_same_text(texts[turn.id], turn.text):
            raise InputError(f"turn {turn.id!r} already has another text in scope {reader.scope!r}")
    return fresh


def _is_same_text(one: str, other: str) -> bool:
    """Also where only masking differs, as between two releases."""
    return one == other or any(
        PLACEHOLDER in masked
        and whole.startswith(masked.partition(PLACEHOLDER)[0])
        and whole.endswith(masked.rpartition(PLACEHOLDER)[2])
        for masked, whole in ((one, other), (other, one))
    )
