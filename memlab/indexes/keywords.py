"""An inverted index in RAM, scored by BM25.

FTS5 would rank every row that holds any term of a question before it returns one, splits no Chinese, and
does not say which terms a neighbouring turn holds, which the signals need.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

# A posting is one integer: its passage in the high bits, and how often the term occurs there in the low.
_COUNT_BITS = 32
_COUNT_MASK = (1 << _COUNT_BITS) - 1


class Matches(NamedTuple):
    """Every occurrence of some terms, as parallel arrays; each term's rarity; each passage's BM25 score."""

    term: np.ndarray
    passage: np.ndarray
    idf: np.ndarray
    scores: np.ndarray


class KeywordIndex:
    def __init__(self) -> None:
        self._postings: defaultdict[str, array[int]] = defaultdict(partial(array, "q"))
        self._lengths = array("i")
        self.size = self._total_length = 0

    def add(self, terms: Sequence[str]) -> None:
        """Index the next passage."""
        postings, distinct = self._postings, set()
        once = (len(self._lengths) << _COUNT_BITS) + 1
        for term in terms:
            if term in distinct:
                postings[term][-1] += 1
            else:
                postings[term].append(once)
                distinct.add(term)
        self._lengths.append(len(terms))
        self.size += 1
        self._total_length += len(terms)

    def remove(self, passage: int, terms: Iterable[str]) -> None:
        for term in self._postings.keys() & terms:
            postings = self._postings[term]
            place = bisect_left(postings, passage << _COUNT_BITS)
            if place < len(postings) and postings[place] >> _COUNT_BITS == passage:
                del postings[place]
            if not postings:
                del self._postings[term]
        self.size -= 1
        self._total_length -= self._lengths[passage]

    def frequency(self, term: str) -> int:
        return len(self._postings.get(term, ()))

    def match(self, terms: Sequence[str], k1: float, b: float, without: range = range(0)) -> Matches:
        """The passages in `without` count as if they had never been added."""
        postings = [self._postings.get(term, b"") for term in terms]
        frequencies = np.array(list(map(len, postings)), np.intp)
        found = np.frombuffer(b"".join(postings), np.int64)
        passage, count, term = (
            found >> _COUNT_BITS,
            found & _COUNT_MASK,
            np.arange(len(terms)).repeat(frequencies),
        )
        size, total_length = self.size, self._total_length
        if without:
            kept = (passage < without.start) | (passage >= without.stop)
            passage, count, term = passage[kept], count[kept], term[kept]
            frequencies = np.bincount(term, minlength=len(terms))
            size, total_length = size - len(without), total_length - sum(self._lengths[p] for p in without)
        idf = np.log((size + 1) / (frequencies + 0.5))
        lengths = np.frombuffer(self._lengths, np.intc).take(passage)
        discount = k1 * (1 - b) + lengths * (k1 * b * size / max(1, total_length))
        scores = np.bincount(passage, idf.take(term) * count / (count + discount), len(self._lengths))
        return Matches(term, passage, idf, scores.astype(float, copy=False))
