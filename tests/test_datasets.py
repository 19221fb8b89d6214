import gzip
import io
import json
import tarfile
import threading
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memlab.errors import InputError
from memlab.eval.datasets import load_dataset, public

LOCOMO = [
    {
        "sample_id": "conv-26",
        "conversation": {
            "session_10_date_time": "9:05 am on 2 June, 2023",
            "session_10": [
                {"speaker": "Bo", "dia_id": "D10:1", "text": "Look.", "blip_caption": "a red kite"}
            ],
            "session_2_date_time": "1:56 pm on 8 May, 2023",
            "session_2": [{"speaker": "Al", "dia_id": "D2:1", "text": "I own 3 hens."}],
            "session_11_date_time": "1:00 pm on 9 June, 2023",
        },
        "observation": {"session_2_observation": "ANNOTATION"},
        "qa": [
            {"question": "How many hens?", "answer": 3, "evidence": ["D2:01; D:10:1", "D9:9"], "category": 1},
            {"question": "Bo's hens?", "adversarial_answer": "3", "evidence": ["D2:1"], "category": 5},
        ],
    }
]
ERRATA = [
    {
        "question_id": "locomo_0_qa0",
        "question": "How many hens?",
        "error_type": "AMBIGUOUS",
        "correct_answer": "Three (see D2:1)",
        "correct_evidence": ["D2:1"],
    }
]


