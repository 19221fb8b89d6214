"""L3: what becomes a fact, what replaces one, and what users can do to them."""

from itertools import permutations

import pytest
from memory_fakes import WORDS, facts

from memlab import Memory
from memlab.errors import InputError

HOMES = [
    ("2019-02-01", "I live in Tartu."),
    ("2021-07-01", "I moved to Graz."),
    ("2024-03-01", "I live in Cork now."),
]


def tell(memory, *texts, **fields):
    for month, text in enumerate(texts, 1):
        memory.add(text, session=f"s{month}", at=f"2024-{month:02}-01", **fields)


def only_fact(memory):
    (id,) = memory.frame("facts").query("status == 'active'")["id"]
    return id


def test_the_latest_fact_by_event_time_holds_in_any_order_of_import():
    tables = []
    for order in permutations(HOMES):
        with Memory(embedder=WORDS) as memory:
            for at, text in order:
                memory.add(text, at=at)
                memory.search("live")
            assert facts(memory) == ["I live in Cork now."]
            tables.append(memory.frame("facts"))
    assert all(table.equals(tables[0]) for table in tables)
    assert list(tables[0]["valid_until"][:2]) == list(tables[0]["valid_from"][1:])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I work at Halvorsen Marine.", "I work at Brightwater Labs these days."),
        ("I love liquorice.", "I don't love liquorice any more."),
        ("我住在苏州。", "我搬到厦门了。"),
    ],
)
def test_a_contradiction_keeps_the_new_fact_and_the_old_as_history(memory, old, new):
    tell(memory, old, new)
    assert (facts(memory), facts(memory, "superseded")) == ([new], [old])


@pytest.mark.parametrize(
    "texts",
    [
        ("I'm allergic to sesame.", "I'm allergic to latex."),
        ("I love fencing.", "I love origami."),
        ("I live in Tartu.", "I work at Tartu Mill."),
        ("我喜欢围棋。", "我喜欢滑雪。"),
    ],
)
def test_facts_that_only_look_alike_both_hold(memory, texts):
    tell(memory, *texts)
    assert facts(memory) == sorted(texts)


@pytest.mark.parametrize(
    ("role", "text"),
    [
        ("assistant", "I live in Nantes, and I love oysters."),
        ("tool", "I live in Nantes."),
        ("user", "Joaquin texted: I live in Nantes."),
        ("user", "Do I live in Nantes?"),
        ("user", "If I moved to Nantes, I'd cycle more."),
        ("user", "要是我搬到南京就好了。"),
    ],
)
def test_what_the_user_does_not_assert_about_themselves_is_no_fact(memory, role, text):
    tell(memory, "I live in Tartu.")
    memory.add(text, role=role, at="2025-01-01")
    assert facts(memory) == ["I live in Tartu."]


@pytest.mark.parametrize("text", ["My flatmate lives in Nantes.", "我表姐住在南京。"])
def test_a_relatives_home_is_not_the_users(memory, text):
    tell(memory, "I live in Tartu.", text)
    assert "I live in Tartu." in facts(memory)


def test_speakers_do_not_replace_each_others_facts(memory):
    memory.add("I live in Tartu.", speaker="Kai", at="2024-01-01")
    memory.add("I live in Cork.", speaker="Niamh", at="2024-02-01")
    assert len(facts(memory)) == 2


def test_a_stale_fact_is_marked_and_recalled_only_with_its_replacement(memory):
    tell(memory, "I live in Tartu, by the river.", "Big news: we moved to Graz.")
    text = memory.recall("Do I live by the river?").text
    assert "by the river. (changed on 1 February 2024)" in text and "Graz" in text
    assert "Tartu" in memory.recall("Where did I use to live?").text


def test_recalled_text_pasted_back_is_not_stated_anew(memory):
    tell(memory, "Hello there. I live in Tartu.")
    stale = memory.recall("Where do I live?").messages()[-1]["content"]
    memory.add("I moved to Graz.", at="2024-05-01")
    memory.add(stale, at="2024-06-01")
    assert "Tartu" in stale and facts(memory) == ["I moved to Graz."]


def test_age_does_not_bury_an_allergy(memory):
    memory.add("I'm allergic to walnuts.", id="allergy", session="old", at="2012-01-01")
    memory.add_many(
        {"text": f"Baked {cake} cake for the {day} market.", "session": day, "at": "2025-01-01"}
        for cake in ("lemon", "carrot", "plum", "honey", "ginger")
        for day in ("Monday", "Friday", "Sunday")
    )
    assert "allergy" in memory.recall("Is a walnut cake safe for me?", now="2025-01-02", budget=200).turn_ids
    assert facts(memory, now="2025-01-02") == ["I'm allergic to walnuts."]


