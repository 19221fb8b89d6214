"""Projected cost against the length of the history, from `report.curves`."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FormatStrFormatter

from memlab.errors import InputError
from memlab.eval.plots.style import LINES, legend_beside, series_style, styled


def plot_latency(curves: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Seconds to a whole answer from a cold start. A curve ends at a marker where its device is full."""
    with styled(ax) as ax:
        _draw(ax, curves, "latency_s", 1)
        ax.set(yscale="log", ylabel="seconds to answer, cold")
        ax.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        ax.yaxis.set_minor_formatter("")
        ax.grid(which="minor", axis="y", color="0.96")
    return ax


def plot_vram(curves: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Memory needed, with each device's limit drawn in."""
    with styled(ax) as ax:
        _draw(ax, curves, "vram_mib", 1024)
        limits = curves.groupby("profile", sort=False)["available_mib"].first() / 1024
        for index, limit in enumerate(limits):
            ax.axhline(limit, color=series_style(index)["color"], lw=0.8, ls=(0, (1, 2)))
        ax.plot([], color="0.3", lw=0.8, ls=(0, (1, 2)), label="device limit")
        ax.set(ylim=(0, limits.max() * 1.1), ylabel="VRAM or unified memory, GiB")
        legend_beside(ax)
    return ax


def _draw(ax: Axes, curves: pd.DataFrame, column: str, unit: float) -> None:
    if curves.empty:
        raise InputError("there are no curves to draw; compare with at least one profile")
    systems = list(curves["system"].unique())
    for index, (profile, on_device) in enumerate(curves.groupby("profile", sort=False)):
        # Devices of one kind need the same memory, so each line is thinner than the one that it covers.
        style = series_style(index)
        style["lw"] = max(1.2, 3 - index)
        for system, curve in on_device.groupby("system", sort=False):
            fitting, line = curve[curve["fits"]], LINES[systems.index(system) % len(LINES)]
            last = [] if curve["fits"].all() or fitting.empty else [-1]
            ax.plot(fitting["history_tokens"], fitting[column] / unit, ls=line, markevery=last, **style)
        ax.add_line(Line2D([], [], label=str(profile), **style))
    for index, system in enumerate(systems):
        ax.add_line(Line2D([], [], color="0.3", ls=LINES[index % len(LINES)], label=system))
    ax.set(xscale="log", xlabel="history, tokens (a marker is the longest that fits)")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_title(f"Projected for {curves['model'].iloc[0]}", loc="left")
    legend_beside(ax)
