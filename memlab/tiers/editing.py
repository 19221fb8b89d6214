"""What a user can do to facts: remember, correct, confirm and expire them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from memlab.config import Config
from memlab.errors import InputError
from memlab.language.statements import find_statements
from memlab.records import Claim, Fact, FactKind, Statement, Turn
from memlab.storage.store import Store
from memlab.tiers.analysis import claim, note
from memlab.tiers.intake import TimeLike, clean_kind, clean_turns
from memlab.tiers.scope import OpenScopes, Scope
from memlab.tiers.writing import Writer

_SESSION = "remembered"


class FactEditor:
    """A fact that a user types is also stored as a turn, to be found, cited and erased like any other."""

    def __init__(self, store: Store, scopes: OpenScopes, writer: Writer, scope: str, config: Config) -> None:
        self._store, self._scopes, self._writer = store, scopes, writer
        self._scope, self._config = scope, config

    def remember(self, text: str, kind: FactKind | None, speaker: str | None, at: TimeLike) -> str:
        turn = self._turn(text, speaker, at)
        statements = find_statements(turn.text) or [note(turn.text, "fact", 1.0)]
        if kind is not None:
            statements = [replace(statement, kind=clean_kind(kind)) for statement in statements]
        claims = [claim(statement, turn) for statement in statements]
        return self._fact_id(self._keep(turn, claims, "remember"))

    def correct(self, fact_id: str, text: str, at: TimeLike) -> str:
        with self._editing() as scope:
            turn_id = self._keep_correction(scope, self._fact(scope, fact_id), text, at)
        return self._fact_id(turn_id)

    def _keep_correction(self, scope: Scope, fact: Fact, text: str, at: TimeLike) -> str:
        if fact.status == "superseded":
            raise InputError(
                f"fact {fact.id!r} is history: correct the one that holds now, or forget its turns"
            )
        turn = self._turn(text, scope.episodic.turn(fact.source_ids[0]).speaker, at)
        values = (s.value for s in find_statements(turn.text) if s.matter == fact.matter)
        statement = Statement(turn.text, "correction", fact.matter, next(values, turn.text.casefold()), 1.0)
        # Whatever `at` says, a correction comes after what it corrects.
        latest = max(old.holds_from for _, old in scope.semantic.claims_behind(fact))
        holds_from = max(turn.time, latest + timedelta(microseconds=1))
        return self._keep(turn, [Claim(statement, holds_from)], fact.id)

    def amend(self, fact_id: str, **changes: Any) -> None:
        """Change the claims behind a fact."""
        with self._editing() as scope, self._store.write(self._scope) as writer:
            for id, old in scope.semantic.claims_behind(self._fact(scope, fact_id)):
                writer.put_claim(id, replace(old, **changes))

    @contextmanager
    def _editing(self) -> Iterator[Scope]:
        """The scope, read in the transaction that then changes it, so that no erasure comes between."""
        with (
            self._scopes.lock(self._scope),
            self._store.writing(),
            self._scopes.open(self._scope, self._config) as scope,
        ):
            yield scope

    def _fact(self, scope: Scope, fact_id: str) -> Fact:
        for fact in scope.semantic.facts(self._config):
            if fact.id == fact_id:
                return fact
        raise InputError(f"there is no fact {fact_id!r} in scope {self._scope!r}")

    def _turn(self, text: str, speaker: str | None, at: TimeLike) -> Turn:
        fields = {"text": text, "speaker": speaker, "at": at, "session": _SESSION}
        turn = clean_turns([fields], self._config.mask_secrets)[0]
        if not turn.text.strip():
            raise InputError("a fact cannot be empty")
        return turn

    def _keep(self, turn: Turn, claims: list[Claim], purpose: str) -> str:
        # The same words at the same time may correct two facts, and must then be two turns.
        turn = replace(turn, id=f"{turn.id}-{purpose}")
        self._writer.add([turn], self._scope, lambda _: [replace(c, confirmed=True) for c in claims])
        return turn.id

    def _fact_id(self, turn_id: str) -> str:
        with self._scopes.open(self._scope, self._config) as scope:
            if (number := scope.episodic.numbers.get(turn_id)) is None:
                raise InputError(f"scope {self._scope!r} was erased while the fact was being stored")
            return scope.semantic.stated_in(number, self._config)[0].id
