import gzip
import json
import tracemalloc
import zipfile
from contextlib import suppress
from datetime import UTC, datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memlab import limits
from memlab.errors import InputError
from memlab.io import json_values
from memlab.io.chats import read_chats
from memlab.io.messages import Findings
from memlab.io.times import TimeReader

CLEAN = 'role,text,at\nuser,"Zoë, hi",2024-05-01 09:00\nassistant,=1+1,2024-05-25 18:30\n'


def read(source, encoding=None, **options):
    findings = Findings()
    return list(read_chats(source, findings, TimeReader.of(**options), encoding)), findings


def texts(source):
    return [turn.text for turn in read(source)[0]]


@pytest.fixture
def save(tmp_path):
    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(encoding))
        return path

    return write


def node(parent, role, parts, kind="text", **fields):
    message = {"author": {"role": role}, "content": {"content_type": kind, "parts": parts}}
    return {"parent": parent, "message": message | fields}


CHATGPT = {
    "conversation_id": "c1",
    "create_time": 1714554000,
    "current_node": "reply",
    "mapping": {
        "reply": node("result", "assistant", ["A kite."], create_time=1714554060),
        "root": {"parent": None, "message": None},
        "profile": node(
            "root", "user", ["Be brief"], metadata={"is_visually_hidden_from_conversation": True}
        ),
        "typo": node("profile", "user", ["Waht?"]),
        "ask": node("profile", "user", [{"content_type": "image_asset_pointer"}, "What?"], "multimodal_text"),
        "think": node("ask", "assistant", None, "thoughts"),
        "call": node("think", "assistant", ["search(kite)"], recipient="web"),
        "result": node("call", "tool", ["Kites are..."]),
    },
}


def test_chatgpt_follows_the_current_branch_in_json_and_zip(save, tmp_path):
    turns, findings = read(save("conversations.json", [CHATGPT]))
    assert [(t.id, t.role, t.text, t.session, t.at.minute) for t in turns] == [
        ("ask", "user", "What?", "c1", 0),
        ("reply", "assistant", "A kite.", "c1", 1),
    ]
    assert findings.skipped == {
        "hidden message": 1,
        "reasoning": 1,
        "tool call or result": 2,
        "edited or regenerated branch": 1,
    }
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("export/conversations-000.json", json.dumps([CHATGPT]))
        archive.writestr("export/shared_conversations.json", '[{"id": 1}]')
    assert read(tmp_path / "export.zip") == (turns, findings)


@pytest.mark.parametrize("wrap", [lambda chats: chats, lambda chats: {"conversations": chats}])
def test_claude_ai_leaves_out_thinking(save, wrap):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Yes."}]
    messages = [
        {
            "uuid": "m1",
            "sender": "human",
            "text": "Index it?",
            "content": [],
            "created_at": "2024-01-02T10:00:00Z",
        },
        {"uuid": "m2", "sender": "assistant", "text": "Hmm Yes.", "content": blocks},
    ]
    turns, _ = read(save("claude.json", wrap([{"uuid": "c", "name": "Title", "chat_messages": messages}])))
    assert [(t.id, t.who, t.text, t.session) for t in turns] == [
        ("m1", "user", "Index it?", "c"),
        ("m2", "assistant", "Yes.", "c"),
    ]


def test_claude_code_keeps_only_the_dialogue(save):
    def line(kind, content, **fields):
        return {
            "type": kind,
            "sessionId": "s",
            "uuid": str(content),
            "message": {"content": content},
        } | fields

    lines = [
        {"type": "summary", "leafUuid": "x"},
        line("user", "Caveat", isMeta=True),
        line("user", "<command-name>/clear</command-name>"),
        line("user", "Fix it"),
        line("assistant", [{"type": "tool_use"}]),
        line("user", [{"type": "tool_result", "content": "ok"}]),
        line("user", "Search", isSidechain=True),
        line("assistant", [{"type": "text", "text": "Fixed."}]),
    ]
    turns, findings = read(save("log.jsonl", "\n".join(map(json.dumps, lines))))
    assert [turn.text for turn in turns] == ["Fix it", "Fixed."]
    assert findings.skipped.total() == 6


