"""Sliders that rerank a data set live."""

import inspect
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ipywidgets import HTML, Button, Dropdown, FloatSlider, HBox, Text, VBox

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.outputs import Outputs
from memlab.eval.tuning import CachedSignals
from memlab.notebook.panel import Panel, render
from memlab.retrieval.signals import SIGNALS

_METRICS = {"estimated_evidence": "evidence shown (estimate)", "recall@10": "recall@10", "mrr": "mrr"}
_HEADING = "# Saved by memlab's weight sliders.\n"
_STEP = 0.01
_PARTS_SHOWN = 2
_HEIGHT = "450px"  # What JupyterLab leaves of a 768-pixel screen; a longer column scrolls.


class WeightSliders(Panel):
    """A slider for each of `signals`, by default all. `config` holds the weights as they now stand."""

    def __init__(self, cached: CachedSignals, signals: Sequence[str] | None = None, k: int = 10) -> None:
        super().__init__()
        names = cached.names if signals is None else signals
        if unknown := [name for name in names if name not in cached.names]:
            raise InputError(f"no signal {unknown[0]!r} was collected; there are: {', '.join(cached.names)}")
        self._cached, self._k, self._base = cached, k, cached.config
        self._questions, self._start = cached.questions, cached.metrics()
        self.sliders = {name: _slider(name) for name in names}
        # Near misses come first: their evidence is in view, and other weights could lift it.
        order = np.argsort(abs(cached.scores(metric="mrr") - 2 / k), kind="stable").tolist()
        self.question = Dropdown(
            options=[(self._questions["question"][position], position) for position in order],
            layout={"width": "auto", "flex": "none"},
        )
        self.view = HTML()
        self.file = Text("sliders.toml", tooltip="The config file to save or load", layout={"width": "160px"})
        actions = {
            "Reset": self.reset,
            "Save config": lambda: self._say(f"Saved {self.save(self.file.value)}."),
            "Load config": lambda: self.load(self.file.value),
        }
        self.buttons = {name: Button(description=name, layout={"width": "100px"}) for name in actions}
        column = VBox([*self.sliders.values()], layout={"flex": "0 0 350px", "max_height": _HEIGHT})
        beside = VBox(
            [self.question, self.view], layout={"flex": "1 1 380px", "min_width": "0", "max_height": _HEIGHT}
        )
        self.children = [
            HBox([*self.buttons.values(), self.file, self.status]),
            HBox([column, beside], layout={"flex_flow": "row wrap"}),
        ]
        self.reset()
        for control in (*self.sliders.values(), self.question):
            control.observe(self._handler(self._update), "value")
        for name, action in actions.items():
            self.buttons[name].on_click(self._handler(action))

    @property
    def weights(self) -> dict[str, float]:
        weights = {name: self._base.weights.get(name, 0.0) for name in self._cached.names}
        # The browser snaps a slider to its step, which must not count as a change.
        for name, slider in self.sliders.items():
            if abs(slider.value - weights[name]) > 0.51 * _STEP:
                weights[name] = round(slider.value, 6)
        return weights

    @property
    def config(self) -> Config:
        return self._base.replace(weights=self.weights)

    def load(self, config: Config | str | Path) -> None:
        """Start from another config, such as a tuned one. The sliders widen to hold its weights."""
        self._base = Config.load(config)
        weights = {name: self._base.weights.get(name, 0.0) for name in self.sliders}
        reach = math.ceil(2 * max(0.5, *map(abs, weights.values())))
        was_busy, self._busy = self._busy, True
        for name, slider in self.sliders.items():
            with slider.hold_trait_notifications():
                slider.min, slider.max, slider.value = -reach, reach, weights[name]
        self._busy = was_busy
        self._update()

    def reset(self) -> None:
        self.load(self._cached.config)

    def save(self, path: str | Path) -> Path:
        """Write `config` for `Memory(config=path)` and `--config`. It replaces only what sliders wrote."""
        path = Path(path).expanduser()
        Outputs(path.parent, {path.name: _HEADING}).write(path.name, _HEADING + self.config.to_toml())
        return path

    def snapshot(self) -> str:
        return render("message", text=self.question.label) + self.view.value

    def _update(self) -> None:
        position, weights = self.question.value, self.weights
        metrics = self._cached.metrics(weights)
        ranking = self._cached.ranking(position, weights, sys.maxsize)
        before = {id: rank for rank, id in enumerate(self._cached.ranking(position, k=self._k)["id"], 1)}
        rows = ranking.head(self._k).to_dict("records")
        for rank, row in enumerate(rows, 1):
            parts = sorted(
                ((name, row[name]) for name in weights if name in row), key=lambda one: -abs(one[1])
            )
            row.update(move=_move(before.get(row["id"]), rank), parts=parts[:_PARTS_SHOWN])
        self.view.value = render(
            "ranking",
            metrics=[
                (title, metrics[name], metrics[name] - self._start[name]) for name, title in _METRICS.items()
            ],
            questions=(self._questions["evidence"] > 0).sum(),
            rows=rows,
            evidence=self._questions["evidence"][position],
            places=ranking.index[ranking["evidence"]].tolist(),
        )


def _slider(name: str) -> FloatSlider:
    meaning = inspect.getdoc(SIGNALS[name]) if name in SIGNALS else "A signal of your own."
    return FloatSlider(
        step=_STEP,
        description=name,
        tooltip=" ".join(str(meaning).split()),
        style={"description_width": "105px"},
        layout={"width": "auto", "height": "22px", "margin": "0", "flex": "none", "overflow": "hidden"},
    )


def _move(before: int | None, rank: int) -> str:
    if before is None:
        return "new"
    return "" if before == rank else f"{'▲' if rank < before else '▼'}{abs(before - rank)}"
