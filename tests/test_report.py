import csv
import gzip
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from harness_fakes import WordReader, conversation, dataset
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

import memlab
from memlab.cli import main
from memlab.errors import InputError
from memlab.eval import plots
from memlab.eval.report import Report
from memlab.eval.rows import failure_causes, row_frame
from memlab.eval.statistics import holm

UNGUARDED = {"gate": False, "answer_check": False}
HOSTILE = "=1+1 <script>alert(1)</script> | [x](http://example.com) *$\\frac$* 中文"


@pytest.fixture(scope="module")
def report():
    systems = {"tiered": UNGUARDED, "buffer": "buffer", "full-context": "full-context"}
    return memlab.compare(dataset(), systems, WordReader(), profiles=["rtx-3060"])


@pytest.fixture(scope="module")
def saved(report, tmp_path_factory):
    return report.save(tmp_path_factory.mktemp("runs") / "desk")


def test_rescoring_gives_what_a_real_run_with_those_thresholds_gives(report):
    threshold = report.rows_of("tiered")["support"].mean()
    knobs = {"gate_threshold": threshold, "answer_threshold": 0.5}
    real = memlab.compare(dataset(), {"tiered": knobs}, WordReader()).questions
    derived = report.rescore(gate=threshold, check=0.5).rows_of("tiered")
    assert 0 < real["gated"].sum() < len(real)
    same = ["outcome", "f1", "gated", "rejected", "evidence_recall", "prompt_tokens", "answer_ms"]
    pd.testing.assert_frame_equal(derived[same], real[same])


def test_a_gate_that_withheld_cannot_be_opened_afterwards(report):
    with pytest.raises(InputError, match="gate=false"):
        report.rescore(gate=1.0).rescore(gate=False)


def test_the_answer_check_applies_to_baselines_and_can_be_undone(report):
    table = report.ablation().set_index(["system", "gate", "check"])["hallucination_rate"]
    assert table["buffer"]["off"].to_dict() == {"off": 1, "on": 0}
    assert len(table["tiered"]) == 4
    checked = report.rescore(check=True, systems=["buffer"])
    assert checked.summary["hallucination_rate"].tolist() == [2 / 8, 0, 2 / 8]
    pd.testing.assert_frame_equal(checked.rescore(check=False).summary, report.summary)


def test_saved_replies_can_be_scored_again(report):
    spoilt = replace(report, rows=report.rows.assign(outcome="wrong", reply_outcome="wrong"))
    pd.testing.assert_frame_equal(spoilt.rescore().summary, report.summary)


def test_a_sweep_runs_from_no_gate_to_silence(report):
    sweep = report.sweep("gate").iloc[[0, -1]]
    assert sweep[["accuracy", "hallucination_rate"]].to_numpy().tolist() == [[1, 2 / 8], [0, 0]]
    assert report.auroc()[["language", "answerable", "unanswerable"]].to_numpy().tolist() == [
        ["all", 6, 2],
        ["en", 6, 2],
    ]


def test_tests_are_paired_and_corrected(report):
    tests = report.tests()
    row = tests.set_index(["versus", "metric"]).loc[("buffer", "accuracy")]
    assert (row["difference"], row["higher"], row["p"], row["unit"]) == (1, 6, 2 / 2**6, "question")
    assert tests["p_holm"].tolist() == holm(tests["p"]).tolist()
    assert row["p_holm"] > row["p"]


def test_each_failure_has_the_first_stage_that_lost_it():
    base = {"status": "scored", "answerable": True, "outcome": "wrong", "evidence_recall": 0.0, "all@30": 0.0}
    changes = [
        {},
        {"all@30": 1.0},
        {"all@30": 1.0, "gated": True, "outcome": "abstained"},
        {"evidence_recall": 1.0},
        {"answerable": False, "evidence_recall": None},
        {"outcome": "correct"},
        {"answerable": False, "outcome": "abstained"},
        {"status": "failed", "outcome": None},
    ]
    causes = failure_causes(row_frame(base | change for change in changes))
    assert causes.tolist() == ["not retrieved", "lost in packing", "gated", "misread", "misread"]


