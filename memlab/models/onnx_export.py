"""Writes a model as int8 ONNX: `python -m memlab.models.onnx_export KIND MODEL FOLDER`."""

import sys
from pathlib import Path
from typing import Any

from memlab.errors import needs_extra
from memlab.paths import replacing

_INPUTS = ["input_ids", "token_type_ids"]


def export(kind: str, name: str, folder: Path) -> None:
    with needs_extra("torch"):
        import torch
        from onnxruntime.quantization import QuantType, quantize_dynamic
        from sentence_transformers import CrossEncoder, SentenceTransformer

    load = SentenceTransformer if kind == "embedder" else CrossEncoder
    model = load(name, device="cpu", model_kwargs={"attn_implementation": "eager"})
    outputs = ["token_embeddings", "sentence_embedding"] if kind == "embedder" else ["logits"]

    class Unpadded(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.inner = model if kind == "embedder" else model.model

        def forward(self, ids: Any, types: Any) -> Any:
            features = {"input_ids": ids, "token_type_ids": types, "attention_mask": torch.ones_like(ids)}
            result = self.inner(features) if kind == "embedder" else self.inner(**features)
            return tuple(result[output] for output in outputs)

    ids = model.tokenizer("An example to trace the model with.", return_tensors="pt")["input_ids"]
    with replacing(folder) as scratch:
        scratch.mkdir()
        full = scratch.with_name("float32.onnx")
        torch.onnx.export(
            Unpadded().eval(),
            (ids, torch.zeros_like(ids)),
            full,
            input_names=_INPUTS,
            output_names=outputs,
            dynamic_axes={name: {1: "tokens"} for name in [*_INPUTS, "token_embeddings"]},
            dynamo=False,
        )
        # Seven-bit weights cannot overflow on processors without VNNI, so results agree across machines.
        quantize_dynamic(
            full, scratch / "model.onnx", weight_type=QuantType.QInt8, per_channel=True, reduce_range=True
        )
        model.tokenizer.backend_tokenizer.save(str(scratch / "tokenizer.json"))


if __name__ == "__main__":
    try:
        export(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    except Exception as error:  # The parent process shows this one line.
        sys.exit(str(error).splitlines()[0])
