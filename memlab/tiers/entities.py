"""Entities that come up often enough to be promoted to L3."""

from collections.abc import Reversible
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from memlab.config import Config
from memlab.records import Turn
from memlab.tiers.episodic import Episodic
from memlab.tiers.semantic import grown


@dataclass(frozen=True, slots=True)
class Entity:
    name: str
    sessions: int
    promoted: bool
    confidence: float
    source_ids: tuple[str, ...]


def entity(episodic: Episodic, name: str, config: Config) -> Entity:
    turns = sorted((episodic.turns[n] for n in episodic.mentions.get(name, ())), key=lambda t: t.time)
    promoted_at = _promotion(turns, config)
    since = 0 if promoted_at is None else len({turn.session for turn in turns[promoted_at:]})
    confidence = grown(config.promote_confidence, since - 1, config) if since else 0.0
    return Entity(name, len({t.session for t in turns}), bool(since), confidence, tuple(t.id for t in turns))


def _promotion(turns: list[Turn], config: Config) -> int | None:
    """The index of the mention with which an entity had come up often enough, within the time allowed."""
    sessions: dict[str, datetime] = {}  # Each with its latest mention, the oldest first.
    by_user: list[datetime] = []
    for index, turn in enumerate(turns):
        sessions.pop(turn.session, None)
        sessions[turn.session] = turn.time
        by_user += [turn.time] * (turn.role == "user")
        if len(sessions) >= config.promote_sessions and len(by_user) >= config.promote_user_mentions:
            needed = _last(sessions.values(), config.promote_sessions) + _last(
                by_user, config.promote_user_mentions
            )
            if (
                not config.promote_hours
                or (turn.time - min(needed)).total_seconds() <= 3600 * config.promote_hours
            ):
                return index
    return None


def _last(times: Reversible[datetime], count: int) -> list[datetime]:
    return list(islice(reversed(times), count))
