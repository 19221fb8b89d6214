"""Runs the jobs of a comparison. A job is every system on one conversation, from ingest to scored rows."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from math import inf
from typing import Any

from tqdm import tqdm

from memlab.errors import ReaderError
from memlab.eval import lookups
from memlab.eval.answering import ReaderSource, answer_columns, ask_all, failure, grader, worker_reader
from memlab.eval.cache import Cache, digest
from memlab.eval.datasets import Conversation, Question
from memlab.eval.executors import Executor
from memlab.eval.lineup import System
from memlab.eval.lookups import Row
from memlab.eval.prompts import ANSWER_TOKENS, answer_prompt
from memlab.eval.provenance import describe_system, library_versions, source_hash
from memlab.eval.systems.search import ChunkSearch
from memlab.eval.systems.source import BUFFER_ROUNDS, Conditions
from memlab.language.tokens import estimate_tokens
from memlab.models.readers import PromptTooLong, Reader
from memlab.records import Message
from memlab.retrieval.rendering import render_turns

# The room kept for the question is rounded up to this, so that the history that fits, and with it the cached
# replies, seldom depend on which questions were sampled.
QUESTION_STEP = 128
# A server that has no tokenizer may refuse a prompt that was estimated to fit. Every system then gets less.
ROOM_SHARES = (1, 0.8, 0.6)


@dataclass(frozen=True)
class Job:
    """`answer_check` is the grounding that every system's replies must reach, if they are filtered."""

    conversation: Conversation
    systems: Sequence[System]
    reader: ReaderSource
    judge: ReaderSource
    n_ctx: int | None
    cache: bool
    signals: Mapping[str, Any] | None = None
    threads: int | None = None
    reply_tokens: int = ANSWER_TOKENS
    buffer_rounds: int = BUFFER_ROUNDS
    answer_check: float | None = None
    by_budget: bool = False
    live: bool = False
    cache_contexts: bool = False  # A search over configs never asks for the same ones twice.


@dataclass(frozen=True)
class Finished:
    """One system on one conversation: a row for each question, and a few of its prompts to time."""

    rows: list[Row]
    prompts: list[list[Message]]


@dataclass
class _Attempt:
    """One system on one question. Without a `prompt`, there is nothing to ask the reader."""

    question: Question
    row: Row
    prompt: list[Message] = field(default_factory=list)


def run_jobs(jobs: Sequence[Job], executor: Executor) -> Iterator[list[Finished]]:
    """A job in this process moves the progress bar with each reply, and one elsewhere when it ends."""
    sizes = [len(job.conversation.questions) * len(job.systems) for job in jobs]
    ends, current = [0, *accumulate(sizes)], 0
    interval = 0.5 if sys.stderr.isatty() or "ipykernel" in sys.modules else 20  # A log keeps every redraw.
    with tqdm(
        desc="comparing", total=ends[-1], unit="row", delay=2, mininterval=interval, smoothing=0, leave=False
    ) as bar:

        def advance(share: float) -> None:
            bar.update(int(ends[current] + share * sizes[current]) - bar.n)

        work = partial(run_job, progress=advance) if executor.in_process else run_job
        for finished in executor.map(work, jobs):
            advance(1)
            current += 1
            yield finished


