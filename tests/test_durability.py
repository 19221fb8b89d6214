"""No turn is lost to a kill, a full disk or a damaged index, and no foreign file is touched."""

import csv
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from memory_fakes import WORDS, WordEmbedder, ids, parcels

from memlab import Config, Memory
from memlab.errors import InputError, StorageError
from memlab.indexes import vectors
from memlab.paths import shipped

DENSE_ONLY = Config(index="hnsw", keyword_candidates=0, neighbours=0, dense_candidates=5)


@pytest.fixture
def path(tmp_path):
    with Memory(tmp_path / "m.db", embedder=WORDS) as memory:
        memory.add_many(parcels(40))
    return tmp_path / "m.db"


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def finds(memory, n):
    return f"p{n}" in ids(memory.search(f"code{n}x depot{n % 37}", k=3))


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_kills_and_concurrent_processes_lose_and_double_nothing(tmp_path):
    options = ["--kills", "4", "--writers", "4", "--turns", "25", "--out", tmp_path / "out.csv"]
    subprocess.run([sys.executable, shipped("eval") / "scripts" / "durability.py", *options], check=True)
    kills, writers = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert int(kills["acknowledged"]) >= 4 and writers["acknowledged"] == "100"
    for row in (kills, writers):
        assert [row[name] for name in ("lost", "doubled", "unsearchable", "integrity")] == [
            "0",
            "0",
            "0",
            "ok",
        ]


