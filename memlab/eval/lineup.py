"""Which systems a comparison runs: from what the user names to labelled, configured systems."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memlab.config import PRESETS, Config
from memlab.errors import InputError
from memlab.eval.bench import Bench
from memlab.eval.systems import BUILT_INS, Ingested, ingest_custom

DEFAULT_SYSTEMS = ("full-context", "buffer", "tiered")


@dataclass(frozen=True)
class System:
    """`kind` is a built-in's name, or "custom" for the user's `source`. A hardware profile's variant of a
    system has the same label, and names the `profile`."""

    label: str
    kind: str
    config: Config
    source: Any = None
    profile: str = ""

    def ingest(self, bench: Bench) -> Ingested:
        if self.kind == "custom":
            return ingest_custom(bench, self.source)
        return BUILT_INS[self.kind](bench, self.config)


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
