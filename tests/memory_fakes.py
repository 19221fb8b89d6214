"""What the memory's tests share."""

import zlib

import numpy as np

from memlab.language.terms import terms
from memlab.models.embedders import Embedding


class WordEmbedder:
    """Sums a random vector per term: instant, for tests of storage that need thousands of turns."""

    def __init__(self, name="words", seed=0, size=64):
        self.name = name
        self._table = np.random.default_rng(seed).standard_normal((4096, size), np.float32)

    def embed_query(self, text):
        rows = self._table[[zlib.crc32(term.encode()) % 4096 for term in terms(text)] or [0]]
        vector = rows.sum(axis=0) / np.linalg.norm(rows.sum(axis=0))
        return Embedding(vector, np.packbits(rows[:1] > 0, axis=1), [(0, len(text))])

    def embed_passages(self, texts):
        return list(map(self.embed_query, texts))


WORDS = WordEmbedder()


def parcels(count, start=0):
    """Distinct turns, each found by its own `code<N>x`."""
    return [
        {
            "id": f"p{n}",
            "text": f"Parcel code{n}x went to depot{n % 37}.",
            "session": f"s{n // 10}",
            "at": 1_700_000_000 + n,
        }
        for n in range(start, start + count)
    ]


def ids(hits):
    return [hit.id for hit in hits]


def on_disk(folder):
    """The bytes of every file under `folder`, in lower case."""
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).lower()


def facts(memory, status="active", **where):
    table = memory.frame("facts", **where)
    return sorted(table.loc[table["status"] == status, "text"])