def test_repeating_a_fact_makes_it_surer_and_cites_both_turns(memory):
    tell(memory.configure(confidence_ceiling=1), "I love fencing.")
    once = memory.frame("facts")["confidence"].item()
    memory.add("I love fencing.", at="2024-09-01")
    table = memory.frame("facts")
    assert table["confidence"].item() > once and len(table["source_ids"].item()) == 2


def test_remember_keeps_any_text_as_a_confirmed_fact(memory):
    id = memory.remember("Bins go out on Thursdays.", kind="decision", at="2024-01-01")
    assert memory.remember("Bins go out on Thursdays.", kind="decision", at="2024-01-01") == id
    (fact,) = memory.frame("facts").itertuples()
    assert (fact.id, fact.kind, fact.confirmed, fact.confidence) == (id, "decision", True, 1)
    assert "Thursdays" in memory.recall("When are the bins collected?").text


def test_a_remembered_fact_competes_with_those_from_chat_and_takes_the_kind_given(memory):
    tell(memory, "I live in Tartu.")
    memory.remember("I live in Cork.", kind="correction")
    assert list(memory.frame("facts")[["status", "kind"]].iloc[-1]) == ["active", "correction"]
    assert facts(memory, "superseded") == ["I live in Tartu."]


def test_confirm_and_expire_last_and_reach_other_connections(tmp_path):
    with Memory(tmp_path / "m.db") as memory, Memory(tmp_path / "m.db") as other:
        tell(memory, "I love fencing.")
        memory.confirm(id := only_fact(other))
        assert other.frame("facts")["confirmed"].item()
        memory.expire(id, at="2024-06-01")
        assert facts(other, now="2024-05-31") == facts(other, "archived", now="2024-06-01") != []
        memory.add("I love fencing.", at="2024-09-01")
        assert facts(other) == ["I love fencing."]


@pytest.mark.parametrize("at", [None, "2024-01-01", "2001-01-01"])
@pytest.mark.parametrize("text", ["I live in Tallinn.", "It is Tallinn, in fact."])
def test_a_correction_wins_whatever_its_time(memory, text, at):
    tell(memory, "I live in Tartu.", speaker="Kai")
    new = memory.correct(only_fact(memory), text, at=at)
    assert only_fact(memory) == new
    assert (facts(memory), facts(memory, "superseded")) == ([text], ["I live in Tartu."])


def test_the_same_words_can_correct_two_facts(memory):
    tell(memory, "I love fencing.", "I love origami.")
    for id in memory.frame("facts")["id"]:
        memory.correct(id, "Not any more.", at="2025-01-01")
    assert facts(memory) == ["Not any more."] * 2


def test_correcting_history_cannot_displace_the_present(memory):
    tell(memory, "I live in Tartu.", "I moved to Graz.")
    with pytest.raises(InputError, match="is history"):
        memory.correct(memory.frame("facts")["id"][0], "I live in Tallinn.")
    assert facts(memory) == ["I moved to Graz."]


def test_bad_edits_are_refused(memory):
    id = memory.remember("I love fencing.")
    with pytest.raises(InputError, match=r"no fact .* in scope 'other'"):
        memory.confirm(id, scope="other")
    with pytest.raises(InputError, match="kind must be one of"):
        memory.remember("Tea.", kind="hunch")
    with pytest.raises(InputError, match="cannot be empty"):
        memory.remember(" ")
    assert (len(memory), memory.scopes()) == (1, ["default"])


@pytest.mark.parametrize(
    ("later", "replaces"),
    [
        ("We moved to FastAPI.", False),
        ("We moved to Next.js last month.", False),
        ("We moved from Flask to Django.", False),
        ("We moved to Pulumi for our deployments.", False),
        ("We moved to McAllen last month.", True),
    ],
)
def test_a_move_to_software_is_no_change_of_home(later, replaces):
    with Memory(embedder=WORDS) as memory:
        memory.add_many(
            [{"text": "I live in Leeds.", "at": "2024-01-01"}, {"text": later, "at": "2024-06-01"}]
        )
        assert facts(memory, "superseded") == ["I live in Leeds."] * replaces


@pytest.mark.parametrize(
    ("old", "new"),
    [("I live in Leeds.", "I moved to York last week."), ("我住在南昌。", "我上个月搬到成都了。")],
)
def test_a_recent_move_wins_over_a_home_that_was_stated_just_before(memory, old, new):
    memory.add_many([{"text": old, "at": "2024-05-31T10:00"}, {"text": new, "at": "2024-05-31T10:01"}])
    assert facts(memory) == [new]
