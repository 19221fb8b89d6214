import json
import sqlite3
from contextlib import closing
from operator import itemgetter
from pathlib import Path

import pandas as pd
import pytest

from memlab import Memory
from memlab.cli import main
from memlab.errors import InputError
from memlab.io import transfer
from memlab.io.transfer import export, import_chats


def openai(path, *texts):
    path.write_text(json.dumps({"messages": [{"role": "user", "content": text} for text in texts]}))
    return path


def test_importing_again_or_a_later_export_adds_only_what_is_new(memory, tmp_path):
    texts = ["My password is hunter2!x9Q", "ok", "ok", "half \ud83d", " "]
    first = import_chats(memory, openai(tmp_path / "a.json", *texts))
    assert (first.added, first.present, first.skipped) == (4, 0, {"no text": 1})
    assert "skipped 1: no text" in str(first)
    assert import_chats(memory, tmp_path / "a.json").added == 0
    later = import_chats(memory, openai(tmp_path / "b.json", *texts, "ok", "I keep bees."))
    assert (later.added, later.present, len(memory)) == (2, 4, 6)
    assert memory.search("bees")[0].text == "I keep bees."
    assert len(memory.frame("episodes")) > 0


def test_two_files_with_the_same_ids_lose_nothing(memory):
    york, hull = (pd.DataFrame({"id": [1], "text": [text]}) for text in ("York", "Hull"))
    reports = [import_chats(memory, frame) for frame in (york, hull, hull, york)]
    assert [report.added for report in reports] == [1, 1, 0, 0]
    assert "ids that another message holds got a suffix: 1" in reports[1].notes
    assert memory.turn("1").text == "York"


def test_a_fault_late_in_a_file_adds_nothing(memory):
    frame = pd.DataFrame({"text": "Hi", "at": ["2024-05-01"] * 600 + ["soon"]})
    with pytest.raises(InputError, match="row 600: 'soon' is not a date"):
        import_chats(memory, frame)
    assert len(memory) == 0


@pytest.mark.parametrize("name", ["all.jsonl", "all.jsonl.gz", "all.parquet"])
def test_export_round_trips_every_tier(memory, tmp_path, name):
    memory.add("I live in York.", session="s1", at="2024-05-01T09:00:00+08:00", scope="ana")
    memory.add("I moved to Hull.", speaker="Ana", session="s2", at="2024-06-01", scope="ana")
    memory.end_session(None, scope="ana")
    memory.remember("我对花生过敏。", at="2024-06-02", scope="bo")
    export(memory, tmp_path / name)
    with Memory() as copy:
        assert import_chats(copy, tmp_path / name).added == 3
        assert import_chats(copy, tmp_path / name).present == 3
        assert list(copy.dump()) == list(memory.dump())
        for tier in ("turns", "episodes", "facts"):
            assert len(memory.frame(tier)) > 0
            pd.testing.assert_frame_equal(
                copy.frame(tier, now="2025-01-01"), memory.frame(tier, now="2025-01-01")
            )
        with pytest.raises(InputError, match="2 scopes"):
            import_chats(copy, tmp_path / name, scope="one")


@pytest.mark.parametrize("name", ["none.jsonl", "none.parquet"])
def test_an_empty_memory_round_trips(memory, tmp_path, name):
    assert export(memory, tmp_path / name) == 0
    assert import_chats(memory, tmp_path / name).added == 0


