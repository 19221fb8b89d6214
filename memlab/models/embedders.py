"""Embedders: a vector for each text and each of its sentences, and a one-bit code for each of its tokens."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Protocol

import numpy as np

from memlab.config import DEFAULT_EMBEDDER, Config
from memlab.errors import ModelError
from memlab.language.passages import Span, sentences
from memlab.language.terms import STOP_CHARACTERS, STOP_WORDS
from memlab.models.cores import usable_cores
from memlab.models.encoders import Encoded, Encoder, OnnxEncoder, TorchEncoder

# The statement detector and the token table are made for this one's vectors.
DEFAULT_EMBEDDER_NAME = f"{DEFAULT_EMBEDDER} (onnx)"
_UNKNOWN_TOKENS = ("[UNK]", "<unk>")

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
    legible: float = 1.0  # The share of a query's tokens that the model's vocabulary holds.
    sentences: np.ndarray | None = None  # For a passage, a unit row for each of `sentences(text)`.


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    def embed_query(self, text: str) -> Embedding: ...

    def embed_passages(self, texts: Sequence[str]) -> list[Embedding]: ...


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True) + np.float32(1e-12))


def is_content(token: str) -> bool:
    """Whether a tokenizer's piece says something by itself, unlike punctuation or a stop word."""
    word = token.lstrip("#▁Ġ").lower()
    return word.isalnum() and word not in STOP_WORDS and word not in STOP_CHARACTERS


class TransformerEmbedder:
    """A sentence-transformers model. It loads on first use."""

    def __init__(self, model: str, backend: str, threads: int) -> None:
        self.name = f"{model} ({backend})"
        self._model, self._backend, self._threads = model, backend, threads

    def embed_query(self, text: str) -> Embedding:
        return self.encoder([text], self._prompts[0], partial(self._as_query, self._centre))[0]

    def embed_passages(self, texts: Sequence[str]) -> list[Embedding]:
        return self.encoder(texts, self._prompts[1], partial(self._as_passage, self._centre)) if texts else []

    @cached_property
    def encoder(self) -> Encoder:
        # No hub name starts like this, and the hub's complaint would hide the cause.
        if self._model.startswith((".", "/")) and not Path(self._model).is_dir():
            raise ModelError(f"cannot load the embedder {self._model}: no such folder")
        return (
            OnnxEncoder(self._model, self._threads) if self._backend == "onnx" else TorchEncoder(self._model)
        )

    @cached_property
    def _prompts(self) -> tuple[str, str]:
        """What goes before a query, and before a passage."""
        saved = {name: prompt for name, prompt in self.encoder.prompts.items() if prompt}
        # The e5 family is trained with these, and its model files do not record them.
        if not saved and "e5-" in self._model.lower():
            return "query: ", "passage: "
        return saved.get("query", ""), saved.get("document") or saved.get("passage") or saved.get(
            "corpus", ""
        )

    @cached_property
    def _centre(self) -> np.ndarray:
        vectors = self.encoder(
            _NEUTRAL_TEXTS, self._prompts[1], lambda _, encoded: encoded.token_vectors[1:-1]
        )
        return np.concatenate(vectors).mean(axis=0)

    @cached_property
    def _is_content(self) -> Callable[[int], bool]:
        return cache(lambda id: is_content(self.encoder.tokenizer.id_to_token(id) or ""))

    @cached_property
    def _unknown_ids(self) -> list[int]:
        return [id for id in map(self.encoder.tokenizer.token_to_id, _UNKNOWN_TOKENS) if id is not None]

    def _content_rows(self, ids: list[int], offsets: list[Span], prompt: str) -> list[int]:
        is_content, skip = self._is_content, len(prompt)
        return [row for row, id in enumerate(ids) if is_content(id) and offsets[row][1] > skip]

    def _as_query(self, centre: np.ndarray, text: str, encoded: Encoded) -> Embedding:
        ids, offsets, skip = encoded.tokens.ids, encoded.tokens.offsets, len(self._prompts[0])
        rows = self._content_rows(ids, offsets, self._prompts[0])
        unread = (span for id, span in zip(ids, offsets, strict=True) if id in self._unknown_ids)
        unknown = sum(is_content(text[start - skip : stop - skip]) for start, stop in unread)
        return Embedding(
            vector=unit(encoded.vector),
            codes=np.packbits(encoded.token_vectors[rows or [0]] > centre, axis=1),
            spans=[(max(0, offsets[row][0] - skip), offsets[row][1] - skip) for row in rows] or [(0, 0)],
            legible=len(rows) / (len(rows) + unknown) if unknown else 1.0,
        )

    def _as_passage(self, centre: np.ndarray, text: str, encoded: Encoded) -> Embedding:
        offsets, skip, vector = encoded.tokens.offsets, len(self._prompts[1]), unit(encoded.vector)
        rows = self._content_rows(encoded.tokens.ids, offsets, self._prompts[1]) or [0]
        spans, by_sentence = sentences(text), vector[None]
        if len(spans) > 1:
            # The last token closes the text, and has no place in it.
            last = max(0, len(offsets) - 1)
            starts = [bisect_left(offsets, (start + skip, 1), hi=last) for start, _ in spans]
            by_sentence = unit(np.add.reduceat(encoded.token_vectors, starts))
        codes = np.packbits(encoded.token_vectors[rows] > centre, axis=1)
        return Embedding(vector, codes, sentences=by_sentence[: len(spans)].astype(np.float16))


_shared_embedder = lru_cache(maxsize=4)(TransformerEmbedder)


def load_embedder(config: Config) -> TransformerEmbedder:
    """The embedder that `config` names. Memories that name the same one share it."""
    backend = config.embedder_backend
    if backend == "auto":
        backend = "onnx" if config.embedder == DEFAULT_EMBEDDER else "torch"
    return _shared_embedder(config.embedder, backend, config.threads or min(8, usable_cores()))
