"""How each column of a report is headed, written and defined."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from memlab.eval.markup import MISSING, at_least, share
from memlab.eval.metrics import BUDGETS


class Column(NamedTuple):
    heading: str
    form: str
    meaning: str = ""


_SHARE = "{:.0%}"
COLUMNS = {
    "accuracy": Column("accuracy", _SHARE, "Right answers, as a share of the questions that have an answer."),
    "hallucination_rate": Column(
        "hallucination",
        _SHARE,
        "Wrong answers, as a share of all the questions. Any answer to an unanswerable question is wrong. "
        'Saying "I don\'t know" is not, so a system can lower this rate by answering less.',
    ),
    "coverage": Column(
        "coverage",
        _SHARE,
        "The share of all the questions on which the system gave an answer, right or wrong.",
    ),
    "hallucination_at_half": Column(
        "wrong at half",
        _SHARE,
        "The hallucination rate at equal coverage, which silence cannot lower. Each system keeps the answers "
        "that the reader was surest of, until they cover half of the questions; this is the share of those "
        "that are wrong. A system that answers fewer than half cannot get there. It has a bound (≥), which "
        "supposes that every answer it would have to add is right.",
    ),
    "evidence_recall": Column(
        "evidence",
        _SHARE,
        "Evidence recall: of the turns that a question is labelled as needing, the share in the context.",
    ),
    **{f"evidence_recall@{budget}": Column(f"{budget:,} tokens", _SHARE) for budget in BUDGETS},
    "all_evidence": Column(
        "all evidence", _SHARE, "The share of contexts with all that their question needs."
    ),
    "nothing_recalled": Column(
        "nothing recalled", _SHARE, "The share of answerable questions for which the system recalled nothing."
    ),
    "cited_recall": Column(
        "cited only", _SHARE, "The share of needed turns that a summary or a fact only stands for."
    ),
    "recall@10": Column(
        "recall@10",
        _SHARE,
        "The share of needed turns among the top 10 search hits, before any budget. Likewise for 5 and 30.",
    ),
    "recall@5": Column("recall@5", _SHARE),
    "recall@30": Column("recall@30", _SHARE),
    "mrr": Column("MRR", "{:.2f}", "One over the rank of the first needed turn among the search hits."),
    "ndcg@10": Column("nDCG@10", "{:.2f}", "How near the top 10 hits come to the best possible order."),
    "context_tokens": Column("context tokens", "{:,.0f}", "The mean length of the system's context."),
    "prompt_tokens": Column("prompt tokens", "{:,.0f}", "The mean length of the whole prompt."),
    "recall_p50_ms": Column(
        "lookup ms", "{:,.1f}", "The median time that the system took to make a context."
    ),
    "recall_p95_ms": Column("lookup p95", "{:,.1f}"),
    "answer_p50_ms": Column(
        "answer ms", "{:,.0f}", "The reader's median time in this run, in which it could reuse a prefix."
    ),
    "answer_p95_ms": Column("answer p95", "{:,.0f}"),
    "latency": Column(
        "latency",
        "{}",
        "The time for the lookup, a typical prompt and a reply, from a cold start.",
    ),
    "cached": Column("cached", "{}", "The latency when a context that did not change is still in the cache."),
    "vram": Column("VRAM", "{}", "GPU or unified memory for the model and the system's longest prompt."),
}


def heading(name: str) -> str:
    return COLUMNS[name].heading if name in COLUMNS else name.replace("_", " ")


def cells(frame: pd.DataFrame, columns: Sequence[str], intervals: bool = False) -> pd.DataFrame:
    """`columns` as text under their headings, without those that hold nothing.

    With `intervals`, a figure also gets its interval and its n. An n that all rows share goes on a second
    line of the heading.
    """
    table = {}
    for name in columns:
        present = frame[name].notna()
        if not present.any():
            continue
        title, text = (
            heading(name),
            frame[name].astype(object).map(lambda value, name=name: cell(name, value)),
        )
        if intervals and f"{name}_n" in frame:
            low, high = (frame[f"{name}_{end}"].map(COLUMNS[name].form.format) for end in ("low", "high"))
            text += (" [" + low + ", " + high + "]").str.replace("%", "")
            sizes = frame[f"{name}_n"].map("n={:,}".format)
            if sizes[present].nunique() == 1:
                title += "\n" + sizes[present].iloc[0]
            else:
                text += " " + sizes
        absent = frame.get(f"{name}_least", pd.Series(float("nan"), frame.index)).map(at_least)
        table[title] = text.where(present, absent).tolist()
    return pd.DataFrame(table)


def cell(name: str, value: Any) -> str:
    if pd.isna(value):
        return MISSING
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if name in COLUMNS:
        form = COLUMNS[name].form
        return share(value) if form == _SHARE else form.format(value)
    if name == "p":
        return p_value(value)
    return f"{value:,}" if pd.api.types.is_integer(value) else f"{value:.3f}"


def points(difference: float, digits: int = 0) -> str:
    """A difference of shares in percentage points."""
    return f"{100 * difference:+z.{digits}f}"


def p_value(p: float, at_floor: bool = False) -> str:
    return f"<{math.ceil(p * 1000) / 1000:.3f}" if at_floor or p < 0.001 else f"{p:.3f}"


def p_statement(p: float, at_floor: bool) -> str:
    text = p_value(p, at_floor)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"
