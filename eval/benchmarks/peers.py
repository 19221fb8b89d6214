"""memlab and its peers in one interleaved run, on short human turns and on long assistant turns."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

import memlab
from eval.benchmarks import corpus
from eval.benchmarks.timing import Row, percentiles
from memlab.eval.datasets import Conversation
from memlab.eval.metrics import recall, timed
from memlab.eval.plots.style import series_style, styled
from memlab.eval.statistics import interval
from memlab.eval.systems.peers import Chroma, LangGraph, Mem0
from memlab.eval.systems.search import BM25, ChunkSearch
from memlab.models.embedders import load_embedder, unit
from memlab.records import Turn

_K = 10
_BUDGET = 1000
_BLOCK = 20  # Calls that a system makes in a row: few enough to share any drift, enough to run warm.
_FIRST_QUERY = "What did we talk about?"
_LONG_TURN, _ENDING = 1500, 150  # Characters.
_LOOKUPS = ("search", "recall", "recall_after_add")


class Memlab:
    """memlab as a user opens it: on a file, with the default config and no embedding cache."""

    def __init__(self, folder: Path) -> None:
        self._memory = memlab.Memory(folder / "memory.db")

    def add(self, turns: Sequence[Turn]) -> None:
        self._memory.add_many(turns)

    def settle(self) -> None:
        self._memory.end_session(None)

    def search(self, query: str, last: Turn) -> list[str]:
        return [hit.id for hit in self._memory.search(query, _K, last.time)]

    def recall(self, query: str, last: Turn) -> str:
        return self._memory.recall(query, last.session, _BUDGET, last.time).text

    def ranking(self, query: str, last: Turn) -> list[str]:
        return self.search(query, last)

    def close(self) -> None:
        self._memory.close()


class Rival:
    """A peer builds no context, so its plain search is what memlab's `recall` is timed against."""

    def __init__(self, store: ChunkSearch) -> None:
        self._store, self.add, self.close = store, store.add, store.close

    def settle(self) -> None:
        pass

    def search(self, query: str, last: Turn) -> list[str]:
        return self._store.search(query, _K)

    recall = search

    def ranking(self, query: str, last: Turn) -> list[str]:
        """Several chunks may be of one turn, so it takes more than ten of them to rank ten turns."""
        return self._store.search(query, 3 * _K)[:_K]


System = Memlab | Rival


def _int8_minilm(texts: Sequence[str]) -> np.ndarray:
    encoder = load_embedder(memlab.Config()).encoder
    return unit(np.stack(encoder(texts, "", lambda _, encoded: encoded.vector)))


_OPENERS: dict[str, Callable[[Path], System]] = {
    "memlab": Memlab,
    "Chroma": lambda folder: Rival(Chroma(folder=folder)),
    "Chroma, int8": lambda folder: Rival(Chroma(folder=folder, embed=_int8_minilm)),
    "mem0": lambda folder: Rival(Mem0(folder=folder)),
    "LangGraph": lambda folder: Rival(LangGraph(folder=folder)),
    "BM25": lambda _: Rival(BM25()),
}


@dataclass(frozen=True)
class Chat:
    """The last `singles` turns are added one by one. `queries` are for timing, and none is a stored turn."""

    conversation: Conversation
    singles: int
    queries: list[str]


def _short_chats(quick: bool) -> list[Chat]:
    conversations = memlab.load_dataset("locomo", "test").conversations
    if quick:
        conversations = tuple(corpus.opening(one, 40) for one in conversations[:2])
    return [Chat(one, 2 if quick else 40, [q.text for q in one.questions]) for one in conversations]


def _long_chats(quick: bool) -> list[Chat]:
    bulk, singles, queries = (20, 2, 10) if quick else (600, 60, 260)
    chats = []
    for one in memlab.load_dataset("realmem", "test").conversations[:2]:
        later = [turn.text for turn in one.turns[bulk + singles :] if turn.role == "user"]
        chats.append(Chat(corpus.opening(one, bulk + singles), singles, later[:queries]))
    return chats


@contextmanager
def _opened(names: Sequence[str], scratch: Path) -> Iterator[dict[str, System]]:
    with ExitStack() as stack:
        folders = {name: Path(stack.enter_context(TemporaryDirectory(dir=scratch))) for name in names}
        yield {name: stack.enter_context(closing(_OPENERS[name](folders[name]))) for name in names}


def _in_blocks(systems: Mapping[str, System], items: Sequence[Any], order: Random) -> Iterator[Any]:
    """Each block has a new order, so that no system always follows one that leaves the cores busy."""
    for start in range(0, len(items), _BLOCK):
        for name, system in order.sample(list(systems.items()), len(systems)):
            for item in items[start : start + _BLOCK]:
                yield name, system, item


def _ingest(system: System, turns: Sequence[Turn]) -> None:
    """Up to the first result, so that no work put off until later is free."""
    system.add(turns)
    system.settle()
    system.search(_FIRST_QUERY, turns[-1])


