"""Which systems a comparison runs: from what the user names to labelled, configured systems."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from memlab.config import PRESETS, Config
from memlab.errors import InputError
from memlab.eval.systems import history, peers, search
from memlab.eval.systems.custom import Custom, UserSystem
from memlab.eval.systems.source import Conditions, Source
from memlab.eval.systems.tiered import Tiered

DEFAULT_SYSTEMS = ("full-context", "buffer", "hybrid-search", "tiered")
BUILT_INS: dict[str, tuple[type[Source], str]] = {
    "none": (history.Nothing, "No memory: the reader gets the question alone."),
    "full-context": (history.FullContext, "As much of the newest history as fits the reader's window."),
    "buffer": (history.Buffer, "The last few rounds of the conversation."),
    "buffer-budget": (history.BudgetBuffer, "The newest turns that fit the budget."),
    "summary": (history.RollingSummary, "A rolling summary that the reader updates once a session."),
    "bm25": (search.BM25, "Plain keyword search (BM25), filling the budget."),
    "vector": (search.Vector, "Plain vector search with the same embedder, filling the budget."),
    "hybrid-search": (search.Hybrid, "Plain search by 0.5 similarity + 0.3 BM25, filling the budget."),
    "chroma": (peers.Chroma, "Chroma with its default model, filling the budget."),
    "mem0": (peers.Mem0, "mem0's store and search, without its language model, filling the budget."),
    "langgraph": (peers.LangGraph, "LangGraph's in-memory store, filling the budget."),
    "tiered": (Tiered, "memlab's memory: the context that Memory.recall gives."),
    "oracle": (history.Oracle, "The labelled turns themselves: the reader's ceiling, not a real system."),
}


@dataclass(frozen=True)
class System:
    """`kind` is a built-in's name, or "custom" for the user's own class or object, which is `own`."""

    label: str
    kind: str
    config: Config
    own: Any = None

    @property
    def source_type(self) -> type[Source]:
        return Custom if self.kind == "custom" else BUILT_INS[self.kind][0]

    @property
    def description(self) -> str:
        if self.kind == "custom":
            return f"Your own system, {class_name(self.own)}."
        return BUILT_INS[self.kind][1]

    def open(self, conditions: Conditions) -> Source:
        return Custom(self.own) if self.kind == "custom" else self.source_type(self.config, conditions)


def resolve_systems(systems: Any, config: Config, knobs: Mapping[str, Any] | None = None) -> list[System]:
    """Systems from a list, or from a mapping of labels; docs/evaluation.md lists what an entry can be.

    `config` is the comparison's, with `knobs` applied. They also apply to systems that bring their own.
    """
    if isinstance(systems, Mapping):
        labelled = [(str(label), entry) for label, entry in systems.items()]
    else:
        labelled = [(_label(entry), entry) for entry in ([systems] if isinstance(systems, str) else systems)]
    labels = [label for label, _ in labelled]
    if not labels:
        raise InputError("name at least one system")
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"two systems are labelled {twice[0]!r}; name each once, or give a table of labels")
    resolved = (_resolve(label, entry, config, knobs or {}) for label, entry in labelled)
    # A filter on one system's replies alone would buy it a lower hallucination rate.
    check = {"answer_check": config.answer_check, "answer_threshold": config.answer_threshold}
    return [replace(system, config=system.config.replace(check)) for system in resolved]


def _label(entry: Any) -> str:
    if isinstance(entry, str | Path):
        return Path(entry).stem
    return "tiered" if isinstance(entry, Config | Mapping) else class_name(entry)


def class_name(own: Any) -> str:
    return (own if isinstance(own, type) else type(own)).__name__


def _resolve(label: str, entry: Any, config: Config, knobs: Mapping[str, Any]) -> System:
    if isinstance(entry, Mapping):
        table = dict(entry)
        start = _resolve(label, table.pop("system", "tiered"), config, knobs)
        if table.get("answer_check") and not config.answer_check:
            warnings.warn(
                f"{label}: the answer check is for all systems or none; set it for the run", stacklevel=1
            )
        try:
            return replace(start, config=start.config.replace(table))
        except InputError as error:
            raise InputError(f"system {label!r}: {error}") from None
    if isinstance(entry, str) and entry in BUILT_INS:
        if issubclass(source_type := BUILT_INS[entry][0], peers.Peer):
            source_type.library()  # A missing one should be named now, and not after the other systems' work.
        return System(label, entry, config)
    if isinstance(entry, str | Path | Config):
        if not (isinstance(entry, Config) or entry in PRESETS or Path(entry).is_file()):
            known = ", ".join([*BUILT_INS, *PRESETS])
            raise InputError(f"unknown system {str(entry)!r}: name a config file, or one of {known}")
        # Every system gets the same prompt. A preset has no budget of its own, but a user's config may.
        shared = {"memory_position": config.memory_position}
        own = Config.load(entry).replace(shared | ({"budget": config.budget} if entry in PRESETS else {}))
        return System(label, "tiered", own.replace(knobs))
    if not isinstance(entry, UserSystem):
        raise InputError(f"system {label!r} needs the methods ingest(turns) and context(question, now)")
    return System(label, "custom", config, entry)
