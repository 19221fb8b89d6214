"""What every method of measuring a claim is given, and what it gives back."""

from dataclasses import dataclass

import pandas as pd

from memlab.errors import InputError, MemlabError
from memlab.eval.datasets import Dataset
from memlab.models.readers import Reader

PROJECTED = ("latency_s", "vram_gib")  # Every other metric is measured.


class UntestableError(MemlabError):
    """Why a claim cannot be tested in this run. It goes into the table."""


@dataclass(frozen=True)
class Setting:
    data: Dataset
    reader: Reader | None
    sample: int | None  # In place of each experiment's own.
    cache: bool


@dataclass(frozen=True)
class Measured:
    """`rows` has `arm`, a column per metric and, if a row is a question, `cluster` and `question`."""

    rows: pd.DataFrame
    conditions: str

    def mean(self, arm: str, metric: str) -> float:
        if metric not in self.rows:
            raise InputError(f"unknown metric {metric!r}; its experiment has: {', '.join(self.rows.columns)}")
        values = self.rows[metric][self.rows["arm"] == arm].dropna()
        if values.empty:
            raise UntestableError(f"This run gave no {metric} for {arm!r}. {self.conditions}")
        return float(values.mean())
