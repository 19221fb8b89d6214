"""What a search optimises: a metric by name, or the user's function of the per-question table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from memlab.errors import InputError
from memlab.eval.metrics import CUTOFFS, DEPTH, RANKING_METRICS
from memlab.eval.rows import question_scores, row_frame
from memlab.eval.statistics import CONFIDENCE, MIN_CLUSTERS, paired_test

CACHED_METRICS = (*RANKING_METRICS, *(f"answerable_recall@{k}" for k in CUTOFFS))
_COSTS = ("context_tokens", "prompt_tokens", "recall_ms", "answer_ms")
_FROM_ANSWERS = ("accuracy", "f1", "hallucination", "abstention", "answer_ms")
_MINIMISED = ("hallucination_rate", "abstention_rate", "abstention_answerable", "gated_answerable", *_COSTS)
_RESAMPLES = 400

# One setting's results: a metric's value for each question, or the table that a callable reads.
Scores = Any


@dataclass(frozen=True)
class Gain:
    """The objective before and after, and the improvement with its 95% interval and standard error."""

    before: float
    after: float
    mean: float  # Positive is better.
    low: float
    high: float
    error: float
    n: int
    unit: str


@dataclass(frozen=True)
class Objective:
    name: str
    function: Callable[[pd.DataFrame], Any] | None = None

    @classmethod
    def of(cls, source: str | Callable[[pd.DataFrame], Any], has_reader: bool) -> "Objective":
        if callable(source):
            name = getattr(source, "__name__", "")
            return cls(name if name.isidentifier() else "objective", source)
        known = [*question_scores(row_frame([])).select_dtypes(float), *_COSTS]
        if (name := str(source).strip().lower()) not in known:
            raise InputError(f"unknown metric {source!r}; choose one of {', '.join(known)}")
        if name.startswith(_FROM_ANSWERS) and not has_reader:
            raise InputError(f"{name} is measured on answers, so it needs a reader")
        return cls(name)

    @property
    def sign(self) -> int:
        return -1 if not self.function and self.name in _MINIMISED else 1

    @property
    def from_signals(self) -> bool:
        """Whether the ranking alone decides it, so that cached signals are enough."""
        return not self.function and self.name in CACHED_METRICS

    def scores(self, rows: pd.DataFrame) -> Scores:
        table = rows.assign(**question_scores(rows).select_dtypes(float))
        return table if self.function else table[self.name].to_numpy()

    def join(self, parts: list[Scores]) -> Scores:
        return pd.concat(parts, ignore_index=True) if self.function else np.concatenate(parts)

    def value(self, scores: Scores) -> float:
        """The mean over the questions that have a score; NaN if none has."""
        given = self.function(scores.copy()) if self.function else scores
        try:
            values = np.asarray(given, float).ravel()
        except (TypeError, ValueError):
            raise InputError("an objective must return a number, or one number for each question") from None
        return float(np.nan if np.isnan(values).all() else np.nanmean(values))

    def gain(self, before: Scores, after: Scores, conversations: np.ndarray) -> Gain:
        old, new = self.value(before), self.value(after)
        if self.function:
            gaps, unit = self._bootstrap(before, after, conversations)
            low, high = np.nanquantile(gaps, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
            return Gain(old, new, new - old, low, high, float(np.nanstd(gaps)), len(before), unit)
        # The paired test is for scores up to 1, which tokens and milliseconds are not.
        scale = self.sign * float(np.nanmax([1, *before, *after]))
        test = paired_test(after / scale, before / scale, conversations)
        mean, low, high, error = (abs(scale) * x for x in (test.difference, test.low, test.high, test.error))
        return Gain(old, new, mean, low, high, error, test.n, test.unit)

    def _bootstrap(
        self, before: pd.DataFrame, after: pd.DataFrame, conversations: np.ndarray
    ) -> tuple[list[float], str]:
        """A callable need not be a mean over questions, so its interval comes from paired resampling."""
        units = [np.flatnonzero(conversations == name) for name in np.unique(conversations)]
        unit = "conversation" if len(units) >= MIN_CLUSTERS else "question"
        if unit == "question":
            units = list(np.arange(len(before))[:, None])
        gaps = []
        for draw in np.random.default_rng(0).integers(len(units), size=(_RESAMPLES, len(units))):
            rows = np.concatenate([units[index] for index in draw])
            first, second = (table.iloc[rows].reset_index(drop=True) for table in (before, after))
            gaps.append(self.value(second) - self.value(first))
        return gaps, unit


def metric_from_ranks(metric: str, owner: np.ndarray, ranks: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`ranking_metrics` for many questions at once, from each evidence turn's question and rank."""
    kind, _, cutoff = metric.removeprefix("answerable_").partition("@")
    k = int(cutoff or DEPTH)
    owner, ranks = owner[ranks <= k], ranks[ranks <= k]
    if kind == "mrr":
        best = np.zeros(len(sizes))
        np.maximum.at(best, owner, 1 / ranks)
        return best
    if kind == "ndcg":
        ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))[np.minimum(sizes, k) - 1]
        return np.bincount(owner, 1 / np.log2(ranks + 1), len(sizes)) / ideal
    share = np.bincount(owner, minlength=len(sizes)) / sizes
    return {"recall": share, "any": share > 0, "all": share == 1}[kind].astype(float)
