"""What the systems share while they work on one conversation: its history, the reader's room, and ingests."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from memlab.config import Config
from memlab.eval.cache import digest
from memlab.eval.datasets import Conversation
from memlab.eval.prompts import ANSWER_TOKENS, answer_prompt
from memlab.language.tokens import estimate_tokens
from memlab.memory import Memory
from memlab.models.embedders import Embedder, load_embedder
from memlab.models.embedding_cache import CachedEmbedder
from memlab.models.readers import Reader
from memlab.records import Turn
from memlab.retrieval.rendering import render_turns
from memlab.retrieval.signals import Signal

# The room kept for the question is rounded up to this, so that the history that fits, and with it the cached
# answers, seldom depend on which questions were sampled.
QUESTION_STEP = 128


@dataclass
class Bench:
    """Its memories also rank by the user's `signals`. With `live`, they are asked within the last session."""

    conversation: Conversation
    reader: Reader | None
    cache: bool
    cleanup: ExitStack
    signals: Mapping[str, Signal] | None = None
    live: bool = False
    _memories: dict[str, Memory] = field(default_factory=dict)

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
            if not self.live:  # Ending a session summarises what a live one would still hold open.
                memory.end_session(None)
        self._memories[key].configure(config)
        return self._memories[key]
