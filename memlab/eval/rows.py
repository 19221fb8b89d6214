"""The per-question table: its columns and its scores."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from memlab.eval.metrics import BUDGET_METRICS, CUTOFFS, RANKING_METRICS

Row = dict[str, Any]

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
    """Rows with every column present and typed. What was not measured is NaN. Other keys are left out."""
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
