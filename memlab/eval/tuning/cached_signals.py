"""A data set's ranking signals, collected once, so that any weights are scored in milliseconds."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import compress, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.bench import Bench
from memlab.eval.datasets import Conversation, load_dataset
from memlab.eval.executors import Executor, open_executor
from memlab.eval.fitting import Labelled, SignalCache
from memlab.eval.metrics import RANKING_METRICS
from memlab.eval.tuning.objectives import CACHED_METRICS, metric_from_ranks
from memlab.retrieval.signals import Signal

Weighting = Mapping[str, float] | None
_LANDSCAPE_STEPS = 13


class CachedSignals:
    """A method's `weights` are changes to `config`'s, named `dense` or `weights.dense`."""

    def __init__(
        self, conversations: Sequence[Conversation], config: Config, labelled: Sequence[Labelled]
    ) -> None:
        """`labelled` has an entry for each question, with evidence or without."""
        self.config, self.labelled = config, labelled
        self.names = list(labelled[0].table.names)
        self._asked = [(one, question) for one in conversations for question in one.questions]
        self._has_evidence = np.array([bool(one.evidence) for one in labelled])
        self._answerable = np.array([question.answerable for _, question in self._asked])

    @cached_property
    def _cache(self) -> SignalCache:
        if not self._has_evidence.any():
            raise InputError("no question has labelled evidence, so no ranking can be scored")
        return SignalCache(list(compress(self.labelled, self._has_evidence)))

    @property
    def weights(self) -> dict[str, float]:
        return {name: self.config.weights.get(name, 0.0) for name in self.names}

    @property
    def questions(self) -> pd.DataFrame:
        """One row per question, in the order of `scores`."""
        rows = [(one.id, q.id, q.category, q.text, len(set(q.evidence))) for one, q in self._asked]
        return pd.DataFrame(rows, columns=["conversation", "question_id", "category", "question", "evidence"])

    def scores(self, weights: Weighting = None, metric: str = "recall@10") -> np.ndarray:
        """Each question's value of a ranking metric; NaN where it has no evidence."""
        return self._per_question(metric, self._cache.ranks(self._merged(weights)))

    def metrics(self, weights: Weighting = None) -> pd.Series:
        """The mean of every ranking metric."""
        ranks = self._cache.ranks(self._merged(weights))
        return pd.Series({name: np.nanmean(self._per_question(name, ranks)) for name in RANKING_METRICS})

    def ranking(self, question: int | str, weights: Weighting = None, k: int = 10) -> pd.DataFrame:
        """The top `k` turns for a question (a position, id or text), with each signal's part of the score."""
        position, merged = self._position(question), self._merged(weights)
        table, evidence = self.labelled[position].table, self.labelled[position].evidence
        parts = table.values * list(merged.values())
        totals = parts.sum(axis=1)
        best: dict[str, int] = {}
        for row in np.argsort(totals.round(9), kind="stable")[::-1]:
            best.setdefault(table.turn_ids[row], row)
        turns = {turn.id: turn for turn in self._asked[position][0].turns}
        ids, rows = list(best)[:k], list(best.values())[:k]
        columns = {
            "id": ids,
            "evidence": [id in evidence for id in ids],
            "score": totals[rows],
            "who": [turns[id].who for id in ids],
            "text": [turns[id].text for id in ids],
            **{name: parts[rows, column] for column, name in enumerate(merged) if merged[name]},
        }
        return pd.DataFrame(columns, pd.RangeIndex(1, len(ids) + 1, name="rank"))

    def landscape(self, x: str = "dense", y: str = "keyword", metric: str = "recall@10") -> pd.DataFrame:
        """The metric over a grid of two weights, from 0 to twice the largest weight."""
        if (x := x.removeprefix("weights.")) == (y := y.removeprefix("weights.")):
            raise InputError(f"a landscape needs two different signals, not {x!r} twice")
        reach = np.ceil(2 * max(*self.weights.values(), 0.5))
        steps = np.linspace(0, reach, _LANDSCAPE_STEPS).round(3)
        rows = [(a, b, np.nanmean(self.scores({x: a, y: b}, metric))) for a, b in product(steps, steps)]
        return pd.DataFrame(rows, columns=[x, y, metric])

    def _merged(self, weights: Weighting) -> dict[str, float]:
        merged = self.weights
        for knob, weight in (weights or {}).items():
            if (name := knob.removeprefix("weights.")) in merged:
                merged[name] = weight
            elif weight or name not in self.config.weights:
                raise InputError(f"no signal {name!r} was collected; there are: {', '.join(self.names)}")
        return merged

    def _per_question(self, metric: str, ranks: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        if metric not in CACHED_METRICS:
            raise InputError(f"cached signals give {', '.join(CACHED_METRICS)}, not {metric!r}")
        values = np.full(len(self.labelled), np.nan)
        values[self._has_evidence] = metric_from_ranks(metric, *ranks, self._cache.sizes)
        return np.where(self._answerable, values, np.nan) if metric.startswith("answerable") else values

    def _position(self, wanted: int | str) -> int:
        for position, (_, question) in enumerate(self._asked):
            if wanted in (position, question.id, question.text):
                return position
        raise InputError(f"there is no question {wanted!r}; give a position, id or text from `questions`")

    def __repr__(self) -> str:
        return f"CachedSignals({len(self.labelled):,} questions, {len(self.names)} signals)"


def cache_signals(
    dataset: Any = "bundled",
    split: str | None = "dev",
    *,
    config: Config | str | Path = "default",
    signals: Mapping[str, Signal] | None = None,
    sample: int | None = None,
    workers: int | str = 1,
    cache: bool = True,
) -> CachedSignals:
    """Ingest `dataset`, and collect every signal of every question's candidates."""
    data = load_dataset(dataset, split).sample(sample)
    with open_executor(workers) as executor:
        return collect(executor, data.conversations, Config.load(config), signals, cache)


def collect(
    executor: Executor,
    conversations: Sequence[Conversation],
    config: Config,
    signals: Mapping[str, Signal] | None,
    cache: bool,
) -> CachedSignals:
    parts = executor.map(partial(_collect_one, config, signals, cache), conversations)
    return CachedSignals(conversations, config, [question for part in parts for question in part])


def _collect_one(
    config: Config, signals: Mapping[str, Signal] | None, cache: bool, conversation: Conversation
) -> list[Labelled]:
    with ExitStack() as cleanup:
        return read_signals(Bench(conversation, None, cache, cleanup, signals), config)


def read_signals(bench: Bench, config: Config) -> list[Labelled]:
    memory, now = bench.memory(config), bench.conversation.now
    return [
        Labelled(memory.signals(question.text, now(question)), frozenset(question.evidence))
        for question in bench.conversation.questions
    ]
