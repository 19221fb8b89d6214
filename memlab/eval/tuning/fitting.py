"""Ranking weights fitted to cached signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from memlab.eval.tuning.cached_signals import CachedSignals
from memlab.knobs import CUSTOM_SIGNAL

Weights = dict[str, float]
# The lowest and highest weight of each signal to fit. Other signals keep the weights that they have.
Bounds = Mapping[str, tuple[float, float]]


def signed_bounds(weights: Mapping[str, float]) -> Bounds:
    """Each signal in use keeps its sign, which has a reason that a few labels should not overturn.

    A signal of the user's own that has no weight yet may take either sign.
    """
    return {
        name: (0 if weight > 0 else -np.inf, 0 if weight < 0 else np.inf)
        for name, weight in weights.items()
        if weight or name.startswith(CUSTOM_SIGNAL)
    }


class RankingLoss:
    """A listwise logistic loss: each need's best passage competes in a softmax with its question's
    non-evidence. Data sets weigh the same, as do the questions of a set and the needs of a question."""

    def __init__(self, cached: CachedSignals, among: np.ndarray) -> None:
        self._prior = cached.weights
        start = np.array(list(self._prior.values()))
        rivals: list[np.ndarray] = []
        wanted, owners, shares, sets = [], [], [], []
        for table, (name, _, question), used in zip(cached.tables, cached.asked, among, strict=True):
            is_evidence = np.array([id in question.evidence for id in table.turn_ids], bool)
            if not used or is_evidence.all() or not is_evidence.any():
                continue
            for need in question.needs:
                if rows := [row for row in np.flatnonzero(is_evidence) if table.turn_ids[row] in need]:
                    wanted.append(max(table.values[rows], key=start.dot))
                    owners.append(len(rivals))
                    shares.append(1 / len(question.needs))
            rivals.append(table.values[~is_evidence])
            sets.append(name)
        self._sizes = np.array([len(rows) for rows in rivals])
        if rivals:
            set_of = pd.factorize(pd.Series(sets))[0]
            question_shares = 1 / np.bincount(set_of)[set_of] / (set_of.max() + 1)
            self._effective_size = 1 / (question_shares**2).sum()
            self._rivals = np.concatenate(rivals)
            self._wanted, self._owners = np.array(wanted), np.array(owners)
            self._shares = np.array(shares) * question_shares[owners]

    def _with_gradient(self, weights: np.ndarray, pull: float) -> tuple[float, np.ndarray]:
        sizes = self._sizes
        starts, scores = np.cumsum(sizes) - sizes, self._rivals @ weights
        peaks = np.maximum.reduceat(scores, starts)
        odds = np.exp(scores - np.repeat(peaks, sizes))
        totals = np.add.reduceat(odds, starts)
        behind = (peaks + np.log(totals))[self._owners] - self._wanted @ weights
        # The log of a rank: the first places matter most, and a wrong label far down the list little.
        costs = np.logaddexp(0, behind)
        slopes = self._shares * np.exp(behind - costs)
        rival_slopes = odds * np.repeat(np.bincount(self._owners, slopes, len(sizes)) / totals, sizes)
        gradient = rival_slopes @ self._rivals - slopes @ self._wanted
        away, strength = weights - list(self._prior.values()), pull / self._effective_size
        return self._shares @ costs + strength * away @ away, gradient + 2 * strength * away

    def fit(self, bounds: Bounds, pull: float) -> Weights:
        """`pull` draws the weights towards the config's. It is in questions' worth of loss, so that it
        fades as labels grow."""
        limits = np.array([bounds.get(name, (weight, weight)) for name, weight in self._prior.items()])
        weights = np.clip(list(self._prior.values()), *limits.T)
        if len(self._sizes):
            settings = {"jac": True, "method": "L-BFGS-B", "bounds": limits, "options": {"ftol": 1e-7}}
            weights = minimize(self._with_gradient, weights, (pull,), **settings).x
        return {
            name: round(float(w), 3) + 0.0
            for name, w in zip(self._prior, weights, strict=True)
            if name in bounds
        }


@dataclass(frozen=True)
class Fit:
    """The weights from all questions, and for each fold those from the questions outside it."""

    weights: Weights
    by_fold: list[Weights]


class Fitter:
    """Fits on the `usable` questions, and again without each fold, which can then judge the fit."""

    def __init__(self, cached: CachedSignals, usable: np.ndarray, folds: Sequence[np.ndarray]) -> None:
        self._loss, *self._fold_losses = (
            RankingLoss(cached, mask) for mask in (usable, *(usable & ~fold for fold in folds))
        )

    def fit(self, bounds: Bounds, pull: float) -> Fit:
        return Fit(self._loss.fit(bounds, pull), [loss.fit(bounds, pull) for loss in self._fold_losses])
