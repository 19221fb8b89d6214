from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_fakes import WORDS

from memlab import Memory
from memlab.language.changes import replaces
from memlab.language.dates import find_dates
from memlab.language.entities import find_entities
from memlab.language.secrets import mask_secrets
from memlab.language.statements import asks_to_remember, find_statements, is_todo


def claims(text):
    return {found.matter: found.value for found in find_statements(text) if not found.past}


def supersedes(earlier, later):
    with Memory(embedder=WORDS) as memory:
        first = memory.add(earlier, at="2024-01-01")
        memory.add(later, at="2024-12-01")
        facts = memory.frame("facts").query("status == 'superseded'")
    return any(first in ids for ids in facts["source_ids"])


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I live in Leeds.", "Big news: we’ve just moved to York!"),
        ("im based in berlin", "moved to lisbon last month"),
        ("My home is in Austin.", "I now live in Denver."),
        ("I live in Leeds.", "I don't live in Leeds any more."),
        ("I live in Leeds.", "I used to live in Leeds, but now I live in York."),
        ("I work at Acme as a designer.", "I started a new job at Globex on Monday."),
        ("I work for Initech.", "I left Initech and joined Hooli."),
        ("I work for Initech.", "Got laid off yesterday"),
        ("I'm a nurse.", "I work as a data analyst now."),
        ("My job is teaching.", "I'm now a software engineer at Stripe."),
        ("My name is Sam.", "Sorry, my name is actually Samir."),
        ("I am 41 years old", "just turned 42!"),
        ("My email is a@example.com", "My new email address is b@example.org."),
        ("You can reach me at 555-0100", "my number changed to 555-0199"),
        ("I'm single.", "We got engaged last night!"),
        ("My girlfriend is Lena.", "Lena and I broke up."),
        ("I've been vegetarian for years.", "I'm not vegetarian anymore."),
        ("I'm a vegetarian", "I went vegan in January"),
        ("I love coffee.", "I can't stand coffee these days."),
        ("My favorite color is blue.", "Green is my favourite colour now."),
        ("I prefer tabs over spaces.", "I prefer spaces to tabs."),
        ("I prefer dark mode.", "I prefer light mode now."),
        ("I use Vim.", "I've switched to VS Code."),
        ("I use Trello.", "We switched from Trello to Linear."),
        ("We decided to use MySQL.", "Let's go with PostgreSQL instead."),
        (
            "We decided to use MySQL for the orders service.",
            "We decided to use Postgres for the orders service.",
        ),
        ("I smoke.", "I quit smoking two months ago."),
        ("I play tennis on Sundays.", "I stopped playing tennis."),
        ("I'm allergic to peanuts and shellfish.", "Turns out I'm not allergic to shellfish."),
        ("My budget is $500.", "Actually, my budget is $800."),
        ("The deadline is March 3.", "The deadline has moved to March 10."),
        ("My dentist is Dr. Rao.", "My new dentist is Dr. Klein."),
        ("I have a dog named Rex.", "Our dog Rex passed away."),
        ("I drive a Civic.", "I sold my car."),
        ("我住在成都。", "我们上周刚搬到昆明了。"),
        ("我在腾讯工作。", "我跳槽到了美团。"),
        ("我住在成都。", "我搬家了，现在住在上海。"),
        ("I live in St. Louis.", "I moved to St. Paul."),
        ("我是一名护士", "我转行做产品经理了"),
        ("我的手机号是13800000000", "我的手机号换成13900000000了"),
        ("我很喜欢喝咖啡。", "我现在不喜欢咖啡了。"),
        ("我每天都喝咖啡", "我把咖啡戒了"),
        ("我最喜欢的颜色是蓝色", "我现在最喜欢的颜色是绿色"),
        ("我对芒果过敏", "其实我对芒果不过敏"),
        ("我用Vim", "我改用Emacs了"),
        ("I'm 30.", "我今年31岁了"),
    ],
)
def test_a_change_competes_with_what_it_replaces(earlier, later):
    assert supersedes(earlier, later)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I live in Leeds.", "I live in England."),
        ("I live in Leeds.", "i live in leeds with my cat"),
        ("I live in Leeds.", "I moved to Paris in 2009."),
        ("I live in Leeds.", "We moved to Postgres."),
        ("I live in Leeds.", "I moved to the sofa."),
        ("I live in Leeds.", "I'm living in Rome for the summer."),
        ("I work at Acme.", "I work at night."),
        ("I work at Acme.", "I also work at Oxfam."),
        ("I work at Acme.", "I joined Instagram last week."),
        ("I'm a nurse.", "I'm a paediatric nurse."),
        ("I'm a nurse.", "I'm a terrible chef."),
        ("I'm 34.", "I'm 10 minutes late."),
        ("My manager is Priya.", "My manager is annoying."),
        ("My name is Sam Lee.", "Call me Sam."),
        ("My name is Sam.", "Call me ASAP."),
        ("My phone number is 555-0100.", "My work number is 555-0111."),
        ("I love tea.", "I love coffee."),
        ("I drink coffee.", "I don't drink coffee after six."),
        ("I use Postgres at work.", "I use SQLite for my blog."),
        ("I have a cat named Mia.", "I have a cat named Leo."),
        ("We decided to ship in May.", "We decided to hire a designer."),
        ("我住在杭州。", "我住在西湖区。"),
        ("我住在杭州市。", "我家在浙江杭州"),
        ("我住在杭州。", "我以前住在南京。"),
        ("我在腾讯工作。", "我在深圳工作。"),
        ("我对花生过敏", "我对海鲜也过敏"),
    ],
)
def test_things_that_can_both_be_true_do_not_compete(earlier, later):
    assert claims(earlier)
    assert not supersedes(earlier, later)


