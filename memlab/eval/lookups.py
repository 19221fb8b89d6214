"""The first half of a comparison: replay a conversation to a system, and measure each context it gives."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from memlab.config import Config
from memlab.eval.datasets.dataset import Conversation, Moment
from memlab.eval.metrics import (
    BUDGET_METRICS,
    BUDGETS,
    DEPTH,
    evidence_scores,
    ranking_metrics,
    recall,
    timed,
)
from memlab.eval.systems.source import Conditions, Source

# With no reader's window to bound it, a whole history for each question would run to gigabytes.
KEPT_CHARACTERS = 50_000


def look_up(
    source: Source,
    conversation: Conversation,
    configs: Sequence[Config],
    conditions: Conditions,
    by_budget: bool,
) -> list[dict[str, dict[str, Any]]]:
    """For each config, each question's context and its scores, by question id. It closes the source."""
    # Systems that do not search give one long context many times over.
    conditions = replace(conditions, count_tokens=lru_cache(maxsize=1)(conditions.count_tokens))
    found: list[dict[str, dict[str, Any]]] = [{} for _ in configs]
    with closing(source):
        # Nothing happens between the questions of one place, so one change of config serves them all.
        for _, place in groupby(conversation.moments(), lambda moment: (len(moment.turns), moment.session)):
            moments = list(place)
            source.advance(moments[0])
            for config, rows in zip(configs, found, strict=True):
                source.prepare(config)
                for moment in moments:
                    rows[moment.question.id] = _measure(source, moment, config, conditions, by_budget)
    return found


def _measure(
    source: Source, moment: Moment, config: Config, conditions: Conditions, by_budget: bool
) -> dict[str, Any]:
    question = moment.question
    excerpt, ms = timed(source.context, moment, config, int(min(config.budget, conditions.room)))
    row = {
        "context": excerpt.text if conditions.reader or len(excerpt.text) <= KEPT_CHARACTERS else None,
        "context_tokens": conditions.count_tokens(excerpt.text),
        "recall_ms": ms,
        "support": excerpt.support,
        "gated": excerpt.gated,
        "index": excerpt.index,
        "history_tokens": excerpt.history_tokens,
        "fitted_share": excerpt.fitted_share,
        **evidence_scores(excerpt.text, moment),
    }
    if question.answerable:
        row["cited_recall"] = recall(set(excerpt.cited_ids), question.evidence)
        row["nothing_recalled"] = float(not excerpt.recalled)
    if question.evidence and (ranking := source.ranking(moment, config, DEPTH)) is not None:
        row |= ranking_metrics(ranking, question.evidence)
    if by_budget and source.fills_budget and question.answerable and question.evidence:
        for name, budget in zip(BUDGET_METRICS, BUDGETS, strict=True):
            text = source.context(moment, config, budget).text
            row[name] = evidence_scores(text, moment)["evidence_recall"]
    return row
