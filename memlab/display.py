"""HTML views for Jupyter. They take plain values, so that any layer can show itself, and escape them all."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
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


@cache
def _macros(template: str) -> Any:
    environment = Environment(
        loader=PackageLoader("memlab"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).module


def render(macro: str, /, template: str = "display.html", **values: Any) -> str:
    """One macro of a file in templates/."""
    return str(getattr(_macros(template), macro)(**values))


def context_html(
    candidates: Sequence[tuple[Hit, str]], weights: Mapping[str, float], kept: Sequence[str], context: Any
) -> str:
    """The signals that do most to order the candidates get a column each, and the rest share one."""
    scores = [
        {name: value * weights[name] for name, value in hit.signals.items() if weights.get(name)}
        for hit, _ in candidates
    ]
    spread = {name: pstdev(parts[name] for parts in scores) for name in (scores[0] if scores else ())}
    signals = sorted(spread, key=lambda name: -spread[name])[:_SIGNAL_COLUMNS]
    ranking = {
        "signals": signals,
        "rows": [
            (hit, why, hit.id in kept, parts) for (hit, why), parts in zip(candidates, scores, strict=True)
        ],
        "largest": max((abs(parts[name]) for parts in scores for name in signals), default=0) or 1,
    }
    counts = Counter(reason for _, reason in candidates)
    reasons = [(reason, count, _REASONS.get(reason, "")) for reason, count in counts.items()]
    return render("recalled", ranking=ranking, reasons=reasons, context=context)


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
