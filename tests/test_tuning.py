import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from harness_fakes import WordReader, conversation, dataset
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import memlab
from memlab import Config, Memory
from memlab.cli import main
from memlab.errors import InputError
from memlab.eval.datasets import Conversation, Dataset, Question
from memlab.eval.datasets.dataset import EPOCH
from memlab.eval.metrics import RANKING_METRICS, ranking_metrics
from memlab.eval.plots.tuning import plot_landscape
from memlab.eval.replay import replay
from memlab.eval.tuning import CachedSignals, Tuned, UnprovenGainWarning, cache_signals, tune
from memlab.eval.tuning.ablation import ablate
from memlab.eval.tuning.fitting import RankingLoss, signed_bounds
from memlab.eval.tuning.objectives import Gain, Objective
from memlab.eval.tuning.questions import Questions
from memlab.eval.tuning.space import PACKING_KNOBS, grid, packing_space, parse_space, sample
from memlab.models.readers import Reply
from memlab.retrieval.ranking import SignalTable

pytestmark = pytest.mark.filterwarnings("ignore::memlab.eval.tuning.UnprovenGainWarning")

UNWEIGHTED = Config.load("bare")
KEYWORD = UNWEIGHTED.replace({"weights.keyword": 1})
BACKWARDS = UNWEIGHTED.replace({"weights.dense": -1})


@pytest.fixture(scope="module")
def data():
    """Two dev conversations and a test one."""
    bundled = memlab.load_dataset("bundled")
    english = [one for one in bundled.conversations if one.language == "en"]
    dev, test = ([one for one in english if one.split == split] for split in ("dev", "test"))
    return replace(bundled, conversations=(*dev[:2], test[0])).sample(42)


@pytest.fixture(scope="module")
def cached(data):
    return cache_signals(data)


def planted(dev_mark, test_mark, name="planted", size=3):
    """Turns that only a mark tells apart. The marked one is the evidence where its split's flag is true."""

    def conversation(number, split, marked):
        turns = tuple(memlab.Turn(f"t{n}", f"Entry {n}{'!' * (n == 3)}", session=f"s{n}") for n in range(8))
        evidence = ("t3" if marked else "t7",)
        questions = tuple(
            Question(f"{split}{number}-{n}", "Which one?", ("x",), evidence) for n in range(size)
        )
        return Conversation(f"{split}{number}", split, turns, questions)

    splits = {"dev": dev_mark, "test": test_mark}
    return Dataset(
        name,
        "",
        tuple(conversation(n, s, mark) for s, mark in splits.items() if mark is not None for n in range(2)),
    )


def marked(c):
    return np.array([c.text(column).endswith("!") for column in range(len(c))])


def tune_mark(dataset, method="grid", **options):
    space, signals = {"weights.custom_mark": [0, 5]}, {"custom_mark": marked}
    return tune(dataset, "mrr", method, space=space, signals=signals, config=UNWEIGHTED, **options)


def tabled(sets, weights, **knobs):
    """Cached signals from plain arrays. `sets` maps a name to (values, needs) pairs; turn n has row n."""
    conversations, tables = [], []
    for name, questions in sets.items():
        for number, (values, needs) in enumerate(questions):
            ids = [str(row) for row in range(len(values))]
            groups = tuple(tuple(map(str, need)) for need in needs)
            question = Question(
                f"q{number}", "?", None, tuple(sorted({*sum(groups, ())})), needs_any_of=groups
            )
            turns = tuple(memlab.Turn(id, "word " * 20, at=EPOCH) for id in ids)
            conversations.append((name, Conversation(f"c{number}", "dev", turns, (question,))))
            tables.append(SignalTable(ids, list(weights), np.array(values, float)))
    return CachedSignals(Questions(tuple(conversations)), UNWEIGHTED.replace(knobs, weights=weights), tables)


@given(st.lists(st.sets(st.integers(0, 44), min_size=1, max_size=12), min_size=1, max_size=4))
def test_cached_metrics_are_those_of_the_harness(questions):
    falling = -np.arange(40)[:, None]
    cached = tabled({"set": [(falling, [[n] for n in evidence]) for evidence in questions]}, {"dense": 1})
    for metric in RANKING_METRICS:
        expected = [ranking_metrics(range(40), evidence)[metric] for evidence in questions]
        assert cached.scores(metric=metric) == pytest.approx(expected)


def test_evidence_loses_ties_but_each_turn_has_a_rank_of_its_own():
    cached = tabled({"set": [(np.zeros((6, 1)), [[0], [1]])]}, {"dense": 1})
    assert cached.metrics()[["mrr", "recall@5", "recall@10"]].tolist() == [1 / 5, 1 / 2, 1]


