import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import memlab
from memlab import Config, Memory
from memlab.cli import main
from memlab.errors import InputError
from memlab.eval.ablation import ablate
from memlab.eval.datasets import Conversation, Dataset, Question
from memlab.eval.metrics import RANKING_METRICS, ranking_metrics
from memlab.eval.plots.tuning import plot_landscape
from memlab.eval.tuning import Tuned, UnprovenGainWarning, cache_signals, tune
from memlab.eval.tuning.objectives import Gain, Objective, metric_from_ranks
from memlab.eval.tuning.search import folds
from memlab.eval.tuning.space import grid, parse_space, sample
from memlab.models.readers import Reply

pytestmark = pytest.mark.filterwarnings("ignore::memlab.eval.tuning.UnprovenGainWarning")

UNWEIGHTED = Config().replace(weights=dict.fromkeys(Config().weights, 0), gate=False)
KEYWORD = UNWEIGHTED.replace({"weights.keyword": 1})
BACKWARDS = UNWEIGHTED.replace({"weights.dense": -1})


@pytest.fixture(scope="module")
def data():
    """Two dev conversations and a test one."""
    bundled = memlab.load_dataset("bundled")
    english = [one for one in bundled.conversations if one.language == "en"]
    dev, test = ([one for one in english if one.split == split] for split in ("dev", "test"))
    return replace(bundled, conversations=(*dev[:2], test[0]))


@pytest.fixture(scope="module")
def cached(data):
    return cache_signals(data)


def planted(dev_mark, test_mark):
    """Turns that only a mark tells apart. The marked one is the evidence where its split's flag is true."""

    def conversation(number, split, marked):
        turns = tuple(memlab.Turn(f"t{n}", f"Entry {n}{'!' * (n == 3)}", session=f"s{n}") for n in range(8))
        evidence = ("t3" if marked else "t7",)
        questions = tuple(Question(f"{split}{number}-{n}", "Which one?", ("x",), evidence) for n in range(3))
        return Conversation(f"{split}{number}", split, turns, questions)

    splits = {"dev": dev_mark, "test": test_mark}
    return Dataset(
        "planted",
        "",
        tuple(conversation(n, s, mark) for s, mark in splits.items() if mark is not None for n in range(2)),
    )


def marked(c):
    return np.array([c.text(column).endswith("!") for column in range(len(c))])


def tune_mark(dataset, method="grid", **options):
    space, signals = {"weights.custom_mark": [0, 5]}, {"custom_mark": marked}
    return tune(dataset, "mrr", method, space=space, signals=signals, config=UNWEIGHTED, **options)


@given(st.lists(st.sets(st.integers(1, 45), min_size=1, max_size=12), min_size=1, max_size=4))
def test_metrics_from_ranks_are_those_of_the_harness(questions):
    found = [(number, rank) for number, ranks in enumerate(questions) for rank in ranks if rank <= 40]
    owner, ranks = np.array(found, int).reshape(-1, 2).T
    for metric in RANKING_METRICS:
        expected = [ranking_metrics(range(1, 41), evidence)[metric] for evidence in questions]
        got = metric_from_ranks(metric, owner, ranks, np.array([len(one) for one in questions]))
        assert got == pytest.approx(expected)


def test_cached_signals_rank_as_the_memory_does(data, cached):
    weights, conversation = {"dense": 7.0, "weights.keyword": 0.1}, data.conversations[0]
    with Memory(config=Config().replace({"weights.dense": 7.0, "weights.keyword": 0.1})) as memory:
        memory.add_many(conversation.turns)
        memory.end_session(None)
        for position, question in enumerate(conversation.questions):
            hits = memory.search(question.text, 5, conversation.now(question))
            ranking = cached.ranking(question.id, weights, k=5)
            assert list(ranking["id"]) == [hit.id for hit in hits]
            assert list(ranking.loc[:, "text":].sum(axis=1, numeric_only=True)) == pytest.approx(
                [hit.score for hit in hits]
            )
            expected = ranking_metrics(ranking["id"], question.evidence)["recall@5"]
            assert cached.scores(weights, "recall@5")[position] == pytest.approx(expected, nan_ok=True)


