"""A cross-encoder that reads a question and a passage together."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from memlab.models.onnx_runtime import OnnxModel, exported, thread_count


class Reranker:
    def __init__(self, model: str, tokens: int, threads: int) -> None:
        self._model = OnnxModel(*exported(model, "reranker"))
        self._model.tokenizer.enable_truncation(tokens)
        self._threads = thread_count(threads)

    def score(self, question: str, passages: Sequence[str]) -> np.ndarray:
        """The logit that each passage answers the question."""

        def read(passage: str) -> float:
            return float(self._model.run(self._model.tokenizer.encode(question, passage))[0][-1])

        with ThreadPoolExecutor(self._threads) as pool:
            return np.array(list(pool.map(read, passages)), np.float32)


load_reranker = lru_cache(maxsize=2)(Reranker)
