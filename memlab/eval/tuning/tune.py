"""`tune`: search on the dev questions, and measure the gain on questions that chose nothing."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.answering import ReaderSource, reader_or_none
from memlab.eval.executors import open_executor
from memlab.eval.tuning.objectives import Objective
from memlab.eval.tuning.questions import dev_and_test, load_sets
from memlab.eval.tuning.result import Tuned, UnprovenGainWarning
from memlab.eval.tuning.scorer import Scorer
from memlab.eval.tuning.search import METHODS, Search, Trial
from memlab.eval.tuning.space import WEIGHT, Space, packing_space, parse_space, weight_space
from memlab.knobs import CUSTOM_SIGNAL
from memlab.retrieval.signals import Signal


def tune(
    dataset: Any = "bundled",
    objective: str | Callable[[pd.DataFrame], Any] = "evidence_recall",
    method: str = "learned",
    *,
    space: Mapping[str, Any] | None = None,
    trials: int | None = None,
    config: Config | str | Path = "default",
    packing: bool = True,
    reader: ReaderSource = None,
    signals: Mapping[str, Signal] | None = None,
    sample: int | None = None,
    workers: int | str = 1,
    seed: int = 0,
    cache: bool = True,
) -> Tuned:
    """Find the best changes to `config` for a data set, or for a list of them in which each weighs the same.

    `objective` is a metric's name, or a function to maximise that takes the per-question table and returns
    a number, or one for each question. In `space` a list gives a knob's choices and a tuple its range.
    Without one, the ranking weights are searched, and with `packing` so are the knobs that fill a context.
    `sample` limits the questions of each set and split. docs/tuning.md has the details.
    """
    if trials is not None and not (isinstance(trials, int) and trials > 0):
        raise InputError(f"trials must be a whole number, 1 or more, not {trials!r}")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}")
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    start, reader = Config.load(config), reader_or_none(reader)
    goal = Objective.of(objective, reader is not None)
    axes = _space(space, start, signals or {}, method, packing and not goal.from_signals)
    from_signals = goal.from_signals and all(knob.startswith(WEIGHT) for knob in axes)
    dev, test, held_out = dev_and_test(load_sets(dataset), sample, seed)

    with open_executor(workers) as executor:
        scorer = Scorer(dev, start, goal, executor, reader, signals, cache, from_signals)
        search = Search(scorer, dev.folds(seed), trials, seed)
        if method == "learned":
            search.learn(axes, every_weight=space is None)
        else:
            search.try_settings(method, axes)
        best, dev_gain = search.choose()
        tested = replace(scorer, asked=test, from_signals=False)
        tables = tested.score([{}, best.setting] if best.setting else [{}])

    before, after = tables[0], tables[-1]
    tuned = Tuned(
        config=start.replace(best.setting),
        start=start,
        trials=_trial_frame(search.trials, best, start, goal.name),
        dev_gain=dev_gain,
        gain=goal.gain(before, after),
        objective=goal.name,
        dataset=", ".join(dev.sets),
        held_out=held_out,
        by_set=pd.DataFrame({"start": goal.by_set(before), "tuned": goal.by_set(after)}),
    )
    if tuned.changes and not tuned.gain.proven:
        warnings.warn(tuned.verdict, UnprovenGainWarning, stacklevel=2)
    return tuned


def _space(
    space: Mapping[str, Any] | None, start: Config, signals: Mapping[str, Signal], method: str, packing: bool
) -> Space:
    if space is None and method == "learned":
        return packing_space(start) if packing else {}
    if space is None:
        return weight_space(start, signals, method)
    parsed = parse_space(space, start)
    for knob in parsed:
        if knob.startswith(WEIGHT + CUSTOM_SIGNAL) and (name := knob.removeprefix(WEIGHT)) not in signals:
            raise InputError(f"knob {knob} needs its function: signals={{{name!r}: ...}}")
    return parsed


def _trial_frame(trials: Sequence[Trial], best: Trial, start: Config, objective: str) -> pd.DataFrame:
    current = start.knobs()
    unchanged = {knob: current.get(knob, 0.0) for trial in trials for knob in trial.setting}
    rows = [
        {"source": trial.source, objective: trial.value, "chosen": trial is best} | unchanged | trial.setting
        for trial in trials
    ]
    return pd.DataFrame(rows).rename_axis("trial")
