"""L3: facts and the profile.

Neither is stored. Both are worked out from per-turn claims, so the order of import cannot matter,
and erasing a turn undoes all that followed from it.
"""

import hashlib
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

from memlab.config import Config
from memlab.language.terms import terms
from memlab.records import Claim, Fact
from memlab.tiers.episodic import Episodic

Matter = tuple[str, str]  # Whom it is about, and what.
Key = tuple[str, bool, str]  # Whom it is about, whether it is a to-do, and a term.

_COMMON = 30  # A term that so many matters share singles none out.


class Said(NamedTuple):
    """A claim in its place: those told as history first, then the rest from the oldest to the current."""

    is_current: bool
    holds_from: datetime
    at: datetime
    number: int  # Of its turn.
    value: str


class Held(NamedTuple):
    """A fact, the passage that last stated it, and the passage that replaced it, if any."""

    fact: Fact
    passage: int
    replacement: int | None


class Semantic:
    """A fact is a run of claims that give one matter the same value. The next run supersedes it."""

    def __init__(self, episodic: Episodic) -> None:
        self._episodic = episodic
        self._histories: dict[Matter, list[Said]] = {}
        # By turn number, then matter and value.
        self._claims: dict[int, dict[tuple[Matter, str], Claim]] = {}
        self._held: defaultdict[Matter, dict[int, Held]] = defaultdict(dict)  # By place in the history.
        self._growth = (0.0, 0.0)  # The knobs that those were made under.
        self._standing: dict[Matter, None] = {}
        self._profile: list[Held] | None = None
        # The matters whose latest claim holds a term, and those whose latest claim ends what holds it.
        self._about: dict[Key, set[Matter]] = {}
        self._enders: dict[Key, set[Matter]] = {}
        self._ends_facts = False  # Whether any claim ends something other than a to-do.
        self._entries: dict[Matter, tuple[dict[Key, set[Matter]], frozenset[Key]]] = {}  # Where each stands.

    def add(self, id: str, claim: Claim) -> None:
        number, statement = self._episodic.numbers[id], claim.statement
        matter = (self._episodic.turns[number].who, statement.matter)
        claims = self._claims.setdefault(number, {})
        self._ends_facts |= bool(statement.ends) and statement.kind != "todo"
        with self._changing(matter) as history:
            if old := claims.get((matter, statement.value)):
                del history[bisect_left(history, self._said(number, old))]
            insort(history, self._said(number, claim))
            claims[matter, statement.value] = claim
            if claim.standing or claim.confirmed:
                self._standing[matter] = None
        row = self._episodic.passages[self._episodic.passage_with(number, statement.text)]
        row["lasting"] = max(row["lasting"], statement.confidence)
        row["confirmed"] = max(row["confirmed"], claim.confirmed)

    def erase(self, number: int) -> None:
        for (matter, _), claim in self._claims.get(number, {}).items():
            with self._changing(matter) as history:
                del history[bisect_left(history, self._said(number, claim))]
        self._claims.pop(number, None)

    @contextmanager
    def _changing(self, matter: Matter) -> Iterator[list[Said]]:
        """A matter's history to edit. What was worked out from it is dropped, and its terms indexed anew."""
        if history := self._histories.setdefault(matter, []):
            self._drop_derived(matter)
            table, keys = self._index_entries(matter)
            for key in keys:
                table[key].remove(matter)
                if not table[key]:
                    del table[key]
            del self._entries[matter]
        yield history
        if history:
            table, keys = self._index_entries(matter)
            for key in keys:
                table.setdefault(key, set()).add(matter)
            self._drop_derived(matter)
        else:
            del self._histories[matter]
            self._standing.pop(matter, None)

    def _index_entries(self, matter: Matter) -> tuple[dict[Key, set[Matter]], frozenset[Key]]:
        if matter not in self._entries:
            said = self._claim(matter, self._histories[matter][-1]).statement
            is_todo = said.kind == "todo"
            own = said.ends.split() or (
                said.matter.partition(":")[2].split() if is_todo else terms(said.text)
            )
            keys = frozenset((matter[0], is_todo, term) for term in own)
            self._entries[matter] = self._enders if said.ends else self._about, keys
        return self._entries[matter]

    def _said(self, number: int, claim: Claim) -> Said:
        at = self._episodic.turns[number].time
        return Said(not claim.statement.past, claim.holds_from, at, number, claim.statement.value)

    def _claim(self, matter: Matter, said: Said) -> Claim:
        return self._claims[said.number][matter, said.value]

    def _drop_derived(self, matter: Matter) -> None:
        """For a matter, and for those that it may end or compete with to be ended."""
        changed = {matter}
        if self._enders:
            own = self._index_entries(matter)[1]
            enders = (self._entries[ender][1] for ender in _union(self._enders, own, _COMMON + 1))
            keys = own.union(*(named for named in enders if named <= own or own <= named))
            changed |= _union(self._about, keys, _COMMON + 1)
        for other in changed:
            self._held.pop(other, None)
            if other in self._standing:
                self._profile = None

    def facts(self, config: Config) -> list[Fact]:
        """Each matter's facts from the oldest on, and the matters in the order in which they came up."""
        firsts = sorted((said[0].at, said[0].number, matter) for matter, said in self._histories.items())
        facts = (held.fact for *_, matter in firsts for held in self._runs(matter, config))
        # A report that a task is done only closes the to-do.
        return [fact for fact in facts if (fact.kind, fact.value, fact.status) != ("todo", "done", "active")]

    def _runs(self, matter: Matter, config: Config) -> Iterator[Held]:
        place = 0
        while place < len(self._histories[matter]):
            yield (held := self._at(matter, place, config))
            place += len(held.fact.source_ids)

    def stated_in(self, number: int, config: Config) -> list[Held]:
        return [
            self._at(matter, bisect_left(self._histories[matter], self._said(number, claim)), config)
            for (matter, _), claim in self._claims.get(number, {}).items()
        ]

    def may_be_outdated(self, number: int) -> bool:
        """A quick test that spares most turns the working out of their facts."""
        claims = self._claims.get(number)
        return claims is not None and any(
            len(self._histories[matter]) > 1
            or claim.expires
            or (claim.statement.kind == "todo" or self._ends_facts)
            for (matter, _), claim in claims.items()
        )

    def profile(self, config: Config) -> list[Held]:
        """The facts that hold and belong in every context. It is the same list until one of them changes."""
        self._follow(config)
        if self._profile is None:
            latest = (self._at(matter, len(self._histories[matter]) - 1, config) for matter in self._standing)
            self._profile = [held for held in latest if held.fact.status == "active" and held.fact.in_profile]
        return self._profile

    def claims_behind(self, fact: Fact) -> list[tuple[str, Claim]]:
        matter, numbers = (fact.subject, fact.matter), self._episodic.numbers
        claims = ((id, self._claims[numbers[id]]) for id in fact.source_ids)
        return [
            (id, by_value.get((matter, fact.value)) or by_value[matter, "open"]) for id, by_value in claims
        ]

    def _follow(self, config: Config) -> None:
        if (growth := (config.confidence_growth, config.confidence_ceiling)) != self._growth:
            self._held.clear()
            self._growth, self._profile = growth, None

    def _at(self, matter: Matter, place: int, config: Config) -> Held:
        """The fact of the run that holds a place in a matter's history."""
        self._follow(config)
        known, history = self._held[matter], self._histories[matter]
        if place not in known:
            own, start, stop = (history[place].is_current, history[place].value), place, place + 1
            while start and (history[start - 1].is_current, history[start - 1].value) == own:
                start -= 1
            while stop < len(history) and (history[stop].is_current, history[stop].value) == own:
                stop += 1
            known.update(dict.fromkeys(range(start, stop), self._run(matter, start, stop, config)))
        return known[place]

    def _run(self, matter: Matter, start: int, stop: int, config: Config) -> Held:
        history, turns = self._histories[matter], self._episodic.turns
        run = history[start:stop]
        claims = [self._claim(matter, said) for said in run]
        latest, confirmed = claims[-1].statement, any(claim.confirmed for claim in claims)
        # The next claim ends it, and the last one on that matter says what holds instead.
        ender, end = (
            (matter, history[stop]) if stop < len(history) else self._ending(matter) or (matter, None)
        )
        is_done = bool(end and end.value == "done")
        surest = max(claim.statement.confidence for claim in claims)
        identity = repr((*matter, latest.value, turns[run[0].number].id))
        fact = Fact(
            id=hashlib.sha256(identity.encode()).hexdigest()[:16],
            text=latest.text,
            kind=latest.kind,
            subject=matter[0],
            matter=latest.matter,
            value="done" if is_done else latest.value,
            status="done" if is_done else "superseded" if end or latest.past else "active",
            confidence=1.0 if confirmed else grown(surest, len(run) - 1, config),
            confirmed=confirmed,
            source_ids=tuple(turns[said.number].id for said in run),
            valid_from=run[0].holds_from,
            valid_until=end.holds_from if end and not latest.past else claims[-1].expires,
            in_profile=not (end or latest.past) and (confirmed or any(claim.standing for claim in claims)),
        )
        current = self._passage(ender, self._histories[ender][-1]) if end else None
        return Held(fact, self._passage(matter, run[-1]), current)

    def _passage(self, matter: Matter, said: Said) -> int:
        return self._episodic.passage_with(said.number, self._claim(matter, said).statement.text)

    def _ending(self, matter: Matter) -> tuple[Matter, Said] | None:
        """The later claim on another matter that ends this one, and could mean no other."""
        table, keys = self._entries[matter]
        enders = _union(self._enders, keys, _COMMON) if self._enders and table is self._about else ()
        for said, ender in sorted((self._histories[e][-1], e) for e in enders if self._ends(e, matter)):
            rivals = _union(self._about, self._entries[ender][1], _COMMON)
            if [rival for rival in rivals if self._ends(ender, rival)] == [matter]:
                return ender, said
        return None

    def _ends(self, ender: Matter, matter: Matter) -> bool:
        """Whether it names nothing that the other does not. A finished task may also say more."""
        named, own = self._entries[ender][1], self._entries[matter][1]
        fits = named <= own or (own <= named and all(is_todo for _, is_todo, _ in own))
        return fits and self._histories[matter][-1] < self._histories[ender][-1]


def _union(table: dict[Key, set[Matter]], keys: Iterable[Key], most: int) -> set[Matter]:
    """The matters under those of the keys that have at most so many."""
    groups = (table.get(key, ()) for key in keys)
    return set().union(*(group for group in groups if len(group) <= most))


def grown(confidence: float, repeats: int, config: Config) -> float:
    growth = config.confidence_growth ** min(repeats, 100)
    return max(confidence, min(config.confidence_ceiling, confidence * growth))
