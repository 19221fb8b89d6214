"""Adding, searching and recalling, with the real default embedder."""

import json
import uuid
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_fakes import WORDS, ids, parcels

from memlab import Config, Memory, Turn
from memlab.errors import InputError, StorageError
from memlab.language.tokens import estimate_tokens

TEXTS = [
    "I live in Ghent, near the old harbour.",
    "We switched the cluster to PostgreSQL 16.2 yesterday; the commit is 9f86d081884c7d65.",
    "def retry(fn, max_retries=3):\n    return [fn(x) for x in range(max_retries)]  # TODO",
    "我对花生过敏，下周三要去杭州的浙江大学医学院附属医院复查。",
    "龘靐齉爨 𠀀𠀁 這是繁體字。",
    "Zażółć gęślą jaźń, said Þórunn to Nguyễn. Привет, как дела?",
    "🎉🧑‍🚒🇵🇹 !!! ??? ...",
    "Order 4815162342 costs €1,234.56 (see https://example.org/a?b=c&d=e).",
    "Siobhan Krzyzewski prescribed hydrochlorothiazide and levothyroxine.",
    "Kemarin saya pergi ke pasar bersama adik saya untuk membeli sayuran dan buah segar.",
    "Ich habe gestern mit meiner Schwester einen langen Spaziergang gemacht.\nIt was a good day.",
    "wo zuotian he pengyou qu gongyuan paobu wanshang zai jia zuofan",
    "The kiln was fired again. " * 60,
]


@pytest.fixture(scope="module")
def varied():
    with Memory(config=Config(max_summaries=2, max_entities=2)) as memory:
        memory.add_many(
            {"text": text, "session": f"s{n % 3}", "at": f"2024-05-{n + 1:02}"}
            for n, text in enumerate(TEXTS * 2)
        )
        memory.end_session(None)
        yield memory


def test_a_turn_is_found_at_once_by_its_meaning(memory):
    memory.add("The tram was late again.")
    id = memory.add(
        "Our puppy chewed through the sofa.", speaker="Ines", session="s", at="2024-05-01T09:00+02:00"
    )
    hit = memory.search("What did the dog destroy?")[0]
    assert (hit.id, hit.speaker, hit.session) == (id, "Ines", "s")
    assert hit.at.isoformat() == "2024-05-01T09:00:00+02:00"
    assert hit.score == pytest.approx(sum(memory.config.weights[n] * v for n, v in hit.signals.items()))


def test_an_empty_memory_answers_with_nothing(memory):
    context = memory.recall("Anything?", session="s")
    assert (memory.search("Anything?"), context.text, context.tokens, context.supported) == ([], "", 0, False)
    assert memory and not len(memory) and context.frame().empty
    assert memory.stats()["turns"] == 0


@pytest.mark.parametrize(("k", "found"), [(0, 0), (1, 1), (150, 150), (10**30, 200)])
def test_search_returns_k_distinct_turns_if_there_are_so_many(k, found):
    with Memory(embedder=WORDS) as memory:
        memory.add_many(parcels(200))
        hits = ids(memory.search("depot3", k=k))
    assert len(hits) == len(set(hits)) == found


def test_scopes_never_mix_even_where_ids_and_sessions_are_the_same():
    with Memory(config=Config(open_scopes=1), embedder=WORDS) as memory:
        memory.add("I live in Tartu. Parcel lost.", id="p0", session="s0", at=0, scope="ann")
        alone = memory.search("parcel", now=0, scope="ann")
        for scope in ("Ann", "ann ", "ann%", "ann\0"):
            memory.add_many(parcels(60), scope=scope)
            memory.end_session(None, scope=scope)
            assert "Tartu" not in memory.recall("Where do I live? Tartu", session="s0", scope=scope).text
            assert memory.frame("facts", scope).empty
        # Not even the scores move, and the crowd of better matches elsewhere takes none of the k places.
        assert memory.search("parcel", k=1, now=0, scope="ann") == alone
        assert memory.search("parcel") == []
        assert memory.frame("turns").groupby("scope").size()["ann"] == 1


def test_adding_one_by_one_equals_adding_in_bulk():
    turns = [
        {"text": text, "at": f"2024-05-{n + 1:02}", "session": f"s{n % 2}"} for n, text in enumerate(TEXTS)
    ]
    config = Config(consolidate_rounds=1)
    with Memory(config=config) as single, Memory(config=config) as bulk:
        for turn in turns:
            single.add(**turn)
            single.search("harbour")
        bulk.add_many(turns)
        assert list(single.dump()) == list(bulk.dump())
        first, second = (memory.search("harbour 过敏", now="2024-06-01") for memory in (single, bulk))
    assert ids(first) == ids(second)
    assert [hit.score for hit in first] == pytest.approx([hit.score for hit in second], abs=1e-4)


def test_adding_a_turn_again_does_nothing_and_another_text_under_its_id_is_an_error(memory):
    assert memory.add("Hello", id="a") == memory.add("Hello", id="a")
    assert memory.add("Hi", at="2024-01-01") == memory.add("Hi", at="2024-01-01T01:00+01:00")
    with pytest.raises(InputError, match="'a' already has another text"):
        memory.add_many([{"text": "New", "id": "b"}, {"text": "Changed", "id": "a"}])
    assert len(memory) == 2


