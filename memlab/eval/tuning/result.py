"""The outcome of a search, for code, the terminal and Jupyter."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

import pandas as pd

from memlab.config import Config
from memlab.eval.markup import counted, plain_table, printable
from memlab.eval.tuning.objectives import Gain
from memlab.eval.tuning.space import WEIGHT

_WEIGHTS_NAMED = 3


class UnprovenGainWarning(UserWarning):
    """The tuned config did not clearly beat its start on held-out questions."""


@dataclass(frozen=True, eq=False, repr=False)
class Tuned:
    """`config` is the best of `trials` if its `dev_gain` is above its standard error, and otherwise `start`.

    `gain` compares `config` with `start` on `held_out`, and `by_set` gives each data set's part in that.
    """

    config: Config
    start: Config
    trials: pd.DataFrame
    dev_gain: Gain
    gain: Gain
    objective: str
    dataset: str
    held_out: str
    by_set: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def changes(self) -> dict[str, Any]:
        before = self.start.knobs()
        return {knob: value for knob, value in self.config.knobs().items() if value != before.get(knob, 0.0)}

    @property
    def verdict(self) -> str:
        """What to change and what that gains, in a sentence."""
        gain = self.gain
        if not self.changes and not self.dev_gain.has_interval:
            labels = counted(self.dev_gain.n, "labelled dev question")
            return f"Keep the starting config: with {labels}, no gain can be told from chance. Label more."
        if not self.changes:
            return "Keep the starting config: no setting gained more than its standard error on dev."
        change = self._change()
        if not gain.n:
            return f"On dev it helped to {change}, but no held-out question has a label to check that by."
        held_out = counted(gain.n, "held-out question")
        effect = f"{self.objective} goes from {gain.before:.3f} to {gain.after:.3f} on {held_out}"
        if gain.proven:
            return f"{change[0].upper()}{change[1:]}: {effect}."
        if gain.mean <= 0:
            return f"Keep the starting config, or label more. It did not help to {change}: {effect}."
        return f"It may help to {change}: {effect}, but that could be chance, so label more to be sure."

    def _change(self) -> str:
        moves = {
            knob.removeprefix(WEIGHT): value - self.start.knobs().get(knob, 0.0)
            for knob, value in self.changes.items()
            if knob.startswith(WEIGHT)
        }
        refitted = len(moves) > _WEIGHTS_NAMED
        named = [f"{k} = {v!r}" for k, v in self.changes.items() if not (refitted and k.startswith(WEIGHT))]
        steps = [f"set {', '.join(named)}"] if named else []
        if refitted:
            largest = sorted(moves, key=lambda name: -abs(moves[name]))[:_WEIGHTS_NAMED]
            trends = ", ".join(f"{'more' if moves[name] > 0 else 'less'} {name}" for name in largest)
            steps.append(f"use the new weights (chiefly {trends})")
        return " and ".join(steps)

    def _lines(self) -> list[str]:
        gain, dev = self.gain, self.dev_gain
        lines = [f"{self.objective} on {self.dataset}, best of {len(self.trials):,} trials."]
        error = f", with a standard error of {dev.error:.3f}" if dev.has_interval else ""
        lines.append(f"On {counted(dev.n, 'dev question')}: {dev.before:.3f} to {dev.after:.3f}{error}.")
        if gain.n:
            span = f" [{gain.low:+.3f}, {gain.high:+.3f}]" if gain.has_interval else ""
            moved = f" to {gain.after:.3f}, a gain of {gain.mean:+.3f}{span}" if self.changes else ""
            held_out = counted(gain.n, "held-out question")
            lines.append(f"On {held_out} ({self.held_out}): {gain.before:.3f}{moved}.")
        if self.changes and gain.has_interval:
            scope = ", and holds for these conversations only" if gain.unit == "question" else ""
            lines.append(f"The 95% interval is by {gain.unit}{scope}.")
        return lines

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        if self.changes:
            before = self.start.knobs()
            rows = [(knob, str(before.get(knob, 0.0)), str(value)) for knob, value in self.changes.items()]
            yield "Changed knobs", pd.DataFrame(rows, columns=["knob", "start", "tuned"])
        if len(self.by_set) > 1:
            yield "By data set", self.by_set.reset_index().round(3)

    def __repr__(self) -> str:
        tables = (plain_table(table) for _, table in self._tables())
        return printable("\n\n".join([*tables, "\n".join(self._lines()), self.verdict]))

    def _repr_html_(self) -> str:
        tables = "".join(
            f"<details><summary>{title}</summary>{table.to_html(index=False, border=0, na_rep='-')}</details>"
            for title, table in self._tables()
        )
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.verdict)}</b></p>'
            f"<p>{'<br>'.join(map(escape, self._lines()))}</p>{tables}</div>"
        )
