import csv
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest
from harness_fakes import WordReader, conversation, dataset
from markdown_it import MarkdownIt
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from report_fakes import scripted

import memlab
from memlab.errors import InputError
from memlab.eval import costs, plots
from memlab.eval.report import Report, rendering, sections
from memlab.eval.report.misses import CAUSES, failure_causes
from memlab.eval.rows import row_frame
from memlab.hardware.profiles import Profile

UNFILTERED = {"gate": False, "answer_check": False}
HOSTILE = "=1+1 <script>alert(1)</script> | [x](http://example.com) *$\\frac$* 中文"
DEVICES = [
    "rtx-3060",
    Profile(name="too small", backend="cuda", memory_mib=1000),
    Profile(name="uncalibrated", backend="cpu", memory_mib=64000),
]


@pytest.fixture(scope="module")
def report():
    systems = ["tiered", "buffer", "full-context"]
    return memlab.compare(
        dataset(), systems, WordReader(), knobs=UNFILTERED, profiles=DEVICES, by_budget=True
    )


@pytest.fixture(scope="module")
def saved(report, tmp_path_factory):
    return report.save(tmp_path_factory.mktemp("runs") / "desk")


@pytest.fixture
def pages(monkeypatch):
    """A report's HTML and its Markdown as HTML, without the time that drawing takes."""
    monkeypatch.setattr(rendering, "_draw", lambda chart: b"")

    def render(report):
        files = rendering.documents(report)
        markdown = MarkdownIt("commonmark").enable("table").render(files["report.md"].decode())
        return files["report.html"].decode(), markdown

    return render


def test_the_page_is_self_contained_and_in_the_order_of_a_readers_questions(report, saved):
    page = (saved / "report.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.*)</h2>", page)[:3] == ["Verdict", "Devices", "Misses"]
    assert report.verdict.splitlines()[0] in page and report.manifest["run"] in page.partition("</title>")[0]
    figures = {path.stem for path in saved.glob("figures/*.png")}
    assert figures == {"comparison", "coverage", "latency", "vram"}
    assert page.count(" src=") == page.count('src="data:') == len(figures)
    assert "<script" not in page and not re.search('href="[^#]', page)
    assert all(system["description"].partition("'")[0] in page for system in report.systems.values())
    pd.testing.assert_frame_equal(Report.load(saved).curves, report.curves)


def test_a_systems_own_settings_are_named_also_after_loading(tmp_path, pages):
    memlab.compare(dataset(), {"small": {"budget": 200}, "usual": "tiered"}).save_rows(tmp_path)
    page, _ = pages(Report.load(tmp_path))
    assert re.findall("defaults: (.*?)</small>", page) == ["budget = 200."]


def test_the_terminal_gives_evidence_by_budget_where_the_run_measured_it(report):
    assert re.search(r"250 tokens .* 4,000 tokens\ntiered( +100%){5}\n", repr(report))
    assert "by budget" not in repr(scripted({"tiered": "r"}))


def test_the_device_table_says_whose_figures_each_row_holds(report):
    table = sections.brief(report).sections[1].table
    measured, projected, too_small, uncalibrated = (table.loc[caption] for caption in table.index.unique())
    assert "all measured, with word-reader" in measured.index[0] and "~" not in measured.to_csv()
    assert "projected for llama2-7b:q4_0" in projected.index[0]
    assert "measured with another model, word-reader" in projected.index[0]
    assert projected[["latency", "VRAM"]].map(lambda cell: cell.startswith("~")).all(axis=None)
    assert set(too_small["latency"]) == {"does not fit"} and set(uncalibrated["latency"]) == {"-"}


def test_the_projected_model_is_not_called_another_when_it_may_be_the_reader(report):
    reader = {"name": "Llama2-7B-Chat-Q4_0.gguf", "n_ctx": 4096}
    assert "another model" not in repr(replace(report, manifest=report.manifest | {"reader": reader}))


