"""The sizes of a model that decide its cost, from a GGUF header or a common model's name."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from memlab.errors import InputError
from memlab.hardware.gguf_header import Header, read_header

# llama.cpp runs these as dense transformers in which every layer attends to the whole context. It ignores
# the sliding window that Mistral 7B and Phi-3 declare.
ARCHITECTURES = ("llama", "qwen2", "qwen3", "phi3", "gemma", "granite", "internlm2", "mistral3", "smollm3")

# Mean bits a weight in the layers, the output matrix and the token embedding, as llama-quantize mixes them.
QUANTISATIONS = {
    "q4_0": (4.5, 6.5625, 4.5),
    "q4_k_m": (4.8, 6.5625, 4.5),
    "q5_k_m": (5.65, 6.5625, 5.5),
    "q6_k": (6.5625, 6.5625, 6.5625),
    "q8_0": (8.5, 8.5, 8.5),
    "f16": (16.0, 16.0, 16.0),
}


class Dimensions(NamedTuple):
    layers: int
    embd: int
    ff: int
    heads: int
    kv_heads: int
    head_size: int
    vocab: int
    trained_context: int | None = None
    tied: bool = False  # The token embedding doubles as the output matrix.


COMMON_MODELS = {
    "llama2-7b": Dimensions(32, 4096, 11008, 32, 32, 128, 32000, 4096),
    "llama2-13b": Dimensions(40, 5120, 13824, 40, 40, 128, 32000, 4096),
    "llama3-8b": Dimensions(32, 4096, 14336, 32, 8, 128, 128256, 8192),
    "llama3.1-8b": Dimensions(32, 4096, 14336, 32, 8, 128, 128256, 131072),
    "llama3.2-1b": Dimensions(16, 2048, 8192, 32, 8, 64, 128256, 131072, tied=True),
    "llama3.2-3b": Dimensions(28, 3072, 8192, 24, 8, 128, 128256, 131072, tied=True),
    "mistral-7b": Dimensions(32, 4096, 14336, 32, 8, 128, 32768, 32768),
    "qwen2.5-1.5b": Dimensions(28, 1536, 8960, 12, 2, 128, 151936, 32768, tied=True),
    "qwen2.5-7b": Dimensions(28, 3584, 18944, 28, 4, 128, 152064, 32768),
    "qwen2.5-14b": Dimensions(48, 5120, 13824, 40, 8, 128, 152064, 32768),
    "smollm2-135m": Dimensions(30, 576, 1536, 9, 3, 64, 49152, 8192, tied=True),
    "smollm2-360m": Dimensions(32, 960, 2560, 15, 5, 64, 49152, 8192, tied=True),
}


@dataclass(frozen=True)
class Shape:
    name: str
    dimensions: Dimensions
    layer_weights: int  # In all layers together, as is `layer_bytes`.
    layer_bytes: int
    output_bytes: int
    embedding_bytes: int  # 0 when tied.


def load_shape(model: Shape | str | Path) -> Shape:
    """`model` is a GGUF file, or a common model with an optional quantisation: "llama3-8b:q4_k_m"."""
    if isinstance(model, Shape):
        return model
    name, _, quantisation = str(model).lower().partition(":")
    if name in COMMON_MODELS:
        quantisation = quantisation or "q4_0"
        if quantisation not in QUANTISATIONS:
            raise InputError(f"unknown quantisation {quantisation!r}; choose from {', '.join(QUANTISATIONS)}")
        return dense_shape(f"{name}:{quantisation}", COMMON_MODELS[name], QUANTISATIONS[quantisation])
    path = Path(model).expanduser()
    if not path.is_file():
        raise InputError(f"{model} is neither a GGUF file nor one of {', '.join(COMMON_MODELS)}")
    return _shape_of(path, _whole_header(path))


def dense_shape(name: str, size: Dimensions, bits: tuple[float, float, float]) -> Shape:
    """A Llama-style model of the given size; `bits` is a value like those of `QUANTISATIONS`."""
    layer_bits, output_bits, embedding_bits = bits
    attention = 2 * (size.heads + size.kv_heads) * size.head_size
    weights = size.layers * size.embd * (attention + 3 * size.ff)
    norm_bytes = (2 * size.layers + 1) * size.embd * 4
    return Shape(
        name,
        size,
        layer_weights=weights,
        layer_bytes=int(weights * layer_bits / 8) + norm_bytes,
        output_bytes=int(size.vocab * size.embd * output_bits / 8),
        embedding_bytes=0 if size.tied else int(size.vocab * size.embd * embedding_bits / 8),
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
    if header.metadata.get(f"{architecture}.expert_count"):
        raise InputError(f"{path} is a mixture of experts, which the estimate does not cover")
    if architecture not in ARCHITECTURES:
        raise InputError(
            f"{path}: the estimate does not cover the architecture {architecture!r}, only dense models with "
            f"full attention ({', '.join(ARCHITECTURES)})"
        )

    def size(key: str, default: int | None = None) -> int:
        value = header.metadata.get(f"{architecture}.{key}", default)
        if not isinstance(value, int) or value < 1:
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
    return Shape(
        path.name,
        dimensions,
        layer_weights=sum(math.prod(t.dimensions) for t in tensors.values() if len(t.dimensions) > 1),
        layer_bytes=sum(t.bytes for t in tensors.values()),
        output_bytes=(output or embedding).bytes,
        embedding_bytes=embedding.bytes if output else 0,
    )
