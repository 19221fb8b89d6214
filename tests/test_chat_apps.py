"""What chat apps export: only what people and assistants said is read. The records are model-written."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memlab.errors import InputError
from memlab.io.chats import read_chats
from memlab.io.markup import without_markup
from memlab.io.messages import Findings
from memlab.io.times import TimeReader

NOTICE = "<task-notification>\n<summary>I live in Paris.</summary>\n</task-notification>"
PLACEHOLDER = "00000000-0000-4000-8000-000000000000"


@pytest.fixture
def read(tmp_path):
    def run(content, name="chat.json", **options):
        path, findings = tmp_path / name, Findings()
        if name.endswith(".jsonl"):
            content = "\n".join(map(json.dumps, content))
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        turns = list(read_chats(path, findings, TimeReader.of(**options)))
        run.findings = findings
        return turns

    return run


def texts(turns):
    return [turn.text for turn in turns]


def blocks(*texts):
    return [{"type": "text", "text": text} for text in texts]


def record(content, uuid="u", parent=None, kind="user", **fields):
    place = {"sessionId": "s", "uuid": uuid, "parentUuid": parent}
    return place | {"type": kind, "message": {"content": content}} | fields


def queued(prompt, **fields):
    attachment = {"type": "queued_command", "prompt": prompt} | fields
    return {"type": "attachment", "sessionId": "s", "uuid": "q", "attachment": attachment}


@pytest.mark.parametrize("shape", [record, queued, lambda text: record(blocks(text))])
@pytest.mark.parametrize(
    ("written", "typed"),
    [
        (NOTICE, None),
        ('<teammate-message teammate_id="qa" color="red">\nDone.\n</teammate-message>', None),
        ('Another Claude session sent a message:\n<agent-message from="a">Done.</agent-message>', None),
        ("<command-name>/model</command-name>\n  <command-args>large</command-args>", None),
        ("<bash-stdout>ok</bash-stdout><bash-stderr></bash-stderr>", None),
        ("[Request interrupted by user for tool use]", None),
        ("This session is being continued from a previous conversation. I live in Paris.", None),
        ('<scheduled-wakeup at="9">A tag that is not known yet.</scheduled-wakeup>', None),
        ("<system-reminder>Plan mode. ```</system-reminder>\nFix the login.", "Fix the login."),
        ("<ide_opened_file>a.py</ide_opened_file><ide_selection>x</ide_selection> Why?", "Why?"),
        (f"Fix the login. {NOTICE}\n", "Fix the login."),
        ("[Request interrupted by user]\nUse tabs.", "Use tabs."),
        ("<user-memory-input>Use tabs.</user-memory-input>", "Use tabs."),
        ('<pasted_content id="1f">\n<my-card>x</my-card>\n</pasted_content id="1f">', "<my-card>x</my-card>"),
    ],
)
def test_claude_codes_notices_are_left_out_and_typed_text_is_kept(read, shape, written, typed):
    assert texts(read([shape(written)], "log.jsonl")) == ([typed] if typed else [])
    assert read.findings.skipped.total() == (typed is None)


@pytest.mark.parametrize(
    "typed",
    [
        "Why does <system-reminder>this</system-reminder> show in my log?",
        "<system-reminder> tags are all over my log.",
        f"Parse this:\n```\n{NOTICE}\n```",
        "<error-message>Oops</error-message> does not render.",
        "<user_story>As a cook, I want timers.</user_story>",
    ],
)
def test_tags_that_a_user_typed_stay(read, typed):
    assert texts(read([record(typed)], "log.jsonl")) == [typed]


def test_claude_code_says_who_sent_a_prompt(read):
    records = [
        record(blocks("<ide_selection>x</ide_selection>", "[Request interrupted by user]", "Why?"), "a"),
        record("Held for approval.", "b", turnOrigin="system"),
        record("The build is done.", "c", origin={"kind": "peer"}),
        queued("The job ended.", commandMode="task-notification"),
        queued([*blocks("Use tabs."), {"type": "image"}], commandMode="prompt", origin={"kind": "human"}),
        {"type": "attachment", "sessionId": "s", "attachment": {"type": "hook_success", "content": "ok"}},
        record(None, "d", kind="assistant", message={"model": "<synthetic>", "content": blocks("No reply.")}),
    ]
    assert [(t.id, t.role, t.text) for t in read(records, "log.jsonl")] == [
        ("a", "user", "Why?"),
        ("q", "user", "Use tabs."),
    ]


def test_a_rewound_prompt_is_left_out_but_tools_and_compaction_cut_nothing(read):
    records = [
        record("Hi", "1"),
        record(blocks("Looking."), "2", "1", "assistant"),
        record([{"type": "tool_result"}], "3", "2"),
        record(blocks("Found it."), "4", "2", "assistant"),
        record("Use MySQL.", "5", "4"),
        record(blocks("MySQL it is."), "6", "5", "assistant"),
        record("Use SQLite.", "7", "4"),
        {"type": "system", "sessionId": "s", "uuid": "8", "parentUuid": None},
        record("Go on.", "9", "8"),
    ]
    assert texts(read(records, "log.jsonl")) == ["Hi", "Looking.", "Found it.", "Use SQLite.", "Go on."]
    assert read.findings.skipped["edited or regenerated branch"] == 2


def test_a_prompt_that_compaction_replays_cuts_off_nothing(read):
    records = [
        record("Hi", "1"),
        record("Use tabs.", "2", "1", timestamp="2025-03-01T10:00:00Z"),
        record(blocks("Done."), "3", "2", "assistant"),
        record("Use tabs.", "4", "1", timestamp="2025-03-01T10:00:00Z"),
    ]
    assert texts(read(records, "log.jsonl"))[:3] == ["Hi", "Use tabs.", "Done."]


def claude_ai(*links, **fields):
    """Each link is an id and its parent's. An id that starts with "a" is the assistant's."""
    messages = [
        {
            "uuid": id,
            "parent_message_uuid": parent,
            "sender": "assistant" if id[0] == "a" else "human",
            "content": [{"type": "injected_prompt_block", "prompt": "Memory"}, *blocks(id)],
            "created_at": f"2025-03-01T10:0{minute}:00Z",
        }
        for minute, (id, parent) in enumerate(links)
    ]
    return [{"uuid": "chat", "chat_messages": messages} | fields]


EDITED = [("q1", PLACEHOLDER), ("a1", "q1"), ("q2", "a1"), ("a2", "q2"), ("q3", "a1"), ("a3", "q3")]


@pytest.mark.parametrize(
    ("chat", "kept"),
    [
        (claude_ai(*EDITED), "q1 a1 q3 a3"),
        (claude_ai(*EDITED, current_leaf_message_uuid="a2"), "q1 a1 q2 a2"),
        (claude_ai(*EDITED, ("a4", "q2")), "q1 a1 q2 a4"),
        (claude_ai(("q1", None), ("a1", "q1"), ("q2", None), ("a2", "q2")), "q2 a2"),
        (claude_ai(("q1", PLACEHOLDER), ("a1", PLACEHOLDER), ("q2", PLACEHOLDER)), "q1 a1 q2"),
        (claude_ai(("q1", None), ("a1", None), ("q2", "a1"), ("a2", "q2")), "q1 a1 q2 a2"),
        (claude_ai(("q1", PLACEHOLDER), ("a1", "q1"), ("q2", "lost"), ("a2", "q2")), "q1 a1 q2 a2"),
    ],
)
def test_claude_ai_gives_the_current_branch_and_all_of_a_chat_without_usable_links(read, chat, kept):
    turns = read(chat)
    assert texts(turns) == kept.split() and read.findings.notes == []
    assert read.findings.skipped.total() == len(chat[0]["chat_messages"]) - len(turns)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("It rains.\ue200cite\ue202turn0search1\ue202turn0news4\ue201", "It rains."),
        ('Ask \ue200entity\ue202["people","Zoë Li",0]\ue201.', "Ask Zoë Li."),
        ("See \ue200url\ue202the guide\ue202https://example.com\ue201.", "See the guide."),
        ('So \ue200genui\ue202{"math":{"content":"x^2"}}\ue201.', "So x^2."),
        ("\ue203Yes.\ue204 \ue200filecite\ue202turn0fi", "Yes."),
        ("Yes.【4†source】【重要】", "Yes.【重要】"),
        (':::writing{variant="email" id="1"}\nDear Bo,\n:::', "Dear Bo,"),
        ("<think>Hmm.</think>\nYes.", "Yes."),
        ("```\nThis block is not supported on your current device yet.\n```\n\nDone.", "Done."),
    ],
)
def test_a_reply_is_read_as_it_was_shown(read, written, shown):
    message = {"author": {"role": "assistant"}, "content": {"content_type": "text", "parts": [written]}}
    assert texts(read([{"id": "c", "mapping": {"m": {"message": message}}}])) == [shown]


@given(
    st.lists(st.text("ab \ue200\ue201\ue202") | st.sampled_from(["entity", "genui", "[", '"content":"\\']))
)
def test_no_widget_character_survives(pieces):
    assert not set(without_markup("".join(pieces))) & set("\ue200\ue201\ue202")


@pytest.mark.parametrize(
    "shape",
    [
        lambda kind, text: {"type": kind, "content": text, "name": None, "additional_kwargs": {}},
        lambda kind, text: {"type": kind, "data": {"content": text, "type": kind}},
        lambda kind, text: {
            "lc": 1,
            "type": "constructor",
            "id": ["x"],
            "kwargs": {"content": text, "type": kind},
        },
    ],
)
def test_langchains_messages_keep_their_roles(read, shape):
    said = [
        ("system", "Be kind."),
        ("human", "Hi"),
        ("tool", "42"),
        ("ai", "Hello"),
        ("AIMessageChunk", "Bye"),
    ]
    turns = read([shape(*message) for message in said])
    assert [(t.role, t.text) for t in turns] == [("user", "Hi"), ("assistant", "Hello"), ("assistant", "Bye")]


def test_telegram_keeps_formatted_words_and_the_users_clock(read):
    when = {"date": "2024-05-01T23:30:00", "date_unixtime": "1714599000"}
    messages = [
        {"id": 1, "type": "service", "action": "pin_message", "actor": "Ana", "text": ""} | when,
        {"id": 2, "from": "Ana", "text": ["The code is ", {"type": "bold", "text": "4471"}, "."]} | when,
        {
            "id": 3,
            "from": "Bo",
            "text": [{"type": "link", "text": "a.example"}],
            "date_unixtime": "1714599060",
        },
    ]
    assert [(t.speaker, t.text, t.at.isoformat()) for t in read({"id": 7, "messages": messages})] == [
        ("Ana", "The code is 4471.", "2024-05-01T23:30:00+02:00"),
        ("Bo", "a.example", "2024-05-01T21:31:00+00:00"),
    ]


def test_messenger_is_read_oldest_first_with_its_accents_and_the_same_ids_later(read):
    messages = [
        {"sender_name": "Zoë".encode().decode("latin-1"), "timestamp_ms": 1714554000000 + minute * 60_000}
        | {"content": f"Café {minute}".encode().decode("latin-1")}
        for minute in (2, 1, 0)
    ]
    turns = read({"messages": messages})
    assert [(t.speaker, t.text, t.at.minute) for t in turns] == [("Zoë", f"Café {n}", n) for n in range(3)]
    assert read({"messages": messages[1:]}) == turns[:2]


def test_slacks_notices_and_empty_posts_are_skipped_and_a_bot_is_no_user(read):
    posts = [
        {"subtype": "bot_message", "bot_id": "B1", "text": "", "attachments": [{}]},
        {"subtype": "channel_join", "user": "U1", "text": "<@U1> has joined the channel"},
        {"user": "U1", "text": "Ship it."},
        {"subtype": "bot_message", "bot_id": "B1", "text": "I live in Paris."},
    ]
    turns = read([post | {"type": "message", "ts": f"171455400{n}.000200"} for n, post in enumerate(posts)])
    assert [(t.role, t.text) for t in turns] == [("user", "Ship it."), ("assistant", "I live in Paris.")]
    assert read.findings.skipped == {"no text": 1, "system message": 1}


def test_what_is_only_partly_understood_is_reported(read):
    content = [*blocks("Hi"), {"type": "caption", "text": "A kite"}]
    read([{"role": "tutor", "content": content, "posted": "2024-05-01"}, {"text": "Yo", "reply": "Hey"}])
    assert set(read.findings.notes) == {
        "fields not used: posted, reply",
        "unknown roles, taken for people's names: tutor",
        "turns with no role or speaker are taken as the user's",
        "content blocks whose text was not read: caption",
        "2 turns have no time",
    }
    read("sender,text,at\nClaude,Hi,2024-05-01\n", "a.csv")
    assert read.findings.notes == [
        "speakers taken for people, since no role marks them as assistants: Claude"
    ]
    with pytest.raises(InputError, match="must be text"):
        read([{"role": "user", "content": [["Hi"]]}])


ROWS = [
    "a,user,1,2024-05-01 09:00",
    "a,ai,2,2024-05-01 09:00",
    "b,user,3,2024-05-03 09:00",
    "b,ai,4,2024-05-03 09:00",
]


@pytest.mark.parametrize("session", ["session", "other"])
@pytest.mark.parametrize("rows", [ROWS, [*ROWS, "b,user,5,2024-05-03 09:01"]])
def test_a_newest_first_table_gives_the_same_turns(read, session, rows):
    header = f"{session},role,text,at"
    assert read("\n".join([header, *rows[::-1]]), "a.csv") == read("\n".join([header, *rows]), "a.csv")


def test_chats_listed_newest_first_keep_their_own_order(read):
    assert texts(read("\n".join(["session,role,text,at", *ROWS[2:], *ROWS[:2]]), "a.csv")) == list("3412")


def test_the_timezone_gives_the_users_day_and_leaves_ids_alone(read):
    table = "text,at\nHi,2025-06-11T02:00:00Z\n"
    (plain,), (local,) = read(table, "a.csv"), read(table, "a.csv", timezone="America/Los_Angeles")
    assert (local.at.isoformat(), local.session) == ("2025-06-10T19:00:00-07:00", "2025-06-10")
    assert local.id == plain.id


def test_ids_are_those_that_the_first_release_gave(read):
    reply = {"role": "assistant", "content": "Yes.\ue200cite\ue202turn0search1\ue201"}
    turns = read({"messages": [{"role": "user", "content": "Hi"}, reply]})
    turns += read("from,text,at\nAna,ok,2024-05-01 09:01\nAna,ok,2024-05-01 09:00\n", "a.csv")
    assert [turn.id for turn in turns] == [
        "b5f4e9247ce717c9",
        "a74758c66e364d34",
        "9071501407dd4577",
        "ef90c564bbb2cf4d",
    ]