def test_the_same_words_said_twice_are_two_turns(memory):
    memory.add_many([{"text": "ok", "at": "2024-01-01"}] * 2)
    memory.add("ok"), memory.add("ok")
    assert len(memory) == 4


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        ({"txt": "x"}, "unknown field 'txt'"),
        ({"text": None}, "text must be text"),
        ({"text": b"x"}, "not bytes"),
        ({"text": "x", "role": "Ines"}, "names go in speaker"),
        ({"text": "x", "at": "soon"}, "ISO 8601"),
        ({"text": "x", "at": 1_700_000_000_000}, "Unix seconds"),
        ({"text": "x", "at": float("inf")}, "Unix seconds"),
        ("x", "expected a dict"),
    ],
)
def test_one_bad_turn_is_named_and_nothing_is_stored(memory, turn, message):
    with pytest.raises(InputError, match=f"turn 2: .*{message}"):
        memory.add_many([{"text": "fine"}, turn])
    assert len(memory) == 0


@pytest.mark.parametrize(
    "at",
    [
        "2024-05-01",
        " 2024-05-01 00:00:00Z",
        date(2024, 5, 1),
        datetime(2024, 5, 1),
        datetime(2024, 5, 1, 8, tzinfo=timezone(timedelta(hours=8))),
        pd.Timestamp("2024-05-01 02:00", tz="Europe/Brussels"),
        np.datetime64("2024-05-01T00:00:00.000000000"),
        np.int64(1714521600),
    ],
)
def test_times_in_every_usual_form(memory, at):
    assert memory.turn(memory.add("x", at=at)).at == datetime(2024, 5, 1, tzinfo=UTC)


@pytest.mark.parametrize("empty", [None, pd.NA, pd.NaT, np.nan, np.float32("nan"), np.datetime64("NaT")])
def test_a_dataframes_empty_cells_take_the_defaults(memory, empty):
    (id,) = memory.add_many(
        [{"text": "x", **dict.fromkeys(("id", "role", "speaker", "session", "at"), empty)}]
    )
    turn = memory.turn(id)
    assert turn == Turn(id, "x", "user", None, "default", turn.time)


def test_numbers_and_uuids_serve_as_names(memory):
    user = uuid.UUID(int=7)
    memory.add(np.str_("x"), role=" Human", id=np.int64(12), session=3, scope=user)
    assert memory.turn("12", str(user)).session == "3"
    assert memory.forget(ids=12, scope=user) == 1


def test_the_end_of_a_long_turn_is_found_and_fits_a_small_budget():
    text = (
        "The committee reviewed routine matters. " * 300 + "The vault combination is kept in the greenhouse."
    )
    with Memory() as memory:
        memory.add_many([{"text": text, "id": "long"}, *parcels(12)])
        hits = memory.search("Where is the vault combination?", k=5)
        context = memory.recall("Where is the vault combination?", budget=300)
        assert len(memory.search("routine matters of the committee", k=10)) == 10
    assert (hits[0].id, hits[0].text) == ("long", text)
    assert "greenhouse" in hits[0].passage and "greenhouse" in context.text


@pytest.mark.parametrize("word", ["猫", "杭州", "图书馆"])
def test_chinese_keywords_of_any_length_are_found(memory, word):
    texts = ["邻居家的猫又跑丢了。", "下个月去杭州开会。", "周末在图书馆看了一天书。", "晚饭吃了饺子。"]
    memory.add_many({"text": text, "session": text} for text in texts)
    assert word in memory.search(word)[0].text


def test_no_turn_falls_between_the_tiers():
    config = Config(consolidate_rounds=2, working_turns=2)
    with Memory(config=config, embedder=WORDS) as memory:
        for count, turn in enumerate(parcels(10), 1):
            memory.add(**turn)
            for n in range(count):
                assert f"p{n}" in memory.recall(f"code{n}x", session="s0").turn_ids
        assert list(memory.frame("working")["id"]) == ["p8", "p9"]
        memory.end_session("s0")
        assert list(memory.frame("episodes")["turn_ids"].explode()) == [f"p{n}" for n in range(10)]


def test_yesterday_is_the_day_before_the_turn_in_its_own_zone():
    with Memory() as memory:
        memory.add("Yesterday the boiler got replaced.", at="2019-03-01T00:30+09:00")
        assert "28 February 2019" in memory.recall("When was the boiler replaced?").text


def test_asking_changes_nothing(varied):
    before = list(varied.dump()), varied.search("harbour", now="2024-06-01")
    varied.recall("PostgreSQL", session="s1")
    assert (list(varied.dump()), varied.search("harbour", now="2024-06-01")) == before


@settings(max_examples=60)
@given(st.sampled_from(TEXTS), st.integers(0, 600), st.sampled_from([None, "s0", "s1"]))
def test_a_budget_is_never_exceeded(varied, question, budget, session):
    context = varied.recall(question[:30], session=session, budget=budget)
    assert context.tokens == estimate_tokens(context.text) <= budget