def test_measured_latency_charges_every_system_for_the_same_reply(report, monkeypatch):
    found = {"prompt_tokens": 50, "cold_first_token_s": 2.0, "decode_ms": 100.0, "method": "NVML"}

    def measure(spec, prompts, n_ctx, max_tokens, threads):
        assert threads == 3
        return SimpleNamespace(**found, vram_mib=512, peak_rss_mib=900)

    monkeypatch.setattr(costs, "measure", measure)
    rows = report.rows.assign(recall_ms=0.0, completion_tokens=201.0)  # A reader that thinks first.
    system, prompt = SimpleNamespace(label="buffer", kind="buffer"), [{"role": "user", "content": "Hello"}]
    measured = Report(
        rows, report.manifest, costs.measured_costs(rows, system, [prompt], "a.gguf", WordReader(), False, 3)
    )
    assert measured.hardware["latency_s"].item() == pytest.approx(2 + 200 * 0.1)
    assert re.search(r"host \(.*all measured.*\nbuffer .* 22.0 s .* 0.5 GiB", repr(measured))


def test_what_does_not_fit_has_no_latency():
    report = memlab.compare(dataset(), ["buffer"], profiles=["rtx-3060"], model="llama2-7b:f16")
    assert not report.hardware["fits"].any()
    assert report.hardware[["latency_s", "cached_latency_s", "decode_ms"]].isna().all(axis=None)
    assert "figures/vram.png" in rendering.documents(report)


def test_every_systems_curve_levels_off_at_its_row_of_the_table(report):
    ends = report.curves.query("profile == 'rtx-3060'").groupby("system").last()
    table = report.hardware.query("profile == 'rtx-3060'").set_index("system")
    for system in ("tiered", "buffer"):
        columns = ["latency_s", "vram_mib"]
        assert ends.loc[system, columns].tolist() == pytest.approx(table.loc[system, columns].tolist())
    assert not ends.loc["full-context", "fits"]


def test_with_no_reader_a_report_speaks_only_of_retrieval(pages):
    report = memlab.compare(dataset(), ["buffer", "bm25", "oracle"], profiles=["rtx-3060"])
    for page in (repr(report), *pages(report)):
        assert "bm25 shows the most evidence" in page
        assert not re.search("accura|hallucinat|abst|coverage|confidence", page, re.IGNORECASE)


def test_each_miss_has_the_first_stage_that_lost_it():
    base = {"status": "scored", "answerable": True, "outcome": "wrong", "evidence_recall": 1.0}
    abstained = {"outcome": "abstained", "reply_outcome": "abstained"}
    misses = {
        "not retrieved": {"evidence_recall": 0.5},
        "lost in packing": {"evidence_recall": 0.0, "all@30": 1.0},
        "gated": {"evidence_recall": 0.0, "all@30": 1.0, "gated": True} | abstained,
        "misread": {},
        "declined": abstained,
        "invented": {"answerable": False, "evidence_recall": None},
        "rejected by check": {"outcome": "abstained", "reply_outcome": "correct", "rejected": True},
        "reply cut": {"outcome": None, "truncated": True},
        "no evidence labelled": {"evidence_recall": None},
    }
    fine = [
        {"outcome": "correct"},
        {"answerable": False} | abstained,
        {"outcome": None},
        {"status": "failed"},
    ]
    causes = failure_causes(row_frame(base | change for change in [*misses.values(), *fine]))
    assert causes.tolist() == list(misses) == list(CAUSES)


def test_a_listed_miss_has_all_that_explains_it_and_a_rare_cause_is_never_crowded_out(pages):
    page, _ = pages(scripted({"tiered": "w" * 150 + "Wr"}))
    listed = re.findall('<article class="miss.*?</article>', page, re.DOTALL)
    assert len(listed) == sections.LISTED_MISSES and "100 of the 151 misses" in page
    (misread,) = (miss for miss in listed if ">misread<" in miss)
    assert all(part in misread for part in ("Where is number 150?", "Lisbon", "Zanzibar"))
    context = re.search('popovertarget="(.*?)"', misread)[1]
    assert f'id="{context}">what tiered recalled<' in page


