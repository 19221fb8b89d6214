"""Figures of what a memory holds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from memlab.errors import InputError
from memlab.eval.plots.style import COLOURS, legend_beside, series_style, short, styled
from memlab.memory import Memory

_STATUS_LINES: dict[Any, Any] = {"active": "-", "superseded": "--", "done": "--", "archived": ":"}
_NAMED_SPANS = 8
_LANE_HEIGHT = 0.4
_RANK_EDGES = (0, 3, 10, 20, 40)


def plot_timeline(memory: Memory, scope: str = "default", ax: Axes | None = None) -> Axes:
    """Each tier over time: the latest session's L1, L2's turns and episodes, and how long L3's items held."""
    turns = memory.frame("turns", scope)
    if turns.empty:
        raise InputError(f"scope {scope!r} has no turns to draw")
    latest = turns.sort_values("at", kind="stable").iloc[-1]
    working, episodes, facts, entities = (
        memory.frame(name, scope, now=latest["at"]) for name in ("working", "episodes", "facts", "entities")
    )
    points = {
        "L1 working turns": working["at"][working["session"] == latest["session"]],
        "L2 turns": turns["at"],
        "L2 episodes": episodes["ended"],
    }
    promoted = entities[entities["promoted"]]
    # A fact may date from years before the chats, which would squeeze them into a corner.
    start, end = (
        facts[name].fillna(latest["at"]).clip(turns["at"].min()) for name in ("valid_from", "valid_until")
    )
    spans = {
        "L3 facts": facts.assign(start=start, end=end),
        "L3 entities": promoted.assign(
            start=promoted["first_seen"], end=promoted["last_seen"], text=promoted["name"], status="active"
        ),
    }
    with styled(ax) as ax:
        for row, times in enumerate(points.values()):
            ax.plot(times, np.full(len(times), row), "o", color=COLOURS[min(row, 1)], markersize=5)
        places, top = [*map(float, range(len(points)))], len(points) - 0.5
        for table in spans.values():
            height = _draw_spans(ax, table.sort_values("start"), top)
            ax.axhline(top, color="0.85", lw=0.8)
            places.append(top + height / 2)
            top += height
        ax.set_yticks(places, [f"{name} ({len(items):,})" for name, items in (points | spans).items()])
        ax.set(ylim=(top, -0.5), xlabel="time, UTC")
        ax.yaxis.grid(False)
        ax.xaxis.set_major_locator(locator := AutoDateLocator())
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        ax.set_title("A fact is dashed if superseded or done, dotted if archived", loc="left")
    return ax


def _draw_spans(ax: Axes, spans: pd.DataFrame, top: float) -> float:
    """A lane for each span, in a band below `top`. Returns the band's height."""
    height = _LANE_HEIGHT * (min(len(spans), _NAMED_SPANS) + 2)
    lanes = np.linspace(top, top + height, len(spans) + 2)[1:-1] + _LANE_HEIGHT / 3
    for status, own in spans.assign(lane=lanes).groupby("status"):
        line = _STATUS_LINES[status]
        ax.hlines(own["lane"], own["start"], own["end"], color=COLOURS[2], linestyles=line, lw=1)
        ax.plot(own["start"], own["lane"], "o", color=COLOURS[2], markersize=3)
    if len(spans) <= _NAMED_SPANS:
        for start, lane, text in zip(spans["start"], lanes, spans["text"], strict=True):
            # A label that starts in the right half runs to the left, to stay inside the axes.
            side = "right" if ax.convert_xunits(start) > np.mean(ax.get_xlim()) else "left"
            ax.annotate(short(text), (start, lane), (0, 3), textcoords="offset points", size=8, ha=side)
    return height


def plot_embeddings(
    frame: pd.DataFrame, colour: str = "role", marked: Sequence[str] = (), ax: Axes | None = None
) -> Axes:
    """A map of `memory.frame(..., embeddings=True)` on its two principal components.

    Points are coloured by the column `colour`. The rows whose ids are in `marked` are numbered in that order.
    """
    if missing := [name for name in ("embedding", colour) if name not in frame]:
        raise InputError(f"the frame has no column {missing[0]!r}; use memory.frame(..., embeddings=True)")
    if frame.empty:
        raise InputError("the frame has no rows to draw")
    centred = (vectors := np.stack([*frame["embedding"]])) - vectors.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    points, shares = centred @ directions[:, [-1, -2]], variances[[-1, -2]] / (variances.sum() or 1)
    groups = frame[colour].astype(object).fillna("none").astype(str)
    named = groups.value_counts().index[: len(COLOURS) - 1]
    with styled(ax) as ax:
        if (rest := ~groups.isin(named).to_numpy()).any():
            ax.plot(*points[rest].T, ls="", marker=".", color="0.7", label="others")
        for index, name in enumerate(sorted(named)):
            own = points[(groups == name).to_numpy()]
            # A legend leaves out labels that start with an underscore.
            ax.plot(*own.T, ls="", alpha=0.75, label=f" {short(name)}", **series_style(index))
        for number, id in enumerate(marked, 1):
            for x, y in points[(frame.iloc[:, 0] == id).to_numpy()]:
                ax.plot(x, y, marker="o", markersize=11, markerfacecolor="none", markeredgecolor="k")
                ax.annotate(str(number), (x, y), (7, 4), textcoords="offset points", weight="bold")
        ax.set(xlabel=f"first component ({shares[0]:.0%} of variance)", ylabel=f"second ({shares[1]:.0%})")
        ax.set_title(f"{len(frame):,} embeddings, by {colour}", loc="left")
        legend_beside(ax)
    return ax


def plot_fates(traced: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """How many needed turns were shown, and why the others were not, by rank; from `trace_evidence(...)`."""
    if traced.empty:
        raise InputError("there is no labelled evidence to draw")
    names = [f"{low + 1}–{high}" for low, high in pairwise(_RANK_EDGES)] + [f"over {_RANK_EDGES[-1]}"]
    bands = pd.cut(traced["rank"].astype(float), [*_RANK_EDGES, np.inf], labels=names)
    counts = pd.crosstab(bands.cat.add_categories("unranked").fillna("unranked"), traced["fate"])
    with styled(ax) as ax:
        bottom = np.zeros(len(counts))
        for fate in sorted(counts, key=lambda fate: fate != "shown"):
            ax.bar(
                counts.index.astype(str), counts[fate], bottom=bottom, label=f"{fate} ({counts[fate].sum()})"
            )
            bottom += counts[fate].to_numpy()
        ax.set(xlabel="the turn's rank among the candidates", ylabel="needed turns")
        ax.xaxis.grid(False)
        ax.set_title(f"What became of {len(traced):,} needed turns", loc="left")
        legend_beside(ax)
    return ax
