"""What is forgotten or masked is nowhere on disk, and everything else stays."""

import os
import random
import stat
from threading import Thread

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_fakes import WORDS, facts, ids, on_disk, parcels

from memlab import Config, Memory, export, import_chats
from memlab.errors import InputError, StorageError
from memlab.storage.store import Store
from memlab.writing.writer import Writer

PRIVATE = "I live in Quoxbridge, and my doctor is Zyxwald. 我对鼹鼠过敏。"
TRACES = [b"quoxbridg", b"zyxwald", "鼹鼠".encode(), b"\\u9f39"]
KEY = "ghp_" + "Zq7xK2" * 6
INDEXED = Config(index="hnsw", reinforce=True, max_summaries=3)


@pytest.fixture
def memory(tmp_path):
    with Memory(tmp_path / "m.db", INDEXED, embedder=WORDS) as opened:
        yield opened


def traces(folder):
    data = on_disk(folder)
    return [trace for trace in TRACES if trace in data]


@pytest.mark.parametrize(
    ("choice", "count"),
    [({"ids": ["x"]}, 1), ({"ids": "x"}, 1), ({"session": "s1"}, 11), ({"everything": True}, 31)],
)
def test_forget_leaves_no_trace_and_takes_nothing_else(memory, tmp_path, choice, count):
    memory.add_many([*parcels(15), {"text": PRIVATE, "id": "x", "session": "s1"}, *parcels(15, 15)])
    memory.add_many([*parcels(15), {"text": "Another scope.", "id": "x", "session": "s1"}], scope="other")
    memory.end_session(None)
    assert "Quoxbridge" in memory.recall("Zyxwald").text and len(traces(tmp_path)) >= 3
    (snapshot,) = tmp_path.rglob("*.faiss")
    others = [record for record in memory.dump() if record.get("scope") == "other"]

    assert memory.forget(**choice) == count

    assert not traces(tmp_path) and not snapshot.exists()
    assert [record for record in memory.dump() if record.get("scope") == "other"] == others
    assert len(memory.search("parcel", k=100)) == 31 - count
    assert memory.frame("episodes", "default")["turn_ids"].map(len).sum() == 31 - count
    assert "Quoxbridge" not in memory.recall("Zyxwald", session="s1").text
    assert memory.frame("facts").empty


def test_no_copy_survives_in_pages_that_were_split(memory, tmp_path):
    choose = random.Random(0)
    turns = [
        {"id": f"{choose.random()}{word}", "text": f"{word} " * choose.randint(1, 90), "session": word}
        for word in choose.choices(["quoxbridge", "harmless"], k=400)
    ]
    memory.add_many(turns)
    memory.forget(session="quoxbridge")
    assert not traces(tmp_path)


def test_an_emptied_scope_leaves_not_even_its_name(memory, tmp_path):
    memory.add("Hello.", scope="zyxwald@example.org")
    memory.search("Hello", scope="zyxwald@example.org")
    memory.forget(everything=True, scope="zyxwald@example.org")
    memory.end_session(scope="zyxwald@example.org")
    assert not traces(tmp_path) and memory.scopes() == []


def test_another_open_memory_forgets_too_and_writes_nothing_back(memory, tmp_path):
    with Memory(tmp_path / "m.db", INDEXED, embedder=WORDS) as other:
        memory.add_many([{"text": PRIVATE, "id": "x"}, *parcels(3)])
        assert "x" in ids(other.search("Zyxwald"))
        memory.forget(ids=["x"])
        other.end_session(None)
        assert "Zyxwald" not in other.recall("Zyxwald", session="default").text
        assert other.frame("facts").empty and not traces(tmp_path)


def test_forgetting_a_replacement_brings_the_old_fact_back(memory):
    memory.add("I live in Tartu.", at="2024-01-01")
    memory.forget(ids=[memory.add("I moved to Graz.", at="2024-02-01")])
    assert facts(memory) == ["I live in Tartu."]


