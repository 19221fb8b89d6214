"""One more turn costs the same however long its session has run, and gives what a fresh start gives."""

from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st
from memory_fakes import WORDS

from memlab import Config, Memory
from memlab.tiers import consolidation
from memlab.tiers.history import History

HOMES = ["I live in Tartu.", "I moved to Graz.", "I used to live in Cork."]


def test_a_repeated_or_changed_fact_is_not_worked_out_again_from_its_first_claim():
    memory = Memory(embedder=WORDS)
    with patch.object(History, "append", autospec=True, side_effect=History.append) as append:
        for number in range(60):
            memory.add(HOMES[number // 10 % 2], at=1_700_000_000 + number)
            memory.search("Where do I live?")
    assert append.call_count == 60
    assert memory.frame("facts")["status"].tolist() == ["superseded"] * 5 + ["active"]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(HOMES), st.integers(1, 5), st.booleans()), min_size=1, max_size=8))
def test_facts_kept_up_turn_by_turn_equal_those_worked_out_at_once(said):
    memory = Memory(embedder=WORDS)
    for number, (text, day, confirms) in enumerate(said):
        memory.add(text, at=f"2024-05-0{day}", id=str(number))
        latest = memory.frame("facts")["id"].iloc[-1]
        if confirms:
            memory.confirm(latest)
    live = memory.frame("facts")
    assert live.equals(memory.configure().frame("facts"))


def test_an_episode_with_no_size_limit_is_reread_only_when_a_trigger_closes_it():
    memory = Memory(config=Config(consolidate_rounds=0, consolidate_on=("decision",)), embedder=WORDS)
    with patch.object(consolidation, "find_statements", wraps=consolidation.find_statements) as read:
        for number in range(50):
            memory.add(f"Parcel {number} arrived.")
        assert read.call_count == 50
    memory.add("I decided to use Postgres.")
    assert memory.frame("episodes")["turn_ids"].map(len).tolist() == [51]
