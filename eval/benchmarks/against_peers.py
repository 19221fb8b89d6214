"""Recall, search latency and ingest rate of memlab and its peers, in one interleaved run on LoCoMo test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import pandas as pd
from baselines import BM25, Ranker
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter
from peers import Store, peers

import memlab
from benchmarks.timing import percentiles, timed
from memlab.config import Config
from memlab.eval.datasets import Conversation
from memlab.eval.metrics import recall
from memlab.eval.plots.style import legend_beside, series_style, styled
from memlab.eval.statistics import interval
from memlab.records import Turn

K = 10
BLOCK = 20  # Questions that a system answers in a row: few enough to share any drift, enough to run warm.
SINGLE_TURNS = 100
WARM_UP = "What did we talk about?"


class Memlab(Store):
    """memlab as a user opens it: on a file, with no embedding cache."""

    def open(self, folder: Path) -> None:
        self.memory = self.cleanup.enter_context(memlab.Memory(folder / "memory.db", self.config))

    def add(self, turns: Sequence[Turn]) -> None:
        self.memory.add_many(turns)

    def settle(self) -> None:
        self.memory.end_session(None)

    def search(self, question: str, now: datetime, k: int) -> list[str]:
        return [hit.id for hit in self.memory.search(question, k, now)]


@dataclass
class Entrant:
    """One with `knobs` asks another entrant's memory with other query settings, and ingests nothing."""

    system: Ranker
    knobs: Config | None = None
    bulk: list[float] = field(default_factory=list)
    single: list[float] = field(default_factory=list)
    searches: list[float] = field(default_factory=list)
    recalls: list[float] = field(default_factory=list)


def _variants(default: Config, accurate: Config) -> Iterator[tuple[str, str, Config]]:
    def candidates(count: int) -> dict[str, int]:
        return {f"{route}_candidates": count for route in ("dense", "keyword", "date")}

    yield "default", "no neighbours", default.replace(neighbours=0)
    yield "default", "5 candidates a route", default.replace(candidates(5))
    yield "default", "80 candidates a route", default.replace(candidates(80))
    yield "accurate", "no reranker", accurate.replace(reranker="")
    yield "accurate", "reranking 12", accurate.replace(rerank_depth=12)


def _entrants() -> dict[str, Entrant]:
    presets = {name: Memlab(name) for name in ("default", "accurate", "multilingual")}
    entrants = {f"memlab {name}": Entrant(system) for name, system in presets.items()}
    for preset, change, config in _variants(presets["default"].config, presets["accurate"].config):
        entrants[f"memlab {preset}, {change}"] = Entrant(presets[preset], config)
    return entrants | {name: Entrant(system) for name, system in {**peers(), "bm25s": BM25()}.items()}


def _shuffled(entrants: Sequence[Entrant], seed: str) -> list[Entrant]:
    """A new order each time, so that no system always follows one that leaves the disk or the cores busy."""
    return Random(seed).sample(entrants, len(entrants))


def _ingest(system: Ranker, batches: Sequence[Sequence[Turn]]) -> float:
    """Seconds from an empty, open store to the first result, so that no work put off until later is free."""

    def work() -> None:
        if isinstance(system, Store):
            for batch in batches:
                system.add(batch)
            system.settle()
        else:
            system.ingest([turn for batch in batches for turn in batch])
        system.search(WARM_UP, batches[-1][-1].time, K)

    if isinstance(system, Store):
        system.reset()
    return timed(work)[0]


def _ask(entrants: Sequence[Entrant], conversation: Conversation) -> None:
    for start in range(0, len(conversation.questions), BLOCK):
        for entrant in _shuffled(entrants, f"{conversation.id} {start}"):
            system = entrant.system
            if isinstance(system, Memlab):
                system.memory.configure(entrant.knobs or system.config)
            for question in conversation.questions[start : start + BLOCK]:
                seconds, found = timed(system.search, question.text, conversation.now(question), K)
                entrant.searches.append(seconds)
                entrant.recalls.append(recall(found, question.evidence))


def run(scratch: Path, quick: bool) -> pd.DataFrame:
    data = memlab.load_dataset("locomo", "test")
    conversations = list(data.conversations)
    if quick:
        turns = conversations[0].turns[:60]
        asked = tuple(q for q in conversations[0].questions if set(q.evidence) <= {t.id for t in turns})
        conversations = [replace(conversations[0], turns=turns, questions=asked[:10])]
    entrants = _entrants()
    ingesting = [entrant for entrant in entrants.values() if not entrant.knobs]
    for entrant in ingesting:
        _ingest(entrant.system, [conversations[0].turns[:5]])  # Loads the models.
    for conversation in conversations:
        singles = [[turn] for turn in conversation.turns[:SINGLE_TURNS]]
        for entrant in _shuffled(ingesting, f"{conversation.id} single"):
            if isinstance(entrant.system, Store):
                entrant.single.append(_ingest(entrant.system, singles))
        for entrant in _shuffled(ingesting, f"{conversation.id} bulk"):
            entrant.bulk.append(_ingest(entrant.system, [conversation.turns]))
        _ask(list(entrants.values()), conversation)
    for entrant in ingesting:
        if isinstance(entrant.system, Store):
            entrant.system.close()

    table = _with_ratios(pd.DataFrame(_row(name, one, conversations) for name, one in entrants.items()))
    table.attrs["dataset"] = {"name": data.name, "split": "test", "checksum": data.checksum}
    return table


def _row(name: str, entrant: Entrant, conversations: Sequence[Conversation]) -> dict[str, Any]:
    found = interval(entrant.recalls, [one.id for one in conversations for _ in one.questions])
    sizes = np.array([len(one.turns) for one in conversations])
    return {
        "system": name,
        "n": int(np.isfinite(entrant.recalls).sum()),
        "recall@10": np.nanmean(entrant.recalls),
        "recall@10_low": found.low,
        "recall@10_high": found.high,
        **percentiles("search", entrant.searches),
        "bulk_turns_per_s": sizes.sum() / (sum(entrant.bulk) or np.nan),
        "single_turns_per_s": sizes.clip(max=SINGLE_TURNS).sum() / (sum(entrant.single) or np.nan),
    }


def _with_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Above 1, the row's system is that many times faster."""
    chroma, mem0 = (table[table["system"] == name].iloc[0] for name in ("Chroma", "mem0"))
    return table.assign(
        search_vs_chroma=chroma["search_p50_ms"] / table["search_p50_ms"],
        search_vs_mem0=mem0["search_p50_ms"] / table["search_p50_ms"],
        bulk_vs_chroma=table["bulk_turns_per_s"] / chroma["bulk_turns_per_s"],
        single_vs_mem0=table["single_turns_per_s"] / mem0["single_turns_per_s"],
    )


def plot(table: pd.DataFrame) -> Axes:
    """A preset's variants share its colour and are hollow; peers are grey."""
    presets = [name for name in table["system"] if name.startswith("memlab") and "," not in name]
    with styled(None) as ax:
        ax.figure.set(size_inches=(9, 4.6))
        for number, row in enumerate(table.to_dict("records")):
            preset, _, change = row["system"].partition(",")
            colour = series_style(presets.index(preset))["color"] if preset in presets else "0.35"
            style = series_style(number) | {"color": colour, "markersize": 7, "linestyle": ""}
            face = "none" if change and preset in presets else colour
            ax.plot(row["search_p50_ms"], row["recall@10"], label=row["system"], mfc=face, **style)
        ax.set(xscale="log", xlabel="search p50, query embedding included (ms)", ylabel="recall@10")
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.set_title("Quality against latency on LoCoMo test")
        legend_beside(ax)
    return ax
