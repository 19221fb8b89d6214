"""`ablate`: what each ranking signal and each tier contributes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.answering import ReaderSource, reader_or_none
from memlab.eval.executors import open_executor
from memlab.eval.tuning.objectives import Objective
from memlab.eval.tuning.questions import select
from memlab.eval.tuning.scorer import Scorer
from memlab.eval.tuning.space import WEIGHT, Setting
from memlab.retrieval.signals import Signal

# `search` never sees L1, so tiers are judged by the context.
_DEFAULT_METRICS = {"signal": "recall@10", "tier": "evidence_recall"}
_TIERS = {"L1 + L2 + L3": ("l1", "l2", "l3"), "L1 + L2": ("l1", "l2"), "L1": ("l1",)}


def ablate(
    dataset: Any = "bundled",
    by: str | Sequence[str] = ("signal", "tier"),
    *,
    metric: str | None = None,
    split: str | None = "dev",
    sample: int | None = None,
    seed: int = 0,
    config: Config | str | Path = "default",
    reader: ReaderSource = None,
    signals: Mapping[str, Signal] | None = None,
    workers: int | str = 1,
    cache: bool = True,
) -> pd.DataFrame:
    """A row for each variant, with its paired `difference` from the whole memory and that one's 95% interval.

    By "signal", one weight at a time is set to 0. By "tier", questions are asked in the last session, so that
    L1 has something to hold.
    """
    kinds = [by] if isinstance(by, str) else list(by)
    if not kinds or set(kinds) - set(_DEFAULT_METRICS):
        raise InputError(f'an ablation is by "signal", "tier" or both, not {by!r}')
    start, reader = Config.load(config), reader_or_none(reader)
    objectives = {kind: Objective.of(metric or _DEFAULT_METRICS[kind], reader is not None) for kind in kinds}
    asked, records = select(dataset, split, sample, seed), []
    with open_executor(workers) as executor:
        for kind, objective in objectives.items():
            from_signals = kind == "signal" and objective.from_signals
            scorer = Scorer(
                asked, start, objective, executor, reader, signals, cache, from_signals, kind == "tier"
            )
            variants = _variants(kind, start)
            scores = scorer.score([*variants.values()])
            scorer.require_values(scores[0])
            for variant, own in zip(variants, scores, strict=True):
                gain = objective.gain(scores[0], own)
                # A gain counts a fall in a cost as positive; a difference does not.
                low, mean, high = sorted(objective.sign * end for end in (gain.low, gain.mean, gain.high))
                records.append(
                    (kind, variant, objective.name, gain.after, mean, low, high, gain.n, gain.unit)
                )
    columns = ["by", "variant", "metric", "value", "difference", "low", "high", "n", "unit"]
    return pd.DataFrame(records, columns=columns)


def _variants(kind: str, start: Config) -> dict[str, Setting]:
    """The whole memory comes first."""
    if kind == "tier":
        return {name: {"tiers": tiers} for name, tiers in _TIERS.items()}
    used = (name for name, weight in start.weights.items() if weight)
    return {"all signals": {}} | {f"without {name}": {WEIGHT + name: 0.0} for name in used}
