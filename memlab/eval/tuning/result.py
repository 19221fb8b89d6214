"""The outcome of a search, for code, the terminal and Jupyter."""

from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from memlab.config import Config
from memlab.eval.markup import printable
from memlab.eval.tuning.objectives import Gain


class UnprovenGainWarning(UserWarning):
    """The tuned config did not clearly beat its start on held-out questions."""


@dataclass(frozen=True, eq=False, repr=False)
class Tuned:
    """`config` is the best of `trials` if its `dev_gain` is above its standard error, and otherwise `start`.

    `gain` compares `config` with `start` on `held_out`.
    """

    config: Config
    start: Config
    trials: pd.DataFrame
    dev_gain: Gain
    gain: Gain
    objective: str
    dataset: str
    held_out: str

    @property
    def changes(self) -> dict[str, Any]:
        before = self.start.knobs()
        return {knob: value for knob, value in self.config.knobs().items() if value != before.get(knob, 0.0)}

    @property
    def verdict(self) -> str:
        if not self.changes:
            return "No setting gained more than its standard error on dev, so the config is unchanged."
        if self.gain.low > 0:
            return "The tuned config is better on held-out questions."
        if self.gain.mean < 0:
            return "The tuned config did worse on held-out questions: keep the starting one, or label more."
        return "The gain on held-out questions is not clear of chance: label more before relying on it."

    def _lines(self) -> list[str]:
        gain, dev = self.gain, self.dev_gain
        searched = [
            f"{self.objective} on {self.dataset}, best of {len(self.trials):,} trials.",
            f"On dev: {dev.before:.3f} to {dev.after:.3f}, with a standard error of {dev.error:.3f}.",
        ]
        held_out = f"Held out ({self.held_out}; {gain.n:,} questions): {gain.before:.3f}"
        if not self.changes:
            return [*searched, f"{held_out}."]
        span = f"[{gain.low:+.3f}, {gain.high:+.3f}]"
        return [
            *searched,
            f"{held_out} to {gain.after:.3f}, a gain of {gain.mean:+.3f} {span}.",
            "The 95% interval is by conversation."
            if gain.unit == "conversation"
            else "The 95% interval is by question, and holds for these conversations only.",
        ]

    def _table(self) -> pd.DataFrame:
        before = self.start.knobs()
        rows = [(knob, str(before.get(knob, 0.0)), str(value)) for knob, value in self.changes.items()]
        return pd.DataFrame(rows, columns=["knob", "start", "tuned"])

    def __repr__(self) -> str:
        table = [self._table().to_string(index=False), ""] if self.changes else []
        return printable("\n".join([*table, *self._lines(), self.verdict]))

    def _repr_html_(self) -> str:
        table = self._table().to_html(index=False, border=0)
        changes = f"<details><summary>Changed knobs: {len(self.changes)}</summary>{table}</details>"
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{self.verdict}</b></p>'
            f"<p>{'<br>'.join(map(escape, self._lines()))}</p>{changes if self.changes else ''}</div>"
        )
