"""How a claim's values and ours become a verdict."""

import math
from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from memlab.eval.statistics import paired_test

HOLDS, DIRECTION, FAILS, UNTESTED = "holds", "holds in direction only", "fails", "cannot be tested here"
_POINTS = 5
_SHARE_OF_EFFECT = 0.75
_TIE = 0.05

RULES = {
    "levels": f"holds if the arms are in the claimed order and each is within {_POINTS} points of its claim; "
    "in direction only if just the order is.",
    "ratios": "for figures that depend on the machine or the data. It holds if each pair of arms is in the "
    f"claimed order, and the larger exceeds the smaller by at least {_SHARE_OF_EFFECT:.0%} of the claimed "
    f"percentage; in direction only if just the order is. Values within {_TIE:.0%} are a tie, which fails.",
    "best": "holds if the first arm is above every other.",
    "at most": "holds if our value is no higher than the claim.",
    "at least": "holds if our value is no lower than the claim.",
}


def verdict(rule: str, claimed: Sequence[float], ours: Sequence[float]) -> str:
    if rule == "best":
        return HOLDS if ours[0] > max(ours[1:]) else FAILS
    if rule in ("at most", "at least"):
        sign = 1 if rule == "at least" else -1
        return HOLDS if all(sign * (b - a) >= 0 for a, b in zip(claimed, ours, strict=True)) else FAILS
    arms = sorted(range(len(claimed)), key=claimed.__getitem__)
    pairs = [(low, high) for low, high in combinations(arms, 2) if claimed[low] < claimed[high]]
    margin = _TIE if rule == "ratios" else 0
    if not all(ours[high] > (1 + margin) * ours[low] for low, high in pairs):
        return FAILS
    if rule == "levels":
        close = all(abs(a - b) <= _POINTS for a, b in zip(claimed, ours, strict=True))
    else:
        close = all(_excess(ours, *pair) >= _SHARE_OF_EFFECT * _excess(claimed, *pair) for pair in pairs)
    return HOLDS if close else DIRECTION


def _excess(values: Sequence[float], low: int, high: int) -> float:
    return values[high] / values[low] - 1 if values[low] else math.inf


def chance(rule: str, rows: pd.DataFrame, metric: str, arms: Sequence[str]) -> float | None:
    """The largest p of the paired tests between the arms that the rule compares, if rows are questions."""
    if "question" not in rows or len(arms) < 2:
        return None
    scores = rows.pivot(index=["cluster", "question"], columns="arm", values=metric)
    clusters = scores.index.get_level_values("cluster")
    pairs = [(a, b) for a, b in combinations(arms, 2) if rule != "best" or a == arms[0]]
    return max(paired_test(scores[a], scores[b], clusters).p for a, b in pairs)
