"""HTML views for Jupyter. They take plain values, so that any layer can show itself, and escape them all."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from operator import itemgetter
from pathlib import Path
from statistics import pstdev
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from memlab.records import Hit

Changes = Sequence[tuple[str, Any, Any]]

_SIGNAL_COLUMNS = 6
_SCOPES_SHOWN = 5
_REASONS = {
    "kept": "it is in the context",
    "in working memory": "it is in the context already, as part of the live session",
    "gated": "support is below gate_threshold, so nothing is recalled",
    "budget": "it did not fit in the tokens that were left",
    "max_turns": "max_turns better ones were taken",
    "min_score": "it scores below min_score",
    "merge_similarity": "a better one is at least merge_similarity alike",
    "duplicate": "a turn that was kept says the same",
    "repeats the question": "its text is the question itself",
}


@dataclass(frozen=True)
class Scored:
    """A ranked turn. `parts` are its weighted signals, which add up to its score."""

    id: str
    who: str
    text: str
    parts: Mapping[str, float]
    note: str = ""
    stressed: bool = False


@cache
def _macros() -> Any:
    environment = Environment(
        loader=PackageLoader("memlab"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("display.html").module


def render(view: str, /, **values: Any) -> str:
    """One macro of templates/display.html."""
    return str(getattr(_macros(), view)(**values))


def by_signal(rows: Sequence[Scored]) -> dict[str, Any]:
    """A ranking for the template: a column for each signal that does most to order it, and `other`."""
    names = rows[0].parts if rows else ()
    spread = {name: pstdev(row.parts[name] for row in rows) for name in names}
    shown = sorted(names, key=lambda name: -spread[name])[:_SIGNAL_COLUMNS]
    columns = [
        {name: row.parts[name] for name in shown}
        | {"other": sum(part for name, part in row.parts.items() if name not in shown)}
        for row in rows
    ]
    largest = max((abs(parts[name]) for parts in columns for name in shown), default=0)
    return {
        "rows": [replace(row, parts=parts) for row, parts in zip(rows, columns, strict=True)],
        "largest": largest or 1,
    }


def context_html(
    candidates: Sequence[tuple[Hit, str]], weights: Mapping[str, float], kept: Sequence[str], context: Any
) -> str:
    rows = [
        Scored(
            hit.id,
            f"{hit.at:%Y-%m-%d} {hit.speaker or hit.role}",
            hit.passage,
            {name: value * weights[name] for name, value in hit.signals.items() if weights.get(name)},
            reason,
            hit.id in kept,
        )
        for hit, reason in candidates
    ]
    counts = Counter(reason for _, reason in candidates)
    reasons = [(reason, count, _REASONS.get(reason, "")) for reason, count in counts.items()]
    return render("recalled", ranking=by_signal(rows), reasons=reasons, context=context)


def config_html(config: Any, changed: Changes) -> str:
    """`config` is a dataclass whose fields carry a stage and a doc."""
    stages = defaultdict(list)
    for knob in fields(config):
        stages[knob.metadata["stage"]].append((knob.name, getattr(config, knob.name), knob.metadata["doc"]))
    return render("config", changed=changed, stages=stages)


def memory_html(
    path: Path | None, turns: int, scopes: Sequence[str], stats: Callable[[str], Any], changed: Changes
) -> str:
    # Only a few, because a scope is loaded to be counted.
    columns = itemgetter("turns", "passages", "episodes", "facts", "index")
    shown = [(scope, *columns(stats(scope))) for scope in scopes[:_SCOPES_SHOWN]]
    place = path.name if path else "RAM"
    return render("memory", place=place, turns=turns, scopes=len(scopes), shown=shown, changed=changed)
