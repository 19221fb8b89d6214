"""Figures of how knobs change retrieval."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, LogLocator

from memlab.eval.index_sweep import pareto_front
from memlab.eval.plots.style import COLOUR_MAP, legend_beside, series_style, styled

_LABELS = {
    "exact_recall": "recall against exact search",
    "evidence_recall": "evidence recall",
    "index_p50_ms": "index search, median ms",
    "search_p50_ms": "whole search, median ms",
    "index_mib": "index size, MiB",
}


def plot_landscape(landscape: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A metric over two weights, from `CachedSignals.landscape(...)`, with the best setting marked."""
    x, y, metric = landscape.columns
    grid = landscape.pivot_table(index=y, columns=x, values=metric)
    best = landscape.iloc[landscape[metric].argmax()]
    with styled(ax) as ax:
        mesh = ax.pcolormesh(grid.columns, grid.index, grid, cmap=COLOUR_MAP, shading="nearest")
        ax.figure.colorbar(mesh, ax=ax, label=metric)
        ax.plot(best[x], best[y], marker="*", markersize=14, color="w", markeredgecolor="k")
        ax.set(xlabel=f"weight of {x}", ylabel=f"weight of {y}")
        ax.set_title(f"Best {metric} on these questions: {best[metric]:.3f}, at the star", loc="left")
        ax.grid(False)
    return ax


def plot_pareto(
    sweep: pd.DataFrame, cost: str = "index_p50_ms", quality: str = "exact_recall", ax: Axes | None = None
) -> Axes:
    """Each index's curve from `sweep_index(...)`, marked with its widths, and the Pareto front."""
    front = sweep[pareto_front(sweep, cost, quality)].sort_values(cost)
    with styled(ax) as ax:
        for number, ((asked, used), curve) in enumerate(sweep.groupby(["index", "used"], sort=False)):
            style, label = series_style(number), str(asked) if asked == used else f"{asked} (ran as {used})"
            ax.plot(curve[cost], curve[quality], label=label, lw=1, **style)
            marks = curve.assign(width=curve["nprobe"].fillna(curve["ef_search"])).dropna(subset="width")
            offset = (4, -10) if number % 2 else (-10, 5)
            for x, y, width in zip(marks[cost], marks[quality], marks["width"], strict=True):
                note = f"{width:.0f}"
                ax.annotate(note, (x, y), offset, textcoords="offset points", size=8, color=style["color"])
        ax.step(front[cost], front[quality], where="post", color="0.85", lw=6, zorder=1, label="Pareto front")
        ax.set(xscale="log", xlabel=_LABELS.get(cost, cost), ylabel=_LABELS.get(quality, quality))
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        narrow = sweep[cost].max() < 5 * sweep[cost].min()
        ax.xaxis.set_minor_formatter(FormatStrFormatter("%g") if narrow else "")
        ax.margins(0.08)
        ax.set_title(f"{sweep['passages'].max():,} passages; numbers are nprobe or ef_search", loc="left")
        legend_beside(ax)
    return ax