@pytest.mark.parametrize("said", ["The key is with Zyxwald.", "I am allergic to zyxwald."])
def test_a_correction_keeps_no_words_of_a_forgotten_fact(memory, tmp_path, said):
    second = memory.correct(memory.remember(said), "Ask Quoxbridge instead.")
    memory.correct(second, "That is settled now.")
    first, second, _ = memory.frame("turns")["id"]

    memory.forget(ids=[first])
    assert traces(tmp_path) == [b"quoxbridg"]
    assert facts(memory, "superseded") == ["Ask Quoxbridge instead."]
    memory.forget(ids=[second])
    assert not traces(tmp_path) and facts(memory) == ["That is settled now."]


def test_no_erasure_comes_between_reading_a_fact_and_correcting_it(memory, tmp_path, monkeypatch):
    fact = memory.remember("Zanzibarite is the safe word.")
    first, add = memory.frame("turns")["id"][0], Writer.add
    with Memory(memory.path, embedder=WORDS) as other:
        forgetting = Thread(target=other.forget, args=([first],))

        def add_late(*arguments):
            forgetting.start()
            forgetting.join(0.3)  # Time enough to finish, were it not kept waiting.
            return add(*arguments)

        monkeypatch.setattr(Writer, "add", add_late)
        memory.correct(fact, "That is settled now.")
        forgetting.join()
    assert facts(memory) == ["That is settled now."]
    assert b"zanzibarite" not in memory.path.read_bytes().lower()


def test_a_correction_keeps_a_matter_that_is_still_stated_or_quotes_nothing(memory):
    memory.add("I am allergic to peanuts.", id="first", at="2024-01-01")
    memory.add("I am allergic to peanuts.", at="2024-01-02")
    memory.add("I live in Tartu.", id="home", at="2024-01-03")
    for fact in memory.frame("facts")["id"]:
        memory.correct(fact, "That was a mistake.", at="2024-02-01")
    matters = set(memory.frame("facts")["matter"])
    memory.forget(ids=["first", "home"])
    assert set(memory.frame("facts")["matter"]) == matters


@pytest.mark.parametrize("finish", ["close", "forget", "backup"])
def test_many_erasures_can_share_one_rewrite(memory, tmp_path, monkeypatch, finish):
    rewrites, exclusive = [], Store._exclusive
    monkeypatch.setattr(Store, "_exclusive", lambda store: rewrites.append(1) or exclusive(store))
    memory._store._connection.execute("PRAGMA secure_delete = OFF")
    memory.add_many([{"text": PRIVATE, "id": "x"}, *parcels(3)])
    for id in ("x", "p0", "p1"):
        assert memory.forget(ids=[id], scrub=False) == 1
    assert ids(memory.search("Zyxwald")) == ["p2"] and not rewrites
    arguments = {"close": [], "forget": [[]], "backup": [tmp_path / "copy.db"]}
    getattr(memory, finish)(*arguments[finish])
    assert len(rewrites) == 1 and not traces(tmp_path)


def test_an_id_can_be_used_again_after_it_is_forgotten(memory):
    memory.add("First words.", id="x")
    memory.search("words")
    memory.forget(everything=True)
    memory.add("Second words.", id="x")
    assert [hit.text for hit in memory.search("words")] == ["Second words."]


@pytest.mark.parametrize(
    "choice", [{"ids": []}, {"ids": ["p"]}, {"ids": "p1p2"}, {"session": ""}, {"session": "%"}]
)
def test_a_choice_that_matches_nothing_erases_nothing(memory, choice):
    memory.add_many(parcels(3))
    assert (memory.forget(**choice), len(memory)) == (0, 3)


@pytest.mark.parametrize(
    "choice", [{}, {"ids": [], "everything": True}, {"everything": "no"}, {"ids": [None]}, {"ids": b"p1"}]
)
def test_an_unclear_choice_is_refused(memory, choice):
    memory.add_many(parcels(3))
    with pytest.raises(InputError):
        memory.forget(**choice)
    assert len(memory) == 3


