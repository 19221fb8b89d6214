"""Scores many settings in one pass over the conversations, each of which is a job for the executor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from memlab.config import Config
from memlab.errors import InputError, ReaderError
from memlab.eval.answering import ReaderSource
from memlab.eval.executors import Executor
from memlab.eval.lineup import System
from memlab.eval.metrics import BUDGET_METRICS
from memlab.eval.rows import QUESTION_KEY, question_scores, row_frame
from memlab.eval.runner import Job, run_jobs
from memlab.eval.tuning.cached_signals import NEEDS_LABELS, CachedSignals, collect
from memlab.eval.tuning.objectives import Objective
from memlab.eval.tuning.questions import Questions
from memlab.eval.tuning.space import Setting
from memlab.retrieval.signals import Signal

_LONG_TEXTS = ("prompt", "context", "evidence_text")


@dataclass(frozen=True)
class Scorer:
    """A setting is a table of changes to `start`. With `from_signals`, settings may change only weights."""

    asked: Questions
    start: Config
    objective: Objective
    executor: Executor
    reader: ReaderSource = None
    signals: Mapping[str, Signal] | None = None
    cache: bool = True
    from_signals: bool = False
    live: bool = False

    @cached_property
    def cached(self) -> CachedSignals:
        return collect(self.executor, self.asked, self.start, self.signals, self.cache)

    def score(self, settings: Sequence[Setting]) -> list[pd.DataFrame]:
        """For each setting, a table with a row for each question."""
        return self.score_parts([np.ones(len(self.asked), bool)], [settings])

    def score_parts(
        self, masks: Sequence[np.ndarray], settings: Sequence[Sequence[Setting]]
    ) -> list[pd.DataFrame]:
        """Each part of the questions has its own list of settings. Table n is of the nth of each list."""
        if self.from_signals:
            parts = [
                [self._from_cache(one)[mask] for one in own]
                for mask, own in zip(masks, settings, strict=True)
            ]
            tables = [pd.concat(same) for same in zip(*parts, strict=True)]
        else:
            tables = self._from_contexts(masks, settings)
        return [table.sort_values(QUESTION_KEY, ignore_index=True) for table in tables]

    def require_values(self, table: pd.DataFrame) -> None:
        means = self.objective.by_set(table)
        if len(unscored := means.index[means.isna()]):
            raise InputError(
                f"no question of {unscored[0]} has a value for {self.objective.name}; {NEEDS_LABELS}"
            )

    def _from_cache(self, setting: Setting) -> pd.DataFrame:
        metric = self.objective.name
        return self.asked.keys.assign(**{metric: self.cached.scores(setting, metric)})

    def _from_contexts(
        self, masks: Sequence[np.ndarray], settings: Sequence[Sequence[Setting]]
    ) -> list[pd.DataFrame]:
        """Through `recall`, `search` and the reader, by the code that runs `compare`."""
        reader = None if self.objective.from_signals else self.reader
        options: dict[str, Any] = {"live": self.live, "by_budget": self.objective.name in BUDGET_METRICS}
        jobs = []
        for mask, own in zip(masks, settings, strict=True):
            systems = [System(str(n), "tiered", self.start.replace(one)) for n, one in enumerate(own)]
            for name, one in self.asked.where(mask).conversations:
                jobs.append(Job(name, one, systems, reader, self.cache, signals=self.signals, **options))
        # Every setting's contexts would fill the RAM, and only a function can want them.
        unread = dict.fromkeys(["prompt"] if self.objective.function else _LONG_TEXTS)
        rows = row_frame(row | unread for row in run_jobs(jobs, self.executor))
        # Leaving failures out would compare settings on different questions.
        if len(reasons := rows["reason"][rows["status"] == "failed"]):
            raise ReaderError(f"{len(reasons):,} answers failed; run again to retry: {reasons.iloc[0]}")
        rows = rows.assign(**question_scores(rows).select_dtypes(float))
        return [table for _, table in rows.groupby("system", sort=False)]
