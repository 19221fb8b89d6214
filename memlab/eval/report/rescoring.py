"""What a run's saved replies give under other scoring rules, or behind a filter. No reader is needed."""

from typing import Any

import numpy as np
import pandas as pd

from memlab.errors import InputError
from memlab.eval.metrics import BUDGET_METRICS
from memlab.eval.report.tables import summarise
from memlab.eval.rows import question_scores
from memlab.eval.scoring import score

_OF_A_REPLY = [
    *("context", "reply", "reply_outcome", "reply_f1", "grounding", "confidence"),
    *("prompt_tokens", "cached_tokens", "completion_tokens", "first_token_ms", "answer_ms"),
]
_OF_A_CONTEXT = ["evidence_recall", "all_evidence", "cited_recall", "context_tokens", *BUDGET_METRICS]


def scored_again(rows: pd.DataFrame) -> pd.DataFrame:
    """The saved replies under today's scoring rules."""
    rows = rows.copy()
    replied = rows[rows["reply_outcome"].notna()]
    if replied["reply"].isna().any():
        raise InputError("this run was saved without text, so its replies cannot be scored again")
    scores = list(map(score, replied["reply"], replied["answers"], replied["question"]))
    rows.loc[replied.index, "reply_outcome"] = np.array([one.outcome for one in scores], object)
    rows.loc[replied.index, "reply_f1"] = np.array([one.f1 for one in scores], float)
    return _settled(rows)


def with_gate(rows: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """The rows of a system that abstains, with no context, wherever `support` is below the threshold."""
    gated = rows["support"] < threshold
    if (lost := rows["gated"] & rows["support"].notna() & ~gated).any():
        raise InputError(
            f"the gate of {rows['system'][lost].iloc[0]!r} withheld contexts that {threshold:g} "
            "lets through, and the reader never saw them; start from a run with gate=false"
        )
    rows = rows.assign(gated=rows["gated"] | gated)
    rows.loc[gated & rows["outcome"].notna(), ["outcome", "f1"]] = ("abstained", 0.0)
    rows.loc[gated, _OF_A_REPLY] = np.nan
    rows.loc[gated, _OF_A_CONTEXT] *= 0  # What does not apply to a question stays NaN.
    rows.loc[gated & rows["nothing_recalled"].notna(), "nothing_recalled"] = 1.0
    rows.loc[gated, ["rejected", "truncated"]] = False
    return rows


def with_check(rows: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """The rows as a run with this answer-check threshold would give them. 0 turns the check off."""
    return _settled(rows.assign(rejected=rows["grounding"] < threshold))


def sweep(rows: pd.DataFrame, knob: str) -> pd.DataFrame:
    """Each system's answers at each threshold of the "gate" or the "check", with the other as it was run.

    A gate's sweep starts above the support of the last question that it withheld in the run.
    """
    if knob not in ("gate", "check"):
        raise InputError(f'the knob to sweep is "gate" or "check", not {knob!r}')
    signal, apply = ("support", with_gate) if knob == "gate" else ("grounding", with_check)
    metrics = ["accuracy", "hallucination_rate", "abstention_rate", "gated_answerable", "evidence_recall"]
    records = []
    for system, group in rows.groupby("system", sort=False):
        withheld = group["support"][group["gated"]].max() if knob == "gate" else np.nan
        for threshold in np.linspace(0, 1, 21):
            if group[signal].notna().any() and not threshold <= withheld:
                means = question_scores(apply(group, threshold))[metrics].mean()
                records.append((system, knob, float(threshold), *means))
    return pd.DataFrame(records, columns=["system", "knob", "threshold", *metrics])


def ablation(rows: pd.DataFrame, knobs: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """Each system with the gate and the answer check off and on, at the thresholds in its `knobs`.

    A gate that withheld contexts in the run cannot be turned off afterwards, so that variant is absent.
    """
    variants = []
    for system, group in rows.groupby("system", sort=False):
        own = knobs[str(system)]
        gates = {"on": group} if group["gated"].any() else {"off": group}
        if "off" in gates and group["support"].notna().any():
            gates["on"] = with_gate(group, own["gate_threshold"])
        for gate, gated in gates.items():
            for check, threshold in (("off", 0), ("on", own["answer_threshold"])):
                variants.append(with_check(gated, threshold).assign(gate=gate, check=check))
    return summarise(pd.concat(variants, ignore_index=True), ("system", "gate", "check"))


def _settled(rows: pd.DataFrame) -> pd.DataFrame:
    replied = rows["reply_outcome"].notna()
    return rows.assign(
        outcome=rows["outcome"].mask(replied, rows["reply_outcome"].mask(rows["rejected"], "abstained")),
        f1=rows["f1"].mask(replied, rows["reply_f1"].mask(rows["rejected"], 0.0)),
    )
