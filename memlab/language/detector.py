"""A logistic regression that says which kind of lasting statement a sentence is, if any.

It reads hashed words and their neighbours, and the default embedder's vector where there is one.
`eval/scripts/train_detector.py` makes the weights. Changing `features` means training again.
"""

from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np

from memlab.language.patterns import Lazy, fold

WEIGHTS = Path(__file__).with_name("detector.npz")
LABELS = (
    "none", "instruction", "safety", "identity", "preference", "goal", "decision", "fact", "todo", "done",
    "correction",
)  # fmt: skip

# The word that says whom the next words are about, or that they are only asked or imagined.
_FRAME_WORDS = {
    "self": "i im ive i'm i've i'd i'll me we we're we've 我 咱 俺 本人",
    "family": "son daughter kid kids child children baby toddler wife husband partner mum mom mother dad"
    " father twins 儿子 女儿 孩子 宝宝 娃 老婆 老公 妻子 丈夫 妈 爸 母亲 父亲",
    "other": "he she they he's she's they're his her their friend colleague coworker boss neighbour neighbor"
    " cousin someone people patient character 他 她 朋友 同事 同学 邻居 老板 别人 有人 患者",
    "you": "you you're your u 你 您",
    "unreal": "if suppose imagine pretend wish hypothetically whether dreamt dreamed 如果 假如 要是 假设 万一"
    " 梦见 听说",
    "asked": "what what's how why which who where 什么 怎么 哪 为啥",
}
_FRAMES = {word: frame for frame, words in _FRAME_WORDS.items() for word in words.split()}
_CHINESE_FRAMES = "|".join(word for word in _FRAMES if not word.isascii())
_TOKEN = Lazy(rf"[a-z][a-z']*|\d[\d.,:]*\b|{_CHINESE_FRAMES}|\S")
_CLAUSE_ENDS = frozenset(",;:，；：—(") | {"but", "so", "because", "btw"}
_STEM_LETTERS = 5
_TRUST_IN_EACH = 0.6  # The two models read the same sentence, so their evidence does not simply add up.


def features(sentence: str) -> set[int]:
    """Hashes of each word, its ending, the one or two words before it, and the word within its frame."""
    names, frame, earlier, previous = [], "", "", "^"
    tokens = _TOKEN.re.findall(fold(sentence).rstrip(".!。！ "))
    for token in (*tokens, "$$"):
        word = "0" if token[0].isdigit() else token.replace("'", "")[:_STEM_LETTERS]
        names += (word, f"{previous} {word}", f"{earlier} {previous} {word}", f"{frame}/{word}")
        if len(token) > _STEM_LETTERS:
            names += (f"={token}", f"-{token[-3:]}")
        if token in _CLAUSE_ENDS:
            word, frame = "^", frame if frame in ("self", "family") else ""
        elif token in _FRAMES and frame != "unreal":
            frame = _FRAMES[token]
        earlier, previous = previous, word
    return set(map(crc32, (name.encode(errors="replace") for name in names)))


def scale(count: int) -> float:
    """The value of each of a sentence's features. A long sentence must not win by its length alone."""
    return max(count, 1) ** -0.25


class Detector:
    """Two models, one of features and one of vectors. Each table ends with a row of intercepts."""

    def __init__(self, hashes: np.ndarray, by_feature: np.ndarray, by_dimension: np.ndarray) -> None:
        self._rows = {feature: row for row, feature in enumerate(hashes.tolist())}
        self._by_feature = by_feature.astype(np.float32)
        self._by_dimension = by_dimension.astype(np.float32)

    def probabilities(self, sentence: str, vector: np.ndarray | None = None) -> list[float]:
        """The probability of each of `LABELS`."""
        found = features(sentence)
        known = [row for row in map(self._rows.get, found) if row is not None]
        logits = self._by_feature.take(known, axis=0).sum(axis=0) * scale(len(found)) + self._by_feature[-1]
        if vector is not None:
            logits = (logits + vector @ self._by_dimension[:-1] + self._by_dimension[-1]) * _TRUST_IN_EACH
        odds = np.exp(logits - logits.max())
        return (odds / odds.sum()).tolist()


@cache
def shipped_detector() -> Detector:
    with np.load(WEIGHTS) as tables:
        return Detector(**tables)
