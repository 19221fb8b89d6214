"""A data set's ranking signals, collected once, so that any weights are scored in milliseconds."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.datasets import Conversation
from memlab.eval.executors import Executor, open_executor
from memlab.eval.metrics import CUTOFFS, DEPTH, RANKING_METRICS, ranking_metrics
from memlab.eval.replay import replay
from memlab.eval.tuning.questions import Questions, select
from memlab.eval.tuning.space import WEIGHT
from memlab.language.tokens import estimate_tokens
from memlab.retrieval.ranking import SignalTable
from memlab.retrieval.signals import Signal

Weighting = Mapping[str, float] | None
ESTIMATED_EVIDENCE = "estimated_evidence"
CACHED_METRICS = (*RANKING_METRICS, *(f"answerable_recall@{k}" for k in CUTOFFS), ESTIMATED_EVIDENCE)
NEEDS_LABELS = "label some with `memlab label CHATS --out labels.jsonl`, and use that file"
_LANDSCAPE_STEPS = 13
_LABEL_TOKENS = 8  # About what a line's date and speaker take.


class CachedSignals:
    """A method's `weights` are changes to `config`'s, named `dense` or `weights.dense`."""

    def __init__(self, asked: Questions, config: Config, tables: Sequence[SignalTable]) -> None:
        self.asked, self.config, self.tables = asked, config, tables
        self.names = list(tables[0].names)
        self.answerable = np.array([question.answerable for *_, question in asked])

    @cached_property
    def _candidates(self) -> "_CandidateGrid":
        if not any(question.evidence for *_, question in self.asked):
            raise InputError(f"no question has labelled evidence; {NEEDS_LABELS}")
        return _CandidateGrid(self.asked, self.tables, self.config)

    @property
    def weights(self) -> dict[str, float]:
        return {name: self.config.weights.get(name, 0.0) for name in self.names}

    @property
    def questions(self) -> pd.DataFrame:
        """One row per question, in the order of `scores`."""
        rows = [(question.category, question.text, len(question.evidence)) for *_, question in self.asked]
        return self.asked.keys.join(pd.DataFrame(rows, columns=["category", "question", "evidence"]))

    def scores(self, weights: Weighting = None, metric: str = "recall@10") -> np.ndarray:
        """Each question's value of a metric; NaN where it has no evidence."""
        if metric not in CACHED_METRICS:
            raise InputError(f"cached signals give {', '.join(CACHED_METRICS)}, not {metric!r}")
        weighting = list(self._merged(weights).values())
        if metric == ESTIMATED_EVIDENCE:
            values = self._candidates.needs_in_budget(weighting)
        else:
            column = RANKING_METRICS.index(metric.removeprefix("answerable_"))
            values = self._candidates.ranking_metrics(weighting)[:, column]
        return values if metric in RANKING_METRICS else np.where(self.answerable, values, np.nan)

    def metrics(self, weights: Weighting = None) -> pd.Series:
        """The mean of every ranking metric, and of `estimated_evidence`.

        That approximates `evidence_recall`: excerpts fill what the profile leaves of the budget, best first.
        """
        weighting = list(self._merged(weights).values())
        table = pd.DataFrame(self._candidates.ranking_metrics(weighting), columns=RANKING_METRICS)
        return table.assign(**{ESTIMATED_EVIDENCE: self.scores(weights, ESTIMATED_EVIDENCE)}).mean()

    def ranking(self, question: int | str, weights: Weighting = None, k: int = 10) -> pd.DataFrame:
        """The top `k` turns for a question (a position, id or text), with each signal's part of the score."""
        for position, (table, (_, conversation, one)) in enumerate(zip(self.tables, self.asked, strict=True)):
            if question in (position, one.id, one.text):
                return _ranking(table, self._merged(weights), conversation, one.evidence, k)
        raise InputError(f"there is no question {question!r}; give a position, id or text from `questions`")

    def landscape(self, x: str = "dense", y: str = "keyword", metric: str = "recall@10") -> pd.DataFrame:
        """The metric over a grid of two weights, from 0 to twice the largest weight."""
        if (x := x.removeprefix(WEIGHT)) == (y := y.removeprefix(WEIGHT)):
            raise InputError(f"a landscape needs two different signals, not {x!r} twice")
        reach = np.ceil(2 * max(*self.weights.values(), 0.5))
        steps = np.linspace(0, reach, _LANDSCAPE_STEPS).round(3)
        rows = [(a, b, np.nanmean(self.scores({x: a, y: b}, metric))) for a, b in product(steps, steps)]
        return pd.DataFrame(rows, columns=[x, y, metric])

    def _merged(self, weights: Weighting) -> dict[str, float]:
        merged = self.weights
        for knob, weight in (weights or {}).items():
            if (name := knob.removeprefix(WEIGHT)) in merged:
                merged[name] = weight
            elif weight or name not in self.config.weights:
                raise InputError(f"no signal {name!r} was collected; there are: {', '.join(self.names)}")
        return merged

    def __repr__(self) -> str:
        return f"CachedSignals({len(self.asked):,} questions, {len(self.names)} signals)"


