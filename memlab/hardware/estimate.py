"""A physical model of llama.cpp with every layer on one device: bytes held, bytes moved and arithmetic."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from memlab.errors import InputError
from memlab.hardware.profiles import MEMORY_KINDS, MIB, Profile, Speeds, load_profile
from memlab.hardware.shapes import Dimensions, Shape, load_shape

KV_BYTES = {"f16": 2.0, "q8_0": 34 / 32, "q4_0": 18 / 32}

# llama.cpp's defaults and limits.
_BATCH = 512
_CONTEXT_PADDING = 256
_LONGEST_CONTEXT = 2**31

# A score's masking and softmax, counted in FLOPs. It makes small heads less efficient than large ones.
_SOFTMAX_FLOPS = 192
# Without flash attention each score goes through memory: written, masked, softmaxed, cast to f16, read.
_SCORE_TRAFFIC_BYTES = 24
# ... and decoding attends in three kernels (scores, softmax, values) instead of one.
_UNFUSED_KERNELS = 3
# ... and CUDA loads cuBLAS, which quantised models otherwise never call.
_CUBLAS_BYTES = 80 * MIB
# Each expert gets a small part of a batch, and small multiplications are less efficient. This is assumed.
_EXPERT_SLOWDOWN = 2


@dataclass(frozen=True)
class Estimate:
    """Projected figures. Times are None where the profile has no speeds."""

    model: str
    profile: str
    n_ctx: int
    prompt_tokens: int
    cached_tokens: int
    vram_mib: float  # The sum of the next four, in the kind of memory that `memory_kind` names.
    weights_mib: float
    kv_mib: float
    compute_mib: float
    overhead_mib: float
    memory_kind: str
    available_mib: float
    fits: bool
    max_context: int  # The largest n_ctx that fits in memory, whatever the model was trained for.
    prefill_s: float | None
    decode_ms: float | None  # For one token after the prompt.
    notes: tuple[str, ...]

    def __str__(self) -> str:
        prefill = "unknown" if self.prefill_s is None else f"{self.prefill_s:.3f} s"
        decode = "unknown" if self.decode_ms is None else f"{self.decode_ms:.2f} ms a token"
        holds = f"holds a context of up to {self.max_context:,}"
        room = holds if self.max_context else "is too little for any context"
        lines = [
            f"{self.model} on {self.profile} with n_ctx {self.n_ctx:,} (projected)",
            f"memory   {self.vram_mib:,.0f} MiB of {self.memory_kind}: weights {self.weights_mib:,.0f}, "
            f"KV cache {self.kv_mib:,.0f}, compute {self.compute_mib:,.0f}, "
            f"overhead {self.overhead_mib:,.0f}",
            f"fits     {'yes' if self.fits else 'no'}; {self.available_mib:,.0f} MiB {room}",
            f"prefill  {prefill} for {self.prompt_tokens:,} tokens, {self.cached_tokens:,} of them cached",
            f"decode   {decode}",
        ]
        return "\n".join([*lines, *self.notes])


@dataclass(frozen=True)
class Workload:
    """One prompt on one model. The first `cached_tokens` of it are in the KV cache already."""

    shape: Shape
    n_ctx: int
    prompt_tokens: int
    flash_attn: bool = True
    kv_type: str = "f16"
    cached_tokens: int = 0

    def __post_init__(self) -> None:
        for name, least, most, limit in (
            ("n_ctx", 1, _LONGEST_CONTEXT, ""),
            ("prompt_tokens", 0, self.n_ctx, " (n_ctx)"),
            ("cached_tokens", 0, self.prompt_tokens, " (prompt_tokens)"),
        ):
            value = getattr(self, name)
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                raise InputError(
                    f"{name} must be a whole number from {least} to {most:,}{limit}, not {value!r}"
                )
        if self.kv_type not in KV_BYTES:
            raise InputError(f"kv_type must be one of {', '.join(KV_BYTES)}, not {self.kv_type!r}")
        if self.kv_type != "f16" and not self.flash_attn:
            raise InputError("llama.cpp needs flash attention for a quantised KV cache")


def estimate(
    model: Shape | str | Path,
    profile: Profile | str | Path,
    n_ctx: int,
    prompt_tokens: int,
    flash_attn: bool = True,
    *,
    kv_type: str = "f16",
    cached_tokens: int = 0,
) -> Estimate:
    """Project the memory and time of `model` (a GGUF file or a common name) on a device.

    Times assume that the model fits; where it does not, they are those of a device with more memory.
    """
    shape, device = load_shape(model), load_profile(profile)
    work = Workload(shape, n_ctx, prompt_tokens, flash_attn, kv_type, cached_tokens)
    parts = _memory_mib(work, device, n_ctx)
    contexts = range(_CONTEXT_PADDING, _LONGEST_CONTEXT + 1, _CONTEXT_PADDING)
    fitting = bisect_right(contexts, device.memory_mib, key=lambda size: sum(_memory_mib(work, device, size)))
    notes = [device.note] if device.note else []
    if (trained := shape.dimensions.trained_context) and prompt_tokens > trained:
        notes.append(f"The prompt is longer than the {trained:,} tokens that {shape.name} was trained for.")
    if shape.dimensions.experts and device.speeds:
        notes.append("No profile was fitted to a mixture of experts, so its times are rough.")
    return Estimate(
        shape.name,
        device.name,
        n_ctx,
        prompt_tokens,
        cached_tokens,
        sum(parts),
        *parts,
        memory_kind=MEMORY_KINDS[device.backend],
        available_mib=device.memory_mib,
        fits=bool(sum(parts) <= device.memory_mib),
        max_context=fitting * _CONTEXT_PADDING,
        prefill_s=prefill_s(work, device.backend, device.speeds) if device.speeds else None,
        decode_ms=decode_ms(work, device.speeds) if device.speeds else None,
        notes=tuple(notes),
    )


def prefill_s(work: Workload, backend: str, speeds: Speeds) -> float:
    """Seconds to evaluate the uncached part of the prompt, up to the first token's logits."""
    shape, size = work.shape, work.shape.dimensions
    tokens = work.prompt_tokens - work.cached_tokens
    if tokens == 0:
        return 0.0
    batches = math.ceil(tokens / _BATCH)
    weights = shape.layer_weights + shape.expert_weights * (_EXPERT_SLOWDOWN * _expert_share(size, 1) - 1)
    arithmetic = 2 * weights * tokens / (speeds.matmul_tflops * 1e12)
    matmuls = max(arithmetic, batches * _weight_read_s(_layer_bytes_read(shape, min(tokens, _BATCH)), speeds))
    fixed = batches * size.layers * speeds.prefill_layer_us / 1e6 + _weight_read_s(shape.output_bytes, speeds)

    depth = work.cached_tokens + tokens / 2
    score_s = _score_flops(size) / (speeds.attention_tflops * 1e12)
    if work.flash_attn:
        score_s *= _flash_slowdown(size, backend, speeds)
    else:
        depth += min(tokens, _BATCH) / 2  # The masked half of each batch is computed too.
        score_s += _SCORE_TRAFFIC_BYTES / (speeds.bandwidth_gbs * 1e9)
    return matmuls + fixed + size.heads * tokens * _attended(size, depth, min(tokens, _BATCH)) * score_s


