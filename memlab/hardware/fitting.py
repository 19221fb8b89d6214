"""Fits a profile's constants to observed runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
from scipy.optimize import least_squares

from memlab.hardware.estimate import Workload, decode_ms, estimate, prefill_s
from memlab.hardware.profiles import Profile, Speeds

RATES = ("matmul_tflops", "attention_tflops", "decode_attention_tflops", "bandwidth_gbs")
LAYER_COSTS = ("decode_layer_us", "prefill_layer_us")

# A pull towards the starting values, so weak that it only settles what the runs cannot tell apart.
_PULL = 0.01


@dataclass(frozen=True)
class Observation:
    work: Workload
    prefill_s: float | None = None
    decode_ms: float | None = None
    memory_mib: float | None = None


def fit_profile(
    device: Profile, start: Speeds, runs: Sequence[Observation], free: Sequence[str] = RATES
) -> Profile:
    """`device` with the speeds named in `free`, and its overhead, set to minimise the relative error."""

    def speeds_at(steps: np.ndarray) -> Speeds:
        scales = np.exp(steps).tolist()
        return start.model_copy(
            update={name: getattr(start, name) * scales[i] for i, name in enumerate(free)}
        )

    def errors(steps: np.ndarray) -> np.ndarray:
        ratios = time_ratios(runs, device.backend, speeds_at(steps))
        return np.concatenate([np.log(ratios), _PULL * steps])

    speeds = speeds_at(least_squares(errors, np.zeros(len(free))).x)
    return device.model_copy(update={"speeds": speeds, "overhead_mib": _overhead_mib(device, runs)})


def time_ratios(runs: Sequence[Observation], backend: str, speeds: Speeds) -> list[float]:
    """Projected over observed, for every time that was observed."""
    prefills = [prefill_s(run.work, backend, speeds) / run.prefill_s for run in runs if run.prefill_s]
    return prefills + [decode_ms(run.work, speeds) / run.decode_ms for run in runs if run.decode_ms]


def _overhead_mib(device: Profile, runs: Sequence[Observation]) -> float:
    excess = [
        run.memory_mib
        - estimate(
            run.work.shape, device, run.work.n_ctx, 0, run.work.flash_attn, kv_type=run.work.kv_type
        ).vram_mib
        for run in runs
        if run.memory_mib
    ]
    return max(0.0, device.overhead_mib + median(excess or [0.0]))
