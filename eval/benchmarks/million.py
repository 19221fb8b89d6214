"""IVF against exact search, on real vectors and on ten times as many derived from them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import corpus
from benchmarks.timing import percentiles, timed
from memlab.config import Config
from memlab.indexes.vectors import VectorIndex

K = 10
GROWTH = 10
NPROBES = (4, 8, 16, 24, 32, 48, 64, 96, 128)
STEP = 0.5


def derive(real: np.ndarray, sessions: np.ndarray) -> np.ndarray:
    """The real vectors, then copies of each moved by half the difference between two others of its session.

    Random noise would point where no text lies, and leave a vector's copies as each other's nearest.
    """
    random = np.random.default_rng(0)
    _, starts, session, sizes = np.unique(sessions, True, True, True)
    vectors = np.tile(real, (GROWTH, 1))
    for copy in np.split(vectors, GROWTH)[1:]:
        first = random.integers(sizes[session])
        second = (first + random.integers(1, sizes[session].clip(min=2))) % sizes[session]
        copy += STEP * (real[starts[session] + first] - real[starts[session] + second])
        copy /= np.linalg.norm(copy, axis=1, keepdims=True)
    return vectors


def _sweep(vectors: np.ndarray, queries: list[np.ndarray]) -> Iterator[dict[str, Any]]:
    exact: list[np.ndarray] = []
    for kind, nprobes in (("flat", [None]), ("ivf", NPROBES)):
        index = VectorIndex()
        build = timed(index.sync, vectors, Config(index=kind))[0]
        for nprobe in nprobes:
            config = Config(index=kind).replace({"nprobe": nprobe} if nprobe else {})
            seconds, found = zip(*(timed(index.search, query, K, config) for query in queries), strict=True)
            exact = exact or list(found)
            shared = [len(np.intersect1d(*pair)) / K for pair in zip(found, exact, strict=True)]
            yield {
                "vectors": len(vectors),
                "index": index.kind,
                "nprobe": nprobe,
                "build_s": build,
                "exact_recall@10": np.mean(shared),
                **percentiles("search", seconds),
            }


def run(scratch: Path, quick: bool) -> pd.DataFrame:
    size, asked = (1000, 20) if quick else (100_000, 200)
    turns, embedder = corpus.turns(size), corpus.cached_embedder()
    real = np.stack([one.vector for one in embedder.embed_passages([turn.text for turn in turns])])
    queries = [embedder.embed_query(question).vector for question in corpus.questions(asked)]
    vectors = derive(real, np.array([turn.session for turn in turns]))
    table = pd.DataFrame([*_sweep(real, queries), *_sweep(vectors, queries)]).astype({"nprobe": "Int64"})
    table["speed_up"] = table.groupby("vectors")["search_p50_ms"].transform("first") / table["search_p50_ms"]
    moved = float((vectors[-size:] * real).sum(axis=1).mean())
    table.attrs = {"real_vectors": size, "queries": len(queries), "mean_cosine_to_source": round(moved, 3)}
    return table
