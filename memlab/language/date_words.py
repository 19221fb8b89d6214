"""Moved to `dates`."""

from memlab.language.dates import MONTH, MONTHS

__all__ = ["MONTH", "MONTHS"]
