"""What each system costs in time and memory: measured on this machine, and projected for other devices."""

import math
import platform
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from memlab.errors import ReaderError
from memlab.eval.cache import Cache, digest
from memlab.eval.lineup import System
from memlab.eval.prompts import ANSWER_TOKENS
from memlab.eval.provenance import code_version
from memlab.hardware.estimate import estimate
from memlab.hardware.measure import measure
from memlab.hardware.profiles import Profile
from memlab.hardware.shapes import Shape
from memlab.models.readers import Reader
from memlab.records import Message

DEFAULT_MODEL = "llama2-7b:q4_0"
# `knobs` names the profile whose knobs the system ran with, if any.
COST_COLUMNS = [
    *("system", "profile", "knobs", "index", "basis", "model", "prompt_tokens", "n_ctx"),
    *("latency_s", "cached_latency_s", "first_token_s", "cached_first_token_s", "decode_ms"),
    *("vram_mib", "peak_rss_mib", "available_mib", "fits", "max_context", "note"),
]
CURVE_TOKENS = (256, 131_072)
CONTEXT_STEP = 256  # llama.cpp allocates its context in multiples of this.
# Cold prompts are the slowest part of a run on a CPU, so several are timed only while they stay this short.
TIMED_TOKENS = 3000
TIMED_PROMPTS = 3
_SAME_CONTEXT = ("full-context", "buffer", "buffer-budget", "summary")

Record = dict[str, Any]


def projected_costs(
    rows: pd.DataFrame, systems: Sequence[System], devices: Sequence[Profile], shape: Shape
) -> list[Record]:
    """The mean prompt's latency, and the longest one's memory. Full-context counts at its true length."""
    records = []
    for device in devices:
        for system in systems:
            knobs = device.name if system.kind == "tiered" and device.knobs else ""
            if (own := _prompted(rows, system, knobs)).empty:
                continue
            context = own["history_tokens"].fillna(own["context_tokens"])
            tokens = own["prompt_tokens"] - own["context_tokens"] + context
            shared = int(context.mean()) if system.kind in _SAME_CONTEXT else 0
            cost = _project(shape, device, round(tokens.mean()), int(tokens.max()), _lookup_s(own), shared)
            records.append(_identity(own) | cost)
    return records


def history_curves(
    rows: pd.DataFrame, systems: Sequence[System], devices: Sequence[Profile], shape: Shape
) -> list[Record]:
    """Projections over history lengths: the whole history, and the first tiered system's largest prompt."""
    bounds = {"full-context": (math.inf, 0.0)}
    for system in [one for one in systems if one.kind == "tiered"][:1]:
        if not (own := _prompted(rows, system)).empty:
            bounds[system.label] = (own["prompt_tokens"].max(), _lookup_s(own))
    records = []
    for device in devices:
        longest = estimate(shape, device, CONTEXT_STEP, 1).max_context - ANSWER_TOKENS
        lengths = {
            *np.geomspace(*CURVE_TOKENS, 19).round().astype(int).tolist(),
            int(np.clip(longest, *CURVE_TOKENS)),
        }
        for label, (bound, lookup_s) in bounds.items():
            for length in sorted(lengths):
                tokens = int(min(length, bound))
                cost = _project(shape, device, tokens, tokens, lookup_s)
                kept = ("profile", "model", "latency_s", "vram_mib", "available_mib", "fits")
                records.append(
                    {"system": label, "history_tokens": length} | {name: cost[name] for name in kept}
                )
    return records


def measured_costs(
    rows: pd.DataFrame,
    system: System,
    prompts: list[list[Message]],
    spec: str | Path,
    reader: Reader,
    cache: bool,
) -> list[Record]:
    """Cold times and memory, in a process of its own with the window that the longest prompt needs.

    The prefix-cached time is the median of the run itself, where questions follow each other as in a chat.
    """
    if (own := _prompted(rows, system)).empty:
        return []
    n_ctx = min(reader.n_ctx, _window(int(own["prompt_tokens"].max())))
    typical = own["prompt_tokens"].median()
    fitting = [
        (size, prompt) for prompt in prompts if (size := reader.count_prompt(prompt)) + ANSWER_TOKENS <= n_ctx
    ]
    count = int(np.clip(TIMED_TOKENS // typical, 1, TIMED_PROMPTS))
    timed = [prompt for _, prompt in sorted(fitting, key=lambda pair: abs(pair[0] - typical))[:count]]
    if not timed:
        return []

    def run() -> Record:
        found = measure(spec, timed, n_ctx, ANSWER_TOKENS)
        return {
            "prompt_tokens": found.prompt_tokens,
            "first_token_s": found.cold_first_token_s,
            "decode_ms": found.decode_ms,
            "vram_mib": found.vram_mib,
            "peak_rss_mib": found.peak_rss_mib,
            "note": f"VRAM: {found.method}.",
        }

    key = digest(reader.name, timed, n_ctx, platform.node(), code_version()["libraries"])
    try:
        cost = Cache("measurements", cache).fetch(key, run)
    except ReaderError as error:
        warnings.warn(f"{system.label} was not measured: {error}", stacklevel=2)
        return []
    cost |= _identity(own) | {"profile": "host", "basis": "measured", "model": reader.name}
    cost |= {"n_ctx": n_ctx, "cached_first_token_s": float(own["first_token_ms"].median()) / 1000}
    return [_with_latency(cost, _lookup_s(own))]


def _prompted(rows: pd.DataFrame, system: System, profile: str = "") -> pd.DataFrame:
    return rows[
        (rows["system"] == system.label) & (rows["profile"] == profile) & rows["prompt_tokens"].notna()
    ]


def _identity(rows: pd.DataFrame) -> Record:
    indexes = ", ".join(sorted(rows["index"].dropna().unique()))
    return {"system": rows["system"].iloc[0], "knobs": rows["profile"].iloc[0], "index": indexes or None}


def _lookup_s(rows: pd.DataFrame) -> float:
    return float(rows["recall_ms"].median()) / 1000


def _window(prompt_tokens: int) -> int:
    return math.ceil((prompt_tokens + ANSWER_TOKENS) / CONTEXT_STEP) * CONTEXT_STEP


def _project(
    shape: Shape, device: Profile, tokens: int, longest: int, lookup_s: float, shared: int = 0
) -> Record:
    cold = estimate(shape, device, _window(longest), tokens)
    warm = estimate(shape, device, _window(longest), tokens, cached_tokens=min(shared, tokens))
    cost = {
        "basis": "projected",
        "first_token_s": cold.prefill_s,
        "cached_first_token_s": warm.prefill_s,
        "note": "\n".join(cold.notes),
    }
    return _with_latency(
        cost | {name: value for name, value in vars(cold).items() if name in COST_COLUMNS}, lookup_s
    )


def _with_latency(cost: Record, lookup_s: float) -> Record:
    """Every system is charged for a reply of the same length, so that a terse reader favours none."""
    if cost["decode_ms"] is None:
        return cost | {"latency_s": None, "cached_latency_s": None}
    rest = lookup_s + (ANSWER_TOKENS - 1) * cost["decode_ms"] / 1000
    return cost | {
        "latency_s": cost["first_token_s"] + rest,
        "cached_latency_s": cost["cached_first_token_s"] + rest,
    }