@pytest.mark.parametrize("fault", [StorageError("database or disk is full"), KeyboardInterrupt()])
@pytest.mark.parametrize("resume", ["forget", "open"])
def test_an_erasure_that_was_cut_short_is_finished_later(memory, tmp_path, monkeypatch, fault, resume):
    def fail(_):
        raise fault

    # Stands for the stale copies that only a rewrite removes.
    memory._store._connection.execute("PRAGMA secure_delete = OFF")
    memory.add_many([{"text": PRIVATE, "id": "x"}, *parcels(3)])
    with monkeypatch.context() as patch:
        patch.setattr(Store, "_exclusive", fail)
        with pytest.raises(type(fault)):
            memory.forget(ids=["x"])
    assert traces(tmp_path) and "x" not in ids(memory.search("Zyxwald"))

    if resume == "forget":
        assert memory.forget(ids=["x"]) == 0
    else:
        Memory(tmp_path / "m.db", embedder=WORDS).close()
    assert not traces(tmp_path) and len(memory) == 3


def test_a_secret_reaches_the_disk_by_no_way_in(memory, tmp_path):
    text = f"Remember that my token is {KEY} for now."
    memory.add(text)
    memory.add_many([{"text": f"Use postgres://app:{KEY[4:]}@db/prod", "role": "assistant"}])
    memory.correct(memory.remember(f"The deploy key: {KEY}"), f"It is now {KEY}")
    memory.end_session(None)
    assert "[secret]" in memory.recall(f"Is my token {KEY}?").text
    assert b"zq7xk2" not in on_disk(tmp_path)


def test_restoring_an_unmasked_export_masks_every_tier(memory, tmp_path):
    with Memory(config=Config(mask_secrets=False), embedder=WORDS) as unmasked:
        unmasked.add(
            f"I live in Tartu. I decided to use the token {KEY} for deploys. I need to rotate {KEY}."
        )
        unmasked.correct(unmasked.remember(f"The deploy key: {KEY}"), f"It is now {KEY}")
        unmasked.end_session(None)
        assert KEY in unmasked.frame("episodes")["summary"].sum()
        memory.restore(unmasked.dump())
    assert b"zq7xk2" not in on_disk(tmp_path)
    assert {"I live in Tartu.", "It is now [secret]"} <= set(facts(memory))
    assert len(memory.frame("episodes")) == 2


def test_hashes_ids_and_contact_details_survive(memory):
    text = "Commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b, ask ines@example.org or +32 470 12 34 56."
    assert memory.turn(memory.add(text)).text == text


def test_only_the_owner_can_read_any_file(tmp_path):
    before = os.umask(0)
    try:
        (tmp_path / "touched.db").touch()
        for name in ("m.db", "touched.db"):
            with Memory(tmp_path / name, INDEXED, embedder=WORDS) as memory:
                memory.add_many(parcels(3))
                memory.search("parcel")
                memory.backup(tmp_path / f"copy-{name}")
    finally:
        os.umask(before)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert {"m.db-journal", "vectors.faiss", "copy-m.db"} < modes.keys()
    assert set(modes.values()) == {0o600, 0o700}


def test_forget_takes_the_id_of_a_fact(memory, tmp_path):
    memory.add_many(parcels(3))
    assert memory.forget(ids=[memory.remember(PRIVATE)]) == 1
    for day in ("2024-01-01", "2024-01-02"):
        memory.add("I live in Quoxbridge.", at=day)
    assert memory.forget(ids=memory.frame("facts")["id"]) == 2
    assert len(memory) == 3 and memory.frame("facts").empty and not traces(tmp_path)


