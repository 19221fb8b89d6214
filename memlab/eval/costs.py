"""What each system costs in time and memory: measured on this machine, and projected for other devices."""

import platform
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from memlab.errors import ReaderError
from memlab.eval.cache import Cache, digest
from memlab.eval.lineup import System
from memlab.eval.provenance import library_versions
from memlab.hardware.estimate import estimate, padded
from memlab.hardware.measure import measure
from memlab.hardware.profiles import Profile
from memlab.hardware.shapes import Shape
from memlab.models.readers import Reader
from memlab.records import Message

DEFAULT_MODEL = "llama2-7b:q4_0"
# `knobs` names the profile whose knobs the system ran with, which only runs of version 0.1.0 did.
COST_COLUMNS = [
    *("system", "profile", "knobs", "index", "basis", "model", "prompt_tokens", "reply_tokens", "n_ctx"),
    *("latency_s", "cached_latency_s", "first_token_s", "cached_first_token_s", "decode_ms"),
    *("vram_mib", "peak_rss_mib", "available_mib", "fits", "max_context", "note"),
]
CURVE_COLUMNS = [
    "system",
    "history_tokens",
    "profile",
    "model",
    "latency_s",
    "vram_mib",
    "available_mib",
    "fits",
]
CURVE_LENGTHS = [2**power for power in range(8, 18)]
SHORTEST_REPLY = 32
# Cold prompts are the slowest part of a run on a CPU, so several are timed only while they stay this short.
TIMED_TOKENS = 3000
TIMED_PROMPTS = 3
_SAME_CONTEXT = ("full-context", "buffer", "buffer-budget", "summary")

Record = dict[str, Any]


@dataclass(frozen=True)
class _Load:
    """What a system asks of a device. The mean prompt decides its latency, and the longest its memory."""

    mean_tokens: int
    longest_tokens: int
    cached_tokens: int
    reply_tokens: int
    lookup_s: float


def projected_costs(
    rows: pd.DataFrame, systems: Sequence[System], devices: Sequence[Profile], shape: Shape
) -> list[Record]:
    """Each system on each device. Full-context counts at the history's true length."""
    loads = _loads(rows, systems)
    return [
        _identity(rows, system) | _project(shape, device, load)
        for device in devices
        for system, load in loads
    ]


def history_curves(
    rows: pd.DataFrame, systems: Sequence[System], devices: Sequence[Profile], shape: Shape
) -> list[Record]:
    """Projections over history lengths. Full-context takes it all. Every other system takes it until its
    prompts are as long as in this run, so its curve levels off at the figures of `projected_costs`."""
    records = []
    for system, load in _loads(rows, systems):
        for device in devices:
            fullest = estimate(shape, device, 1, 1).max_context - load.reply_tokens
            corner = fullest if system.kind == "full-context" else load.mean_tokens
            for length in sorted({*CURVE_LENGTHS, int(np.clip(corner, CURVE_LENGTHS[0], CURVE_LENGTHS[-1]))}):
                mean = longest = length
                if system.kind != "full-context":
                    mean, longest = min(length, load.mean_tokens), min(length, load.longest_tokens)
                cost = _project(shape, device, replace(load, mean_tokens=mean, longest_tokens=longest))
                cost |= {"system": system.label, "history_tokens": length}
                records.append({name: cost[name] for name in CURVE_COLUMNS})
    return records