def _times(systems: Mapping[str, System], chat: Chat) -> Iterator[tuple[str, str, float]]:
    """A system, a measure and milliseconds. No system sees a query twice, so none has it in a cache."""
    turns, order = chat.conversation.turns, Random(chat.conversation.id)
    queries = list(dict.fromkeys(chat.queries))
    order.shuffle(queries)
    for name, system, bulk in _in_blocks(systems, [turns[: -chat.singles]], order):
        yield name, "bulk", timed(_ingest, system, bulk)[1]
    rounds = [(turn, queries.pop()) for turn in turns[-chat.singles :]]
    for name, system, (turn, query) in _in_blocks(systems, rounds, order):
        yield name, "add", timed(system.add, [turn])[1]
        yield name, "recall_after_add", timed(system.recall, query, turn)[1]
    for measure, share in (("search", queries[::2]), ("recall", queries[1::2])):
        for name, system, query in _in_blocks(systems, share, order):
            yield name, measure, timed(getattr(system, measure), query, turns[-1])[1]


def _scores(systems: Mapping[str, System], chat: Chat) -> Iterator[tuple[str, str, float]]:
    turns = chat.conversation.turns
    for name, system in systems.items():
        ranking = partial(system.ranking, last=turns[-1])
        for question in chat.conversation.questions:
            yield name, "recall@10", recall(ranking(question.text), question.evidence)
        for turn in turns:
            if len(turn.text) >= _LONG_TURN:
                yield name, "ending_found", turn.id in ranking(turn.text[-_ENDING:])


def _row(values: Mapping[str, list[float]], chats: Sequence[Chat]) -> Row:
    conversations = [chat.conversation for chat in chats]
    found = interval(values["recall@10"], [one.id for one in conversations for _ in one.questions])
    bulk_turns = sum(len(chat.conversation.turns) - chat.singles for chat in chats)
    row = {
        "turns": sum(len(one.turns) for one in conversations),
        "timed_queries": sum(len(values[measure]) for measure in _LOOKUPS),
        "questions": int(np.isfinite(values["recall@10"]).sum()),
        "recall@10": found.mean,
        "recall@10_low": found.low,
        "recall@10_high": found.high,
        "endings": len(values["ending_found"]),
        "endings_found": np.mean(values["ending_found"] or np.nan),
        "bulk_turns_per_s": 1000 * bulk_turns / sum(values["bulk"]),
    }
    for measure in (*_LOOKUPS, "add"):
        row |= percentiles(measure, values[measure])
    return row


def _against(chroma: Row, row: Row) -> Row:
    """Above 1, the row's system is that many times as fast as Chroma."""
    ratios = {name: chroma[f"{name}_p50_ms"] / row[f"{name}_p50_ms"] for name in (*_LOOKUPS, "add")}
    ratios["bulk"] = row["bulk_turns_per_s"] / chroma["bulk_turns_per_s"]
    return {f"{name}_vs_chroma": ratio for name, ratio in ratios.items()}


def _workload(title: str, chats: Sequence[Chat], names: Sequence[str], scratch: Path) -> list[Row]:
    values: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in names}
    for chat in chats:
        with _opened(names, scratch) as systems:
            for name, measure, value in [*_times(systems, chat), *_scores(systems, chat)]:
                values[name][measure].append(value)
    rows = {name: _row(values[name], chats) for name in names}
    return [
        {"workload": title, "system": name} | row | _against(rows["Chroma"], row)
        for name, row in rows.items()
    ]


def run(scratch: Path, quick: bool) -> list[Row]:
    names, short, long = list(_OPENERS), _short_chats(quick), _long_chats(quick)
    # Libraries, models and the token table load here, on text that is not timed later.
    warm_up = memlab.load_dataset("realmem", "dev").conversations[0].turns[:20]
    with _opened(names, scratch) as systems:
        for system in systems.values():
            _ingest(system, warm_up)
            system.recall(_FIRST_QUERY, warm_up[-1])
    gc.collect()
    gc.freeze()  # Otherwise a collection of all the peers' libraries lands on whichever call is running.
    return [
        *_workload("short turns", short, names, scratch),
        *_workload("long turns", long, ["memlab", "Chroma", "Chroma, int8"], scratch),
    ]


def plot(table: pd.DataFrame) -> Figure:
    titles = {"short turns": "Short human turns (LoCoMo)", "long turns": "Long assistant turns (RealMem)"}
    figure, axes = pyplot.subplots(1, 2, figsize=(9.5, 4.2), sharex=True, sharey=True, layout="constrained")
    for panel, (workload, rows) in zip(axes, table.groupby("workload", sort=False), strict=True):
        with styled(panel) as ax:
            for row in rows.to_dict("records"):
                style = series_style(list(_OPENERS).index(row["system"])) | {"markersize": 9, "linestyle": ""}
                x = row["search_p50_ms"]
                ax.plot(x, row["recall@10"], label=row["system"], **style)
                ax.vlines(x, row["recall@10_low"], row["recall@10_high"], style["color"], linewidth=1)
            ax.set(xscale="log", ylim=(0, 1.02), xlabel="median search time with query embedding (ms)")
            ax.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
            ax.set_title(f"{titles[workload]}, {rows['questions'].iloc[0]} questions")
    axes[0].set_ylabel("recall@10, with its 95% interval")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    return figure
