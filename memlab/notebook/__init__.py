"""What the notebooks need beyond the rest of memlab: widgets, and a few conveniences."""

from memlab.errors import needs_extra

with needs_extra("lab"):
    from memlab.notebook.examples import answer, example_chats, example_tables, setup, unless_quick
    from memlab.notebook.marking import HitMarker
    from memlab.notebook.misses import trace_evidence
    from memlab.notebook.sliders import WeightSliders

__all__ = [
    "HitMarker",
    "WeightSliders",
    "answer",
    "example_chats",
    "example_tables",
    "setup",
    "trace_evidence",
    "unless_quick",
]
