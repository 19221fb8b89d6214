"""Figures. Each takes an axes, or makes one, and returns it."""

from memlab.eval.plots.comparison import plot_categories, plot_comparison, plot_coverage, plot_tradeoff
from memlab.eval.plots.hardware import plot_latency, plot_vram
from memlab.eval.plots.memory import plot_embeddings, plot_fates, plot_timeline
from memlab.eval.plots.tuning import plot_landscape, plot_pareto

__all__ = [
    "plot_categories",
    "plot_comparison",
    "plot_coverage",
    "plot_embeddings",
    "plot_fates",
    "plot_landscape",
    "plot_latency",
    "plot_pareto",
    "plot_timeline",
    "plot_tradeoff",
    "plot_vram",
]
