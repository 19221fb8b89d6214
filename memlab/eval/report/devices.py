"""The table of each system's quality beside its latency and memory, on each device."""

import re

import pandas as pd

from memlab.eval.costs import SHORTEST_REPLY
from memlab.eval.markup import listed, share
from memlab.eval.report.analysis import Analysis
from memlab.eval.report.columns import cells
from memlab.eval.report.settings import machine_name, reader_names
from memlab.eval.report.tables import ANSWER_METRICS, AT_HALF


def device_table(report: Analysis) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the notes below it. A row's caption says which model each kind of figure is for."""
    rows = _rows(report)
    if rows.empty:
        return rows, []
    saw = (" (saw " + rows["fitted_share"].map(share) + ")").where(rows["fitted_share"] < 1, "")
    shown = rows.assign(
        system=rows["system"].map(report.display_name) + saw,
        latency=rows.apply(_seconds, axis="columns", args=("latency_s",)),
        cached=rows.apply(_seconds, axis="columns", args=("cached_latency_s",)),
        vram=rows.apply(_memory, axis="columns"),
    )
    quality = ANSWER_METRICS if report.answered else ["evidence_recall"]
    table = cells(shown, ["system", *quality, "latency", "cached", "vram"])
    table.index = pd.Index([_caption(report, row) for _, row in rows.iterrows()])
    return table.loc[table.index.unique()], _notes(report, rows)


def _rows(report: Analysis) -> pd.DataFrame:
    """Measured ones first. A system whose reader was not timed cold has the run's own times instead."""
    costs, summary = report.hardware, report.summary
    as_run = summary[summary["answer_p50_ms"].notna() & summary["memory_basis"].isna()]
    as_run = as_run.assign(
        basis="as run", cached_latency_s=(as_run["recall_p50_ms"] + as_run["answer_p50_ms"]) / 1000
    )
    rows = pd.DataFrame([*costs.to_dict("records"), *as_run.to_dict("records")], columns=costs.columns)
    rows["fitted_share"] = rows["system"].map(summary.set_index("system")["fitted_share"])
    return rows.sort_values("basis", key=lambda basis: basis == "projected", kind="stable", ignore_index=True)


def _notes(report: Analysis, rows: pd.DataFrame) -> list[str]:
    notes, projected = [], rows["basis"] == "projected"
    if rows[AT_HALF].notna().any():
        notes.append(
            '"Wrong at half" is the hallucination rate on the half of the questions that each is surest of.'
        )
    if len(report.hardware):
        longest = rows["reply_tokens"].fillna(SHORTEST_REPLY).max()
        notes.append(f"Latency includes a reply of {longest:.0f} tokens.")
    if projected.any():
        notes.append("~ marks a projection.")
    if (projected & (rows["fitted_share"] < 1)).any():
        notes.append("A system that saw only part of the history is projected for all of it.")
    lines = rows.assign(note=rows["note"].map(str.splitlines, na_action="ignore")).explode("note")
    for line, systems in lines.groupby("note", sort=False)["system"].unique().items():
        notes.append(str(line) if len(systems) == len(report.systems) else f"{listed(list(systems))}: {line}")
    return notes


def _caption(report: Analysis, row: pd.Series) -> str:
    run = report.run_of[row["system"]]
    reader = listed(reader_names([run]))
    if row["basis"] == "measured":
        return f"host ({machine_name(run)}): all measured, with {reader}"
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
