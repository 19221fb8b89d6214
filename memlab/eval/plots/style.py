"""One legible, colour-blind-safe style, applied to each plot without changing the user's own settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import cycle
from typing import Any

import matplotlib
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, without the yellow that vanishes on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# The usual systems look the same in every report. Others take the colours left, then Paul Tol's.
_SYSTEM_COLOURS = dict(
    zip(("tiered", "full-context", "hybrid-search", "vector", "buffer", "bm25"), COLOURS, strict=False),
    oracle="#777777",
)
_MORE_COLOURS = ("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#663333", "#000000", "#EE8866")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
LINES = ("-", "--", ":", "-.")
COLOUR_MAP = "cividis"
SIZE = (7.0, 4.2)
_LABEL_CHARACTERS = 32
_CJK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "WenQuanYi Zen Hei"),
    *("WenQuanYi Micro Hei", "PingFang SC", "Hiragino Sans GB", "Arial Unicode MS", "Microsoft YaHei"),
)


@cache
def _settings() -> Any:
    installed = set(font_manager.get_font_names())
    return {
        "font.family": ["DejaVu Sans", *[name for name in _CJK_FONTS if name in installed][:1]],
        "text.parse_math": False,  # Labels are users' text, where "$" is a dollar sign.
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "legend.frameon": False,
        "legend.fontsize": 9,
    }


@contextmanager
def styled(ax: Axes | None) -> Iterator[Axes]:
    """The axes to draw on, new if none is given, with the style in force."""
    if ax is None:
        from matplotlib import pyplot

        # Jupyter's backend turns on interactive mode as it starts, which leaving `rc_context` would undo.
        pyplot.draw_if_interactive()
    with matplotlib.rc_context(_settings()):
        if ax is None:
            ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_axisbelow(True)
        ax.grid(color="0.92")
        ax.tick_params(labelfontfamily=_settings()["font.family"])
        yield ax
        for label in (*ax.get_xticklabels(), *ax.get_yticklabels(), ax.xaxis.label, ax.yaxis.label):
            label.set(fontfamily=_settings()["font.family"], parse_math=False)


def series_style(index: int) -> dict[str, Any]:
    """A colour and a marker, so that series stay apart in greyscale too."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)], "markersize": 5}


def system_styles(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each system of the report that the table is from."""
    systems = dict.fromkeys([*table.attrs.get("systems", ()), *table["system"]])
    palette = [*_SYSTEM_COLOURS.values(), *_MORE_COLOURS]
    # A joined report calls them "tiered (run)". Where it has two of a kind, the first gets the usual colour.
    firsts = {name.partition(" (")[0]: name for name in reversed(systems)}
    usual = {firsts[kind]: colour for kind, colour in _SYSTEM_COLOURS.items() if kind in firsts}
    free = cycle(colour for colour in palette if colour not in usual.values())
    colours = {name: usual.get(name) or next(free) for name in systems}
    return {name: series_style(palette.index(colour)) | {"color": colour} for name, colour in colours.items()}


def short(label: object) -> str:
    """A label that leaves room for the plot."""
    text = " ".join(str(label).split())
    return text if len(text) <= _LABEL_CHARACTERS else f"{text[: _LABEL_CHARACTERS - 9]}…{text[-8:]}"


def legend_beside(ax: Axes) -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
