"""Scores many settings in one pass over the conversations, each of which is a job for the executor."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from memlab.config import Config
from memlab.errors import ReaderError
from memlab.eval.answering import ReaderSource
from memlab.eval.bench import Bench
from memlab.eval.datasets import Conversation
from memlab.eval.executors import Executor
from memlab.eval.lineup import System
from memlab.eval.rows import row_frame
from memlab.eval.runner import Job, run_job
from memlab.eval.tuning.cached_signals import CachedSignals, read_signals
from memlab.eval.tuning.objectives import Objective, Scores
from memlab.eval.tuning.space import Setting, other_knobs, weights_of
from memlab.retrieval.signals import Signal


@dataclass(frozen=True)
class Scorer:
    """A setting is a table of changes to `start`. Scores are in the order of the conversations' questions."""

    start: Config
    objective: Objective
    executor: Executor
    reader: ReaderSource = None
    signals: Mapping[str, Signal] | None = None
    cache: bool = True
    live: bool = False

    def quickest(self, conversations: Sequence[Conversation], settings: Sequence[Setting]) -> list[Scores]:
        """From cached signals where the objective allows it."""
        if self.live or not self.objective.from_signals:
            return self.pipeline(conversations, settings)
        job = partial(_from_signals, self.start, settings, self.objective.name, self.signals, self.cache)
        return list(np.concatenate(self._each(job, conversations), axis=1))

    def pipeline(self, conversations: Sequence[Conversation], settings: Sequence[Setting]) -> list[Scores]:
        """Through `recall`, `search` and the reader, as `compare` runs them."""
        systems = [System("tiered", "tiered", self.start.replace(setting)) for setting in settings]
        reader = None if self.objective.from_signals else self.reader
        jobs = [
            Job(one, systems, reader, None, None, self.cache, self.signals, self.live)
            for one in conversations
        ]
        scores = []
        for parts in zip(*self._each(run_job, jobs), strict=True):
            rows = row_frame(row | {"system": "", "dataset": ""} for part in parts for row in part["rows"])
            # Leaving them out would compare settings on different questions.
            if len(reasons := rows["reason"][rows["status"] == "failed"]):
                raise ReaderError(f"{len(reasons):,} answers failed; run again to retry: {reasons.iloc[0]}")
            scores.append(self.objective.scores(rows))
        return scores

    def _each(self, work: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
        results = self.executor.map(work, jobs)
        return list(tqdm(results, "scoring", len(jobs), leave=False, unit="conversation", delay=5))


def conversation_ids(conversations: Sequence[Conversation]) -> np.ndarray:
    """Each question's conversation."""
    return np.array([one.id for one in conversations for _ in one.questions])


def questions_in(conversations: Sequence[Conversation], mask: np.ndarray) -> tuple[Conversation, ...]:
    """The conversations with only the questions that `mask` marks."""
    flags = iter(mask)
    return tuple(
        replace(one, questions=kept)
        for one in conversations
        if (kept := tuple(question for question in one.questions if next(flags)))
    )


def _from_signals(
    start: Config,
    settings: Sequence[Setting],
    metric: str,
    signals: Mapping[str, Signal] | None,
    cache: bool,
    conversation: Conversation,
) -> np.ndarray:
    scores = np.full((len(settings), len(conversation.questions)), np.nan)
    if not any(question.evidence for question in conversation.questions):
        return scores
    alike = defaultdict(list)
    for row, setting in enumerate(settings):
        alike[frozenset(other_knobs(setting, start).items())].append(row)
    with ExitStack() as cleanup:
        bench = Bench(conversation, None, cache, cleanup, signals)
        for knobs, rows in alike.items():
            config = start.replace(dict(knobs))
            cached = CachedSignals([conversation], config, read_signals(bench, config))
            for row in rows:
                scores[row] = cached.scores(weights_of(settings[row], cached.names), metric)
    return scores
