"""Each design preset does what docs/designs.md says that it keeps, recalls and forgets."""

from datetime import UTC, datetime, timedelta

import pytest

from memlab import Config, Memory

START = datetime(2025, 3, 3, 12, tzinfo=UTC)  # A Monday.
DESIGNS = ["funnel", "hybrid", "distill", "anchor", "typed"]
FOODS = ["peanuts", "shellfish", "kiwi", "sesame", "mustard", "celery", "soy", "eggs", "walnuts", "latex"]


def day(number):
    return START + timedelta(days=number)


def opened(preset, **knobs):
    return Memory(config=Config.load(preset).replace(knobs))


def say(memory, text, on=0, session=None):
    """One round, as a session of its own unless one is named. Returns the id of the user's turn."""
    name = session or f"{text} {on}"
    id = memory.add(text, session=name, at=day(on))
    memory.add("Noted.", role="assistant", session=name, at=day(on) + timedelta(seconds=1))
    if not session:
        memory.end_session(name)
    return id


def chatter(memory, rounds, start=0):
    for number in range(start, start + rounds):
        say(memory, f"The kettle boiled {number} times.", number / 1000, "live")


def lines(context):
    return [line for line in context.recalled.splitlines() if line.startswith("[")]


def statuses(memory, on):
    facts = memory.frame("facts", now=day(on))
    return dict(zip(facts["text"], facts["status"], strict=True))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", DESIGNS)
def test_a_preset_recalls_a_recent_fact_in_both_languages_and_nothing_from_an_empty_memory(preset):
    memory = opened(preset)
    assert memory.recall("Anything?").text == ""
    say(memory, "I am allergic to peanuts.")
    say(memory, "我住在杭州。")
    assert "peanuts" in memory.recall("What did I say yesterday that I am allergic to?", now=day(1)).text
    assert "杭州" in memory.recall("我现在住在哪里？", now=day(1)).text


@pytest.mark.parametrize(
    ("preset", "rounds"), [("funnel", 1), ("hybrid", 20), ("distill", 6), ("anchor", 10)]
)
def test_an_episode_closes_at_the_designs_round(preset, rounds):
    memory = opened(preset)
    chatter(memory, rounds - 1)
    assert memory.stats()["episodes"] == 0
    chatter(memory, 1, start=rounds)
    assert memory.stats()["episodes"] == 1


