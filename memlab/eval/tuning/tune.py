"""`tune`: search on the dev questions, and measure the gain on questions that chose nothing."""

import math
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
from memlab.eval.tuning.search import METHODS, PULLS, Search, Trial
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
    pull: float | None = None,
    leave_out: bool = False,
    eliminate: float | None = None,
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
    `pull` fixes how firmly a fit keeps to the starting weights. `leave_out` judges fits on data sets that
    they did not see. `eliminate` is how much of the objective may be given up to use fewer signals.
    `sample` limits the questions of each set and split. docs/tuning.md has the details.
    """
    _check_numbers(trials, seed, pull, eliminate)
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    start, reader = Config.load(config), reader_or_none(reader)
    goal = Objective.of(objective, reader is not None)
    axes = _space(space, start, signals or {}, method, packing and not goal.from_signals)
    is_weight = [knob.startswith(WEIGHT) for knob in axes]
    fits = method == "learned" and (space is None or any(is_weight))
    if not fits and (leave_out or pull is not None or eliminate is not None):
        raise InputError(
            "leave_out, pull and eliminate are for fitted weights, which need the learned method"
        )
    sets = load_sets(dataset)
    if leave_out and len(sets) < 2:
        raise InputError("leaving a data set out takes at least two of them")
    dev, test, held_out = dev_and_test(sets, sample, seed)

    with open_executor(workers) as executor:
        scorer = Scorer(
            dev, start, goal, executor, reader, signals, cache, goal.from_signals and all(is_weight)
        )
        search = Search(scorer, [*dev.sets.values()] if leave_out else dev.folds(seed), trials, seed)
        if method == "learned":
            search.learn(axes, space is None, PULLS if pull is None else [pull], eliminate)
        else:
            search.try_settings(method, axes)
        best, dev_gain = search.choose()
        left_out = {name: best.setting_in(fold) for fold, name in enumerate(dev.sets)} if leave_out else {}
        tested = replace(scorer, asked=test, from_signals=False)
        changed = [best.setting] if best.setting else []
        settings = [[{}, *changed, *([left_out[name]] if leave_out else [])] for name in test.sets]
        tables = tested.score_parts([*test.sets.values()], settings)

    before, after = tables[0], tables[len(changed)]
    columns = {
        "dev_start": search.trials[0].scores,
        "dev_tuned": best.scores,
        "start": before,
        "tuned": after,
    }
    tuned = Tuned(
        config=start.replace(best.setting),
        start=start,
        trials=_trial_frame(search.trials, best, start, goal.name),
        dev_gain=dev_gain,
        gain=goal.gain(before, after),
        objective=goal.name,
        dataset=", ".join(dev.sets),
        held_out=held_out,
        by_set=_by_set(goal, [*dev.sets], columns | ({"left_out": tables[-1]} if leave_out else {})),
        left_out={name: start.replace(setting) for name, setting in left_out.items()},
        elimination=search.elimination,
    )
    if tuned.changes and not tuned.gain.proven and eliminate is None:
        warnings.warn(tuned.verdict, UnprovenGainWarning, stacklevel=2)
    return tuned


def _check_numbers(trials: int | None, seed: int, pull: float | None, eliminate: float | None) -> None:
    if trials is not None and not (isinstance(trials, int) and trials > 0):
        raise InputError(f"trials must be a whole number, 1 or more, not {trials!r}")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}")
    if pull is not None and not 0 < pull < math.inf:
        raise InputError(f"pull must be a number above 0, not {pull!r}")
    if eliminate is not None and (isinstance(eliminate, bool) or not 0 <= eliminate < 1):
        raise InputError(
            f"eliminate is the loss to accept, from 0 to below 1, such as 0.005, not {eliminate!r}"
        )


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


def _by_set(objective: Objective, names: Sequence[str], tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    values = {
        column: [objective.value(table[table["dataset"] == name]) for name in names]
        for column, table in tables.items()
    }
    return pd.DataFrame(values, pd.Index(names, name="dataset"))
