"""How far `memlab estimate` is from measured and published runs. Writes hardware-*.csv.

    python eval/scripts/hardware_validation.py MEASUREMENTS.csv [--cpu] [--out results]

docs/hardware.md describes the columns of the measurements and each check.
"""

import argparse
from itertools import permutations
from pathlib import Path

import pandas as pd

from memlab.hardware.calibrate import calibrate, observe
from memlab.hardware.estimate import Workload, estimate
from memlab.hardware.fitting import RATES, Observation, fit_profile
from memlab.hardware.profiles import Profile, Speeds, load_profile
from memlab.hardware.shapes import Bits, Dimensions, load_shape, uniform_shape

Row = dict[str, object]

# The data sheet gives 3,350 GB/s. The last two constants are held; the rest are arbitrary, and get fitted.
H100_START = Speeds(
    matmul_tflops=100,
    attention_tflops=100,
    decode_attention_tflops=100,
    bandwidth_gbs=3350,
    decode_layer_us=10,
    prefill_layer_us=280,
    weight_bandwidth_share=0.7,
)

# Tokens a second, from third-party transcriptions; None is "out of memory". Tests marked * were fitted on.
# Llama 2: llama.cpp discussions 15013 (CUDA) and 4167 (Apple). The RTX 4070 on Vulkan: llama.cpp PR 15355.
# Other Llama 3 rows: XiongjieDai/GPU-Benchmarks-on-LLM-Inference, May 2024. Flash attention is taken to be
# off where the source does not say.
LLAMA2, LLAMA3 = "llama2-7b:q4_0", "llama3-8b:q4_k_m"
PUBLISHED = [
    ("h100", LLAMA2, True, {"pp512": 11263, "tg128": 280.7}),
    ("h100", LLAMA2, False, {"pp512": 9918, "tg128": 267.8}),
    ("rtx-3060", LLAMA2, True, {"pp512*": 2408, "tg128*": 76.9}),
    ("rtx-3060", LLAMA2, False, {"pp512": 2138, "tg128": 75.6}),
    ("rtx-4070", LLAMA3, False, {"tg128": 87.0}),
    ("m1", LLAMA2, False, {"pp512*": 118.0, "tg128*": 14.15}),
    ("m1-pro", LLAMA2, False, {"pp512*": 266.3, "tg128*": 36.41}),
    ("rtx-4070-ti", LLAMA3, False, {"pp512*": 3936, "pp1024": 3653, "pp4096": 2730, "pp8192": 2020}),
    ("rtx-4070-ti", LLAMA3, False, {"tg512*": 83.5, "tg4096": 78.6, "tg8192": 73.5}),
    ("rtx-3070", LLAMA3, False, {"pp512": 2403, "pp1024": 2284, "pp4096": 1827, "pp8192": 1420}),
    ("rtx-3070", LLAMA3, False, {"tg512": 72.8, "tg4096": 67.0, "tg8192": 61.6}),
    ("m1-7-core-8gb", LLAMA3, False, {"pp512": 94, "pp1024": 87, "pp4096": 97, "pp8192": None}),
    ("m1-7-core-8gb", LLAMA3, False, {"tg512": 10.2, "tg4096": 11.8, "tg8192": None}),
    ("m1-max", LLAMA3, False, {"pp512": 408, "pp1024": 355, "pp4096": 330, "pp8192": 303}),
    ("m1-max", LLAMA3, False, {"tg512": 35.7, "tg4096": 31.2, "tg8192": 26.8}),
]
# Devices without a profile: the nearest one, and their ratios to it in arithmetic, bandwidth and memory.
# The ratios are nominal (GPU cores; the RTX 3070's 40 TFLOPS and 448 GB/s), except the RTX 4070 Ti's fit.
RELATIVES = {
    "rtx-4070-ti": ("rtx-4070", 69.1 / 54.9, 1, 1),
    "rtx-3070": ("rtx-3060", 40 / 25, 448 / 360, 8 / 12),
    "m1-7-core-8gb": ("m1-8gb", 7 / 8, 1, 1),
    "m1-max": ("m1-pro", 2, 2, 2),
}


def read_measurements(path: Path) -> list[Observation]:
    runs = []
    for row in pd.read_csv(path).itertuples():
        size = Dimensions(
            row.layers, row.embd, row.ff, row.heads, row.kv_heads, row.embd // row.heads, row.vocab
        )
        shape = uniform_shape(row.shape, size, Bits(4.5, 4.5, 4.5))
        work = Workload(shape, row.n_ctx, row.prompt_tokens, bool(row.flash_attn))
        runs.append(Observation(work, row.prefill_s, row.decode_ms, row.nvml_mib))
    return runs


