"""A later statement replaces an earlier one on another matter only when it names or revises it."""

from itertools import permutations

import pytest
from memory_fakes import WORDS, facts

from memlab import Config, Memory
from memlab.language.figures import differ, find_figures


@pytest.fixture
def memory():
    with Memory(config=Config(gate=False), embedder=WORDS) as opened:
        yield opened


def tell(memory, *texts):
    return [memory.add(text, at=f"2024-{month:02}-20") for month, text in enumerate(texts, 1)]


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("on tuesdays at 4pm", [("day", "tuesday"), ("clock", "4:00")]),
        ("周二下午四点半", [("day", "tuesday"), ("clock", "4:30")]),
        ("$1,200, 50k or 两万", [("money", "1200"), ("money", "50000"), ("money", "20000")]),
        ("twice a week for 30 minutes", [("time", "2"), ("duration", "30")]),
        ("three cats on 8080 now", [("cat", "3"), ("", "8080")]),
        ("p95 是一点问题", []),
    ],
)
def test_figures_have_a_kind_and_a_plain_value(text, figures):
    assert [(figure.kind, figure.value) for figure in find_figures(text)] == figures


def test_figures_differ_only_within_a_kind():
    assert differ("at 9", "10") and differ("june 3", "17 june") and differ("900", "£950")
    assert not any(
        [differ("3pm", "15:00"), differ("june 3", "the 3rd of june"), differ("9:30", "15 minutes")]
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The port is 8080.", "The port is now 8081."),
        ("The learning rate is 3e-4.", "The learning rate is now 3e-5."),
        ("Our API runs on port 3000.", "I changed the API port to 4000."),
        ("I play squash on Mondays.", "We moved squash to Wednesdays."),
        ("I keep 4 chickens.", "I'm up to 7 chickens now."),
        ("My laptop is a ThinkPad.", "My new laptop is a MacBook."),
        ("I have an iPhone 12.", "Just upgraded to a Pixel 9."),
        ("I drive a Honda Civic.", "Finally sold the Civic."),
        ("I have a hamster called Pip.", "Pip died last night."),
        ("We host everything on Heroku.", "We've moved off Heroku."),
        ("I work night shifts.", "I don't do night shifts any more."),
        ("I no longer live in Leeds.", "I moved back to Leeds."),
        ("The deadline is January 15.", "The deadline has moved to January 10."),
        ("My birthday is 3 May 1990.", "Sorry, my birthday is 2 May 1990."),
        ("I take 20 mg of citalopram.", "Doctor bumped my citalopram to 30."),
        ("I drive a Polo.", "The Polo got written off."),
        ("我在学日语。", "日语不学了。"),
        ("服务端口是8080。", "端口改成8081了。"),
        ("周会在周一上午。", "周会改到周三了。"),
        ("我每周去三次健身房。", "我现在不去健身房了。"),
    ],
)
def test_an_update_leaves_the_old_fact_as_history(memory, old, new):
    tell(memory, old, new)
    assert (facts(memory), facts(memory, "superseded")) == ([new], [old])