def test_openai_and_sharegpt_agree(save):
    messages = [
        {"role": "system", "content": "Be kind"},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": None, "tool_calls": [{}]},
        {"role": "assistant", "content": "Hello"},
    ]
    turns, findings = read(save("openai.jsonl", {"messages": messages}))
    assert findings.skipped == {"system message": 1, "tool call or result": 1}
    assert [(turn.role, turn.text) for turn in turns] == [("user", "Hi"), ("assistant", "Hello")]
    sharegpt = [{"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]}]
    assert read(save("sharegpt.json", sharegpt))[0] == read(save("bare.json", messages))[0] == turns
    twice, _ = read(save("twice.json", sharegpt * 2))
    assert len({turn.id for turn in twice}) == 4 and len({turn.session for turn in twice}) == 2


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\nRole;Text;At\nUser;Zoë, hi;01.05.2024 09:00\nAI;=1+1;25.05.2024 18:30\n",
        'Chats, May\n\n,Sender,Message,Date,Time,\n,human,"Zoë, hi",5/1/24,9:00 AM,\n,,,\n'
        ",bot,=1+1,5/25/24,6:30 PM",
        "role\tcontent\tCreated At (UTC)\nuser\tZoë, hi\t1 May 2024 9am\nassistant\t=1+1\t1716661800000\n",
        "Chat,Date,From,Time\n" + CLEAN,
        CLEAN.replace("\nassistant", "\nrole,text,at\nassistant"),
    ],
)
def test_a_csv_as_people_save_it_gives_the_clean_result(save, content):
    assert read(save("messy.CSV", content))[0] == read(save("clean.csv", CLEAN))[0]


def test_excel_and_dataframes_give_the_clean_result(save, tmp_path):
    clean, _ = read(save("clean.csv", CLEAN))
    frame = pd.read_csv(tmp_path / "clean.csv", parse_dates=["at"])
    with pd.ExcelWriter(tmp_path / "chats.xlsx") as book:
        pd.DataFrame({"About": ["My chats"]}).to_excel(book, sheet_name="Cover")
        frame.assign(mood="fine").to_excel(book, startrow=3)
    turns, findings = read(tmp_path / "chats.xlsx")
    assert turns == read(frame)[0] == read(frame.set_index("at"))[0] == clean
    assert findings.notes == ["sheet 'Cover' lacks the columns and was not read", "columns not used: mood"]


def test_people_are_users_and_ids_that_restart_take_their_session(save):
    turns, _ = read(save("chats.csv", "chat,id,from,text\na,1,Ana,Hi\n,2,Bo,Yo\nb,1,Ana,Hi\n"))
    assert [(t.id, t.role, t.speaker) for t in turns] == [
        ("a/1", "user", "Ana"),
        ("a/2", "user", "Bo"),
        ("b/1", "user", "Ana"),
    ]


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "FALSE"), ("Y", "N"), ("t", "f"), ("是", "否")])
def test_a_flag_gives_the_role_however_it_is_typed(save, yes, no):
    for table in (f"is_bot,text\n{no},Hi\n{yes},Hello\n", f"is_user,text\n{yes},Hi\n{no},Hello\n"):
        assert [turn.role for turn in read(save("a.csv", table))[0]] == ["user", "assistant"]


def test_a_gzipped_table_gives_the_clean_result(save, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode("utf-8-sig")))
    assert read(tmp_path / "a.csv.gz") == read(save("clean.csv", CLEAN))


def test_options_settle_what_a_file_cannot(save):
    path = save("chats.csv", "text,at\nZoë,01/02/2024 09:00\n", "cp1252")
    with pytest.raises(InputError, match=r"not UTF-8.*encoding="):
        read(path)
    with pytest.raises(InputError, match="'ansi-1' is unknown"):
        read(path, "ansi-1")
    with pytest.raises(InputError, match=r"line 2.*2024-01-02 or 2024-02-01.*date_order="):
        read(path, "cp1252")
    (turn,), _ = read(path, "cp1252", date_order="dmy", timezone="Asia/Shanghai")
    assert (turn.text, turn.at.isoformat()) == ("Zoë", "2024-02-01T09:00:00+08:00")


