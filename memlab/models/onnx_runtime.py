"""Small encoders on ONNX Runtime: where their files come from, and how one text is run."""

import hashlib
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock
from tokenizers import Tokenizer

from memlab.errors import ModelError
from memlab.models.cores import usable_cores
from memlab.paths import cache_dir


def thread_count(threads: int) -> int:
    return threads or min(8, usable_cores())


def published(repository: str, revision: str) -> tuple[Path, Path]:
    """The model and tokenizer files of an ONNX repository. Once they are cached, no host is contacted."""
    import huggingface_hub as hub

    def fetch(name: str) -> Path:
        cached = hub.try_to_load_from_cache(repository, name, revision=revision)
        return Path(
            cached if isinstance(cached, str) else hub.hf_hub_download(repository, name, revision=revision)
        )

    try:
        return fetch("onnx/model_quantized.onnx"), fetch("tokenizer.json")
    except OSError as error:
        raise ModelError(f"cannot download {repository}: {str(error).splitlines()[0]}") from error


def exported(model: str, kind: Literal["embedder", "reranker"]) -> tuple[Path, Path]:
    """The model and tokenizer files of `model` as int8 ONNX, exported on first use."""
    source = Path(model)
    changed = max((file.stat().st_mtime_ns for file in source.rglob("*")), default=0)
    identity = f"{source.resolve()} {changed}" if changed else model
    folder = cache_dir("models") / f"{source.name}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}-onnx"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            # In a process of its own, because torch and FAISS together can crash on macOS.
            command = [sys.executable, "-m", "memlab.models.onnx_export", kind, model, str(folder)]
            export = subprocess.run(command, capture_output=True, text=True, check=False)
            if export.returncode:
                raise ModelError(f"cannot load the {kind} {model}: {export.stderr.strip().splitlines()[-1]}")
    return folder / "model.onnx", folder / "tokenizer.json"


class OnnxModel:
    """Several texts run fastest side by side, on a thread each. Only a lone text gains from being split."""

    def __init__(self, model: Path, tokenizer: Path, threads: int = 1) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # No busy wait between calls.
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        self.tokenizer = Tokenizer.from_file(str(tokenizer))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(512)

    def run(self, encoding: Any) -> list[np.ndarray]:
        ids, mask, types = np.array(
            [[encoding.ids], [encoding.attention_mask], [encoding.type_ids]], np.int64
        )
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
        return [output[0] for output in self._session.run(None, {name: feed[name] for name in self._inputs})]
