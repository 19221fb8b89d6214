"""Which models, quantisations and prompt sizes fit a device and a latency."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from memlab.errors import InputError
from memlab.hardware.estimate import Estimate, estimate, padded
from memlab.hardware.profiles import MEMORY_KINDS, Profile, load_profile
from memlab.hardware.shapes import COMMON_MODELS, QUANTISATIONS, Shape, load_shape, quantisations

_PROMPT_STEP = 64
_UNSTATED_CONTEXT = 2**20
_LIMIT_MARKS = {"time": "t", "memory": "m", "training": "c"}


@dataclass(frozen=True)
class Option:
    """A model with the longest prompt that fits. Times are None where the profile has no speeds."""

    model: str
    quantisation: str | None  # None for a GGUF file.
    parameters: int
    prompt_tokens: int
    limit: str  # What rules out a longer prompt: "time", "memory" or "training".
    n_ctx: int
    vram_mib: float
    first_token_s: float | None
    latency_s: float | None


@dataclass(frozen=True)
class Plan:
    """It prints as a table."""

    profile: str
    memory_kind: str
    available_mib: float
    seconds: float
    prompt_tokens: int
    reply_tokens: int
    options: tuple[Option, ...]  # The largest model first.
    ruled_out: dict[str, str]  # The limit that rules out each other model and quantisation.
    notes: tuple[str, ...]
    basis: str = "projected"

    def __str__(self) -> str:
        device = f"{self.profile} ({self.available_mib:,.0f} MiB of {self.memory_kind})"
        is_timed = all(option.latency_s is not None for option in self.options)
        task = f"a {self.reply_tokens}-token reply" + (f" within {self.seconds:g} s" if is_timed else "")
        if not self.options:
            lines = [
                f"No model fits {device} with a {self.prompt_tokens:,}-token prompt and {task} (projected)."
            ]
        else:
            lines = [f"The longest prompt, in tokens, on {device} for {task} (projected)", "", *self._table()]
            lines += ["", "Limited by: t = time, m = memory, c = the context that the model was trained for."]
        return "\n".join([*lines, *self._left_out(), *self.notes])

    def _table(self) -> list[str]:
        rows: dict[str, dict[str, str]] = {}
        for option in self.options:
            cell = f"{option.prompt_tokens:,} {_LIMIT_MARKS[option.limit]}"
            rows.setdefault(option.model, {})[option.quantisation or "file"] = cell
        used = {column for row in rows.values() for column in row}
        columns = [column for column in (*QUANTISATIONS, "mxfp4", "file") if column in used]
        width = max(map(len, rows))
        return [
            name.ljust(width) + "".join(row.get(column, "-").rjust(11) for column in columns)
            for name, row in [("model", {column: column for column in columns}), *rows.items()]
        ]

    def _left_out(self) -> list[str]:
        """Each model that is in no row, with what rules out its smallest form."""
        limits: dict[str, str] = {}
        for name, limit in self.ruled_out.items():
            limits.setdefault(_split(name)[0], limit)
        for option in self.options:
            limits.pop(option.model, None)
        headings = {"memory": "Too large", "time": "Too slow", "training": "Trained on shorter prompts"}
        return [
            f"{heading}: {', '.join(names)}."
            for limit, heading in headings.items()
            if (names := [name for name in limits if limits[name] == limit])
        ]


def plan(
    profile: Profile | str | Path,
    seconds: float,
    *,
    models: Sequence[str | Path] = (),
    prompt_tokens: int = 256,
    reply_tokens: int = 32,
    kv_type: str = "f16",
) -> Plan:
    """Project what can read a cold prompt of at least `prompt_tokens`, and reply, within `seconds`.

    `models` are GGUF files or common names; by default, every common model in each of its quantisations.
    """
    amounts = {"seconds": seconds, "prompt_tokens": prompt_tokens, "reply_tokens": reply_tokens}
    for name, value in amounts.items():
        if not 0 < value < float("inf"):
            raise InputError(f"{name} must be a number above 0, not {value}")
    device = load_profile(profile)
    shapes = [shape for model in models or COMMON_MODELS for shape in _forms(model)]
    options, ruled_out = [], {}
    notes = [device.note] if device.note else []
    for shape in sorted(shapes, key=lambda shape: -shape.parameters):
        found = _longest_prompt(shape, device, seconds, prompt_tokens, reply_tokens, kv_type)
        if isinstance(found, str):
            ruled_out[shape.name] = found
        else:
            options.append(found)
            notes += estimate(shape, device, found.n_ctx, found.prompt_tokens).notes
    return Plan(
        device.name,
        MEMORY_KINDS[device.backend],
        device.memory_mib,
        seconds,
        prompt_tokens,
        reply_tokens,
        tuple(options),
        ruled_out,
        tuple(dict.fromkeys(notes)),
    )


def _forms(model: str | Path) -> list[Shape]:
    if (name := str(model).lower()) in COMMON_MODELS:
        return [load_shape(f"{name}:{quantisation}") for quantisation in quantisations(name)]
    return [load_shape(model)]


def _split(name: str) -> tuple[str, str | None]:
    model, _, quantisation = name.partition(":")
    return (model, quantisation) if model in COMMON_MODELS else (name, None)


def _longest_prompt(
    shape: Shape, device: Profile, seconds: float, shortest: int, reply_tokens: int, kv_type: str
) -> Option | str:
    """The option, or else the limit that even the shortest prompt breaks."""
    trained = shape.dimensions.trained_context or _UNSTATED_CONTEXT

    def cost(tokens: int) -> Estimate:
        return estimate(shape, device, padded(tokens + reply_tokens), tokens, kv_type=kv_type)

    def latency_s(of: Estimate) -> float | None:
        if of.prefill_s is None or of.decode_ms is None:
            return None
        return of.prefill_s + (reply_tokens - 1) * of.decode_ms / 1000

    def broken_limit(tokens: int) -> str:
        if tokens + reply_tokens > trained:
            return "training"
        if not (projected := cost(tokens)).fits:
            return "memory"
        return "time" if (latency_s(projected) or 0) > seconds else ""

    lengths = range(shortest, max(shortest, trained) + _PROMPT_STEP + 1, _PROMPT_STEP)
    fitting = bisect_left(lengths, True, key=lambda tokens: bool(broken_limit(tokens)))
    limit = broken_limit(lengths[fitting])
    if not fitting:
        return limit
    best = cost(lengths[fitting - 1])
    return Option(
        *_split(shape.name),
        parameters=shape.parameters,
        prompt_tokens=best.prompt_tokens,
        limit=limit,
        n_ctx=best.n_ctx,
        vram_mib=best.vram_mib,
        first_token_s=best.prefill_s,
        latency_s=latency_s(best),
    )
