"""Intervals and paired tests for per-question scores between 0 and 1.

Questions on one conversation are not independent, so the conversation is the unit of sampling. With only a
few conversations their spread cannot be estimated: the question is then the unit, and a result holds for
those conversations only.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

MIN_CLUSTERS = 10
CONFIDENCE = 0.95
CHANCE = 1 - CONFIDENCE  # A p-value below this counts as clear.
SIGN_FLIPS = 2**14
ROUNDING = 1e-9


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class PairedTest:
    """The mean of `first - second` with its interval and error, and how often each scored higher.

    With `at_floor`, no sampled pattern of signs was as extreme as the real one, so `p` is only a bound.
    """

    n: int
    difference: float
    low: float
    high: float
    error: float
    higher: int
    lower: int
    p: float
    unit: str
    at_floor: bool = False


def interval(values: ArrayLike, conversations: ArrayLike, most: float = np.inf) -> Interval:
    """Wilson's interval at the effective sample size, so that it stays in [0, 1] and never has zero width.

    NaN stands for a question that has no such score. `most` caps the size, for a mean that rests on only
    some of the questions.
    """
    scores, units, _ = _sampling_units(values, conversations)
    if not len(scores):
        return Interval(np.nan, np.nan, np.nan)
    mean = float(np.clip(scores.mean(), 0, 1))
    count = units.max() + 1
    if count == 1:
        return Interval(mean, 0.0, 1.0)
    error = _standard_error(scores, units)
    variance = mean * (1 - mean)
    size = variance / error**2 if min(error, variance) > ROUNDING else count
    pull = _critical_value(count) ** 2 / min(size, most)
    centre = (mean + pull / 2) / (1 + pull)
    half = np.sqrt(pull * variance + pull**2 / 4) / (1 + pull)
    return Interval(mean, float(np.clip(centre - half, 0, mean)), float(np.clip(centre + half, mean, 1)))


def paired_test(first: ArrayLike, second: ArrayLike, conversations: ArrayLike) -> PairedTest:
    """A two-sided sign-flip test on the questions that both have a score for. By question, on scores of 0 and
    1, it is McNemar's exact test."""
    gaps, units, unit = _sampling_units(np.asarray(first, float) - np.asarray(second, float), conversations)
    if not len(gaps):
        return PairedTest(0, np.nan, np.nan, np.nan, np.nan, 0, 0, np.nan, unit)
    count = units.max() + 1
    mean = float(gaps.mean())
    error = _standard_error(gaps, units) if count > 1 else np.nan
    half = _critical_value(count) * error
    low, high = np.clip([mean - half, mean + half], -1, 1).tolist()
    higher, lower = int((gaps > ROUNDING).sum()), int((gaps < -ROUNDING).sum())
    p, at_floor = _sign_flip(np.bincount(units, gaps))
    return PairedTest(len(gaps), mean, low, high, error, higher, lower, p, unit, at_floor)


def errors_at_coverage(wrong: ArrayLike, confidence: ArrayLike, coverage: float) -> np.ndarray:
    """A score for each question whose mean is the share of wrong answers among a system's surest ones.

    `wrong` is 1 or 0 for an answer and NaN for an abstention. Answers are kept in order of confidence until
    they cover that share of all the questions. Those that tie at the cut are each kept in part, and those
    with no confidence come last. All scores are NaN if there are too few answers, or none has a confidence.

    The cut is itself estimated from the sample. These scores are the rate's linearisation (its influence
    function), so `interval` and `paired_test` allow for that when they treat them as any other scores.
    """
    errors, sureness = np.asarray(wrong, float), np.asarray(confidence, float)
    answered, quota = ~np.isnan(errors), coverage * len(errors)
    if answered.sum() < quota - ROUNDING or np.isnan(sureness[answered]).all():
        return np.full(len(errors), np.nan)
    doubt = -np.nan_to_num(sureness[answered], nan=-np.inf)
    before, through = (np.searchsorted(np.sort(doubt), doubt, side) for side in ("left", "right"))
    kept = np.clip((quota - before) / (through - before), 0, 1)
    reach = np.sqrt(len(errors))
    rate_at_cut = errors[answered][(through > quota - reach) & (before < quota + reach)].mean()
    scores = np.full(len(errors), rate_at_cut)
    scores[answered] += (errors[answered] - rate_at_cut) * kept / coverage
    return scores


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's step-down adjustment, which bounds the chance of any false finding among the tests."""
    raw = np.asarray(p_values, float)
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1)


def _sampling_units(values: ArrayLike, conversations: ArrayLike) -> tuple[np.ndarray, np.ndarray, str]:
    scores = np.asarray(values, float)
    present = ~np.isnan(scores)
    names, clusters = np.unique(np.asarray(conversations)[present], return_inverse=True)
    if len(names) >= MIN_CLUSTERS:
        return scores[present], clusters, "conversation"
    return scores[present], np.arange(present.sum()), "question"


def _standard_error(scores: np.ndarray, units: np.ndarray) -> float:
    residuals = np.bincount(units, scores - scores.mean())
    return float(np.sqrt(len(residuals) / (len(residuals) - 1) * (residuals**2).sum()) / len(scores))


def _critical_value(units: int) -> float:
    return float(stdtrit(units - 1, (1 + CONFIDENCE) / 2))


def _sign_flip(totals: np.ndarray) -> tuple[float, bool]:
    """The p-value, and whether it is only a bound. It is exact where every pattern of signs can be listed,
    and otherwise from a seeded sample of them."""
    totals = totals[np.abs(totals) > ROUNDING]
    observed = abs(totals.sum()) - ROUNDING
    if 2 ** len(totals) <= SIGN_FLIPS:
        bits = np.arange(2 ** len(totals))[:, None] >> np.arange(len(totals)) & 1
        return float((np.abs((2 * bits - 1) @ totals) >= observed).mean()), False
    # Scores take few distinct values, so the flips of equal ones are drawn together.
    random = np.random.default_rng(0)
    sums = np.zeros(SIGN_FLIPS)
    for size, count in zip(*np.unique(np.abs(totals), return_counts=True), strict=True):
        sums += size * (2 * random.binomial(count, 0.5, SIGN_FLIPS) - count)
    extreme = int((np.abs(sums) >= observed).sum())
    return (extreme + 1) / (SIGN_FLIPS + 1), extreme == 0
