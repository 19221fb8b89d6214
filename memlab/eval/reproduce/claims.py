"""Claim files: `[experiment.NAME]` tables, and `[[claim]]`s that each read one metric of one of them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memlab.config import read_toml
from memlab.errors import InputError
from memlab.eval.reproduce import retrieval, storage, systems
from memlab.eval.reproduce.measurements import Measured
from memlab.eval.reproduce.verdicts import RULES
from memlab.paths import shipped

METHODS: dict[str, Callable[..., Measured]] = {
    "compare": systems.compare_systems,
    "estimate": systems.project_prompts,
    "indexes": retrieval.sweep_indexes,
    "top-k": retrieval.search_memories,
    "writes": storage.time_writes,
    "session-index": storage.time_session_query,
    "chats": storage.time_chats,
}


@dataclass(frozen=True, eq=False)
class Experiment:
    method: Callable[..., Measured]
    arguments: dict[str, Any]
    note: str
    costly: str  # Why it is not run unless asked for, if so.


@dataclass(frozen=True)
class Claim:
    """Under the rule "best" there are no `claimed` values, and the first arm is said to beat the others."""

    design: str
    experiment: Experiment
    text: str
    metric: str
    unit: str
    rule: str
    arms: list[str]
    claimed: list[float]
    relative: bool = False  # Whether the claimed values are ratios, in no unit.
    note: str = ""


def load_claims(source: str | Path) -> list[Claim]:
    """The claims in a file, or in the one that ships in eval/claims/ under this name."""
    bundled = {path.stem: path for path in sorted((shipped("eval") / "experiments" / "claims").glob("*.toml"))}
    path = bundled.get(str(source), Path(source).expanduser())
    if not path.is_file():
        raise InputError(f"{source}: neither a claim file nor one of {', '.join(bundled)}")
    values = read_toml(path)
    try:
        experiments = {name: _experiment(**table) for name, table in values["experiment"].items()}
        return [_claim(path.stem, experiments, **table) for table in values["claim"]]
    except KeyError as error:
        raise InputError(f"{path}: there is no {error}") from None
    except (TypeError, ValueError, AttributeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None


def _experiment(method: str, note: str = "", costly: str = "", **arguments: Any) -> Experiment:
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    inspect.signature(METHODS[method]).bind(None, **arguments)
    return Experiment(METHODS[method], arguments, note, costly)


def _claim(
    design: str, experiments: dict[str, Experiment], experiment: str, rule: str, claimed: Any, **rest: Any
) -> Claim:
    if rule not in RULES:
        raise InputError(f"unknown rule {rule!r}; choose from {', '.join(RULES)}")
    values = [] if rule == "best" else [float(value) for value in claimed.values()]
    distinct = len(claimed) if rule == "best" else len(set(values))
    if distinct < (1 if rule.startswith("at ") else 2):
        raise InputError(f"the rule {rule!r} has nothing to compare in {claimed!r}")
    return Claim(design, experiments[experiment], rule=rule, arms=list(claimed), claimed=values, **rest)