def test_a_budget_holds_under_a_counter_that_is_not_additive():
    with Memory(embedder=WORDS, count_tokens=lambda text: len(text) ** 2 // 500) as memory:
        memory.add_many(parcels(30))
        context = memory.recall("parcel", session="s2", budget=100)
    assert 0 < context.tokens == len(context.text) ** 2 // 500 <= 100
    assert len(context.turn_ids) == context.text.count("Parcel code")


@pytest.mark.parametrize("name", ["turns", "working", "episodes", "facts", "entities"])
def test_frames_have_the_same_columns_full_or_empty(varied, memory, name):
    full, empty = varied.frame(name, embeddings=True), memory.frame(name, embeddings=True)
    assert list(full) == list(empty) and len(full) and empty.empty
    assert np.linalg.norm(np.stack(full["embedding"]), axis=1) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "statement", ["DELETE FROM turns", "PRAGMA user_version = 9", "ATTACH ':memory:' AS x", "BEGIN", "SELEC"]
)
def test_sql_only_reads(varied, statement):
    with pytest.raises(InputError, match="read-only SQL"):
        varied.sql(statement)
    assert varied.sql("SELECT count(*) AS n FROM turns WHERE scope = ?", ["default"])["n"][0] == 2 * len(
        TEXTS
    )


def test_a_dump_restores_to_the_same_memory(varied):
    records = json.loads(json.dumps(list(varied.dump())))
    with Memory(config=Config(summary_characters=30), embedder=WORDS) as copy:
        copy.restore(records), copy.restore(records)
        assert list(copy.dump()) == records


@pytest.mark.parametrize(
    "damage",
    [
        lambda turn, episode: turn.pop("claims"),
        lambda turn, episode: turn["claims"][0]["statement"].update(confidence="high"),
        lambda turn, episode: turn["claims"][0]["statement"].update(kind="rumour"),
        lambda turn, episode: turn.update(uses={"count": "many", "last": "2024-01-01"}),
        lambda turn, episode: episode.update(summary=5),
        lambda turn, episode: episode.update(source_ids=["elsewhere"]),
        lambda turn, episode: episode.update(type="dream"),
    ],
)
def test_a_damaged_dump_is_refused_and_leaves_a_working_memory(memory, damage):
    memory.add("I live in Ghent.")
    memory.end_session()
    turn, episode = memory.dump()
    damage(turn, episode)
    with Memory() as copy:
        with pytest.raises(InputError):
            copy.restore([turn, episode])
        assert len(copy.search("Ghent")) == len(copy.frame("facts")) == len(copy)


def test_query_knobs_change_on_an_open_memory_and_ingest_knobs_do_not(memory):
    assert memory.configure(budget=50).config.budget == 50
    with pytest.raises(InputError, match="passage_characters: an ingest knob"):
        memory.configure(passage_characters=100)


def test_a_file_remembers_its_config_except_for_signals_that_it_cannot_hold(tmp_path):
    config = Config().replace({"weights.custom_late": 100, "weights.dense": 0.125}, mask_secrets=False)
    signals = {"custom_late": lambda candidates: candidates.rows["turn"]}
    with Memory(tmp_path / "m.db", config, signals=signals) as memory:
        memory.add_many(parcels(3))
        assert ids(memory.search("code0x")) == ["p2", "p1", "p0"]
    with Memory(tmp_path / "m.db", None) as memory:
        assert memory.config == Config().replace({"weights.dense": 0.125}, mask_secrets=False)


@pytest.mark.parametrize(
    "call", [len, lambda m: m.add("x"), lambda m: m.search("x"), lambda m: m.sql("SELECT 1")]
)
def test_a_closed_memory_says_so(memory, call):
    memory.close()
    with pytest.raises(StorageError, match="closed"):
        call(memory)


def test_openai_shaped_messages_are_turns(memory):
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    parts = [{"type": "text", "text": "Is it wet?"}, image, {"type": "text", "text": "看这张图。"}]
    stored = memory.add_many(
        [
            {"role": "developer", "content": "Be brief."},
            {"role": "user", "content": parts, "name": "Ines", "session": "s"},
            {"role": "assistant", "content": None, "tool_calls": [call], "refusal": None, "annotations": []},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "content": "Rain.", "tool_call_id": "c1"},
            {"role": "assistant", "content": None, "refusal": "I cannot say."},
            {"role": "assistant", "content": [{"type": "refusal", "refusal": "Nor that."}]},
        ]
    )
    assert [(turn.role, turn.who, turn.text) for turn in map(memory.turn, stored)] == [
        ("system", "system", "Be brief."),
        ("user", "Ines", "Is it wet?\n看这张图。"),
        *[("assistant", "assistant", "")] * 2,
        ("tool", "tool", "Rain."),
        ("assistant", "assistant", "I cannot say."),
        ("assistant", "assistant", "Nor that."),
    ]
    context = memory.recall("Will it rain?", session="default")
    assert all(message["content"] for message in context.messages()) and "assistant: \n" not in context.text
