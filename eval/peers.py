"""Other memory stores, as systems for `memlab.compare`. Needs the `peers` extra.

docs/benchmarks.md says how each is set up, and what it lacks here.
"""

import os
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
from baselines import Ranker, document
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from memlab.config import DEFAULT_EMBEDDER, Config
from memlab.models.embedders import load_embedder
from memlab.models.onnx_runtime import thread_count
from memlab.paths import cache_dir
from memlab.records import Turn

# The peers read these on import, which is why each is imported only where it is opened.
os.environ.update(
    MEM0_TELEMETRY="False",
    MEM0_DIR=str(cache_dir("mem0")),
    ANONYMIZED_TELEMETRY="False",
    LANGSMITH_TRACING="false",
)

Embed = Callable[[Sequence[str]], np.ndarray]

_MINILM = ("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
_DIMENSION = 384
_BATCH = 32
_USER = "user"


@cache
def _minilm() -> tuple[Any, Tokenizer]:
    model, vocabulary = (
        hf_hub_download(_MINILM[0], name, revision=_MINILM[1])
        for name in ("onnx/model.onnx", "tokenizer.json")
    )
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count(0)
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


def memlab_minilm(texts: Sequence[str]) -> np.ndarray:
    """memlab's default embedder, which treats questions and passages alike."""
    return np.stack([embedding.vector for embedding in load_embedder(Config()).embed_passages(texts)])


class Store(Ranker):
    """A system that takes turns as they come, in a temporary folder that lasts until `close`."""

    def __init__(self, config: Config | str = "default") -> None:
        super().__init__(config)
        self.cleanup = ExitStack()

    def index(self, turns: Sequence[Turn]) -> None:
        self.reset()
        self.add(turns)
        self.settle()

    def reset(self) -> None:
        self.close()
        self.open(Path(self.cleanup.enter_context(TemporaryDirectory(prefix="memlab-peer-"))))

    def close(self) -> None:
        self.cleanup.close()

    def settle(self) -> None:
        """Finish any work that `add` put off."""

    @abstractmethod
    def open(self, folder: Path) -> None: ...

    @abstractmethod
    def add(self, turns: Sequence[Turn]) -> None: ...


class Chroma(Store):
    def __init__(self, embed: Embed = fp32_minilm) -> None:
        super().__init__()
        self._embed = embed

    def open(self, folder: Path) -> None:
        import chromadb

        client: Any = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
        self.cleanup.callback(client.close)
        self._batch = client.get_max_batch_size()
        self._collection = client.create_collection(
            "turns", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )

    def add(self, turns: Sequence[Turn]) -> None:
        for start in range(0, len(turns), self._batch):
            batch = turns[start : start + self._batch]
            texts = [document(turn) for turn in batch]
            self._collection.add([turn.id for turn in batch], self._embed(texts), documents=texts)

    def search(self, question: str, now: datetime, k: int) -> list[str]:
        return self._collection.query(self._embed([question]), n_results=k, include=["documents"])["ids"][0]


class Mem0(Store):
    """With `stock`, on its own Hugging Face provider; otherwise on the faster ONNX function above."""

    def __init__(self, stock: bool = False) -> None:
        super().__init__()
        self._stock = stock

    def open(self, folder: Path) -> None:
        import mem0

        qdrant = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": _DIMENSION}
        # mem0 insists on building its clients. These are replaced before anything could call them.
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        hugging_face = {"provider": "huggingface", "config": {"model": DEFAULT_EMBEDDER}}
        self._memory = mem0.Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": str(folder / "history.db"),
                "embedder": hugging_face if self._stock else unused,
                "llm": unused,
            }
        )
        self._memory.llm = None
        if not self._stock:
            self._memory.embedding_model = SimpleNamespace(
                embed=lambda text, _: fp32_minilm([text])[0].tolist()
            )
        self.cleanup.callback(self._memory.vector_store.client.close)
        self.cleanup.callback(self._memory.close)
        self._turn_ids: dict[str, str] = {}

    def add(self, turns: Sequence[Turn]) -> None:
        # All as the user's, because mem0 drops system messages and the text already says who spoke.
        messages = [{"role": "user", "content": document(turn)} for turn in turns]
        added = self._memory.add(messages, user_id=_USER, infer=False)["results"]
        self._turn_ids |= {memory["id"]: turn.id for memory, turn in zip(added, turns, strict=True)}

    def search(self, question: str, now: datetime, k: int) -> list[str]:
        found = self._memory.search(question, top_k=k, filters={"user_id": _USER}, threshold=0.0)
        return [self._turn_ids[memory["id"]] for memory in found["results"]]


class LangGraph(Store):
    def open(self, folder: Path) -> None:
        from langgraph.store.memory import InMemoryStore

        self._store = InMemoryStore(
            index={"dims": _DIMENSION, "embed": lambda texts: fp32_minilm(texts).tolist(), "fields": ["text"]}
        )

    def add(self, turns: Sequence[Turn]) -> None:
        from langgraph.store.base import PutOp

        # The store refuses a batch that holds one text twice, so the nth copy goes in the nth batch.
        copies: Counter[str] = Counter()
        batches = defaultdict(list)
        for turn in turns:
            copies[text := document(turn)] += 1
            batches[copies[text]].append(PutOp((_USER,), turn.id, {"text": text}))
        for batch in batches.values():
            self._store.batch(batch)

    def search(self, question: str, now: datetime, k: int) -> list[str]:
        return [item.key for item in self._store.search((_USER,), query=question, limit=k)]


def peers() -> dict[str, Store]:
    return {
        "Chroma": Chroma(),
        "Chroma, memlab's embedder": Chroma(memlab_minilm),
        "mem0": Mem0(stock=True),
        "mem0, ONNX embedder": Mem0(),
        "LangGraph": LangGraph(),
    }
