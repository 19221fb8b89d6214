"""The per-question table: its columns, its scores, and what other thresholds would give."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from memlab.errors import InputError
from memlab.eval.metrics import BUDGET_METRICS, CUTOFFS, DEPTH, RANKING_METRICS
from memlab.eval.scoring import score

QUESTION_KEY = ["dataset", "conversation", "question_id"]
TEXT_COLUMNS = ["question", "answers", "reply", "reason", "context", "evidence_text"]
_NAMES = ["system", "profile", *QUESTION_KEY, "language", "category", "status", "outcome", "reply_outcome"]
_FLAGS = ["answerable", "gated", "rejected", "truncated"]
_READER_COSTS = ["prompt_tokens", "cached_tokens", "completion_tokens", "first_token_ms", "answer_ms"]
_CONTEXT_METRICS = ["evidence_recall", "all_evidence", "nothing_recalled", "cited_recall", *BUDGET_METRICS]
_NUMBERS = [
    *("f1", "reply_f1", "confidence", "support", "grounding", *_CONTEXT_METRICS, *RANKING_METRICS),
    *("context_tokens", "history_tokens", "fitted_share", "recall_ms", *_READER_COSTS),
]


def row_frame(records: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows with every column present and typed. What was not measured is NaN."""
    columns = [*_NAMES, *TEXT_COLUMNS, "evidence", "index", *_FLAGS, *_NUMBERS]
    rows = pd.DataFrame(list(records), columns=columns, dtype=object)
    rows[_FLAGS] = rows[_FLAGS].eq(True)
    return rows.astype(dict.fromkeys(_NUMBERS, float))


def question_scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Each scored row's value of every metric that is a mean from 0 to 1; NaN where it does not apply."""
    rows = rows[rows["status"] == "scored"]
    answerable, has_outcome = rows["answerable"], rows["outcome"].notna()
    correct = (rows["outcome"] == "correct") & answerable
    abstained = rows["outcome"] == "abstained"

    def share(flags: pd.Series, among: pd.Series) -> pd.Series:
        return flags.astype(float).where(among)

    scores = {
        "accuracy": share(correct, has_outcome & answerable),
        "f1": rows["f1"].where(answerable),
        "hallucination_rate": share(~correct & ~abstained, has_outcome),
        "abstention_rate": share(abstained, has_outcome),
        "abstention_answerable": share(abstained, has_outcome & answerable),
        "abstention_unanswerable": share(abstained, has_outcome & ~answerable),
        "gated_answerable": share(rows["gated"], rows["support"].notna() & answerable),
        **{name: rows[name] for name in (*_CONTEXT_METRICS, *RANKING_METRICS)},
        **{f"answerable_recall@{k}": rows[f"recall@{k}"].where(answerable) for k in CUTOFFS},
    }
    labels = rows[["system", "profile", *QUESTION_KEY, "language", "category"]]
    return labels.assign(cluster=rows["dataset"] + "/" + rows["conversation"], **scores)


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
    """The rows as a run with this gate threshold would give them. 0 turns the gate off."""
    gated = rows["support"] < threshold
    if (lost := rows["gated"] & rows["support"].notna() & ~gated).any():
        raise InputError(
            f"the gate of {rows['system'][lost].iloc[0]!r} withheld questions that {threshold:g} "
            "lets through, and the reader never saw them; start from a run with gate=false"
        )
    rows = rows.assign(gated=rows["gated"] | gated)
    rows.loc[gated & rows["outcome"].notna(), ["outcome", "f1"]] = ("abstained", 0.0)
    rows.loc[gated, ["reply", "reply_outcome", "reply_f1", "grounding", *_READER_COSTS]] = np.nan
    rows.loc[gated, ["evidence_recall", "cited_recall", "context_tokens"]] *= 0
    rows.loc[gated, ["rejected", "truncated"]] = False
    return rows


def with_check(rows: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """The rows as a run with this answer-check threshold would give them. 0 turns the check off."""
    return _settled(rows.assign(rejected=rows["grounding"] < threshold))


def _settled(rows: pd.DataFrame) -> pd.DataFrame:
    replied = rows["reply_outcome"].notna()
    return rows.assign(
        outcome=rows["outcome"].mask(replied, rows["reply_outcome"].mask(rows["rejected"], "abstained")),
        f1=rows["f1"].mask(replied, rows["reply_f1"].mask(rows["rejected"], 0.0)),
    )


def failure_causes(rows: pd.DataFrame) -> pd.Series:
    """Why each failed question failed, by the first stage that lost it. Other rows are left out."""
    answerable, outcome = rows["answerable"], rows["outcome"]
    incomplete = rows["evidence_recall"] < 1
    missed = outcome != np.where(answerable, "correct", "abstained")
    failed = (rows["status"] == "scored") & missed.where(outcome.notna(), incomplete)
    causes = {
        "gated": rows["gated"] | (rows["rejected"] & (rows["reply_outcome"] == "correct")),
        "lost in packing": incomplete & (rows[f"all@{DEPTH}"] == 1),
        "not retrieved": incomplete,
        "no evidence labelled": answerable & rows["evidence_recall"].isna(),
    }
    return pd.Series(np.select(list(causes.values()), list(causes), "misread"), rows.index)[failed]
