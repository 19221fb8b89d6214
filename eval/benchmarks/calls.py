"""The commands and the main calls, at a small size and at ten times that."""

import gc
import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice
from math import nan
from pathlib import Path
from statistics import median
from threading import Thread
from typing import Any

import pandas as pd

import memlab
from eval.benchmarks import corpus
from eval.benchmarks.chatgpt_import import write_export
from eval.benchmarks.timing import MEMLAB, Row, run_process
from memlab.eval.datasets import Dataset
from memlab.eval.metrics import timed
from memlab.records import Turn

Timings = Iterator[tuple[str, float]]

_REPEATS = 9
_CONVERSATION_TURNS, _CONVERSATION_QUESTIONS = 40, 3


class _InstantReply(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        event = {"choices": [{"delta": {"content": "Noted."}, "finish_reason": "stop"}]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _instant_reader() -> Iterator[str]:
    """The spec of a loopback chat server that replies at once, so that a chat shows memlab's own time."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _InstantReply) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1#instant"
        finally:
            server.shutdown()


def _once(name: str, call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[str, float]:
    gc.collect()  # Otherwise a collection that earlier calls made due can land on a short one.
    return name, timed(partial(call, **options), *arguments)[1]


def _median(name: str, call: Callable[[Any], Any], inputs: Sequence[Any]) -> tuple[str, float]:
    return name, median(timed(call, one)[1] for one in inputs)


def _command(folder: Path, name: str, options: str, stdin: str = "") -> tuple[str, float]:
    process = run_process(*MEMLAB, *shlex.split(f"{name} {options}"), stdin=stdin, folder=folder)
    return f"memlab {name}", process.seconds * 1000


def _reading(memory: memlab.Memory, turns: Sequence[Turn], folder: Path) -> Timings:
    questions = corpus.questions()[: 3 * _REPEATS]
    yield _median("Memory.search", memory.search, questions[0::3])
    yield _median("Memory.recall", lambda text: memory.recall(text, turns[-1].session), questions[1::3])
    yield _median("Memory.signals", memory.signals, questions[2::3])
    contexts = [memory.recall(question) for question in questions[:_REPEATS]]
    yield _median("Context.messages", lambda context: context.messages("Be brief."), contexts)
    yield _median("Context.frame", lambda context: context.frame(), contexts)
    yield _median("Context.grounding", lambda context: context.grounding(turns[0].text), contexts)
    for name in ("turns", "working", "episodes", "facts", "entities"):
        yield _once(f"Memory.frame {name}", memory.frame, name)
    yield _once("Memory.sql", memory.sql, "SELECT role, count(*) FROM turns GROUP BY role")
    yield _once("Memory.stats", memory.stats)
    yield _once("Memory.backup", memory.backup, folder / "backup.db")
    yield _once("export, Parquet", memlab.export, memory, folder / "export.parquet")
    labelled = turns[:: len(turns) // _REPEATS]
    labels = [{"question": f"What of {turn.id}?", "answer": "yes", "evidence": turn.id} for turn in labelled]
    yield _once("label", memlab.label, memory, pd.DataFrame(labels))


def _writing(memory: memlab.Memory, turns: Sequence[Turn], new: Sequence[Turn]) -> Timings:
    yield _median("Memory.add", lambda turn: memory.add(turn.text, turn.role, session="new"), new)
    yield _once("Memory.end_session", memory.end_session, "new")
    facts: list[str] = []
    notes = [f"Locker {number} is mine." for number in range(_REPEATS)]
    yield _median("Memory.remember", lambda text: facts.append(memory.remember(text)), notes)
    yield _median("Memory.confirm", memory.confirm, facts[0::3])
    yield _median("Memory.correct", lambda id: memory.correct(id, f"I gave up {id}."), facts[1::3])
    yield _median("Memory.expire", memory.expire, facts[2::3])
    yield _once("Memory.forget, one turn", memory.forget, [turns[0].id])
    yield _once("Memory.search after forget", memory.search, new[0].text)
    yield _once("Memory.forget, one session", memory.forget, session=turns[-1].session)
    yield _once("Memory.forget, everything", memory.forget, everything=True)


def _library(size: int, folder: Path) -> Timings:
    everything = corpus.long_turns(size + _REPEATS)
    turns, new, path = everything[:size], everything[size:], folder / "memory.db"
    with memlab.Memory(path) as memory:
        yield _once("Memory.add_many", memory.add_many, turns)
        yield _once("Memory.end_session, all", memory.end_session, None)
    with memlab.Memory(path) as memory:
        yield _once("Memory.search, first after opening", memory.search, corpus.questions()[-1])
        yield from _reading(memory, turns, folder)
        yield from _writing(memory, turns, new)
    with memlab.Memory(folder / "restored.db") as memory:
        yield _once("import_chats, Parquet", memlab.import_chats, memory, folder / "export.parquet")


def _memory_commands(size: int, folder: Path) -> Timings:
    write_export(folder / "conversations.json", corpus.long_turns(size))
    yield _command(folder, "import", "conversations.json --db chats.db")
    yield "memlab import, again", _command(folder, "import", "conversations.json --db chats.db")[1]
    yield _command(folder, "search", f"--db chats.db -- {shlex.quote(corpus.questions()[0])}")
    yield _command(folder, "export", "export.jsonl --db chats.db")
    yield _command(folder, "mcp", "--db chats.db")
    with _instant_reader() as spec:
        said = "\n".join(corpus.questions()[:_REPEATS])
        yield _command(folder, "chat", f"--db chats.db --reader {spec}", stdin=said)


def _labelled(count: int, path: Path) -> None:
    """The openings of the bundled conversations, repeated under new ids where they are too few."""
    openings = (
        corpus.opening(one, _CONVERSATION_TURNS) for one in memlab.load_dataset("bundled").conversations
    )
    conversations = tuple(
        replace(
            one,
            id=f"c{number}",
            split=("dev", "test")[number % 2],
            questions=tuple(
                replace(q, id=f"c{number}:{q.id}", split=None)
                for q in [q for q in one.questions if q.evidence][:_CONVERSATION_QUESTIONS]
            ),
        )
        for number, one in enumerate(islice(cycle(openings), count))
    )
    Dataset(path.stem, "", conversations).save(path)


def _workbench_commands(count: int, folder: Path) -> Timings:
    """With no cache, so that a repeated conversation costs as much as a new one."""
    _labelled(count, folder / "set.jsonl")
    uncached = "--dataset set.jsonl --no-cache"
    yield _command(folder, "compare", f"{uncached} --reader none --out run")
    yield _command(folder, "report", "run")
    _command(folder, "check", "--from-run run --baseline baseline.json --update")
    yield _command(folder, "check", "--dataset set.jsonl --baseline baseline.json")
    yield _command(folder, "tune", uncached)
    yield _command(folder, "tune ablate", uncached)
    yield _command(folder, "tune sweep", f"{uncached} --padding {count * _CONVERSATION_TURNS}")


def _hardware_commands(tokens: int, folder: Path) -> Timings:
    yield _command(folder, "estimate", f"llama3-8b:q4_k_m --profile h100 --n-ctx {tokens}")
    yield _command(folder, "plan", f"--profile h100 --seconds 5 --prompt-tokens {tokens}")


def run(scratch: Path, quick: bool) -> list[Row]:
    # Models and libraries load here, so that they count against neither size.
    with memlab.Memory() as memory:
        memory.add_many(corpus.long_turns(20))
        memory.recall(corpus.questions()[-2]).frame()
        memlab.export(memory, scratch / "warm-up.parquet")
    gc.collect()
    gc.freeze()  # The corpus is a large heap, and collecting it is no part of any call.
    turns = 20 if quick else 100
    groups = [
        (_library, turns, "turns"),
        (_memory_commands, turns, "turns"),
        (_workbench_commands, 2, "conversations"),
        (_hardware_commands, 512, "tokens"),
    ]
    rows: dict[str, Row] = {}
    for column, factor in [("small_ms", 1), ("tenfold_ms", 10)][: 1 if quick else 2]:
        (folder := scratch / column).mkdir()
        for group, size, unit in groups:
            for name, ms in group(size * factor, folder):
                rows.setdefault(name, {"call": name, "small_size": size, "unit": unit})[column] = ms
    return [row | {"growth": row.get("tenfold_ms", nan) / row["small_ms"]} for row in rows.values()]
