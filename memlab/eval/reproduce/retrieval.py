"""Claims about search alone: vector indexes, and the depth and weighting of a small store."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from memlab.config import Config
from memlab.eval.datasets import Conversation, Dataset
from memlab.eval.index_sweep import sweep_index
from memlab.eval.metrics import timed
from memlab.eval.padding import distractors
from memlab.eval.reproduce.measurements import Measured, Setting, UntestableError
from memlab.memory import Memory
from memlab.records import Turn
from memlab.retrieval.candidates import Candidates
from memlab.retrieval.signals import fact


def sweep_indexes(
    setting: Setting,
    indexes: Sequence[str],
    nprobe: Sequence[int],
    ef_search: Sequence[int],
    padding: int,
    sample: int,
) -> Measured:
    """An arm is named for the index that really ran and its width, such as "ivf 32"."""
    table = sweep_index(
        _labelled(setting.data),
        indexes,
        nprobe=nprobe,
        ef_search=ef_search,
        padding=padding,
        split=None,
        sample=setting.sample or sample,
        cache=setting.cache,
    )
    arms = table["used"] + " " + table["nprobe"].fillna(table["ef_search"]).astype(str)
    first = table.iloc[0]
    conditions = (
        f"{setting.data.name} padded to {first['passages']:,} passages, {first['questions']} questions."
    )
    return Measured(table.assign(arm=arms), conditions)


def search_memories(
    setting: Setting, memories: int, sample: int, arms: Mapping[str, Mapping[str, Any]]
) -> Measured:
    """Each arm takes the top `k` by similarity, times `factor` for a turn that states a fact."""
    data = _labelled(setting.data).sample(setting.sample or sample)
    plain = Config.load("typed").replace(
        {"weights.use": 0, "weights.similarity": 1}, facts_only=False, archive_days=0
    )
    rows = []
    for conversation in data.conversations:
        with Memory(config=plain, signals={"custom_weighted": _similarity_of_facts}) as memory:
            memory.add_many(_store(conversation, setting.data, memories))
            for question in conversation.questions:
                now = conversation.now(question)
                memory.search(question.text, now=now)  # Or the first arm alone would pay for cold caches.
                for arm, values in arms.items():
                    k, weights = values["k"], {"custom_weighted": values["factor"] - 1}
                    memory.configure(dense_candidates=k, keyword_candidates=k, weights=weights)
                    hits, ms = timed(memory.search, question.text, k, now)
                    found = any(hit.id in question.evidence for hit in hits)
                    rows.append((arm, conversation.id, question.id, float(found), ms))
    return Measured(
        pd.DataFrame(rows, columns=["arm", "cluster", "question", "evidence_found", "search_ms"]),
        f"{data.name}, {len(data.questions)} questions, each on a store of {memories} turns.",
    )


def _labelled(data: Dataset) -> Dataset:
    labelled = data.where(lambda _, question: question.evidence and question.answerable)
    if not labelled.conversations:
        raise UntestableError(f"{data.name} has no answerable question with labelled evidence.")
    return labelled


def _store(conversation: Conversation, data: Dataset, size: int) -> list[Turn]:
    """The evidence, then a random choice of the other turns, then distractors if those are too few."""
    evidence = {id for question in conversation.questions for id in question.evidence}
    shuffled = Random(0).sample(conversation.turns, len(conversation.turns))
    own = sorted(shuffled, key=lambda turn: turn.id not in evidence)[:size]
    return [*own, *distractors(conversation, data.conversations, size - len(own))]


def _similarity_of_facts(c: Candidates) -> np.ndarray:
    return c.cosine * (fact(c) > 0)
