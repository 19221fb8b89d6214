"""Memories with the user's own signals or a live session, which the harness's `tiered` lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from memlab.config import Config
from memlab.eval.cache import digest
from memlab.eval.systems import Bench
from memlab.memory import Memory
from memlab.records import Turn
from memlab.retrieval.context import Context
from memlab.retrieval.signals import Signal


@dataclass
class SignalBench(Bench):
    signals: Mapping[str, Signal] | None = None
    _own: dict[str, Memory] = field(default_factory=dict)

    def memory(self, config: Config) -> Memory:
        if not self.signals:
            return super().memory(config)
        key = digest(config.stage("ingest"), len(self._own) if config.reinforce else None)
        if key not in self._own:
            embedder = self.embedder(config)
            memory = Memory(
                None, config, embedder=embedder, count_tokens=self.count_tokens, signals=self.signals
            )
            self._own[key] = self.cleanup.enter_context(memory)
            memory.add_many(self.conversation.turns)
            memory.end_session(None)
        return self._own[key].configure(config)


@dataclass
class BenchSystem:
    """A bench's memory, as a user's own system. With `live`, questions are asked in the last session."""

    bench: Bench
    config: Config
    live: bool

    def ingest(self, turns: Sequence[Turn]) -> None:
        self._memory = self.bench.memory(self.config.replace(budget=self.bench.budget(self.config)))
        self._session = self.bench.history[-1].session if self.live and turns else None

    def context(self, question: str, now: datetime) -> Context:
        return self._memory.recall(question, self._session, now=now)

    def ranking(self, question: str, now: datetime, k: int) -> list[str]:
        return [hit.id for hit in self._memory.search(question, k, now)]