def test_estimated_evidence_counts_needs_that_fit_the_budget():
    questions = [(-np.arange(40)[:, None], [[0], [1, 39], [20], [38]])]
    estimates = [
        tabled({"set": questions}, {"dense": 1}, budget=budget, max_turns=turns).metrics()[
            "estimated_evidence"
        ]
        for budget, turns in ((150, 40), (5000, 40), (5000, 1))
    ]
    assert estimates == [2 / 4, 1, 1 / 4]


def fitted(sets, weights, pull=0.1):
    cached = tabled(sets, weights)
    return RankingLoss(cached, cached.answerable).fit(signed_bounds(weights), pull)


def test_a_small_set_weighs_as_much_as_a_large_one():
    likes, dislikes = ([[1], [0]], [[0]]), ([[0], [1]], [[0]])
    assert fitted({"large": [likes] * 50, "small": [dislikes] * 5}, {"custom_x": 0}) == {"custom_x": 0}
    assert fitted({"one": [likes] * 50 + [dislikes] * 5}, {"custom_x": 0})["custom_x"] > 1


def test_a_fit_keeps_signs_leaves_unused_signals_off_and_is_pulled_less_as_labels_grow():
    question = ([[0, 1, 1], [1, 0, 0]], [[0]])
    start = {"dense": 1, "keyword": -1, "tokens": 0}
    assert fitted({"set": [question] * 40}, start) == {"dense": 0, "keyword": 0}
    few, many = (fitted({"set": [question] * count}, start, pull=10)["dense"] for count in (2, 10))
    assert 1 > few > many > 0


def test_cached_signals_rank_as_the_memory_does_at_each_moment():
    data = memlab.load_dataset("bundled").where(lambda one, q: one.id == "en-1" and q.category == "everyday")
    cached, config = cache_signals(data), Config().replace({"weights.dense": 7.0, "weights.keyword": 0.1})
    assert any(question.before for question in data.questions)
    for memory, moment in replay(data.conversations[0], config):
        hits = memory.search(moment.question.text, 5, moment.now, session=moment.session)
        ranking = cached.ranking(moment.question.id, {"dense": 7.0, "weights.keyword": 0.1}, k=5)
        assert list(ranking["id"]) == [hit.id for hit in hits]
        assert list(ranking["score"]) == pytest.approx([hit.score for hit in hits], abs=1e-4)
        assert list(ranking.loc[:, "text":].sum(axis=1, numeric_only=True)) == pytest.approx(ranking["score"])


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


@pytest.mark.parametrize(
    ("method", "objective"), [("learned", "evidence_recall"), ("grid", "recall@10"), ("random", "mrr")]
)
def test_search_mends_bad_weights_and_reports_what_compare_does(data, method, objective):
    space = {"weights.dense": (-1, 2), "weights.keyword": [0, 3]}
    tuned = tune(data, objective, method, space=space, config=BACKWARDS, trials=10)
    assert tuned.gain.mean > 0.2
    assert tuned.trials["chosen"].sum() == 1
    report = memlab.compare(data, {"start": BACKWARDS, "tuned": tuned.config}, split="test")
    means = report.rows.groupby("system")[objective].mean()
    assert [tuned.gain.before, tuned.gain.after] == pytest.approx(list(means))


def test_by_default_weights_and_packing_are_searched_for_evidence():
    tuned = tune(planted(True, True, size=1))
    assert tuned.objective == "evidence_recall"
    assert {*PACKING_KNOBS, "weights.dense"} <= set(tuned.trials)


def test_changes_that_each_help_are_combined_and_named_in_a_sentence():
    # Without weights the latest turns lead. So t6 needs room for more turns, and t3 needs its mark.
    data = planted(True, True)
    both = [tuple(replace(q, evidence=("t3", "t6")) for q in one.questions) for one in data.conversations]
    conversations = tuple(
        replace(one, questions=own) for one, own in zip(data.conversations, both, strict=True)
    )
    tuned = tune(
        replace(data, conversations=conversations),
        space={"max_turns": [3], "open_scopes": [5], "weights.custom_mark": (0, 5)},
        config=UNWEIGHTED.replace(max_turns=1),
        signals={"custom_mark": marked},
    )
    assert list(tuned.trials["evidence_recall"]) == [0, 0.5, 0.5, 0.5, 0.5, 0, 1]
    assert set(tuned.changes) == {"max_turns", "weights.custom_mark"}
    assert tuned.verdict.startswith("Set ") and "max_turns = 3" in tuned.verdict
    assert tuned.verdict.endswith("evidence_recall goes from 0.000 to 1.000 on 6 held-out questions.")


def test_evidence_at_another_budget_is_an_objective():
    options = {"space": {"max_turns": [8]}, "config": UNWEIGHTED.replace(max_turns=1)}
    assert tune(planted(True, True), "evidence_recall@250", **options).gain.mean == 1