@pytest.mark.parametrize(("preset", "tokens"), [("distill", 3000), ("anchor", 1200)])
def test_an_episode_closes_at_the_designs_token_count(preset, tokens):
    memory = opened(preset)
    memory.add("word " * (tokens // 3), at=day(0))
    assert memory.stats()["episodes"] == 0
    memory.add("word " * tokens, at=day(1))
    assert memory.stats()["episodes"] == 1


@pytest.mark.parametrize("text", ["Remember this: the gate code is 4417.", "We decided to use Postgres."])
def test_hybrid_writes_at_once_on_a_request_or_a_decision(text):
    memory = opened("hybrid")
    memory.add(text, role="assistant", at=day(0))
    assert memory.stats()["episodes"] == 0
    memory.add(text, at=day(1))
    assert memory.stats()["episodes"] == 1


@pytest.mark.parametrize(
    ("preset", "opening", "closing"),
    [("typed", "Known facts", "Be brief."), ("distill", "Be brief.", "peanuts.")],
)
def test_the_designs_disagree_on_position(preset, opening, closing):
    memory = opened(preset)
    say(memory, "I am allergic to peanuts.")
    system, question = memory.recall("What am I allergic to?", now=day(1)).messages("Be brief.")
    assert system["content"].startswith(opening) and system["content"].endswith(closing)
    assert question["content"] == "What am I allergic to?"


@pytest.mark.parametrize(
    ("preset", "days"), [("funnel", 90), ("hybrid", 180), ("distill", 90), ("typed", 90)]
)
def test_what_goes_unrecalled_is_archived_and_recall_keeps_it(preset, days):
    def recalled(*when):
        memory = opened(preset)
        say(memory, "I am allergic to peanuts.")
        return ["peanuts" in memory.recall("What am I allergic to?", now=day(n)).text for n in when]

    assert recalled(days + 1) == [False]
    assert recalled(days - 1, 2 * days - 2, 3 * days) == [True, True, False]


def test_archiving_deletes_nothing():
    memory = opened("typed")
    say(memory, "I am allergic to peanuts.")
    assert statuses(memory, 91) == {"I am allergic to peanuts.": "archived"}
    assert "peanuts" in memory.configure(archive_days=0).recall("My allergy?", now=day(91)).text


@pytest.mark.parametrize("preset", ["funnel", "anchor"])
def test_the_horizon_is_72_hours(preset):
    memory = opened(preset)
    id = say(memory, "The boiler needs a new valve.")
    assert memory.search("boiler valve", now=day(2.9))[0].id == id
    assert memory.search("boiler valve", now=day(3.1)) == []
    assert memory.turn(id)


def test_funnel_gives_three_blocks_with_three_rounds_and_three_short_summaries():
    memory = opened("funnel")
    say(memory, "I am allergic to peanuts.", -10)
    for number, food in enumerate(FOODS[:5]):
        say(memory, f"The recipe with {food} " + "went on and on, " * 20, -number / 10)
    chatter(memory, 5)
    context = memory.recall("Which recipe am I allergic to?", session="live", now=day(1))
    facts, summaries, working = (block.splitlines()[1:] for block in context.text.split("\n\n"))
    assert (len(facts), len(summaries), len(context.working)) == (1, 3, 6)
    assert "boiled 2 times" in working[0]
    assert memory.frame("episodes")["summary"].str.len().max() == 200


def entity(memory):
    return memory.frame("entities").set_index("name").loc["adamw"]


def mention(memory, days, role="user"):
    for on in days:
        memory.add(f"The run with AdamW diverged at step {on}.", role, session=f"s{on}", at=day(on))


def test_funnel_promotes_at_five_sessions_and_grows_confidence_to_a_ceiling():
    memory, confidences = opened("funnel"), []
    for number in range(11):
        mention(memory, [number / 10])
        confidences.append(entity(memory)["confidence"])
    assert confidences == pytest.approx([0] * 4 + [0.6 * 1.1**n for n in range(5)] + [0.95] * 2)


@pytest.mark.parametrize(
    ("by_user", "by_assistant", "expected"),
    [([0, 1, 2, 3, 4], [], False), ([0], [0.1, 0.2, 0.3, 0.4], False), ([0, 0.1], [0.2, 0.3, 0.4], True)],
)
def test_funnel_promotion_needs_72_hours_and_two_mentions_by_the_user(by_user, by_assistant, expected):
    memory = opened("funnel")
    mention(memory, by_user)
    mention(memory, by_assistant, "assistant")
    assert entity(memory)["promoted"] == expected


@pytest.mark.parametrize(("sessions", "on", "expected"), [(8, 10, False), (9, 10, True), (9, 95, False)])
def test_funnel_recalls_an_entity_past_the_horizon_once_sure_and_until_idle(sessions, on, expected):
    memory = opened("funnel")
    mention(memory, [number / 10 for number in range(sessions)])
    say(memory, "The run is slow today.", on)
    assert ("AdamW" in memory.recall("How was the run with AdamW?", now=day(on)).text) == expected


def test_funnel_shows_two_l3_nodes_in_all():
    memory = opened("funnel", max_summaries=0)
    mention(memory, [number / 10 for number in range(9)])
    for food in FOODS[:3]:
        say(memory, f"I am allergic to {food}.")
    assert len(lines(memory.recall("Am I allergic to AdamW?", now=day(10)))) == 2


@pytest.mark.parametrize(("preset", "signal"), [("funnel", "fact"), ("typed", "use")])
def test_confirming_a_fact_raises_its_weight(preset, signal):
    memory = opened(preset)
    say(memory, "I am allergic to peanuts.")
    before = memory.search("allergy", now=day(1))[0].signals[signal]
    (fact,) = memory.frame("facts").itertuples()
    memory.confirm(fact.id)
    factor = 1.5 / fact.confidence if preset == "funnel" else 1.5
    assert memory.search("allergy", now=day(1))[0].signals[signal] == pytest.approx(before * factor)


def test_hybrid_keeps_decisions_todos_entities_and_readable_tags():
    memory = opened("hybrid", consolidate_on=[])
    say(
        memory, "I need to book the queries workshop in Leeds. Leeds has queries. We decided to use Postgres."
    )
    (episode,) = memory.frame("episodes").itertuples()
    assert episode.decisions == ["We decided to use Postgres."]
    assert episode.todos == ["I need to book the queries workshop in Leeds."]
    assert "Leeds" in episode.entities
    assert episode.tags[:2] == ["queries", "leeds"]


def test_hybrid_scores_by_its_formula_and_proposes_what_is_merely_recent():
    memory = opened("hybrid", dense_candidates=1, keyword_candidates=1)
    say(memory, "The boiler needs a new valve.")
    recent = say(memory, "Tulips came up early.", 29)
    hits = memory.search("boiler valve", k=1, now=day(30))
    signals = hits[0].signals
    assert signals["freshness"] == pytest.approx(0.3679, abs=1e-4)
    assert hits[0].score == pytest.approx(0.5 * signals["similarity"] + 0.3 * 1 + 0.2 * signals["freshness"])
    assert recent in memory.signals("boiler valve", now=day(30)).turn_ids


def test_hybrid_gives_five_dated_summaries():
    memory = opened("hybrid")
    for number, food in enumerate(FOODS):
        say(memory, f"A dish of {food}.", number)
    found = lines(memory.recall("Which dish had kiwi?", now=day(10)))
    assert len(found) == 5 and found[0].startswith("[5 March 2025") and "kiwi" in found[0]


def test_hybrid_keeps_to_a_project_by_tag():
    memory = opened("hybrid")
    say(memory, "The invoices service uses port 8080.")
    say(memory, "The garden service uses port 9090.", 1)
    for tag, port, other in [("Invoice", "8080", "9090"), ("garden", "9090", "8080")]:
        text = memory.configure(tags=[tag]).recall("Which port does the service use?", now=day(2)).text
        assert port in text and other not in text


def test_hybrid_keeps_a_conflict_and_shows_the_newer_first():
    memory = opened("hybrid")
    say(memory, "I live in Leeds.")
    say(memory, "I moved to York.", 1)
    assert statuses(memory, 2) == {"I live in Leeds.": "superseded", "I moved to York.": "active"}
    first, second = lines(memory.recall("Do I live in Leeds?", now=day(2)))
    assert "York" in first and "Leeds" in second


@pytest.mark.parametrize("preset", ["hybrid", "typed"])
def test_near_duplicates_are_merged(preset):
    def shown(**knobs):
        memory = opened(preset, **knobs)
        for number, text in enumerate(["I love hiking in hills.", "I love hiking up hills.", "I love jazz."]):
            say(memory, text, number)
        text = memory.recall("Do I love hiking?", now=day(3)).text
        return text.count("hiking"), text.count("jazz")

    assert (shown(), shown(merge_similarity=0)) == ((1, 1), (2, 1))


def test_distill_keeps_eight_facts_a_session_and_shows_five_with_their_sources():
    memory = opened("distill")
    ids = [say(memory, f"I am allergic to {food}.", n / 100, "one") for n, food in enumerate(FOODS)]
    say(memory, "Allergies are on the rise.", 0.5, "one")
    assert list(statuses(memory, 1).values()).count("active") == 8
    context = memory.recall("What am I allergic to?", now=day(1))
    assert len(lines(context)) == len(context.cited_ids) == 5 and set(context.cited_ids) <= set(ids)


def test_distill_decays_similarity_with_a_time_constant_of_30_days():
    memory = opened("distill")
    say(memory, "I am allergic to peanuts.")
    (hit,) = memory.search("allergic", now=day(60))
    table = memory.signals("allergic", now=day(60))
    similarity = table.values[table.turn_ids.index(hit.id), table.names.index("similarity")]
    assert hit.score == pytest.approx(similarity * 0.13534 + 0.1, abs=1e-4)


def test_distill_injects_nothing_off_topic():
    memory = opened("distill")
    say(memory, "I am allergic to peanuts.")
    assert memory.recall("How tall is Mount Kilimanjaro?", now=day(1)).text == ""
    assert "peanuts" in memory.configure(gate=False).recall("How tall is Mount Kilimanjaro?", now=day(1)).text


def test_distill_takes_at_most_15_percent_of_the_window():
    memory = opened("distill")
    for food in FOODS[:5]:
        say(memory, f"I am allergic to {food}.")
    assert memory.recall("What am I allergic to?", now=day(1)).tokens > 60
    assert 0 < memory.configure(context_window=400).recall("What am I allergic to?", now=day(1)).tokens <= 60


def test_distill_drops_a_private_fact_when_it_expires():
    memory = opened("distill")
    memory.expire(memory.remember("I am allergic to peanuts.", at=day(0)), at=day(7))
    assert [bool(memory.recall("What am I allergic to?", now=day(n)).text) for n in (6, 8)] == [True, False]


def test_anchor_resolves_a_reference_or_a_time_word_to_one_turn_and_otherwise_recalls_nothing():
    memory = opened("anchor")
    memory.add("Call parse_rows() first.", "assistant", session="a", at=day(0))
    latest = memory.add("Call load_rows() first.", "assistant", session="b", at=day(0.1))
    boiler = say(memory, "The boiler needs a valve.", 1)
    say(memory, "The boiler is fixed.", 2)
    context = memory.recall("What was that function you mentioned?", now=day(2))
    assert (context.turn_ids, context.index) == ([latest], "none")
    assert memory.recall("What did I say about the boiler yesterday?", now=day(2)).turn_ids == [boiler]
    assert memory.recall("Does the boiler need a valve?", now=day(2)).text == ""


def test_anchor_keeps_an_open_question_hot_for_longer_than_a_closed_one():
    memory = opened("anchor")
    say(memory, "Is the shop shut?", -0.2, "live")
    memory.add("Where is my parcel?", session="live", at=day(-0.1))
    chatter(memory, 4)
    text = memory.recall("Go on.", session="live", now=day(1)).text
    assert "parcel" in text and "shop" not in text and "boiled 0" not in text
    chatter(memory, 2, start=4)
    assert "parcel" not in memory.recall("Go on.", session="live", now=day(1)).text


def test_anchor_summarises_a_live_session_past_ten_rounds():
    memory = opened("anchor")
    chatter(memory, 9)
    assert memory.recall("Go on.", session="live", now=day(1)).recalled == ""
    chatter(memory, 6, start=9)
    assert "summary" in memory.recall("Go on.", session="live", now=day(1)).recalled


def test_anchor_stores_placeholders_and_reports_its_cache_hit_rate():
    memory = opened("anchor", open_scopes=1)
    key = "sk-" + "a1B2c3D4" * 5
    assert key not in memory.turn(memory.add(f"The key is {key}.")).text
    rates = [memory.stats(scope)["cache_hit_rate"] for scope in ("default", "default", "other", "default")]
    assert rates == pytest.approx([0, 1 / 2, 1 / 3, 1 / 4])


def test_typed_labels_facts_finds_them_without_a_shared_word_and_filters_by_type():
    memory = opened("typed")
    for text in ("I love jazz.", "We decided to use Postgres.", "The weather is mild."):
        say(memory, text)
    first, second = lines(memory.recall("Favourite music genre?", now=day(1)))
    assert "preference" in first and "jazz" in first and "decision" in second
    (only,) = lines(memory.configure(fact_kinds=["decision"]).recall("Favourite music genre?", now=day(1)))
    assert "Postgres" in only


def test_typed_drops_overturned_and_unsure_facts():
    memory = opened("typed")
    for number, text in enumerate(["I live in Leeds.", "I moved to York.", "I love jazz."]):
        say(memory, text, number)
    text = memory.recall("Where do I live?", now=day(3)).text
    assert "Leeds" not in text and "York" in text and "jazz" in text
    memory.confirm(memory.frame("facts").set_index("text")["id"]["I moved to York."])
    text = memory.configure(fact_confidence=1).recall("Where do I live?", now=day(3)).text
    assert "York" in text and "jazz" not in text


def test_typed_weight_falls_with_time_and_rises_with_recall():
    memory = opened("typed")
    say(memory, "I love jazz.")
    fresh, idle = (memory.search("jazz", now=day(n))[0].score for n in (0, 60))
    memory.recall("jazz", now=day(60))
    assert idle < fresh < memory.search("jazz", now=day(60))[0].score


def test_typed_evicts_the_least_recently_used_fact_beyond_its_capacity():
    memory = opened("typed", capacity=2, max_facts=1)
    say(memory, "I love jazz.")
    say(memory, "I am allergic to peanuts.", 1)
    memory.recall("jazz", now=day(2))
    say(memory, "I live in Leeds.", 3)
    assert list(statuses(memory, 4).values()) == ["active", "archived", "active"]
