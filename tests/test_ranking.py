from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from memlab import Config, Memory
from memlab.indexes.keywords import KeywordIndex
from memlab.retrieval.signals import SIGNALS

NOW = datetime(2025, 3, 14, 12, tzinfo=UTC)  # A Friday.
SMALL_TALK = [
    "The train was late again this morning.",
    "I tried a new lentil soup recipe and it came out well.",
    "My laptop fan has been getting loud.",
    "We watched a documentary about glaciers.",
    "I need a birthday present for my nephew.",
    "The garden hose has sprung a leak.",
]


def chat(memory, days_ago, *texts, speakers=(None, None)):
    roles = ("user", "user") if speakers[0] else ("user", "assistant")
    at = NOW - timedelta(days=days_ago)
    return memory.add_many(
        {"text": text, "role": roles[i % 2], "speaker": speakers[i % 2], "session": f"s{days_ago}", "at": at}
        for i, text in enumerate(texts)
    )


@pytest.fixture
def memory(memory):
    for day, text in enumerate(SMALL_TALK, 20):
        chat(memory, day, text, "Thanks for telling me. Is there anything I can do?")
    return memory


def best(memory, question):
    return memory.search(question, now=NOW)[0].id


def test_a_score_is_the_weighted_sum_of_its_signals(memory):
    for hit in memory.search("What did I cook?", now=NOW):
        assert list(hit.signals) == list(memory.config.weights.nonzero)
        assert hit.score == pytest.approx(sum(memory.config.weights[n] * v for n, v in hit.signals.items()))


def test_bm25_is_the_textbook_formula():
    index = KeywordIndex()
    for terms in (["cat", "cat", "dog"], ["dog"], ["fish", "bird"]):
        index.add(terms)
    idf = np.log(1 + (3 - 1 + 0.5) / (1 + 0.5))
    expected = idf * 2 / (2 + 1.2 * (1 - 0.75 + 0.75 * 3 / 2))
    assert index.match(["cat", "absent"], 1.2, 0.75).scores == pytest.approx([expected, 0, 0])


def test_a_paraphrase_is_found_without_a_shared_word(memory):
    assert memory.search("noisy computer", now=NOW)[0].text == SMALL_TALK[2]


def test_an_identifier_in_an_assistant_turn_beats_its_near_twin(memory):
    chat(memory, 9, "The deploy failed.", "That is error KX-4417, a stale lock.", "Thanks, that fixed it.")
    chat(memory, 8, "It failed again.", "This time it is error KX-4471, a full disk.", "Good to know.")
    assert "KX-4417" in memory.search("KX-4417", now=NOW)[0].text


def test_an_answer_is_found_through_the_question_before_it(memory):
    ids = chat(
        memory,
        5,
        "Hello!",
        "What is your favourite board game?",
        "Carcassonne, easily.",
        speakers=("Ida", "Raj"),
    )
    assert ids[2] in [hit.id for hit in memory.search("Which board game does Ida like best?", k=2, now=NOW)]


def test_the_named_speaker_comes_first(memory):
    ids = chat(memory, 5, "I adopted a greyhound.", "I adopted a tortoise.", speakers=("Ida", "Raj"))
    assert [best(memory, f"What did {name} adopt?") for name in ("Ida", "Raj")] == ids


@pytest.mark.parametrize("question", ["What did I say last Tuesday?", "我周二说了什么？"])
def test_a_day_resolves_to_the_turn_said_on_it(memory, question):
    chat(memory, 4, "The dentist moved my appointment.")
    (tuesday,) = chat(memory, 3, "The boiler man quoted nine hundred pounds.")
    chat(memory, 2, "Choir practice was cancelled.")
    assert best(memory, question) == tuesday


def test_a_date_finds_what_was_told_about_it_weeks_later(memory):
    memory.configure(dense_candidates=1, keyword_candidates=1)
    (told,) = chat(memory, 1, "On 9 January we toured a castle.")
    assert best(memory, "What happened on 9 January 2025?") == told


def test_within_a_named_month_the_meaning_chooses(memory):
    memory.configure(dense_candidates=0, date_candidates=1, neighbours=0)
    assert memory.search("noisy computer in February 2025", k=1, now=NOW)[0].text == SMALL_TALK[2]


@pytest.mark.parametrize(
    ("question", "vague", "telling"),
    [
        ("How many hens do I keep?", "I keep hens now.", "I keep seven hens now."),
        ("我养了多少只鸡？", "我养了些鸡。", "我养了七只鸡。"),
        ("When was the piano tuned?", "The piano was tuned.", "The piano was tuned on 3 May."),
    ],
)
def test_a_turn_with_the_kind_of_answer_asked_for_gains(memory, question, vague, telling):
    chat(memory, 6, vague)
    chat(memory, 7, telling)
    values = {hit.text: hit.signals["answer_type"] for hit in memory.search(question, now=NOW)}
    assert (values[vague], values[telling]) == (0, 1)
    assert not any(hit.signals["answer_type"] for hit in memory.search(vague, now=NOW))


