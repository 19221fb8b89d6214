"""The questions that a system missed, and why."""

import numpy as np
import pandas as pd

from memlab.eval.metrics import DEPTH

CAUSES = {
    "not retrieved": "Some of the labelled evidence was not in the context.",
    "lost in packing": f"The evidence was among the top {DEPTH} search hits, but not all in the context.",
    "gated": "The memory's own gate withheld what it had found.",
    "misread": "The evidence was in the context, and the reply was wrong.",
    "declined": "The evidence was in the context, and the reader said that it did not know.",
    "invented": "The question has no answer in the conversation, and the reader gave one.",
    "rejected by check": "The reply was right, and the answer check threw it away.",
    "reply cut": "The reply reached the length limit, so it was not scored.",
    "no evidence labelled": "The reply was not right, and there is no label to tell why.",
}


def failure_causes(rows: pd.DataFrame) -> pd.Series:
    """Why each missed question was missed, by the first stage that lost it. Other rows are left out.

    A question that no reader answered is missed if any of its evidence is not in the context.
    """
    answerable, outcome = rows["answerable"], rows["outcome"]
    incomplete = rows["evidence_recall"] < 1
    wrong = outcome != np.where(answerable, "correct", "abstained")
    unscored_reply = rows["truncated"] & outcome.isna()
    missed = (rows["status"] == "scored") & wrong.where(outcome.notna(), incomplete | unscored_reply)
    causes = {
        "reply cut": unscored_reply,
        "rejected by check": rows["rejected"] & (rows["reply_outcome"] == "correct"),
        "gated": rows["gated"] & answerable & (rows["evidence_recall"] != 1),
        "lost in packing": incomplete & (rows[f"all@{DEPTH}"] == 1),
        "not retrieved": incomplete,
        "invented": ~answerable,
        "no evidence labelled": rows["evidence_recall"].isna(),
        "declined": rows["reply_outcome"] == "abstained",
    }
    return pd.Series(np.select(list(causes.values()), list(causes), "misread"), rows.index)[missed]


def spread(misses: pd.DataFrame, most: int) -> pd.DataFrame:
    """Up to `most` misses of each system, taken from its causes in turn so that a rare one is not lost."""
    turn = misses.groupby(["system", "cause"]).cumcount()
    taken = misses.loc[turn.sort_values(kind="stable").index].groupby("system").head(most)
    return taken.sort_index()
