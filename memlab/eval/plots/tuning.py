"""Figures of how knobs change retrieval."""

from collections.abc import Sequence
from itertools import product

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, LogLocator
from matplotlib.transforms import Bbox

from memlab.eval.plots.style import COLOUR_MAP, legend_beside, series_style, styled
from memlab.eval.tuning.index_sweep import pareto_front

_LABELS = {
    "exact_recall": "recall against exact search",
    "evidence_recall": "evidence recall",
    "index_p50_ms": "index search, median ms",
    "search_p50_ms": "whole search, median ms",
    "index_mib": "index size, MiB",
}
_MARKER_POINTS = 3
_DISTANCES = range(10, 100, 10)
_DIRECTIONS = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, 1), (1, 1), (-1, -1))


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
    notes: list[tuple[str, tuple[float, float], str]] = []
    with styled(ax) as ax:
        for number, ((asked, used), curve) in enumerate(sweep.groupby(["index", "used"], sort=False)):
            style, label = series_style(number), str(asked) if asked == used else f"{asked} (ran as {used})"
            ax.plot(curve[cost], curve[quality], label=label, lw=1, **style)
            widths = curve["nprobe"].fillna(curve["ef_search"])
            points = zip(widths, curve[cost], curve[quality], strict=True)
            notes += [(str(width), (x, y), style["color"]) for width, x, y in points if pd.notna(width)]
        if quality == "exact_recall" and (target := sweep.attrs.get("recall")):
            ax.axhline(target, color="0.4", ls=":", lw=1, label=f"target, {target:g}")
        ax.step(front[cost], front[quality], where="post", color="0.85", lw=6, zorder=1, label="Pareto front")
        ax.set(xscale="log", xlabel=_LABELS.get(cost, cost), ylabel=_LABELS.get(quality, quality))
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        narrow = sweep[cost].max() < 5 * sweep[cost].min()
        ax.xaxis.set_minor_formatter(FormatStrFormatter("%g") if narrow else "")
        ax.margins(0.08)
        ax.set_title(f"{sweep['passages'].max():,} passages; numbers are nprobe or ef_search", loc="left")
        legend_beside(ax)
        _annotate_apart(ax, notes)
    return ax


def _annotate_apart(ax: Axes, notes: Sequence[tuple[str, tuple[float, float], str]]) -> None:
    """Put each note at the nearest place clear of markers and other notes, with a line if that is far."""
    ax.figure.figure.draw_without_rendering()  # Sizes on the page are known only once the layout is.
    reach = _MARKER_POINTS * ax.figure.dpi / 72
    taken = [
        Bbox([at - reach, at + reach]) for at in (ax.transData.transform(point) for _, point, _ in notes)
    ]
    for text, point, colour in notes:
        note = ax.annotate(
            text, point, (0, 0), textcoords="offset points", size=8, color=colour, ha="center", va="center"
        )
        for distance, (right, up) in product(_DISTANCES, _DIRECTIONS):
            note.xyann = (1.3 * distance * right, distance * up)
            box = note.get_window_extent().padded(1)
            if not box.count_overlaps(taken) and all(ax.bbox.contains(*corner) for corner in box.corners()):
                break
        taken.append(box)
        if distance > _DISTANCES[0]:
            line = {"arrowstyle": "-", "color": colour, "lw": 0.5, "shrinkA": 5, "shrinkB": 2}
            ax.annotate("", point, note.xyann, textcoords="offset points", arrowprops=line)
