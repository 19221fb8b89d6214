from itertools import combinations

import pandas as pd
import pytest
from matplotlib.figure import Figure

import memlab
from memlab.cli import main
from memlab.errors import InputError
from memlab.eval.datasets import Conversation, Dataset, Question
from memlab.eval.plots.tuning import plot_pareto
from memlab.eval.tuning.index_sweep import index_advice, pareto_front, sweep_index
from memlab.eval.tuning.padding import distractors


@pytest.fixture(scope="module")
def sweep():
    return sweep_index("bundled", ["flat", "ivf-pq"], nprobe=[64, 1], padding=600, sample=8)


def test_sweep_names_the_index_that_ran_and_measures_it_against_exact_search(sweep):
    assert list(sweep["used"]) == ["flat", "ivf", "ivf", "ivf"]
    assert list(sweep["nprobe"][1:]) == [1, memlab.Config().nprobe, 64]
    flat, narrow, _, every_list = (row for _, row in sweep.iterrows())
    assert narrow["exact_recall"] < every_list["exact_recall"] == flat["exact_recall"] == 1
    assert every_list["evidence_recall"] == flat["evidence_recall"] > 0
    assert flat["passages"] > 600
    assert flat["index_mib"] == pytest.approx(flat["passages"] * 384 * 4 / 2**20, rel=0.01)


def test_the_sweep_widens_until_it_reaches_the_recall_asked_for():
    table = sweep_index(
        "bundled", "ivf", nprobe=[], recall=0.97, size=700, sample=8, config=memlab.Config(nprobe=1)
    )
    assert list(table["nprobe"]) == [2**step for step in range(len(table))]
    assert table["exact_recall"].iloc[-2] < 0.97 <= table["exact_recall"].iloc[-1]
    assert f'index = "ivf" with nprobe = {table["nprobe"].iloc[-1]}:' in index_advice(table)


@pytest.mark.parametrize("other", [(), ("Hello. Nice day.",)])
def test_a_tiny_data_set_is_told_that_flat_search_is_enough(other):
    turns = tuple(memlab.Turn(str(n), text) for n, text in enumerate(("I live in York.", *other)))
    tiny = Conversation("c", "dev", turns, (Question("q", "Where do I live?", ("York",), ("0",)),))
    table = sweep_index(Dataset("tiny", "", (tiny,)), ["flat", "ivf", "hnsw"])
    assert table["used"][:3].tolist() == ["flat", "flat", "hnsw"] and (table["recall@10"] >= 0).all()
    assert "flat search is enough" in index_advice(table.assign(index_p50_ms=0.1))


def timings(flat_ms):
    rows = [
        ("flat", None, None, 1, flat_ms),
        ("ivf", 8, None, 0.9, 0.1),
        ("ivf", 32, None, 0.96, 0.4),
        *(("hnsw", None, width, 0.97, 0.3 + width / 1e5) for width in (16, 32, 64, 128, 256, 512)),
    ]
    table = pd.DataFrame(rows, columns=["used", "nprobe", "ef_search", "exact_recall", "index_p50_ms"])
    table = table.astype({"nprobe": "Int64", "ef_search": "Int64"})
    return table.assign(index=table["used"], passages=50_000, own_passages=2000)


def test_advice_names_the_fastest_setting_that_reaches_the_recall():
    assert index_advice(timings(5), 0.9).startswith('At 50,000 passages use index = "ivf" with nprobe = 8:')
    advice = index_advice(timings(5))
    assert advice.index('"hnsw" with ef_search = 16') < advice.index('"ivf" with nprobe = 32')
    assert advice.endswith("2,000 passages, flat search is enough.")
    assert index_advice(timings(5), 0.99).startswith("At 50,000 passages use flat search")
    assert index_advice(timings(1.2)).startswith("At 50,000 passages flat search is enough")


def test_widths_of_points_that_coincide_do_not_overprint():
    ax = plot_pareto(timings(5), ax=Figure(layout="constrained").subplots())
    ax.figure.draw_without_rendering()
    boxes = [note.get_window_extent() for note in ax.texts if note.get_text()]
    assert len(boxes) == 8 and not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_plot_says_which_index_ran(sweep):
    ax = Figure().subplots()
    assert plot_pareto(sweep, ax=ax) is ax
    assert ax.get_legend_handles_labels()[1] == [
        "flat",
        "ivf-pq (ran as ivf)",
        "target, 0.95",
        "Pareto front",
    ]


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
    texts = {turn.text for turn in distractors(target, [], 200)}
    assert len(texts) == 200 and not any("York" in text for text in texts)


def test_command_writes_the_table_and_ends_with_advice(tmp_path, capsys):
    arguments = ["--indexes", "hnsw", "--ef-search", "8", "--padding", "10", "--sample", "2"]
    assert main(["tune", "sweep", *arguments, "--out", str(tmp_path / "sweep.csv")]) == 0
    assert pd.read_csv(tmp_path / "sweep.csv")[["used", "ef_search"]].to_numpy().tolist()[0] == ["hnsw", 8]
    assert 'use index = "hnsw" with ef_search' in capsys.readouterr().out.splitlines()[-1]


def test_unknown_index_is_named():
    with pytest.raises(InputError, match="not 'lsh'"):
        sweep_index(indexes="lsh")
