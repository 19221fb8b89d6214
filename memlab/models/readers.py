"""Readers: the language models that answer from a context. Other packages import what they need from here."""

from pathlib import Path

from memlab.errors import InputError
from memlab.models.cores import physical_cores
from memlab.models.reader_protocol import PromptTooLong, Reader, Reply, Schema, check_room

__all__ = [
    "DEFAULT_READER",
    "PromptTooLong",
    "Reader",
    "Reply",
    "Schema",
    "check_room",
    "gguf_path",
    "load_reader",
]

DEFAULT_READER = "HuggingFaceTB/SmolLM2-360M-Instruct"


def load_reader(spec: str | Path, n_ctx: int | None = None, threads: int | None = None) -> Reader:
    """The reader that `spec` names; docs/readers.md lists the forms.

    `threads` is for models that run in this process. By default there is one for each physical core.
    """
    spec = str(spec).strip()
    for name, value in {"n_ctx": n_ctx, "threads": threads}.items():
        if value is not None and value < 1:
            raise InputError(f"{name} must be at least 1, not {value}")
    if _is_server(spec):
        from memlab.models.server_reader import ServerReader

        return ServerReader(spec, n_ctx)
    threads = threads or physical_cores()
    if spec.startswith("transformers:"):
        from memlab.models.transformers_reader import TransformersReader

        return TransformersReader(spec.removeprefix("transformers:"), n_ctx, threads)
    from memlab.models.gguf_files import find_gguf
    from memlab.models.llama_reader import LlamaReader

    return LlamaReader(find_gguf(spec), n_ctx, threads)


def gguf_path(spec: str | Path) -> Path | None:
    """The file that llama.cpp runs for `spec`, downloaded or converted if need be; None for other readers."""
    from memlab.models.gguf_files import find_gguf

    spec = str(spec).strip()
    return None if _is_server(spec) or spec.startswith("transformers:") else find_gguf(spec).path


def _is_server(spec: str) -> bool:
    return spec.lower().startswith(("http://", "https://"))
