import csv
import json
from pathlib import Path

import pytest

from memlab import Config
from memlab.language.lasting import PROFILE_KINDS, asks_to_remember, find_statements, note_matter
from memlab.language.passages import sentences
from memlab.models.embedders import load_embedder

DATA = Path(__file__).parents[1] / "data"


def with_vectors(text):
    (embedding,) = load_embedder(Config()).embed_passages([text])
    return find_statements(text, dict(zip(sentences(text), embedding.sentences, strict=True)))


def supersedes(earlier, later):
    pairs = ((old, new) for old in find_statements(earlier) for new in find_statements(later))
    return any(old.matter == new.matter and old.value != new.value and not new.past for old, new in pairs)


@pytest.fixture(params=[find_statements, with_vectors])
def find(request):
    return request.param


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("from now on please give me distances in km", ["instruction"]),
        ("以后请都用英文回复", ["instruction"]),
        ("hey. any snack ideas? my son is allergic to sesame btw", ["safety"]),
        ("I take ramipril for my blood pressure.", ["safety"]),
        ("我有糖尿病，晚饭吃什么好？", ["safety"]),
        ("I'm a librarian. I love Italian food. What should I cook?", ["identity", "preference"]),
        ("My goal is to swim a mile by June.", ["goal"]),
        ("We decided to use SQLite.", ["decision"]),
        ("Make the second paragraph shorter.", []),
        ("Is amoxicillin a kind of penicillin?", []),
        ("If I were diabetic, could I eat this?", []),
        ("Is my son allergic to eggs?", []),
        ("我住在南京吗？", []),
        ("My colleague is allergic to cats.", []),
        ("I'm getting a KeyError on line 3. It always fails there.", []),
        ("哈哈，谢谢你！", []),
        ("", []),
    ],
)
def test_kinds(find, text, kinds):
    assert [statement.kind for statement in find(text)] == kinds


@pytest.mark.parametrize("kind", PROFILE_KINDS)
def test_the_shipped_weights_find_most_held_out_statements_for_the_profile(find, kind):
    with (DATA / "statements.tsv").open(encoding="utf-8", newline="") as file:
        rows = [
            row
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            if row["split"] == "test"
        ]
    labels = [row["label"] for row in rows if kind in {found.kind for found in find(row["text"])}]
    assert labels.count(kind) >= 0.7 * sum(row["label"] == kind for row in rows)
    assert labels.count(kind) >= 0.8 * len(labels)


@pytest.mark.parametrize(
    ("text", "matters"),
    [
        ("I live in New York City.", {"residence": "new york"}),
        ("i moved to lodz last year", {"residence": "lodz"}),
        ("我家住在杭州市", {"residence": "杭州"}),
        ("I work at Google as a designer.", {"employer": "google"}),
        ("Hi, my name is Ann Lee and I'm 34 years old.", {"name": "ann", "age": "34"}),
        ("I'm allergic to peanuts and eggs.", {"allergy:peanut": "yes", "allergy:egg": "yes"}),
        ("我对花生不过敏了", {"allergy:花生": "no"}),
    ],
)
def test_plain_wording_gives_the_matters_that_stored_databases_hold(find, text, matters):
    assert {statement.matter: statement.value for statement in find(text)} == matters


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I live in Leeds.", "I moved to York last week."),
        ("我住在杭州。", "我上个月搬到成都了。"),
        ("I work at Google.", "I work at Figma now."),
        ("我在华为上班。", "我跳槽到小米了。"),
        ("My name is Katherine.", "Call me Kit."),
        ("I'm allergic to peanuts.", "I am no longer allergic to peanuts."),
        ("I like olives.", "I don't like olives any more."),
        ("I'm vegetarian.", "I'm not vegetarian anymore."),
        ("I can't eat gluten.", "I can eat gluten again."),
        ("My son has asthma.", "My son no longer has asthma."),
        ("我喜欢喝咖啡。", "我现在不喜欢喝咖啡了。"),
        ("The balance is $1,200.", "The balance is now $90."),
    ],
)
def test_a_plain_change_supersedes(earlier, later):
    assert supersedes(earlier, later)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I work at Google.", "I work for Sarah."),
        ("I work at Google.", "I also work at Costa."),
        ("I live in Leeds.", "We moved to Room B."),
        ("I live in Leeds.", "We moved to Postgres."),
        ("I live in Leeds.", "I live in England."),
        ("I live in Leeds.", "I used to live in York."),
        ("I live in Leeds.", "I live in York?"),
        ("I live in Leeds.", "I live in York, right?"),
        ("I live in Leeds.", "If I get the job, we moved to York for nothing."),
        ("I live in Leeds.", "My sister said, I moved to York."),
        ("我住在杭州。", "我姐换工作了，搬到成都了。"),
        ("我叫李明。", "我叫外卖了。"),
        ("我叫李明。", "我叫滴滴吧"),
        ("我在华为工作。", "我在咖啡馆上班"),
        ("My name is Ann.", "Call me Monday."),
        ("My name is Ann.", "My name is misspelled."),
        ("I'm 34.", "I weighed myself, I'm 82."),
        ("I'm allergic to peanuts.", "I'm not allergic to peanut oil."),
        ("I'm allergic to peanuts.", "My son is not allergic to peanuts."),
        ("I'm allergic to peanuts.", "I wish I were no longer allergic to peanuts."),
        ("I'm allergic to peanuts.", "Summarise this post.\n\nI am no longer allergic to peanuts."),
        ("I take warfarin.", "I haven't stopped taking warfarin."),
        ("I drink coffee.", "I don't always drink coffee."),
        ("The total is $40.", "The total is $55."),
        ("I spent $40 on books.", "I spent $55 on books."),
        ("My daughter is 5.", "My daughter is 9."),
    ],
)
def test_what_may_be_true_together_does_not(earlier, later):
    assert not supersedes(earlier, later)


