"""How `memlab reproduce` measures the claims about SQLite, concurrent chats and a bare top-k search."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from threading import Barrier
from typing import Any

import pandas as pd

from memlab.eval.datasets import Conversation
from memlab.eval.metrics import timed
from memlab.eval.replay import replay
from memlab.eval.reproduce.methods import Inputs, Measured
from memlab.memory import Memory
from memlab.paths import cache_dir

_SCHEMA = """CREATE TABLE turns (id INTEGER PRIMARY KEY, session TEXT, at REAL, text TEXT);
    CREATE INDEX turns_by_session ON turns (session, at);"""
_INSERT = "INSERT INTO turns VALUES (:number, :session, :number, :text)"
_SESSION_TURNS = 50
_ROW_CHARACTERS = 200


@contextmanager
def _scratch_file() -> Iterator[Path]:
    # The system's temporary folder is often in RAM, where a commit costs nothing.
    with TemporaryDirectory(dir=cache_dir("scratch")) as folder:
        yield Path(folder) / "claim.db"


@contextmanager
def _tables(journal: str, synchronous: str) -> Iterator[sqlite3.Connection]:
    with _scratch_file() as path, closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA journal_mode = {journal}")
        connection.execute(f"PRAGMA synchronous = {synchronous}")
        connection.executescript(_SCHEMA)
        yield connection


def _texts(inputs: Inputs) -> Iterator[str]:
    return cycle(turn.text[:_ROW_CHARACTERS] for one in inputs.data.conversations for turn in one.turns)


def _rows(inputs: Inputs, count: int) -> Iterator[dict[str, Any]]:
    for number, text in enumerate(islice(_texts(inputs), count)):
        yield {"number": number, "session": str(number // _SESSION_TURNS), "text": text}


def time_writes(inputs: Inputs, rows: int, arms: Mapping[str, Mapping[str, Any]]) -> Measured:
    """Each arm gives SQLite's `journal` and `synchronous` settings, and the `batch` of rows in a commit."""
    rates = []
    for arm, values in arms.items():
        with _tables(values["journal"], values["synchronous"]) as connection:
            waiting, start = _rows(inputs, rows), time.perf_counter()
            while batch := list(islice(waiting, values["batch"])):
                with connection:
                    connection.executemany(_INSERT, batch)
            rates.append((arm, rows / (time.perf_counter() - start)))
    conditions = f"SQLite {sqlite3.sqlite_version}, {rows:,} rows from one writer, with no embedding."
    return Measured(pd.DataFrame(rates, columns=["arm", "writes_per_s"]), conditions)


def time_session_query(inputs: Inputs, rows: int, queries: int) -> Measured:
    """A session's last 10 turns, in the arms "no index" and "index"."""
    random, times = Random(0), []
    with _tables("OFF", "OFF") as connection:
        with connection:
            connection.executemany(_INSERT, _rows(inputs, rows))
        for arm, hint in (("no index", "NOT INDEXED"), ("index", "INDEXED BY turns_by_session")):
            query = f"SELECT * FROM turns {hint} WHERE session = ? ORDER BY at DESC"
            for _ in range(queries):
                session, start = str(random.randrange(rows) // _SESSION_TURNS), time.perf_counter()
                connection.execute(f"{query} LIMIT 10", [session]).fetchall()
                times.append((arm, 1000 * (time.perf_counter() - start)))
    conditions = f"SQLite {sqlite3.sqlite_version}, {rows:,} rows, the mean of {queries} warm queries."
    return Measured(pd.DataFrame(times, columns=["arm", "query_ms"]), conditions)


def time_chats(
    inputs: Inputs, config: str, chats: int, rounds: int, pause_s: Mapping[str, float]
) -> Measured:
    """A thread and a scope for each chat. Each of `pause_s`, the mean wait before a round, is an arm."""
    texts = _texts(inputs)
    scripts = [list(islice(texts, 2 * rounds)) for _ in range(chats)]
    times = [(arm, ms) for arm, pause in pause_s.items() for ms in _lookups_ms(config, scripts, pause)]
    conditions = (
        f"{chats} threads on one `{config}` memory in a file; each recalls and stores {rounds} rounds."
    )
    return Measured(pd.DataFrame(times, columns=["arm", "lookup_ms"]), conditions)


def _lookups_ms(config: str, scripts: list[list[str]], pause_s: float) -> list[float]:
    together = Barrier(len(scripts))

    def chat(number: int) -> list[float]:
        random, scope, times = Random(number), str(number), []
        together.wait()
        for said, reply in zip(scripts[number][::2], scripts[number][1::2], strict=True):
            time.sleep(random.uniform(0, 2 * pause_s))
            start = time.perf_counter()
            memory.recall(said, session="default", scope=scope)
            times.append(1000 * (time.perf_counter() - start))
            memory.add_many([{"text": said}, {"text": reply, "role": "assistant"}], scope)
        return times

    with _scratch_file() as path, Memory(path, config) as memory, ThreadPoolExecutor(len(scripts)) as pool:
        memory.add("warm up")
        return [ms for own in pool.map(chat, range(len(scripts))) for ms in own]


def top_k(inputs: Inputs, memories: int, sample: int, arms: Mapping[str, Mapping[str, Any]]) -> Measured:
    """Each arm takes the top `k` by similarity, times `factor` for a turn that states a fact."""
    data, rows = inputs.labelled().sample(inputs.sample or sample), []
    for conversation in data.conversations:
        for memory, moment in replay(_thinned(conversation, memories), cache=inputs.cache):
            question, stating = moment.question, set(memory.frame("facts")["source_ids"].explode())
            memory.search(question.text, now=moment.now)  # Or the first arm alone would pay for cold caches.
            for arm, values in arms.items():
                memory.configure(dense_candidates=values["k"], keyword_candidates=values["k"], neighbours=0)
                table, ms = timed(memory.signals, question.text, moment.now)
                similarity = pd.Series(table.values[:, table.names.index("similarity")], table.turn_ids)
                weighted = similarity.mask(similarity.index.isin(stating), similarity * values["factor"])
                found = weighted.nlargest(values["k"]).index.isin(question.evidence).any()
                rows.append((arm, conversation.id, question.id, float(found), ms))
    return Measured(
        pd.DataFrame(rows, columns=["arm", "cluster", "question", "evidence_found", "search_ms"]),
        f"{data.name}, {len(data.questions)} questions, each on a store of at most {memories} turns.",
    )


def _thinned(conversation: Conversation, size: int) -> Conversation:
    """The turns that the questions name, and a random choice of the others."""
    named = {id for question in conversation.questions for id in (*question.evidence, question.before) if id}
    others = [turn.id for turn in conversation.turns if turn.id not in named]
    kept = named.union(Random(0).sample(others, len(others))[: max(0, size - len(named))])
    return replace(conversation, turns=tuple(turn for turn in conversation.turns if turn.id in kept))


METHODS = {"top-k": top_k, "writes": time_writes, "session-index": time_session_query, "chats": time_chats}
