"""`sweep_index`: what each vector index and search width costs in recall, and saves in time and space."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.datasets import Conversation, Moment, load_dataset
from memlab.eval.metrics import evidence_scores, ranking_metrics, timed
from memlab.eval.replay import open_memory
from memlab.eval.rows import Row
from memlab.eval.tuning.cached_signals import NEEDS_LABELS
from memlab.eval.tuning.padding import distractors
from memlab.indexes.vectors import IgnoredKnobWarning
from memlab.memory import Memory
from memlab.retrieval.candidates import Candidates

INDEXES = ("flat", "ivf", "ivf-pq", "hnsw", "hnsw-pq")
_INGEST_BATCH = 2000
_SAME_COSINE = 1e-6
_WIDEST = 65_536
# An index that saves less than this on a search is not worth its misses and its upkeep.
_WORTHWHILE_MS = 1.0
RECALL = 0.95


class _IndexProbe:
    """A signal of no weight, which is how a caller gets at a scope's index and each question's vector.

    A whole search takes longer than any index does, and would hide their differences. Only `Memory.signals`
    works out a signal of no weight, so timed searches do not pay for it.
    """

    def __init__(self) -> None:
        self._questions: list[tuple[np.ndarray, float]] = []

    def __call__(self, c: Candidates) -> float:
        """It is called while the index is flat, so what that finds is the standard."""
        self._scope, self._count = c.scope, min(c.config.dense_candidates, len(c.episodic.vectors))
        self._questions.append((c.embedding.vector, self._cosines(c.embedding.vector, c.config).min()))
        return 0.0

    def _cosines(self, vector: np.ndarray, config: Config) -> np.ndarray:
        return self._scope.episodic.vectors[self._scope.index.search(vector, self._count, config)] @ vector

    def measure(self, config: Config) -> dict[str, float]:
        """A passage that ties with the last of the exact results counts as one of them."""
        shares, times = [], []
        for vector, cutoff in self._questions:
            found, ms = timed(self._cosines, vector, config)
            shares.append(min(1, (found >= cutoff - _SAME_COSINE).sum() / self._count))
            times.append(ms)
        return {"exact_recall": float(np.mean(shares)), "index_p50_ms": float(np.median(times))}


def sweep_index(
    dataset: Any = "bundled",
    indexes: str | Sequence[str] = INDEXES,
    *,
    nprobe: Sequence[int] = (1, 4, 16),
    ef_search: Sequence[int] = (16, 32, 64),
    recall: float = RECALL,
    size: int | None = None,
    padding: int = 20_000,
    split: str | None = "dev",
    sample: int | None = 100,
    seed: int = 0,
    config: Config | str | Path = "default",
    cache: bool = True,
) -> pd.DataFrame:
    """A row for each index and width, on the longest conversation that has labels plus `padding` turns.

    With `size`, it is padded to that many turns instead. The config's own width joins those given, and the
    widest is doubled until the index finds `recall` of what exact search finds. `index_advice` reads the
    table. It runs in this process, one query at a time, so that timings compare.
    """
    start, kinds = Config.load(config), dict.fromkeys([indexes] if isinstance(indexes, str) else indexes)
    for name, count in (("padding", padding), ("size", size or 0)):
        if not isinstance(count, int) or count < 0:
            raise InputError(f"{name} must be a whole number, 0 or more, not {count!r}")
    if not 0 <= recall <= 1:
        raise InputError(f"recall must be from 0 to 1, not {recall!r}")
    if not start.dense_candidates:
        raise InputError("knob dense_candidates is 0, so this config uses no vector index")
    if not kinds:
        raise InputError("name at least one index")
    curves = [_configs(start, kind, nprobe, ef_search) for kind in kinds]
    target, others = _target(dataset, split, sample, seed)
    extra = distractors(target, others, padding if size is None else max(0, size - len(target.turns)), seed)
    probe, moments = _IndexProbe(), list((target.masked() if start.mask_secrets else target).moments())
    memory = open_memory(start.replace(index="flat"), cache, {"custom_probe": probe})
    with memory, warnings.catch_warnings():
        # The table names the index that really ran.
        warnings.simplefilter("ignore", IgnoredKnobWarning)
        for first in tqdm(range(0, len(extra), _INGEST_BATCH), "padding", leave=False, unit="batch", delay=5):
            memory.add_many(extra[first : first + _INGEST_BATCH])
        padded = memory.stats()["passages"]
        memory.add_many(target.turns)
        memory.end_session(None)
        for moment in moments:
            memory.signals(moment.question.text, moment.now)
        measure = partial(_measure, memory, probe, moments)
        progress = tqdm(curves, "sweeping", leave=False, unit="index", delay=5)
        rows = [row for configs in progress for row in _widening(measure, configs, recall)]
    table = pd.DataFrame(rows).astype({"nprobe": "Int64", "ef_search": "Int64"})
    table.attrs["recall"] = recall
    return table.assign(
        own_passages=table["passages"] - padded, questions=len(moments), pareto=pareto_front(table)
    )


def index_advice(sweep: pd.DataFrame, recall: float | None = None) -> str:
    """Which index and width to use, in words. `recall` is by default what the sweep was asked to reach."""
    recall = sweep.attrs.get("recall", RECALL) if recall is None else recall
    passages, own = sweep["passages"].iloc[0], sweep["own_passages"].iloc[0]
    flat_ms = sweep["index_p50_ms"][sweep["used"] == "flat"].median()
    approximate = sweep[sweep["used"] != "flat"]
    enough = approximate[approximate["exact_recall"] >= recall].sort_values("index_p50_ms")
    at_size = f"At {passages:,} passages"
    if flat_ms < _WORTHWHILE_MS + (enough["index_p50_ms"].iloc[0] if len(enough) else 0):
        advice = f"{at_size} flat search is enough: it is exact, and takes {flat_ms:.2f} ms."
        return advice + (f" An index would save under {_WORTHWHILE_MS:g} ms a search." if len(enough) else "")
    if enough.empty:
        return f"{at_size} use flat search: no other index that ran found {recall:.0%} of what it finds."
    best = enough.iloc[0]
    against = "" if np.isnan(flat_ms) else f" against {flat_ms:.2f} ms for flat search"
    advice = f"{at_size} use {_described(best)}{against}."
    if len(ivf := enough[enough["used"] == "ivf"]) and best["used"] != "ivf":
        advice += f" For IVF, which is quicker to build, use {_described(ivf.iloc[0])}."
    if own < passages and flat_ms * own / passages < _WORTHWHILE_MS:
        advice += f" At the conversation's own size, {own:,} passages, flat search is enough."
    return advice


def _described(row: pd.Series) -> str:
    knob = _width_knob(row["used"])
    found = f"{row['exact_recall']:.1%} of what exact search finds, in {row['index_p50_ms']:.2f} ms"
    return f'index = "{row["used"]}" with {knob} = {row[knob]}: it finds {found}'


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


def _width_knob(index: str) -> str:
    return "nprobe" if index.startswith("ivf") else "ef_search"


def _configs(start: Config, index: str, nprobe: Sequence[int], ef_search: Sequence[int]) -> list[Config]:
    """An index at each of its widths, narrowest first."""
    if index not in INDEXES:
        raise InputError(f"an index to sweep is one of {', '.join(INDEXES)}, not {index!r}")
    if index == "flat":
        return [start.replace(index=index)]
    knob = _width_knob(index)
    widths = np.unique([*(nprobe if knob == "nprobe" else ef_search), getattr(start, knob)]).tolist()
    return [start.replace({knob: width}, index=index) for width in widths]


def _widening(measure: Callable[[Config], Row], configs: Sequence[Config], recall: float) -> list[Row]:
    rows = [measure(configs[0])]
    if rows[0]["used"] == "flat":  # Asked for, or all that so few passages allow. It has no width.
        return rows
    rows += map(measure, configs[1:])
    knob, before = _width_knob(configs[0].index), -1.0
    # Compression loses some passages at any width, so doubling also ends when it finds no more.
    while before < (found := rows[-1]["exact_recall"]) < recall and 2 * rows[-1][knob] <= _WIDEST:
        before = found
        rows.append(measure(configs[0].replace({knob: 2 * rows[-1][knob]})))
    return rows


def _measure(memory: Memory, probe: _IndexProbe, moments: Sequence[Moment], config: Config) -> Row:
    stats = memory.configure(config).stats()
    row = {"index": config.index, "used": stats["index"], "nprobe": None, "ef_search": None}
    if stats["index"] != "flat":
        knob = _width_knob(config.index)
        row[knob] = getattr(config, knob)
    size = {"index_mib": stats["index_bytes"] / 2**20, "passages": stats["passages"]}
    return row | probe.measure(config) | _end_to_end(memory, moments) | size


def _target(
    dataset: Any, split: str | None, sample: int | None, seed: int
) -> tuple[Conversation, list[Conversation]]:
    """The conversation to ask about, with labelled questions only, and all the others, of any split."""
    data = load_dataset(dataset)
    labelled = data.select(split).where(lambda _, question: question.evidence).conversations
    if not labelled:
        raise InputError(f"no question of {data.name} has labelled evidence; {NEEDS_LABELS}")
    largest = max(labelled, key=lambda one: sum(len(turn.text) for turn in one.turns))
    (target,) = replace(data, conversations=(largest,)).sample(sample, seed).conversations
    # All are asked at the end, so that one index of one size serves them.
    target = replace(target, questions=tuple(replace(q, before=None, session=None) for q in target.questions))
    return target, [one for one in data.conversations if one.id != target.id]


def _end_to_end(memory: Memory, moments: Sequence[Moment]) -> Row:
    rows = []
    for moment in moments:
        question = moment.question
        hits, ms = timed(memory.search, question.text, 10, moment.now)
        ranked = ranking_metrics([hit.id for hit in hits], question.evidence)
        context = memory.recall(question.text, now=moment.now)
        rows.append(ranked | evidence_scores(context.text, moment) | {"ms": ms})
    table = pd.DataFrame(rows)
    times = {f"search_p{p}_ms": table["ms"].quantile(p / 100) for p in (50, 95)}
    return {name: table[name].mean() for name in ("recall@10", "evidence_recall")} | times
