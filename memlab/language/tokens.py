"""A token count for when no tokenizer is at hand."""

import re
from functools import lru_cache

from memlab.language.terms import STOP_WORDS

# A plain word, with the space before it, which tokenizers join to it.
_WORD = re.compile(r"(?:^| )([A-Z]?[a-z]{1,12}+)(?![A-Za-z0-9])")
_STOP_WORD_SHARE_OF_ENGLISH = 0.2
_LONGEST_COMMON_WORD = 8


def estimate_tokens(text: str) -> int:
    """An estimate that errs high for common chat tokenizers; docs/limits.md gives the rule."""
    return text.count("\n") + sum(map(_line_tokens, text.split("\n")))


def _line_tokens(line: str) -> int:
    parts = _WORD.split(line)
    words, rest = parts[1::2], "".join(parts[::2])
    # A token for each byte is the worst case, which digits, hashes and Chinese come close to.
    worst_case = len(rest.encode(errors="replace"))
    stop_words = sum(map(STOP_WORDS.__contains__, map(str.lower, words)))
    if stop_words >= _STOP_WORD_SHARE_OF_ENGLISH * len(words):
        return worst_case + sum(map(_english_tokens, words))
    return worst_case + sum((len(word) + 1) // 2 for word in words)


@lru_cache(maxsize=65_536)
def _english_tokens(word: str) -> int:
    if word.lower() in STOP_WORDS:
        return 1
    is_common = word.islower() and len(word) <= _LONGEST_COMMON_WORD
    return (len(word) + 3) // 4 if is_common else (len(word) + 2) // 3