def test_landscape_holds_each_settings_metric(cached):
    table = cached.landscape("dense", "tokens", "mrr")
    step = table["tokens"][1]
    assert step > 0
    assert table.iloc[1].tolist() == [0, step, cached.metrics({"dense": 0, "tokens": step})["mrr"]]
    ax = Figure().subplots()
    assert plot_landscape(table, ax) is ax
    assert ax.get_ylabel() == "weight of tokens"


def test_cached_signals_name_what_is_unknown(cached):
    with pytest.raises(InputError, match="no signal 'dens'"):
        cached.metrics({"dens": 1})
    with pytest.raises(InputError, match="no question 'q'"):
        cached.ranking("q")


@pytest.mark.parametrize("method", ["learned", "grid", "random"])
def test_search_mends_bad_weights_and_reports_what_compare_does(data, method):
    space = None if method == "learned" else {"weights.dense": (-1, 2), "weights.keyword": [0, 1]}
    tuned = tune(data, method=method, space=space, config=BACKWARDS)
    assert tuned.gain.low > 0.2
    assert tuned.trials["chosen"].sum() == 1
    report = memlab.compare(data, {"start": BACKWARDS, "tuned": tuned.config}, split="test")
    assert [tuned.gain.before, tuned.gain.after] == pytest.approx(list(report.summary["recall@10"]))


@pytest.mark.parametrize("method", ["learned", "grid"])
def test_own_signal_is_tuned(method):
    tuned = tune_mark(planted(True, True), method)
    assert list(tuned.changes) == ["weights.custom_mark"]
    assert (tuned.gain.before, tuned.gain.after) == pytest.approx((1 / 5, 1))


def test_test_labels_do_not_choose_and_a_loss_is_a_warning():
    with pytest.warns(UnprovenGainWarning, match="did worse"):
        tuned = tune_mark(planted(True, False))
    assert tuned.changes == {"weights.custom_mark": 5}
    assert tuned.gain.mean == pytest.approx(1 / 2 - 1)


def test_without_a_test_split_each_fold_is_scored_by_a_search_that_did_not_see_it():
    one, other = planted(True, None).conversations[0], planted(False, None).conversations[1]
    tuned = tune_mark(Dataset("mixed", "", (one, other)))
    assert tuned.held_out == "2 folds by conversation"
    # Each conversation teaches what is wrong for the other, or nothing.
    assert tuned.gain.mean < 0 < tuned.trials["mrr"].diff().max()


def test_nothing_changes_when_no_setting_is_better(data):
    with warnings.catch_warnings(action="error", category=UnprovenGainWarning):
        tuned = tune(data, method="grid", space={"max_facts": [0, 5]}, sample=8)
    assert (tuned.config, tuned.gain.mean) == (Config(), 0)


@pytest.mark.parametrize(
    ("method", "helped", "changes"), [("grid", 1, False), ("grid", 3, True), ("learned", 8, True)]
)
def test_the_start_stays_unless_the_dev_gain_is_above_its_standard_error(method, helped, changes):
    one, _, test, _ = planted(True, True).conversations
    asked = (Question(f"q{n}", "Which one?", ("x",), ("t3" if n < helped else "t7",)) for n in range(12))
    tuned = tune_mark(Dataset("mixed", "", (replace(one, questions=tuple(asked)), test)), method)
    # The mark lifts its turn from a tie for last of eight to first, and leaves the others tied.
    gaps = [1 - 1 / 8] * helped + [0] * (12 - helped)
    assert tuned.dev_gain.mean == pytest.approx(np.mean(gaps))
    assert tuned.dev_gain.error == pytest.approx(np.std(gaps, ddof=1) / np.sqrt(12))
    assert bool(tuned.changes) == changes != tuned.trials["chosen"].iloc[0]


