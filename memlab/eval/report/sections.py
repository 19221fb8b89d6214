"""What a report says: titled tables of formatted cells, the same for the terminal, Markdown and HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from memlab.eval.prompts import ANSWER_TOKENS
from memlab.eval.rows import QUESTION_KEY
from memlab.eval.statistics import MIN_CLUSTERS

if TYPE_CHECKING:
    from memlab.eval.report import Report

MISSING = "-"
_HEADINGS = {
    "hallucination_rate": "hallucination",
    "abstention_rate": "abstention",
    "abstention_answerable": "abstention, answerable",
    "abstention_unanswerable": "abstention, unanswerable",
    "gated_answerable": "gated, answerable",
    "f1": "F1",
    "mrr": "MRR",
    "ndcg@10": "nDCG@10",
    "auroc": "AUROC",
    "p_holm": "p (Holm)",
    "n_ctx": "n_ctx",
    "peak_rss_mib": "RSS MiB",
    "vram_mib": "VRAM MiB",
    "cached_latency_s": "cached s",
    "latency_s": "cold s",
}
_RANKING = [
    "recall@5",
    "recall@10",
    "recall@30",
    "answerable_recall@10",
    "any@10",
    "all@10",
    "mrr",
    "ndcg@10",
]
_TIMING = ["recall_p50_ms", "recall_p95_ms", "answer_p50_ms", "answer_p95_ms"]
_TESTS = ["system", "versus", "metric", "n", "difference", "low", "high", "higher", "lower", "unit", "p_holm"]
_HARDWARE = [
    *("profile", "system", "index", "basis", "accuracy", "hallucination_rate", "prompt_tokens", "n_ctx"),
    *("latency_s", "cached_latency_s", "vram_mib", "peak_rss_mib", "fits", "max_context", "model"),
]
_QUALITY = ["accuracy", "f1", "hallucination_rate", "abstention_rate", "evidence_recall", "recall@10"]


@dataclass(frozen=True)
class Section:
    title: str
    table: pd.DataFrame
    note: str = ""
    figures: Sequence[str] = ()


def cells(frame: pd.DataFrame, columns: Sequence[str], intervals: bool = False) -> pd.DataFrame:
    """`columns` as text under readable headings, without those that hold nothing."""
    table = {}
    for name in columns:
        if frame[name].notna().any():
            text = [_cell(name, value) for value in frame[name]]
            if intervals and f"{name}_low" in frame:
                spans = zip(text, frame[f"{name}_low"], frame[f"{name}_high"], strict=True)
                text = [
                    mean if mean == MISSING else f"{mean} [{low:.2f}, {high:.2f}]"
                    for mean, low, high in spans
                ]
            table[_HEADINGS.get(name, name.replace("_", " "))] = text
    return pd.DataFrame(table)


def _cell(name: str, value: Any) -> str:
    if pd.isna(value):
        return MISSING
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if isinstance(value, int) or name.endswith(("_tokens", "_mib", "max_context")):
        return f"{value:,.0f}"
    if name in ("p", "p_holm") and value < 0.001:
        return "<0.001"
    if name.endswith("_ms"):
        return f"{value:,.1f}"
    return f"{value:,.2f}" if name.endswith("_s") else f"{value:.3f}"


def preamble(report: "Report") -> list[str]:
    """What was run, and what limits its meaning."""
    lines = []
    for run in report.runs:
        data, reader = run["dataset"], run["reader"]
        chosen = "".join(f", {name} {data[name]}" for name in ("split", "language") if data[name])
        lines.append(
            f"{run.get('name', 'Run')} {run['run']}: {_counted(data['questions'], 'question')} on "
            f"{_counted(data['conversations'], 'conversation')} of {data['name']}{chosen}. "
            + (f"Reader: {reader['name']}." if reader else "No reader: retrieval only, estimated tokens.")
            + (f" Judge: {run['judge']}." if run["judge"] else "")
        )
        if data["conversations"] < MIN_CLUSTERS:
            lines.append("Intervals and tests are by question, and hold for these conversations only.")
        if reader and any(one["knobs"]["budget"] >= reader["n_ctx"] for one in run["systems"].values()):
            lines.append(f"Budgets were cut to fit the reader's window of {reader['n_ctx']:,} tokens.")
    scorers = {run["judge"] or f"rules v{run['scoring_version']}" for run in report.runs if run["reader"]}
    if len(scorers) > 1:
        lines.append(
            f"These runs were scored differently ({', '.join(sorted(scorers))}), so their answers do not "
            "compare. Use --rescore."
        )
    for step in report.manifest.get("rescored", []):
        changes = (f"{name} {value}" for name, value in step.items() if value not in (None, []))
        lines.append(f"Rescored from saved rows: {', '.join(changes)}.")
    answerable = report.questions[report.questions["answerable"]].drop_duplicates(QUESTION_KEY)
    if unlabelled := sum(not evidence for evidence in answerable["evidence"]):
        lines.append(
            f"Recall leaves out {_counted(unlabelled, 'answerable question')} with no labelled evidence."
        )
    unscored = report.rows[report.rows["status"] != "scored"]
    for (system, status), group in unscored.groupby(["system", "status"], sort=False):
        reasons = group["reason"].dropna()
        lines.append(
            f"{system}: {len(group):,} {status}" + (f" ({reasons.iloc[0]})." if len(reasons) else ".")
        )
    return list(dict.fromkeys(lines))


def headline(report: "Report") -> list[Section]:
    """The few narrow tables that a terminal shows."""
    summary = report.summary
    answered = summary["abstention_rate"].notna().any()
    quality = ["accuracy", "hallucination_rate", "abstention_rate"] if answered else ["recall@10", "mrr"]
    quality.append("evidence_recall")
    costs = ["prompt_tokens", "recall_p50_ms", "answer_p50_ms", "peak_rss_mib", "vram_mib"]
    table = cells(summary, ["system", "n", *quality, *costs])
    short = {
        "evidence recall": "evidence",
        "prompt tokens": "tokens",
        "recall p50 ms": "lookup ms",
        "answer p50 ms": "answer ms",
    }
    cut = summary[summary["fitted_share"] < 1]
    notes = [f"{one['system']} fitted {one['fitted_share']:.0%} of the history." for _, one in cut.iterrows()]
    sections = [Section("Measured", table.rename(columns=short), " ".join(["Times are medians.", *notes]))]
    if report.questions["language"].nunique() > 1:
        sections.append(
            Section("By language", cells(_by_language(report), ["language", "system", "n", *quality]))
        )
    if (report.hardware["basis"] == "projected").any():
        shown = ["profile", "system", "basis", *(quality[:2] if answered else quality[-1:]), "prompt_tokens"]
        table = cells(report.hardware, [*shown, "latency_s", "cached_latency_s", "vram_mib", "fits"])
        sections.append(Section("Hardware", table.rename(columns=short), _hardware_note(report)))
    return sections


def full(report: "Report") -> list[Section]:
    summary, hardware = report.summary, report.hardware
    answered = summary["abstention_rate"].notna().any()
    sections = [
        Section(
            "Summary",
            cells(summary, ["system", "n", *_QUALITY], intervals=True),
            "Brackets hold 95% intervals. Accuracy is over answerable questions; hallucination and "
            "abstention are over all.",
            ["comparison"],
        ),
        Section(
            "Paired tests",
            cells(report.tests(), _TESTS),
            "The first system minus the second, and on how many questions it was higher and lower. P-values "
            "are corrected for all the tests in this table; the intervals are not.",
        ),
        Section(
            "By language", cells(_by_language(report), ["language", "system", "n", *_QUALITY], intervals=True)
        ),
        Section(
            "By category",
            cells(
                report.by("category").sort_values("category", kind="stable"),
                ["category", "system", "n", *_QUALITY],
            ),
            figures=["categories"],
        ),
        Section(
            "Retrieval",
            cells(summary, ["system", "evidence_recall", "cited_recall", *_RANKING, "gated_answerable"]),
            "Ranking metrics are over all questions with labelled evidence, unless they say answerable.",
        ),
        Section(
            "Support", cells(report.auroc(), ["system", "language", "answerable", "unanswerable", "auroc"])
        ),
    ]
    if answered:
        columns = ["accuracy", "f1", "hallucination_rate", "abstention_answerable", "abstention_unanswerable"]
        table = cells(report.ablation(), ["system", "gate", "check", *columns])
        note = "Worked out from the saved replies, at each system's configured thresholds."
        sections.append(Section("Gate and answer check", table, note, ["gate", "check"]))
    columns = [
        "system",
        "prompt_tokens",
        "history_tokens",
        "fitted_share",
        *_TIMING,
        "peak_rss_mib",
        "vram_mib",
    ]
    sections.append(
        Section("Cost", cells(summary, columns), "Measured. Answer times include prefix caching.")
    )
    caveats = [line for note in hardware["note"] for line in note.splitlines()]
    note = " ".join([_hardware_note(report), *dict.fromkeys(caveats)])
    sections.append(Section("Hardware", cells(hardware, _HARDWARE), note, ["latency", "vram"]))
    return [section for section in sections if len(section.table)]


def credits(report: "Report") -> list[str]:
    lines = []
    for run in report.runs:
        data, machine = run["dataset"], run["machine"]
        lines += [f"Data: {data['credit']}."] if data["credit"] else []
        lines += data["notes"]
        lines.append(
            f"memlab {run['code']['memlab']} (source {run['code']['source']}) on {machine['system']} "
            f"{machine['architecture']} with {machine['cores']} cores, {run['created']}."
        )
    return list(dict.fromkeys(lines))


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def _by_language(report: "Report") -> pd.DataFrame:
    return report.by("language").sort_values("language", kind="stable")


def _hardware_note(report: "Report") -> str:
    models = report.hardware.groupby("basis", sort=False)["model"].unique()
    sources = " and ".join(f"{basis} for {', '.join(names)}" for basis, names in models.items())
    return (
        f"Latency (lookup, prompt and a {ANSWER_TOKENS}-token reply) and memory are {sources}. Projections "
        "take full-context at its true length. Quality is measured here, with each profile's knobs."
    )