@pytest.mark.parametrize("room", [0, 30_000])
def test_a_full_disk_fails_one_write_and_nothing_else(path, room):
    with Memory(path, DENSE_ONLY, embedder=WORDS) as memory:
        with files_limited_to(path.stat().st_size + room):
            with pytest.raises(StorageError, match=r"m\.db"):
                memory.add_many(parcels(600, 40))
            assert len(memory) == 40 and finds(memory, 7)
        memory.add_many(parcels(5, 40))
        assert len(memory) == 45 and finds(memory, 44)
    assert run_sql(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_search_needs_no_room_on_disk(path):
    with Memory(path, DENSE_ONLY, embedder=WORDS) as memory, files_limited_to(100):
        assert finds(memory, 7)
    assert not [file for file in path.with_name("m.db.index").rglob("*") if file.is_file()]


@pytest.mark.parametrize("index", ["hnsw", "ivf"])
def test_a_damaged_index_snapshot_is_rebuilt_and_a_sound_one_is_used(tmp_path, monkeypatch, index):
    config = DENSE_ONLY.replace(index=index, **{"ivf": {}, "hnsw": {"ef_construction": 20}}[index])
    snapshots = {}
    for name, start in (("m.db", 0), ("other.db", 700)):
        with Memory(tmp_path / name, config, embedder=WORDS) as memory:
            memory.add_many(parcels(630, start))
            assert memory.stats()["index"] == index
        (snapshots[name],) = (tmp_path / f"{name}.index").rglob("*.faiss")
    snapshot, sound = snapshots["m.db"], snapshots["m.db"].read_bytes()
    builds, train = [], vectors._train
    monkeypatch.setattr(vectors, "_train", lambda *arguments: builds.append(1) or train(*arguments))

    flipped = sound[:-99] + bytes([sound[-99] ^ 1]) + sound[-98:]
    damaged = [None, b"", sound[:9], sound[: len(sound) // 2], flipped, snapshots["other.db"].read_bytes()]
    for content in [*damaged, sound]:
        snapshot.unlink() if content is None else snapshot.write_bytes(content)
        with Memory(tmp_path / "m.db", config, embedder=WORDS) as memory:
            assert all(finds(memory, n) for n in range(0, 630, 90))
    assert len(builds) == len(damaged)


def test_a_stale_snapshot_catches_up(path):
    with Memory(path, DENSE_ONLY, embedder=WORDS) as memory:
        assert finds(memory, 3)
        memory.add_many(parcels(2, 40))
    with Memory(path, DENSE_ONLY, embedder=WORDS) as memory:
        assert finds(memory, 41)


def test_another_embedder_is_refused_until_asked_to_reembed(path):
    other = WordEmbedder("other", seed=1, size=128)
    with Memory(path, embedder=WORDS) as memory:
        memory.confirm(memory.remember("I love fencing."))
        memory.end_session(None)
        before = list(memory.dump())
    with pytest.raises(StorageError, match=r"embedded by words, and other .* reembed=True"):
        Memory(path, embedder=other)
    with Memory(path, DENSE_ONLY, embedder=other, reembed=True) as memory:
        assert finds(memory, 7) and list(memory.dump()) == before


@pytest.mark.parametrize("name", ["other", "words"])
def test_an_open_memory_notices_that_another_has_reembedded_even_under_the_same_name(path, name):
    with Memory(path, embedder=WORDS) as memory:
        assert finds(memory, 7)
        Memory(path, embedder=WordEmbedder(name, seed=1), reembed=True).close()
        for call in (memory.search, memory.recall, memory.add):
            with pytest.raises(StorageError, match="another model"):
                call("code7x")


def test_a_reembedding_that_fails_changes_nothing(path):
    other = WordEmbedder("other", seed=1)
    with Memory(path, embedder=WORDS) as memory:
        memory.add("The last straw.", scope="later")
    other.embed_passages = lambda texts: [
        other.embed_query(text) for text in texts if 1 / ("straw" not in text)
    ]
    with pytest.raises(ZeroDivisionError):
        Memory(path, embedder=other, reembed=True)
    with Memory(path, DENSE_ONLY, embedder=WORDS) as memory:
        assert finds(memory, 7)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (["PRAGMA user_version = 99"], "newer format 99"),
        (["PRAGMA application_id = 0", "PRAGMA user_version = 0"], "not a memlab database"),
        (["PRAGMA application_id = 7", "PRAGMA journal_mode = WAL"], "not a memlab database"),
        ([], "not a database"),
    ],
)
def test_a_newer_or_foreign_file_is_refused_untouched(path, statements, message):
    for statement in statements:
        run_sql(path, statement)
    if not statements:
        path.write_text("role,text\nuser,hello\n")
    path.chmod(0o644)

    def state():
        return path.read_bytes(), path.stat().st_mode, sorted(path.parent.iterdir())

    before = state()
    with pytest.raises(StorageError, match=message):
        Memory(path, embedder=WORDS)
    assert state() == before


def test_a_truncated_file_or_a_folder_gives_a_message_that_names_it(path):
    path.write_bytes(path.read_bytes()[:9000])
    for bad in (path, path.parent, path / "below.db"):
        with pytest.raises(StorageError, match=bad.name):
            Memory(bad)


def test_a_read_only_file_can_be_searched(path):
    # Root ignores permissions, but SQLite also opens read-only a file with an unknown write version.
    content = bytearray(path.read_bytes())
    content[18] = 3
    path.write_bytes(content)
    path.chmod(0o400)
    with Memory(path, DENSE_ONLY, embedder=WORDS) as memory:
        assert "p7" in memory.recall("code7x depot7").turn_ids and len(memory.frame()) == 40
        with pytest.raises(StorageError, match="readonly"):
            memory.add("More.")
    assert path.read_bytes() == content


@pytest.mark.parametrize("name", ["记忆 库/é.db", "a?mode=ro#%41.db", "file:x.db"])
def test_any_file_name_works(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with Memory(name, DENSE_ONLY, embedder=WORDS) as memory:
        memory.add_many(parcels(5))
        assert finds(memory, 3)
    with Memory(tmp_path / name, DENSE_ONLY, embedder=WORDS) as memory:
        assert finds(memory, 3)


def test_a_backup_is_whole_and_never_overwrites(path):
    with Memory(path, embedder=WORDS) as memory:
        memory.backup(path.with_name("copy.db"))
        with pytest.raises(InputError, match="never overwrites"):
            memory.backup(path)
        with Memory(path.with_name("copy.db"), embedder=WORDS) as copy:
            assert list(copy.dump()) == list(memory.dump())
