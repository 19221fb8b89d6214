"""Projected cost against the length of the history, from `report.curves`."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FormatStrFormatter

from memlab.errors import InputError
from memlab.eval.plots.style import LINES, legend_beside, short, styled, system_styles

_LIMIT: dict[str, Any] = {"color": "0.8", "lw": 4, "zorder": 1}


def plot_latency(curves: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Seconds to a whole answer from a cold start. A curve ends at a marker where its device is full."""
    with styled(ax) as ax:
        _draw(ax, curves, "latency_s", 1)
        ax.set(ylabel="seconds to answer, cold")
        if curves["latency_s"].notna().any():  # A log scale needs a value. An uncalibrated host has none.
            ax.set_yscale("log")
            ax.yaxis.set_major_formatter(FormatStrFormatter("%g"))
            ax.yaxis.set_minor_formatter("")
            ax.grid(which="minor", axis="y", color="0.96")
    return ax


def plot_vram(curves: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Memory needed, with each device's limit drawn in."""
    with styled(ax) as ax:
        _draw(ax, curves, "vram_mib", 1024)
        limits = curves.groupby("profile", sort=False)["available_mib"].first() / 1024
        for limit, line in zip(limits, cycle(LINES), strict=False):
            ax.axhline(limit, ls=line, **_LIMIT)
        ax.plot([], label="device limit", **_LIMIT)
        ax.set(ylim=(0, limits.max() * 1.1), ylabel="VRAM or unified memory, GiB")
        legend_beside(ax)
    return ax


def _draw(ax: Axes, curves: pd.DataFrame, column: str, unit: float) -> None:
    """A colour for each system, and a kind of line for each device."""
    if curves.empty:
        raise InputError("there are no curves to draw; compare with at least one profile")
    styles, lines = system_styles(curves), dict(zip(curves["profile"].unique(), cycle(LINES), strict=False))
    for (profile, system), curve in curves.groupby(["profile", "system"], sort=False):
        fitting = curve[curve["fits"]]
        last = [] if curve["fits"].all() or fitting.empty else [-1]
        lengths, costs = fitting["history_tokens"], fitting[column] / unit
        ax.plot(lengths, costs, ls=lines[profile], markevery=last, **styles[str(system)])
    for system in curves["system"].unique():
        ax.add_line(Line2D([], [], color=styles[system]["color"], label=short(system)))
    for profile, line in lines.items() if len(lines) > 1 else ():
        ax.add_line(Line2D([], [], color="0.3", ls=line, label=short(profile)))
    if not curves["fits"].any():
        ax.text(0.5, 0.5, "does not fit", ha="center", transform=ax.transAxes)
    ax.set(xscale="log", xlim=curves["history_tokens"].agg(["min", "max"]), xlabel="history, tokens")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    device = f"{short(next(iter(lines)))}\n" if len(lines) == 1 else ""
    ax.set_title(f"{device}projected for {', '.join(map(short, curves['model'].unique()))}", size=9)
    legend_beside(ax)
