"""The systems under comparison: what each puts in front of the reader for a question."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from memlab.config import PRESETS, Config
from memlab.errors import InputError
from memlab.eval.cache import cached_reply, digest
from memlab.eval.datasets import Conversation, Question
from memlab.eval.metrics import DEPTH
from memlab.eval.prompts import ANSWER_TOKENS, SUMMARY_TOKENS, answer_prompt, summary_prompt
from memlab.language.tokens import estimate_tokens
from memlab.memory import Memory
from memlab.models.embedders import Embedder, load_embedder
from memlab.models.embedding_cache import CachedEmbedder
from memlab.models.readers import Reader
from memlab.records import Turn
from memlab.retrieval.rendering import render_turns
from memlab.retrieval.signals import Signal

DEFAULT_SYSTEMS = ("full-context", "buffer", "tiered")
BUFFER_ROUNDS = 5
VECTOR_CANDIDATES = 100
# The room kept for the question is rounded up to this, so that the history that fits, and with it the cached
# answers, seldom depend on which questions were sampled.
QUESTION_STEP = 128


@dataclass(frozen=True)
class System:
    """`kind` is a built-in's name, or "custom" for the user's `source`. A hardware profile's variant of a
    system has the same label, and names the `profile`."""

    label: str
    kind: str
    config: Config
    source: Any = None
    profile: str = ""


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


@dataclass
class Bench:
    """What the systems share while they work on one conversation.

    Its memories also rank by the user's `signals`. With `live`, they are asked within the last session.
    """

    conversation: Conversation
    reader: Reader | None
    cache: bool
    cleanup: ExitStack
    signals: Mapping[str, Signal] | None = None
    live: bool = False
    _memories: dict[str, Memory] = field(default_factory=dict)

    def ingest(self, system: System) -> Ingested:
        if system.kind == "custom":
            return _custom(self, system.source)
        return BUILT_INS[system.kind](self, system.config)

    def count_tokens(self, text: str) -> int:
        return self.reader.count_tokens(text) if self.reader else estimate_tokens(text)

    @cached_property
    def history(self) -> list[Turn]:
        return sorted(self.conversation.turns, key=lambda turn: turn.at.timestamp() if turn.at else 0)

    @cached_property
    def room(self) -> float:
        """The tokens that the reader's window leaves for a context."""
        if not self.reader:
            return np.inf
        prompts = (answer_prompt(".", one.text, one.asked_at) for one in self.conversation.questions)
        needed = max(map(self.reader.count_prompt, prompts)) + ANSWER_TOKENS
        return max(0, self.reader.n_ctx - (needed // QUESTION_STEP + 1) * QUESTION_STEP)

    def budget(self, config: Config) -> int:
        return int(min(config.budget, self.room))

    def most_that_fit(
        self, take: Callable[[int], Sequence[Turn]], count: int, limit: float
    ) -> Sequence[Turn]:
        """`take(n)` for the largest n up to `count` whose rendering stays within `limit` tokens."""
        sizes = range(1, int(min(count, limit)) + 1)
        return take(bisect_left(sizes, True, key=lambda n: self.count_tokens(render_turns(take(n))) > limit))

    def newest(self, turns: Sequence[Turn], limit: float) -> Sequence[Turn]:
        return self.most_that_fit(lambda n: turns[len(turns) - n :], len(turns), limit)

    def embedder(self, config: Config) -> Embedder:
        return CachedEmbedder(load_embedder(config)) if self.cache else load_embedder(config)

    def memory(self, config: Config) -> Memory:
        """One ingest serves every config with the same ingest knobs, unless recalling changes the memory."""
        key = digest(config.stage("ingest"), len(self._memories) if config.reinforce else None)
        if key not in self._memories:
            memory = Memory(
                config=config,
                embedder=self.embedder(config),
                count_tokens=self.count_tokens,
                signals=self.signals,
            )
            self._memories[key] = self.cleanup.enter_context(memory)
            memory.add_many(self.conversation.turns)
            memory.end_session(None)
        self._memories[key].configure(config)
        return self._memories[key]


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
    if not (reader := bench.reader):
        raise InputError("the summary system needs a reader")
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


def _custom(bench: Bench, source: Any) -> Ingested:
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


def resolve_systems(systems: Any, config: Config) -> list[System]:
    """Systems from a list, or from a mapping of labels; docs/evaluation.md lists what an entry can be."""
    if isinstance(systems, Mapping):
        labelled = [(str(label), entry) for label, entry in systems.items()]
    else:
        labelled = [(_label(entry), entry) for entry in ([systems] if isinstance(systems, str) else systems)]
    labels = [label for label, _ in labelled]
    if not labels:
        raise InputError("name at least one system")
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"two systems are labelled {twice[0]!r}; name each once, or give a table of labels")
    return [_resolve(label, entry, config) for label, entry in labelled]


def _label(entry: Any) -> str:
    if isinstance(entry, str | Path):
        return Path(entry).stem
    return "tiered" if isinstance(entry, Config | Mapping) else class_name(entry)


def class_name(source: Any) -> str:
    return (source if isinstance(source, type) else type(source)).__name__


def _resolve(label: str, entry: Any, config: Config) -> System:
    if isinstance(entry, Mapping):
        knobs = dict(entry)
        start = _resolve(label, knobs.pop("system", "tiered"), config)
        try:
            return System(label, start.kind, start.config.replace(knobs), start.source)
        except InputError as error:
            raise InputError(f"system {label!r}: {error}") from None
    if isinstance(entry, str | Path | Config):
        if isinstance(entry, str) and entry in BUILT_INS:
            return System(label, entry, config)
        if isinstance(entry, Config) or entry in PRESETS or Path(entry).is_file():
            return System(label, "tiered", Config.load(entry))
        known = ", ".join([*BUILT_INS, *PRESETS])
        raise InputError(f"unknown system {str(entry)!r}: name a config file, or one of {known}")
    if not all(callable(getattr(entry, method, None)) for method in ("ingest", "context")):
        raise InputError(f"system {label!r} needs the methods ingest(turns) and context(question, now)")
    return System(label, "custom", config, entry)
