"""What is archived or out of reach. Nothing is deleted for its age, so a change of knobs brings it back."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np

from memlab.config import Config
from memlab.language.entities import find_entities
from memlab.language.terms import terms
from memlab.records import Fact
from memlab.tiers.entities import Entity, entity
from memlab.tiers.scope import Scope

DAY_SECONDS = 86_400


def has_expired(fact: Fact, now: datetime) -> bool:
    return fact.status == "active" and fact.valid_until is not None and fact.valid_until <= now


def recallable(scope: Scope, now: datetime, config: Config) -> Callable[[Fact], bool]:
    """A test of whether a fact may be shown as one that holds."""
    archives = config.archive_days or config.capacity or config.facts_per_session
    archived = (
        {fact.id for fact in facts_at(scope, now, config) if fact.status == "archived"} if archives else ()
    )

    def test(fact: Fact) -> bool:
        wanted = fact.kind in config.fact_kinds and fact.confidence >= config.fact_confidence
        return wanted and fact.status == "active" and not has_expired(fact, now) and fact.id not in archived

    return test


def _last_used(scope: Scope, memory: Fact | Entity) -> float:
    """When any of its turns was last said or recalled."""
    episodic, used_at = scope.episodic, scope.episodic.passages["used_at"]
    return max(used_at[episodic.passages_of(episodic.numbers[id]).start] for id in memory.source_ids)


def _is_idle(scope: Scope, memory: Fact | Entity, now: datetime, config: Config) -> bool:
    limit = config.archive_days * DAY_SECONDS
    return bool(limit) and now.timestamp() - _last_used(scope, memory) > limit


def facts_at(scope: Scope, now: datetime, config: Config) -> list[Fact]:
    """Every fact, with those archived that have expired, gone unused, or do not fit a limit."""
    facts = scope.semantic.facts(config)
    held = (fact for fact in facts if fact.status == "active" and not has_expired(fact, now))
    kept = [fact for fact in held if not _is_idle(scope, fact, now, config)]
    if config.facts_per_session:
        kept = _surest_of_each_session(scope, kept, config.facts_per_session)
    if config.capacity:
        kept = sorted(kept, key=partial(_last_used, scope))[-config.capacity :]
    ids = {fact.id for fact in kept}
    return [
        replace(f, status="archived", in_profile=False) if f.status == "active" and f.id not in ids else f
        for f in facts
    ]


def _surest_of_each_session(scope: Scope, facts: list[Fact], count: int) -> list[Fact]:
    taken: Counter[str] = Counter()
    kept = []
    for fact in sorted(facts, key=lambda fact: -fact.confidence):
        session = scope.episodic.turn(fact.source_ids[-1]).session
        taken[session] += 1
        if taken[session] <= count:
            kept.append(fact)
    return kept


def reachable(scope: Scope, message: str, now: datetime, config: Config) -> np.ndarray | None:
    """A mask of the passages that recall may return, or None for all."""
    facts_only = "l2" not in config.tiers
    if not (facts_only or config.horizon_hours or config.archive_days or config.tags):
        return scope.episodic.present if scope.episodic.has_gaps else None
    episodic = scope.episodic

    def mask_of(ids: list[str]) -> np.ndarray:
        turns = np.zeros(len(episodic.turns), bool)
        turns[[episodic.numbers[id] for id in ids]] = True
        return turns[episodic.passages["turn"]]

    mask = np.full(len(episodic.passages), not facts_only)
    if config.horizon_hours:
        mask &= now.timestamp() - episodic.passages["at"] <= 3600 * config.horizon_hours
    if "l3" in config.tiers and (facts_only or config.horizon_hours):
        facts = filter(recallable(scope, now, config), scope.semantic.facts(config))
        lasting: list[Fact | Entity] = [*facts, *promoted(scope, find_entities(message), now, config)]
        mask |= mask_of([id for memory in lasting for id in memory.source_ids])
    if config.archive_days:
        mask &= now.timestamp() - episodic.passages["used_at"] <= config.archive_days * DAY_SECONDS
    if config.tags:
        wanted = set(map(_stemmed, config.tags))
        tagged = (
            e for e in episodic.episodes.values() if wanted.intersection(map(_stemmed, e.tags + e.entities))
        )
        mask &= mask_of([id for episode in tagged for id in episode.turn_ids])
    return mask & episodic.present


def _stemmed(label: str) -> str:
    return " ".join(terms(label)) or label.casefold()


def promoted(scope: Scope, names: list[str], now: datetime, config: Config) -> list[Entity]:
    """Those of the named entities that are in L3, sure enough to recall, and not archived."""
    entities = (entity(scope.episodic, name, config) for name in dict.fromkeys(map(str.casefold, names)))
    sure = (found for found in entities if found.promoted and found.confidence >= config.fact_confidence)
    return [found for found in sure if not _is_idle(scope, found, now, config)]
