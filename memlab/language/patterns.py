"""What the rule modules share: patterns that compile on first use, and text folded for matching."""

import re
from collections.abc import Iterable
from functools import cached_property

_RAREST_FIRST = "zqjxkvbpfwgcymudlhrsnioa.,te= "  # In English. Any other character is rarer still.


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


def cue_of(words: Iterable[str], whole: bool = False) -> str:
    """A pattern that matches one character, the rarest, in each occurrence of these lower-case words.

    A search then skips from one rare character to the next, and need not try each word everywhere.
    """
    edge = r"\b" if whole else ""
    surroundings: dict[str, list[str]] = {}
    for word in words:
        rarest = min(word, key=_RAREST_FIRST.find)
        before, _, after = map(re.escape, word.partition(rarest))
        ahead = f"(?={after}{edge})" if after or edge else ""
        behind = f"(?<={edge}{before}.)" if before or edge else ""
        surroundings.setdefault(rarest, []).append(ahead + behind)
    return "|".join(f"{re.escape(rarest)}(?:{'|'.join(ways)})" for rarest, ways in surroundings.items())
