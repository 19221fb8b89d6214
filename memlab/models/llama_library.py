"""llama.cpp's C library, started once and kept quiet, and its quantiser."""

import ctypes
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from memlab.errors import ModelError, needs_extra

with needs_extra("llama"):
    import llama_cpp as llama

_ERROR_LEVEL = 4

_loading = threading.local()


@llama.llama_log_callback
def _log(level: int, text: bytes, _: object) -> None:
    """Keep what llama.cpp says while this thread loads a model, and print nothing."""
    if (lines := getattr(_loading, "lines", None)) is not None:
        lines.append((level, text.decode(errors="replace")))


llama.llama_log_set(_log, ctypes.c_void_p())
llama.llama_backend_init()


def logged(model: Path, load: Callable[[], Any]) -> tuple[Any, str]:
    """What `load` returns, and llama.cpp's log of it. If it returns nothing, the log gives the reason."""
    lines: list[tuple[int, str]] = []
    _loading.lines = lines
    try:
        loaded = load()
    finally:
        _loading.lines = None
    if not loaded:
        reason = next((text.strip() for level, text in lines if level == _ERROR_LEVEL), "no reason given")
        raise ModelError(f"llama.cpp cannot load {model}: {reason}")
    return loaded, "".join(text for _, text in lines)


def quantise(source: Path, quantisation: str, target: Path) -> None:
    options = llama.llama_model_quantize_default_params()
    options.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{quantisation}")
    paths = os.fsencode(source), os.fsencode(target)
    logged(source, lambda: llama.llama_model_quantize(*paths, ctypes.pointer(options)) == 0)
