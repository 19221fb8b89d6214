"""The sizes of a model that decide its cost, from a GGUF header or a common model's name."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from memlab.errors import InputError
from memlab.hardware.gguf_header import Header, read_header

# Every layer attends to the whole context. llama.cpp ignores the window that Mistral 7B and Phi-3 declare.
_FULL_ATTENTION = (
    *("llama", "qwen2", "qwen3", "qwen3moe", "phi3", "gemma"),
    *("granite", "granitemoe", "internlm2", "mistral3", "smollm3"),
)
# One layer in this many attends to the whole context, and the others to a sliding window.
_SLIDING_PERIODS = {"gemma2": 2, "gemma3": 6, "gpt-oss": 2}
ARCHITECTURES = (*_FULL_ATTENTION, *_SLIDING_PERIODS)


class Bits(NamedTuple):
    """Mean bits a weight, as llama-quantize mixes its types."""

    layers: float
    output: float
    embedding: float
    experts: float | None = None  # If they differ from the rest of the layers.


QUANTISATIONS = {
    "q4_0": Bits(4.5, 6.5625, 4.5),
    "q4_k_m": Bits(4.8, 6.5625, 4.5),
    "q5_k_m": Bits(5.65, 6.5625, 5.5),
    "q6_k": Bits(6.5625, 6.5625, 6.5625),
    "q8_0": Bits(8.5, 8.5, 8.5),
    "f16": Bits(16.0, 16.0, 16.0),
}
# K-quantised blocks hold 256 weights, so in a model of another width most tensors fall back on wider types.
_K_BLOCK = 256
_ODD_WIDTH_QUANTISATIONS = QUANTISATIONS | {
    "q4_0": Bits(4.5, 8.5, 4.5),
    "q4_k_m": Bits(5.55, 8.5, 5.5),
    "q5_k_m": Bits(6.1, 8.5, 6.0),
    "q6_k": Bits(8.0, 8.5, 8.5),
}
_PUBLISHED_QUANTISED = {"gpt-oss-20b": {"mxfp4": Bits(8.5, 8.5, 8.5, experts=4.25)}}


class Dimensions(NamedTuple):
    layers: int
    embd: int
    ff: int  # Of one expert, in a mixture of experts.
    heads: int
    kv_heads: int
    head_size: int
    vocab: int
    trained_context: int | None = None
    tied: bool = False  # The token embedding doubles as the output matrix.
    sliding_window: int = 0
    sliding_period: int = 1  # The last layer of each period attends to the whole context.
    experts: int = 0
    active_experts: int = 0  # Those that one token passes through.

    @property
    def full_layers(self) -> int:
        return self.layers // self.sliding_period


def _gemma3(layers: int, embd: int, ff: int, heads: int, kv_heads: int, head_size: int) -> Dimensions:
    size = Dimensions(layers, embd, ff, heads, kv_heads, head_size, 262144, 131072, tied=True)
    return size._replace(sliding_window=1024, sliding_period=_SLIDING_PERIODS["gemma3"])


COMMON_MODELS = {
    "gemma3-1b": _gemma3(26, 1152, 6912, 4, 1, 256)._replace(trained_context=32768, sliding_window=512),
    "gemma3-4b": _gemma3(34, 2560, 10240, 8, 4, 256),
    "gemma3-12b": _gemma3(48, 3840, 15360, 16, 8, 256),
    "gemma3-27b": _gemma3(62, 5376, 21504, 32, 16, 128),
    "gpt-oss-20b": Dimensions(
        24,
        2880,
        2880,
        64,
        8,
        64,
        201088,
        131072,
        sliding_window=128,
        sliding_period=2,
        experts=32,
        active_experts=4,
    ),
    "llama2-7b": Dimensions(32, 4096, 11008, 32, 32, 128, 32000, 4096),
    "llama2-13b": Dimensions(40, 5120, 13824, 40, 40, 128, 32000, 4096),
    "llama3-8b": Dimensions(32, 4096, 14336, 32, 8, 128, 128256, 8192),
    "llama3.1-8b": Dimensions(32, 4096, 14336, 32, 8, 128, 128256, 131072),
    "llama3.2-1b": Dimensions(16, 2048, 8192, 32, 8, 64, 128256, 131072, tied=True),
    "llama3.2-3b": Dimensions(28, 3072, 8192, 24, 8, 128, 128256, 131072, tied=True),
    "llama3.3-70b": Dimensions(80, 8192, 28672, 64, 8, 128, 128256, 131072),
    "mistral-7b": Dimensions(32, 4096, 14336, 32, 8, 128, 32768, 32768),
    "mistral-small-24b": Dimensions(40, 5120, 32768, 32, 8, 128, 131072, 131072),
    "mixtral-8x7b": Dimensions(32, 4096, 14336, 32, 8, 128, 32000, 32768, experts=8, active_experts=2),
    "phi4-mini": Dimensions(32, 3072, 8192, 24, 8, 128, 200064, 131072, tied=True),
    "phi4-14b": Dimensions(40, 5120, 17920, 40, 10, 128, 100352, 16384),
    "qwen2.5-1.5b": Dimensions(28, 1536, 8960, 12, 2, 128, 151936, 32768, tied=True),
    "qwen2.5-3b": Dimensions(36, 2048, 11008, 16, 2, 128, 151936, 32768, tied=True),
    "qwen2.5-7b": Dimensions(28, 3584, 18944, 28, 4, 128, 152064, 32768),
    "qwen2.5-14b": Dimensions(48, 5120, 13824, 40, 8, 128, 152064, 32768),
    "qwen2.5-32b": Dimensions(64, 5120, 27648, 40, 8, 128, 152064, 32768),
    "qwen3-0.6b": Dimensions(28, 1024, 3072, 16, 8, 128, 151936, 40960, tied=True),
    "qwen3-1.7b": Dimensions(28, 2048, 6144, 16, 8, 128, 151936, 40960, tied=True),
    "qwen3-4b": Dimensions(36, 2560, 9728, 32, 8, 128, 151936, 40960, tied=True),
    "qwen3-8b": Dimensions(36, 4096, 12288, 32, 8, 128, 151936, 40960),
    "qwen3-14b": Dimensions(40, 5120, 17408, 40, 8, 128, 151936, 40960),
    "qwen3-32b": Dimensions(64, 5120, 25600, 64, 8, 128, 151936, 40960),
    "qwen3-30b-a3b": Dimensions(48, 2048, 768, 32, 4, 128, 151936, 40960, experts=128, active_experts=8),
    "smollm2-135m": Dimensions(30, 576, 1536, 9, 3, 64, 49152, 8192, tied=True),
    "smollm2-360m": Dimensions(32, 960, 2560, 15, 5, 64, 49152, 8192, tied=True),
    "smollm2-1.7b": Dimensions(24, 2048, 8192, 32, 32, 64, 49152, 8192, tied=True),
}


@dataclass(frozen=True)
class Shape:
    name: str
    dimensions: Dimensions
    layer_weights: int  # In all layers together, as is `layer_bytes`.
    layer_bytes: int
    output_bytes: int
    embedding_bytes: int  # 0 when tied.
    expert_weights: int = 0  # The experts' part of `layer_weights`.
    expert_bytes: int = 0

    @property
    def parameters(self) -> int:
        size = self.dimensions
        return self.layer_weights + size.vocab * size.embd * (1 if size.tied else 2)


def load_shape(model: Shape | str | Path) -> Shape:
    """`model` is a GGUF file, or a common model with an optional quantisation: "llama3-8b:q4_k_m"."""
    if isinstance(model, Shape):
        return model
    name, _, quantisation = str(model).lower().partition(":")
    if name in COMMON_MODELS:
        choices = quantisations(name)
        quantisation = quantisation or next(iter(choices))
        if quantisation not in choices:
            raise InputError(f"{name} has no quantisation {quantisation!r}; choose from {', '.join(choices)}")
        return uniform_shape(f"{name}:{quantisation}", COMMON_MODELS[name], choices[quantisation])
    path = Path(model).expanduser()
    if not path.is_file():
        raise InputError(f"{model} is neither a GGUF file nor one of {', '.join(COMMON_MODELS)}")
    return _shape_of(path, _whole_header(path))


def quantisations(name: str) -> dict[str, Bits]:
    """Those that a common model comes in, its default first."""
    usual = _ODD_WIDTH_QUANTISATIONS if COMMON_MODELS[name].embd % _K_BLOCK else QUANTISATIONS
    return _PUBLISHED_QUANTISED.get(name, usual)


def uniform_shape(name: str, size: Dimensions, bits: Bits) -> Shape:
    """A model whose layers are all alike: attention, and one gated feed-forward block or many experts."""
    attention = 2 * (size.heads + size.kv_heads) * size.head_size
    shared_weights = size.layers * size.embd * (attention + (0 if size.experts else 3 * size.ff))
    expert_weights = size.layers * size.embd * 3 * size.ff * size.experts
    expert_bytes = int(expert_weights * (bits.experts or bits.layers) / 8)
    norm_and_router_bytes = ((2 + size.experts) * size.layers + 1) * size.embd * 4
    return Shape(
        name,
        size,
        layer_weights=shared_weights + expert_weights,
        layer_bytes=int(shared_weights * bits.layers / 8) + expert_bytes + norm_and_router_bytes,
        output_bytes=int(size.vocab * size.embd * bits.output / 8),
        embedding_bytes=0 if size.tied else int(size.vocab * size.embd * bits.embedding / 8),
        expert_weights=expert_weights,
        expert_bytes=expert_bytes,
    )


def _whole_header(path: Path) -> Header:
    """A split model keeps its metadata in the first part, and some of its tensor table in each."""
    header = read_header(path)
    if header.metadata.get("split.count", 1) <= 1:
        return header
    named = re.search(r"-\d{5}-of-(\d{5})\.gguf$", path.name)
    if not named:
        raise InputError(f"{path} is one part of a split model, but is not named NAME-00001-of-0000N.gguf")
    stem, count = path.name[: named.start()], named[1]
    parts = [read_header(path.with_name(f"{stem}-{n + 1:05}-of-{count}.gguf")) for n in range(int(count))]
    return Header(parts[0].metadata, {name: t for part in parts for name, t in part.tensors.items()})


def _shape_of(path: Path, header: Header) -> Shape:
    architecture = header.metadata.get("general.architecture")
    if architecture not in ARCHITECTURES:
        raise InputError(
            f"{path}: the estimate does not cover the architecture {architecture!r}, "
            f"only {', '.join(ARCHITECTURES)}"
        )

    def size(key: str, default: int | None = None) -> int:
        value = header.metadata.get(f"{architecture}.{key}", default)
        if not isinstance(value, int) or value < (0 if default == 0 else 1):
            raise InputError(f"{path}: {architecture}.{key} must be one positive number for all layers")
        return value

    tensors = dict(header.tensors)
    embedding, output = tensors.pop("token_embd.weight", None), tensors.pop("output.weight", None)
    if embedding is None:
        raise InputError(f"{path} lists no token_embd.weight tensor, so it is not a whole model")
    embd, heads = size("embedding_length"), size("attention.head_count")
    dimensions = Dimensions(
        layers=size("block_count"),
        embd=embd,
        ff=size("feed_forward_length"),
        heads=heads,
        kv_heads=size("attention.head_count_kv", heads),
        head_size=size("attention.key_length", embd // heads),
        vocab=math.prod(embedding.dimensions[1:]),
        trained_context=header.metadata.get(f"{architecture}.context_length"),
        tied=output is None,
    )
    if architecture in _SLIDING_PERIODS and (window := size("attention.sliding_window", 0)):
        period = size("attention.sliding_window_pattern", _SLIDING_PERIODS[architecture])
        dimensions = dimensions._replace(sliding_window=window, sliding_period=period)
    if experts := size("expert_count", 0):
        ff = size("expert_feed_forward_length", dimensions.ff)
        dimensions = dimensions._replace(ff=ff, experts=experts, active_experts=size("expert_used_count"))
    expert_tensors = [tensor for name, tensor in tensors.items() if name.endswith("_exps.weight")]
    return Shape(
        path.name,
        dimensions,
        layer_weights=sum(math.prod(t.dimensions) for t in tensors.values() if len(t.dimensions) > 1),
        layer_bytes=sum(t.bytes for t in tensors.values()),
        output_bytes=(output or embedding).bytes,
        embedding_bytes=embedding.bytes if output else 0,
        expert_weights=sum(math.prod(tensor.dimensions) for tensor in expert_tensors),
        expert_bytes=sum(tensor.bytes for tensor in expert_tensors),
    )
