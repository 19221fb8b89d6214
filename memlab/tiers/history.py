"""The facts on one matter, worked out from its claims in order of time."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from memlab.config import Config
from memlab.records import Claim, Fact, Turn

Order = tuple[bool, datetime, datetime, int]


def order(number: int, turn: Turn, claim: Claim) -> Order:
    """Claims told as history come first, then the rest from oldest to current."""
    return not claim.statement.past, claim.holds_from, turn.time, number


def grown(confidence: float, repeats: int, config: Config) -> float:
    growth = config.confidence_growth ** min(repeats, 100)
    return max(confidence, min(config.confidence_ceiling, confidence * growth))


@dataclass(slots=True)
class _Run:
    """Consecutive claims of one value, which make one fact."""

    first_turn: Turn
    first: Claim
    latest: Claim
    surest: float = 0.0
    confirmed: bool = False
    source_ids: list[str] = field(default_factory=list)
    replaced_at: datetime | None = None
    fact: Fact | None = None  # Kept until the run changes.


class History:
    """A claim at the end changes only the last fact or two, so a live chat never rereads the earlier ones."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._runs: list[_Run] = []
        self._runs_of: defaultdict[int, list[_Run]] = defaultdict(list)  # By turn number.
        self._end: Order | None = None

    def ends_before(self, place: Order) -> bool:
        return self._end is None or self._end <= place

    def append(self, number: int, turn: Turn, claim: Claim) -> None:
        said, run = claim.statement, self._runs[-1] if self._runs else None
        if run is None or (run.first.statement.past, run.first.statement.value) != (said.past, said.value):
            if run and not run.first.statement.past:
                run.replaced_at, run.fact = claim.holds_from, None
            self._runs.append(run := _Run(turn, claim, claim))
        run.latest, run.fact = claim, None
        run.surest = max(run.surest, said.confidence)
        run.confirmed |= claim.confirmed
        run.source_ids.append(turn.id)
        self._runs_of[number].append(run)
        self._end = order(number, turn, claim)

    def facts(self) -> list[Fact]:
        return list(map(self._fact, self._runs))

    def stated_in(self, number: int) -> list[Fact]:
        return list(map(self._fact, self._runs_of[number]))

    def last(self) -> Fact:
        return self._fact(self._runs[-1])

    def _fact(self, run: _Run) -> Fact:
        if run.fact is None:
            said, who = run.latest.statement, run.first_turn.who
            identity = repr((who, said.matter, said.value, run.first_turn.id))
            run.fact = Fact(
                id=hashlib.sha256(identity.encode()).hexdigest()[:16],
                text=said.text,
                kind=said.kind,
                subject=who,
                matter=said.matter,
                value=said.value,
                status="superseded" if said.past or run.replaced_at else "active",
                confidence=1.0 if run.confirmed else grown(run.surest, len(run.source_ids) - 1, self._config),
                confirmed=run.confirmed,
                source_ids=tuple(run.source_ids),
                valid_from=run.first.holds_from,
                valid_until=run.replaced_at or run.latest.expires,
            )
        return run.fact
