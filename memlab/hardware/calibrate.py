"""Makes a profile of this machine from a few real llama.cpp runs."""

from bisect import bisect_right
from contextlib import closing
from pathlib import Path

from memlab.errors import InputError
from memlab.hardware.estimate import Workload
from memlab.hardware.fitting import LAYER_COSTS, RATES, Observation, fit_profile, time_ratios
from memlab.hardware.measure import Measurement, measure, reply_decode_ms
from memlab.hardware.profiles import Profile, Speeds, detect_host, load_profile
from memlab.hardware.shapes import load_shape
from memlab.models.readers import DEFAULT_READER, Reader, gguf_path, load_reader
from memlab.records import Message

_REPLY_TOKENS = 32
_SHORTEST_PROMPT = 128
_TOLERANCE = 0.2
_WEATHER = ("rain until noon", "clear and cold", "fog on the hills", "a warm wind", "snow at night")
# Where a fit starts, and the value of whatever it leaves fixed.
_CPU_SPEEDS = Speeds(
    matmul_tflops=0.2,
    attention_tflops=0.1,
    decode_attention_tflops=0.02,
    bandwidth_gbs=30.0,
    decode_layer_us=20.0,
    prefill_layer_us=280.0,
)
_NEAREST_PROFILE = {"cuda": "rtx-4070", "metal": "m1-pro"}


def calibrate(*readers: str | Path, prompt_tokens: int = 2048) -> Profile:
    """Fit a profile to `readers` (by default the default reader) on prompts of up to `prompt_tokens`.

    One model cannot tell a layer's fixed cost from the cost of its weights; two of different widths can.
    """
    if prompt_tokens < 4 * _SHORTEST_PROMPT:
        raise InputError(f"prompt_tokens must be at least {4 * _SHORTEST_PROMPT}, not {prompt_tokens}")
    lengths = [_SHORTEST_PROMPT, prompt_tokens // 2, prompt_tokens]
    observed = [observe(spec, lengths) for spec in readers or [DEFAULT_READER]]
    measurement = observed[0][0]
    device = detect_host(gpu=measurement.backend != "cpu")
    if device.backend != measurement.backend:
        raise InputError(
            f"llama.cpp ran on {measurement.backend}; calibrate covers CUDA, Apple silicon and CPUs"
        )
    start = _CPU_SPEEDS if device.backend == "cpu" else load_profile(_NEAREST_PROFILE[device.backend]).speeds
    assert start is not None
    runs = [run for _, runs in observed for run in runs]
    several_widths = len({run.work.shape.dimensions.embd for run in runs}) > 1
    fitted = fit_profile(device, start, runs, RATES + LAYER_COSTS if several_widths else RATES)
    worst = max(abs(ratio - 1) for ratio in time_ratios(runs, device.backend, fitted.speeds or start))
    doubt = f"The calibration missed one of its own runs by {worst:.0%}; repeat it on an idle machine."
    sources = {
        "fitted": f"memlab calibrate on {', '.join(each.reader for each, _ in observed)}, "
        f"with prompts of up to {prompt_tokens} tokens",
        "overhead": "peak RSS" if device.backend == "cpu" else measurement.method,
    }
    return fitted.model_copy(update={"note": doubt if worst > _TOLERANCE else "", "sources": sources})


def observe(spec: str | Path, lengths: list[int]) -> tuple[Measurement, list[Observation]]:
    """One cold run of a GGUF reader at about each of the prompt lengths."""
    path = gguf_path(spec)
    if path is None:
        raise InputError("calibrate needs a model that llama.cpp runs here, not a server or transformers")
    shape = load_shape(path)
    n_ctx = max(lengths) + _REPLY_TOKENS
    with closing(load_reader(spec, n_ctx)) as reader:
        prompts = [_story_prompt(reader, length) for length in lengths]
    measurement = measure(spec, prompts, n_ctx, _REPLY_TOKENS)
    memory_mib = measurement.peak_rss_mib if measurement.backend == "cpu" else measurement.vram_mib
    runs = [
        Observation(
            Workload(shape, n_ctx, reply.prompt_tokens),
            reply.first_token_s,
            reply_decode_ms(reply),
            memory_mib,
        )
        for reply in measurement.cold
    ]
    if not any(run.decode_ms for run in runs):
        raise InputError(f"{measurement.reader} stopped at its first token, so decoding could not be timed")
    return measurement, runs


def _story_prompt(reader: Reader, tokens: int) -> list[Message]:
    """The longest prompt within `tokens` of a task that keeps any chat model writing."""

    def prompt(days: int) -> list[Message]:
        diary = "".join(f"Day {day + 1}: {_WEATHER[day % len(_WEATHER)]}.\n" for day in range(days))
        return [{"role": "user", "content": f"{diary}\nWrite a long story about a farmer and this weather."}]

    fitting = bisect_right(range(tokens), tokens, key=lambda days: reader.count_prompt(prompt(days)))
    return prompt(fitting - 1)
