"""The facts that candidates state, and the passages that have replaced those that no longer hold."""

from collections.abc import Iterable

import numpy as np

from memlab.config import Config
from memlab.records import Fact
from memlab.tiers.episodic import Episodic
from memlab.tiers.scope import Scope


def facts_by_turn(scope: Scope, turns: Iterable[int], config: Config) -> dict[int, list[Fact]]:
    """For those turns that state any. A long turn's facts are read once, and not for each passage."""
    stating = scope.semantic.matters_of.keys() & turns if "l3" in config.tiers else ()
    return {turn: scope.semantic.stated_in(turn, config) for turn in sorted(stating)}


def replacements(scope: Scope, stated: dict[int, list[Fact]], config: Config) -> dict[int, list[int]]:
    """For each turn, the passages that state the current facts on the matters of its superseded ones."""
    found = {}
    for turn, facts in stated.items():
        if stale := {(fact.subject, fact.matter): fact for fact in facts if fact.status == "superseded"}:
            current = (scope.semantic.current(fact, config) for fact in stale.values())
            found[turn] = list(dict.fromkeys(_passage_of(scope.episodic, fact) for fact in current if fact))
    return found


def _passage_of(episodic: Episodic, fact: Fact) -> int:
    number = episodic.numbers[fact.source_ids[-1]]
    passages, offset = episodic.passages_of(number), episodic.turns[number].text.find(fact.text)
    begun = int(np.searchsorted(episodic.passages["start"][passages], offset, "right"))
    return passages.start + max(0, begun - 1)
