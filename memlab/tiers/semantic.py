"""L3: facts and promoted entities.

Neither is stored. Both are worked out from per-turn claims and mentions, so the order of import cannot
matter, and erasing a turn undoes all that followed from it.
"""

from collections import defaultdict
from collections.abc import Reversible
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

from memlab.config import Config
from memlab.records import Claim, Fact, Turn
from memlab.tiers.episodic import Episodic
from memlab.tiers.history import History, grown, order
from memlab.tiers.revisions import Revisions, Said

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
        self._histories: dict[Matter, History] = {}
        self._revisions: defaultdict[str, Revisions] = defaultdict(Revisions)  # By whom they are about.
        self._growth: tuple[float, float] | None = None  # The knobs that the histories were made under.
        self.matters_of: dict[int, dict[Matter, None]] = {}  # By turn number.

    def add(self, id: str, claim: Claim) -> None:
        number = self._episodic.numbers[id]
        turn = self._episodic.turns[number]
        matter, key = (turn.who, claim.statement.matter), (number, claim.statement.value)
        history = self._histories.get(matter)
        if history and key not in self._claims[matter] and history.ends_before(order(number, turn, claim)):
            history.append(number, turn, claim)
        else:
            self._histories.pop(matter, None)
        if key not in self._claims[matter]:
            self._revisions[turn.who].add(number, turn, claim)
        self._claims[matter][key] = claim
        self.matters_of.setdefault(number, {})[matter] = None

    def facts(self, config: Config) -> list[Fact]:
        histories = (self._history(matter, config) for matter in self._claims)
        return [self._revised(fact) for history in histories for fact in history.facts()]

    def stated_in(self, turn: int, config: Config) -> list[Fact]:
        histories = (self._history(matter, config) for matter in self.matters_of.get(turn, ()))
        return [self._revised(fact) for history in histories for fact in history.stated_in(turn)]

    def current(self, fact: Fact, config: Config) -> Fact | None:
        """The fact that holds today in place of `fact`, however many changes lie between."""
        matter, seen = fact.matter, set()
        while matter not in seen:
            seen.add(matter)
            last = self._history((fact.subject, matter), config).last()
            if not (said := self._replacement(last)):
                return last if last.status == "active" else None
            matter = said.statement.matter
        return None

    def _replacement(self, fact: Fact) -> Said | None:
        return self._revisions[fact.subject].replacement(fact.source_ids[-1], fact.matter)

    def _revised(self, fact: Fact) -> Fact:
        """The fact, as history if a claim on another matter has replaced it."""
        if said := self._replacement(fact):
            return replace(fact, status="superseded", valid_until=said.claim.holds_from)
        return fact

    def claims_behind(self, fact: Fact) -> list[tuple[str, Claim]]:
        turns, sources = self._episodic.turns, set(fact.source_ids)
        claims = self._claims[fact.subject, fact.matter].items()
        return [
            (turns[n].id, claim)
            for (n, value), claim in claims
            if turns[n].id in sources and value == fact.value
        ]

    def _history(self, matter: Matter, config: Config) -> History:
        if (growth := (config.confidence_growth, config.confidence_ceiling)) != self._growth:
            self._histories, self._growth = {}, growth
        if matter not in self._histories:
            history, turns = History(config), self._episodic.turns
            claims = [(number, turns[number], claim) for (number, _), claim in self._claims[matter].items()]
            for claimed in sorted(claims, key=lambda claimed: order(*claimed)):
                history.append(*claimed)
            self._histories[matter] = history
        return self._histories[matter]

    def entity(self, name: str, config: Config) -> Entity:
        turns = sorted(
            (self._episodic.turns[n] for n in self._episodic.mentions.get(name, ())), key=lambda t: t.time
        )
        promoted_at = _promotion(turns, config)
        since = 0 if promoted_at is None else len({turn.session for turn in turns[promoted_at:]})
        confidence = grown(config.promote_confidence, since - 1, config) if since else 0.0
        return Entity(
            name, len({t.session for t in turns}), bool(since), confidence, tuple(t.id for t in turns)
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
