"""Questions in mid-history, the rule for evidence, and the plain systems that memlab is set against."""

import sys
from dataclasses import replace
from importlib.util import find_spec
from math import isnan

import pytest
from harness_fakes import WordReader, conversation, dataset
from hypothesis import given
from hypothesis import strategies as st

import memlab
from memlab.errors import ModelError
from memlab.eval.datasets import Question
from memlab.eval.metrics import evidence_scores, is_shown
from memlab.eval.replay import replay
from memlab.eval.systems.search import BM25, BM25_B, BM25_K1
from memlab.language.terms import terms


def asking(*questions):
    """Sessions s0, s1 and s2 hold the turns t0 to t5, t6 to t11 and t12 to t17."""
    return replace(conversation("a"), questions=questions)


MIDWAY = asking(
    Question("end", "Any pets?", None, ("t0",)),
    Question("late", "What do I play?", None, ("t4",), before="t14"),
    Question("early", "Where is my sister?", None, ("t2",), before="t3"),
    Question("within", "And then?", None, ("t4",), session="s2"),
)


def test_a_question_finds_exactly_the_earlier_turns_with_its_session_and_time():
    seen = {
        moment.question.id: (
            len(memory),
            len(moment.new_turns),
            moment.session,
            moment.ended_sessions,
            moment.now.hour,
        )
        for memory, moment in replay(MIDWAY)
    }
    assert seen == {
        "early": (3, 3, "s0", (), 3),
        "late": (14, 11, "s2", ("s0", "s1"), 14),
        "within": (18, 4, "s2", (), 17),
        "end": (18, 0, None, ("s2",), 17),
    }


def test_no_system_sees_a_later_turn_and_evidence_alone_needs_no_reader():
    reader, systems = WordReader(), ["full-context", "buffer", "bm25", "vector", "hybrid-search", "tiered"]
    rows = memlab.compare(dataset(MIDWAY), systems, reader).questions
    early = rows[rows["question_id"] == "early"]
    assert early["context"].str.contains("Lisbon").all() and not early["context"].str.contains("cello").any()
    assert reader.prompts == [] and rows["outcome"].isna().all() and rows["evidence_recall"].notna().all()


def test_a_users_system_is_added_to_if_it_can_be():
    class Whole:
        def __init__(self):
            self.calls = []

        def ingest(self, turns):
            self.calls.append(("ingest", len(turns)))

        def context(self, question, now):
            return ""

    class Growing(Whole):
        def add(self, turns):
            self.calls.append(("add", len(turns)))

    whole, growing = Whole(), Growing()
    rows = memlab.compare(dataset(MIDWAY), [whole, growing]).questions
    assert whole.calls == [("ingest", 3), ("ingest", 14), ("ingest", 18)]
    assert growing.calls == [("ingest", 3), ("add", 11), ("add", 4)]
    assert (rows["nothing_recalled"] == 1).all()


LONG = " ".join(f"Sentence number {n} takes up forty-one places." for n in range(10, 40))


@pytest.mark.parametrize(
    ("turn", "context", "shown"),
    [
        ("I moved  to\tYork.", "[1 May] user: I moved to\nYork. (then)", True),
        ("I moved to York.", "I moved to", False),
        ("Hello. I moved to York in May.", "I moved to York in May.", True),
        ("Hello. I moved to York in May.", "Hello.", False),
        ("你好。我上个月搬到了杭州。", "我上个月搬到了杭州。", True),
        (LONG, LONG[: 5 * 46], True),
        (LONG, LONG[: 4 * 46 + 40], False),
    ],
)
def test_a_turn_is_shown_by_whole_sentences_that_make_half_of_it_or_200_characters(turn, context, shown):
    assert is_shown(turn, context) == shown


@given(st.text(min_size=1), st.text(), st.text())
def test_a_whole_turn_is_always_shown(turn, before, after):
    assert is_shown(turn, before + turn + after)


def test_one_turn_of_each_group_is_needed():
    chat = asking(
        Question("q", "?", None, ("t0", "t2", "t4"), needs_any_of=(("t0", "t2"), ("t4",))),
        Question("trap", "?", (), ("t0",)),
    )
    grouped, unanswerable = chat.moments()
    dog, sister, cello = (chat.turns[n].text for n in (0, 2, 4))
    assert evidence_scores(dog + sister, grouped) == {"evidence_recall": 1 / 2, "all_evidence": 0}
    assert evidence_scores(sister + cello, grouped) == {"evidence_recall": 1, "all_evidence": 1}
    assert isnan(evidence_scores(dog, unanswerable)["evidence_recall"])


def test_bm25_scores_as_an_independent_library_does():
    bm25s = pytest.importorskip("bm25s")
    turns = memlab.load_dataset("bundled").conversations[0].turns[:60]
    ours, theirs = BM25(), bm25s.BM25(k1=BM25_K1, b=BM25_B)
    ours.add(turns[:20])
    ours.add(turns[20:])
    theirs.index([terms(chunk.text) for chunk in ours.chunks], show_progress=False)
    query = turns[10].text
    assert ours.scores(query) == pytest.approx(theirs.get_scores(list(set(terms(query)))), rel=1e-4)


def test_plain_search_shows_the_part_of_a_long_turn_that_matches():
    chat = conversation("a")
    story = " ".join(f"The meeting about item {n} ran late again." for n in range(200))
    turns = (replace(chat.turns[0], text=f"{story} I adopted a greyhound called Biscuit."), *chat.turns[1:])
    data = dataset(replace(chat, turns=turns, questions=chat.questions[:1]))
    row = memlab.compare(data, ["bm25"], knobs={"budget": 250}).questions.iloc[0]
    assert "Biscuit" in row["context"] and 200 < row["context_tokens"] <= 250


@pytest.mark.parametrize(
    ("peer", "module"), [("chroma", "chromadb"), ("mem0", "mem0"), ("langgraph", "langgraph")]
)
def test_a_peer_runs_by_name_as_the_history_grows(peer, module):
    if not find_spec(module):
        pytest.skip("needs the peers extra")
    rows = memlab.compare(dataset(MIDWAY), [peer], knobs={"budget": 60}).questions.set_index("question_id")
    assert rows["evidence_recall"][["early", "end"]].tolist() == [1, 1] and rows["context_tokens"].max() <= 60


def test_a_missing_peer_names_its_extra_before_the_run(monkeypatch):
    monkeypatch.setitem(sys.modules, "chromadb", None)
    with pytest.raises(ModelError, match=r"chromadb is not installed.*peers"):
        memlab.compare(dataset(), ["oracle", "chroma"], reader := WordReader())
    assert reader.prompts == []