def test_one_ingest_per_ingest_setting_and_one_collection_per_other_setting(monkeypatch):
    calls = []
    for name in ("add_many", "signals"):

        def counted(*arguments, name=name, real=getattr(Memory, name)):  # noqa: B008
            calls.append(name)
            return real(*arguments)

        monkeypatch.setattr(Memory, name, counted)
    space = {"passage_characters": [600, 100], "bm25_b": [0.4, 0.9], "weights.keyword": [1, 2, 3]}
    config = KEYWORD.replace(passage_characters=600, bm25_b=0.4)
    assert len(tune(planted(True, True), method="grid", space=space, config=config).trials) == 1 + 12
    # Two dev conversations of three questions, and then two of test.
    assert (calls.count("add_many"), calls.count("signals")) == (2 * 2 + 2, 2 * 2 * 6)


def test_surrogate_moves_towards_better_settings():
    def near_forty(table):
        return -(table["context_tokens"] - 40).abs()

    dataset = planted(True, None).sample(2)
    tuned = tune(dataset, near_forty, space={"budget": (10, 150)}, trials=9, config=UNWEIGHTED)
    means = tuned.trials.groupby("source")["near_forty"].mean()
    assert means["surrogate"] > means["random"] > means["start"]


def test_costs_are_minimised_and_keep_their_scale(data):
    tuned = tune(data, "context_tokens", "grid", space={"budget": [200]}, config=KEYWORD, sample=6)
    assert tuned.config.budget == 200
    assert tuned.gain.high > tuned.gain.mean == pytest.approx(tuned.gain.before - tuned.gain.after)
    assert tuned.gain.low > 1


def test_answer_metrics_go_through_the_reader():
    class SeesMark:
        name, n_ctx, concurrency = "sees-mark", 4096, 1

        def count_tokens(self, text):
            return len(text.split())

        def count_prompt(self, messages):
            return sum(self.count_tokens(message["content"]) for message in messages)

        def complete(self, messages, max_tokens, schema=None):
            return Reply("x" if "Entry 3!" in messages[-1]["content"] else "y", 1, 0, 1, 0.0, 0.0, False)

    config = UNWEIGHTED.replace(max_turns=1, answer_check=False)
    tuned = tune(
        planted(True, True), "accuracy", space={"max_turns": [1, 8]}, config=config, reader=SeesMark()
    )
    assert (tuned.changes, tuned.gain.before, tuned.gain.after) == ({"max_turns": 8}, 0, 1)