def test_a_forgotten_turn_stays_out_of_later_imports_unless_it_is_revived(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    texts = ["Hi", "Hello", "I keep bees."]
    with Memory("m.db") as memory:
        import_chats(memory, openai(Path("a.json"), *texts))
        export(memory, "before.jsonl")
        memory.forget([memory.search("bees")[0].id])
        later = import_chats(memory, openai(Path("b.json"), *texts, "Bye"))
        assert (later.added, later.present, later.forgotten) == (1, 2, 1)
        restored = import_chats(memory, "before.jsonl")
        assert (restored.added, restored.present, restored.forgotten) == (0, 2, 1)
    assert main(["import", "a.json", "--db", "m.db"]) == 0
    assert "1 forgotten" in capsys.readouterr().out
    assert main(["import", "a.json", "--db", "m.db", "--revive"]) == 0
    assert "1 added, 2 already present" in capsys.readouterr().out


@pytest.mark.parametrize("kept", [[], ["Hi"]])
@pytest.mark.parametrize("name", ["all.jsonl", "all.parquet"])
def test_an_export_carries_what_was_forgotten_but_not_its_text(memory, tmp_path, name, kept):
    chats = openai(tmp_path / "a.json", "I keep bees.", *kept)
    import_chats(memory, chats)
    memory.forget([memory.search("bees")[0].id])
    assert export(memory, tmp_path / name) == export(memory, tmp_path / name)
    assert b"bees" not in (tmp_path / name).read_bytes()
    with Memory() as copy:
        assert import_chats(copy, tmp_path / name, scope="default").added == len(kept)
        assert import_chats(copy, chats).forgotten == 1


def test_forgetting_a_row_number_keeps_out_only_the_row_that_had_it(memory):
    york, hull, bath = (pd.DataFrame({"id": [1], "text": [text]}) for text in ("York", "Hull", "Bath"))
    import_chats(memory, york)
    import_chats(memory, hull)
    memory.forget(["1"])
    assert import_chats(memory, hull).present == 1
    memory.forget(everything=True)
    assert [import_chats(memory, frame).added for frame in (york, hull, bath)] == [0, 0, 1]


def test_the_first_releases_export_opens_whole(memory):
    path = Path(__file__).parent / "fixtures" / "released-0.1.0" / "export.jsonl"
    records = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    report = import_chats(memory, path)
    assert (report.added, report.forgotten) == (18, 0)
    restored = list(memory.dump())
    for kind, names in [
        ("turn", "scope id text role speaker session at uses"),
        ("episode", "scope turn_ids"),
    ]:
        read = itemgetter(*names.split())
        before, after = ([read(one) for one in side if one["type"] == kind] for side in (records, restored))
        assert before == after


def chatgpt(path, text):
    message = {"author": {"role": "assistant"}, "content": {"parts": [text]}, "create_time": 1714554000}
    path.write_text(json.dumps([{"id": "c", "mapping": {"m": {"message": message}}}]))
    return path


def test_an_apps_message_is_not_doubled_where_it_was_stored_with_its_markup(memory, tmp_path):
    written = "It rains.\ue200cite\ue202turn0search1\ue201"
    memory.add(written, "assistant", session="c", at=1714554000, id="m")
    assert import_chats(memory, chatgpt(tmp_path / "a.json", written)).present == len(memory) == 1


def test_yesterday_counts_from_the_users_own_day(memory):
    frame = pd.DataFrame({"text": ["I saw the dentist yesterday."], "at": ["2025-06-11T02:00:00Z"]})
    import_chats(memory, frame, timezone="America/Los_Angeles")
    assert "9 June 2025" in memory.recall("When did I see the dentist?").text


def test_batches_are_cut_by_turns_and_by_size_and_lose_nothing(memory, monkeypatch):
    monkeypatch.setattr(transfer, "_BATCH_TURNS", 3)
    monkeypatch.setattr(transfer, "_BATCH_CHARACTERS", 20)
    texts = ["ok", "ok", "ok", "ok", "A longer turn than the others.", "ok"]
    assert import_chats(memory, pd.DataFrame({"text": texts})).added == 6
    assert memory.frame("turns")["text"].tolist() == texts


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine.jsonl", '{"role": "user", "content": "Hi"}'),
        ("mine.jsonl", '{"type": "bug", "scope": "ui"}'),
        ("mine.jsonl", '{"type": "turn", "scope": "default"}\nMy own notes'),
        ("mine.jsonl.gz", "Not even gzip"),
        ("mine.parquet", None),
    ],
)
def test_export_replaces_no_file_but_an_export(memory, tmp_path, name, content):
    path = tmp_path / name
    path.write_text(content) if content else pd.DataFrame({"type": ["turn"]}).to_parquet(path)
    before = path.read_bytes()
    memory.add("Hi")
    with pytest.raises(InputError, match="is not a memlab export"):
        export(memory, path)
    assert path.read_bytes() == before
    path.unlink()
    assert export(memory, path) == export(memory, path) == 1


def test_import_does_not_take_another_programs_file_for_its_database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("text\nHi\n")
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE recipes (name)")
    for name in ("a.csv", "other.db"):
        before = Path(name).read_bytes()
        assert main(["import", "a.csv", "--db", name]) == 2
        assert Path(name).read_bytes() == before


def test_commands_keep_a_files_own_settings(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("text;date\nHi;01/02/2024\n")
    assert (
        main(["import", "a.csv", "--db", "m.db", "--date-order", "dmy", "--set", "mask_secrets=false"]) == 0
    )
    assert main(["import", "a.csv", "--db", "m.db", "--date-order", "dmy"]) == 0
    assert "a.csv: 0 added, 1 already present" in capsys.readouterr().out
    assert not Memory.stored_config("m.db").mask_secrets
    assert main(["export", "out.jsonl", "--db", "m.db"]) == 0
    assert '"at": "2024-02-01T00:00:00+00:00"' in (tmp_path / "out.jsonl").read_text()
    assert main(["import", "a.csv", "--db", "m.db"]) == 2
    assert "--date-order" in capsys.readouterr().err
    assert main(["export", "m.db", "--db", "m.db"]) == 2
    assert main(["export", "out.jsonl", "--db", "typo.db"]) == 2
    assert main(["import", "typo.csv", "--db", "typo.db"]) == 2
    assert not (tmp_path / "typo.db").exists()
