"""Scores and times of one question's retrieval. A question with no labelled evidence scores NaN."""

from collections.abc import Callable, Collection, Sequence
from math import log2, nan
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from memlab.eval.datasets.dataset import Moment
from memlab.language.passages import sentences

CUTOFFS = (5, 10, 30)
DEPTH = max(CUTOFFS)
RANKING_METRICS = (*(f"{name}@{k}" for name in ("recall", "any", "all") for k in CUTOFFS), "mrr", "ndcg@10")
BUDGETS = (250, 500, 1000, 2000, 4000)
BUDGET_METRICS = tuple(f"evidence_recall@{budget}" for budget in BUDGETS)
# So much of a long turn counts as the turn, because no budget has room for the whole of many.
ENOUGH_CHARACTERS = 200


def is_shown(turn: str, context: str) -> bool:
    """Whether the context holds whole sentences that make up half of the turn, or 200 characters of it.

    This one rule judges every system, by its text and never by the ids that it claims.
    """
    return _is_shown(turn, _evenly_spaced(context))


def evidence_scores(context: str, moment: Moment) -> dict[str, float]:
    """The share of the question's needs that the context meets, and whether it meets all of them."""
    question = moment.question
    if not question.answerable or not question.needs:
        return {"evidence_recall": nan, "all_evidence": nan}
    context = _evenly_spaced(context)
    shown = {turn.id for turn in moment.evidence if _is_shown(turn.text, context)}
    met = [not shown.isdisjoint(group) for group in question.needs]
    return {"evidence_recall": sum(met) / len(met), "all_evidence": float(all(met))}


def _is_shown(turn: str, spaced_context: str) -> bool:
    parts = [_evenly_spaced(turn[start:end]) for start, end in sentences(turn)]
    found = sum(len(part) for part in parts if part in spaced_context)
    return found >= min(ENOUGH_CHARACTERS, sum(map(len, parts)) / 2)


def _evenly_spaced(text: str) -> str:
    return " ".join(text.split())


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
