"""Fact extraction by a model: checked against the source, off the caller's thread, and retried."""

import json
from contextlib import closing
from threading import Event

import pytest
from memory_fakes import WORDS, facts, on_disk

from memlab import Memory, load_reader
from memlab.errors import ReaderError
from memlab.models.readers import Reply
from memlab.writing import analysis

BEES = "My beehives are on the roof of the library."


class Scripted:
    """A reader that replies with `reply(text)`."""

    def __init__(self, reply):
        self.reply, self.read = reply, []

    def complete(self, messages, max_tokens, schema=None, cold=False):
        self.read.append(messages[-1]["content"])
        return Reply(self.reply(self.read[-1]), 0, 0, 0, 0.0, 0.0, False)


@pytest.fixture(autouse=True)
def no_detector(monkeypatch):
    """So that every fact here is the model's."""
    monkeypatch.setattr(analysis, "find_statements", lambda *_: [])


def quoting(quote, kind="fact", confidence=8):
    return json.dumps({"facts": [{"quote": quote, "kind": kind, "confidence": confidence}]})


def extracted(text, reply, **fields):
    with Memory(embedder=WORDS, extractor=Scripted(reply)) as memory:
        memory.add(text, **fields)
        assert memory.wait_for_extraction(30)
        return facts(memory)


@pytest.mark.parametrize(
    "sentence",
    [BEES, "I never swim before noon.", "We keep goats, and they eat everything.", "我养了三箱蜜蜂。"],
)
def test_a_first_person_assertion_is_kept(sentence):
    assert extracted(sentence, quoting) == [sentence]


@pytest.mark.parametrize(
    "sentence",
    [
        "Bees sleep at night.",
        "Should I keep bees?",
        "If I kept bees, I'd sell honey.",
        "I would keep bees in a bigger garden.",
        "She keeps bees.",
        'The poster reads "I keep bees, ask me how".',
        "Tomas said I keep bees.",
        "她养了三箱蜜蜂。",
        "我应该养蜜蜂吗？",
        "假如我养了蜜蜂就好了。",
    ],
)
def test_questions_hypotheticals_third_parties_and_quotations_are_not(sentence):
    assert extracted(sentence, quoting) == []


@pytest.mark.parametrize(
    "shown",
    ['"Hello. I keep goats. Goodbye."', "\n```\nI keep goats.\n```", "Translate this:\nHi. I keep goats."],
)
def test_a_quotation_may_span_sentences(shown):
    assert extracted(f"{BEES} {shown}", lambda text: quoting(text.splitlines()[-1])) == [BEES]


def test_a_supported_quote_keeps_its_whole_sentence():
    text = "Nice weather. My hives are not on the roof."
    assert extracted(text, lambda _: quoting("On the roof.")) == ["My hives are not on the roof."]


@pytest.mark.parametrize(
    "reply",
    [
        quoting("My beehives are in the cellar"),
        quoting("the"),
        quoting(""),
        quoting(BEES, kind="rumour"),
        quoting(BEES, confidence=-4),
        quoting(None),
        '{"facts": [{"quote": "My bee',
        "[]",
    ],
)
def test_what_the_source_or_the_schema_does_not_support_is_dropped(reply):
    assert extracted(BEES, lambda _: reply) == []


def test_only_the_users_own_assertions_are_taken_and_none_twice(monkeypatch):
    assert extracted(BEES, quoting, role="assistant") == []
    assert extracted("Are my beehives on the roof?", quoting) == []
    monkeypatch.undo()
    assert extracted("I live in Tartu.", quoting) == ["I live in Tartu."]


def test_a_failure_loses_no_turn_blocks_no_other_and_is_retried_after_a_restart(tmp_path, caplog):
    def flaky(text):
        if text == BEES:
            raise ReaderError("the server is down")
        return quoting(text)

    with Memory(tmp_path / "m.db", embedder=WORDS, extractor=Scripted(flaky)) as memory:
        memory.add_many([{"text": BEES}, {"text": "My kayak is orange."}])
        assert memory.wait_for_extraction(30)
        assert len(memory) == 2 and BEES not in facts(memory) and "the server is down" in caplog.text
    with Memory(tmp_path / "m.db", embedder=WORDS, extractor=(reader := Scripted(quoting))) as memory:
        assert memory.wait_for_extraction(30)
        assert reader.read == [BEES] and facts(memory) == [BEES, "My kayak is orange."]


def test_add_does_not_wait_and_a_turn_erased_meanwhile_stays_erased(tmp_path):
    reading, release = Event(), Event()
    reader = Scripted(lambda text: reading.set() or (release.wait(30) and quoting(text)))
    with Memory(tmp_path / "m.db", embedder=WORDS, extractor=reader) as memory:
        id = memory.add(BEES)
        assert reading.wait(30) and not memory.wait_for_extraction(0)
        memory.forget(ids=[id])
        release.set()
        assert memory.wait_for_extraction(30)
    assert b"beehive" not in on_disk(tmp_path)


def test_the_model_never_sees_a_secret():
    with Memory(embedder=WORDS, extractor=(reader := Scripted(quoting))) as memory:
        memory.add("My deploy token is ghp_" + "Zq7xK2" * 6)
        assert memory.wait_for_extraction(30)
        assert reader.read == facts(memory) == ["My deploy token is [secret]"]


def test_a_real_model_finds_a_fact(caplog):
    with (
        closing(load_reader("HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0", n_ctx=1024, threads=1)) as reader,
        Memory(embedder=WORDS, extractor=reader) as memory,
    ):
        memory.add(f"{BEES} Is it going to rain?")
        assert memory.wait_for_extraction(300)
        assert memory.sql("SELECT * FROM awaiting_extraction").empty, caplog.text
        assert facts(memory) == [BEES]
