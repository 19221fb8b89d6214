"""What a report says about how its runs were made, from their manifests."""

import json
import re

import pandas as pd

from memlab.config import Config
from memlab.eval.lineup import BUILT_INS
from memlab.eval.markup import counted, listed
from memlab.eval.report.analysis import Analysis, Record


def title(report: Analysis) -> str:
    data = listed([data_name(part.runs[0]) for part in report.parts])
    readers = reader_names(report.runs)
    reading = f"read by {listed(readers)}" if readers else "retrieval only"
    return f"{counted(len(report.systems), 'system')} on {data}, {reading}"


def subtitle(report: Analysis) -> str:
    names = [run["name"] for run in report.runs if run.get("name", "") not in ("", run["dataset"]["name"])]
    day = max(run["created"] for run in report.runs)[:10]
    return f"memlab comparison {report.manifest['run']}{f' ({listed(names)})' if names else ''}, {day}"


def data_name(run: Record) -> str:
    data = run["dataset"]
    chosen = [data[key] for key in ("split", "language", "category") if data.get(key) not in (None, "all")]
    return f"{data['name']} ({', '.join([*chosen, counted(data['questions'], 'question')])})"


def reader_names(runs: list[Record]) -> list[str]:
    """Each once. A hub model comes without its owner and revision, which the settings give."""
    names = (run["reader"]["name"] for run in runs if run["reader"])
    return list(dict.fromkeys(re.sub(r"^[\w.-]+/([^@/]+)@[0-9a-f]+", r"\1", name) for name in names))


def machine_name(run: Record) -> str:
    return "{system} {architecture}, {cores} cores".format(**run["machine"])


def system_table(report: Analysis) -> pd.DataFrame:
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
    return pd.DataFrame(rows, columns=["system", "what it puts in the context"])


def settings_table(report: Analysis) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the notes below it. Only the runs of a joined report need captions."""
    rows = [
        (run["name"] if len(report.runs) > 1 else "", name, str(value))
        for run in report.runs
        for name, value in _settings_of(run).items()
        if value
    ]
    steps = (
        ", ".join(f"{name} {value}" for name, value in step.items() if value not in (None, []))
        for step in report.manifest.get("rescored", [])
    )
    notes = [*(f"Rescored from saved rows: {step}." for step in steps), "manifest.json has every knob."]
    return pd.DataFrame(rows, columns=["run", "setting", "value"]).set_index("run"), notes


def _settings_of(run: Record) -> Record:
    """A setting that does not apply, or that version 0.1.0 did not record, has a false value."""
    data, code, systems = run["dataset"], run["code"], run["systems"].values()
    budgets = sorted({one["knobs"]["budget"] for one in systems})
    size = counted(data["conversations"], "conversation")
    settings = {
        "data": f"{data_name(run)}, {size}, checksum {data['checksum'][:12]}",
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
        "machine": machine_name(run),
        "run": f"{run['run']}, {run['created']}, memlab {code['memlab']} (source {code['source']})",
    }