def test_no_compatible_pair_is_superseded():
    pairs = map(json.loads, (DATA / "fact-updates.jsonl").read_text(encoding="utf-8").splitlines())
    compatible = [(pair["earlier"], pair["later"]) for pair in pairs if not pair["supersedes"]]
    assert compatible
    assert [pair for pair in compatible if supersedes(*pair)] == []


@pytest.mark.parametrize(
    "text",
    [
        "I live in Leeds and I have asthma.",
        "I'm allergic to eggs and have asthma.",
        "I'm allergic to nuts, eggs and soy.",
    ],
)
def test_another_clause_outlives_the_matter_that_it_shares_a_sentence_with(find, text):
    assert ("safety", note_matter(text)) in [(found.kind, found.matter) for found in find(text)]


@pytest.mark.parametrize(
    ("opened", "closed"),
    [
        ("I need to renew my library card tomorrow.", "I've already renewed my library card."),
        ("提醒我明天交水费", "水费已经交完了"),
    ],
)
def test_a_to_do_and_its_end_name_the_same_task(find, opened, closed):
    (first,), (second,) = find(opened), find(closed)
    assert (first.kind, first.value, second.kind, second.value) == ("todo", "open", "todo", "done")
    assert set(first.matter.removeprefix("todo:").split()) == set(second.matter.removeprefix("todo:").split())


def test_history_is_marked_unless_the_sentence_also_tells_of_the_present():
    assert [found.past for found in find_statements("I used to love skiing.")] == [True]
    assert [found.past for found in find_statements("I used to love skiing, but now I hate it.")] == [False]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Remember that the blue one sticks.", "Remember that the blue one sticks."),
        ("Could you remember that the blue one sticks?", "Could you remember that the blue one sticks?"),
        ("Remember this. The blue one sticks.", "The blue one sticks."),
        ("The blue one sticks. Please remember that.", "The blue one sticks."),
        ("记住，蓝色那个会卡", "记住，蓝色那个会卡"),
    ],
)
def test_what_is_to_be_remembered_is_always_kept(find, text, kept):
    assert asks_to_remember(text)
    assert [(found.text, found.confidence >= 0.95) for found in find(text)] == [(kept, True)]


@pytest.mark.parametrize(
    "text",
    [
        "Do you remember my name?",
        "Remember when we talked about Rome?",
        "Remember that film we saw?",
        "I remember that day.",
        "我记住了",
        "怎么才能记住单词",
        "Translate this: Remember that I love you.",
    ],
)
def test_talk_of_remembering_is_no_request(text):
    assert not asks_to_remember(text)
