"""A local three-tier memory for chat models, and a workbench that shows whether it helps."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Resolved on first use, so that `import memlab` loads no model, FAISS or pandas.
_HOMES = {
    "Config": "memlab.config",
    "Context": "memlab.retrieval.context",
    "Fact": "memlab.records",
    "Hit": "memlab.records",
    "MemlabError": "memlab.errors",
    "Memory": "memlab.memory",
    "Turn": "memlab.records",
    "ablate": "memlab.eval.tuning.ablation",
    "cache_signals": "memlab.eval.tuning",
    "compare": "memlab.eval.compare",
    "draft_labels": "memlab.eval.drafting",
    "estimate": "memlab.hardware.estimate",
    "export": "memlab.io.transfer",
    "import_chats": "memlab.io.transfer",
    "index_advice": "memlab.eval.tuning.index_sweep",
    "label": "memlab.eval.datasets",
    "load_dataset": "memlab.eval.datasets",
    "load_reader": "memlab.models.readers",
    "plan": "memlab.hardware.planning",
    "sweep_index": "memlab.eval.tuning.index_sweep",
    "tune": "memlab.eval.tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'memlab' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
