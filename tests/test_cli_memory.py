"""The `memlab` command itself, and `search`, `chat` and `lab`."""

import io
import json
import os
import subprocess
import sys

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


@pytest.mark.parametrize(("options", "shown"), [([], "我喜欢喝茶?"), (["--json"], r"\u8336\ud83c\udf75")])
def test_a_console_that_lacks_a_character_still_gets_the_hit(monkeypatch, options, shown):
    with memlab.Memory("chat.db") as memory:
        memory.add("我喜欢喝茶🍵")
    monkeypatch.setattr("sys.stdout", console := io.TextIOWrapper(io.BytesIO(), "gbk"))
    assert main(["search", "喝茶", "--db", "chat.db", *options]) == 0
    console.seek(0)
    assert shown in console.read()


def test_search_loads_no_other_command_and_ends_quietly_when_its_reader_has_gone(stored):
    script = "import sys, memlab.cli; memlab.cli.main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-u", "-c", script, "search", QUESTION, "--db", "chat.db"]
    (loaded,) = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True).stderr.splitlines()
    os.close(writing)
    assert "memlab.memory" in loaded.split()
    assert not {"memlab.cli.compare", "memlab.eval", "memlab.io", "pandas"} & set(loaded.split())


def test_help_lists_every_command_and_a_misspelt_option_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines() if line[:5].count(" ") == 4]
    assert sorted(listed) == sorted(memlab.cli._MODULES)
    with pytest.raises(SystemExit, match="2"):
        main(["search", QUESTION, "--db", "chat.db", "--scop3=ana"])


def test_lab_passes_other_options_to_jupyter_and_keeps_an_edited_notebook(monkeypatch, folder):
    started = []
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", started.append)
    assert main(["lab", "mine"]) == 0
    edited = min((folder / "mine").glob("*.ipynb"))
    edited.write_text("{}")
    assert main(["lab", "mine", "--allow-root", "--port", "8899", "--ip=127.0.0.1"]) == 0
    assert started[1][1:] == ["--port=8899", "--allow-root", "--ip=127.0.0.1"]
    assert edited.read_text() == "{}"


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


def test_chat_shows_and_forgets_what_it_knows(stored, chat):
    kept = chat("/remember I am allergic to peanuts.\n").out.partition("Remembered as ")[2].split(".\n")[0]
    shown = chat("/facts\n/search greyhound\n").out
    assert f"{kept}  I am allergic to peanuts." in shown and f"t0  user: {SAID}" in shown
    shown = chat("/forget t0\n/forget t0\n/search greyhound\n/typo\n").out
    assert "Turns erased: 1." in shown and "Nothing has that id" in shown and "/quit" in shown
    assert ANSWER not in shown
    with memlab.Memory("chat.db") as memory:
        assert len(memory) == len(FACTS)  # One was added, one erased, and no command was stored.


def test_a_failed_reply_loses_no_turn_and_the_chat_goes_on(chat):
    shown = chat(f"{SAID}\n{SAID} Really.\n", reader=WordReader(fails_on="greyhound"))
    assert shown.err.count("the server is busy") == 2
    with memlab.Memory("chat.db") as memory:
        assert memory.frame("turns")["text"].tolist() == [SAID, f"{SAID} Really."]


def test_a_missing_embedder_folder_is_named_as_such(folder, capsys):
    (folder / "chat.csv").write_text(f"role,text\nuser,{SAID}\n")
    assert main(["import", "chat.csv", "--db", "chat.db", "--set", "embedder=./typo"]) == 2
    assert "./typo: no such folder" in capsys.readouterr().err