def run_job(job: Job, progress: Callable[[float], object] = lambda share: None) -> list[Finished]:
    """What each of the job's systems gave. `progress` hears the share that is done."""
    reader = worker_reader(job.reader, job.n_ctx, job.threads)
    grade = grader(worker_reader(job.judge, None, job.threads), job.cache)
    masks = any(system.config.mask_secrets for system in job.systems)
    conversation = job.conversation.masked() if masks else job.conversation
    conversation = conversation.in_last_session() if job.live else conversation
    count_tokens = reader.count_tokens if reader else estimate_tokens
    whole_room = _room(reader, conversation, job.reply_tokens)

    for share in ROOM_SHARES:
        conditions = Conditions(
            count_tokens, share * whole_room, reader, job.cache, job.buffer_rounds, job.signals
        )
        found = _look_up_all(job, conversation, conditions)
        attempts = [
            _attempts(system, found[system.label], conversation, conditions) for system in job.systems
        ]
        asked = [attempt for own in attempts for attempt in own if attempt.prompt]
        prompts = [attempt.prompt for attempt in asked]
        replies = ask_all(reader, job.cache, prompts, job.reply_tokens, progress) if reader else []
        for attempt, reply in zip(asked, replies, strict=True):
            attempt.row |= answer_columns(
                attempt.question, attempt.row["context"], reply, grade, job.answer_check
            )
        refused = (one for one, reply in zip(asked, replies, strict=True) if isinstance(reply, PromptTooLong))
        if not any(one.row["context_tokens"] > conditions.room / 2 for one in refused):
            break
    return [
        Finished([one.row for one in own], [one.prompt for one in own if one.prompt][:2]) for own in attempts
    ]


def _attempts(
    system: System, found: dict[str, Row], conversation: Conversation, conditions: Conditions
) -> list[_Attempt]:
    attempts = []
    for question in conversation.questions:
        row, today = _labels(conversation, question) | found[question.id], conversation.now(question)
        attempts.append(attempt := _Attempt(question, row))
        if row["status"] != "scored":
            continue
        if conditions.reader and question.answers is not None:
            attempt.prompt = answer_prompt(
                row["context"], question.text, today, system.config.memory_position
            )
        else:
            rest = (message["content"] for message in answer_prompt("", question.text, today))
            row["prompt_tokens"] = row["context_tokens"] + sum(map(conditions.count_tokens, rest))
    return attempts


def _room(reader: Reader | None, conversation: Conversation, reply_tokens: int) -> float:
    """The tokens that the reader's window leaves for a context."""
    if not reader:
        return inf
    prompts = (answer_prompt(".", one.text, conversation.now(one)) for one in conversation.questions)
    needed = max(map(reader.count_prompt, prompts)) + reply_tokens
    return max(0, reader.n_ctx - (needed // QUESTION_STEP + 1) * QUESTION_STEP)


def _look_up_all(job: Job, conversation: Conversation, conditions: Conditions) -> dict[str, dict[str, Row]]:
    """Each system's lookups, by its label, from the cache where they are in it."""
    reader, ids = conditions.reader, [question.id for question in conversation.questions]
    setting = digest(conversation, reader and reader.name, conditions.room, job.by_budget, library_versions())
    cache = Cache("contexts")

    def is_cached(system: System) -> bool:
        # The user's own code cannot be hashed, and systems that do not search are quick without it.
        searches = issubclass(system.source_type, ChunkSearch) or system.kind == "tiered"
        return job.cache_contexts and searches

    def key(system: System) -> str:
        code = source_hash(system.source_type.__module__, lookups.__name__)
        return digest(setting, code, describe_system(system))

    found, waiting = {}, defaultdict(list)
    for system in job.systems:
        if system.kind == "summary" and not reader:
            found[system.label] = {
                id: {"status": "skipped", "reason": "this system needs a reader"} for id in ids
            }
        elif is_cached(system) and (stored := cache.get(key(system))):
            found[system.label] = stored
        else:
            waiting[_ingest_key(system)].append(system)
    for group in waiting.values():
        configs = [system.config for system in group]
        try:
            results = lookups.look_up(
                group[0].open(conditions), conversation, configs, conditions, job.by_budget
            )
        except ReaderError as error:
            found |= {system.label: {id: failure(error) for id in ids} for system in group}
            continue
        for system, rows in zip(group, results, strict=True):
            found[system.label] = rows
            if is_cached(system):
                cache.put(key(system), rows)
    return found


def _ingest_key(system: System) -> str:
    """One ingest serves every memory with the same ingest knobs, unless recalling changes the memory."""
    shares = system.kind == "tiered" and not system.config.reinforce
    return digest(system.config.stage("ingest") if shares else system.label)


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
        "evidence_text": render_turns(conversation.evidence(question)),
        "status": "scored",
    }
