"""Writes a model as int8 ONNX: `python -m memlab.models.onnx_export MODEL FOLDER`."""

import json
import sys
from pathlib import Path
from typing import Any

from memlab.errors import needs_extra
from memlab.paths import replacing

_INPUTS = ["input_ids", "token_type_ids"]


def export(name: str, folder: Path) -> None:
    with needs_extra("torch"):
        import torch
        from onnxruntime.quantization import QuantType, quantize_dynamic
        from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device="cpu", model_kwargs={"attn_implementation": "eager"})
    outputs = ["token_embeddings", "sentence_embedding"]

    class Unpadded(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.inner = model

        def forward(self, ids: Any, types: Any) -> Any:
            features = {"input_ids": ids, "token_type_ids": types, "attention_mask": torch.ones_like(ids)}
            result = self.inner(features)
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
        (scratch / "prompts.json").write_text(json.dumps(model.prompts), encoding="utf-8")


if __name__ == "__main__":
    try:
        export(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:  # The parent process shows this one line.
        sys.exit(str(error).splitlines()[0])
