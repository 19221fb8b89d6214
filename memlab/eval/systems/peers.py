"""Other memory stores, each set up as well as we know how. docs/evaluation.md says what they lack here."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np

from memlab.config import Config
from memlab.errors import needs_extra
from memlab.eval.systems.search import ChunkSearch
from memlab.eval.systems.source import Conditions
from memlab.models.cores import usable_cores
from memlab.paths import cache_dir

Embed = Callable[[Sequence[str]], np.ndarray]

_MINILM = ("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
_DIMENSION = 384
_BATCH = 32
_USER = "user"


@cache
def _minilm() -> tuple[Any, Any]:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    model, vocabulary = (
        hf_hub_download(_MINILM[0], name, revision=_MINILM[1])
        for name in ("onnx/model.onnx", "tokenizer.json")
    )
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(8, usable_cores())  # As many as memlab takes.
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.enable_truncation(256)
    tokenizer.no_padding()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"]), tokenizer


def fp32_minilm(texts: Sequence[str]) -> np.ndarray:
    """Chroma's default model. Its own function pads every text to 256 tokens; batches of like length give
    the same vectors for far less work."""
    session, tokenizer = _minilm()
    tokens = [tokenizer.encode(text).ids for text in texts]
    order = np.argsort([len(ids) for ids in tokens])
    vectors = np.empty((len(texts), _DIMENSION), np.float32)
    for start in range(0, len(texts), _BATCH):
        rows = order[start : start + _BATCH]
        ids, mask = np.zeros((2, len(rows), len(tokens[rows[-1]])), np.int64)
        for line, row in enumerate(rows):
            ids[line, : len(tokens[row])], mask[line, : len(tokens[row])] = tokens[row], 1
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        vectors[rows] = np.einsum("btd,bt->bd", session.run(None, feed)[0], mask.astype(np.float32))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class Peer(ChunkSearch):
    """A store on disk, in `folder` or else in a temporary one that lasts until `close`."""

    chunk_characters = 1000  # About what the model's 256 tokens hold.
    module: str

    def __init__(
        self,
        config: Config | None = None,
        conditions: Conditions | None = None,
        *,
        folder: Path | None = None,
        embed: Embed = fp32_minilm,
    ) -> None:
        super().__init__(config, conditions)
        self._embed, self._cleanup = embed, ExitStack()
        library = self.library()
        self._open(library, folder or Path(self._cleanup.enter_context(TemporaryDirectory(prefix="memlab-"))))

    @classmethod
    def library(cls) -> Any:
        # The libraries read these on import, and would otherwise report their use to their makers.
        os.environ.update(MEM0_TELEMETRY="False", ANONYMIZED_TELEMETRY="False", LANGSMITH_TRACING="false")
        with needs_extra("peers"):
            return import_module(cls.module)

    def _open(self, library: Any, folder: Path) -> None:
        raise NotImplementedError

    def close(self) -> None:
        self._cleanup.close()


class Chroma(Peer):
    module = "chromadb"

    def _open(self, library: Any, folder: Path) -> None:
        client = library.PersistentClient(folder, library.Settings(anonymized_telemetry=False))
        self._cleanup.callback(client.close)
        self._batch = client.get_max_batch_size()
        self._collection = client.create_collection(
            "turns", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )

    def index(self, texts: Sequence[str], numbers: range) -> None:
        for start in range(0, len(texts), self._batch):
            batch = slice(start, start + self._batch)
            self._collection.add(
                list(map(str, numbers[batch])), self._embed(texts[batch]), documents=texts[batch]
            )

    def best(self, query: str, k: int) -> list[int]:
        found = self._collection.query(self._embed([query]), n_results=k, include=["documents"])
        return list(map(int, found["ids"][0]))


class Mem0(Peer):
    """Without its language model, so it stores what was said and extracts nothing."""

    module = "mem0"

    @classmethod
    def library(cls) -> Any:
        os.environ.setdefault(
            "MEM0_DIR", str(cache_dir("mem0"))
        )  # Or importing it writes to the home folder.
        return super().library()

    def _open(self, library: Any, folder: Path) -> None:
        qdrant = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": _DIMENSION}
        # mem0 insists on building its clients. These are replaced before anything could call them.
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        self._memory = library.Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": str(folder / "history.db"),
                "embedder": unused,
                "llm": unused,
            }
        )
        self._memory.llm = None
        self._memory.embedding_model = SimpleNamespace(embed=lambda text, _: self._embed([text])[0].tolist())
        self._cleanup.callback(self._memory.vector_store.client.close)
        self._cleanup.callback(self._memory.close)
        self._numbers: dict[str, int] = {}

    def index(self, texts: Sequence[str], numbers: range) -> None:
        # All as the user's, because mem0 drops system messages.
        messages = [{"role": "user", "content": text} for text in texts]
        added = self._memory.add(messages, user_id=_USER, infer=False)["results"]
        self._numbers |= {memory["id"]: number for memory, number in zip(added, numbers, strict=True)}

    def best(self, query: str, k: int) -> list[int]:
        found = self._memory.search(query, top_k=k, filters={"user_id": _USER}, threshold=0.0)
        return [self._numbers[memory["id"]] for memory in found["results"]]


class LangGraph(Peer):
    """Its in-memory store, which writes nothing to `folder`."""

    module = "langgraph.store.memory"

    def _open(self, library: Any, folder: Path) -> None:
        self._store = library.InMemoryStore(
            index={"dims": _DIMENSION, "embed": lambda texts: self._embed(texts).tolist(), "fields": ["text"]}
        )

    def index(self, texts: Sequence[str], numbers: range) -> None:
        from langgraph.store.base import PutOp

        # The store refuses a batch that holds one text twice, so the nth copy goes in the nth batch.
        copies: Counter[str] = Counter()
        batches = defaultdict(list)
        for number, text in zip(numbers, texts, strict=True):
            copies[text] += 1
            batches[copies[text]].append(PutOp((_USER,), str(number), {"text": text}))
        for batch in batches.values():
            self._store.batch(batch)

    def best(self, query: str, k: int) -> list[int]:
        return [int(item.key) for item in self._store.search((_USER,), query=query, limit=k)]
