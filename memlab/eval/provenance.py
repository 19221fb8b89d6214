"""What a run's output depends on, described without keys or local paths."""

import hashlib
import os
import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import memlab
from memlab.eval.cache import digest
from memlab.eval.lineup import System, class_name

_LIBRARIES = ("faiss-cpu", "llama-cpp-python", "numpy", "onnxruntime", "sentence-transformers", "tokenizers")


@cache
def code_version() -> dict[str, Any]:
    """A hash of the package's source and presets, and the libraries whose releases can move a result."""
    package = Path(memlab.__file__).parent
    files = (path for pattern in ("*.py", "*.toml") for path in package.rglob(pattern))
    source = _content_hash(package, (path for path in files if not path.is_relative_to(package / "shipped")))
    libraries = {name: found.version for name in _LIBRARIES for found in distributions(name=name)}
    return {"memlab": memlab.__version__, "source": source, "libraries": libraries}


def describe_system(system: System) -> dict[str, Any]:
    knobs = system.config.knobs()
    for name in ("embedder", "reranker"):
        if knobs[name] and (folder := Path(knobs[name])).is_dir():
            knobs[name] = f"{folder.resolve().name}@{_content_hash(folder, folder.rglob('*'))}"
    custom = {"class": class_name(system.source)} if system.kind == "custom" else {}
    return {"kind": system.kind, **custom, "knobs": knobs}


def describe_machine() -> dict[str, Any]:
    return {
        "system": platform.system(),
        "architecture": platform.machine(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
    }


def _content_hash(root: Path, paths: Iterable[Path]) -> str:
    hashes = {}
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            hashes[path.relative_to(root).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(hashes)[:12]