def longmemeval(id):
    return {
        "question_id": id,
        "question_type": "multi-session",
        "question": "What did the vet cost?",
        "answer": 75,
        "question_date": "2023/05/27 (Sat) 02:14",
        "haystack_dates": ["2023/05/26 (Fri) 20:21", "2023/05/21 (Sun) 00:41"],
        "haystack_session_ids": ["answer_1", "answer_1"],
        "haystack_sessions": [
            [{"role": "user", "content": "The vet was $75.", "has_answer": True}],
            [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": " "}],
        ],
    }


def conversation(questions=1, **fields):
    asked = [{"text": f"Where {n}?", "answers": ["York"], "evidence": ["t1"]} for n in range(questions)]
    return {"turns": [{"id": "t1", "text": "I live in York."}], "questions": asked} | fields


@pytest.fixture
def native(tmp_path):
    def write(*records):
        path = tmp_path / "set.jsonl"
        path.write_text("\n".join(r if isinstance(r, str) else json.dumps(r) for r in records))
        return path

    return write


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A MEMLAB_DATA folder, with an empty cache."""
    monkeypatch.setenv("MEMLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MEMLAB_DATA", str(tmp_path))
    return tmp_path


def test_locomo_reads_turns_and_mends_evidence(data):
    (data / "locomo10.json").write_text(json.dumps(LOCOMO))
    dataset = load_dataset("locomo", "dev")
    first, second = dataset.conversations[0].turns
    assert (first.role, first.speaker, first.at) == ("user", "Al", datetime(2023, 5, 8, 13, 56, tzinfo=UTC))
    assert second.text == "Look. [shares a red kite]"
    assert [(q.category, q.answers, q.evidence) for q in dataset.questions] == [
        ("multi-hop", ("3",), ("D2:1", "D10:1")),
        ("adversarial", (), ("D2:1",)),
    ]
    assert "1 evidence ids name no turn and were dropped" in dataset.notes
    assert load_dataset(data / "locomo10.json").checksum == dataset.checksum


def test_errata_correct_answers_and_evidence(data):
    (data / "locomo").mkdir()
    (data / "locomo/locomo10.json").write_text(json.dumps(LOCOMO))
    (data / "locomo/errata.json").write_text(json.dumps(ERRATA))
    question = load_dataset("locomo-errata").questions[0]
    assert (question.answers, question.evidence) == (("Three (see D2:1)", "Three"), ("D2:1",))
    (data / "locomo/errata.json").write_text(json.dumps([ERRATA[0] | {"question": "Another?"}]))
    with pytest.raises(InputError, match="does not match question 0"):
        load_dataset("locomo-errata")


def test_longmemeval_leaks_no_label(data):
    records = json.dumps([longmemeval("abc"), longmemeval("abc_abs")])
    (data / "longmemeval_s_sample.json.gz").write_bytes(gzip.compress(records.encode()))
    answerable, unanswerable = load_dataset("longmemeval").conversations
    assert [turn.text for turn in answerable.turns] == ["Hello", "The vet was $75."]
    assert answerable.questions[0].evidence == (answerable.turns[1].id,)
    assert (answerable.questions[0].answers, unanswerable.questions[0].answers) == (("75",), ())
    assert answerable.turns == unanswerable.turns
    assert "answer" not in repr(answerable.turns) and "abs" not in unanswerable.id
    assert answerable.split == unanswerable.split == "test"  # sha256("abc") starts ba7816bf, which is odd.


def test_longmemevals_second_acceptable_answer_is_an_answer_of_its_own(native):
    record = longmemeval("abc") | {"answer": "7 days. 8 days is also acceptable."}
    assert load_dataset(native(record)).questions[0].answers == ("7 days", "8 days.")


@pytest.mark.parametrize(("status", "body"), [(200, json.dumps(LOCOMO)), (404, ""), (200, "<html>Sign in")])
def test_download_is_cached_or_says_where_to_put_the_file(data, monkeypatch, status, body):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        locomo = public.PUBLIC_SETS["locomo"]
        source = replace(locomo.sources[0], url=f"http://127.0.0.1:{server.server_port}/locomo10.json")
        monkeypatch.setitem(public.PUBLIC_SETS, "locomo", replace(locomo, sources=(source,)))
        cached = data / "cache/datasets/locomo/locomo10.json"
        if body.startswith("["):
            # The server answers once, so the second load comes from the cache.
            assert load_dataset("locomo") == load_dataset("locomo")
        else:
            with pytest.raises(InputError, match="MEMLAB_DATA") as error:
                load_dataset("locomo")
            assert str(cached) in str(error.value) and not cached.exists()


def test_lifebench_says_what_to_supply(data):
    with pytest.raises(InputError, match=r"native format.*lifebench-zh\.jsonl"):
        load_dataset("lifebench")


def test_bundled_set_has_both_languages_and_splits():
    dataset = load_dataset("bundled")
    assert len(dataset.questions) >= 150
    assert dataset.splits == ["dev", "test"]
    assert {question.language for question in dataset.questions} == {"en", "zh"}


def test_only_texts_and_answers_are_required(native):
    record = {"turns": [{"text": "我住在北京。"}], "questions": [{"text": "我住在哪里？", "answers": []}]}
    (only,) = load_dataset(native(record)).conversations
    assert only.language == only.questions[0].language == "zh"
    assert only.now(only.questions[0]) == only.turns[0].at == datetime(2000, 1, 1, tzinfo=UTC)
    assert not only.questions[0].answerable


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"turns": [', "line 2 is not valid JSON"),
        ("7", "line 2 must be a JSON object"),
        ({"turns": []}, 'line 2 has no "questions"'),
        (conversation(turns=[{"id": "t2", "text": "Hi"}]), "line 2, question 1: evidence 't1'"),
        (conversation(turns=[{"id": "t1"}]), 'line 2, turn 1 has no "text"'),
        (conversation(turns=[{"id": "t1", "text": "a"}] * 2), "turn id 't1' is used more than once"),
        (conversation(turns=[{"id": "t1", "text": "a", "at": "01/02/2024"}]), "line 2, turn 1.*date_order"),
        ({"turns": [], "questions": [{"text": "Why?", "answer": "So"}]}, 'question 1 has no "answers"'),
    ],
)
def test_a_malformed_set_names_the_line(native, bad, message):
    with pytest.raises(InputError, match=message):
        load_dataset(native(conversation(), bad))


def test_unknown_names_and_splits_list_the_known(native):
    with pytest.raises(InputError, match="one of: bundled, locomo"):
        load_dataset("locomoo")
    with pytest.raises(InputError, match="it has: dev, all"):
        load_dataset(native(conversation(split="Dev")), "test")


def test_unmarked_sets_split_by_conversation_or_else_by_question(native):
    many = load_dataset(native(*[conversation(2)] * 4))
    assert [len(many.select(split).conversations) for split in ("dev", "test")] == [2, 2]
    one = load_dataset(native(conversation(6)))
    dev, test = ({q.id for q in one.select(split).questions} for split in ("dev", "test"))
    assert len(dev) == len(test) == 3 and not dev & test


def test_question_ids_are_made_unique_across_conversations(native):
    record = conversation() | {"questions": [{"id": "q1", "text": "Where?", "answers": "York"}]}
    assert [q.id for q in load_dataset(native(record, record)).questions] == ["c1/q1", "c2/q1"]


def test_sample_is_seeded_stratified_and_nested(native):
    record = conversation(100)
    for question in record["questions"][:20]:
        question["category"] = "rare"
    dataset = load_dataset(native(record))
    sample = dataset.sample(10, 1)
    assert Counter(q.category for q in sample.questions) == {"general": 8, "rare": 2}
    assert sample == dataset.sample(10, 1) != dataset.sample(10, 2)
    assert set(sample.questions) < set(dataset.sample(30, 1).questions)


def test_checksum_follows_content_through_a_save(native, tmp_path):
    dataset = load_dataset(native(conversation(3)))
    again = load_dataset(dataset.save(tmp_path / "copy.jsonl.gz"))
    assert (again.checksum, again.conversations) == (dataset.checksum, dataset.conversations)
    changed = conversation(3, turns=[{"id": "t1", "text": "I live in Hull."}])
    assert load_dataset(native(changed)).checksum != dataset.checksum
    assert list(dataset.frame()["text"]) == ["Where 0?", "Where 1?", "Where 2?"]


def test_hugging_face_datasets_load_as_their_rows(native):
    import datasets

    rows = datasets.Dataset.from_list([conversation(2)])
    assert load_dataset(rows).checksum == load_dataset(native(conversation(2))).checksum
    both = load_dataset(datasets.DatasetDict(validation=rows, test=rows))
    assert [c.split for c in both.conversations] == ["dev", "test"]


def test_a_message_may_stand_in_mid_history_with_evidence_alone(native, tmp_path):
    turns = [{"id": n, "session": f"s{n}", "text": "Hi", "at": f"2024-05-0{n}"} for n in (1, 2, 3)]
    asked = {"text": "Go on", "needs_any_of": [[1, 2]], "before": 3, "drafted_by": "a reader"}
    dataset = load_dataset(native({"turns": turns, "questions": [asked]}))
    (moment,) = dataset.conversations[0].moments()
    assert (moment.question.answers, moment.question.answerable) == (None, True)
    assert (moment.question.needs, moment.question.evidence) == ((("1", "2"),), ("1", "2"))
    assert (len(moment.turns), moment.session, moment.now.day) == (2, "s3", 3)
    assert dataset.credit == "1 of 1 questions are model-labelled, by a reader"
    assert load_dataset(dataset.save(tmp_path / "copy.jsonl")).conversations == dataset.conversations


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({}, 'has no "answers" and no "evidence"'),
        ({"evidence": "t1", "before": "t9"}, "before 't9' is not the id of a turn"),
        ({"evidence": "t1", "before": "t1"}, "'t1' is not earlier than before 't1'"),
        ({"needs_any_of": [["t1"], []]}, "an empty group"),
        ({"needs_any_of": [["t9"]]}, "evidence 't9' is not the id of a turn"),
    ],
)
def test_a_label_that_no_system_could_meet_is_refused(native, question, message):
    with pytest.raises(InputError, match=message):
        load_dataset(native(conversation() | {"questions": [{"text": "Go on"} | question]}))


@pytest.mark.parametrize("name", ["export.zip", "chats.jsonl", "conversations.json", "chats.csv"])
def test_chats_without_labels_say_what_to_run(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04\xff" if name == "export.zip" else b'[{"text": "Hi"}]')
    with pytest.raises(InputError, match=f"memlab label .*{name} --out"):
        load_dataset(tmp_path / name)


def archive(path, files):
    with tarfile.open(path, "w:gz") as packed:
        for name, value in files.items():
            member = tarfile.TarInfo(f"repository-main/{name}")
            member.size = len(content := json.dumps(value).encode())
            packed.addfile(member, io.BytesIO(content))


def test_memora_takes_the_marked_user_turn_with_most_words_of_the_item(data):
    said = [("user_agent", "One more thing.", True), ("ai_agent", "Oil the gate?", True)]
    said += [("user_agent", "Oil the gate, maybe.", False), ("user_agent", "Do oil the gate.", True)]
    turns = [dict(zip(("speaker", "message", "share_memory"), item, strict=True)) for item in said]
    requests = [
        {"question": text, "question_date": "2025-06-07", "memory_evidence": evidence}
        for text, evidence in {
            "To do?": {"tasks": [{"value": "Oil gate", "session_id": 4}]},
            "Hm?": {},
        }.items()
    ]
    files = {
        "conversations/session_0004.json": {"session_id": 4, "date": "2025-06-01", "conversation": turns},
        "evaluation_questions_nurse.json": {"questions": {"remembering": requests}},
    }
    archive(data / "memora.tar.gz", {f"data/weekly/nurse/{name}": value for name, value in files.items()})
    (chat,) = load_dataset("memora", "test").conversations
    assert [turn.role for turn in chat.turns] == ["user", "assistant", "user", "user"]
    assert [(q.text, q.answers, q.evidence) for q in chat.questions] == [("To do?", None, ("4-3",))]


def test_realmem_asks_each_query_in_its_place(data):
    def session(uuid, turns, memories=()):
        day = "2025-12-20 (Saturday)"
        return {
            "session_uuid": uuid,
            "current_time": day,
            "dialogue_turns": turns,
            "extracted_memory": memories,
        }

    plan = {"content": "Has a plan", "source_content_snapshot": "Start with Oslo."}
    first = [
        {"speaker": "User", "content": "Plan a trip."},
        {"speaker": "Assistant", "content": "Start with Oslo."},
    ]
    second = [
        {"speaker": "User", "content": "What next?", "is_query": True},
        {"speaker": "Assistant", "content": "Bergen.", "memory_used": [plan | {"session_uuid": "a"}]},
    ]
    dialogues = {"dialogues": [session("a", first, [plan]), session("b", second)]}
    archive(data / "realmem.tar.gz", {"dataset/Kenta_Tanaka_dialogues_256k.json": dialogues})
    (moment,) = load_dataset("realmem", "dev").conversations[0].moments()
    assert (moment.question.text, moment.session, len(moment.turns)) == ("What next?", "1", 2)
    assert [turn.text for turn in moment.evidence] == ["Start with Oslo."]
    (data / "realmem.tar.gz").write_bytes((data / "realmem.tar.gz").read_bytes()[:60])
    with pytest.raises(InputError, match="is damaged"):
        load_dataset("realmem")
