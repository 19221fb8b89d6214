"""Passage embeddings kept on disk between evaluation runs. A `Memory` uses this only when handed one."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing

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
        # A folder's name does not say which model is in it now, and a sample of its output does.
        identity = self.name.encode() + self.embed_query("memlab").codes.tobytes()
        path = cache_dir("embeddings") / f"{hashlib.sha256(identity).hexdigest()[:16]}.sqlite"
        with closing(sqlite3.connect(path, timeout=600)) as cache:
            cache.execute(
                "CREATE TABLE IF NOT EXISTS passages (key BLOB PRIMARY KEY, vector BLOB, codes BLOB)"
            )
            batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
            return [embedding for batch in batches for embedding in self._fetch(cache, batch)]

    def _fetch(self, cache: sqlite3.Connection, texts: Sequence[str]) -> list[Embedding]:
        keys = [hashlib.sha256(text.encode()).digest()[:16] for text in texts]
        select = f"SELECT key, vector, codes FROM passages WHERE key IN ({','.join('?' * len(keys))})"
        rows = {key: blobs for key, *blobs in cache.execute(select, keys)}
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in rows}
        for key, embedding in zip(
            missing, self._embedder.embed_passages(list(missing.values())), strict=True
        ):
            rows[key] = [embedding.vector.tobytes(), embedding.codes.tobytes()]
        with cache:
            cache.executemany(
                "INSERT OR IGNORE INTO passages VALUES (?, ?, ?)", [(k, *rows[k]) for k in missing]
            )
        return [Embedding.from_bytes(*rows[key]) for key in keys]