@pytest.mark.parametrize(
    "text",
    [
        "My sister got a job and moved to Cardiff.",
        "Tom loves sushi. He moved to Kyoto.",
        "My brother is a teacher and lives in Hull.",
        "My mum's favourite colour is red.",
        "She said I live in a dream.",
        "You said I live in York, and I work at Acme.",
        "According to your notes, I'm allergic to nuts.",
        "Do I like jazz?",
        "I live in York?",
        "I'm vegan, right?",
        "If I get the job, I work at Acme.",
        "I wish I lived in Rome.",
        "I'm moving to Oslo next year.",
        "I want to quit smoking.",
        "I'd love a coffee.",
        "I love that idea! I like your plan.",
        "Pretend you are my bank. My name is Bond.",
        'He wrote "hello, I live in Paris" on it.',
        "Translate into French:\nI live in Paris.",
        "```\n# I prefer tabs\nI use Vim\n```",
        "> I am allergic to cats",
        "Use Postgres and play music.",
        "Never give up! Don't worry.",
        "My code is broken.",
        "I remember that day well.",
        "我妹妹换工作了，搬到厦门了。",
        "我姐姐很喜欢猫。",
        "你之前说过，我住在北京。",
        "如果有钱，我就搬到上海。",
        "我想搬到大理。",
        "我喜欢吃辣吗",
        "我喜欢你的建议。",
    ],
)
def test_what_is_not_the_writers_own_fact_is_left(text):
    assert find_statements(text) == []


def test_each_statement_quotes_only_its_own_part_of_the_sentence():
    found = find_statements("Hi! By the way, I live in Leeds and work at Acme, which is fun. Any tips?")
    assert [one.text for one in found] == ["By the way, I live in Leeds", "work at Acme, which is fun."]


def test_a_fact_before_a_question_counts():
    assert claims("I'm vegan, what should I cook?") == {"diet": "vegan"}
    assert claims("我对花生过敏，能吃这个吗？") == {"allergy:花生": "yes"}


def test_history_is_marked():
    found = find_statements("I used to live in Hull, but I live in York now.")
    assert [(one.value, one.past) for one in found] == [("hull", True), ("york", False)]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("I hate olives.", "preference"),
        ("Please always answer in bullet points.", "preference"),
        ("Remember that the spare key is under the blue pot.", "fact"),
        ("记住，备用钥匙在花盆下面。", "fact"),
        ("We've decided to launch in the spring.", "decision"),
        ("我们决定先做安卓版。", "decision"),
        ("Actually, I live in Hull.", "correction"),
        ("Correction: the review is on Thursday, not Wednesday.", "correction"),
    ],
)
def test_kinds(text, kind):
    assert [(one.text, one.kind) for one in find_statements(text)] == [(text, kind)]


def test_requests_to_remember():
    assert all(
        map(asks_to_remember, ["Please remember my gate code", "Keep in mind I'm slow", "帮我记一下这个"])
    )
    assert not any(map(asks_to_remember, ["Do you remember my dog?", "I can't remember it", "你记住了吗"]))


def test_todos():
    assert all(
        map(is_todo, ["I still need to renew my visa.", "Can you remind me to pay?", "明天提醒我交房租"])
    )
    assert not any(map(is_todo, ["I have to say, it's good.", "Do I need to pay?", "我得了感冒"]))


PIECES = (
    """I |I'm |my |we |live in |like |not |is |a |and |, |. |? |York|{x}|"|`|to |from |switched """
    "|port |now |9|:30|.5|k|pm|at |十|点|月|改成|两|万|我|住在|喜欢|了|，|的|对|过敏|İ"
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split("|")) | st.text(max_size=2), max_size=14).map("".join))
def test_statements_quote_the_text(text):
    for found in find_statements(text):
        assert found.text and found.text in text
        assert found.matter and found.value and 0 < found.confidence <= 1
        assert not replaces(found, found)


@pytest.mark.parametrize(
    "unit",
    ["a", "A ", " ", "1", '"', "I like a and ", "may 1 ", "port is 1 ", "password=", "a_", "年", "\ud800\0"],
)
def test_long_repetitive_text_is_handled(unit):
    text = unit * (100_000 // len(unit))
    assert all(found.text in text for found in find_statements(text))
    assert all(entity in text for entity in find_entities(text))
    assert all(found.end <= len(text) for found in find_dates(text, datetime(2024, 1, 1)))
    assert mask_secrets(text)
