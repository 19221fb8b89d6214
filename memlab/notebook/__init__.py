"""What the notebooks need beyond the rest of memlab: widgets, and a few conveniences."""

from memlab.errors import needs_extra
from memlab.notebook.examples import example_tables, setup, unless_quick

with needs_extra("lab"):
    from memlab.notebook.marking import HitMarker
    from memlab.notebook.sliders import WeightSliders

__all__ = ["HitMarker", "WeightSliders", "example_tables", "setup", "unless_quick"]
