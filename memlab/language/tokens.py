"""A token count for when no tokenizer is at hand."""

import re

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
    is_english = sum(word.lower() in STOP_WORDS for word in words) >= _STOP_WORD_SHARE_OF_ENGLISH * len(words)
    # A token for each byte is the worst case, which digits, hashes and Chinese come close to.
    worst_case = len(rest.encode(errors="replace"))
    return worst_case + sum(_english_tokens(word) if is_english else (len(word) + 1) // 2 for word in words)


def _english_tokens(word: str) -> int:
    if word.lower() in STOP_WORDS:
        return 1
    is_common = word.islower() and len(word) <= _LONGEST_COMMON_WORD
    return (len(word) + 3) // 4 if is_common else (len(word) + 2) // 3
