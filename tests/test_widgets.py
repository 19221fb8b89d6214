import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import memlab
from memlab.errors import InputError
from memlab.eval.datasets.label_file import LabelFile
from memlab.eval.tuning import cache_signals
from memlab.notebook import HitMarker, WeightSliders
from memlab.retrieval.signals import SIGNALS

RELEASED = Path(__file__).parent / "fixtures" / "released-0.1.0" / "labels.jsonl"
TEXTS = {
    "cat": "My cat is called Miso <script>alert(1)</script>",
    "vet": "The vet is on Mill Lane.",
    "train": "The train was late.",
}
CAT = ("What is my cat called?", ("Miso",), ("cat",))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def marker(memory):
    for day, (id, text) in enumerate(TEXTS.items(), 1):
        memory.add(text, id=id, at=f"2024-05-0{day}")
    return HitMarker(memory, k=1)


@pytest.fixture(scope="module")
def cached():
    return cache_signals(memlab.load_dataset("bundled").sample(2), None)


def save(marker, question, answers=(), ticks=()):
    marker.question.value = question
    marker.answer.value = " | ".join(answers)
    for id in ticks:
        marker.ticks[id].value = True
    marker.save.click()


def labels(marker):
    return [(one.text, one.answers, one.evidence) for one in memlab.load_dataset(marker.path).questions]


def ticked(marker):
    return [id for id, tick in marker.ticks.items() if tick.value]


def test_sliders_rerank_explain_themselves_and_reset(cached):
    sliders = WeightSliders(cached, k=3)
    start = sliders.view.value
    assert sliders.sliders["dense"].tooltip.split() == SIGNALS["dense"].__doc__.split()
    for slider in sliders.sliders.values():
        slider.value = -1
    assert sliders.view.value != start
    assert sliders.config.weights["dense"] == -1
    sliders.buttons["Reset"].click()
    assert (sliders.view.value, sliders.config) == (start, cached.config)
    with pytest.raises(InputError, match="no signal 'dens'"):
        WeightSliders(cached, ["dens"])


def test_sliders_hold_any_tuned_config_and_save_it(cached):
    tuned = cached.config.replace(weights={"dense": 123.456, "keyword": -77.001}, budget=700)
    sliders = WeightSliders(cached)
    sliders.load(tuned)
    assert sliders.sliders["dense"].value == 123.456
    sliders.buttons["Save config"].click()
    sliders.sliders["tokens"].value = 0.25
    sliders.buttons["Save config"].click()
    reopened = WeightSliders(cached, ["dense"])
    reopened.buttons["Load config"].click()
    assert reopened.config == tuned.replace(weights={"tokens": 0.25})


@pytest.mark.parametrize("content", ["[project]\nname = 'mine'\n", "# Mine\nbudget = 300\n"])
def test_sliders_replace_no_file_of_the_users(cached, content):
    Path("sliders.toml").write_text(content)
    sliders = WeightSliders(cached)
    sliders.buttons["Save config"].click()
    assert "did not write" in sliders.status.value
    assert Path("sliders.toml").read_text() == content


def test_each_save_is_written_and_comes_back_after_a_restart(marker, memory):
    save(marker, *CAT)
    assert labels(marker) == [CAT]
    save(marker, "What is my shoe size?")
    save(marker, "Book the vet for me.", (), ["vet"])
    restarted = HitMarker(memory)
    save(restarted, "What was late?", ["the train", "train"], ["train"])
    assert labels(marker) == [
        CAT,
        ("What is my shoe size?", (), ()),
        ("Book the vet for me.", None, ("vet",)),
        ("What was late?", ("the train", "train"), ("train",)),
    ]
    assert [one.split for one in marker.dataset().questions] == ["dev", "test", "dev", "test"]
    # The first marker is still on the page, and must not write over what the second has saved.
    save(marker, "Who am I?")
    assert len(labels(marker)) == 5


def test_an_existing_label_is_shown_and_kept(marker, memory):
    save(marker, *CAT)
    reopened = HitMarker(memory, question="what is my  CAT called?")
    assert (reopened.answer.value, ticked(reopened)) == ("Miso", ["cat"])
    assert "&lt;script&gt;" in reopened._list.children[0].children[1].value
    reopened.save.click()
    assert labels(reopened) == [CAT]


