"""What the rule modules share: patterns that compile on first use, and text folded for matching."""

import re
from functools import cached_property


class Lazy:
    """A pattern that costs nothing at import.

    ASCII mode makes `\\b` fall between a Latin letter and a Chinese character, which are often unspaced.
    """

    def __init__(self, source: str, flags: int = re.ASCII) -> None:
        self.source = source
        self.flags = flags

    @cached_property
    def re(self) -> re.Pattern[str]:
        return re.compile(self.source, self.flags)


def fold(text: str) -> str:
    """Lower case with plain apostrophes and spaces. Offsets are kept: only "İ" grows when lowered."""
    if text.isascii():
        return text.lower()
    return text.replace("İ", "i").lower().replace("’", "'").replace("\xa0", " ").replace("\u202f", " ")
