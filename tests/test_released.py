"""What users stored with 0.1.0 opens whole. memory-shows.json is what 0.1.0 itself showed of memory.db."""

import json
import os
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from memory_fakes import facts

from memlab import Config, Memory, import_chats
from memlab.config import read_toml
from memlab.errors import StorageError
from memlab.storage import database
from memlab.storage.migrations import MIGRATIONS

RELEASED = Path(__file__).parent / "fixtures" / "released-0.1.0"
SHOWN = json.loads((RELEASED / "memory-shows.json").read_text(encoding="utf-8"))
NOW = SHOWN["now"]


@pytest.fixture
def path(tmp_path):
    return shutil.copyfile(RELEASED / "memory.db", tmp_path / "memory.db")


@pytest.fixture(params=["database", "read-only database", "export"])
def memory(request, path, monkeypatch):
    if request.param == "read-only database":
        path.chmod(0o400)
        monkeypatch.setattr(os, "access", lambda *_, **__: False)  # Root may write to any file.
    if request.param == "export":
        opened = Memory(config=Config().replace(SHOWN["config"]))
        import_chats(opened, RELEASED / "export.jsonl", progress=False)
    else:
        opened = Memory(path, None)
    with opened:
        yield opened
    if request.param == "read-only database":
        assert path.read_bytes() == (RELEASED / "memory.db").read_bytes()


def as_far_as(old, new):
    """`new` without the fields that were added since `old`."""
    if isinstance(old, dict):
        return {name: as_far_as(value, new[name]) for name, value in old.items()}
    if isinstance(old, list):
        return [as_far_as(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("name", SHOWN["frames"])
def test_every_row_of_every_tier_is_there(memory, name):
    def in_order(rows):
        return sorted(
            rows, key=lambda row: (row["scope"], row.get("id") or row.get("name") or row["started"])
        )

    table = memory.frame(name, now=NOW).to_json(orient="records", date_format="iso", date_unit="us")
    old = in_order(SHOWN["frames"][name])
    if name == "entities" and not memory.path:  # An export holds none, so they are found anew.
        assert {"Barco", "Marta", "上海"} < {row["name"].title() for row in json.loads(table)}
        return
    assert as_far_as(old, in_order(json.loads(table))) == old


def test_the_dump_the_config_and_the_best_hits_are_the_same(memory):
    assert as_far_as(SHOWN["dump"], list(memory.dump())) == SHOWN["dump"]
    assert memory.scopes() == SHOWN["scopes"]
    assert SHOWN["config"].items() <= memory.config.knobs().items()
    for question, id in SHOWN["best_hits"].items():
        assert memory.search(question, now=NOW, scope="default" if question.isascii() else "小林")[0].id == id


def test_a_stored_allergy_is_in_the_profile(memory):
    for scope, allergy in (("default", "I am allergic to amoxicillin"), ("小林", "我对花生过敏。")):
        profile = memory.recall("What is 17 times 23?", now=NOW, scope=scope).text.split("\n\n")[1]
        assert profile.startswith("Always keep in mind:") and allergy in profile


def test_what_a_file_did_not_choose_follows_todays_defaults(path):
    assert Memory.stored_config(path) == Config().replace(SHOWN["config"])


def test_new_turns_and_edits_meet_the_old_facts(path):
    with Memory(path, None) as memory:
        memory.add("I moved to Lyon.", speaker="Ana", at="2025-01-01")
        memory.add("I now work at Feedzai.", speaker="Ana", at="2025-01-01")
        memory.add("我现在对花生不过敏了。", at="2025-01-01", scope="小林")
        memory.add("我搬到成都了。", at="2025-01-01", scope="小林")
        replaced = {"I moved to Porto last week.", "I work at Barco.", "我对花生过敏。", "我上周搬到了上海。"}
        assert replaced < set(facts(memory, "superseded"))
        assert memory.forget(ids=["a2959c764e387354"]) == 1 and "I love jazz." not in facts(memory)
        assert import_chats(memory, RELEASED / "export.jsonl", progress=False).added == 0


def test_the_migration_applies_wholly_or_not_at_all(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", (*MIGRATIONS, lambda connection: connection.execute("not SQL")))
        with pytest.raises(StorageError):
            Memory(path)
    assert path.read_bytes() == (RELEASED / "memory.db").read_bytes()
    Memory(path).close()
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)


def test_a_saved_config_keeps_its_values():
    saved = tomllib.loads((RELEASED / "config.toml").read_text(encoding="utf-8"))
    config = Config.load(RELEASED / "config.toml")
    kept = {name: value for name, value in saved.items() if name in config.knobs() and name != "fact_kinds"}
    assert len(kept) > 60 and kept == {name: tomllib.loads(config.to_toml())[name] for name in kept}
    assert config.fact_kinds == Config().fact_kinds and config.weights["dense"] == saved["weights"]["dense"]


@pytest.mark.parametrize("design", ["funnel", "hybrid", "distill", "anchor", "typed"])
def test_a_file_made_with_a_design_still_has_that_design(design):
    stored = read_toml(RELEASED.with_name("designs-0.1.0.toml"))[design]
    unused = {"max_facts": 0} if design == "anchor" else {}  # It has no L3.
    assert Config().replace(stored | unused).knobs() == Config.load(design).knobs()


def test_an_old_figure_is_shown_with_its_new_value(path):
    with Memory(path, None) as memory:
        memory.add("The port is now 9090.", speaker="Ana", at="2025-01-01")
        text = memory.recall("What is the port?", now=NOW, budget=300).text
    assert text.index("8081") < text.index("9090")