def test_another_question_typed_over_a_label_does_not_replace_it(marker, memory):
    save(marker, *CAT)
    reopened = HitMarker(memory, question=CAT[0])
    reopened.question.value = "What is my dog called?"
    reopened.save.click()
    assert labels(reopened) == [CAT, ("What is my dog called?", (), ())]


def test_ticks_outlast_an_edit_and_a_search_with_other_words(marker):
    marker.question.value = "What is my cat caled?"
    marker.ticks["cat"].value = True
    marker.words.value = "vet on Mill Lane"
    marker.ticks["vet"].value = True
    save(marker, CAT[0], ["Miso"])
    assert labels(marker) == [(CAT[0], ("Miso",), ("cat", "vet"))]


def test_drafts_are_accepted_fixed_or_deleted_in_turn(marker, memory):
    drafts = [{"id": id, "text": f"About {id}?", "evidence": [id], "drafted_by": "a model"} for id in TEXTS]
    LabelFile("mine.jsonl", list(map(memory.turn, TEXTS))).update(drafts)
    review = HitMarker(memory, "mine.jsonl")
    assert [entry for entry, _ in review.labels.options[1:]] == [f"[draft] About {id}?" for id in TEXTS]
    assert (review.save.description, ticked(review)) == ("Accept", ["cat"])
    review.save.click()
    review.question.value = "Where do I take my pet?"
    review.save.click()
    review.delete.click()
    assert labels(review) == [("About cat?", None, ("cat",)), ("Where do I take my pet?", None, ("vet",))]
    assert [(one.split, one.drafted_by) for one in review.dataset().questions] == [
        ("dev", None),
        ("test", None),
    ]
    review.labels.value = "cat"
    review.delete.click()
    assert len(labels(review)) == 1


def test_stale_labels_are_kept_apart_and_block_nothing(marker, memory):
    save(marker, *CAT)
    memory.forget(["cat"])
    save(marker, "What was late?", ["the train"], ["train"])
    assert [one.text for one in marker.dataset().questions] == ["What was late?"]
    assert len(labels(marker)) == 1
    assert "<script>" not in marker.path.read_text()
    assert f"[stale] {CAT[0]}" in dict(marker.labels.options)
    with memlab.Memory() as restored:
        restored.add_many({"id": id, "text": text} for id, text in TEXTS.items())
        assert len(HitMarker(restored).dataset().questions) == 2


def test_a_table_or_a_hand_written_file_is_copied_from_and_never_written_to(marker, memory):
    Path("labels.jsonl").write_text("my own notes")
    turns = [{"id": id, "text": text} for id, text in TEXTS.items()]
    written = json.dumps(
        {"turns": turns, "questions": [{"text": CAT[0], "answers": "Miso", "evidence": "cat"}]}
    )
    Path("mine.jsonl").write_text(written)
    table = memlab.label(memory, pd.DataFrame([{"question": "Who am I?", "answer": ""}]))
    HitMarker(memory, "mine.jsonl")
    opened = HitMarker(memory, table, question="Who am I?")
    assert (opened.path.name, len(labels(opened))) == ("labels-2.jsonl", 2)
    opened.delete.click()
    assert labels(HitMarker(memory, table)) == [CAT]
    assert (Path("labels.jsonl").read_text(), Path("mine.jsonl").read_text()) == ("my own notes", written)


def test_the_labels_file_of_the_first_release_opens_whole(memory):
    released = memlab.load_dataset(RELEASED)
    memory.add_many(released.conversations[0].turns)
    marker = HitMarker(memory, shutil.copy(RELEASED, "mine.jsonl"))
    assert marker.dataset().checksum == released.checksum
    save(marker, "What colour is my bike?", ["green"], ["f"])
    assert marker.path.name == "mine.jsonl"
    assert memlab.load_dataset("mine.jsonl").questions[:-1] == released.questions
    assert len(labels(marker)) == 5
