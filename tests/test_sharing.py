"""Threads and connections on one memory. Writer processes are in test_durability.py."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from memory_fakes import WORDS, ids, parcels

from memlab import Config, Memory
from memlab.errors import StorageError
from memlab.storage import database

PATIENCE = 30  # Seconds after which a thread counts as stuck.


@pytest.mark.parametrize("shared", [True, False])
def test_threads_write_read_edit_and_erase_together(tmp_path, shared):
    config = Config(index="hnsw", reinforce=True, open_scopes=1, consolidate_rounds=2)
    common = Memory(tmp_path / "m.db", config, embedder=WORDS) if shared else None

    def chat(number):
        memory, scope = common or Memory(tmp_path / "m.db", config, embedder=WORDS), f"scope{number % 2}"
        for turn in parcels(8, 10 * number):
            memory.add(**turn, scope=scope)
            memory.add("Everyone adds this one.", id="same", scope=scope)
            assert turn["id"] in memory.recall(turn["text"].split()[1], scope=scope).turn_ids
        memory.expire(memory.remember(f"Shelf {number} is mine.", scope=scope), scope=scope)
        assert memory.forget(ids=[f"p{10 * number}"], scope=scope) == 1
        memory.frame("facts")
        return memory

    with ThreadPoolExecutor(8) as pool:
        memories = list(pool.map(chat, range(8), timeout=4 * PATIENCE))
    for memory in memories:
        assert len(memory.frame("turns")) == 8 * 8 + 2
        assert list(memory.frame("facts")["status"]) == ["archived"] * 8
    for memory in memories:
        memory.close()


def test_two_connections_see_each_others_turns(tmp_path):
    with (
        Memory(tmp_path / "m.db", embedder=WORDS) as first,
        Memory(tmp_path / "m.db", embedder=WORDS) as second,
    ):
        for n, (writer, reader) in enumerate([(first, second), (second, first)] * 2):
            writer.add_many(parcels(1, n))
            assert reader.search(f"code{n}x")[0].id == f"p{n}"


def test_searches_go_on_while_a_write_waits_for_another_process(tmp_path, monkeypatch):
    waiting, sleep = Event(), database.time.sleep
    monkeypatch.setattr(database.time, "sleep", lambda seconds: waiting.set() or sleep(seconds))
    with (
        Memory(tmp_path / "m.db", Config(index="hnsw"), embedder=WORDS) as memory,
        ThreadPoolExecutor(2) as pool,
    ):
        memory.add_many(parcels(1))
        with closing(sqlite3.connect(tmp_path / "m.db")) as rival:
            rival.execute("BEGIN IMMEDIATE")
            write = pool.submit(memory.add, "Waits its turn.")
            assert waiting.wait(PATIENCE)
            assert ids(pool.submit(memory.search, "parcel").result(PATIENCE)) == ["p0"]
            assert not write.done()
        assert memory.turn(write.result(PATIENCE))


def test_a_write_that_waits_too_long_says_that_the_file_is_locked(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0)
    with Memory(tmp_path / "m.db", embedder=WORDS) as memory:
        with closing(sqlite3.connect(tmp_path / "m.db")) as rival:
            rival.execute("BEGIN IMMEDIATE")
            with pytest.raises(StorageError, match="locked"):
                memory.add("Too late.")
        assert memory.turn(memory.add("In time."))


def test_a_slow_ranking_holds_up_no_writer():
    ranking, release = Event(), Event()

    def slow(candidates):
        ranking.set()
        return float(release.wait(2 * PATIENCE))

    config = Config().replace({"weights.custom_slow": 1})
    with (
        Memory(None, config, embedder=WORDS, signals={"custom_slow": slow}) as memory,
        ThreadPoolExecutor(2) as pool,
    ):
        memory.add_many(parcels(1))
        search = pool.submit(memory.search, "parcel")
        assert ranking.wait(PATIENCE)
        assert pool.submit(memory.add_many, parcels(1, 1)).result(PATIENCE) == ["p1"]
        release.set()
        assert ids(search.result()) == ["p0"]
