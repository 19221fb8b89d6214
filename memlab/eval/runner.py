"""One job of a comparison: every system on one conversation, from ingest to scored rows."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any

from memlab.errors import InputError, ReaderError
from memlab.eval.cache import cached_reply, digest
from memlab.eval.datasets import Conversation, Question
from memlab.eval.metrics import ranking_metrics, recall
from memlab.eval.prompts import ANSWER_TOKENS, answer_prompt
from memlab.eval.scoring import Score, score
from memlab.eval.scoring.judge import judge
from memlab.eval.systems import Bench, Excerpt, Ingested, System
from memlab.models.readers import Reader, Reply, load_reader
from memlab.records import Message
from memlab.retrieval.grounding import grounding
from memlab.retrieval.signals import Signal
from memlab.storage.vector_index import IgnoredKnobWarning

Row = dict[str, Any]
ReaderSource = Reader | str | Path | None

# A worker process keeps its reader and its judge from one job to the next.
_worker_reader = lru_cache(maxsize=2)(load_reader)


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

    system: System
    question: Question
    row: Row
    context: Any = None
    prompt: list[Message] = field(default_factory=list)


def run_job(job: Job, progress: Callable[[float], object] = lambda share: None) -> list[dict[str, Any]]:
    """Each system's `rows`, and a few of its `prompts` to time. `progress` hears the share that is done."""
    reader, grader = _opened(job.reader, job.n_ctx), _opened(job.judge, None)
    with ExitStack() as cleanup:
        bench = Bench(job.conversation, reader, job.cache, cleanup, job.signals, job.live)
        by_system = [_look_up(bench, system) for system in job.systems]
        asked = [attempt for attempts in by_system for attempt in attempts if attempt.prompt]
        if reader:
            replies = _ask(reader, job.cache, [attempt.prompt for attempt in asked], progress)
            grade = cache(partial(_judged, grader, job.cache) if grader else score)
            for attempt in asked:
                _record(attempt, replies[digest(attempt.prompt)], grade)
    return [
        {"rows": [one.row for one in attempts], "prompts": [one.prompt for one in attempts if one.prompt][:2]}
        for attempts in by_system
    ]


def reader_or_none(source: ReaderSource) -> ReaderSource:
    return None if str(source).lower() == "none" else source


def open_reader(source: ReaderSource, n_ctx: int | None, cleanup: ExitStack) -> Reader | None:
    """A reader that is given by name closes with `cleanup`; one that the caller opened stays open."""
    source = reader_or_none(source)
    if isinstance(source, str | Path):
        return cleanup.enter_context(closing(load_reader(source, n_ctx)))
    return source


def _opened(source: ReaderSource, n_ctx: int | None) -> Reader | None:
    return _worker_reader(source, n_ctx) if isinstance(source, str | Path) else source


def _look_up(bench: Bench, system: System) -> list[_Attempt]:
    attempts = [
        _Attempt(system, one, _labels(bench.conversation, one)) for one in bench.conversation.questions
    ]
    try:
        if system.kind == "summary" and not bench.reader:
            return _unscored(attempts, "skipped", "this system needs a reader")
        with warnings.catch_warnings():
            # A profile's knobs are not the user's to fix, and the report names the index that really ran.
            if system.profile:
                warnings.simplefilter("ignore", IgnoredKnobWarning)
            ingested = bench.ingest(system)
    except ReaderError as error:
        return _unscored(attempts, "failed", str(error))
    count_tokens = cache(bench.count_tokens)
    for attempt in attempts:
        _retrieve(bench, ingested, attempt, count_tokens)
    return attempts


def _unscored(attempts: list[_Attempt], status: str, reason: str) -> list[_Attempt]:
    for attempt in attempts:
        attempt.row |= {"status": status, "reason": reason}
    return attempts


def _labels(conversation: Conversation, question: Question) -> Row:
    return {
        "conversation": conversation.id,
        "question_id": question.id,
        "language": question.language,
        "category": question.category,
        "answerable": question.answerable,
        "question": question.text,
        "answers": list(question.answers),
        "evidence": list(question.evidence),
        "status": "scored",
    }


def _retrieve(
    bench: Bench, ingested: Ingested, attempt: _Attempt, count_tokens: Callable[[str], int]
) -> None:
    question, config, row = attempt.question, attempt.system.config, attempt.row
    start = perf_counter()
    context = ingested.context(question)
    row["recall_ms"] = (perf_counter() - start) * 1000
    if isinstance(context, str):
        labelled = (turn for turn in bench.history if turn.id in question.evidence)
        context = Excerpt(context, [turn.id for turn in labelled if turn.text in context])
    elif not (hasattr(context, "text") and hasattr(context, "turn_ids")):
        raise InputError(
            f"system {attempt.system.label!r}: context() must return text, or `text` and `turn_ids`"
        )
    row |= {
        "context_id": digest(context.text)[:8] if attempt.system.kind == "custom" else None,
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
        position = config.memory_position if attempt.system.kind == "tiered" else "user"
        attempt.context = context
        attempt.prompt = answer_prompt(context.text, question.text, question.asked_at, position)
    else:
        rest = answer_prompt("", question.text, question.asked_at)
        row["prompt_tokens"] = row["context_tokens"] + sum(count_tokens(part["content"]) for part in rest)


def _ask(
    reader: Reader, use_cache: bool, prompts: list[list[Message]], progress: Callable[[float], object]
) -> dict[str, Reply | ReaderError]:
    """Ask each distinct prompt once. Sorted, prompts that share a prefix follow each other and reuse it."""

    def ask(prompt: list[Message]) -> Reply | ReaderError:
        try:
            return cached_reply(reader, use_cache, prompt, ANSWER_TOKENS)
        except ReaderError as error:
            return error

    distinct = {digest(prompt): prompt for prompt in sorted(prompts, key=lambda p: [m["content"] for m in p])}
    replies: dict[str, Reply | ReaderError] = {}
    pool = ThreadPoolExecutor(reader.concurrency)
    try:
        for key, reply in zip(distinct, pool.map(ask, distinct.values()), strict=True):
            replies[key] = reply
            progress(len(replies) / len(distinct))
    finally:
        pool.shutdown(cancel_futures=True)  # On Ctrl-C, only the requests under way are waited for.
    return replies


def _judged(grader: Reader, use_cache: bool, reply: str, answers: Sequence[str], question: str) -> Score:
    return judge(partial(cached_reply, grader, use_cache), reply, answers, question)


def _record(attempt: _Attempt, reply: Reply | ReaderError, grade: Callable[..., Score]) -> None:
    question, context = attempt.question, attempt.context
    try:
        if isinstance(reply, ReaderError):
            raise reply
        graded = grade(reply.text, tuple(question.answers), question.text)
    except ReaderError as error:
        _unscored([attempt], "failed", str(error))
        return
    checks = hasattr(context, "accepts")
    rejected = checks and not context.accepts(reply.text)
    attempt.row |= {
        "reply": reply.text,
        "truncated": reply.truncated,
        "grounding": context.grounding(reply.text)
        if checks
        else grounding(reply.text, question.text, context.text),
        "rejected": rejected,
        "reply_outcome": graded.outcome,
        "reply_f1": graded.f1,
        "outcome": "abstained" if rejected else graded.outcome,
        "f1": 0.0 if rejected else graded.f1,
        "prompt_tokens": reply.prompt_tokens,
        "cached_tokens": reply.cached_tokens,
        "completion_tokens": reply.completion_tokens,
        "first_token_ms": reply.first_token_s * 1000,
        "answer_ms": reply.total_s * 1000,
    }
