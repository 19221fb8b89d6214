"""A FAISS index over one scope's vectors. It is a cache: it catches up from them, and can be rebuilt."""

import json
import math
import warnings
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from memlab.config import Config
from memlab.errors import InputError
from memlab.paths import replacing

_POINTS_PER_CENTROID = 39  # What FAISS asks for.
_FEWEST_LISTS = 16
_PQ_CENTROIDS = 256
_MOST_WIDENING = 16
_QUICK_SCAN = 256  # So few vectors are read in less time than it takes to set up a masked search.
_BLOCK = 1 << 20
_KNOBS = {
    "ivf": ("nlist", "nprobe"),
    "hnsw": ("M", "ef_construction", "ef_search"),
    "pq": ("pq_size", "pq_refine"),
}
_DEFAULTS = Config()


class IgnoredKnobWarning(UserWarning):
    """A knob was changed that the index in use does not read."""


def index_kind(config: Config, size: int) -> str:
    """The index really used: the one asked for, less the parts that `size` vectors are too few to train."""
    asked = config.index
    if asked == "auto":
        asked = "ivf" if size >= config.auto_index_size else "flat"
    if asked.startswith("ivf") and size < _POINTS_PER_CENTROID * (config.nlist or _FEWEST_LISTS):
        return "flat"
    return asked if size >= _POINTS_PER_CENTROID * _PQ_CENTROIDS else asked.removesuffix("-pq")


def ignored_knobs(config: Config, kind: str) -> list[str]:
    unread = (knob for part, knobs in _KNOBS.items() if part not in kind for knob in knobs)
    return [knob for knob in unread if getattr(config, knob) != getattr(_DEFAULTS, knob)]


class VectorIndex:
    """Ids are row numbers. Vectors have unit length, so the nearest by distance are the nearest by cosine."""

    def __init__(self, snapshot: Path | None = None) -> None:
        self.kind = "flat"
        self.unsaved = 0
        self._snapshot = snapshot
        self._index: Any = None
        self._vectors = np.empty((0, 0), np.float32)
        self._recipe: list[Any] = []
        self._trained_on = 0
        self._reported: Config | None = None

    def sync(self, vectors: np.ndarray, config: Config) -> None:
        """Cover all of `vectors` with the index that `config` asks for."""
        self.kind = kind = index_kind(config, len(vectors))
        if config is not self._reported and (ignored := ignored_knobs(config, kind)):
            message = f"the {kind} index ignores {', '.join(ignored)} (index = {config.index!r})"
            warnings.warn(message, IgnoredKnobWarning, stacklevel=2)
        self._reported = config
        recipe: list[Any] = [kind]
        if kind != "flat":
            recipe += [config.nlist, config.M, config.ef_construction, config.pq_size]
        if recipe != self._recipe:
            self._index = self._load(vectors, recipe)
        outgrown = kind not in ("flat", "hnsw") and len(vectors) >= config.retrain_growth * self._trained_on
        if self._index is None or outgrown:
            self._index, self._trained_on = _train(kind, vectors, config), len(vectors)
        self._recipe, self._vectors = recipe, vectors
        if missing := len(vectors) - self._index.ntotal:
            self._index.add(vectors[-missing:])
            self.unsaved += missing

    def search(
        self, query: np.ndarray, k: int, config: Config, eligible: np.ndarray | None = None
    ) -> np.ndarray:
        """The allowed rows nearest to `query`. PQ gives more than `k`, to be rescored."""
        k = min(self._index.ntotal, k * config.pq_refine if "pq" in self.kind else k)
        # A mask thins out what a search visits, so the search widens to match, until a scan is cheaper.
        widening = 1
        if eligible is not None:
            count = int(np.count_nonzero(eligible))
            if count <= _QUICK_SCAN or (widening := len(eligible) // count) > _MOST_WIDENING:
                allowed = eligible.nonzero()[0]
                return allowed[(-(self._vectors.take(allowed, 0) @ query)).argsort()[:k]]
        bitmap = None if eligible is None else np.packbits(eligible, bitorder="little")
        selector = {} if bitmap is None else {"sel": faiss.IDSelectorBitmap(bitmap)}
        if self.kind.startswith("ivf"):
            parameters = faiss.SearchParametersIVF(nprobe=config.nprobe * widening, **selector)
        elif self.kind.startswith("hnsw"):
            parameters = faiss.SearchParametersHNSW(efSearch=config.ef_search * widening, **selector)
        else:
            parameters = faiss.SearchParameters(**selector) if selector else None
        rows = self._index.search(query[None], k, params=parameters)[1][0]
        return rows[rows >= 0]

    @property
    def nbytes(self) -> int:
        sizes: list[int] = []

        def count(block: bytes) -> int:
            sizes.append(len(block))
            return len(block)

        faiss.write_index(self._index, faiss.PyCallbackIOWriter(count))
        return sum(sizes)

    @property
    def worth_saving(self) -> bool:
        """Whether a new snapshot would spare the next process more than a tenth of the build."""
        return bool(self._snapshot) and self.kind != "flat" and 10 * self.unsaved > self._index.ntotal

    def save(self) -> None:
        assert self._snapshot
        self.unsaved = 0
        payload = faiss.serialize_index(self._index)
        header = [
            self._recipe,
            self._trained_on,
            len(self._vectors),
            _checksum(self._vectors, [payload.data]),
        ]
        self._snapshot.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self._snapshot) as scratch, scratch.open("wb") as file:
            scratch.chmod(0o600)
            file.write(json.dumps(header).encode() + b"\n")
            file.write(payload)

    def _load(self, vectors: np.ndarray, recipe: list[Any]) -> Any:
        """The snapshot, if it is whole and was made from these very vectors."""
        if not self._snapshot or self.kind == "flat":
            return None
        try:
            with self._snapshot.open("rb") as file:
                saved_recipe, trained_on, size, checksum = json.loads(file.readline())
                start = file.tell()
                blocks = iter(partial(file.read, _BLOCK), b"")
                if saved_recipe != recipe or checksum != _checksum(vectors[:size], blocks):
                    return None
                self._trained_on = int(trained_on)
                file.seek(start)
                return faiss.read_index(faiss.PyCallbackIOReader(file.read))
        except (OSError, ValueError, TypeError):
            return None


def _checksum(vectors: np.ndarray, blocks: Iterable[bytes | memoryview]) -> int:
    checksum = zlib.crc32(vectors.data)
    for block in blocks:
        checksum = zlib.crc32(block, checksum)
    return checksum


def _train(kind: str, vectors: np.ndarray, config: Config) -> Any:
    size, dimension = vectors.shape
    if "pq" in kind and dimension % config.pq_size:
        raise InputError(
            f"knob pq_size must divide the embedder's {dimension} dimensions, not be {config.pq_size}"
        )
    lists = config.nlist or min(int(2 * math.sqrt(size)), size // _POINTS_PER_CENTROID)
    coarse = {"ivf": f"IVF{lists},", "hnsw": f"HNSW{config.M},"}.get(kind.removesuffix("-pq"), "")
    index = faiss.index_factory(dimension, coarse + (f"PQ{config.pq_size}np" if "pq" in kind else "Flat"))
    if kind.startswith("hnsw"):
        index.hnsw.efConstruction = config.ef_construction
    if kind == "ivf":
        index.cp.spherical = True  # Otherwise the short centroids of diffuse lists lie near every question.
    if not index.is_trained:
        wanted = _POINTS_PER_CENTROID * max(lists, _PQ_CENTROIDS)
        index.train(vectors[np.random.default_rng(0).permutation(size)[:wanted]])
    return index