def test_packing_knobs_are_never_turned_off_or_out_of_range():
    space = packing_space(Config(turn_share=0.8, later_turns=1))
    assert (space["turn_share"].values, space["later_turns"].values) == ((0.4, 1), (1, 2))
    assert set(space) == set(PACKING_KNOBS)


def test_each_set_has_its_own_part_in_the_gain():
    sets = [planted(True, True, "marked"), planted(True, True, "marked"), planted(False, False, "unmarked")]
    tuned = tune_mark(sets, "learned")
    assert tuned.by_set["tuned"].to_dict() == {"marked": 1, "marked (2)": 1, "unmarked": 1 / 2}
    assert tuned.gain.mean == pytest.approx((tuned.by_set["tuned"] - tuned.by_set["start"]).mean())


@pytest.mark.parametrize("method", ["learned", "grid"])
def test_own_signal_is_tuned(method):
    tuned = tune_mark(planted(True, True), method)
    assert list(tuned.changes) == ["weights.custom_mark"]
    assert (tuned.gain.before, tuned.gain.after) == pytest.approx((1 / 5, 1))


def test_test_labels_do_not_choose_and_a_loss_is_a_warning():
    with pytest.warns(UnprovenGainWarning, match="Keep the starting config, or label more"):
        tuned = tune_mark(planted(True, False))
    assert tuned.changes == {"weights.custom_mark": 5}
    assert tuned.gain.mean == pytest.approx(1 / 2 - 1)


def test_without_a_test_split_the_gain_is_measured_on_a_part_that_the_search_did_not_see():
    tuned = tune_mark(planted(True, None, size=7))
    assert tuned.held_out == "a part of planted that was set aside"
    assert (tuned.dev_gain.n, tuned.gain.n, tuned.gain.after) == (7, 7, 1)


@pytest.mark.parametrize("labels", [2, 3, 5])
def test_a_few_labels_change_nothing_and_print_no_nan(labels):
    one = planted(True, None, size=labels).conversations[0]
    tuned = tune(
        Dataset("few", "", (one,)), space={"weights.custom_mark": (0, 5)}, signals={"custom_mark": marked}
    )
    assert not tuned.changes and "Label more" in tuned.verdict
    assert "nan" not in f"{tuned} {tuned._repr_html_()}".lower()


def test_nothing_changes_when_no_setting_is_better(data):
    with warnings.catch_warnings(action="error", category=UnprovenGainWarning):
        tuned = tune(data, method="grid", space={"open_scopes": [4, 5]}, sample=8)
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


def test_settings_with_the_same_ingest_knobs_share_one_ingest(monkeypatch):
    ingests, add_many = [], Memory.add_many
    monkeypatch.setattr(Memory, "add_many", lambda *arguments: ingests.append(1) or add_many(*arguments))
    space = {"passage_characters": [600, 100], "bm25_b": [0.4, 0.9], "weights.keyword": [1, 2]}
    config = KEYWORD.replace(passage_characters=600)
    assert len(tune(planted(True, True), method="grid", space=space, config=config).trials) == 1 + 8
    assert len(ingests) == 2 * 2 + 2  # Two dev conversations, and then two of test.


def test_costs_are_minimised_and_keep_their_scale(data):
    tuned = tune(data, "context_tokens", "grid", space={"budget": [200]}, config=KEYWORD, sample=8)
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

        def complete(self, messages, max_tokens, *_, **__):
            return Reply("x" if "Entry 3!" in messages[-1]["content"] else "y", 1, 0, 1, 0.0, 0.0, False)

    config = UNWEIGHTED.replace(max_turns=1, answer_check=False)
    tuned = tune(
        planted(True, True), "accuracy", space={"max_turns": [1, 8]}, config=config, reader=SeesMark()
    )
    assert (tuned.changes, tuned.gain.before, tuned.gain.after) == ({"max_turns": 8}, 0, 1)


def test_the_answer_check_is_tuned_as_compare_applies_it():
    data = dataset(*(replace(conversation(id), split="dev") for id in "ab"), conversation("c"))
    tuned = tune(data, "hallucination_rate", "grid", space={"answer_check": [True]}, reader=WordReader())
    checked = memlab.compare(data, ["tiered"], WordReader(), split="dev", knobs={"answer_check": True})
    assert tuned.trials["hallucination_rate"].tolist() == [2 / 8, 0]
    assert checked.summary["hallucination_rate"].item() == 0


