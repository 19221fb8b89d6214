"""Figures of how well the systems answer."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from memlab.errors import InputError
from memlab.eval.plots.style import COLOUR_MAP, legend_beside, series_style, short, styled
from memlab.eval.report.tables import TESTED


def plot_comparison(summary: pd.DataFrame, metrics: Sequence[str] = TESTED, ax: Axes | None = None) -> Axes:
    """Each system's metrics with their intervals, from `report.summary`. Those not measured are left out."""
    metrics = [
        name for name in ([metrics] if isinstance(metrics, str) else metrics) if _measured(summary, name)
    ]
    places = np.arange(len(summary))
    with styled(ax) as ax:
        for index, metric in enumerate(metrics):
            mean = summary[metric]
            spread = [mean - summary.get(f"{metric}_low", mean), summary.get(f"{metric}_high", mean) - mean]
            offset = (index - (len(metrics) - 1) / 2) * 0.6 / len(metrics)
            ax.errorbar(
                mean, places + offset, xerr=spread, ls="", label=_words(metric), **series_style(index)
            )
        ax.set_yticks(places, summary["system"].map(short))
        ax.set_yticks(places[1:] - 0.5, minor=True)
        ax.tick_params(axis="y", which="both", length=0)
        ax.yaxis.grid(False)
        ax.yaxis.grid(True, which="minor", color="0.85")
        ax.set(xlim=(-0.02, 1.02), ylim=(len(summary) - 0.5, -0.5), xlabel="mean, with its 95% interval")
        if metrics:
            legend_beside(ax)
    return ax


def plot_categories(table: pd.DataFrame, metric: str = "accuracy", ax: Axes | None = None) -> Axes:
    """A heat map of one metric, from `report.by("category")`."""
    if not _measured(table, metric):
        raise InputError(f"this run did not measure {metric}")
    grid = table.pivot(index="category", columns="system", values=metric)[table["system"].unique()]
    grid = grid.dropna(how="all").dropna(how="all", axis="columns")
    sizes = table.groupby("category")["total"].max()
    with styled(ax) as ax:
        ax.imshow(grid, cmap=COLOUR_MAP, vmin=0, vmax=1, aspect="auto")
        for (row, column), value in np.ndenumerate(grid.to_numpy()):
            if not np.isnan(value):
                ax.text(
                    column, row, f"{value:.2f}", ha="center", va="center", color="w" if value < 0.55 else "k"
                )
        ax.set_xticks(
            range(grid.shape[1]), grid.columns.map(short), rotation=25, ha="right", rotation_mode="anchor"
        )
        ax.set_yticks(range(len(grid)), [f"{short(name)} ({sizes[name]})" for name in grid.index])
        ax.set_title(f"{_words(metric)} by category (questions)", loc="left")
        ax.grid(False)
    return ax


def plot_tradeoff(sweep: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Accuracy against hallucination rate over a threshold, from `report.sweep(...)`."""
    with styled(ax) as ax:
        for index, (system, curve) in enumerate(sweep.groupby("system", sort=False)):
            style = series_style(index)
            ax.plot(curve["hallucination_rate"], curve["accuracy"], label=short(system), **style)
            for _, end in curve.iloc[[0, -1]].iterrows():
                place = (end["hallucination_rate"], end["accuracy"])
                note = f"{end['threshold']:.2g}"
                ax.annotate(note, place, (4, 4), textcoords="offset points", size=8, color=style["color"])
        ax.set(xlabel="hallucination rate", ylabel="accuracy")
        ax.margins(0.08)
        ax.set_title(
            f"Over the {' and '.join(sweep['knob'].unique())} threshold, written at each end", loc="left"
        )
        if len(sweep):
            legend_beside(ax)
    return ax


def _measured(table: pd.DataFrame, metric: str) -> bool:
    if metric not in table:
        raise InputError(
            f"unknown metric {metric!r}; the table has {', '.join(table.select_dtypes(float).columns)}"
        )
    return bool(table[metric].notna().any())


def _words(metric: str) -> str:
    return metric.replace("_", " ")
