"""Embedders: a vector for each text, and a one-bit code for each of its tokens."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, Protocol

import numpy as np

from memlab.config import DEFAULT_EMBEDDER, Config
from memlab.errors import ModelError, needs_extra
from memlab.language.passages import Span
from memlab.language.terms import STOP_CHARACTERS, STOP_WORDS
from memlab.models.onnx_runtime import OnnxModel, exported, published, thread_count

# The default model as int8 ONNX, so that the default path needs no torch.
_DEFAULT_ONNX = ("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
_WORTH_A_POOL = 8  # Fewer texts, such as those below, do not repay loading a second session.

# Token vectors share a large common direction. Their mean over these texts stands for it, so that the
# sign of what remains is informative. Stored codes depend on them: changing them needs a migration.
_NEUTRAL_TEXTS = (
    "Thanks, that sounds great! I went to the market with my sister last weekend and we bought flowers.",
    "Could you explain why the server returns an error when the configuration file is missing?",
    "She started a new job at the hospital in March, and really enjoys working with children.",
    "Here are some tips: drink water, sleep well, save money, read books and play music with friends.",
    "The team won the game, so they celebrated with dinner, photos and a long trip to the mountains.",
    "It has been tough lately, but your support means a lot and keeps me motivated.",
    "我昨天和朋友去公园跑步，晚上在家做饭，明天还要开会讨论项目计划。",
)


@dataclass(frozen=True, slots=True)
class Embedding:
    """`codes` has a row of packed sign bits per content token; `spans` places them in a query's text."""

    vector: np.ndarray
    codes: np.ndarray
    spans: Sequence[Span] = ()
    legible: float = 1.0  # The share of tokens that the model's vocabulary holds.

    @classmethod
    def from_bytes(cls, vector: bytes, codes: bytes) -> "Embedding":
        values = np.frombuffer(vector, np.float32)
        return cls(values, np.frombuffer(codes, np.uint8).reshape(-1, (len(values) + 7) // 8))


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    def embed_query(self, text: str) -> Embedding: ...

    def embed_passages(self, texts: Sequence[str]) -> list[Embedding]: ...


@dataclass(frozen=True, slots=True)
class _Encoded:
    vector: np.ndarray
    token_vectors: np.ndarray
    ids: Sequence[int]
    offsets: Sequence[Span]


class _OnnxEncoder:
    """Encodes one text a run: int8 activations are scaled per batch, so batching would change the vectors."""

    def __init__(self, model: str, threads: int) -> None:
        self._files = published(*_DEFAULT_ONNX) if model == DEFAULT_EMBEDDER else exported(model, "embedder")
        self._threads = threads
        self._for_one = OnnxModel(*self._files, threads=min(2, threads))
        self.unknown_id = self._for_one.tokenizer.token_to_id("[UNK]")

    @cached_property
    def _for_many(self) -> OnnxModel:
        return OnnxModel(*self._files)

    def __call__(self, texts: Sequence[str]) -> list[_Encoded]:
        if len(texts) < _WORTH_A_POOL or self._threads == 1:
            return [self._encode(self._for_one, text) for text in texts]
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(partial(self._encode, self._for_many), texts))

    @staticmethod
    def _encode(model: OnnxModel, text: str) -> _Encoded:
        encoding = model.tokenizer.encode(text)
        tokens, *pooled = model.run(encoding)
        return _Encoded(pooled[0] if pooled else tokens.mean(axis=0), tokens, encoding.ids, encoding.offsets)


class _TorchEncoder:
    def __init__(self, model: str) -> None:
        with needs_extra("torch"):
            from sentence_transformers import SentenceTransformer
        try:
            self._model = SentenceTransformer(model)
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load the embedder {model}: {str(error).splitlines()[0]}") from error
        # Some models ship with a limit of 128 tokens, which would cut a passage silently.
        positions = getattr(self._model[0].auto_model.config, "max_position_embeddings", 514)
        self._model.max_seq_length = max(self._model.max_seq_length, min(512, positions - 2))
        self.unknown_id = self._model.tokenizer.unk_token_id
        self._lock = Lock()  # The tokenizer changes its own settings on each call.

    def __call__(self, texts: Sequence[str]) -> list[_Encoded]:
        with self._lock:
            outputs: Any = self._model.encode(list(texts), output_value=None, show_progress_bar=False)
            limit = self._model.max_seq_length
            split = self._model.tokenizer(
                list(texts), return_offsets_mapping=True, truncation=True, max_length=limit
            )
        return [
            _Encoded(
                output["sentence_embedding"].float().cpu().numpy(),
                output["token_embeddings"][output["attention_mask"].bool()].float().cpu().numpy(),
                ids,
                offsets,
            )
            for output, ids, offsets in zip(outputs, split["input_ids"], split["offset_mapping"], strict=True)
        ]


class TransformerEmbedder:
    """A sentence-transformers model. It loads on first use."""

    def __init__(self, model: str, backend: str, threads: int) -> None:
        self.name = f"{model} ({backend})"
        self._model, self._backend, self._threads = model, backend, threads
        # The e5 family is trained with these prefixes, and its model files do not record them.
        self._prefixes = ("query: ", "passage: ") if "e5-" in model.lower() else ("", "")

    def embed_query(self, text: str) -> Embedding:
        return self._embed([text], self._prefixes[0])[0]

    def embed_passages(self, texts: Sequence[str]) -> list[Embedding]:
        # Token vectors are 32 times the size of their codes, so only a few texts' worth are held at once.
        batches = (texts[start : start + 256] for start in range(0, len(texts), 256))
        return [embedding for batch in batches for embedding in self._embed(batch, self._prefixes[1])]

    @cached_property
    def _encoder(self) -> _OnnxEncoder | _TorchEncoder:
        # No hub name starts like this, and the hub's complaint would hide the cause.
        if self._model.startswith((".", "/")) and not Path(self._model).is_dir():
            raise ModelError(f"cannot load the embedder {self._model}: no such folder")
        return (
            _OnnxEncoder(self._model, self._threads)
            if self._backend == "onnx"
            else _TorchEncoder(self._model)
        )

    @cached_property
    def _centre(self) -> np.ndarray:
        encoded = self._encoder([self._prefixes[1] + text for text in _NEUTRAL_TEXTS])
        return np.concatenate([text.token_vectors[1:-1] for text in encoded]).mean(axis=0)

    def _embed(self, texts: Sequence[str], prefix: str) -> list[Embedding]:
        embeddings, skip = [], len(prefix)
        for text, encoded in zip(texts, self._encoder([prefix + text for text in texts]), strict=True):
            spans = [(max(0, start - skip), max(0, end - skip)) for start, end in encoded.offsets]
            content = [i for i, (start, end) in enumerate(spans) if _is_content(text[start:end])]
            known = [i for i in content if encoded.ids[i] != self._encoder.unknown_id]
            rows = known or [0]
            embeddings.append(
                Embedding(
                    vector=(encoded.vector / np.linalg.norm(encoded.vector)).astype(np.float32),
                    codes=np.packbits(encoded.token_vectors[rows] > self._centre, axis=1),
                    spans=[spans[i] for i in rows],
                    legible=len(known) / len(content) if content else 1.0,
                )
            )
        return embeddings


@lru_cache(maxsize=65_536)
def _is_content(token: str) -> bool:
    token = token.strip().lower()
    return token.isalnum() and token not in STOP_WORDS and token not in STOP_CHARACTERS


_shared_embedder = lru_cache(maxsize=4)(TransformerEmbedder)


def load_embedder(config: Config) -> Embedder:
    """The embedder that `config` names. Memories that name the same one share it."""
    backend = config.embedder_backend
    if backend == "auto":
        backend = "onnx" if config.embedder == DEFAULT_EMBEDDER else "torch"
    return _shared_embedder(config.embedder, backend, thread_count(config.threads))