def test_that_function_is_the_latest_one_that_the_assistant_gave(memory):
    chat(memory, 9, "How do I read this?", "Call `read_blocks(path)` and loop over it.")
    ids = chat(memory, 2, "How do I tidy these?", "Call `squash_rows(table)` before you save.")
    assert best(memory, "What was that function you mentioned?") == ids[1]


def test_a_vague_chinese_reference_finds_the_setting(memory):
    ids = chat(memory, 2, "训练总是不收敛。", "把 warmup_steps=800 试试看。")
    chat(memory, 1, "今天天气不错，我去爬山了。", "听起来很开心。")
    assert best(memory, "上次你说的那个参数是什么？") == ids[1]


def test_a_replaced_fact_is_shown_with_its_replacement_and_marked(memory):
    (new,) = chat(memory, 3, "Big news: we moved to Tromsø!")
    (old,) = chat(memory, 200, "I live in Porto, close to the river.")
    context = memory.recall("Where do I live?", now=NOW)
    assert {old, new} <= {*context.turn_ids, *context.cited_ids}
    assert "close to the river. (changed on 11 March 2025)" in context.text
    assert old in memory.recall("Where did I live before?", now=NOW).turn_ids


@pytest.mark.parametrize(
    ("old", "new", "question", "answer"),
    [
        ("I live in Leeds.", "I moved to York.", "Where do I live?", "York"),
        ("I live in Leeds.", "I moved to York.", "Do I still live in Leeds?", "York"),
        ("我住在南昌。", "我上个月搬到厦门了。", "我住在哪里？", "厦门"),
        ("I live in Leeds.", "I moved to York.", "What did I say about Leeds?", "I live in Leeds"),
        ("I live in Leeds. My cat is Biscuit.", "I moved to York.", "What is my cat called?", "Biscuit"),
    ],
)
def test_a_replacement_leads_when_asked_what_holds_and_follows_otherwise(memory, old, new, question, answer):
    ids = chat(memory, 200, old) + chat(memory, 3, new)
    hits = memory.search(question, k=2, now=NOW)
    assert {hit.id for hit in hits} == set(ids) and answer in hits[0].text
    assert memory.recall(question, now=NOW).accepts(answer)


def test_a_recalled_turn_shows_its_date_and_what_yesterday_meant(memory):
    chat(memory, 10, "I ran my first half marathon yesterday.")
    text = memory.recall("When did I run the half marathon?", now=NOW).text
    assert "[4 March 2025]" in text and "3 March 2025" in text


def test_your_own_signal_is_one_function_and_one_weight():
    def shouts(candidates):
        return [candidates.text(i).isupper() for i in range(len(candidates))]

    with Memory(
        config=Config().replace({"weights.custom_shouts": 100}), signals={"custom_shouts": shouts}
    ) as memory:
        memory.add_many([{"text": "the kettle is broken"}, {"text": "BUY MILK"}])
        assert memory.search("kettle")[0].text == "BUY MILK"


def test_multilingual_crosses_languages():
    with Memory(config="multilingual") as memory:
        for day, text in enumerate(SMALL_TALK):
            chat(memory, day, text)
        assert memory.search("我们看了一部关于什么的纪录片？", now=NOW)[0].text == SMALL_TALK[3]


@pytest.mark.parametrize(
    "question", ["Who painted the Sistine Chapel?", "How do I solve a quadratic equation?"]
)
def test_the_gate_lets_nothing_through_off_topic(memory, question):
    context = memory.configure(gate=True).recall(question, now=NOW)
    assert (context.supported, context.text, context.turn_ids) == (False, "", [])
    assert set(context.frame()["reason"]) == {"gated"}
    assert memory.configure(gate=False).recall(question, now=NOW).turn_ids


def test_a_stored_question_is_no_support_for_itself(memory):
    memory.add(question := "Who painted the Sistine Chapel?", session="live", at=NOW)
    context = memory.configure(gate=True).recall(question, session="live", now=NOW)
    assert not context.supported
    assert context.messages() == [{"role": "user", "content": question}]


@pytest.mark.parametrize(
    ("said", "question"),
    [
        ("I moved to York.", "Where do I live?"),
        ("I'm allergic to penicillin.", "Which medicine should I avoid?"),
        ("我对花生过敏。", "我对什么过敏？"),
        ("我搬到杭州了。", "我住在哪里？"),
    ],
)
def test_the_first_turn_of_a_memory_is_recalled(said, question):
    with Memory() as memory:
        id = memory.add(said)
        assert memory.recall(question).turn_ids == [id]


def test_every_signal_has_a_description():
    assert all(function.__doc__ for function in SIGNALS.values())