def test_failures_and_diff_name_the_questions(report):
    assert report.failures("buffer")["cause"].value_counts().to_dict() == {"not retrieved": 6, "invented": 2}
    assert report.diff(report).empty
    changed = report.diff(report.rescore(check=True, systems=["tiered"]))
    assert changed[["system", "question_id", "outcome", "outcome_other"]].to_numpy().tolist() == [
        ["tiered", f"{name}-none", "wrong", "abstained"] for name in "ab"
    ]
    assert len(report.diff("buffer")) == 6


def test_rescoring_gives_what_a_real_run_with_the_answer_check_gives(report):
    knobs = UNFILTERED | {"answer_check": True, "answer_threshold": 0.5}
    real = memlab.compare(dataset(), list(report.systems), WordReader(), knobs=knobs)
    checked = report.rescore(check=0.5)
    same = ["outcome", "f1", "rejected"]
    assert real.questions["rejected"].any() and "Every system's replies went through" in real.verdict
    pd.testing.assert_frame_equal(checked.questions[same], real.questions[same])
    pd.testing.assert_frame_equal(checked.rescore(check=False).summary, report.summary)
    table = report.ablation().set_index(["system", "gate", "check"])["hallucination_rate"]
    assert table["buffer"]["off"].to_dict() == {"off": 1, "on": 0}


def test_a_gate_that_withholds_everything_leaves_no_evidence_at_any_budget(report):
    tiered = report.rescore(gate=2.0).summary.iloc[0]
    assert tiered[["evidence_recall", "evidence_recall@250", "nothing_recalled"]].tolist() == [0, 0, 1]


def test_a_gate_that_withheld_cannot_be_opened_afterwards(report):
    with pytest.raises(InputError, match="gate=false"):
        report.rescore(gate=1.0).rescore(gate=False)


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


@pytest.mark.filterwarnings("ignore:Glyph")
def test_users_text_stays_text(tmp_path):
    chat = conversation("a")
    turns = tuple(replace(turn, text=turn.text + HOSTILE) for turn in chat.turns)
    asked = tuple(
        replace(one, text=HOSTILE, answers=(HOSTILE,), category=HOSTILE + one.id) for one in chat.questions
    )
    data = replace(dataset(replace(chat, turns=turns, questions=asked)), name=HOSTILE, credit=HOSTILE)
    report = memlab.compare(data, {HOSTILE: "buffer"}, WordReader(), out=tmp_path)
    markdown = (tmp_path / "report.md").read_text(encoding="utf-8")
    rendered = MarkdownIt("commonmark").enable("table").render(markdown)
    for page in (rendered, (tmp_path / "report.html").read_text(encoding="utf-8"), report._repr_html_()):
        assert "<script" not in page and 'href="http' not in page and "<em>$" not in page
        assert "&lt;script&gt;alert(1)&lt;/script&gt; | [x](http://example.com) *$\\frac$* 中文</td>" in page
    with (tmp_path / "summary.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["system"] == "'" + HOSTILE
    assert "\x1b" not in repr(scripted({"\x1b[2J": "r"}))


def test_plots_draw_on_the_given_axes_and_a_system_keeps_its_colour(report):
    joined = Report.join({"a": report, "b": report})
    last = list(joined.systems)[-1]
    bars = Figure().subplots()
    assert plots.plot_comparison(joined.summary, "accuracy", ax=bars) is bars
    colours = dict(
        zip(joined.systems, (to_hex(bar.get_facecolor()) for bar in bars.containers[1]), strict=True)
    )
    assert len(set(colours.values())) == len(colours)
    for plot, table in {
        plots.plot_coverage: joined.coverage(),
        plots.plot_tradeoff: joined.sweep("check"),
        plots.plot_latency: joined.curves,
        plots.plot_vram: joined.curves.loc[lambda curves: curves["system"] == last],
    }.items():
        ax = Figure().subplots()
        assert plot(table, ax=ax) is ax
        drawn = {
            line.get_label(): to_hex(line.get_color()) for line in ax.lines if line.get_label() in colours
        }
        assert drawn == {system: colours[system] for system in table["system"].unique()}


def test_the_heat_map_has_a_figure_for_each_system_in_each_category(report):
    ax = plots.plot_categories(report.by("category"), ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["recall (6)"]
    assert [text.get_text() for text in ax.texts] == ["100%", "0%", "100%"]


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