def _ranking(
    table: SignalTable, weights: dict[str, float], conversation: Conversation, evidence: Sequence[str], k: int
) -> pd.DataFrame:
    parts = table.values * list(weights.values())
    totals = parts.sum(axis=1)
    best: dict[str, int] = {}
    for row in np.argsort(totals.round(9), kind="stable")[::-1]:
        best.setdefault(table.turn_ids[row], row)
    ids, rows = list(best)[:k], list(best.values())[:k]
    turns = [conversation.turns[conversation.places[id]] for id in ids]
    columns = {
        "id": ids,
        "evidence": [id in evidence for id in ids],
        "score": totals[rows],
        "who": [turn.who for turn in turns],
        "text": [turn.text for turn in turns],
        **{name: parts[rows, column] for column, name in enumerate(weights) if weights[name]},
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(ids) + 1, name="rank"))


class _CandidateGrid:
    """All candidates in one array, with a row for each question and a place in it for each turn."""

    def __init__(self, asked: Questions, tables: Sequence[SignalTable], config: Config) -> None:
        self._room, self._max_turns = (1 - config.profile_share) * config.budget, config.max_turns
        shape = (len(tables), 1 + max(len(set(table.turn_ids)) for table in tables))
        self._is_evidence, self._tokens = np.zeros(shape, bool), np.zeros(shape, np.float32)
        self._evidence_counts = [len(set(question.evidence)) for *_, question in asked]
        cells: list[int] = []
        self._needs: list[list[list[int]]] = []  # For each question and need, the places that would meet it.
        for row, (table, (_, conversation, question)) in enumerate(zip(tables, asked, strict=True)):
            places = {id: place for place, id in enumerate(dict.fromkeys(table.turn_ids))}
            cells += [row * shape[1] + places[id] for id in table.turn_ids]
            self._is_evidence[row, [places[id] for id in question.evidence if id in places]] = True
            self._tokens[row, : len(places)] = [
                _line_tokens(conversation.turns[conversation.places[id]].text[: config.excerpt_characters])
                for id in places
            ]
            self._needs.append([[places[id] for id in need if id in places] for need in question.needs])
        self._cells = np.array(cells, np.intp)
        self._values = np.concatenate([table.values for table in tables], dtype=np.float32)
        self._rows, self._places = np.nonzero(self._is_evidence)

    def _at_or_above(self, weights: Sequence[float]) -> np.ndarray:
        """For each evidence turn, which places rank at least as high. It loses ties with other turns."""
        scores = np.full(self._is_evidence.shape, -np.inf, np.float32)
        # Not `@`: BLAS spends longer waking its threads than this product takes.
        totals = np.einsum("ij,j", self._values, np.array(weights, np.float32))
        np.maximum.at(scores.reshape(-1), self._cells, totals)
        rivals, own = scores[self._rows], scores[self._rows, self._places][:, None]
        later_evidence = self._is_evidence[self._rows] & (np.arange(scores.shape[1]) > self._places[:, None])
        return (rivals > own) | ((rivals == own) & ~later_evidence)

    def ranking_metrics(self, weights: Sequence[float]) -> np.ndarray:
        """A row for each question, and a column for each of `RANKING_METRICS`."""
        ranks = self._at_or_above(weights).sum(axis=1)
        near = ranks <= DEPTH
        rank_bits = np.bincount(self._rows[near], 1 << ranks[near], len(self._needs)).astype(int).tolist()
        return np.array(list(map(_metrics_at_ranks, rank_bits, self._evidence_counts)))

    def needs_in_budget(self, weights: Sequence[float]) -> np.ndarray:
        above = self._at_or_above(weights)
        tokens = (above * self._tokens[self._rows]).sum(axis=1)
        fits = (tokens <= self._room) & (above.sum(axis=1) <= self._max_turns)
        shown = set(zip(self._rows[fits].tolist(), self._places[fits].tolist(), strict=True))
        met = (
            [any((row, place) in shown for place in need) for need in needs]
            for row, needs in enumerate(self._needs)
        )
        return np.array([sum(flags) / len(flags) if flags else np.nan for flags in met])


@lru_cache(maxsize=100_000)
def _line_tokens(excerpt: str) -> int:
    return estimate_tokens(excerpt) + _LABEL_TOKENS


@lru_cache(maxsize=100_000)
def _metrics_at_ranks(rank_bits: int, evidence_count: int) -> list[float]:
    """The harness's metrics when bit n says that rank n holds evidence. Few such patterns occur."""
    ranking = [str(rank) for rank in range(1, DEPTH + 1)]
    found = [id for id in ranking if rank_bits >> int(id) & 1]
    scores = ranking_metrics(ranking, found + [f"missed {n}" for n in range(evidence_count - len(found))])
    return [scores[name] for name in RANKING_METRICS]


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
    """Replay a data set, or a list of them, and collect every signal of every question's candidates."""
    with open_executor(workers) as executor:
        return collect(executor, select(dataset, split, sample, seed=0), Config.load(config), signals, cache)


def collect(
    executor: Executor, asked: Questions, config: Config, signals: Mapping[str, Signal] | None, cache: bool
) -> CachedSignals:
    conversations = [one for _, one in asked.conversations]
    parts = executor.map(partial(_signal_tables, config, signals, cache), conversations)
    parts = tqdm(parts, "collecting signals", len(conversations), leave=False, unit="conversation", delay=5)
    return CachedSignals(asked, config, [table for part in parts for table in part])


def _signal_tables(
    config: Config, signals: Mapping[str, Signal] | None, cache: bool, conversation: Conversation
) -> list[SignalTable]:
    tables = {
        moment.question.id: memory.signals(moment.question.text, moment.now, session=moment.session)
        for memory, moment in replay(conversation, config, cache=cache, signals=signals)
    }
    return [tables[question.id] for question in conversation.questions]
