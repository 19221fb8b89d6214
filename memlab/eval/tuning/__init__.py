"""Search for better knobs on the dev split, and measure what they gain on held-out questions."""

from memlab.eval.tuning.cached_signals import CachedSignals, cache_signals
from memlab.eval.tuning.result import Tuned, UnprovenGainWarning
from memlab.eval.tuning.tune import tune

__all__ = ["CachedSignals", "Tuned", "UnprovenGainWarning", "cache_signals", "tune"]
