"""Readers: the language models that answer from a context, behind one interface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from memlab.errors import InputError, ReaderError
from memlab.records import Message

DEFAULT_READER = "HuggingFaceTB/SmolLM2-360M-Instruct"
# The KV cache is allocated for the whole window, and many models are trained on far more than fits in memory.
DEFAULT_N_CTX = 8192

Schema = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Reply:
    """`cached_tokens` of the `prompt_tokens` were reused. `truncated` means that `max_tokens` ended it."""

    text: str
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    first_token_s: float
    total_s: float
    truncated: bool


class Reader(Protocol):
    """Decodes greedily and is safe to share between threads. Only `complete` loads weights."""

    @property
    def name(self) -> str:
        """A stable identity for caches and manifests, holding no key and no local path."""

    @property
    def n_ctx(self) -> int:
        """The most tokens that a prompt and its reply may take together."""

    @property
    def concurrency(self) -> int:
        """How many requests it serves at once."""

    def count_tokens(self, text: str) -> int: ...

    def count_prompt(self, messages: Sequence[Message]) -> int: ...

    def complete(
        self, messages: Sequence[Message], max_tokens: int, schema: Schema | None = None, cold: bool = False
    ) -> Reply:
        """Reply, in JSON that follows `schema` if given. `cold` reuses nothing from earlier prompts."""

    def close(self) -> None: ...


def load_reader(spec: str | Path, n_ctx: int | None = None) -> Reader:
    """The reader that `spec` names; docs/readers.md lists the forms."""
    spec = str(spec).strip()
    if _is_server(spec):
        from memlab.models.server_reader import ServerReader

        return ServerReader(spec, n_ctx)
    if spec.startswith("transformers:"):
        from memlab.models.transformers_reader import TransformersReader

        return TransformersReader(spec.removeprefix("transformers:"), n_ctx)
    from memlab.models.gguf_files import find_gguf
    from memlab.models.llama_reader import LlamaReader

    return LlamaReader(find_gguf(spec), n_ctx)


def gguf_path(spec: str | Path) -> Path | None:
    """The file that llama.cpp runs for `spec`, downloaded or converted if need be; None for other readers."""
    from memlab.models.gguf_files import find_gguf

    spec = str(spec).strip()
    return None if _is_server(spec) or spec.startswith("transformers:") else find_gguf(spec).path


def window(n_ctx: int | None, trained: int | None, name: str) -> int:
    """The `n_ctx` to run with, given the one asked for and the one that the model was trained on."""
    if n_ctx is None:
        return min(trained or DEFAULT_N_CTX, DEFAULT_N_CTX)
    if n_ctx < 1:
        raise InputError(f"n_ctx must be at least 1, not {n_ctx}")
    if trained and n_ctx > trained:
        raise InputError(f"n_ctx={n_ctx} is more than the {trained} tokens that {name} was trained on")
    return n_ctx


def check_room(reader: Reader, prompt_tokens: int, max_tokens: int) -> None:
    """Refuse what does not fit, because the libraries would cut the prompt or the reply silently."""
    if max_tokens < 1:
        raise InputError(f"max_tokens must be at least 1, not {max_tokens}")
    if not prompt_tokens:
        raise InputError("the prompt is empty")
    if prompt_tokens + max_tokens > reader.n_ctx:
        raise ReaderError(
            f"context overflow: {prompt_tokens} prompt tokens and {max_tokens} for the reply "
            f"exceed n_ctx={reader.n_ctx} of {reader.name}"
        )


def _is_server(spec: str) -> bool:
    return spec.lower().startswith(("http://", "https://"))
