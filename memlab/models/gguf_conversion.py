"""Write a Llama-architecture checkpoint as GGUF, one tensor at a time and without torch."""

from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (Importing it teaches numpy bfloat16.)
import numpy as np
from safetensors import SafetensorError, safe_open
from tqdm import tqdm

from memlab.errors import ModelError
from memlab.models.model_files import Checkpoint

_USE_GGUF = "give a GGUF file of it, or run it as transformers:NAME"
_LLAMA_3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp's name for each way of splitting text before byte-level BPE.
_PRE_TOKENIZERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_LLAMA_3_SPLIT, "ByteLevel"): "llama-bpe",
}


def convert(checkpoint: Checkpoint, quantisation: str, target: Path) -> None:
    config = checkpoint.settings("config.json")
    if config.get("model_type") != "llama":
        kind = config.get("model_type")
        raise ModelError(f"{checkpoint.name} is a {kind} model and only Llama models convert; {_USE_GGUF}")
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    writer.add_name(checkpoint.name)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    try:
        config.setdefault("num_key_value_heads", config["num_attention_heads"])
        _add_shape(writer, config, checkpoint.name)
        _add_vocabulary(writer, checkpoint, config["vocab_size"])
        for file in checkpoint.weights():
            _add_weights(writer, file, config, quantisation)
    except KeyError as error:
        raise ModelError(f"cannot convert {checkpoint.name}: its settings lack {error}") from error
    except SafetensorError as error:
        raise ModelError(f"cannot read the weights of {checkpoint.name}: {error}") from error
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any], name: str) -> None:
    head = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head)
    writer.add_value_length(head)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head)
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    base = rope.get("rope_theta") or config.get("rope_theta", 10_000)
    writer.add_rope_freq_base(base)
    kind = rope.get("rope_type") or rope.get("type") or "default"
    if kind == "llama3":
        # Slow rotations are slowed by `factor`, fast ones are kept, and those between are blended.
        turns = rope["original_max_position_embeddings"] / (
            2 * np.pi * base ** (np.arange(0, head, 2) / head)
        )
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        writer.add_tensor("rope_freqs.weight", (1 / ((1 - kept) / rope["factor"] + kept)).astype(np.float32))
    elif kind != "default":
        raise ModelError(f"{name} uses {kind} rope scaling, which does not convert; {_USE_GGUF}")


def _add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Checkpoint, size: int) -> None:
    tokenizer = checkpoint.settings("tokenizer.json")
    tokens, kinds = [f"[PAD{i}]" for i in range(size)], [gguf.TokenType.UNUSED] * size
    for token, i in tokenizer["model"]["vocab"].items():
        tokens[i], kinds[i] = token, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    split = tokenizer["pre_tokenizer"] or {"type": None}
    steps = split.get("pretokenizers", [split])
    signature = tuple(step.get("pattern", {}).get("Regex", step["type"]) for step in steps)
    if tokenizer["model"].get("byte_fallback"):
        # SentencePiece merges the pair with the best score, and ids run from best to worst.
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(i) for i in range(size)])
        for byte in range(256):
            kinds[tokenizer["model"]["vocab"][f"<0x{byte:02X}>"]] = gguf.TokenType.BYTE
    elif signature in _PRE_TOKENIZERS:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_PRE_TOKENIZERS[signature])
    else:
        raise ModelError(f"{checkpoint.name} has a tokenizer that does not convert; {_USE_GGUF}")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(checkpoint.folder, load_merges=True, n_vocab=size).add_to_gguf(writer, quiet=True)


def _add_weights(writer: gguf.GGUFWriter, file: Path, config: dict[str, Any], quantisation: str) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    with safe_open(file, framework="numpy") as tensors:
        for source in tqdm(tensors.keys(), desc=f"converting to {quantisation}", disable=None, leave=False):
            if source.endswith("inv_freq"):
                continue
            name = names.get_name(source, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise ModelError(f"{file.name} holds {source}, which is no plain Llama tensor; {_USE_GGUF}")
            values = tensors.get_tensor(source).astype(np.float32)
            if count := heads.get(name.split(".")[-2]):
                # transformers rotates the two halves of a head; llama.cpp rotates neighbouring rows.
                values = values.reshape(count, 2, -1, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)
            kind = gguf.GGMLQuantizationType[_storage(name, values, quantisation)]
            writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)


def _storage(name: str, values: np.ndarray, quantisation: str) -> str:
    if values.ndim == 1:
        return "F32"
    if values.shape[-1] % 32:  # Quantised blocks hold 32 weights.
        return "F16"
    # At four bits, the vocabulary's tensors lose more accuracy than any other.
    return "Q8_0" if quantisation == "Q4_0" and not name.startswith("blk.") else quantisation
