"""The systems under comparison: what each puts in front of the reader for a question."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from memlab.config import Config
from memlab.eval.bench import Bench
from memlab.eval.cache import cached_reply
from memlab.eval.datasets import Question
from memlab.eval.metrics import DEPTH
from memlab.eval.prompts import SUMMARY_TOKENS, summary_prompt
from memlab.models.readers import Reader
from memlab.records import Turn
from memlab.retrieval.rendering import render_turns

BUFFER_ROUNDS = 5
VECTOR_CANDIDATES = 100


@dataclass(frozen=True)
class Excerpt:
    """A baseline's context. `history_tokens` and `fitted_share` are for one that wants the whole history."""

    text: str
    turn_ids: Sequence[str] = ()
    cited_ids: Sequence[str] = ()
    history_tokens: int | None = None
    fitted_share: float | None = None


@dataclass(frozen=True)
class Ingested:
    """A system that has taken in one conversation."""

    context: Callable[[Question], Any]
    ranking: Callable[[Question], Sequence[str]] | None = None


def _excerpt(turns: Sequence[Turn], **details: Any) -> Excerpt:
    return Excerpt(render_turns(turns), [turn.id for turn in turns], **details)


def _always(excerpt: Excerpt) -> Ingested:
    return Ingested(lambda question: excerpt)


def _none(bench: Bench, config: Config) -> Ingested:
    return _always(Excerpt(""))


def _full_context(bench: Bench, config: Config) -> Ingested:
    total = bench.count_tokens(render_turns(bench.history))
    kept = bench.history if total <= bench.room else bench.newest(bench.history, bench.room)
    share = bench.count_tokens(render_turns(kept)) / total if total else 1.0
    return _always(_excerpt(kept, history_tokens=total, fitted_share=share))


def _buffer(bench: Bench, config: Config) -> Ingested:
    return _always(_excerpt(bench.newest(bench.history[-2 * BUFFER_ROUNDS :], bench.room)))


def _buffer_budget(bench: Bench, config: Config) -> Ingested:
    return _always(_excerpt(bench.newest(bench.history, bench.budget(config))))


def _summary(bench: Bench, config: Config) -> Ingested:
    """Updated once a session, or in several steps where a session is longer than the reader's window."""
    reader = bench.reader
    assert reader, "the runner skips this system where there is no reader"
    max_tokens = max(1, min(SUMMARY_TOKENS, bench.budget(config), reader.n_ctx // 4))
    summary = ""
    for _, session in groupby(bench.history, lambda turn: turn.session):
        lines = render_turns(list(session))
        while lines:
            size = _summarisable(reader, summary, lines, max_tokens)
            summary = cached_reply(
                reader, bench.cache, summary_prompt(summary, lines[:size]), max_tokens
            ).text
            lines = lines[size:]
    return _always(Excerpt(summary.strip(), cited_ids=[turn.id for turn in bench.history]))


def _summarisable(reader: Reader, summary: str, lines: str, max_tokens: int) -> int:
    """How many characters of `lines` one update can take."""

    def overflows(size: int) -> bool:
        return reader.count_prompt(summary_prompt(summary, lines[:size])) + max_tokens > reader.n_ctx

    if not overflows(len(lines)):
        return len(lines)
    return max(1, bisect_left(range(1, len(lines)), True, key=overflows))


def _vector(bench: Bench, config: Config) -> Ingested:
    embedder, history, budget = bench.embedder(config), bench.history, bench.budget(config)
    if not history:
        return _none(bench, config)
    passages = embedder.embed_passages([f"{turn.who}: {turn.text}" for turn in history])
    vectors = np.stack([passage.vector for passage in passages])
    # A turn that is over the budget by itself would otherwise shut out all that rank below it.
    usable = np.array([bench.count_tokens(render_turns([turn])) <= budget for turn in history])

    def nearest(question: Question) -> np.ndarray:
        return np.argsort(-(vectors @ embedder.embed_query(question.text).vector), kind="stable")

    def context(question: Question) -> Excerpt:
        order = nearest(question)
        best = order[usable[order]][:VECTOR_CANDIDATES]
        return _excerpt(
            bench.most_that_fit(lambda n: [history[i] for i in sorted(best[:n])], len(best), budget)
        )

    return Ingested(context, lambda question: [history[i].id for i in nearest(question)[:DEPTH]])


def _tiered(bench: Bench, config: Config) -> Ingested:
    memory, now = bench.memory(config.replace(budget=bench.budget(config))), bench.conversation.now
    session = bench.history[-1].session if bench.live and bench.history else None
    memory.search("warm up")  # Building the index is not part of any one lookup's time.
    return Ingested(
        lambda question: memory.recall(question.text, session, now=now(question)),
        lambda question: [hit.id for hit in memory.search(question.text, k=DEPTH, now=now(question))],
    )


def _oracle(bench: Bench, config: Config) -> Ingested:
    def context(question: Question) -> Excerpt:
        return _excerpt(
            bench.newest([turn for turn in bench.history if turn.id in question.evidence], bench.room)
        )

    return Ingested(context)


def ingest_custom(bench: Bench, source: Any) -> Ingested:
    """A user's system sees turns and the text of questions, never a label."""
    system, now = source() if isinstance(source, type) else source, bench.conversation.now
    system.ingest(bench.conversation.turns)
    return Ingested(
        lambda question: system.context(question.text, now(question)),
        (lambda question: system.ranking(question.text, now(question), DEPTH))
        if hasattr(system, "ranking")
        else None,
    )


BUILT_INS: dict[str, Callable[[Bench, Config], Ingested]] = {
    "none": _none,
    "full-context": _full_context,
    "buffer": _buffer,
    "buffer-budget": _buffer_budget,
    "summary": _summary,
    "vector": _vector,
    "tiered": _tiered,
    "oracle": _oracle,
}
