"""What a report says, as one document that the terminal, Markdown and HTML templates all lay out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from memlab.eval.markup import MISSING, listed
from memlab.eval.metrics import BUDGET_METRICS
from memlab.eval.report.analysis import Analysis
from memlab.eval.report.columns import COLUMNS, cell, cells, heading, p_statement, points
from memlab.eval.report.devices import device_table
from memlab.eval.report.misses import CAUSES, failure_causes, spread
from memlab.eval.report.settings import data_name, settings_table, subtitle, system_table, title
from memlab.eval.report.tables import ANSWER_METRICS, AT_HALF
from memlab.eval.report.verdict import Verdict, verdict
from memlab.eval.statistics import ROUNDING

LISTED_MISSES = 100  # For each system. With their contexts, more would make a page of many megabytes.
_RANKING = ["recall@5", "recall@10", "recall@30", "mrr", "ndcg@10"]
_TIMES = ["recall_p50_ms", "recall_p95_ms", "answer_p50_ms", "answer_p95_ms"]


@dataclass(frozen=True)
class Chart:
    """`plot` names a function of `memlab.eval.plots`. Each of `panels` is the table for one axes."""

    name: str
    caption: str
    plot: str
    panels: Sequence[pd.DataFrame]
    height: float = 3.6
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    """A table's index, where it is text, gives a caption to each run of rows."""

    title: str
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    verdict: Verdict | None = None
    misses: pd.DataFrame | None = None
    prose: bool = False  # Whether the table's cells are sentences, not figures.

    @property
    def is_empty(self) -> bool:
        """A table's first column only names its rows."""
        return not (self.verdict or self.charts or (len(self.table) and self.table.shape[1] > 1))


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: list[Section]


def brief(report: Analysis) -> Document:
    """What a terminal or a notebook shows."""
    return _document(report, [_devices, _scores, _budgets])


def full(report: Analysis) -> Document:
    details = [_coverage, _tests, _categories, _languages, _retrieval, _costs]
    document = _document(report, [_devices, _misses, _scores, _budgets, *details])
    systems = Section("Systems", system_table(report), prose=True)
    settings = Section("Settings", *settings_table(report), prose=True)
    return replace(document, sections=[*document.sections, systems, _terms(document.sections), settings])


def _document(report: Analysis, builders: list[Callable[[Analysis], Section]]) -> Document:
    """Every data set's verdict comes first, and then the other sections of each."""
    sections = []
    for group in ([_verdict], builders):
        for number, part in enumerate(report.parts, 1):
            own = [section for build in group if not (section := build(part)).is_empty]
            sections += own if len(report.parts) == 1 else [_of_set(one, number, part) for one in own]
    return Document(title(report), subtitle(report), sections)


def _of_set(section: Section, number: int, part: Analysis) -> Section:
    charts = [replace(chart, name=f"{chart.name}-set{number}") for chart in section.charts]
    return replace(section, title=f"{section.title}: set {number}, {data_name(part.runs[0])}", charts=charts)


def _which_is_memlab(report: Analysis) -> str:
    ours = [label for label, system in report.systems.items() if system["kind"] == "tiered"]
    return f"memlab's own memory is {listed(ours)}." if ours else ""


def _verdict(report: Analysis) -> Section:
    metric, summary = report.main_metric, report.summary
    if summary[metric].isna().all():
        return Section("Verdict", verdict=verdict(report))
    ceiling = summary["system"].isin(report.ceilings)
    ranked = summary.assign(ceiling=ceiling).sort_values(["ceiling", metric], ascending=[True, False])
    rate = AT_HALF if summary[AT_HALF].notna().any() else "hallucination_rate"
    metrics = (
        ["accuracy", rate, "evidence_recall"] if report.answered else [metric, "all_evidence", "recall@10"]
    )
    caption = f"The best system is at the top. Thin lines are 95% intervals. {_which_is_memlab(report)}"
    height = 0.6 + 0.3 * len(ranked)
    chart = Chart("comparison", caption, "plot_comparison", [ranked], height, {"metrics": metrics})
    return Section("Verdict", charts=[chart], verdict=verdict(report))


def _devices(report: Analysis) -> Section:
    return Section("Devices", *device_table(report))


def _misses(report: Analysis) -> Section:
    causes = failure_causes(report.questions)
    misses = report.questions.loc[causes.index].assign(cause=causes)
    misses = misses[~misses["system"].isin([] if report.answered else report.ceilings)]
    if misses.empty:
        return Section("Misses")
    found = [cause for cause in CAUSES if cause in set(misses["cause"])]
    counts = pd.crosstab(misses["system"], misses["cause"]).loc[misses["system"].unique(), found]
    table = counts.assign(all=counts.sum(axis="columns")).map("{:,}".format).reset_index()
    if misses["question"].isna().all():
        note = "This run was saved without text. In Python, report.failures() gives the id of each miss."
        return Section("Misses", table, [note])
    shown = spread(misses, LISTED_MISSES).sort_values(["conversation", "question_id"], kind="stable")
    note = f"The list has {len(shown):,} of the {len(misses):,} misses. In Python, report.failures() has all."
    return Section("Misses", table, [note] if len(shown) < len(misses) else [], misses=shown)