@pytest.mark.parametrize(
    "written",
    [
        "2024-05-01T15:00:00Z",
        "2024/5/1 15:00",
        "Wednesday, May 1st, 2024 at 3:00 PM",
        "Wed May 01 2024 17:00:00 GMT+0200 (Central European Summer Time)",
        "2024-05-01 15:00 UTC",
        "01-May-24 15:00",
        "2024年5月1日 下午3:00",
        "20240501150000",
        1714575600,
        45413.625,
    ],
)
def test_date_spellings(written):
    assert TimeReader().read(written, "here") == datetime(2024, 5, 1, 15, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,role\nHi, there,user\n", "line 2 has 3 cells"),
        ("a.csv", 'role,text\nuser,"Hi\nuser,Bye\n', "line 2: a quote is unclosed"),
        ("a.csv", "role,words\nuser,Hi\n", "needs a column named text"),
        ("a.csv", "text,Text\nHi,Bye\n", "two columns named"),
        ("a.csv", "text,at\nHi,25/03/2024\nBye,03/25/2024\n", "line 3.*no dmy date"),
        ("a.csv", "text,at\nHi,9:00\n", "lacks a day"),
        ("a.csv", "text,at\nHi,1 May 2024 9:00 CST\n", "timezone="),
        ("a.csv", "text,at\nHi,0001-01-01\n", "not a date"),
        ("a.xlsx", "text\nHi", "not a .xlsx file"),
        ("a.json.gz", "[]", "damaged"),
        ("a.json", '[{"messages": []},\n{"messages": [', "line 2 is not valid JSON"),
        ("a.json", '[{"messages": []}, {"title": "x"}]', "item 2 is not a conversation"),
        ("a.json", '{"chats": [{"messages": []}]', "not valid JSON"),
        ("a.json", '{"chats": [{"messages": []}], 7: 1}', "not valid JSON"),
        ("a.json", '{"chats": [{"messages": []}]}\n{"chats": []}', "line 2 has text after"),
        ("a.json", '{"colour": "red"}', "not a message or a conversation"),
        ("a.json", '{"mapping": {"a": {"parent": "a"}}, "current_node": "a"}', "its own ancestor"),
        pytest.param("a.json", "[" * 200 + "]" * 200, "nested more than", id="deep"),
        pytest.param("a.json", "[" * 100_000, "nested more than", id="deeper"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(save, name, content, message):
    with pytest.raises(InputError, match=message):
        read(save(name, content))


def test_limits_count_unpacked_bytes_and_skip_huge_turns(save, tmp_path, monkeypatch):
    content = json.dumps([{"text": "a" * 5000}, {"text": "b"}])
    monkeypatch.setattr(limits, "TURN_CHARACTERS", 100)
    assert read(save("a.json", content))[1].skipped == {"over 100 characters": 1}
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(content.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", content)
    for name in ("a.json", "a.json.gz", "a.zip"):
        with pytest.raises(InputError, match="more than 1,000 bytes"):
            read(tmp_path / name)


def test_chats_on_lines_of_their_own_are_all_read_whatever_the_suffix(save):
    chats = [{"messages": []}, {"messages": [{"text": "a"}]}, {"messages": [{"text": "b"}]}]
    assert texts(save("a.json", "\n".join(map(json.dumps, chats)))) == ["a", "b"]
    assert texts(save("a.jsonl", "\n".join(json.dumps({"chats": [chat]}) for chat in chats))) == ["a", "b"]


def test_an_apps_chat_is_known_inside_a_wrapper(save):
    assert read(save("a.jsonl", {"chats": [CHATGPT]})) == read(save("a.json", [CHATGPT]))


def test_half_an_emoji_stays_text(save):
    assert texts(save("a.json", r'[{"text": "\ud83d\u0041"}, {"text": "\udc00\u0000"}]')) == [
        "\ud83dA",
        "\udc00\0",
    ]


@pytest.mark.parametrize("wrap", [list, lambda chats: {"user": {"id": 1}, "chats": chats, "version": 2}])
def test_memory_does_not_grow_with_an_export(save, wrap):
    path = save("conversations.json", wrap([CHATGPT | {"title": "x" * 20_000}] * 500))
    tracemalloc.start()
    count = sum(1 for _ in read_chats(path, Findings(), TimeReader()))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 1000 and peak < path.stat().st_size / 4


KEYS = "messages mapping conversations message content parts text role author type sessionId uuid at parent"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text() | st.just("user"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=12,
)


@given(values=st.lists(JSON, max_size=4), indent=st.sampled_from([None, 1]), block=st.integers(1, 50))
def test_streamed_json_equals_json_loads_wherever_blocks_end(tmp_path, monkeypatch, values, indent, block):
    monkeypatch.setattr(json_values, "_BLOCK", block)
    path = tmp_path / "a.json"
    path.write_text(json.dumps(values, indent=indent))
    assert [value for _, value in json_values.read_json(path)] == values
    path.write_text(json.dumps({"other": values, "wanted": values, "last": 1}, indent=indent))
    assert [value for _, value in json_values.read_wrapped(path, "wanted".__eq__)] == values


@given(value=JSON, table=st.text('ab,;"\n\r\t\0 1/:'))
def test_any_file_gives_turns_or_a_message(save, value, table):
    for path in (save("a.json", json.dumps(value)), save("a.csv", f"text,at\n{table}")):
        with suppress(InputError):
            assert all(turn.text and turn.id and turn.session for turn in read(path)[0])


@given(st.text() | st.text("0123456789/.-:+ TZ年月日pmMay", max_size=25))
def test_any_time_gives_an_offset_or_a_message(text):
    with suppress(InputError):
        at = TimeReader().read(text, "here")
        assert at is None or at.utcoffset() is not None
