"""Sliders that rerank a data set live."""

import math
import sys
from collections.abc import Sequence

import numpy as np
from ipywidgets import HTML, Button, Dropdown, FloatSlider, GridBox, HBox

from memlab.config import Config
from memlab.display import Scored, by_signal, render
from memlab.errors import InputError
from memlab.eval.tuning import CachedSignals
from memlab.notebook.panel import Panel

_METRICS = ("recall@5", "recall@10", "mrr")
_STEP = 0.01


class WeightSliders(Panel):
    """A slider for each of `signals`, by default all. `config` holds the weights as they now stand."""

    def __init__(self, cached: CachedSignals, signals: Sequence[str] | None = None, k: int = 10) -> None:
        names = cached.names if signals is None else signals
        if unknown := [name for name in names if name not in cached.names]:
            raise InputError(f"no signal {unknown[0]!r} was collected; there are: {', '.join(cached.names)}")
        self._cached, self._k = cached, k
        self._questions, self._start = cached.questions, cached.metrics()
        reach = math.ceil(2 * max(0.5, *map(abs, cached.weights.values())))
        self.sliders = {
            name: FloatSlider(
                cached.weights[name],
                min=min(-reach // 4, 2 * math.floor(cached.weights[name])),
                max=reach,
                step=_STEP,
                description=name,
                style={"description_width": "105px"},
                layout={"width": "auto", "height": "22px"},
            )
            for name in names
        }
        # Near misses come first: their evidence is in view, and other weights could lift it.
        order = np.argsort(abs(cached.scores(metric="mrr") - 2 / k), kind="stable").tolist()
        self.question = Dropdown(
            options=[(self._questions["question"][position], position) for position in order],
            description="question",
            layout={"width": "80%"},
        )
        self.view, reset = HTML(), Button(description="Reset weights")
        self.view.add_class("jp-RenderedHTMLCommon")  # JupyterLab's look for tables.
        grid = GridBox(
            [*self.sliders.values()],
            layout={"grid_template_columns": "repeat(auto-fill, minmax(290px, 1fr))"},
        )
        super().__init__([grid, HBox([self.question, reset]), self.view])
        # ipywidgets reports an error in a callback only to the log, so the first view is drawn outside one.
        self._update()
        self._resetting = False
        for control in (*self.sliders.values(), self.question):
            control.observe(lambda _: None if self._resetting else self._update(), "value")
        reset.on_click(lambda _: self.reset())

    @property
    def weights(self) -> dict[str, float]:
        # The browser snaps a slider to its step, which must not count as a change.
        start = self._cached.weights
        return {
            name: start[name] if abs(slider.value - start[name]) < 0.51 * _STEP else slider.value
            for name, slider in self.sliders.items()
        }

    @property
    def config(self) -> Config:
        return self._cached.config.replace(weights=self.weights)

    def reset(self) -> None:
        self._resetting = True
        for name, slider in self.sliders.items():
            slider.value = self._cached.weights[name]
        self._resetting = False
        self._update()

    def snapshot(self) -> str:
        return self.view.value

    def _update(self) -> None:
        position, metrics = self.question.value, self._cached.metrics(self.weights)
        ranking = self._cached.ranking(position, self.weights, sys.maxsize)
        before = {id: rank for rank, id in enumerate(self._cached.ranking(position, k=self._k)["id"], 1)}
        rows = [
            Scored(
                row["id"],
                row["who"],
                row["text"],
                {name: row[name] for name in self._cached.names if name in row},
                f"{'evidence' * row['evidence']} {_move(before.get(row['id']), rank)}",
                row["evidence"],
            )
            for rank, row in enumerate(ranking.head(self._k).to_dict("records"), 1)
        ]
        self.view.value = render(
            "reranked",
            metrics=[(name, metrics[name], metrics[name] - self._start[name]) for name in _METRICS],
            questions=(self._questions["evidence"] > 0).sum(),
            question=self._questions["question"][position],
            ranking=by_signal(rows),
            evidence=self._questions["evidence"][position],
            places=ranking.index[ranking["evidence"]].tolist(),
        )


def _move(before: int | None, rank: int) -> str:
    if before is None:
        return "new"
    return "" if before == rank else f"{'▲' if rank < before else '▼'}{abs(before - rank)}"