def decode_ms(work: Workload, speeds: Speeds) -> float:
    """Milliseconds for one token after the prompt: it reads its weights and its part of the KV cache once."""
    shape, size = work.shape, work.shape.dimensions
    weights = _weight_read_s(_layer_bytes_read(shape, 1) + shape.output_bytes, speeds)
    attended = _attended(size, work.prompt_tokens, 0)
    cache = attended * _kv_bytes_per_cell(work) / (speeds.bandwidth_gbs * 1e9)
    scores = size.heads * attended * (1 if work.flash_attn else _UNFUSED_KERNELS)
    attention = scores * _score_flops(size) / (speeds.decode_attention_tflops * 1e12)
    return 1e3 * (weights + cache + attention + size.layers * speeds.decode_layer_us / 1e6)


def padded(tokens: int) -> int:
    """llama.cpp rounds the size of each KV cache up."""
    return math.ceil(tokens / _CONTEXT_PADDING) * _CONTEXT_PADDING


def _memory_mib(work: Workload, device: Profile, n_ctx: int) -> tuple[float, float, float, float]:
    """Weights, KV cache, compute buffer and overhead, once the context has been filled."""
    shape, cuda = work.shape, device.backend == "cuda"
    cells = padded(n_ctx)
    batch = min(cells, _BATCH)
    # The token embedding stays in RAM, which only a discrete GPU does not share.
    weights = shape.layer_bytes + shape.output_bytes + (0 if cuda else shape.embedding_bytes)
    overhead = device.overhead_mib * MIB
    if cuda and not work.flash_attn:
        overhead += _CUBLAS_BYTES + 2 * shape.dimensions.heads * batch * cells  # An f16 copy of the scores.
    compute = _compute_bytes(work, cells, batch, cuda)
    size = shape.dimensions
    all_cells = size.full_layers * cells + (size.layers - size.full_layers) * _sliding_cells(size, cells)
    return weights / MIB, all_cells * _kv_bytes_per_cell(work) / MIB, compute / MIB, overhead / MIB


