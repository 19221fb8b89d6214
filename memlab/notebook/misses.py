"""What became of each turn that a question needs."""

from pathlib import Path
from typing import Any

import pandas as pd

from memlab.config import Config
from memlab.eval.datasets import load_dataset
from memlab.eval.metrics import is_shown
from memlab.eval.replay import replay

_COLUMNS = ["conversation", "question_id", "category", "question", "turn_id", "turn", "rank", "fate"]


def trace_evidence(dataset: Any, config: Config | str | Path = "default") -> pd.DataFrame:
    """A row for each need of each answerable question, with its turn's `rank` and its `fate`.

    The fate is "shown", "shown in part", "not a candidate", or the reason that `Context.frame` gives for
    leaving it out. Where any of several turns would do, the row is about the one that came closest.
    """
    rows = []
    for conversation in load_dataset(dataset).conversations:
        for memory, moment in replay(conversation, config):
            if not (question := moment.question).answerable:
                continue
            context = memory.recall(question.text, moment.session, now=moment.now)
            ranked = {hit.id: (rank, reason) for rank, (hit, reason) in enumerate(context.candidates, 1)}
            fates = {}
            for turn in moment.evidence:
                rank, fate = ranked.get(turn.id, (None, "not a candidate"))
                if is_shown(turn.text, context.text):
                    fate = "shown"
                elif turn.id in (*context.turn_ids, *context.cited_ids):
                    fate = "shown in part"
                fates[turn.id] = (turn.id, turn.text, rank, fate)
            for group in question.needs:
                closest = min((fates[id] for id in group), key=_distance)
                rows.append((conversation.id, question.id, question.category, question.text, *closest))
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"rank": "Int64"})


def _distance(row: tuple[str, str, int | None, str]) -> tuple[bool, float]:
    *_, rank, fate = row
    return fate != "shown", rank or float("inf")
