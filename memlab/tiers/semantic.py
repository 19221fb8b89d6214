"""L3: facts and promoted entities.

Neither is stored. Both are worked out from per-turn claims and mentions, so the order of import cannot
matter, and erasing a turn undoes all that followed from it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Reversible
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby, islice

from memlab.config import Config
from memlab.records import Claim, Fact, Turn
from memlab.tiers.episodic import Episodic

Matter = tuple[str, str]  # Who it is about, and what.


@dataclass(frozen=True, slots=True)
class Entity:
    name: str
    sessions: int
    promoted: bool
    confidence: float
    source_ids: tuple[str, ...]


class Semantic:
    def __init__(self, episodic: Episodic) -> None:
        self._episodic = episodic
        self._claims: defaultdict[Matter, dict[tuple[int, str], Claim]] = defaultdict(dict)
        self._histories: dict[Matter, list[Fact]] = {}
        self._stated: dict[tuple[Matter, str], list[Fact]] = {}
        self._config: Config | None = None
        self.matters_of: dict[int, dict[Matter, None]] = {}  # By turn number.

    def add(self, id: str, claim: Claim) -> None:
        number = self._episodic.numbers[id]
        matter = (self._episodic.turns[number].who, claim.statement.matter)
        self._claims[matter][number, claim.statement.value] = claim
        self.matters_of.setdefault(number, {})[matter] = None
        self._histories.pop(matter, None)

    def facts(self, config: Config) -> list[Fact]:
        return [fact for matter in self._claims for fact in self.history(matter, config)]

    def stated_in(self, turn: int, config: Config) -> list[Fact]:
        id, facts = self._episodic.turns[turn].id, []
        for matter in self.matters_of.get(turn, ()):
            self.history(matter, config)
            facts += self._stated[matter, id]
        return facts

    def current(self, fact: Fact, config: Config) -> Fact | None:
        """The fact that holds today on the matter of `fact`."""
        history = self.history((fact.subject, fact.matter), config)
        return history[-1] if history[-1].status == "active" else None

    def claims_behind(self, fact: Fact) -> list[tuple[str, Claim]]:
        turns, sources = self._episodic.turns, set(fact.source_ids)
        claims = self._claims[fact.subject, fact.matter].items()
        return [
            (turns[n].id, claim)
            for (n, value), claim in claims
            if turns[n].id in sources and value == fact.value
        ]

    def history(self, matter: Matter, config: Config) -> list[Fact]:
        """The facts on one matter: those told as history, then the rest from oldest to current."""
        if config is not self._config:
            self._histories, self._config = {}, config
        if matter not in self._histories:
            self._histories[matter] = history = self._derive(matter, config)
            self._stated |= {(matter, id): [] for fact in history for id in fact.source_ids}
            for fact in history:
                for id in fact.source_ids:
                    self._stated[matter, id].append(fact)
        return self._histories[matter]

    def _derive(self, matter: Matter, config: Config) -> list[Fact]:
        turns = self._episodic.turns
        ordered = sorted(
            self._claims[matter].items(),
            key=lambda item: (
                not item[1].statement.past,
                item[1].holds_from,
                turns[item[0][0]].time,
                item[0][0],
            ),
        )
        facts: list[Fact] = []
        replaceable = False
        for (past, _), run in groupby(ordered, key=lambda item: (item[1].statement.past, item[0][1])):
            fact = _fact([(turns[number], claim) for (number, _), claim in run], config)
            if replaceable:
                facts[-1] = replace(facts[-1], status="superseded", valid_until=fact.valid_from)
            facts.append(replace(fact, status="superseded") if past else fact)
            replaceable = not past
        return facts

    def entity(self, name: str, config: Config) -> Entity:
        turns = sorted(
            (self._episodic.turns[n] for n in self._episodic.mentions.get(name, ())), key=lambda t: t.time
        )
        promoted_at = _promotion(turns, config)
        since = 0 if promoted_at is None else len({turn.session for turn in turns[promoted_at:]})
        confidence = _grown(config.promote_confidence, since - 1, config) if since else 0.0
        return Entity(
            name, len({t.session for t in turns}), bool(since), confidence, tuple(t.id for t in turns)
        )


def _grown(confidence: float, repeats: int, config: Config) -> float:
    growth = config.confidence_growth ** min(repeats, 100)
    return max(confidence, min(config.confidence_ceiling, confidence * growth))


def _fact(run: list[tuple[Turn, Claim]], config: Config) -> Fact:
    (first_turn, first), (_, latest) = run[0], run[-1]
    statement, confirmed = latest.statement, any(claim.confirmed for _, claim in run)
    surest = max(claim.statement.confidence for _, claim in run)
    identity = repr((first_turn.who, statement.matter, statement.value, first_turn.id))
    return Fact(
        id=hashlib.sha256(identity.encode()).hexdigest()[:16],
        text=statement.text,
        kind=statement.kind,
        subject=first_turn.who,
        matter=statement.matter,
        value=statement.value,
        status="active",
        confidence=1.0 if confirmed else _grown(surest, len(run) - 1, config),
        confirmed=confirmed,
        source_ids=tuple(turn.id for turn, _ in run),
        valid_from=first.holds_from,
        valid_until=latest.expires,
    )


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
