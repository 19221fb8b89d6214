"""Runs the jobs of a comparison. A job is every system on one conversation, from ingest to scored rows."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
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
from memlab.eval.prompts import ANSWER_TOKENS, answer_prompt
from memlab.eval.provenance import describe_system, library_versions, source_hash
from memlab.eval.rows import Row
from memlab.eval.systems.search import ChunkSearch
from memlab.eval.systems.source import BUFFER_ROUNDS, Conditions
from memlab.language.tokens import estimate_tokens
from memlab.models.readers import PromptTooLong, Reader
from memlab.retrieval.rendering import render_turns

# The room kept for the question is rounded up to this, so that the history that fits, and with it the cached
# replies, seldom depend on which questions were sampled.
QUESTION_STEP = 128
# A server that has no tokenizer may refuse a prompt that was estimated to fit. Every system then gets less.
ROOM_SHARES = (1, 0.8, 0.6)


@dataclass(frozen=True)
class Job:
    """Every system on one conversation of `dataset`. Most fields are the arguments of `compare`."""

    dataset: str
    conversation: Conversation
    systems: Sequence[System]
    reader: ReaderSource
    cache: bool
    judge: ReaderSource = None
    n_ctx: int | None = None
    threads: int | None = None
    signals: Mapping[str, Any] | None = None
    reply_tokens: int = ANSWER_TOKENS
    buffer_rounds: int = BUFFER_ROUNDS
    by_budget: bool = False
    live: bool = False
    cache_contexts: bool = False  # A search over configs never asks for the same ones twice.


def run_jobs(jobs: Sequence[Job], executor: Executor) -> Iterator[Row]:
    """A job in this process moves the progress bar with each reply, and one elsewhere when it ends."""
    total, done = sum(len(job.conversation.questions) * len(job.systems) for job in jobs), 0
    interval = 0.5 if sys.stderr.isatty() or "ipykernel" in sys.modules else 20  # A log keeps every redraw.
    with tqdm(
        desc="comparing", total=total, unit="row", delay=2, mininterval=interval, smoothing=0, leave=False
    ) as bar:
        work = partial(run_job, progress=bar.update) if executor.in_process else run_job
        for rows in executor.map(work, jobs):
            done += len(rows)
            bar.update(done - bar.n)  # A row that needed no reply of its own has not been counted yet.
            yield from rows


def run_job(job: Job, progress: Callable[[], object] = lambda: None) -> list[Row]:
    """A row for each system and question. One that was put to the reader also has its `prompt`."""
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
        rows = [row for system in job.systems for row in _rows(system, found, conversation, conditions)]
        asked = [row for row in rows if "prompt" in row]
        prompts = [row["prompt"] for row in asked]
        replies = ask_all(reader, job.cache, prompts, job.reply_tokens, progress) if reader else []
        refused = (row for row, reply in zip(asked, replies, strict=True) if isinstance(reply, PromptTooLong))
        if not any(row["context_tokens"] > conditions.room / 2 for row in refused):
            break

    configs = {system.label: system.config for system in job.systems}
    for row, reply in zip(asked, replies, strict=True):
        row |= answer_columns(row, reply, grade, configs[row["system"]])
    return [row | {"dataset": job.dataset, "profile": ""} for row in rows]


def _rows(
    system: System, found: dict[str, dict[str, Row]], conversation: Conversation, conditions: Conditions
) -> Iterator[Row]:
    for question in conversation.questions:
        row: Row = {"system": system.label} | _labels(conversation, question)
        row |= found[system.label][question.id]
        prompt = partial(answer_prompt, question=question.text, today=conversation.now(question))
        if row["status"] != "scored":
            yield row
        elif conditions.reader and question.answers is not None:
            yield row | {"prompt": prompt(row["context"], position=system.config.memory_position)}
        else:
            rest = sum(conditions.count_tokens(message["content"]) for message in prompt(""))
            yield row | {"prompt_tokens": row["context_tokens"] + rest}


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