def test_callable_that_is_no_mean_gets_an_interval():
    conversations = (np.arange(40) // 2).astype(str)
    before = pd.DataFrame({"dataset": "set", "conversation": conversations, "mrr": np.linspace(0, 0.5, 40)})
    gain = Objective.of(lambda t: t["mrr"].median(), False).gain(before, before.assign(mrr=before["mrr"] * 2))
    assert gain.low < gain.mean == pytest.approx(0.25)
    assert gain.mean < gain.high < 0.5 and gain.unit == "conversation"


def test_every_set_weighs_the_same_in_a_gain():
    before = pd.DataFrame({"dataset": ["large"] * 9 + ["small"], "conversation": "c", "mrr": 0.0})
    gain = Objective("mrr").gain(before, before.assign(mrr=[0] * 9 + [1]))
    assert gain.after == gain.mean == pytest.approx(0.5)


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


@given(st.lists(st.integers(2, 6), min_size=1, max_size=12), st.integers(0, 9))
def test_folds_divide_the_questions_and_keep_conversations_whole(sizes, seed):
    conversations = (
        replace(planted(True, None, size=n).conversations[0], id=f"c{i}") for i, n in enumerate(sizes)
    )
    asked = Questions(tuple(("set", one) for one in conversations))
    masks, owners = asked.folds(seed), asked.keys["conversation"]
    assert len(masks) > 1 and (np.sum(masks, axis=0) == 1).all()
    assert len(sizes) == 1 or not any(set(owners[mask]) & set(owners[~mask]) for mask in masks)
    assert [len(asked.where(mask)) for mask in masks] == [mask.sum() for mask in masks]


def test_spaces_keep_each_knobs_type_and_range():
    space = parse_space({"nprobe": (1, 256), "weights.dense": (2, 0), "index": "ivf"}, Config())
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
        ({"objective": lambda table: "good", "space": {"max_turns": [1]}}, "must return a number"),
        ({"method": "bayes"}, "method must be"),
        ({"dataset": []}, "at least one data set"),
        ({"space": {"score_margin": [0, 4]}}, "retired"),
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
        with pytest.raises(InputError, match="memlab label"):
            tune(Dataset("bare", "", (bare,)), method=method, trials=1)


def test_display_keeps_text_as_text():
    trials = pd.DataFrame({"mrr": [0.1, 0.2], "chosen": [False, True]})
    gain = Gain(0.1, 0.2, 0.1, 0.05, 0.15, 0.02, 9, "question")
    tuned = Tuned(Config(tags=("<img>",)), Config(), trials, gain, gain, "mrr", "<script>", "test")
    assert "<script>" not in tuned._repr_html_() and "<img>" not in tuned._repr_html_()
    assert "+0.100 [+0.050, +0.150]" in repr(tuned)


def test_command_writes_a_config_that_memory_loads(data, tmp_path, capsys):
    BACKWARDS.save(tmp_path / "start.toml")
    arguments = ["--dataset", data.save(tmp_path / "set.jsonl"), "--config", tmp_path / "start.toml"]
    arguments += ["--method", "grid", "--space", "weights.dense=1..1", "--space", "neighbours=0,2"]
    assert main(["tune", *map(str, arguments), "--sample", "8", "--out", str(tmp_path / "best.toml")]) == 0
    with Memory(config=tmp_path / "best.toml") as memory:
        assert memory.config.weights["dense"] == 1
    assert len(pd.read_csv(tmp_path / "best.trials.csv")) == 1 + 2
    assert "a gain of +" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("search", "tuned.toml"),
        ("search", "tuned.trials.csv"),
        ("ablate", "ablation.csv"),
        ("sweep", "sweep.csv"),
    ],
)
def test_command_replaces_only_its_own_files(mode, name, tmp_path, capsys):
    path = planted(True, True, size=1).save(tmp_path / "set.jsonl")
    quick = {
        "search": ["--space=max_turns=1,2"],
        "ablate": ["--by=tier"],
        "sweep": ["--padding=0", "--indexes=flat"],
    }
    command = ["tune", mode, "--dataset", str(path), "--out", str(tmp_path), *quick[mode]]
    assert main(command) == main(command) == 0
    (tmp_path / name).write_text("budget = 500\n")
    assert main(command) == 2
    assert (tmp_path / name).read_text() == "budget = 500\n"
    assert "memlab did not write" in capsys.readouterr().err


def test_command_says_how_to_label_a_file_of_chats(tmp_path, capsys):
    (tmp_path / "chat.jsonl").write_text('{"role": "user", "content": "Hello"}\n')
    assert main(["tune", "--dataset", str(tmp_path / "chat.jsonl"), "--out", str(tmp_path)]) == 2
    assert "memlab label" in capsys.readouterr().err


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
    arguments = ["--dataset", str(path), "--out", str(tmp_path)]
    assert main(["tune", "ablate", "--by", "tier", *arguments]) == 0
    table = pd.read_csv(tmp_path / "ablation.csv", index_col="variant")
    assert table["value"].to_dict() == {"L1 + L2 + L3": 1, "L1 + L2": 1, "L1": 0.5}
    assert table["low"]["L1"] < table["difference"]["L1"] == -0.5 < table["high"]["L1"]
