import pytest

import memlab
from memlab.errors import InputError
from memlab.eval.tuning import cache_signals
from memlab.notebook import HitMarker, WeightSliders


@pytest.fixture
def marker(memory):
    memory.add("My cat is called Miso <script>alert(1)</script>", id="cat", at="2024-05-01")
    memory.add("The vet is on Mill Lane.", id="vet", at="2024-05-02")
    memory.add("The train was late.", id="train", at="2024-05-03")
    return HitMarker(memory, k=1)


def save(marker, question, answer="", ticks=()):
    marker.question.value, marker.answer.value = question, answer
    for id in ticks:
        marker.ticks[id].value = True
    marker.save.click()


def labels(marker):
    return [(one.text, one.answers, one.evidence) for one in marker.dataset().questions]


def test_sliders_rerank_give_a_config_and_reset():
    cached = cache_signals(memlab.load_dataset("bundled").sample(2), None)
    sliders = WeightSliders(cached, k=3)
    start = sliders.view.value
    for slider in sliders.sliders.values():
        slider.value = -1
    best, usual = (cached.ranking(sliders.question.value, one)["id"][1] for one in (sliders.weights, None))
    assert best != usual
    assert sliders.view.value.split("<small><i>")[1].startswith(f"{best} ")
    assert sliders.config.weights["dense"] == -1
    sliders.reset()
    assert (sliders.view.value, sliders.config) == (start, cached.config)
    with pytest.raises(InputError, match="no signal 'dens'"):
        WeightSliders(cached, ["dens"])


def test_marks_become_a_data_set_that_can_be_scored_and_resumed(marker, memory, tmp_path):
    save(marker, "What is my cat called?", "Miso | the cat Miso", ["cat"])
    save(marker, "What is my shoe size?")
    assert labels(marker) == [
        ("What is my cat called?", ("Miso", "the cat Miso"), ("cat",)),
        ("What is my shoe size?", (), ()),
    ]
    assert memlab.compare(marker.dataset(), ["tiered"]).summary["recall@10"].tolist() == [1]
    resumed = HitMarker(memory, marker.dataset().save(tmp_path / "mine.jsonl"))
    assert resumed.dataset().questions == marker.dataset().questions
    save(resumed, "what is my  cat called?", "Miso", ["cat"])
    save(resumed, "What was late?", "the train", ["train"])
    assert [answers for _, answers, _ in labels(resumed)] == [(), ("Miso",), ("the train",)]


def test_ticks_outlast_a_search_with_other_words(marker):
    marker.question.value = "What is my cat called?"
    marker.ticks["cat"].value = True
    marker.words.value = "vet on Mill Lane"
    save(marker, marker.question.value, "Miso", ["vet"])
    assert labels(marker)[0][2] == ("cat", "vet")


def test_ticks_without_an_answer_are_not_saved_as_unanswerable(marker):
    save(marker, "What is my cat called?", "", ["cat"])
    assert "Type the answer" in marker.status.value
    assert "&lt;script&gt;" in marker.snapshot()
    with pytest.raises(InputError, match="no question"):
        marker.dataset()