def _compute_bytes(work: Workload, cells: int, batch: int, cuda: bool) -> float:
    """Layers share one f32 buffer, so it holds the mask, a few activations and the single widest step."""
    size = work.shape.dimensions
    kv_width = 2 * size.kv_heads * size.head_size
    attention = size.heads * size.head_size + kv_width
    if not work.flash_attn:
        attention += size.heads * cells
    elif cuda and work.kv_type != "f16":
        attention += cells * kv_width // (2 * batch)  # One layer's cache, unpacked to f16.
    feed_forward = size.active_experts * (3 * size.ff + size.embd) if size.experts else 3 * size.ff
    widest = max(size.vocab, feed_forward, attention)
    mask_bytes = (cells + _sliding_cells(size, cells)) * (2 if work.flash_attn else 4)
    return batch * (4 * (widest + 4 * size.embd) + mask_bytes)


def _flash_slowdown(size: Dimensions, backend: str, speeds: Speeds) -> float:
    """CUDA's kernel takes the query heads of one KV head in tiles of 2, 4 or 8, and pays for empty places.

    With nothing to group it takes another path, which does not overlap loading with arithmetic.
    """
    group = size.heads / size.kv_heads
    if group <= 1:
        return speeds.ungrouped_slowdown
    tile = min(8, 2 ** math.ceil(math.log2(group))) if backend == "cuda" else 1
    return math.ceil(group / tile) * tile / group


def _score_flops(size: Dimensions) -> int:
    return 4 * size.head_size + _SOFTMAX_FLOPS


def _kv_bytes_per_cell(work: Workload) -> float:
    """For one token in one layer."""
    size = work.shape.dimensions
    return 2 * size.kv_heads * size.head_size * KV_BYTES[work.kv_type]


def _sliding_cells(size: Dimensions, cells: int) -> int:
    """A sliding-window layer keeps its window and one batch."""
    return min(cells, padded(size.sliding_window + _BATCH)) if size.sliding_window else 0


def _attended(size: Dimensions, depth: float, batch: int) -> float:
    """The tokens that one at `depth` is scored against, summed over the layers."""
    return size.full_layers * depth + (size.layers - size.full_layers) * min(
        depth, size.sliding_window + batch
    )


def _expert_share(size: Dimensions, tokens: int) -> float:
    """The share of the experts that some of `tokens` pass through, if each picks its own at random."""
    return 1 - (1 - size.active_experts / size.experts) ** tokens if size.experts else 0.0


def _layer_bytes_read(shape: Shape, tokens: int) -> float:
    return shape.layer_bytes - shape.expert_bytes * (1 - _expert_share(shape.dimensions, tokens))


def _weight_read_s(count: float, speeds: Speeds) -> float:
    return count / (speeds.bandwidth_gbs * speeds.weight_bandwidth_share * 1e9)
