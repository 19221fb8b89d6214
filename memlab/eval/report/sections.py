"""What a report says, as one document that the terminal, Markdown and HTML templates all lay out."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from memlab.config import Config
from memlab.eval.costs import SHORTEST_REPLY
from memlab.eval.lineup import BUILT_INS
from memlab.eval.markup import MISSING, counted, listed, share
from memlab.eval.metrics import BUDGET_METRICS
from memlab.eval.report.analysis import Analysis
from memlab.eval.report.columns import COLUMNS, cell, cells, heading, p_statement, points
from memlab.eval.report.misses import CAUSES, failure_causes, spread
from memlab.eval.report.tables import AT_HALF
from memlab.eval.report.verdict import Verdict, model_name, verdict
from memlab.eval.statistics import ROUNDING

LISTED_MISSES = 100  # For each system. With their contexts, more would make a page of many megabytes.
_ANSWERS = ["accuracy", "hallucination_rate", AT_HALF]
_AT_HALF_IN_SHORT = (
    '"Wrong at half" is the hallucination rate on the half of the questions that each is surest of.'
)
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
    sections = [*document.sections, _systems(report), _terms(document.sections), _settings(report)]
    return replace(document, sections=sections)


def _document(report: Analysis, builders: list[Callable[[Analysis], Section]]) -> Document:
    """Every data set's verdict comes first, and then the other sections of each."""
    sections = []
    for group in ([_verdict], builders):
        for number, part in enumerate(report.parts, 1):
            own = [section for build in group if not (section := build(part)).is_empty]
            sections += own if len(report.parts) == 1 else [_of_set(one, number, part) for one in own]
    return Document(_title(report), _subtitle(report), sections)


def _of_set(section: Section, number: int, part: Analysis) -> Section:
    charts = [replace(chart, name=f"{chart.name}-set{number}") for chart in section.charts]
    return replace(section, title=f"{section.title}: set {number}, {_data(part.runs[0])}", charts=charts)


def _title(report: Analysis) -> str:
    data = listed([_data(part.runs[0]) for part in report.parts])
    readers = list(dict.fromkeys(model_name(run["reader"]["name"]) for run in report.runs if run["reader"]))
    reading = f"read by {listed(readers)}" if readers else "retrieval only"
    return f"{counted(len(report.systems), 'system')} on {data}, {reading}"


def _subtitle(report: Analysis) -> str:
    names = [run["name"] for run in report.runs if run.get("name", "") not in ("", run["dataset"]["name"])]
    day = max(run["created"] for run in report.runs)[:10]
    return f"memlab comparison {report.manifest['run']}{f' ({listed(names)})' if names else ''}, {day}"


def _data(run: dict[str, Any]) -> str:
    data = run["dataset"]
    chosen = [data[key] for key in ("split", "language", "category") if data.get(key) not in (None, "all")]
    return f"{data['name']} ({', '.join([*chosen, counted(data['questions'], 'question')])})"


def _labels(report: Analysis, rows: pd.DataFrame) -> pd.Series:
    return rows["system"].mask(rows["system"].isin(report.ceilings), rows["system"] + " (ceiling)")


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
    chart = Chart(
        "comparison", caption, "plot_comparison", [ranked], 0.6 + 0.3 * len(ranked), {"metrics": metrics}
    )
    return Section("Verdict", charts=[chart], verdict=verdict(report))