def _scores(report: Analysis) -> Section:
    if report.answered:
        columns = [*ANSWER_METRICS, "coverage", "evidence_recall"]
    else:
        columns = ["evidence_recall", "all_evidence", "recall@10", "context_tokens", "recall_p50_ms"]
    summary = report.summary.assign(system=report.summary["system"].map(report.display_name))
    key = "Brackets hold 95% intervals, and n is the number of questions behind a figure."
    return Section(
        "Scores", cells(summary, ["system", *columns], intervals=True), [key, _which_is_memlab(report)]
    )


def _coverage(report: Analysis) -> Section:
    caption = (
        "From left to right, each system gives more of its answers, starting with those that the reader was "
        "surest of. A marker is where it has given them all. Upright lines are 95% intervals at one half."
    )
    curves = report.coverage()
    charts = [Chart("coverage", caption, "plot_coverage", [curves])] if len(curves) else []
    return Section("Hallucination at equal coverage", charts=charts)


def _budgets(report: Analysis) -> Section:
    swept = report.summary.dropna(subset=list(BUDGET_METRICS), how="all")
    note = "The share of needed turns in the context at each token budget."
    return Section("Evidence by budget", cells(swept, ["system", *BUDGET_METRICS]), [note])


def _tests(report: Analysis) -> Section:
    tests = report.pairwise
    metrics = [*ANSWER_METRICS, "evidence_recall"] if report.answered else ["evidence_recall", "recall@10"]
    rows: dict[str, dict[str, str]] = {}
    for _, test in tests[tests["metric"].isin(metrics)].iterrows():
        # Where every question differs by the same amount, the sample tells nothing of the spread.
        known = test["high"] - test["low"] > ROUNDING
        span = f" [{points(test['low'])}, {points(test['high'])}]" if known else ""
        p = p_statement(test["p_holm"], test["at_floor"])
        text = f"{points(test['difference'], 1)}{span}\n{p}, n={test['n']:,}"
        rows.setdefault(f"{test['system']} minus {test['versus']}", {})[heading(test["metric"])] = text
    table = pd.DataFrame.from_dict(rows, orient="index")
    table = table.loc[list(rows), [name for name in map(heading, metrics) if name in table]].fillna(MISSING)
    notes = [
        "Differences are in percentage points, with 95% intervals, on the n questions that both systems were "
        f"scored on. The unit of sampling is the {' or the '.join(tests['unit'].unique())}.",
        "p is how often chance alone would give so large a difference, after Holm's correction for the pairs "
        "in its column. Below 0.05 counts as clear, and < marks a bound. The intervals are not corrected.",
    ]
    return Section("Paired tests", table.reset_index(names="pair"), notes)


def _categories(report: Analysis) -> Section:
    return Section("By category", _breakdown(report, "category"))


def _languages(report: Analysis) -> Section:
    return Section("By language", _breakdown(report, "language"))


def _breakdown(report: Analysis, column: str) -> pd.DataFrame:
    """For each metric, a row for each value of the column, with the systems side by side."""
    if report.questions[column].nunique() < 2:
        return pd.DataFrame()
    table, rows, captions = report.by(column), [], []
    for metric in ("accuracy", "hallucination_rate", "evidence_recall"):
        for value, group in table.dropna(subset=metric).groupby(column):
            sizes = " to ".join(dict.fromkeys(f"{n:,}" for n in group[f"{metric}_n"].agg(["min", "max"])))
            scores = group.set_index("system")[metric].reindex(list(report.systems))
            rows.append([value, sizes, *(cell(metric, score) for score in scores)])
            captions.append(heading(metric))
    return pd.DataFrame(rows, captions, [column, "n", *report.systems])


def _retrieval(report: Analysis) -> Section:
    summary = report.summary
    rare = [name for name in ("nothing_recalled", "cited_recall") if summary[name].any()]
    table = cells(summary, ["system", "evidence_recall", "all_evidence", *rare, *_RANKING])
    return Section("Retrieval", table)


def _costs(report: Analysis) -> Section:
    table = cells(report.summary, ["system", "context_tokens", "prompt_tokens", *_TIMES])
    by_device, charts = report.curves.groupby(["profile", "model"], sort=False), []
    for name, column, plot in (("latency", "latency_s", "plot_latency"), ("VRAM", "vram_mib", "plot_vram")):
        caption = f"Projected {name} as the history grows. A marker is the longest history that fits."
        if panels := [panel for _, panel in by_device if panel[column].notna().any()]:
            charts.append(Chart(name.lower(), caption, plot, panels, 3))
    notes = ["The table is measured in this run."]
    if not all(run["reader"] for run in report.runs):
        notes.append("Without a reader, token counts are estimates.")
    return Section("Cost", table, notes, charts)


def _terms(sections: list[Section]) -> Section:
    """Of those columns and causes that the report shows."""
    shown = {str(name).partition("\n")[0] for section in sections for name in section.table}
    meanings = {column.heading: column.meaning for column in COLUMNS.values() if column.meaning} | CAUSES
    rows = [("context", "The text that a system picks from the conversation for one question.")]
    if "accuracy" in shown:
        rows.append(("reader", "The model that answers each question from a system's context."))
    rows += [(term, meaning) for term, meaning in meanings.items() if term in shown]
    return Section("Terms", pd.DataFrame(rows, columns=["term", "meaning"]), prose=True)
