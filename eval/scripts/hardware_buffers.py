"""How far `memlab estimate` is from the buffers that llama.cpp allocates. Writes hardware-buffers.csv.

    python eval/scripts/hardware_buffers.py [--out results]

Each model is a sparse GGUF file of zeros with the real architecture and sizes, loaded on the CPU. It takes no
disk space, but llama.cpp maps all of it into memory, which for the largest is 11 GiB.
"""

import argparse
import csv
import math
import os
import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gguf
import numpy as np

from memlab.hardware.estimate import estimate
from memlab.hardware.profiles import Profile
from memlab.hardware.shapes import COMMON_MODELS, Dimensions
from memlab.models.llama_library import llama, logged

# The architecture, and the types of the layers, the experts and the output matrix.
CHECKED = {
    "gemma3-4b:q4_0": ("gemma3", "Q4_0", "Q4_0", "Q6_K"),
    "gpt-oss-20b:mxfp4": ("gpt-oss", "Q8_0", "MXFP4", "Q8_0"),
}
CPU = Profile(name="cpu", backend="cpu", memory_mib=2**20)


def tensor_shapes(architecture: str, size: Dimensions) -> dict[str, tuple[int, ...]]:
    queries, keys = size.heads * size.head_size, size.kv_heads * size.head_size
    stack, suffix = ((size.experts,), "_exps") if size.experts else ((), "")
    layer = {
        "attn_norm": (size.embd,),
        "attn_q": (queries, size.embd),
        "attn_k": (keys, size.embd),
        "attn_v": (keys, size.embd),
        "attn_output": (size.embd, queries),
        "post_attention_norm" if architecture == "gpt-oss" else "ffn_norm": (size.embd,),
        f"ffn_gate{suffix}": (*stack, size.ff, size.embd),
        f"ffn_up{suffix}": (*stack, size.ff, size.embd),
        f"ffn_down{suffix}": (*stack, size.embd, size.ff),
    }
    if size.experts:
        layer["ffn_gate_inp"] = (size.experts, size.embd)
    if architecture in ("gemma3", "qwen3moe"):
        layer |= dict.fromkeys(["attn_q_norm", "attn_k_norm"], (size.head_size,))
    if architecture == "gemma3":
        layer |= dict.fromkeys(["post_attention_norm", "post_ffw_norm"], (size.embd,))
    named = {f"{name}.weight": shape for name, shape in layer.items()}
    if architecture == "gpt-oss":
        named |= {f"{name}.bias": shape[:-1] for name, shape in layer.items() if len(shape) > 1}
        named["attn_sinks.weight"] = (size.heads,)
    shapes = {"token_embd.weight": (size.vocab, size.embd), "output_norm.weight": (size.embd,)}
    if not size.tied:
        shapes["output.weight"] = (size.vocab, size.embd)
    return shapes | {f"blk.{n}.{name}": shape for n in range(size.layers) for name, shape in named.items()}


def blank_model(
    path: Path,
    size: Dimensions,
    architecture: str = "llama",
    layers: str = "Q4_0",
    experts: str = "Q4_0",
    output: str = "Q4_0",
    **options: Any,
) -> gguf.GGUFWriter:
    """A writer that holds the model's settings and its table of tensors."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    writer.add_context_length(size.trained_context or 2048)
    writer.add_block_count(size.layers)
    writer.add_embedding_length(size.embd)
    writer.add_feed_forward_length(size.ff)
    writer.add_head_count(size.heads)
    writer.add_head_count_kv(size.kv_heads)
    writer.add_key_length(size.head_size)
    writer.add_value_length(size.head_size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(size.vocab)
    writer.add_tokenizer_model("none")
    if size.sliding_window:
        writer.add_sliding_window(size.sliding_window)
    if size.experts:
        writer.add_expert_count(size.experts)
        writer.add_expert_used_count(size.active_experts)
        writer.add_expert_feed_forward_length(size.ff)
    for name, shape in tensor_shapes(architecture, size).items():
        kind = experts if "_exps" in name else layers
        if name == ("token_embd.weight" if size.tied else "output.weight"):
            kind = output
        if len(shape) == 1 or name.endswith((".bias", "_inp.weight")):
            kind = "F32"
        stored = gguf.quant_shape_to_byte_shape(shape, gguf.GGMLQuantizationType[kind])
        writer.add_tensor_info(
            name, stored, np.dtype(np.uint8), math.prod(stored), gguf.GGMLQuantizationType[kind]
        )
    return writer


def save(writer: gguf.GGUFWriter, weights: bool = True) -> Path:
    """Without `weights` the file ends after its header. With them, they are a hole that reads as zeros."""
    padded = [writer.ggml_pad(t.nbytes, writer.data_alignment) for t in writer.tensors[0].values()]
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    if weights:
        os.truncate(writer.path, writer.path.stat().st_size + writer.data_alignment + sum(padded))
    return writer.path


def allocated_mib(path: Path, contexts: list[int], flash_attn: bool = True) -> list[Counter[str]]:
    """llama.cpp's "model", "KV" and "compute" buffers at each context size, as it logs them."""
    options = llama.llama_model_default_params()
    options.n_gpu_layers = 0
    options.use_extra_bufts = False  # A repacked copy would be listed beside the mapped file.
    model, model_log = logged(path, lambda: llama.llama_model_load_from_file(os.fsencode(path), options))
    settings = llama.llama_context_default_params()
    settings.swa_full = False
    settings.flash_attn_type = int(flash_attn)
    found = []
    for settings.n_ctx in contexts:
        context, log = logged(path, lambda: llama.llama_init_from_model(model, settings))
        llama.llama_free(context)
        found.append(Counter())
        for kind, mib in re.findall(r"(model|KV|compute) buffer size = +([\d.]+)", model_log + log):
            found[-1][kind] += float(mib)
    llama.llama_model_free(model)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("results"))
    out = parser.parse_args().out
    rows, contexts = [], [4096, 32768]
    for name, kinds in CHECKED.items():
        with TemporaryDirectory() as folder:
            path = save(
                blank_model(Path(folder, "model.gguf"), COMMON_MODELS[name.partition(":")[0]], *kinds)
            )
            for n_ctx, real in zip(contexts, allocated_mib(path, contexts), strict=True):
                cost = estimate(name, CPU, n_ctx, 0)
                row = {"model": name, "n_ctx": n_ctx}
                for kind, mib in {
                    "model": cost.weights_mib,
                    "KV": cost.kv_mib,
                    "compute": cost.compute_mib,
                }.items():
                    row |= {f"{kind}_mib": round(real[kind], 1), f"projected_{kind}_mib": round(mib, 1)}
                rows.append(row | {"error": round(cost.vram_mib / real.total() - 1, 4)})
    out.mkdir(parents=True, exist_ok=True)
    with (out / "hardware-buffers.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0], lineterminator="\n")
        table.writeheader()
        table.writerows(rows)
    print((out / "hardware-buffers.csv").read_text())


if __name__ == "__main__":
    main()
