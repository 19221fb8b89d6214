"""Finished work, stored under a hash of all that produced it, in folders that only their owner can read."""

import dataclasses
import gzip
import hashlib
import json
import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memlab.config import Config
from memlab.errors import ReaderError
from memlab.models.embedders import Embedder, load_embedder
from memlab.models.embedding_cache import CachedEmbedder
from memlab.models.readers import Reader, Reply, Schema
from memlab.paths import cache_dir, replacing
from memlab.records import Message


def digest(*parts: object) -> str:
    """A hash of plain values, dataclasses and times that is the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()[:32]


def _plain(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return str(value)


@dataclass(frozen=True)
class Cache:
    """One file an entry, so that threads and processes need no lock. Turned off, it touches no disk.

    It only saves time, so an entry that cannot be read is made again, and a failed write stops nothing.
    """

    name: str
    enabled: bool = True

    def get(self, key: str) -> Any:
        try:
            return json.loads(gzip.decompress(self._path(key).read_bytes())) if self.enabled else None
        except (OSError, EOFError, zlib.error, ValueError):
            return None

    def put(self, key: str, value: object) -> None:
        if not self.enabled:
            return
        try:
            with replacing(self._path(key)) as scratch:
                scratch.touch(mode=0o600)
                scratch.write_bytes(gzip.compress(json.dumps(value).encode(), compresslevel=3))
        except OSError as error:
            advice = "Set MEMLAB_CACHE to a folder that you can write to."
            warnings.warn(f"the {self.name} cache is not saved: {error.strerror}. {advice}", stacklevel=1)

    def fetch(self, key: str, compute: Callable[[], Any]) -> Any:
        if (value := self.get(key)) is None:
            self.put(key, value := compute())
        return value

    def _path(self, key: str) -> Path:
        return cache_dir(self.name) / key[:2] / f"{key}.json.gz"


def cached_reply(
    reader: Reader, cache: bool, messages: Sequence[Message], max_tokens: int, schema: Schema | None = None
) -> Reply:
    """Keyed by model, prompt and decoding alone, so a reply outlives code changes. It keeps its timing."""

    def ask() -> dict[str, Any]:
        reply = reader.complete(messages, max_tokens, schema)
        if not reply.text.strip() or (schema and reply.truncated):
            raise ReaderError(f"{reader.name} gave an empty or cut reply")
        return dataclasses.asdict(reply)

    stored = Cache("replies", cache).fetch(digest(reader.name, messages, max_tokens, schema), ask)
    return Reply(**stored | {"logprobs": stored["logprobs"] and tuple(stored["logprobs"])})


def open_embedder(config: Config, cache: bool) -> Embedder:
    return CachedEmbedder(load_embedder(config)) if cache else load_embedder(config)
