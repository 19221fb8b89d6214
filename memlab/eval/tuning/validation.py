"""`tune`: a search on the dev split, and its gain on held-out questions through the real pipeline."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from memlab.config import Config
from memlab.errors import InputError
from memlab.eval.answering import ReaderSource, reader_or_none
from memlab.eval.datasets import Conversation, load_dataset
from memlab.eval.executors import open_executor
from memlab.eval.tuning.objectives import Gain, Objective
from memlab.eval.tuning.result import Tuned, UnprovenGainWarning
from memlab.eval.tuning.scorer import Scorer, conversation_ids, questions_in
from memlab.eval.tuning.search import METHODS, Search, Trial, folds
from memlab.eval.tuning.space import WEIGHT, Setting, Space, parse_space, weight_space
from memlab.knobs import CUSTOM_SIGNAL
from memlab.retrieval.signals import Signal


def tune(
    dataset: Any = "bundled",
    objective: str | Callable[[pd.DataFrame], Any] = "recall@10",
    method: str = "learned",
    *,
    space: Mapping[str, Any] | None = None,
    trials: int | None = None,
    config: Config | str | Path = "default",
    reader: ReaderSource = None,
    signals: Mapping[str, Signal] | None = None,
    sample: int | None = None,
    workers: int | str = 1,
    seed: int = 0,
    cache: bool = True,
) -> Tuned:
    """Search `space`, by default the ranking weights, for the best changes to `config`.

    `objective` is a metric's name, or a function to maximise that takes the per-question table and returns
    a number, or one for each question. In `space` a list gives a knob's choices and a tuple its range.
    `sample` limits the questions of each split. docs/tuning.md has the details.
    """
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if trials is not None and not (isinstance(trials, int) and trials > 0):
        raise InputError(f"trials must be a whole number, 1 or more, not {trials!r}")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}")
    start, reader = Config.load(config), reader_or_none(reader)
    goal, axes = Objective.of(objective, reader is not None), _space(space, start, signals or {}, method)
    data = load_dataset(dataset)
    dev = data.select("dev").sample(sample, seed).conversations
    everything = np.ones(len(conversation_ids(dev)), bool)
    if len(everything) < 2:
        raise InputError(
            f"tuning needs at least 2 dev questions, and {'the sample' if sample == 1 else data.name} has 1"
        )

    with open_executor(workers) as executor:
        scorer = Scorer(start, goal, executor, reader, signals, cache)
        search = Search(scorer, dev, method, axes, trials, seed)
        tried = search.run(everything)
        best, dev_gain = search.choose(tried, everything)
        if "test" in data.splits:
            test = data.select("test").sample(sample, seed).conversations
            checks, held_out = [(test, best.setting)], "the test split"
            if {one.id for one in dev} & {one.id for one in test}:
                held_out += ", which shares conversations with dev"
        else:
            masks = folds(conversation_ids(dev), seed)
            checks = []
            for mask in masks:
                chosen, _ = search.choose(search.run(~mask), ~mask)
                checks.append((questions_in(dev, mask), chosen.setting))
            held_out = f"{len(masks)} folds by {'conversation' if len(dev) > 1 else 'question'}"
        gain = _gain(scorer, checks)

    table = _trial_frame(tried, best, start, goal.name)
    tuned = Tuned(start.replace(best.setting), start, table, dev_gain, gain, goal.name, data.name, held_out)
    if tuned.changes and not gain.low > 0:
        warnings.warn(tuned.verdict, UnprovenGainWarning, stacklevel=2)
    return tuned


def _space(
    space: Mapping[str, Any] | None, start: Config, signals: Mapping[str, Signal], method: str
) -> Space | None:
    if space is None:
        return None if method == "learned" else weight_space(start, signals, method)
    parsed = parse_space(space, start)
    for knob in parsed:
        if knob.startswith(WEIGHT + CUSTOM_SIGNAL) and (name := knob.removeprefix(WEIGHT)) not in signals:
            raise InputError(f"knob {knob} needs its function: signals={{{name!r}: ...}}")
    return parsed


def _gain(scorer: Scorer, checks: Sequence[tuple[Sequence[Conversation], Setting]]) -> Gain:
    runs = [scorer.pipeline(unseen, [{}, setting] if setting else [{}]) for unseen, setting in checks]
    before, after = (scorer.objective.join([run[side] for run in runs]) for side in (0, -1))
    owners = np.concatenate([conversation_ids(unseen) for unseen, _ in checks])
    return scorer.objective.gain(before, after, owners)


def _trial_frame(trials: Sequence[Trial], best: Trial, start: Config, objective: str) -> pd.DataFrame:
    current = start.knobs()
    unchanged = {knob: current.get(knob, 0.0) for trial in trials for knob in trial.setting}
    rows = [
        {"source": trial.source, objective: trial.value, "chosen": trial is best} | unchanged | trial.setting
        for trial in trials
    ]
    return pd.DataFrame(rows).rename_axis("trial")
