"""The trials that each method makes on the dev questions, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from memlab.eval.metrics import RANKING_METRICS
from memlab.eval.statistics import ROUNDING
from memlab.eval.tuning.fitting import Bounds, Fitter, Weights, signed_bounds
from memlab.eval.tuning.objectives import Gain
from memlab.eval.tuning.scorer import Scorer
from memlab.eval.tuning.space import WEIGHT, Setting, Space, grid, sample

METHODS = ("learned", "grid", "random")
QUICK_TRIALS, SLOW_TRIALS = 200, 18
PULLS = (10.0, 2.0, 0.4)


@dataclass(eq=False)
class Trial:
    """A fit would flatter the questions that it saw, so each fold is scored by its setting in `by_fold`."""

    source: str
    setting: Setting
    by_fold: Sequence[Setting] = ()
    scores: pd.DataFrame = field(init=False, repr=False)
    value: float = field(init=False)

    def setting_in(self, fold: int) -> Setting:
        return self.by_fold[fold] if self.by_fold else self.setting


@dataclass
class Search:
    """`trials` grows as a method runs. Its first changes nothing."""

    scorer: Scorer
    folds: Sequence[np.ndarray]
    most: int | None
    seed: int
    trials: list[Trial] = field(default_factory=list)

    def try_settings(self, method: str, space: Space) -> None:
        random = np.random.default_rng(self.seed)
        if method == "grid":
            settings = grid(space, self.most, random)
        else:
            settings = sample(
                space, self.most or (QUICK_TRIALS if self.scorer.from_signals else SLOW_TRIALS), random
            )
        self._run([Trial("start", {}), *(Trial(method, setting) for setting in settings)])

    def learn(self, space: Space, every_weight: bool) -> None:
        """Fits of the weights, each other knob alone, and then together all that helped."""
        bounds = {
            knob.removeprefix(WEIGHT): (min(axis.values), max(axis.values))
            for knob, axis in space.items()
            if knob.startswith(WEIGHT)
        }
        if every_weight:
            bounds |= signed_bounds(self.scorer.cached.weights)
        fits = self._fits(bounds) if bounds else []
        singles = self._single_changes(space)
        self._run([Trial("start", {}), *fits, *singles])

        groups = [[trial for trial in singles if knob in trial.setting] for knob in space]
        helpful = [
            best for group in [*groups, fits] if group and self.gain(best := self._best(group)).promising
        ]
        if len(helpful) > 1:
            by_fold = [_joined([one.setting_in(fold) for one in helpful]) for fold in range(len(self.folds))]
            fitted = any(one.by_fold for one in helpful)
            self._run(
                [Trial("combined", _joined([one.setting for one in helpful]), by_fold if fitted else ())]
            )

    def choose(self) -> tuple[Trial, Gain]:
        """The trial to keep, and the best one's gain. The start stays unless that gain is promising."""
        gain = self.gain(best := self._best(self.trials))
        return (best if gain.promising else self.trials[0]), gain

    def gain(self, trial: Trial) -> Gain:
        return self.scorer.objective.gain(self.trials[0].scores, trial.scores)

    def _best(self, trials: Sequence[Trial]) -> Trial:
        """Of equals the earliest, so that nothing changes without a reason."""
        merits = np.nan_to_num([self.scorer.objective.sign * trial.value for trial in trials], nan=-np.inf)
        return trials[int(np.argmax(merits >= merits.max() - ROUNDING))]

    def _run(self, trials: Sequence[Trial]) -> None:
        if any(trial.by_fold for trial in trials):
            settings = [[trial.setting_in(fold) for trial in trials] for fold in range(len(self.folds))]
            tables = self.scorer.score_parts(self.folds, settings)
        else:
            tables = self.scorer.score([trial.setting for trial in trials])
        for trial, table in zip(trials, tables, strict=True):
            trial.scores, trial.value = table, self.scorer.objective.value(table)
        self.trials += trials
        self.scorer.require_values(self.trials[0].scores)

    def _single_changes(self, space: Space) -> list[Trial]:
        current = self.scorer.start.knobs()
        trials = [
            Trial("one knob", {knob: value})
            for knob, axis in space.items()
            for value in axis.values
            if not knob.startswith(WEIGHT) and value != current[knob]
        ]
        kept = np.random.default_rng(self.seed).permutation(len(trials))[: self.most]
        return [trials[index] for index in sorted(kept)]

    def _fits(self, bounds: Bounds) -> list[Trial]:
        cached, objective = self.scorer.cached, self.scorer.objective
        # An unanswerable question's label is the turn that tempts a wrong answer. Only rankings count it.
        fitter = Fitter(cached, cached.answerable | (objective.name in RANKING_METRICS), self.folds)
        fits = {pull: fitter.fit(bounds, pull) for pull in PULLS}
        return [
            Trial(f"fit, pull {pull:g}", _as_setting(fit.weights), [*map(_as_setting, fit.by_fold)])
            for pull, fit in fits.items()
        ]


def _as_setting(weights: Weights) -> Setting:
    return {WEIGHT + name: weight for name, weight in weights.items()}


def _joined(settings: Sequence[Setting]) -> Setting:
    return {knob: value for setting in settings for knob, value in setting.items()}