def _devices(report: Analysis) -> Section:
    """Quality beside latency and memory. Each run of rows says which model each kind of figure is for."""
    costs, summary = report.hardware, report.summary
    weighed = costs["system"][costs["basis"] == "measured"]
    as_run = summary[summary["answer_p50_ms"].notna() & ~summary["system"].isin(weighed)]
    as_run = as_run.assign(
        basis="as run", cached_latency_s=(as_run["recall_p50_ms"] + as_run["answer_p50_ms"]) / 1000
    )
    rows = pd.DataFrame([*costs.to_dict("records"), *as_run.to_dict("records")], columns=costs.columns)
    if rows.empty:
        return Section("Devices")
    rows = rows.sort_values("basis", key=lambda basis: basis == "projected", kind="stable", ignore_index=True)
    seen = summary.set_index("system")["fitted_share"]
    cut = rows["system"].map(seen) < 1
    shown = rows.assign(
        system=_labels(report, rows) + (" (saw " + rows["system"].map(seen).map(share) + ")").where(cut, ""),
        latency=rows.apply(_seconds, axis="columns", args=("latency_s",)),
        cached=rows.apply(_seconds, axis="columns", args=("cached_latency_s",)),
        vram=rows.apply(_memory, axis="columns"),
    )
    quality = _ANSWERS if report.answered else ["evidence_recall"]
    table = cells(shown, ["system", *quality, "latency", "cached", "vram"])
    table.index = pd.Index([_source_of_figures(report, row) for _, row in rows.iterrows()])
    table = table.loc[table.index.unique()]

    notes = [f"Latency includes a reply of {rows['reply_tokens'].fillna(SHORTEST_REPLY).max():.0f} tokens."]
    if (projected := rows["basis"] == "projected").any():
        notes.append("~ marks a projection.")
    if (cut & projected).any():
        notes.append("A system that saw only part of the history is projected for all of it.")
    lines = rows.assign(note=rows["note"].map(str.splitlines, na_action="ignore")).explode("note")
    for line, systems in lines.groupby("note", sort=False)["system"].unique().items():
        notes.append(str(line) if len(systems) == len(summary) else f"{listed(list(systems))}: {line}")
    defined = [_AT_HALF_IN_SHORT] if heading(AT_HALF) in table else []
    return Section("Devices", table, [*defined, *(notes if len(costs) else [])])


def _source_of_figures(report: Analysis, row: pd.Series) -> str:
    run = report.run_of[row["system"]]
    reader = run["reader"] and model_name(run["reader"]["name"])
    if row["basis"] == "measured":
        return f"host ({_machine(run)}): all measured, with {reader}"
    if row["basis"] == "as run":  # A server may be on any machine.
        return f"where the reader ran: all measured, with {reader}; no cold start was timed"
    source = f"{row['profile']}: latency and VRAM projected for {row['model']}"
    if not reader:
        return source
    # "mistral-7b:q4_k_m" may well be the file "Mistral-7B-Instruct-v0.3-Q4_K_M.gguf".
    projected, read = (set(re.findall("[a-z0-9]+", name.lower())) for name in (row["model"], reader))
    another = "" if projected <= read else "another model, "
    return f"{source}; accuracy and hallucination measured with {another}{reader}"


def _seconds(row: pd.Series, column: str) -> str | None:
    if column == "latency_s" and pd.notna(row["fits"]) and not row["fits"]:
        return "does not fit"
    if pd.isna(seconds := row[column]):
        return None
    return "~" * (row["basis"] == "projected") + f"{seconds:,.{2 if seconds < 1 else 1}f} s"


