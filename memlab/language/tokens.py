"""A token count for when no tokenizer is at hand."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]{1,12}+(?![A-Za-z0-9])")
_WORD_AFTER_SPACE = re.compile(f"(?:^| ){_WORD.pattern}")


def estimate_tokens(text: str) -> int:
    """An estimate that errs high for common chat tokenizers.

    A plain word costs one token per three letters, rounded up, which covers rare names. Everything else
    (digits, code, hashes, Chinese, emoji) costs one per UTF-8 byte, which is the worst case.
    """
    words = _WORD_AFTER_SPACE.findall(text)
    other_bytes = len(text.encode(errors="replace")) - sum(map(len, words))
    return other_bytes + sum((len(word.lstrip()) + 2) // 3 for word in words)
