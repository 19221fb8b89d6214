"""`sweep_index`: what each vector index and search width costs in recall, and saves in time and space."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.datasets import Conversation, load_dataset
from memlab.eval.metrics import recall, timed
from memlab.eval.padding import distractors
from memlab.memory import Memory
from memlab.models.embedders import load_embedder
from memlab.models.embedding_cache import CachedEmbedder
from memlab.retrieval.candidates import Candidates
from memlab.indexes.vectors import IgnoredKnobWarning

INDEXES = ("flat", "ivf", "ivf-pq", "hnsw", "hnsw-pq")
_INGEST_BATCH = 2000
_SAME_COSINE = 1e-6


class _IndexProbe:
    """A signal of no weight, which is how a caller gets at a scope's index and each question's vector.

    A whole search takes longer than any index does, and would hide their differences.
    """

    def __init__(self) -> None:
        self._questions: list[tuple[np.ndarray, float]] = []
        self.listening = True  # Off while searches are timed, which must not pay for its exact scan.

    def __call__(self, c: Candidates) -> float:
        if not self.listening:
            return 0.0
        # Not `@`: BLAS's threads would keep spinning, and slow the first index to be timed.
        self._scope, cosines = c.scope, np.einsum("ij,j", c.episodic.vectors, c.embedding.vector)
        self._count = min(c.config.dense_candidates, len(cosines))
        self._questions.append((c.embedding.vector, np.partition(cosines, -self._count)[-self._count]))
        return 0.0

    def measure(self, config: Config) -> dict[str, float]:
        """A passage that ties with the last of the exact results counts as one of them."""

        def cosines(vector: np.ndarray) -> np.ndarray:
            return (
                self._scope.episodic.vectors[self._scope.index.search(vector, self._count, config)] @ vector
            )

        shares, times = [], []
        for vector, cutoff in self._questions:
            found, ms = timed(cosines, vector)
            shares.append(min(1, (found >= cutoff - _SAME_COSINE).sum() / self._count))
            times.append(ms)
        return {"exact_recall": float(np.mean(shares)), "index_p50_ms": float(np.median(times))}


def sweep_index(
    dataset: Any = "bundled",
    indexes: str | Sequence[str] = INDEXES,
    *,
    nprobe: Sequence[int] = (1, 4, 16, 64),
    ef_search: Sequence[int] = (16, 32, 64, 256),
    padding: int = 20_000,
    split: str | None = "dev",
    sample: int | None = 100,
    seed: int = 0,
    config: Config | str | Path = "default",
    cache: bool = True,
) -> pd.DataFrame:
    """A row for each index and width, on the conversation with most labelled questions plus `padding` turns.

    It runs in this process, one query at a time, so that timings compare. docs/tuning.md lists the columns.
    """
    start = Config.load(config)
    if not isinstance(padding, int) or padding < 0:
        raise InputError(f"padding must be a whole number, 0 or more, not {padding!r}")
    if not start.dense_candidates:
        raise InputError("knob dense_candidates is 0, so this config uses no vector index")
    settings = list(_settings([indexes] if isinstance(indexes, str) else indexes, nprobe, ef_search))
    if not (configs := [start.replace(setting) for setting in settings]):
        raise InputError("name at least one index and one search width")
    target, others = _target(dataset, split, sample, seed)
    turns = [*distractors(target, others, padding, seed), *target.turns]
    embedder, probe = CachedEmbedder(load_embedder(start)) if cache else None, _IndexProbe()
    memory = Memory(None, start.replace(index="flat"), embedder=embedder, signals={"custom_probe": probe})
    with memory, warnings.catch_warnings():
        # The table names the index that really ran.
        warnings.simplefilter("ignore", IgnoredKnobWarning)
        for first in tqdm(range(0, len(turns), _INGEST_BATCH), "padding", leave=False, unit="batch", delay=5):
            memory.add_many(turns[first : first + _INGEST_BATCH])
        memory.end_session(None)
        for question in target.questions:
            memory.signals(question.text, target.now(question))
        probe.listening, rows = False, []
        for setting, one in zip(settings, tqdm(configs, "sweeping", leave=False, delay=5), strict=True):
            stats = memory.configure(one).stats()
            size = {"index_mib": stats["index_bytes"] / 2**20, "passages": stats["passages"]}
            rows.append(
                {"index": one.index, "used": stats["index"], "nprobe": None, "ef_search": None}
                | setting | probe.measure(one) | _end_to_end(memory, target) | size
            )  # fmt: skip
    table = pd.DataFrame(rows).astype({"nprobe": "Int64", "ef_search": "Int64"})
    return table.assign(questions=len(target.questions), pareto=pareto_front(table))


def pareto_front(table: pd.DataFrame, cost: str = "index_p50_ms", quality: str = "exact_recall") -> pd.Series:
    """Whether each row is one that no other beats in cost or quality without losing in the other."""
    if missing := [name for name in (cost, quality) if name not in table]:
        raise InputError(f"the table has no column {missing[0]!r}; it has {', '.join(table.columns)}")
    costs, qualities = (table[name].to_numpy(float) for name in (cost, quality))
    beaten = [
        ((costs <= c) & (qualities >= q) & ((costs < c) | (qualities > q))).any() or np.isnan(c + q)
        for c, q in zip(costs, qualities, strict=True)
    ]
    return ~pd.Series(beaten, table.index, bool)


def _settings(
    indexes: Sequence[str], nprobe: Sequence[int], ef_search: Sequence[int]
) -> Iterator[dict[str, Any]]:
    for index in dict.fromkeys(indexes):
        if index not in INDEXES:
            raise InputError(f"an index to sweep is one of {', '.join(INDEXES)}, not {index!r}")
        if index == "flat":
            yield {"index": index}
        else:
            knob, widths = ("nprobe", nprobe) if index.startswith("ivf") else ("ef_search", ef_search)
            yield from ({"index": index, knob: width} for width in np.unique(widths).tolist())


def _target(
    dataset: Any, split: str | None, sample: int | None, seed: int
) -> tuple[Conversation, list[Conversation]]:
    """The conversation to ask about, with labelled questions only, and all the others, of any split."""
    data = load_dataset(dataset)
    labelled = data.select(split).where(lambda _, question: question.evidence).conversations
    if not labelled:
        raise InputError(f"no question of {data.name} has labelled evidence")
    largest = max(labelled, key=lambda one: len(one.questions))
    (target,) = replace(data, conversations=(largest,)).sample(sample, seed).conversations
    return target, [one for one in data.conversations if one.id != target.id]


def _end_to_end(memory: Memory, target: Conversation) -> dict[str, Any]:
    rows = []
    for question in target.questions:
        now, evidence = target.now(question), question.evidence
        hits, ms = timed(memory.search, question.text, 10, now)
        packed = (
            recall(memory.recall(question.text, now=now).turn_ids, evidence)
            if question.answerable
            else np.nan
        )
        rows.append((recall([hit.id for hit in hits], evidence), packed, ms))
    table = pd.DataFrame(rows, columns=["recall@10", "evidence_recall", "ms"])
    times = {f"search_p{p}_ms": table["ms"].quantile(p / 100) for p in (50, 95)}
    return {name: table[name].mean() for name in ("recall@10", "evidence_recall")} | times
