"""Figures of how well the systems answer."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from memlab.errors import InputError
from memlab.eval.markup import at_least, share
from memlab.eval.plots.style import COLOUR_MAP, legend_beside, short, styled, system_styles

_TITLES = {
    "accuracy": "accuracy\n(higher is better)",
    "hallucination_rate": "hallucination\n(lower is better)",
    "hallucination_at_half": "wrong at half coverage\n(lower is better)",
    "evidence_recall": "evidence in context\n(higher is better)",
    "all_evidence": "all evidence in context\n(higher is better)",
    "recall@10": "recall@10\n(higher is better)",
}
_USUAL_METRICS = ("accuracy", "hallucination_rate", "evidence_recall", "recall@10")
_PANEL_WIDTH = 1.45  # A metric's bars take 1, and the rest holds their figures.


def plot_comparison(
    summary: pd.DataFrame, metrics: Sequence[str] = _USUAL_METRICS, ax: Axes | None = None
) -> Axes:
    """Each system's metrics with their intervals, from `report.summary`. Those not measured are left out."""
    metrics = [
        name for name in ([metrics] if isinstance(metrics, str) else metrics) if _measured(summary, name)
    ]
    styles, places = system_styles(summary), np.arange(len(summary))
    colours = [styles[system]["color"] for system in summary["system"]]
    starts = np.arange(len(metrics)) * _PANEL_WIDTH
    with styled(ax) as ax:
        for start, metric in zip(starts, metrics, strict=True):
            mean = summary[metric]
            low, high = summary.get(f"{metric}_low", mean), summary.get(f"{metric}_high", mean)
            ax.barh(places, 1, 0.66, start, color="0.95")
            ax.barh(places, mean.fillna(0), 0.66, start, color=colours)
            ax.hlines(places, start + low, start + high, color="0.1", lw=1)
            least = summary.get(f"{metric}_least", mean * np.nan)
            ax.barh(places, least.fillna(0), 0.66, start, fill=False, hatch="////", edgecolor=colours, lw=0)
            for place, (value, bound) in enumerate(zip(mean, least, strict=True)):
                figure = at_least(bound) if np.isnan(value) else share(value)
                ax.text(start + 1.02, place, figure, va="center", size=9)
        ax.set_xticks(starts + 0.5, [_TITLES.get(name, _words(name)) for name in metrics], size=9)
        labels = summary["system"].map(short)
        ax.set_yticks(
            places, labels.mask(summary["ceiling"], labels + " (ceiling)") if "ceiling" in summary else labels
        )
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        ax.spines[:].set_visible(False)
        ax.grid(False)
        ax.set(xlim=(-0.02, max(len(metrics), 1) * _PANEL_WIDTH), ylim=(len(summary) - 0.5, -0.5))
    return ax


def plot_coverage(curves: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The share of wrong answers against the share of questions answered, from `report.coverage()`."""
    if curves.empty:
        raise InputError("there are no curves to draw; this run's replies have no confidence")
    styles, count, metric = system_styles(curves), curves["system"].nunique(), "hallucination_at_coverage"
    with styled(ax) as ax:
        for place, (system, curve) in enumerate(curves.groupby("system", sort=False)):
            style = styles[str(system)]
            ax.plot(curve["coverage"], curve[metric], label=short(system), markevery=[-1], **style)
            half = curve[curve["coverage"] == 0.5]
            beside = half["coverage"] + 0.007 * (place - (count - 1) / 2)  # So that none hides another.
            ax.vlines(beside, half[f"{metric}_low"], half[f"{metric}_high"], style["color"], lw=1)
        ax.set(
            xlim=(0, 1.02), xticks=np.linspace(0, 1, 5), xlabel="coverage: questions answered, surest first"
        )
        ax.set(ylim=(-0.02, 1.02), ylabel="answers that are wrong (lower is better)")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        legend_beside(ax)
    return ax


def plot_categories(table: pd.DataFrame, metric: str = "accuracy", ax: Axes | None = None) -> Axes:
    """A heat map of one metric, from `report.by("category")`."""
    if not _measured(table, metric):
        raise InputError(f"this run did not measure {metric}")
    grid = table.pivot(index="category", columns="system", values=metric)[table["system"].unique()]
    grid = grid.dropna(how="all").dropna(how="all", axis="columns")
    sizes = table.groupby("category")[f"{metric}_n" if f"{metric}_n" in table else "n"].max()
    with styled(ax) as ax:
        ax.imshow(grid, cmap=COLOUR_MAP, vmin=0, vmax=1, aspect="auto")
        for (row, column), value in np.ndenumerate(grid.to_numpy()):
            if not np.isnan(value):
                ax.text(
                    column, row, f"{value:.0%}", ha="center", va="center", color="w" if value < 0.55 else "k"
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
        styles = system_styles(sweep)
        for system, curve in sweep.groupby("system", sort=False):
            style = styles[str(system)]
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
