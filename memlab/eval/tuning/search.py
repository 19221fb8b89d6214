"""Grid, random and learned search over the dev questions, or over the part of them that a fold leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from memlab.errors import InputError
from memlab.eval.datasets import Conversation
from memlab.eval.fitting import fit_weights
from memlab.eval.statistics import ROUNDING
from memlab.eval.tuning.cached_signals import CachedSignals, collect
from memlab.eval.tuning.objectives import Gain, Scores
from memlab.eval.tuning.scorer import Scorer, conversation_ids, questions_in
from memlab.eval.tuning.space import WEIGHT, Setting, Space, features, grid, other_knobs, sample
from memlab.knobs import CUSTOM_SIGNAL

METHODS = ("learned", "grid", "random")
FOLDS = 5
QUICK_TRIALS, SLOW_TRIALS = 200, 18
# The pull towards the starting weights, in questions' worth of loss, so that it fades as labels grow.
_PULLS = (10.0, 1.0, 0.1)
_SURROGATE_ROUNDS = 3
_PROPOSALS = 500


@dataclass(frozen=True)
class Trial:
    """A fit keeps its `cross_validated` scores, since its setting's own would flatter it."""

    source: str
    setting: Setting
    value: float
    cross_validated: Scores = None


def folds(conversations: np.ndarray, seed: int) -> list[np.ndarray]:
    """Masks that divide questions by conversation, or by question if there is only one conversation."""
    names, units = np.unique(conversations, return_inverse=True)
    units = units if len(names) > 1 else np.arange(len(conversations))
    fold = np.random.default_rng(seed).permutation(units.max() + 1)[units] % FOLDS
    return [fold == number for number in np.unique(fold)]


