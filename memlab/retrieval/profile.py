"""The order in which the profile's facts get room, and how much each may take."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from memlab.records import Fact
from memlab.retrieval.candidates import Candidates

_SURE = 0.8
_URGENCY_BONUS = 0.3  # What a step of urgency counts for, beside the match.
_SHARES = (0.5, 1.0, 2.0)  # By urgency: how far into `profile_share` such a fact may reach.


class Standing(NamedTuple):
    fact: Fact
    passage: int
    share: float


def standing_facts(c: Candidates) -> Iterator[Standing]:
    """The most urgent and most relevant first."""
    config = c.config
    if config.profile_share and "l3" in config.tiers and (profile := c.scope.semantic.profile(config)):
        passages, urgency = np.array([(held.passage, _urgency(held.fact)) for held in profile]).T
        for place in np.lexsort((-passages, -(c.likeness(passages) + _URGENCY_BONUS * urgency))).tolist():
            yield Standing(profile[place].fact, profile[place].passage, _SHARES[urgency[place]])


def _urgency(fact: Fact) -> int:
    """2 for a sure matter of safety, 1 for another that surely belongs in the profile, and else 0."""
    is_plain = not fact.matter.startswith("note:")
    # Much that people say is loosely about who they are, so that kind is sure only in a plain wording.
    is_sure = fact.confirmed or is_plain or (fact.kind != "identity" and fact.confidence >= _SURE)
    return is_sure * (2 if fact.kind == "safety" or fact.matter.startswith("allergy:") else 1)
