import dataclasses
import pickle
import shutil

import numpy as np
import pytest
from memory_fakes import WORDS, parcels

from memlab import Config, Memory, limits
from memlab.config import PRESET_FOLDER, PRESETS, STARTING_KNOBS, parse_setting
from memlab.errors import InputError
from memlab.retrieval.signals import SIGNALS


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_toml_and_pickle_and_drives_a_memory(tmp_path, name):
    config = Config.load(name)
    config.save(tmp_path / "c.toml")
    assert Config.load(tmp_path / "c.toml") == pickle.loads(pickle.dumps(config)) == config
    with Memory(tmp_path / "m.db", config, embedder=WORDS) as memory:
        memory.add_many([*parcels(3), {"text": "I love fencing.", "at": 1_700_000_000}])
        memory.end_session(None)
        assert name == "bare" or "fencing" in memory.search("fencing", now=1_700_000_100)[0].text
        assert Memory.stored_config(tmp_path / "m.db") == memory.config


def test_every_knob_has_a_stage_and_a_description_and_every_weight_a_signal():
    assert all(knob.metadata["doc"] and knob.metadata["stage"] for knob in dataclasses.fields(Config))
    assert set(Config().weights) == set(SIGNALS)
    assert set(STARTING_KNOBS) < {knob.name for knob in dataclasses.fields(Config)}


def test_replace_changes_only_what_it_names():
    before, after = Config().knobs(), Config().replace({"weights.dense": 9}, nprobe=np.int64(3)).knobs()
    assert dict(after.items() - before.items()) == {"weights.dense": 9.0, "nprobe": 3}


def test_a_config_cannot_be_changed_in_place():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Config().budget = 1
    with pytest.raises(TypeError):
        Config().weights["dense"] = 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nprob": 8}, "did you mean 'nprobe'"),
        ({"weights.dens": 1}, "did you mean 'weights.dense'"),
        ({"budget.x": 1}, "unknown knob 'budget.x'"),
        ({"nprobe": 0}, "nprobe must be a whole number from 1"),
        ({"nprobe": 1.5}, "nprobe must be a whole number"),
        ({"nprobe": True}, "nprobe must be a whole number"),
        ({"nprobe": 10**400}, "nprobe must be a whole number"),
        ({"gate": "no"}, "gate must be true or false"),
        ({"index": "annoy"}, "index must be one of auto"),
        ({"tiers": ["l4"]}, "tiers must be a list of l1"),
        ({"weights.dense": float("nan")}, "table of numbers"),
    ],
)
def test_a_bad_knob_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        Config().replace(changes)


def test_a_file_saved_on_windows_starts_from_its_preset(tmp_path):
    (tmp_path / "c.toml").write_bytes(
        b'\xef\xbb\xbfpreset = "accurate"\r\nbudget = 7\r\n[weights]\r\ndense = 2\r\n'
    )
    assert Config.load(tmp_path / "c.toml") == Config.load("accurate").replace({"weights.dense": 2}, budget=7)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"budget = 1\nnprobe = = 2", "line 2"),
        (b"budgt = 1", "did you mean 'budget'"),
        (b'preset = "acurate"', "did you mean 'accurate'"),
        ("budget = 1".encode("utf-16"), "UTF-8"),
        (b"#" * (limits.CONFIG_BYTES + 1), "larger than the limit"),
        (b"tags = " + b"[" * 5000, "recursion"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "c.toml").write_bytes(content)
    with pytest.raises(InputError, match=rf"c\.toml: .*{message}"):
        Config.load(tmp_path / "c.toml")


@pytest.mark.parametrize(
    ("setting", "value"),
    [("nprobe = 8", 8), ("gate=False", False), ("index=ivf-pq", "ivf-pq"), ("tiers=l1,l2", ("l1", "l2"))],
)
def test_a_setting_is_read_as_typed(setting, value):
    name, parsed = parse_setting(setting)
    assert Config().replace({name: parsed}).knobs()[name] == value


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "default"])
def test_an_exact_copy_of_a_presets_file_equals_the_preset(tmp_path, name):
    assert Config.load(shutil.copy(PRESET_FOLDER / f"{name}.toml", tmp_path / "mine.toml")) == Config.load(
        name
    )


def test_retired_knobs_are_accepted_and_keep_their_meaning():
    retired = {"score_margin": 3, "gate_weights.bias": 1, "weights.brevity": 1, "weights": {"lead": 1}}
    assert Config().replace(retired) == Config()
    assert Config().replace({"weights.novelty": 7}).weights["new_topic"] == 7
    assert Config().replace(facts_only=True).tiers == ("l1", "l3")
