"""What a knob is: a dataclass field with a stage, a description and the values that it takes."""

import dataclasses
import difflib
import numbers
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field
from typing import Any, Literal, get_args

from memlab.errors import InputError
from memlab.records import FactKind

Stage = Literal["ingest", "query", "answer"]

CUSTOM_SIGNAL = "custom_"


# What format 1 files may name, and no longer exists.
_RETIRED_KNOBS = (
    *("whole_question", "token_range", "reranker", "rerank_depth", "rerank_tokens", "score_margin"),
    *("gate_weights", "facts_only"),
)
_RETIRED_SIGNALS = (
    *("reranker", "update", "summary", "entity", "previous", "following", "two_before", "two_after"),
    *("session", "assistant_role", "said_on", "happened_near", "answers_name", "answers_amount", "latest"),
    *("question", "brevity", "lead", "opening", "first_mention"),
)
_RENAMED_SIGNALS = {"novelty": "new_topic", "answers_when": "answer_type"}
_FORMAT_1_KINDS = ["preference", "fact", "decision", "correction"]
# A design of format 1 is known by the weights that it zeroed. It names neither what the default has gained
# since, nor the defaults of its time.
_ZEROED_BY_A_DESIGN = ("weights.update", "weights.tokens", "weights.brevity")
_FORMAT_1_DESIGN = {
    **dict.fromkeys(("weights.live", "profile_share", "resume_turns", "later_turns", "length_cost"), 0),
    "show_today": False,
    "gate": True,
    "working_share": 0.5,
    "turn_share": 0.3,
    "max_facts": 2,
}


def migrated(values: Mapping[str, Any]) -> dict[str, Any]:
    """Knobs as an earlier release may have written them, in today's names."""
    flat = dict(values)
    if isinstance(flat.get("weights"), Mapping):
        flat = {f"weights.{name}": weight for name, weight in flat.pop("weights").items()} | flat
    is_design = all(flat.get(name) == 0 for name in _ZEROED_BY_A_DESIGN)
    kept: dict[str, Any] = dict(_FORMAT_1_DESIGN) if is_design else {}
    for name, value in flat.items():
        table, _, signal = name.partition(".")
        if table == "weights" and signal in _RENAMED_SIGNALS:
            kept[f"weights.{_RENAMED_SIGNALS[signal]}"] = value
        elif table not in _RETIRED_KNOBS and not (table == "weights" and signal in _RETIRED_SIGNALS):
            kept[name] = value
    if values.get("facts_only") is True:
        kept["tiers"] = [tier for tier in kept.get("tiers", ("l1", "l3")) if tier != "l2"]
    if kept.get("fact_kinds") == _FORMAT_1_KINDS:  # They were all the kinds that there were.
        kept["fact_kinds"] = get_args(FactKind)
    return kept


class Weights(Mapping[str, float]):
    """A table of numbers that, like the config that holds it, cannot change."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self._values = dict(values)
        self.nonzero = {name: value for name, value in values.items() if value}

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return repr(self._values)


def new_knob(
    stage: Stage, default: Any, doc: str, *, low: float = 0, high: float = 1e9, one_of: Any = ()
) -> Any:
    if isinstance(default, dict):
        default = Weights(default)
    return field(
        default=default, metadata={"stage": stage, "doc": doc, "range": (low, high), "one_of": one_of}
    )


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    close = difflib.get_close_matches(str(name).lower(), list(known), n=1)
    return InputError(f"unknown {what} {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))


def _is_number(value: Any) -> bool:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_real and abs(value) < sys.float_info.max


def checked(knob: dataclasses.Field[Any], value: Any) -> Any:
    """`value` as the knob's own type, or an error that says what the knob takes."""
    kind, choices, (low, high) = type(knob.default), knob.metadata["one_of"], knob.metadata["range"]
    if isinstance(knob.default, Weights):
        if isinstance(value, Mapping) and all(map(_is_number, value.values())):
            for name in value:
                if name not in knob.default and not (
                    knob.name == "weights" and name.startswith(CUSTOM_SIGNAL)
                ):
                    raise unknown("knob", f"{knob.name}.{name}", (f"{knob.name}.{n}" for n in knob.default))
            return Weights({**knob.default, **{name: float(weight) for name, weight in value.items()}})
        expected = "a table of numbers"
    elif kind is tuple:
        items = value.split(",") if isinstance(value, str) else value
        if isinstance(items, list | tuple) and all(
            isinstance(i, str) and i in (choices or [i]) for i in items
        ):
            return tuple(items)
        expected = f"a list of {', '.join(choices) or 'strings'}"
    elif kind in (int, float):
        if _is_number(value) and low <= value <= high and kind(value) == value:
            return kind(value)
        expected = f"{'a whole number' if kind is int else 'a number'} from {low:,g} to {high:,.0f}"
    else:
        if isinstance(value, kind) and value in (choices or [value]):
            return value
        expected = "true or false" if kind is bool else f"one of {', '.join(choices)}" if choices else "text"
    raise InputError(f"knob {knob.name} must be {expected}, not {value!r}")
