"""One more turn, or one fewer, costs the same however large the memory is. Work is counted, not timed."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_fakes import WORDS, ids, parcels

from memlab import Config, Memory

HOMES = ["I live in Tartu.", "I moved to Graz.", "I used to live in Cork."]
START = 1_700_000_000


def calls_in(action):
    """How many functions, Python's or built in, `action` calls."""
    events = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        action()
    finally:
        sys.setprofile(None)
    return events.count("call") + events.count("c_call")


def balances(count):
    return [
        {"text": f"The balance is now ${n}.", "session": f"s{n // 10}", "at": START + n} for n in range(count)
    ]


def likes(count):
    return [
        {
            "text": f"I love item{n}x." if n % 50 else f"I live in Town{n}.",
            "session": f"s{n // 10}",
            "at": START + n,
        }
        for n in range(count)
    ]


def update_then_recall(memory):
    memory.add("The balance is now $7.", at=START + 10_000)
    assert "$7." in memory.recall("What is the balance?", budget=200).text


def add_out_of_order(memory):
    memory.add("I live in Cork.", at=START + 5)
    assert "Town" in memory.recall("Where do I live?", budget=200).text


def forget_then_search(memory):
    memory.forget(ids=[memory.search("item7x", k=1)[0].id], scrub=False)
    assert "I love item8x." in [hit.text for hit in memory.search("item8x")]


@pytest.mark.parametrize(
    ("turns", "step"),
    [(balances, update_then_recall), (likes, add_out_of_order), (likes, forget_then_search)],
)
def test_the_work_does_not_grow_with_the_memory(turns, step):
    counts = []
    for size in (200, 1600):
        with Memory(embedder=WORDS) as memory:
            memory.add_many(turns(size))
            memory.recall("What do I love, and what is the balance?")
            counts.append(calls_in(lambda: step(memory)))
    assert counts[1] < 1.25 * counts[0]


def test_forgetting_reloads_no_scope_here_or_in_another_connection(tmp_path):
    with (
        Memory(tmp_path / "m.db", embedder=WORDS) as here,
        Memory(tmp_path / "m.db", embedder=WORDS) as there,
    ):
        for scope in "ab":
            here.add_many(parcels(20), scope)
            here.search("parcel", scope=scope), there.search("parcel", scope=scope)
        here.forget(ids=["p3"], scope="a")
        for memory in (here, there):
            assert [len(memory.search("parcel", k=30, scope=scope)) for scope in "ab"] == [19, 20]
            assert memory._scopes.loads == 2


def test_another_scope_is_searched_while_the_file_is_rewritten(tmp_path):
    found = []
    with Memory(tmp_path / "m.db", embedder=WORDS) as memory, ThreadPoolExecutor(1) as pool:

        def search_meanwhile(statement):
            if statement == "VACUUM":
                found.extend(pool.submit(memory.search, "code1x", 1, scope=other).result(10))

        other = next(name for name in "bcdef" if memory._scopes.lock(name) is not memory._scopes.lock("a"))
        for scope in ("a", other):
            memory.add_many(parcels(3), scope)
            memory.search("parcel", scope=scope)
        memory._store._connection.set_trace_callback(search_meanwhile)
        memory.forget(ids=["p0"], scope="a")
    assert ids(found) == ["p1"]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(HOMES), st.integers(1, 5), st.booleans()), min_size=1, max_size=8))
def test_facts_kept_up_turn_by_turn_equal_those_worked_out_at_once(said):
    with Memory(embedder=WORDS) as memory, Memory(embedder=WORDS) as copy:
        for number, (text, day, confirms) in enumerate(said):
            memory.add(text, at=f"2024-05-0{day}", id=str(number))
            latest = memory.frame("facts")["id"].iloc[-1]
            if confirms:
                memory.confirm(latest)
        copy.restore(memory.dump())
        assert memory.frame("facts").equals(copy.frame("facts"))


def test_an_episode_with_no_size_limit_is_not_reread_for_each_turn():
    with Memory(config=Config(consolidate_rounds=0, consolidate_on=("decision",)), embedder=WORDS) as memory:
        counts = [calls_in(lambda n=n: memory.add(f"Parcel {n} arrived.")) for n in range(60)]
        memory.add("I decided to use Postgres.")
        assert memory.frame("episodes")["turn_ids"].map(len).tolist() == [61]
    assert counts[-1] < 1.25 * counts[10]


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from(["I love {}.", "I switched to {} instead.", "We saw {}."]), min_size=70, max_size=90
    )
)
def test_asking_between_writes_changes_no_later_context(wordings):
    turns = [
        {"text": wording.format(f"thing{n % 9}x part{n}x"), "session": f"s{n // 10}", "at": START + n}
        for n, wording in enumerate(wordings)
    ]
    with Memory(embedder=WORDS) as asked, Memory(embedder=WORDS) as quiet:
        for turn in turns:
            asked.add_many([turn])
            asked.recall("thing1x", budget=200, now=START)
        quiet.add_many(turns)
        assert (
            asked.recall("thing1x", budget=200, now=START).text
            == quiet.recall("thing1x", budget=200, now=START).text
        )