def measured_costs(
    rows: pd.DataFrame,
    system: System,
    prompts: list[list[Message]],
    spec: str | Path,
    reader: Reader,
    cache: bool,
    threads: int | None,
) -> list[Record]:
    """Cold times and memory, in a process of its own with the window that the longest prompt needs.

    The prefix-cached time is the median of the run itself, where questions follow each other as in a chat.
    """
    if (own := _prompted(rows, system)).empty:
        return []
    reply_tokens = _reply_tokens(rows)
    n_ctx = min(reader.n_ctx, padded(int(own["prompt_tokens"].max()) + reply_tokens))
    typical = own["prompt_tokens"].median()
    fitting = [
        (size, prompt)
        for prompt in prompts
        if (size := reader.count_prompt(prompt)) + SHORTEST_REPLY <= n_ctx
    ]
    count = int(np.clip(TIMED_TOKENS // typical, 1, TIMED_PROMPTS))
    timed = [prompt for _, prompt in sorted(fitting, key=lambda pair: abs(pair[0] - typical))[:count]]
    if not timed:
        return []

    def run() -> Record:
        found = measure(spec, timed, n_ctx, SHORTEST_REPLY, threads)
        return {
            "prompt_tokens": found.prompt_tokens,
            "first_token_s": found.cold_first_token_s,
            "decode_ms": found.decode_ms,
            "vram_mib": found.vram_mib,
            "peak_rss_mib": found.peak_rss_mib,
            "note": f"VRAM on the host: {found.method}.",
        }

    key = digest(reader.name, timed, n_ctx, threads, platform.node(), library_versions())
    try:
        cost = Cache("measurements", cache).fetch(key, run)
    except ReaderError as error:
        warnings.warn(f"{system.label} was not measured: {error}", stacklevel=2)
        return []
    cost |= _identity(rows, system) | {"profile": "host", "basis": "measured", "model": reader.name}
    cost |= {"n_ctx": n_ctx, "cached_first_token_s": float(own["first_token_ms"].median()) / 1000}
    return [_with_latency(cost, _lookup_s(own), reply_tokens)]


def _loads(rows: pd.DataFrame, systems: Sequence[System]) -> list[tuple[System, _Load]]:
    loads = []
    for system in systems:
        if not (own := _prompted(rows, system)).empty:
            context = own["history_tokens"].fillna(own["context_tokens"])
            tokens = own["prompt_tokens"] - own["context_tokens"] + context
            cached = int(context.mean()) if system.kind in _SAME_CONTEXT else 0
            load = _Load(round(tokens.mean()), int(tokens.max()), cached, _reply_tokens(rows), _lookup_s(own))
            loads.append((system, load))
    return loads


def _prompted(rows: pd.DataFrame, system: System) -> pd.DataFrame:
    return rows[(rows["system"] == system.label) & rows["prompt_tokens"].notna()]


def _identity(rows: pd.DataFrame, system: System) -> Record:
    indexes = ", ".join(sorted(_prompted(rows, system)["index"].dropna().unique()))
    return {"system": system.label, "knobs": "", "index": indexes or None}


def _lookup_s(rows: pd.DataFrame) -> float:
    return float(rows["recall_ms"].median()) / 1000


def _reply_tokens(rows: pd.DataFrame) -> int:
    """One length for all, so that a terse reply favours no system. A thinking reader's is its median."""
    return int(np.fmax(rows["completion_tokens"].dropna().median(), SHORTEST_REPLY))


def _project(shape: Shape, device: Profile, load: _Load) -> Record:
    n_ctx, tokens = padded(load.longest_tokens + load.reply_tokens), load.mean_tokens
    cold = estimate(shape, device, n_ctx, tokens)
    warm = estimate(shape, device, n_ctx, tokens, cached_tokens=min(load.cached_tokens, tokens))
    cost = {name: value for name, value in vars(cold).items() if name in COST_COLUMNS} | {
        "basis": "projected",
        "first_token_s": cold.prefill_s,
        "cached_first_token_s": warm.prefill_s,
        "note": "\n".join(cold.notes),
    }
    return _with_latency(cost, load.lookup_s, load.reply_tokens)


def _with_latency(cost: Record, lookup_s: float, reply_tokens: int) -> Record:
    cost = cost | {"reply_tokens": reply_tokens}
    if cost["decode_ms"] is None:
        return cost | {"latency_s": None, "cached_latency_s": None}
    rest = lookup_s + (reply_tokens - 1) * cost["decode_ms"] / 1000
    return cost | {
        "latency_s": cost["first_token_s"] + rest,
        "cached_latency_s": cost["cached_first_token_s"] + rest,
    }
