"""One job of a comparison: every system on one conversation, from ingest to scored rows."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from memlab.errors import InputError, ReaderError
from memlab.eval.answering import ReaderSource, answer_columns, ask_all, failure, grader, worker_reader
from memlab.eval.bench import Bench
from memlab.eval.cache import digest
from memlab.eval.datasets import Conversation, Question
from memlab.eval.lineup import System
from memlab.eval.metrics import ranking_metrics, recall, timed
from memlab.eval.prompts import answer_prompt
from memlab.eval.systems import Excerpt, Ingested
from memlab.records import Message
from memlab.retrieval.signals import Signal
from memlab.storage.vector_index import IgnoredKnobWarning

Row = dict[str, Any]


@dataclass(frozen=True)
class Job:
    conversation: Conversation
    systems: Sequence[System]
    reader: ReaderSource
    judge: ReaderSource
    n_ctx: int | None
    cache: bool
    signals: Mapping[str, Signal] | None = None
    live: bool = False


@dataclass
class _Attempt:
    """One system on one question. Without a `prompt`, there is nothing to ask the reader."""

    question: Question
    row: Row
    context: Any = None
    prompt: list[Message] = field(default_factory=list)


def run_job(job: Job, progress: Callable[[float], object] = lambda share: None) -> list[dict[str, Any]]:
    """Each system's `rows`, and a few of its `prompts` to time. `progress` hears the share that is done."""
    reader, judge = worker_reader(job.reader, job.n_ctx), worker_reader(job.judge, None)
    with ExitStack() as cleanup:
        bench = Bench(job.conversation, reader, job.cache, cleanup, job.signals, job.live)
        by_system = [_look_up(bench, system) for system in job.systems]
        if reader:
            asked = [attempt for attempts in by_system for attempt in attempts if attempt.prompt]
            replies = ask_all(reader, job.cache, [attempt.prompt for attempt in asked], progress)
            grade = grader(judge, job.cache)
            for attempt, reply in zip(asked, replies, strict=True):
                attempt.row |= answer_columns(attempt.question, attempt.context, reply, grade)
    return [
        {"rows": [one.row for one in attempts], "prompts": [one.prompt for one in attempts if one.prompt][:2]}
        for attempts in by_system
    ]


def _look_up(bench: Bench, system: System) -> list[_Attempt]:
    def unscored(status: Row) -> list[_Attempt]:
        return [_Attempt(one, _labels(bench.conversation, one) | status) for one in questions]

    questions = bench.conversation.questions
    if system.kind == "summary" and not bench.reader:
        return unscored({"status": "skipped", "reason": "this system needs a reader"})
    try:
        with warnings.catch_warnings():
            # A profile's knobs are not the user's to fix, and the report names the index that really ran.
            if system.profile:
                warnings.simplefilter("ignore", IgnoredKnobWarning)
            ingested = system.ingest(bench)
    except ReaderError as error:
        return unscored(failure(error))
    count_tokens = cache(bench.count_tokens)
    return [_retrieve(bench, system, ingested, question, count_tokens) for question in questions]


def _labels(conversation: Conversation, question: Question) -> Row:
    return {
        "conversation": conversation.id,
        "question_id": question.id,
        "language": question.language,
        "category": question.category,
        "answerable": question.answerable,
        "question": question.text,
        "answers": list(question.answers or ()),
        "evidence": list(question.evidence),
        "status": "scored",
    }


def _retrieve(
    bench: Bench, system: System, ingested: Ingested, question: Question, count_tokens: Callable[[str], int]
) -> _Attempt:
    config, row = system.config, _labels(bench.conversation, question)
    context, row["recall_ms"] = timed(ingested.context, question)
    if isinstance(context, str):
        labelled = (turn for turn in bench.history if turn.id in question.evidence)
        context = Excerpt(context, [turn.id for turn in labelled if turn.text in context])
    elif not (hasattr(context, "text") and hasattr(context, "turn_ids")):
        raise InputError(f"system {system.label!r}: context() must return text, or `text` and `turn_ids`")
    row |= {
        "context_id": digest(context.text)[:8] if system.kind == "custom" else None,
        "context_tokens": count_tokens(context.text),
        "history_tokens": getattr(context, "history_tokens", None),
        "fitted_share": getattr(context, "fitted_share", None),
        "index": getattr(context, "index", None),
        "support": getattr(context, "support", None),
        "gated": config.gate and not getattr(context, "supported", True),
    }
    if question.answerable:
        row["evidence_recall"] = recall(context.turn_ids, question.evidence)
        row["cited_recall"] = recall(getattr(context, "cited_ids", ()), question.evidence)
    if ingested.ranking:
        row |= ranking_metrics(ingested.ranking(question), question.evidence)
    if row["gated"]:
        row |= {"outcome": "abstained", "f1": 0.0} if bench.reader else {}
    elif bench.reader:
        position = config.memory_position if system.kind == "tiered" else "user"
        prompt = answer_prompt(context.text, question.text, question.asked_at, position)
        return _Attempt(question, row, context, prompt)
    else:
        rest = answer_prompt("", question.text, question.asked_at)
        row["prompt_tokens"] = row["context_tokens"] + sum(count_tokens(part["content"]) for part in rest)
    return _Attempt(question, row)
