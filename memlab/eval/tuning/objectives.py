"""What a search optimises: a metric by name, or the user's function of the per-question table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from memlab.errors import InputError
from memlab.eval.rows import question_scores, row_frame
from memlab.eval.statistics import CONFIDENCE, MIN_CLUSTERS, ROUNDING, paired_test
from memlab.eval.tuning.cached_signals import CACHED_METRICS

_COSTS = ("context_tokens", "prompt_tokens", "recall_ms", "answer_ms")
_FROM_ANSWERS = ("accuracy", "f1", "hallucination", "abstention", "answer_ms")
_FAULTS = (
    "hallucination_rate",
    "abstention_rate",
    "abstention_answerable",
    "gated_answerable",
    "nothing_recalled",
)
_RESAMPLES = 200
# With fewer questions, even a win on every one of them is more than 5% likely by chance.
_FEWEST_QUESTIONS = 6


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

    @property
    def has_interval(self) -> bool:
        return self.n >= _FEWEST_QUESTIONS and bool(np.isfinite(self.error))

    @property
    def promising(self) -> bool:
        """The one-standard-error rule: the best of several trials beats the start by chance alone."""
        return self.has_interval and self.mean > self.error + ROUNDING

    @property
    def proven(self) -> bool:
        return self.has_interval and self.low > 0


@dataclass(frozen=True)
class Objective:
    """Its methods take tables with a row for each question, in which every data set weighs the same."""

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
        return -1 if not self.function and self.name in (*_FAULTS, *_COSTS) else 1

    @property
    def from_signals(self) -> bool:
        """Whether the ranking alone decides it, so that cached signals are enough."""
        return not self.function and self.name in CACHED_METRICS

    def _values(self, table: pd.DataFrame) -> np.ndarray:
        given = self.function(table.reset_index(drop=True)) if self.function else table[self.name]
        try:
            return np.asarray(given, float).ravel()
        except (TypeError, ValueError):
            raise InputError("an objective must return a number, or one number for each question") from None

    def by_set(self, table: pd.DataFrame) -> pd.Series:
        """Each data set's mean; NaN if none of its questions has a score."""
        means = {name: pd.Series(self._values(rows)).mean() for name, rows in table.groupby("dataset")}
        return pd.Series(means, dtype=float).rename_axis("dataset")

    def value(self, table: pd.DataFrame) -> float:
        return float(self.by_set(table).mean())

    def gain(self, before: pd.DataFrame, after: pd.DataFrame) -> Gain:
        """Both tables list the same questions in the same order."""
        old, new = self.value(before), self.value(after)
        conversations = (before["dataset"] + "/" + before["conversation"]).to_numpy()
        old_values, new_values = self._values(before), self._values(after)
        if not len(old_values) == len(new_values) == len(before):
            resampled, unit = self._bootstrap(before, after, conversations)
            low, high = resampled.quantile([(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
            return Gain(old, new, new - old, low, high, resampled.std(), len(before), unit)
        gaps = self.sign * (new_values - old_values)
        counts = pd.Series(gaps).groupby(before["dataset"].to_numpy()).count()
        gaps *= before["dataset"].map(counts[counts > 0].mean() / counts[counts > 0]).to_numpy(float)
        # The paired test is for scores up to 1, which tokens and milliseconds are not.
        scale = float(np.nanmax([1, *abs(gaps)]))
        test = paired_test(gaps / scale, np.zeros(len(gaps)), conversations)
        mean, low, high, error = (scale * x for x in (test.difference, test.low, test.high, test.error))
        return Gain(old, new, mean, low, high, error, test.n, test.unit)

    def _bootstrap(
        self, before: pd.DataFrame, after: pd.DataFrame, conversations: np.ndarray
    ) -> tuple[pd.Series, str]:
        """A function that gives one number need not be a mean, so its gains come from paired resampling."""
        units = [np.flatnonzero(conversations == name) for name in np.unique(conversations)]
        unit = "conversation" if len(units) >= MIN_CLUSTERS else "question"
        if unit == "question":
            units = list(np.arange(len(before))[:, None])
        draws = np.random.default_rng(0).integers(len(units), size=(_RESAMPLES, len(units)))
        samples = (np.concatenate([units[index] for index in draw]) for draw in draws)
        gains = [self.value(after.iloc[rows]) - self.value(before.iloc[rows]) for rows in samples]
        return pd.Series(gains), unit
