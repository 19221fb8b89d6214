"""Scores and times of one question's retrieval. A question with no labelled evidence scores NaN."""

from collections.abc import Callable, Collection, Sequence
from math import log2, nan
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

CUTOFFS = (5, 10, 30)
DEPTH = max(CUTOFFS)
RANKING_METRICS = (*(f"{name}@{k}" for name in ("recall", "any", "all") for k in CUTOFFS), "mrr", "ndcg@10")


def recall(found: Collection[str], evidence: Collection[str]) -> float:
    """The share of the labelled turns that were found."""
    labelled = set(evidence)
    return sum(turn_id in found for turn_id in labelled) / len(labelled) if labelled else nan


def ranking_metrics(ranking: Sequence[str], evidence: Collection[str]) -> dict[str, float]:
    """Every one of `RANKING_METRICS`, for turn ids given best first. A repeated id counts once."""
    if not evidence:
        return dict.fromkeys(RANKING_METRICS, nan)
    top = list(dict.fromkeys(ranking))[:DEPTH]
    ranks = [rank for rank, turn_id in enumerate(top, 1) if turn_id in evidence]
    gain = sum(1 / log2(rank + 1) for rank in ranks if rank <= 10)
    ideal = sum(1 / log2(rank + 1) for rank in range(1, min(len(set(evidence)), 10) + 1))
    scores = {"mrr": 1 / ranks[0] if ranks else 0.0, "ndcg@10": gain / ideal}
    for k in CUTOFFS:
        share = recall(top[:k], evidence)
        scores |= {f"recall@{k}": share, f"any@{k}": float(share > 0), f"all@{k}": float(share == 1)}
    return scores


def auroc(positives: ArrayLike, negatives: ArrayLike) -> float:
    """The chance that a positive outscores a negative, with ties counted half."""
    high, low = np.asarray(positives, float), np.sort(np.asarray(negatives, float))
    if not len(high) or not len(low):
        return nan
    beaten = np.searchsorted(low, high, "left") + np.searchsorted(low, high, "right")
    return float(beaten.mean() / 2 / len(low))


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The call's result, and its milliseconds."""
    start = perf_counter()
    return call(*arguments), (perf_counter() - start) * 1000