def _memory(row: pd.Series) -> str | None:
    if row["basis"] == "projected":
        return f"~{row['vram_mib'] / 1024:.1f} of {row['available_mib'] / 1024:.1f} GiB"
    if pd.notna(row["vram_mib"]):
        return f"{row['vram_mib'] / 1024:.1f} GiB"
    return f"RAM {row['peak_rss_mib'] / 1024:.1f} GiB" if pd.notna(row["peak_rss_mib"]) else None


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
        columns = [*_ANSWERS, "coverage", "evidence_recall"]
    else:
        columns = ["evidence_recall", "all_evidence", "recall@10", "context_tokens", "recall_p50_ms"]
    summary = report.summary.assign(system=_labels(report, report.summary))
    table = cells(summary, ["system", *columns], intervals=True)
    return Section(
        "Scores",
        table,
        [
            "Brackets hold 95% intervals, and n is the number of questions behind a figure.",
            _which_is_memlab(report),
        ],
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
    metrics = [*_ANSWERS, "evidence_recall"] if report.answered else ["evidence_recall", "recall@10"]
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
    curves, charts = report.curves, []
    for name, column, caption in (
        ("latency", "latency_s", "Projected latency as the history grows."),
        ("vram", "vram_mib", "Projected VRAM as the history grows."),
    ):
        caption += " A marker is the longest history that fits."
        if panels := [
            panel
            for _, panel in curves.groupby(["profile", "model"], sort=False)
            if panel[column].notna().any()
        ]:
            charts.append(Chart(name, caption, f"plot_{name}", panels, 3))
    notes = ["The table is measured in this run."]
    if not all(run["reader"] for run in report.runs):
        notes.append("Without a reader, token counts are estimates.")
    return Section("Cost", table, notes, charts)


def _systems(report: Analysis) -> Section:
    defaults, rows = Config().knobs(), []
    for label, system in report.systems.items():
        kind, knobs = system["kind"], system["knobs"]
        words = system.get("description") or (BUILT_INS[kind][1] if kind in BUILT_INS else "Your own system.")
        changed = [
            f"{name} = {json.dumps(value, ensure_ascii=False)}"
            for name, value in knobs.items()
            if json.dumps(value) != json.dumps(defaults.get(name, value))
            and (kind == "tiered" or name in ("budget", "embedder"))
        ]
        rows.append((label, words + (f"\nUnlike today's defaults: {', '.join(changed)}." if changed else "")))
    return Section(
        "Systems", pd.DataFrame(rows, columns=["system", "what it puts in the context"]), prose=True
    )


def _terms(sections: list[Section]) -> Section:
    """Of those columns and causes that the report shows."""
    shown = {str(name).partition("\n")[0] for section in sections for name in section.table}
    meanings = {column.heading: column.meaning for column in COLUMNS.values() if column.meaning} | CAUSES
    rows = [("context", "The text that a system picks from the conversation for one question.")]
    if "accuracy" in shown:
        rows.append(("reader", "The model that answers each question from a system's context."))
    rows += [(term, meaning) for term, meaning in meanings.items() if term in shown]
    return Section("Terms", pd.DataFrame(rows, columns=["term", "meaning"]), prose=True)


def _settings(report: Analysis) -> Section:
    rows, captions = [], []
    for run in report.runs:
        for name, value in _settings_of(run).items():
            if value:
                rows.append((name, str(value)))
                captions.append(run.get("name", ""))
    table = pd.DataFrame(rows, captions if len(report.runs) > 1 else None, ["setting", "value"])
    steps = (
        ", ".join(f"{name} {value}" for name, value in step.items() if value not in (None, []))
        for step in report.manifest.get("rescored", [])
    )
    notes = [*(f"Rescored from saved rows: {step}." for step in steps), "manifest.json has every knob."]
    return Section("Settings", table, notes, prose=True)


def _settings_of(run: dict[str, Any]) -> dict[str, Any]:
    """A setting that does not apply, or that version 0.1.0 did not record, has a false value."""
    data, code, systems = run["dataset"], run["code"], run["systems"].values()
    budgets = sorted({one["knobs"]["budget"] for one in systems})
    size = counted(data["conversations"], "conversation")
    settings = {
        "data": f"{_data(run)}, {size}, checksum {data['checksum'][:12]}",
        "sample": data["sample"] and f"{data['sample']:,} questions, seed {data['seed']}",
        "source": " ".join(f"{line.rstrip('.')}." for line in [data["credit"], *data["notes"]] if line),
        "budget": listed([f"{budget:,}" for budget in budgets]) + " tokens",
        "embedder": listed(sorted({one["knobs"]["embedder"] for one in systems})),
        "session": run["live"] and "Questions are asked within the last session.",
        "buffer rounds": any(one["kind"] == "buffer" for one in systems) and run.get("buffer_rounds"),
    }
    if reader := run["reader"]:
        check = "off" if run.get("answer_check") is None else f"on for all, at {run['answer_check']}"
        settings |= {
            "reader": f"{reader['name']}, with a window of {reader['n_ctx']:,} tokens",
            "longest reply": run.get("reply_tokens") and f"{run['reply_tokens']:,} tokens",
            "confidence": run.get("confidence"),
            "answer check": "answer_check" in run and check,
            "scoring": run["judge"] or f"memlab's rules, version {run['scoring_version']}",
        }
    return settings | {
        "projected model": run["projected_model"],
        "machine": _machine(run),
        "run": f"{run['run']}, {run['created']}, memlab {code['memlab']} (source {code['source']})",
    }


def _machine(run: dict[str, Any]) -> str:
    return "{system} {architecture}, {cores} cores".format(**run["machine"])
