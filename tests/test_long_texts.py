"""A long turn or question costs in proportion to its length."""

import tracemalloc
from datetime import date, timedelta
from unittest.mock import patch

from memory_fakes import WORDS, parcels

from memlab import Memory
from memlab.tiers.semantic import Semantic


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_long_turn_is_loaded_once_and_not_for_each_passage():
    memory, text = Memory(embedder=WORDS), "The bus was late again. " * 10_000
    memory.add(text, role="assistant")
    assert peak_bytes(memory.stats) < 30 * len(text)
    assert memory.search("bus")[0].text == text


def test_the_facts_of_a_long_turn_are_not_read_for_each_passage():
    memory = Memory(embedder=WORDS)
    memory.add("I live in Tartu. " + "The bus to where I live was late. " * 1000)
    with patch.object(Semantic, "stated_in", autospec=True, side_effect=Semantic.stated_in) as read:
        hit = memory.search("Where do I live?", k=1)[0]
    assert hit.signals["fact"] > 0 and read.call_count < 5


def test_a_question_full_of_dates_needs_no_table_of_dates_by_passages():
    memory = Memory(embedder=WORDS)
    memory.add_many(parcels(2000))
    memory.search("depot")
    days = " ".join(str(date(2023, 1, 1) + timedelta(days)) for days in range(1000))
    assert peak_bytes(lambda: memory.search(days)) < 8 * 2000 * 1000
