"""What every reader takes, gives and refuses."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from memlab.errors import InputError, ReaderError
from memlab.records import Message

# The KV cache is allocated for the whole window, and many models are trained on far more than fits in memory.
DEFAULT_N_CTX = 8192

Schema = Mapping[str, Any]


class PromptTooLong(ReaderError):
    """The prompt and its reply do not fit the window, or the server cut the prompt. A shorter one may."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A reader's answer, without its thinking. The text is empty if the model never stopped thinking."""

    text: str
    prompt_tokens: int
    cached_tokens: int  # Those of the prompt's tokens that were reused.
    completion_tokens: int  # All that were generated, thinking included.
    first_token_s: float
    total_s: float
    truncated: bool  # A limit ended the reply, not the model.
    logprobs: tuple[float, ...] | None = None  # Of each token of `text`, where the reader reports them.


class Reader(Protocol):
    """Decodes greedily and is safe to share between threads. Only `complete` loads weights here."""

    @property
    def name(self) -> str:
        """A stable identity for caches and manifests, holding no key and no local path."""

    @property
    def n_ctx(self) -> int:
        """The most tokens that a prompt and its answer may take together. Thinking has room of its own."""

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


def window(n_ctx: int | None, trained: int | None, name: str) -> int:
    """The `n_ctx` to run with, given the one asked for and the one that the model was trained on."""
    if n_ctx is None:
        return min(trained or DEFAULT_N_CTX, DEFAULT_N_CTX)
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
        raise PromptTooLong(
            f"context overflow: {prompt_tokens} prompt tokens and {max_tokens} for the reply "
            f"exceed n_ctx={reader.n_ctx} of {reader.name}"
        )


def environment_setting(variable: str, default: int) -> int:
    value = os.environ.get(variable, "").strip() or str(default)
    if not value.isdecimal() or not int(value):
        raise InputError(f"{variable} must be a whole number above 0, not {value!r}")
    return int(value)
