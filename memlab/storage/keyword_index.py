"""An inverted index in RAM, scored by BM25.

FTS5 would rank every row that holds any term of a question before it returns one, splits no Chinese, and
does not say which terms a neighbouring turn or a session holds, which several signals need.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

# A posting is one integer: its passage in the high bits, and how often the term occurs there in the low.
_COUNT_BITS = 32
_COUNT_MASK = (1 << _COUNT_BITS) - 1


@dataclass(frozen=True, slots=True)
class Matches:
    """Every occurrence of a question's terms, as parallel arrays, and each passage's BM25 score."""

    term: np.ndarray
    passage: np.ndarray
    idf: np.ndarray
    scores: np.ndarray


class KeywordIndex:
    def __init__(self) -> None:
        self._postings: defaultdict[str, array[int]] = defaultdict(partial(array, "q"))
        self._lengths = array("i")
        self._total_length = 0

    def add(self, terms: Sequence[str]) -> float:
        """Index the next passage, and return the share of its terms that no earlier one holds."""
        postings, distinct = self._postings, set()
        known, once = len(postings), (len(self._lengths) << _COUNT_BITS) + 1
        for term in terms:
            if term in distinct:
                postings[term][-1] += 1
            else:
                postings[term].append(once)
                distinct.add(term)
        self._lengths.append(len(terms))
        self._total_length += len(terms)
        return (len(postings) - known) / max(1, len(distinct))

    def frequency(self, term: str) -> int:
        return len(self._postings.get(term, ()))

    def idf(self, term: str) -> float:
        return self._idf(self.frequency(term))

    @property
    def highest_idf(self) -> float:
        return self._idf(1)

    def _idf(self, frequency: int) -> float:
        return math.log(1 + (len(self._lengths) - frequency + 0.5) / (frequency + 0.5))

    def match(self, terms: Sequence[str], k1: float, b: float) -> Matches:
        postings = [self._postings.get(term, b"") for term in terms]
        frequencies = list(map(len, postings))
        found = np.frombuffer(b"".join(postings), np.int64)
        passage, count = found >> _COUNT_BITS, found & _COUNT_MASK
        term = np.arange(len(terms)).repeat(frequencies)
        idf = np.array(list(map(self._idf, frequencies)))
        lengths = np.frombuffer(self._lengths, np.intc)[passage]
        discount = k1 * (1 - b) + lengths * (k1 * b * len(self._lengths) / max(1, self._total_length))
        scores = np.bincount(passage, idf[term] * count / (count + discount), len(self._lengths))
        return Matches(term, passage, idf, scores)
