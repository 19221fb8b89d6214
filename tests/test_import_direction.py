"""Imports run one way, and the memory loads nothing heavy."""

import ast
import subprocess
import sys
from pathlib import Path

import memlab

PACKAGE = Path(memlab.__file__).parent
# Each may import only from those before it.
LAYERS = [
    *(
        "errors",
        "validation",
        "limits",
        "paths",
        "records",
        "display",
        "knobs",
        "config",
        "language",
        "models",
        "indexes",
        "storage",
        "tiers",
        "retrieval",
        "writing",
        "frames",
    ),
    *("memory", "io", "hardware", "eval", "notebook", "langchain", "mcp", "cli", "__main__"),
]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                home = memlab._HOMES.get(alias.name) if node.module == "memlab" else None
                yield home or f"{node.module}.{alias.name}"


def loaded_by(code):
    script = f"import sys, memlab\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_imports_run_one_way():
    backward = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        later = LAYERS[LAYERS.index(layer) + 1 :]
        for module in imported_modules(path):
            if module.startswith("memlab.") and module.split(".")[1] in later:
                backward.append(f"{path.relative_to(PACKAGE)} imports {module}")
    assert not backward


def test_importing_memlab_loads_no_library():
    assert not loaded_by("") & {"numpy", "faiss", "onnxruntime", "torch", "pandas"}


def test_the_default_memory_loads_nothing_heavy_and_opens_no_connection():
    code = """
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
with memlab.Memory() as memory:
    memory.add("I live in Ghent.")
    memory.end_session()
    assert memory.recall("Where do I live?").candidates
    memory.forget(everything=True)
"""
    with memlab.Memory() as memory:
        memory.add("The first use downloads the embedder.")
    assert not loaded_by(code) & {"torch", "transformers", "pandas", "matplotlib", "sklearn", "scipy"}
