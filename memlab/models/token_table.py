"""Embeds long texts almost for free, from a table of the default model's vector for each token alone."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from threading import Lock

import numpy as np

from memlab.config import Config
from memlab.models.embedders import Embedding, is_content, load_embedder, unit
from memlab.models.encoders import DEFAULT_ONNX, OnnxEncoder
from memlab.paths import cache_dir, replacing

_MAKING = Lock()
_BLOCK = 128  # Tokens that are encoded together. int8 results depend on the batch, so it must not vary.
_FIRST_WORD = 1996  # From this id on, the vocabulary runs from its commonest word to its rarest.


class TokenTable:
    """A text is the mean of its content tokens, the rare ones weighing more."""

    def __init__(self, encoder: OnnxEncoder) -> None:
        self._tokenizer = tokenizer = encoder.tokenizer
        vectors = _cached_vectors(encoder).astype(np.float32)
        ids = np.arange(len(vectors))
        self._is_content = np.array([is_content(tokenizer.id_to_token(id) or "") for id in ids.tolist()])
        vectors -= vectors[self._is_content].mean(axis=0)
        self._codes = np.packbits(vectors > 0, axis=1)
        # By Zipf's law the logarithm of a word's rank is its inverse document frequency.
        self._weighted = (
            unit(vectors) * np.log(np.maximum(ids - _FIRST_WORD, 0) + 10, dtype=np.float32)[:, None]
        )

    def embed_passages(self, texts: Sequence[str]) -> list[Embedding]:
        embeddings = []
        for tokens in self._tokenizer.encode_batch_fast(texts):
            ids = np.array(list(set(tokens.ids)))
            content = np.sort(ids[self._is_content[ids]])
            ids = content if len(content) else ids[:1]
            embeddings.append(Embedding(unit(self._weighted[ids].sum(axis=0)), self._codes[ids]))
        return embeddings


def token_table() -> TokenTable:
    with _MAKING:
        return _shared_table()


@cache
def _shared_table() -> TokenTable:
    encoder = load_embedder(Config()).encoder
    assert isinstance(encoder, OnnxEncoder)
    return TokenTable(encoder)


def _cached_vectors(encoder: OnnxEncoder) -> np.ndarray:
    """All rows are made at once: a cache of only those that were needed would give away what was said."""
    name = f"token-table-{DEFAULT_ONNX[1][:12]}.npz"
    with (
        suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
        np.load(cache_dir("models") / name) as saved,
    ):
        return saved["vectors"]
    opening, closing = encoder.tokenizer.encode("").ids
    framed = np.array([[opening, id, closing] for id in range(encoder.tokenizer.get_vocab_size())])
    session = encoder.for_many

    def encode(start: int) -> np.ndarray:
        return encoder.run(session, framed[start : start + _BLOCK])[0].mean(axis=1).astype(np.float16)

    vectors = np.concatenate(encoder.side_by_side(encode, range(0, len(framed), _BLOCK)))
    with suppress(OSError), replacing(cache_dir("models") / name) as scratch:
        np.savez(scratch, vectors=vectors)
    return vectors