def test_callable_that_is_no_mean_gets_an_interval():
    before = pd.DataFrame({"mrr": np.linspace(0, 0.5, 40)})
    gain = Objective.of(lambda t: t["mrr"].median(), False).gain(before, before * 2, np.arange(40) // 2)
    assert gain.low < gain.mean == pytest.approx(0.25)
    assert gain.mean < gain.high < 0.5 and gain.unit == "conversation"


def test_processes_and_dask_give_the_same_trials():
    distributed = pytest.importorskip("distributed")
    options = {"space": {"weights.dense": (-1, 1)}, "trials": 4, "config": UNWEIGHTED}
    options |= {"dataset": planted(True, True), "objective": "mrr", "method": "random"}
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        here, *elsewhere = (tune(workers=workers, **options) for workers in (1, 2, cluster.scheduler_address))
    for other in elsewhere:
        pd.testing.assert_frame_equal(here.trials, other.trials)


@given(st.lists(st.integers(0, 12), min_size=2), st.integers(0, 9))
def test_folds_divide_the_questions_and_keep_conversations_whole(owners, seed):
    owners = np.array(owners)
    masks = folds(owners, seed)
    assert len(masks) > 1 and (np.sum(masks, axis=0) == 1).all()
    assert len(set(owners)) == 1 or not any(set(owners[mask]) & set(owners[~mask]) for mask in masks)


def test_spaces_keep_each_knobs_type_and_range():
    space = parse_space({"nprobe": (1, 256), "weights": {"dense": (2, 0)}, "index": "ivf"}, Config())
    random = np.random.default_rng(0)
    assert space["nprobe"].values == (1, 4, 16, 64, 256)
    assert (len(grid(space, None, random)), len(grid(space, 7, random))) == (25, 7)
    for setting in sample(space, 50, random):
        assert Config().replace(setting).nprobe <= 256 and 0 <= setting["weights.dense"] <= 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "recal"}, "unknown metric"),
        ({"objective": "accuracy", "reader": "none"}, "needs a reader"),
        ({"objective": lambda table: "good", "sample": 4}, "must return a number"),
        ({"method": "bayes"}, "method must be"),
        ({"trials": 0}, "trials must be"),
        ({"space": {"nprob": [1]}}, "did you mean 'nprobe'"),
        ({"space": {"nprobe": (0, 8)}}, "knob nprobe must be"),
        ({"space": {"nprobe": []}}, "no values"),
        ({"space": {"weights.custom_x": [1]}}, "needs its function"),
        ({"dataset": planted(None, True)}, "no split 'dev'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        tune(**{"dataset": planted(True, True)} | options)


def test_unlabelled_questions_cannot_be_tuned_on():
    (one, _) = planted(True, None).conversations
    bare = replace(one, questions=tuple(replace(question, evidence=()) for question in one.questions))
    for method in ("learned", "grid"):
        with pytest.raises(InputError, match="labelled"):
            tune(Dataset("bare", "", (bare,)), method=method)


def test_display_keeps_text_as_text():
    trials = pd.DataFrame({"mrr": [0.1, 0.2], "chosen": [False, True]})
    gain = Gain(0.1, 0.2, 0.1, 0.05, 0.15, 0.02, 9, "question")
    tuned = Tuned(Config(tags=("<img>",)), Config(), trials, gain, gain, "mrr", "<script>", "test")
    assert "<script>" not in tuned._repr_html_() and "<img>" not in tuned._repr_html_()
    assert "+0.100 [+0.050, +0.150]" in repr(tuned)


def test_command_writes_a_config_that_memory_loads(data, tmp_path, capsys):
    BACKWARDS.save(tmp_path / "start.toml")
    arguments = ["--dataset", data.save(tmp_path / "set.jsonl"), "--config", tmp_path / "start.toml"]
    arguments += ["--method", "grid", "--space", "weights.dense=1..2", "--space", "neighbours=0,2"]
    assert main(["tune", *map(str, arguments), "--sample", "8", "--out", str(tmp_path / "best.toml")]) == 0
    with Memory(config=tmp_path / "best.toml") as memory:
        assert memory.config.weights["dense"] == 1
    assert len(pd.read_csv(tmp_path / "best.trials.csv")) == 1 + 5 * 2
    assert "a gain of +" in capsys.readouterr().out


def test_command_refuses_another_modes_option(capsys):
    assert main(["tune", "ablate", "--padding", "5"]) == 2
    assert "does not take --padding" in capsys.readouterr().err


def test_ablation_by_signal_finds_the_one_that_matters():
    config = UNWEIGHTED.replace({"weights.custom_mark": 5, "weights.dense": 0.01})
    table = ablate(
        planted(True, None), "signal", metric="mrr", config=config, signals={"custom_mark": marked}
    )
    differences = table.set_index("variant")["difference"]
    assert (
        differences["all signals"] == differences["without dense"] == 0 > differences["without custom_mark"]
    )


def test_ablation_by_tier_asks_in_the_last_session(tmp_path):
    first, last = planted(True, None).conversations[0], planted(False, None).conversations[1]
    path = Dataset("both", "", (first, last)).save(tmp_path / "set.jsonl")
    arguments = ["--dataset", str(path), "--set=gate=false", "--set=score_margin=0", "--out", str(tmp_path)]
    assert main(["tune", "ablate", "--by", "tier", *arguments]) == 0
    table = pd.read_csv(tmp_path / "ablation.csv", index_col="variant")
    assert table["value"].to_dict() == {"L1 + L2 + L3": 1, "L1 + L2": 1, "L1": 0.5}
    assert table["low"]["L1"] < table["difference"]["L1"] == -0.5 < table["high"]["L1"]


@pytest.mark.filterwarnings("ignore::memlab.eval.tuning.UnprovenGainWarning")
def test_a_fit_leaves_a_replacement_ahead_of_its_stale_fact():
    trials = memlab.tune("bundled", objective="mrr").trials
    assert set(trials["weights.update"].dropna()) == {1.0}