@dataclass
class Search:
    """Scores cover every question and are kept, so that folds share them; a run looks only at its own part.

    For the learned method, no `space` stands for every weight.
    """

    scorer: Scorer
    conversations: Sequence[Conversation]
    method: str
    space: Space | None
    trials: int | None
    seed: int
    _scores: dict[frozenset[object], Scores] = field(default_factory=dict)
    _signals: dict[frozenset[object], CachedSignals] = field(default_factory=dict)

    def run(self, seen: np.ndarray) -> list[Trial]:
        """Every trial in the order made, scored on the `seen` questions. The first changes nothing."""
        space, random = self.space or {}, np.random.default_rng(self.seed)
        if self.method == "learned":
            return self._learn(seen, random)
        if self.method == "grid":
            settings = grid(space, self.trials, random)
        else:
            quick = self.scorer.objective.from_signals and all(knob.startswith(WEIGHT) for knob in space)
            settings = sample(space, self.trials or (QUICK_TRIALS if quick else SLOW_TRIALS), random)
        self._score([{}, *settings])
        return self._try("start", [{}], seen) + self._try(self.method, settings, seen)

    def choose(self, trials: Sequence[Trial], seen: np.ndarray) -> tuple[Trial, Gain]:
        """The trial to keep, and the best one's gain over the start.

        By the one-standard-error rule, the start stays unless that gain is larger than its standard error:
        the best of several trials beats the start by chance alone, and then does worse on new questions.
        """
        best = self._best(trials)
        before, after = (self._scores_of(trial, seen) for trial in (trials[0], best))
        gain = self.scorer.objective.gain(before, after, conversation_ids(self.conversations)[seen])
        return (best if gain.mean > gain.error + ROUNDING else trials[0]), gain

    def _best(self, trials: Sequence[Trial]) -> Trial:
        """Of equals the earliest, so that nothing changes without a reason."""
        merits = np.array([self.scorer.objective.sign * trial.value for trial in trials])
        if np.isnan(merits).all():
            raise InputError(f"no dev question has a value for {self.scorer.objective.name}; is it labelled?")
        return trials[int(np.argmax(merits >= np.nanmax(merits) - ROUNDING))]

    def _score(self, settings: Sequence[Setting]) -> list[Scores]:
        keys = [frozenset(setting.items()) for setting in settings]
        if new := {key: one for key, one in zip(keys, settings, strict=True) if key not in self._scores}:
            self._scores |= zip(new, self.scorer.quickest(self.conversations, [*new.values()]), strict=True)
        return [self._scores[key] for key in keys]

    def _scores_of(self, trial: Trial, seen: np.ndarray) -> Scores:
        if trial.cross_validated is not None:
            return trial.cross_validated
        return self._score([trial.setting])[0][seen]

    def _try(self, source: str, settings: Sequence[Setting], seen: np.ndarray) -> list[Trial]:
        values = (self.scorer.objective.value(scores[seen]) for scores in self._score(settings))
        return [Trial(source, setting, value) for setting, value in zip(settings, values, strict=True)]

    def _learn(self, seen: np.ndarray, random: np.random.Generator) -> list[Trial]:
        """Weights first, then the other knobs, then weights again if those knobs changed the signals."""
        others = {knob: axis for knob, axis in (self.space or {}).items() if not knob.startswith(WEIGHT)}
        has_weights = self.space is None or len(others) < len(self.space)
        trials = self._fit({}, seen) if has_weights else []
        trials += self._explore(others, seen, random) if others else []
        trials = self._try("start", [{}], seen) + trials
        if has_weights and (knobs := other_knobs(self._best(trials).setting, self.scorer.start)):
            trials += self._fit(knobs, seen)
        return trials

    def _explore(self, space: Space, seen: np.ndarray, random: np.random.Generator) -> list[Trial]:
        """A random round, then rounds of the settings that a forest fitted so far finds most promising."""
        from sklearn.ensemble import ExtraTreesRegressor

        count = self.trials or SLOW_TRIALS
        untried, trials = sample(space, count + _PROPOSALS, random), list[Trial]()
        for batch in np.array_split(np.arange(count), _SURROGATE_ROUNDS if len(untried) > count else 1):
            if known := [trial for trial in trials if np.isfinite(trial.value)]:
                forest = ExtraTreesRegressor(64, random_state=self.seed).fit(
                    [features(space, trial.setting) for trial in known],
                    [self.scorer.objective.sign * trial.value for trial in known],
                )
                proposals = np.array([features(space, setting) for setting in untried])
                votes = np.array([tree.predict(proposals) for tree in forest.estimators_])
                untried = [untried[i] for i in np.argsort(-votes.mean(0) - votes.std(0), kind="stable")]
            chosen, untried = untried[: len(batch)], untried[len(batch) :]
            self._score([{}, *chosen])
            trials += self._try("surrogate" if known else "random", chosen, seen)
        return trials

    def _fit(self, knobs: Setting, seen: np.ndarray) -> list[Trial]:
        """Weights at each pull. A fit flatters the questions it saw, so fits that did not score them."""
        scorer, objective, key = self.scorer, self.scorer.objective, frozenset(knobs.items())
        if key not in self._signals:
            config = scorer.start.replace(knobs)
            self._signals[key] = collect(
                scorer.executor, self.conversations, config, scorer.signals, scorer.cache
            )
        cached, unseen = self._signals[key], []
        if objective.from_signals:
            self._scores[key] = cached.scores(None, objective.name)
        masks = folds(conversation_ids(self.conversations)[seen], self.seed)
        for fold in masks:
            held = seen.copy()
            held[seen] = fold
            fits = [self._weights(cached, seen & ~held, pull) for pull in _PULLS]
            unseen.append(
                [cached.scores(weights, objective.name)[held] for weights in fits]
                if objective.from_signals
                else scorer.pipeline(questions_in(self.conversations, held), [knobs | one for one in fits])
            )
        question_order = np.argsort(np.concatenate([np.flatnonzero(fold) for fold in masks]))
        trials = []
        for pull, parts in zip(_PULLS, zip(*unseen, strict=True), strict=True):
            scores = objective.join([*parts]).take(question_order)
            setting = knobs | self._weights(cached, seen, pull)
            trials.append(Trial(f"fit, pull {pull:g}", setting, objective.value(scores), scores))
        return trials

    def _weights(self, cached: CachedSignals, seen: np.ndarray, pull: float) -> Setting:
        bounds: dict[str, tuple[float | None, float | None]] = {}
        for name, weight in cached.weights.items():
            if self.space is None and name == "update":
                bounds[name] = (weight, weight)  # With less, a stale fact would outrank its replacement.
            elif self.space is None:
                # A built-in signal has a reason for its direction, which a few labels should not overturn.
                bounds[name] = (None if weight < 0 or name.startswith(CUSTOM_SIGNAL) else 0, None)
            else:
                values = axis.values if (axis := self.space.get(WEIGHT + name)) else [weight]
                bounds[name] = (min(values), max(values))
        questions = [one for one in compress(cached.labelled, seen) if one.evidence]
        fitted = fit_weights([questions], cached.weights, bounds, pull / max(1, len(questions)))
        setting = {WEIGHT + name: weight for name, weight in fitted.items()}
        return {knob: weight for knob, weight in setting.items() if self.space is None or knob in self.space}
