"""`memlab search` and `memlab chat`."""

import io
import json

import pytest
from harness_fakes import FACTS, WordReader

import memlab
from memlab.cli import main

SAID, QUESTION, ANSWER = FACTS[0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def stored():
    with memlab.Memory("chat.db") as memory:
        for number, (text, _, _) in enumerate(FACTS):
            memory.add(text, id=f"t{number}", session=f"s{number}", at="2024-05-01")


@pytest.fixture
def chat(monkeypatch, capsys):
    def run(typed, *options, reader=None):
        monkeypatch.setattr("memlab.models.readers.load_reader", lambda spec: reader or WordReader())
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        assert main(["chat", "--db", "chat.db", *options]) == 0
        return capsys.readouterr()

    return run


def test_search_prints_a_line_for_each_hit_with_the_best_first(stored, capsys):
    assert main(["search", QUESTION, "--db", "chat.db", "-k", "2"]) == 0
    first, _ = capsys.readouterr().out.splitlines()
    assert first.endswith(f"2024-05-01  t0  user: {SAID}")


def test_search_as_json_gives_what_the_library_gives(stored, capsys):
    assert main(["search", QUESTION, "--db", "chat.db", "--json", "--now", "2024-06-01"]) == 0
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    with memlab.Memory("chat.db") as memory:
        hits = memory.search(QUESTION, now="2024-06-01")
    assert [(hit["id"], hit["signals"]) for hit in printed] == [(hit.id, hit.signals) for hit in hits]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--db", "typo.db"], "typo.db: no such memory"),
        (["--db", "chat.db", "--scope", "ana"], "no scope 'ana'; it has: default"),
        (["--db", "chat.db", "--set", "nprob=3"], "did you mean 'nprobe'"),
        (["--db", "chat.db", "--now", "soon"], "not 'soon'"),
    ],
)
def test_a_mistake_in_search_gets_one_line(stored, folder, capsys, options, named):
    assert main(["search", QUESTION, *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line and not (folder / "typo.db").exists()


def test_stored_text_cannot_steer_the_terminal(chat, capsys):
    chat(f"{SAID} \x1b[2J\n")
    assert main(["search", QUESTION, "--db", "chat.db"]) == 0
    for shown in (capsys.readouterr().out, chat(f"{QUESTION}\n").out):
        assert ANSWER in shown and "\x1b" not in shown


def test_chat_remembers_across_runs_and_shows_what_it_recalled(chat):
    chat(f"{SAID}\n\n/quit\nnever read\n")
    shown = chat(f"{QUESTION}\n").out
    assert f"user: {SAID}" in shown and f"model> {ANSWER}" in shown
    with memlab.Memory("chat.db") as memory:
        assert memory.frame("turns")["role"].tolist() == ["user", "assistant"] * 2
        assert len(memory.frame("episodes")) == 2


def test_chat_can_be_quiet_and_keeps_to_its_scope(stored, chat):
    shown = chat(f"{QUESTION}\n", "--quiet").out
    assert f"model> {ANSWER}" in shown and SAID not in shown
    assert ANSWER not in chat(f"{QUESTION}\n", "--scope", "ana").out


def test_a_failed_reply_loses_no_turn_and_the_chat_goes_on(chat):
    shown = chat(f"{SAID}\n{SAID} Really.\n", reader=WordReader(fails_on="greyhound"))
    assert shown.err.count("the server is busy") == 2
    with memlab.Memory("chat.db") as memory:
        assert memory.frame("turns")["text"].tolist() == [SAID, f"{SAID} Really."]


def test_a_missing_embedder_folder_is_named_as_such(folder, capsys):
    (folder / "chat.csv").write_text(f"role,text\nuser,{SAID}\n")
    assert main(["import", "chat.csv", "--db", "chat.db", "--set", "embedder=./typo"]) == 2
    assert "./typo: no such folder" in capsys.readouterr().err