def errors(device: Profile, run: Observation) -> Row:
    work = run.work
    cost = estimate(work.shape, device, work.n_ctx, work.prompt_tokens, work.flash_attn)
    row: Row = {"model": cost.model, "n_ctx": work.n_ctx, "prompt_tokens": work.prompt_tokens}
    row["flash_attn"] = work.flash_attn
    for name, unit, projected, measured in (
        ("memory", "mib", cost.vram_mib, run.memory_mib),
        ("prefill", "s", cost.prefill_s, run.prefill_s),
        ("decode", "ms", cost.decode_ms, run.decode_ms),
    ):
        row[f"projected_{name}_{unit}"] = projected
        row[f"{name}_error"] = projected / measured - 1 if measured else None
    return row


def across_shapes(runs: list[Observation]) -> list[Row]:
    """Fit on one shape and try the other.

    One shape cannot reveal `ungrouped_slowdown`, so each pair is tried with the shipped value and without.
    """
    shipped = load_profile("h100")
    rows = [{"check": "shipped profile", "fitted_on": "all", **errors(shipped, run)} for run in runs]
    for check, slowdown in (
        ("held-out shape", shipped.speeds.ungrouped_slowdown),
        ("held-out shape, no ungrouped_slowdown", 1),
    ):
        start = H100_START.model_copy(update={"ungrouped_slowdown": slowdown})
        for known, unseen in permutations(dict.fromkeys(run.work.shape for run in runs), 2):
            seen = [run for run in runs if run.work.shape == known]
            device = fit_profile(shipped, start, seen, (*RATES, "decode_layer_us"))
            tried = [run for run in runs if run.work.shape == unseen]
            rows += [{"check": check, "fitted_on": known.name, **errors(device, run)} for run in tried]
    return rows


def published_device(name: str) -> Profile:
    nearest, arithmetic, bandwidth, memory = RELATIVES.get(name, (name, 1, 1, 1))
    device = load_profile(nearest)
    rates = {
        rate: getattr(device.speeds, rate) * (bandwidth if rate == "bandwidth_gbs" else arithmetic)
        for rate in RATES
    }
    speeds = device.speeds.model_copy(update=rates)
    return device.model_copy(update={"speeds": speeds, "memory_mib": device.memory_mib * memory})


def against_published() -> list[Row]:
    rows = []
    for name, model, flash_attn, tests in PUBLISHED:
        for test, published in tests.items():
            tokens, prefill = int(test[2:].rstrip("*")), test.startswith("pp")
            # tgN is a mean over depths 0 to N, and decode time is linear in depth.
            depth = tokens if prefill else tokens // 2
            cost = estimate(load_shape(model), published_device(name), tokens, depth, flash_attn)
            projected = tokens / cost.prefill_s if prefill else 1e3 / cost.decode_ms
            rows.append(
                {
                    "device": name,
                    "model": model,
                    "flash_attn": flash_attn,
                    "test": test.rstrip("*"),
                    "fitted_on": test.endswith("*"),
                    "published_tokens_s": published,
                    "projected_tokens_s": projected,
                    "time_error": published / projected - 1 if published else None,
                    "published_fits": published is not None,
                    "projected_fits": cost.fits,
                }
            )
    return rows


def on_this_machine() -> list[Row]:
    small, large = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M"))
    device = calibrate(small)
    _, runs = observe(large, [512, 1024, 3072])
    return [
        {
            "backend": device.backend,
            "fitted_on": small,
            **errors(device, run),
            "measured_memory_mib": run.memory_mib,
            "measured_prefill_s": run.prefill_s,
            "measured_decode_ms": run.decode_ms,
        }
        for run in runs
    ]


def report(rows: list[Row], path: Path, groups: list[str]) -> None:
    table = pd.DataFrame(rows)
    table.round(4).to_csv(path, index=False)
    worst = table.filter(like="_error").abs().groupby([table[group] for group in groups], sort=False).max()
    print(f"{path}: largest relative errors\n{worst.to_string(float_format='{:.1%}'.format)}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measurements", type=Path, nargs="?", help="H100 runs of two or more shapes")
    parser.add_argument("--cpu", action="store_true", help="also calibrate here on one model and try another")
    parser.add_argument("--out", type=Path, default=Path("results"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.measurements:
        rows = across_shapes(read_measurements(arguments.measurements))
        report(rows, arguments.out / "hardware-h100.csv", ["check", "fitted_on"])
    report(against_published(), arguments.out / "hardware-published.csv", ["fitted_on", "device"])
    if arguments.cpu:
        report(on_this_machine(), arguments.out / "hardware-cpu.csv", ["model"])


if __name__ == "__main__":
    main()
