"""Passage embeddings kept on disk between evaluation runs. A `Memory` uses this only when handed one."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property
from typing import Any

import numpy as np

from memlab.models.embedders import Embedder, Embedding
from memlab.paths import cache_dir

_BATCH = 512


class CachedEmbedder:
    """Queries are never cached, so that a timed search includes its embedding."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self.name = embedder.name

    def embed_query(self, text: str) -> Embedding:
        return self._embedder.embed_query(text)

    def embed_passages(self, texts: Sequence[str]) -> list[Embedding]:
        batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
        return [embedding for batch in batches for embedding in self._fetch(batch)]

    @cached_property
    def _file_name(self) -> str:
        # A folder's name does not say which model is in it now, and a sample of its output does.
        identity = self.name.encode() + self._embedder.embed_passages(["memlab"])[0].codes.tobytes()
        return f"passages-{hashlib.sha256(identity).hexdigest()[:16]}.sqlite"

    def _fetch(self, texts: Sequence[str]) -> list[Embedding]:
        keys = [hashlib.sha256(text.encode()).digest()[:16] for text in texts]
        select = f"SELECT * FROM passages WHERE key IN ({','.join('?' * len(keys))})"
        rows: dict[bytes, list[Any]] = {key: blobs for key, *blobs in self._run(select, [keys])}
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in rows}
        if missing:
            made = self._embedder.embed_passages(list(missing.values()))
            rows.update(zip(missing, map(_blobs, made), strict=True))
            self._run("REPLACE INTO passages VALUES (?, ?, ?, ?)", [(key, *rows[key]) for key in missing])
        return [_embedding(*rows[key]) for key in keys]

    def _run(self, statement: str, parameters: Sequence[Sequence[bytes | None]]) -> list[tuple[bytes, ...]]:
        """A cache that cannot be used only costs time: a damaged one starts anew, a read-only one stays."""
        with suppress(OSError, sqlite3.OperationalError):
            path = cache_dir("embeddings") / self._file_name
            try:
                with closing(sqlite3.connect(path, timeout=600)) as cache, cache:
                    cache.execute(
                        "CREATE TABLE IF NOT EXISTS passages (key PRIMARY KEY, vector, codes, sentences)"
                    )
                    return [row for values in parameters for row in cache.execute(statement, values)]
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    path.unlink()
        return []


def _blobs(embedding: Embedding) -> list[bytes | None]:
    sentences = None if embedding.sentences is None else embedding.sentences.astype(np.float16).tobytes()
    return [embedding.vector.astype(np.float32).tobytes(), embedding.codes.tobytes(), sentences]


def _embedding(vector: bytes, codes: bytes, sentences: bytes | None) -> Embedding:
    values = np.frombuffer(vector, np.float32)
    return Embedding(
        values,
        np.frombuffer(codes, np.uint8).reshape(-1, (len(values) + 7) // 8),
        sentences=None
        if sentences is None
        else np.frombuffer(sentences, np.float16).reshape(-1, len(values)),
    )
