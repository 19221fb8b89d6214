import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memlab import Memory
from memlab.language.lasting import find_statements, own_sentences
from memlab.language.passages import sentences

# In each message, what is said of Paris or 巴黎 is pasted, and what is said of Leeds or 杭州 is the writer's.
MESSAGES = [
    "Summarise this post.\n\nI live in Paris.",
    "Summarise this post. I live in Paris.",
    "translate into German: I live in Paris. I love Paris.",
    "I live in Leeds. Can you proofread this?\nI live in Paris.\n\nParis is lovely.",
    "Translate this into French. I live in Leeds, so it is for a visit.\n\nI live in Paris.",
    "I live in Paris. I work in Paris.\n\nCan you shorten the above?",
    "Here's a bio that I found\n\nI live in Paris.\n\nBy the way, I live in Leeds.",
    "My aunt sent me this:\n---\nI live in Paris.\n---\nI live in Leeds.",
    "What do you make of this?\n\nI live in Paris.\nI love Paris.",
    "Dear Sir or Madam,\n\nI live in Paris.\n\nKind regards,\nAmelie\n\nI live in Leeds. How do I reply?",
    "Hi Sam,\nI moved to Paris last week.\nCheers,\nJo",
    "From: jo@example.org\nSubject: news\n\nI live in Paris.",
    'She told me "It is settled. I live in Paris. Come and visit." I live in Leeds.',
    "I live in Leeds.\n> I live in Paris.\n> I love Paris.",
    "```\nI live in Paris.\n```\nI live in Leeds.",
    "```text\nI live in Paris.",
    "<document>\nI live in Paris.\n</document>\nI live in Leeds.",
    "Tom: I live in Paris.\nAnn Lee: I moved to Paris too.\nNote: I live in Leeds.",
    "[10:32] tom: hello. I live in Paris.\nI live in Leeds.",
    "2024-05-01 10:00:03 INFO I live in Paris\nI live in Leeds.",
    "Tom Reed  10:32 AM\nI live in Paris.",
    "Let's role-play. I live in Paris.",
    "Known facts:\n[8 May 2023] user: Hello.\nI live in Paris.\n\nI live in Leeds.",
    "帮我翻译一下这段话：我住在巴黎。我喜欢巴黎。",
    "我住在杭州。帮我润色下面的自我介绍\n我住在巴黎。",
    "朋友发来一条消息：\n我搬到巴黎了。\n\n对了，我住在杭州。",
    "小王：我住在巴黎。\n小李：我也搬到巴黎了。",
    "她说“我住在巴黎。我很喜欢巴黎。”\n我住在杭州。",
    "尊敬的领导：\n我住在巴黎。\n此致\n敬礼",
    "tl;dr please\n\nI live in Paris.",
    "帮我润色一下\n\n我住在巴黎。",
    "我住在巴黎。\n\n把上面这段翻译成英文",
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("message", MESSAGES)
def test_pasted_words_are_left_out_and_the_writers_are_kept(message, line_end):
    message = message.replace("\n", line_end)
    own = " ".join(message[start:end] for start, end in own_sentences(message))
    for pasted, written in (("Paris", "Leeds"), ("巴黎", "杭州")):
        assert pasted not in own
        assert (written in own) == (written in message)


@pytest.mark.parametrize(
    "message",
    [
        'I loved "The Left Hand of Darkness". I have asthma.',
        "Some things about me:\n- I have asthma\n- I live in Leeds",
        "Quick note: I have asthma.",
        "Heads up: I have asthma.",
        "Allergies: peanuts, sesame",
        "Hi,\nI have asthma.\nThanks,\nAnn",
        "Hi Claude,\nI have asthma.",
        "Can you fix this? I have asthma and the plan has me running in the cold.",
        "Please improve this plan. I'm allergic to nuts.",
        "I have asthma.\nCan you fix this menu for me?",
        "Thanks for this message.\nI have asthma.",
        "One thing to keep in mind for this chat: I have asthma.",
        "My doctor says I need to be careful: I have asthma.",
        "我的情况：我有哮喘，住在杭州。",
        "注意：我对花生过敏。",
        "帮我修改一下这份菜单。我对花生过敏。",
    ],
)
def test_a_writers_own_labels_lists_and_requests_are_no_paste(message):
    assert own_sentences(message) == sentences(message)


@pytest.mark.parametrize(
    "frame",
    [
        "Is this true?\n\n{}",
        "Any typos here?\r\n\r\n{}",
        "Got this from a tenant applicant.\n{}",
        "Make it sound friendlier\n\n{}",
        "Can you tidy up my colleague's bio? {}",
        "{}\n\nWhat do you make of this reddit post?",
        "Pretend you're my landlord. {}",
        "这是真的吗？\n{}",
    ],
)
@pytest.mark.parametrize(
    "words",
    [
        "My name is Tom Reed. I live in Denver.",
        "I'm no longer allergic to shellfish.",
        "I'm not vegetarian anymore.",
        "我现在对花生不过敏了。",
    ],
)
def test_what_may_be_pasted_neither_renames_the_writer_nor_ends_a_fact(frame, words):
    assert find_statements(words)
    assert [found for found in find_statements(frame.format(words)) if found.text in words] == []


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Can you fix this?\n\nI'm allergic to shellfish.", "safety"),
        ("Is this menu any good?\nI can't eat gluten.", "safety"),
        ("Hi, new here.\nI live in Leeds.", "identity"),
        ("这是我的情况\n我住在杭州。", "identity"),
        ("Write me a cover letter. I live in Leeds.", "identity"),
        ("I live in Leeds.\n\nWhat is on this weekend?", "identity"),
        ("Here is a bit about me\nI live in Leeds.", "identity"),
        ("Is this true?\n\nCats hate water.\n\nBy the way, I live in Leeds.", "identity"),
    ],
)
def test_a_hint_of_a_paste_costs_no_safety_fact_and_a_plain_request_is_no_hint(message, kind):
    assert kind in {found.kind for found in find_statements(message)}


def test_a_sentence_that_runs_into_a_paste_keeps_its_start():
    found = find_statements("I'm allergic to peanuts, so translate this menu: I live in Paris")
    assert {(one.kind, one.text) for one in found} == {
        ("safety", "I'm allergic to peanuts, so translate this menu:")
    }


def test_a_recalled_context_states_nothing(tmp_path):
    with Memory(tmp_path / "memory.db") as memory:
        memory.add("I'm allergic to peanuts. I live in Leeds.", session="first")
        memory.add("I love hiking.\nI have asthma.", session="first", speaker="me")
        memory.end_session("first")
        context = memory.recall("Where should I go hiking?", session="second").text
    assert "peanuts" in context
    assert find_statements(context) == []


PIECES = [
    "I live in Leeds.",
    "\n",
    "\r\n",
    " ",
    '"',
    "```",
    ":",
    "translate this",
    "Dear Jo,",
    "我",
    "İ",
    "> ",
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join))
def test_any_text_gives_some_of_its_sentences_and_verbatim_statements(text):
    assert set(own_sentences(text)) <= set(sentences(text))
    assert all(found.text in text and 0.6 <= found.confidence <= 1 for found in find_statements(text))