def test_failures_and_diff_name_the_questions(report):
    assert report.failures("buffer")["cause"].value_counts().to_dict() == {"not retrieved": 6, "misread": 2}
    assert report.diff(report).empty
    changed = report.diff(report.rescore(check=True, systems=["tiered"]))
    assert changed[["system", "question_id", "outcome", "outcome_other"]].to_numpy().tolist() == [
        ["tiered", f"{name}-none", "wrong", "abstained"] for name in "ab"
    ]
    assert len(report.diff("buffer")) == 6


def test_a_saved_run_loads_as_it_was(report, saved):
    loaded = Report.load(saved)
    pd.testing.assert_frame_equal(loaded.summary, report.summary)
    pd.testing.assert_frame_equal(loaded.hardware, report.hardware)
    page = (saved / "report.html").read_text()
    assert page.count("<img") == page.count('src="data:') == len(list(saved.glob("figures/*.png"))) == 6


def test_without_text_only_ids_and_scores_are_saved(report, tmp_path):
    report.save(tmp_path, text=False)
    rows = gzip.decompress((tmp_path / "questions.jsonl.gz").read_bytes()).decode()
    assert "a-q0" in rows and not any(word in rows for word in ("greyhound", "Biscuit", "Zanzibar"))
    loaded = Report.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.rescore(check=True).summary, report.rescore(check=True).summary)
    with pytest.raises(InputError, match="without text"):
        loaded.rescore()


def test_runs_from_two_machines_join_and_only_equal_data_is_paired(saved, tmp_path, capsys):
    memlab.compare(dataset(), ["buffer"], out=tmp_path / "laptop")
    memlab.compare(dataset(conversation("a", 2)), ["buffer"], out=tmp_path / "other")
    assert (
        main(
            [
                "report",
                str(saved),
                str(tmp_path / "laptop"),
                str(tmp_path / "other"),
                f"--out={tmp_path / 'all'}",
            ]
        )
        == 0
    )
    joined = Report.load(tmp_path / "all")
    assert joined.summary["system"].tolist()[-3:] == [
        "full-context (desk)",
        "buffer (laptop)",
        "buffer (other)",
    ]
    assert set(joined.tests()["versus"]) == {"buffer (desk)", "full-context (desk)", "buffer (laptop)"}
    assert main(["report", str(tmp_path)]) == 2
    assert "not a finished run: manifest.json" in capsys.readouterr().err


def test_users_text_stays_text(tmp_path):
    chat = conversation("a")
    chat = replace(chat, questions=tuple(replace(one, category=HOSTILE) for one in chat.questions))
    report = memlab.compare(dataset(chat), {HOSTILE: "oracle"}, out=tmp_path)
    rendered = MarkdownIt("commonmark").enable("table").render((tmp_path / "report.md").read_text())
    for page in (rendered, (tmp_path / "report.html").read_text(), report._repr_html_()):
        assert "<script" not in page and "<a " not in page and "<em>" not in page
        assert "&lt;script&gt;alert(1)&lt;/script&gt; | [x](http://example.com) *$\\frac$* 中文</td>" in page
    with (tmp_path / "summary.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["system"] == "'" + HOSTILE


def test_plots_draw_on_the_axes_that_they_are_given(report):
    tables = {
        plots.plot_comparison: report.summary,
        plots.plot_categories: report.by("category"),
        plots.plot_tradeoff: report.sweep("check"),
        plots.plot_latency: report.curves,
        plots.plot_vram: report.curves,
    }
    for plot, table in tables.items():
        ax = Figure().subplots()
        assert plot(table, ax=ax) is ax and ax.has_data()
    limit = report.curves["available_mib"].iloc[0] / 1024
    assert [limit, limit] in [list(line.get_ydata()) for line in ax.lines]


def test_runs_that_were_scored_differently_say_so_until_they_are_rescored(report):
    old = replace(report, manifest=report.manifest | {"scoring_version": "0"})
    joined = Report.join({"old": old, "new": report})
    assert "scored differently (rules v0, rules v" in " ".join(repr(joined).split())
    assert "differently" not in repr(joined.rescore())
    assert old.rescore().manifest["scoring_version"] == report.manifest["scoring_version"]


def test_the_first_plot_leaves_jupyter_showing_figures(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    code = """
from IPython import InteractiveShell
InteractiveShell.instance().enable_gui = lambda gui=None: None  # Only a kernel has an event loop.
from memlab.eval.plots.style import matplotlib, styled
with styled(None):
    pass
assert matplotlib.is_interactive()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
