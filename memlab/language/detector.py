"""A logistic regression that says which kind of lasting statement a sentence is, if any.

It reads hashed words and their neighbours, and the default embedder's vector where there is one.
`eval/scripts/train_detector.py` makes the weights. Changing `features` means training again.
"""

import re
from functools import cache, lru_cache
from pathlib import Path
from zlib import crc32

import numpy as np

from memlab.language.patterns import fold

WEIGHTS = Path(__file__).with_name("detector.npz")
LABELS = (
    "none", "instruction", "safety", "identity", "preference", "goal", "decision", "fact", "todo", "done",
    "correction",
)  # fmt: skip

_WORD_CLASSES = Path(__file__).with_name("word_classes.txt")
# These classes say whom the next words are about, or that they are only asked or imagined.
_FRAMES = frozenset(
    crc32(name.encode()) for name in ("[self]", "[family]", "[other]", "[you]", "[unreal]", "[asked]")
)
_UNREAL = crc32(b"[unreal]")  # It lasts to the end of its clause, whoever comes up in it.
_CLAUSE_ENDS = frozenset(",;:，；：—(") | {"but", "so", "because", "btw"}
_STEM_LETTERS = 5
_LONG_WORD = 7  # "Ramipril" is a medicine by its ending, and "April" is not.
_TRUST_IN_EACH = 0.6  # The two models read the same sentence, so their evidence does not simply add up.
# A pair of hashes is made one by arithmetic, with another multiplier for each way of pairing.
_NEXT, _IN_FRAME, _ANYWHERE_AFTER = 1_000_003, 999_983, 999_979
_START, _END = 1, 2


@cache
def _classes() -> dict[str, int]:
    classes, name = {}, ""
    for line in _WORD_CLASSES.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            name = line
        elif name:
            classes.update(dict.fromkeys(line.split(), crc32(name.encode())))
    return classes


@cache
def _tokens(is_ascii: bool) -> re.Pattern[str]:
    """Chinese is split into characters, except for the words that have a class."""
    words = sorted(
        (word for word in _classes() if not is_ascii and not word.isascii()), key=len, reverse=True
    )
    return re.compile("|".join([r"[a-z][a-z']*|\d+(?:[.,:]\d+)*", *words, r"\S"]))


@lru_cache(maxsize=65_536)
def _read(token: str) -> tuple[int, int, tuple[int, ...]]:
    """The hash of a token's stem, that of its class or 0, and its features."""
    stem = "0" if token[0].isdigit() else token.replace("'", "")[:_STEM_LETTERS]
    endings = (f"-{token[-5:]}", f"-{token[-4:]}") if len(token) >= _LONG_WORD else ()
    forms = (token, token.removesuffix("'s"), token.removesuffix("s"), *endings)
    word_class = next(filter(None, map(_classes().get, forms)), 0)
    names = [stem, f"={token}", f"-{token[-3:]}"] if len(token) > _STEM_LETTERS else [stem]
    hashes = tuple(crc32(name.encode(errors="replace")) for name in names)
    return hashes[0], word_class, hashes


def features(sentence: str) -> tuple[set[int], set[int]]:
    """Hashes of the words, alone and in pairs; and hashes of their classes, alone and in pairs."""
    of_words: set[int] = set()
    of_classes: set[int] = set()
    seen, frame, previous, previous_class = {_START}, _START, _START, _START
    for token in _tokens(sentence.isascii()).findall(fold(sentence).rstrip(".!。！ ")):
        word, word_class, own = _read(token)
        of_words.update(own, (previous * _NEXT + word, frame * _IN_FRAME + word))
        if word_class:
            of_words.add(previous * _NEXT + word_class)
            of_classes.update((frame * _IN_FRAME + word_class, previous_class * _NEXT + word_class))
            if word_class not in seen and frame != _UNREAL:
                of_classes.update([earlier * _ANYWHERE_AFTER + word_class for earlier in seen])
                seen.add(word_class)
            frame = word_class if word_class in _FRAMES and frame != _UNREAL else frame
        elif token in _CLAUSE_ENDS:
            word = word_class = frame = _START
        if previous_class:
            of_words.add(previous_class * _NEXT + word)
        previous, previous_class = word, word_class
    of_words.add(previous * _NEXT + _END)
    return of_words, of_classes


def scale(features: set[int]) -> float:
    """The value of each of these features. A long sentence must not win by its length alone."""
    return max(len(features), 1) ** -0.4


class Detector:
    """Two models, one of features and one of vectors. Each table ends with a row of intercepts."""

    def __init__(self, hashes: np.ndarray, by_feature: np.ndarray, by_dimension: np.ndarray) -> None:
        self._rows = {feature: row for row, feature in enumerate(hashes.tolist())}
        self._by_feature = by_feature.astype(np.float32)
        self._by_dimension = by_dimension.astype(np.float32)

    def probabilities(self, sentence: str, vector: np.ndarray | None = None) -> list[float]:
        """The probability of each of `LABELS`."""
        rows, values = [-1], [1.0]
        for group in features(sentence):
            known = [row for row in map(self._rows.get, group) if row is not None]
            rows += known
            values += [scale(group)] * len(known)
        logits = np.array(values, np.float32) @ self._by_feature.take(rows, axis=0)
        if vector is not None:
            logits = (logits + vector @ self._by_dimension[:-1] + self._by_dimension[-1]) * _TRUST_IN_EACH
        odds = np.exp(logits - logits.max())
        return (odds / odds.sum()).tolist()


@cache
def shipped_detector() -> Detector:
    with np.load(WEIGHTS) as tables:
        return Detector(**tables)
