"""What a run's output depends on, described without keys or local paths."""

import hashlib
import os
import platform
import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import memlab
from memlab.eval.cache import digest
from memlab.eval.lineup import System, class_name

_PACKAGE = Path(memlab.__file__).parent
_LIBRARIES = (
    *("faiss-cpu", "llama-cpp-python", "numpy", "onnxruntime", "sentence-transformers", "tokenizers"),
    *("chromadb", "langgraph", "mem0ai"),
)
_IMPORT = re.compile(r"^ *from (memlab[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def library_versions() -> dict[str, str]:
    """Of the installed libraries whose releases can move a result."""
    return {name: found.version for name in _LIBRARIES for found in distributions(name=name)}


def code_version() -> dict[str, Any]:
    source = source_hash("memlab.eval.runner")
    return {"memlab": memlab.__version__, "source": source, "libraries": library_versions()}


@cache
def source_hash(*modules: str) -> str:
    """A hash of these modules, all of memlab that they import, and the data files beside those.

    An edit anywhere else cannot change what they compute, so it leaves their cached results valid.
    """
    files: set[Path] = set()
    waiting = list(modules)
    while waiting:
        stem = _PACKAGE.parent.joinpath(*waiting.pop().split("."))
        for path in {stem.with_suffix(".py"), stem / "__init__.py"} - files:
            if path.is_file():
                files.add(path)
                for module, names in _IMPORT.findall(path.read_text(encoding="utf-8")):
                    waiting += [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))]
    data = (path for folder in {file.parent for file in files} for path in folder.iterdir())
    return _content_hash(_PACKAGE, [*files, *(path for path in data if path.suffix not in (".py", ""))])


def describe_system(system: System) -> dict[str, Any]:
    knobs = system.config.knobs()
    if (folder := Path(knobs["embedder"])).is_dir():
        knobs["embedder"] = f"{folder.resolve().name}@{_content_hash(folder, folder.rglob('*'))}"
    custom = {"class": class_name(system.own)} if system.kind == "custom" else {}
    return {"kind": system.kind, **custom, "description": system.description, "knobs": knobs}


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