@pytest.mark.parametrize("columns", [["text"], ["text", "at"], ["id", "text", "at"]])
def test_a_forgotten_turn_stays_out_of_the_same_and_a_later_import(memory, tmp_path, columns):
    chats = pd.DataFrame([*parcels(2), {"id": "x", "text": PRIVATE, "at": 1_700_000_002}, *parcels(2, 3)])
    chats = chats[columns].assign(session="s")
    import_chats(memory, chats[:4], progress=False)
    memory.forget(ids=[memory.search("Zyxwald")[0].id])
    reports = [import_chats(memory, source, progress=False) for source in (chats[:4], chats)]
    assert [(report.added, report.forgotten) for report in reports] == [(0, 1), (1, 1)]
    assert not traces(tmp_path)
    assert import_chats(memory, chats, "another", progress=False).added == 5
    assert import_chats(memory, chats, revive=True, progress=False).added == 1
    assert memory.search("Zyxwald")[0].text == PRIVATE


def test_a_forgotten_turn_stays_out_of_a_restore_here_and_where_this_memory_is_restored(memory, tmp_path):
    memory.add_many([*parcels(2), {"text": PRIVATE, "id": "x", "session": "s0"}])
    memory.end_session(None)
    earlier = list(memory.dump())
    memory.forget(ids=["x"])
    export(memory, tmp_path / "later.jsonl")
    with Memory(tmp_path / "copy.db", embedder=WORDS) as copy:
        import_chats(copy, tmp_path / "later.jsonl", progress=False)
        for restored in (memory, copy):
            restored.restore(earlier)
            assert len(restored) == 2 and not traces(tmp_path)
    memory.restore(earlier, revive=True)
    assert memory.turn("x").text == PRIVATE and "I live in Quoxbridge" in "".join(facts(memory))


def test_another_turn_under_a_forgotten_row_number_is_imported(memory):
    memory.forget(ids=[memory.add(PRIVATE, id="1")])
    assert memory.add_many([{"id": "1", "text": "From another file."}], revive=False) == ["1"]


SAID = [
    *("I live in Tartu.", "I moved to Graz.", "I'm allergic to kiwi.", "I am no longer allergic to kiwi."),
    *("I need to renew my passport.", "I need to renew my passport photo.", "I renewed my passport."),
    *("The port is 8080.", "The port is now 8081.", "Is Marta in Graz?", "Marta called from Tartu.", "ok"),
    "Marta sent the parcel. " * 30 + "I work at Barco.",
]
STEPS = st.tuples(
    st.sampled_from(SAID), st.integers(1, 4), st.sampled_from("ab"), st.sampled_from([None, "Kai"])
)


def shown_by(memory):
    now, frames = "2024-06-01", ("turns", "working", "episodes", "facts", "entities")
    questions = ("Where does Kai live?", "Marta passport port")
    return (
        [[(hit.id, round(hit.score, 3)) for hit in memory.search(text, 30, now)] for text in questions],
        [memory.recall(text, "a", 150, now).text for text in questions],
        [memory.frame(name, now=now).to_csv() for name in frames],
    )


@settings(max_examples=15)
@given(st.lists(STEPS, min_size=6, max_size=14), st.lists(st.integers(0, 13), min_size=1, max_size=3), STEPS)
def test_erasing_in_place_equals_a_fresh_load_here_and_in_another_connection(
    tmp_path_factory, said, gone, last
):
    def opened():
        return Memory(path, Config(consolidate_rounds=1), embedder=WORDS)

    def turn(id, text, day, session, speaker):
        return {"id": id, "text": text, "at": f"2024-05-0{day}", "session": session, "speaker": speaker}

    path = tmp_path_factory.mktemp("erasure") / "m.db"
    with opened() as here, opened() as there:
        here.add_many(turn(number, *step) for number, step in enumerate(said))
        for number in gone:
            for memory in (here, there):
                memory.recall("Where do I live, and what about the passport?")
            here.forget(ids=[number % len(said)], scrub=False)
        here.add(**turn("last", *last))
        with opened() as fresh:
            assert shown_by(here) == shown_by(there) == shown_by(fresh)