@pytest.mark.parametrize(
    "texts",
    [
        ("I live in York.", "I no longer live in Leeds."),
        ("I use Emacs.", "I don't use Vim."),
        ("I work at Apple.", "I stopped eating apples."),
        ("I love coffee.", "I've stopped drinking coffee."),
        ("I drink oat milk.", "I don't drink milk."),
        ("We use Redis for caching.", "We stopped using Redis for queues."),
        ("My flight is on Monday.", "My flight is on Friday."),
        ("Standup is at 9:30.", "Standup is now 15 minutes."),
        ("The timeout is 30 seconds in prod.", "The timeout is now 5 seconds in staging."),
        ("My daughter's lesson is on Monday.", "My lesson moved to Friday."),
        ("My laptop is a ThinkPad.", "My laptop is in Berlin now."),
        ("My budget is $200 for the hotel.", "Our budget is $500 for the venue."),
        ("I work at Acme.", "I quit Acme in March 2021."),
        ("The staging port is 8080.", "The admin port is 9000.", "The port is now 8081."),
        ("I have a dog named Rex.", "I have a dog named Max.", "My dog died."),
        ("我住在长沙。", "我父母快60岁了，在武汉生活。"),
        ("我住在长沙。", "我住在永利澳门酒店。"),
        ("我的房租是2500。", "房东想把房租涨到2800。"),
        ("我身高189", "我身高189cm"),
        ("I live in Leeds.", "Jess got a new job. Moved to Bristol."),
        ("I live in Leeds.", "Tom: I live in Bristol."),
        ("I live in Leeds.", "she was like, i moved to paris"),
        ("I live in Leeds.", "Write a bio that starts with: I live in Paris."),
        ("I live in Leeds.", "We moved to March."),
        ("I work at Acme.", "I work at the kitchen table."),
        ("I work at Acme.", "i got fired up about it"),
        ("I work at Acme.", "We retired this endpoint."),
        ("I work at Acme.", "I left my job running overnight."),
        ("My name is Priya.", "my name is spelled wrong on the ticket"),
        ("My wife is Anna.", "My wife is Italian."),
        ("My manager is Dave.", "My boss is OOO."),
        ("My rent is 900.", "My rent is due on the 1st."),
        ("My rent is 900.", "my rent is 3 days late"),
        ("My birthday is 3 May.", "My birthday is on Friday!"),
        ("My gym is PureGym.", "My gym is closed on Sunday."),
        ("My favourite film is Alien.", "My favourite film is on Netflix."),
        ("I drive a Honda Civic.", "I sold my car seat."),
        ("I use Postgres.", "We use SQLite in the unit tests."),
        ("I use Docker.", "I can't use Docker because the daemon is down."),
        ("I love pizza.", "I hate pizza from Dominos"),
        ("The timeout is 30 seconds.", "Who changed the timeout to 60 seconds"),
        ("The timeout is 30 seconds.", "Should the timeout be changed to 60 seconds"),
        ("The timeout is 30 seconds.", "I changed the timeout to 60 seconds but reverted it."),
        ("我住在杭州。", "我家在装修"),
        ("我住在杭州。", "我搬到上海好不好"),
        ("我在腾讯工作。", "我在努力工作"),
        ("我是工程师。", "我是去看医生"),
        ("我叫李明。", "叫我起床"),
        ("我结婚了。", "阿杰最近很惨。离婚了。"),
    ],
)
def test_without_clear_evidence_everything_stays(memory, texts):
    tell(memory, *texts)
    assert facts(memory) and not facts(memory, "superseded")


def test_a_chain_of_revisions_is_the_same_in_any_order_of_import():
    said = ["Standup is at 9:30.", "Standup has moved to 10:15.", "Standup is at 11 now."]
    for order in permutations(enumerate(said, 1)):
        with Memory(config=Config(gate=False), embedder=WORDS) as memory:
            for month, text in order:
                memory.add(text, at=f"2024-0{month}-01")
                memory.search("standup")
            assert facts(memory) == said[-1:]
            text = memory.recall("Is standup at 9:30?").text
            assert text.index("at 11") < text.index("changed on 1 February 2024") < text.index("9:30")


def test_a_revision_is_its_speakers_own(memory):
    memory.add("The port is 8080.", speaker="Kai", at="2024-01-01")
    memory.add("The port is now 8081.", speaker="Niamh", at="2024-02-01")
    assert len(facts(memory)) == 2


def test_forgetting_a_revision_restores_the_fact(memory):
    _, revision = tell(memory, "The port is 8080.", "The port is now 8081.")
    assert facts(memory) == ["The port is now 8081."]
    memory.forget(ids=[revision])
    assert facts(memory) == ["The port is 8080."]


def test_a_fact_stated_again_holds_again(memory):
    tell(memory, "I work at Acme.", "I no longer work at Acme.", "I work at Acme.")
    assert facts(memory) == ["I work at Acme."]
