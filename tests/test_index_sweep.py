import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import memlab
from memlab.cli import main
from memlab.errors import InputError
from memlab.eval.datasets import Conversation, Question
from memlab.eval.index_sweep import pareto_front, sweep_index
from memlab.eval.padding import distractors
from memlab.eval.plots.tuning import plot_pareto


@pytest.fixture(scope="module")
def sweep():
    return sweep_index("bundled", ["flat", "ivf-pq"], nprobe=[64, 1], padding=600, sample=8)


def test_sweep_names_the_index_that_ran_and_measures_it_against_exact_search(sweep):
    assert list(sweep["used"]) == ["flat", "ivf", "ivf"]
    assert list(sweep["nprobe"][1:]) == [1, 64]
    flat, narrow, every_list = (row for _, row in sweep.iterrows())
    assert narrow["exact_recall"] < every_list["exact_recall"] == flat["exact_recall"] == 1
    assert every_list["evidence_recall"] == flat["evidence_recall"] > 0
    assert flat["passages"] > 600
    assert flat["index_mib"] == pytest.approx(flat["passages"] * 384 * 4 / 2**20, rel=0.01)


def test_timed_searches_do_not_repeat_the_exact_scan(monkeypatch):
    scans, partition = [], np.partition
    monkeypatch.setattr(np, "partition", lambda *arguments: scans.append(1) or partition(*arguments))
    table = sweep_index("bundled", ["flat", "hnsw"], ef_search=[16], padding=50, sample=3)
    assert len(scans) == table["questions"][0] == 3


def test_plot_says_which_index_ran(sweep):
    ax = Figure().subplots()
    assert plot_pareto(sweep, ax=ax) is ax
    assert ax.get_legend_handles_labels()[1] == ["flat", "ivf-pq (ran as ivf)", "Pareto front"]


def test_pareto_front_drops_what_is_beaten():
    table = pd.DataFrame({"ms": [1, 2, 2, 3, 1, 0], "recall": [0.5, 0.9, 0.8, 0.9, 0.5, None]})
    assert list(pareto_front(table, "ms", "recall")) == [True, True, False, False, True, False]


def test_padding_takes_real_turns_first_and_never_repeats_a_text():
    target, *others = memlab.load_dataset("bundled").conversations[:3]
    real = {turn.text for one in others for turn in one.turns}
    padding = distractors(target, others, 1000)
    texts = [turn.text for turn in padding]
    assert len(set(texts)) == len({turn.id for turn in padding}) == 1000
    assert set(texts[:100]) <= real and not set(texts) & {turn.text for turn in target.turns}
    assert distractors(target, others, 500) == padding[:500]


def test_lone_conversation_is_padded_without_its_evidence():
    turns = (memlab.Turn("a", "I live in York."), memlab.Turn("b", "Hello. Nice day. Goodbye."))
    target = Conversation("c", "dev", turns, (Question("q", "Where?", ("York",), ("a",)),))
    assert not any("York" in turn.text for turn in distractors(target, [], 9))
    with pytest.raises(InputError, match="only 9 distractors"):
        distractors(target, [], 10)


def test_command_writes_the_table(tmp_path):
    arguments = ["--indexes", "hnsw", "--ef-search", "8", "--padding", "10", "--sample", "2"]
    assert main(["tune", "sweep", *arguments, "--out", str(tmp_path / "sweep.csv")]) == 0
    assert pd.read_csv(tmp_path / "sweep.csv")[["used", "ef_search"]].to_numpy().tolist() == [["hnsw", 8]]


def test_unknown_index_is_named():
    with pytest.raises(InputError, match="not 'lsh'"):
        sweep_index(indexes="lsh")
