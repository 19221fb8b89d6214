"""The two ways to run a sentence-transformers model: as int8 ONNX, or in PyTorch."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from threading import Lock, local
from typing import Any, NamedTuple, Protocol

import numpy as np
from filelock import FileLock
from tokenizers import Encoding, Tokenizer

from memlab.config import DEFAULT_EMBEDDER
from memlab.errors import ModelError, needs_extra
from memlab.paths import cache_dir

# The default model as int8 ONNX, so that the default path needs no torch.
DEFAULT_ONNX = ("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
_MOST_TOKENS = 512
_WORTH_A_POOL = 8  # Fewer texts do not repay loading a second session.


class Encoded(NamedTuple):
    vector: np.ndarray
    token_vectors: np.ndarray
    tokens: Encoding


class Encoder(Protocol):
    tokenizer: Tokenizer
    prompts: dict[str, str]  # As saved with the model, by the kind of text that they go before.

    def __call__(self, texts: Sequence[str], prompt: str, finish: Callable[[str, Encoded], Any]) -> list[Any]:
        """`finish` each text as it is encoded, so that token vectors are never held for many at once."""


class OnnxEncoder:
    """Encodes one text a run: int8 activations are scaled per batch, so batching would change the vectors."""

    def __init__(self, model: str, threads: int) -> None:
        self._model = _published() if model == DEFAULT_EMBEDDER else _exported(model)
        self._threads, self._thread = threads, local()
        folder = self._model.parents[model == DEFAULT_EMBEDDER]
        self.tokenizer = _unpadded((folder / "tokenizer.json").read_text(encoding="utf-8"))
        prompts = folder / "prompts.json"
        self.prompts = json.loads(prompts.read_text(encoding="utf-8")) if prompts.exists() else {}
        # Only a lone text gains from being split. Several run fastest side by side, on a thread each.
        self._for_one = self._session(min(2, threads))
        self._inputs = [node.name for node in self._for_one.get_inputs()]

    @cached_property
    def for_many(self) -> Any:
        return self._session(1)

    def _session(self, threads: int) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # No busy wait between calls.
        return onnxruntime.InferenceSession(self._model, options, providers=["CPUExecutionProvider"])

    def __call__(self, texts: Sequence[str], prompt: str, finish: Callable[[str, Encoded], Any]) -> list[Any]:
        def encode(text: str) -> Any:
            session = self.for_many if getattr(self._thread, "is_worker", False) else self._for_one
            tokens = self.tokenizer.encode(prompt + text)
            token_vectors, *pooled = (output[0] for output in self.run(session, np.array([tokens.ids])))
            return finish(text, Encoded(pooled[0] if pooled else token_vectors.sum(0), token_vectors, tokens))

        return self.side_by_side(encode, texts)

    def side_by_side(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """`work` for each item, on a thread each. One thread's Python runs while another is in the model."""
        if len(items) < _WORTH_A_POOL or self._threads == 1 or getattr(self._thread, "is_worker", False):
            return list(map(work, items))
        with ThreadPoolExecutor(
            self._threads, initializer=setattr, initargs=(self._thread, "is_worker", True)
        ) as pool:
            return list(pool.map(work, items))

    def run(self, session: Any, ids: np.ndarray) -> list[np.ndarray]:
        zeros = np.zeros(ids.shape, np.int64)
        feed = {"input_ids": ids, "attention_mask": zeros + 1, "token_type_ids": zeros}
        return session.run(None, {name: feed[name] for name in self._inputs})


class TorchEncoder:
    _BATCH = 128

    def __init__(self, model: str) -> None:
        with needs_extra("torch"):
            from sentence_transformers import SentenceTransformer
        try:
            self._model = SentenceTransformer(model)
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load the embedder {model}: {str(error).splitlines()[0]}") from error
        self.prompts = dict(self._model.prompts)
        self._lock = Lock()  # The model's tokenizer changes its own settings on each call.
        # A static model is a table with a row for each token, and has a bare tokenizer.
        self._is_static = isinstance(self._model.tokenizer, Tokenizer)
        if self._is_static:
            self.tokenizer = _unpadded(self._model.tokenizer.to_str())
            return
        # Some models ship with a limit of 128 tokens, which would cut a passage silently.
        positions = getattr(self._model[0].auto_model.config, "max_position_embeddings", _MOST_TOKENS + 2)
        self._model.max_seq_length = max(self._model.max_seq_length, min(_MOST_TOKENS, positions - 2))
        self.tokenizer = _unpadded(
            self._model.tokenizer.backend_tokenizer.to_str(), self._model.max_seq_length
        )

    def __call__(self, texts: Sequence[str], prompt: str, finish: Callable[[str, Encoded], Any]) -> list[Any]:
        finished: list[Any] = []
        for start in range(0, len(texts), self._BATCH):
            batch = list(texts[start : start + self._BATCH])
            finished += map(finish, batch, self._encode(batch, prompt))
        return finished

    def _encode(self, texts: list[str], prompt: str) -> list[Encoded]:
        split = self.tokenizer.encode_batch([prompt + text for text in texts])
        with self._lock:
            if self._is_static:
                vectors = self._model.encode(texts, prompt=prompt, show_progress_bar=False)
                table = self._model[0].embedding.weight.detach().float().cpu().numpy()
                return [
                    Encoded(v, table[tokens.ids or [0]], tokens)
                    for v, tokens in zip(vectors, split, strict=True)
                ]
            outputs: Any = self._model.encode(
                texts, prompt=prompt, output_value=None, show_progress_bar=False
            )
        return [
            Encoded(
                output["sentence_embedding"].float().cpu().numpy(),
                output["token_embeddings"][output["attention_mask"].bool()].float().cpu().numpy(),
                tokens,
            )
            for output, tokens in zip(outputs, split, strict=True)
        ]


def _unpadded(definition: str, most_tokens: int = _MOST_TOKENS) -> Tokenizer:
    tokenizer = Tokenizer.from_str(definition)
    tokenizer.no_padding()
    tokenizer.enable_truncation(most_tokens)
    return tokenizer


def _published() -> Path:
    """The default model's file. Once it is cached, no host is contacted."""
    import huggingface_hub as hub

    repository, revision = DEFAULT_ONNX

    def fetch(name: str) -> Path:
        cached = hub.try_to_load_from_cache(repository, name, revision=revision)
        return Path(
            cached if isinstance(cached, str) else hub.hf_hub_download(repository, name, revision=revision)
        )

    try:
        fetch("tokenizer.json")
        return fetch("onnx/model_quantized.onnx")
    except OSError as error:
        raise ModelError(f"cannot download {repository}: {str(error).splitlines()[0]}") from error


def _exported(model: str) -> Path:
    """The file of `model` as int8 ONNX, exported on first use."""
    source = Path(model)
    changed = max((file.stat().st_mtime_ns for file in source.rglob("*")), default=0)
    identity = f"{source.resolve()} {changed}" if changed else model
    folder = cache_dir("models") / f"{source.name}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}-int8"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            # In a process of its own, because torch and FAISS together can crash on macOS.
            command = [sys.executable, "-m", "memlab.models.onnx_export", model, str(folder)]
            export = subprocess.run(command, capture_output=True, text=True, check=False)
            if export.returncode:
                raise ModelError(
                    f"cannot load the embedder {model}: {export.stderr.strip().splitlines()[-1]}"
                )
    return folder / "model.onnx"
