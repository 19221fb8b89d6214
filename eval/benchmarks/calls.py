"""The public calls, commands and notebooks, at a usual size and at ten times that."""

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nbformat
import numpy as np
import pandas as pd

import memlab
from benchmarks import corpus
from benchmarks.calls_server import instant_reader
from benchmarks.timing import MEMLAB, run_process, timed
from memlab.eval.ablation import ablate
from memlab.eval.datasets import Dataset
from memlab.eval.index_sweep import sweep_index
from memlab.eval.tuning import CachedSignals, UnprovenGainWarning, cache_signals
from memlab.models.embedders import load_embedder
from memlab.models.readers import gguf_path
from memlab.notebook.execution import execute
from memlab.paths import shipped
from memlab.records import Turn

Timings = Iterator[tuple[str, float]]
REPEATS = 20
SMALL_READER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _once(name: str, call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[str, float]:
    gc.collect()  # Otherwise a collection that earlier calls made due can land on a short one.
    return name, timed(call, *arguments, **options)[0]


def _median(name: str, call: Callable[[Any], Any], inputs: Sequence[Any]) -> tuple[str, float]:
    return name, float(np.median([timed(call, one)[0] for one in inputs]))


def _command(folder: Path, name: str, options: str, *values: str, stdin: str = "") -> tuple[str, float]:
    command = (*MEMLAB, *name.split(), *options.split(), *values)
    return f"memlab {name}", run_process(*command, stdin=stdin, folder=folder).seconds


def _reading(memory: memlab.Memory, turns: Sequence[Turn], folder: Path) -> Timings:
    questions, ids = corpus.questions(REPEATS), [turn.id for turn in turns[:REPEATS]]
    yield _median("Memory.search", memory.search, questions)
    yield _median("Memory.recall", lambda text: memory.recall(text, turns[-1].session), questions)
    yield _median("Memory.signals", memory.signals, questions)
    contexts = [memory.recall(question) for question in questions]
    yield _median("Context.messages", lambda context: context.messages("Be brief."), contexts)
    yield _median("Context.frame", lambda context: context.frame(), contexts)
    yield _median("Context.grounding", lambda context: context.grounding(turns[0].text), contexts)
    yield _median("Memory.configure", lambda _: memory.configure(budget=memory.config.budget), questions)
    yield _median("Memory.turn", memory.turn, ids)
    for name in ("turns", "working", "episodes", "facts", "entities"):
        yield _once(f"Memory.frame {name}", memory.frame, name)
    yield _once("Memory.frame turns, with embeddings", memory.frame, "turns", embeddings=True)
    yield _once("Memory.sql", memory.sql, "SELECT role, count(*) FROM turns GROUP BY role")
    yield _once("Memory.scopes", memory.scopes)
    yield _once("Memory.stats", memory.stats)
    yield _once("len(Memory)", len, memory)
    yield _once("Memory.dump", lambda: list(memory.dump()))
    yield _once("Memory.backup", memory.backup, folder / "backup.db")
    for suffix in ("jsonl", "parquet"):
        yield _once(f"export {suffix}", memlab.export, memory, folder / f"export.{suffix}")
    labelled = turns[:: len(turns) // REPEATS]
    labels = [{"question": f"{turn.text}?", "answer": "yes", "evidence": turn.id} for turn in labelled]
    yield _once("label", memlab.label, memory, pd.DataFrame(labels))


def _writing(memory: memlab.Memory, turns: Sequence[Turn], new: Sequence[Turn]) -> Timings:
    yield _median("Memory.add", lambda turn: memory.add(turn.text, turn.role, session="new"), new)
    yield _once("Memory.end_session, one", memory.end_session, "new")
    facts: list[str] = []
    notes = [f"Locker {number} is mine." for number in range(REPEATS)]
    yield _median("Memory.remember", lambda text: facts.append(memory.remember(text)), notes)
    yield _median("Memory.confirm", memory.confirm, facts[0::3])
    yield _median("Memory.correct", lambda id: memory.correct(id, f"I gave up {id}."), facts[1::3])
    yield _median("Memory.expire", memory.expire, facts[2::3])
    yield _once("Memory.forget, one turn", memory.forget, [turns[0].id])
    yield _once("Memory.search after forget", memory.search, new[0].text)
    ids = [turn.id for turn in turns[1 : REPEATS + 1]]
    yield _median("Memory.forget, one turn, scrub=False", lambda id: memory.forget([id], scrub=False), ids)
    yield _once("Memory.forget, one session", memory.forget, session=turns[-1].session)
    yield _once("Memory.forget, everything", memory.forget, everything=True)


def _memory(size: int, folder: Path) -> Timings:
    everything = corpus.turns(size + REPEATS)
    turns, new, path = everything[:size], everything[size:], folder / "memory.db"
    question = corpus.questions(1)[0]
    with memlab.Memory(path) as memory:
        yield _once("Memory.add_many", memory.add_many, turns)
        yield _once("Memory.end_session, all", memory.end_session, None)
    opening, memory = timed(memlab.Memory, path)
    with memory:
        yield "Memory, opening", opening
        yield _once("Memory.search, first", memory.search, question)
        yield from _reading(memory, turns, folder)
        yield _command(folder, "search", "--db memory.db", question)
        yield _command(folder, "export", "again.jsonl --db memory.db")
        yield from _writing(memory, turns, new)
    with memlab.Memory(folder / "restored.db") as memory:
        yield _once("Memory.restore, from Parquet", memlab.import_chats, memory, folder / "export.parquet")
    pd.DataFrame(map(asdict, turns)).to_csv(chats := folder / "chats.csv", index=False)
    yield _command(folder, "import", "chats.csv --db imported.db")
    with memlab.Memory(folder / "imported.db") as memory:
        yield _once("import_chats, all present", memlab.import_chats, memory, chats, progress=False)
    said = "\n".join(corpus.questions(REPEATS))
    with instant_reader() as spec:
        name, seconds = _command(folder, "chat", "--db imported.db --reader", spec, stdin=said)
    yield f"{name}, {REPEATS} rounds, instant reader", seconds


def _extraction(size: int, folder: Path) -> Timings:
    turns, path = corpus.turns(size), folder / "extracted.db"
    with (
        instant_reader() as spec,
        closing(memlab.load_reader(spec)) as reader,
        memlab.Memory(path, extractor=reader) as memory,
    ):
        memory.add_many(turns)  # The extractor starts when they are stored.
        yield "Memory.wait_for_extraction, instant reader", timed(memory.wait_for_extraction)[0]
    model = load_embedder(memlab.Config())
    renamed: Any = SimpleNamespace(
        name="renamed", embed_query=model.embed_query, embed_passages=model.embed_passages
    )
    yield _once("Memory, reembed=True", lambda: memlab.Memory(path, embedder=renamed, reembed=True).close())


def _notebooks(size: int, folder: Path) -> Timings:
    """The two that explore one conversation. The others are made of calls that have their own rows."""
    first = memlab.load_dataset("bundled").conversations[0]
    padded = replace(first, turns=(*corpus.turns(max(0, size - len(first.turns))), *first.turns))
    data = Dataset("padded", "", (padded,)).save(folder / "padded.jsonl")
    for name in ("1-three-tiers", "6-your-own"):
        notebook = nbformat.read(shipped("notebooks") / f"{name}.ipynb", as_version=4)
        settings = next(cell for cell in notebook.cells if cell.cell_type == "code")
        settings.source = settings.source.replace('"bundled"', repr(str(data)))
        nbformat.write(notebook, copy := folder / f"{name}.ipynb")
        yield _once(f"notebook {name}", execute, copy)


def _labelled(count: int, path: Path) -> Path:
    """The bundled conversations, repeated under new ids where they are too few."""
    bundled = islice(cycle(memlab.load_dataset("bundled").conversations), count)
    conversations = tuple(
        replace(
            one,
            id=f"c{number}",
            split=("dev", "test")[number % 2],
            questions=tuple(replace(q, id=f"c{number}:{q.id}", split=None) for q in one.questions),
        )
        for number, one in enumerate(bundled)
    )
    return Dataset(path.stem, "", conversations).save(path)


def _workbench(count: int, folder: Path) -> Timings:
    """With no cache, so that a repeated conversation costs as much as a new one."""
    path = _labelled(count, folder / "set.jsonl")
    yield _once("load_dataset", memlab.load_dataset, path)
    seconds, report = timed(memlab.compare, path, cache=False)
    yield "compare", seconds
    yield _once("Report.save", report.save, folder / "saved")
    with warnings.catch_warnings(action="ignore", category=UnprovenGainWarning):
        yield _once("tune", memlab.tune, path, cache=False)
    yield _once("ablate", ablate, path, cache=False)
    yield _command(folder, "compare", "--dataset set.jsonl --reader none --no-cache --out run")
    yield _command(folder, "report", "run")
    _command(folder, "check", "--from-run run --baseline baseline.json --update")
    yield _command(folder, "check", "--dataset set.jsonl --baseline baseline.json")
    yield _command(folder, "tune", "--dataset set.jsonl --no-cache")


def _sweep(padding: int, folder: Path) -> Timings:
    path = _labelled(2, folder / "small.jsonl")
    yield _once("sweep_index", sweep_index, path, ("flat", "ivf", "hnsw"), padding=padding, cache=False)


def _estimate(tokens: int, folder: Path) -> Timings:
    yield _command(folder, "estimate", f"llama2-7b:q4_0 --profile rtx-4070 --n-ctx {tokens}")


def _calibrate(tokens: int, folder: Path) -> Timings:
    gguf_path(SMALL_READER)  # Any download or conversion happens here, untimed.
    yield _command(folder, "calibrate", f"--reader {SMALL_READER} --prompt-tokens {tokens} --out host.toml")


def _weights(count: int, signals: CachedSignals) -> Timings:
    draws = np.random.default_rng(0).uniform(0, 3, (count, len(signals.names)))
    settings = [dict(zip(signals.names, draw, strict=True)) for draw in draws.tolist()]
    yield _once("weight settings on cached LoCoMo dev", lambda: [signals.scores(s).mean() for s in settings])


def run(scratch: Path, quick: bool) -> pd.DataFrame:
    # Models and libraries load here, so that they count against neither size.
    memlab.compare("bundled", sample=1, out=scratch / "warm-up")
    with memlab.Memory() as memory:
        memory.add("I moved to York.")
        memlab.export(memory, scratch / "warm-up.parquet")
    signals = cache_signals("locomo", "dev", sample=1 if quick else None)
    corpus.questions(1)
    gc.collect()
    gc.freeze()  # The corpus is a large heap, and collecting it is no part of any call.
    groups: list[tuple[Callable[[int, Path], Timings], int, str]] = [
        (_memory, 40 if quick else 1000, "turns"),
        (_extraction, 20 if quick else 200, "turns"),
        (_notebooks, 200, "turns"),
        (_workbench, 2, "conversations"),
        (_sweep, 100 if quick else 500, "padding turns"),
        (_estimate, 4096, "tokens"),
        (_calibrate, 512, "tokens"),
        (lambda count, _: _weights(count, signals), 1000, "settings"),
    ]
    rows: dict[str, dict[str, Any]] = {}
    for column, factor in [("usual_ms", 1), ("tenfold_ms", 10)][: 1 if quick else 2]:
        (folder := scratch / column).mkdir()
        for group, size, unit in groups:
            for name, seconds in group(size * factor, folder):
                row = rows.setdefault(name, {"call": name, "usual_size": size, "unit": unit})
                row[column] = seconds * 1000
    gc.unfreeze()
    table = pd.DataFrame(rows.values(), columns=["call", "usual_size", "unit", "usual_ms", "tenfold_ms"])
    return table.assign(growth=table["tenfold_ms"] / table["usual_ms"])
