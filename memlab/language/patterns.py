"""What the rule modules share: patterns that compile on first use, and text folded for matching."""

import re
from collections.abc import Iterable
from functools import cached_property

_RAREST_FIRST = "zqjxkvbpfwgcymudlhrsnioa.,te "  # In English. Any other character is rarer still.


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


def cue_of(words: Iterable[str]) -> Lazy:
    """Matches one character in each occurrence of any of these lower-case words: its rarest.

    A search then skips to the rare characters, and is several times faster than one for the words.
    """
    rests: dict[str, list[str]] = {}
    for word in words:
        at = min(range(len(word)), key=lambda index: _RAREST_FIRST.find(word[index]))
        rests.setdefault(word[at], []).append(
            f"(?<={re.escape(word[: at + 1])})(?={re.escape(word[at + 1 :])})"
        )
    return Lazy("|".join(f"{re.escape(rarest)}(?:{'|'.join(rest)})" for rarest, rest in rests.items()))
