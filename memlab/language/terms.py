"""Search terms: stemmed words for scripts with spaces, and pairs of characters for those without."""

import re
import string
import unicodedata
from functools import lru_cache
from itertools import filterfalse
from operator import add

import Stemmer

from memlab.language.patterns import Lazy

HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_THAI_LAO_BURMESE_KHMER = "\u0e00-\u0eff\u1000-\u1049\u1050-\u109f\u1780-\u17d3"
# Vowel signs and points are part of a word, though `\w` leaves them out.
_MARKS = "".join(mark for mark in map(chr, range(0x300, 0x1000)) if unicodedata.category(mark)[0] == "M")
_LETTER = f"[^\\W_{HAN}{_THAI_LAO_BURMESE_KHMER}]"
_LETTERS = f"(?:{_LETTER}++[{_MARKS}]*+)++"
_PIECE = Lazy(
    f"([{HAN}]+)|([{_THAI_LAO_BURMESE_KHMER}]+)|({_LETTERS}(?:[-_./:@'’]{_LETTERS})*)"
    "|([\u2600-\u27bf\U0001f300-\U0001faff])",
    re.UNICODE,
)
_HAN_RUN = Lazy(f"[{HAN}]+")
_JOINER = re.compile("[-_./:@'’]")
_CAMEL_HUMP = re.compile("(?<=[a-z]{2})(?=[A-Z][a-z])")
# Writers often leave these out: accents, and the vowel points of Hebrew and Arabic.
_OPTIONAL_MARK = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
# Unicode does not decompose these letters into a plain one and an accent.
_PLAIN_LETTERS = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "þ": "th", "æ": "ae", "œ": "oe"}
)
_WORD_CHARACTERS = frozenset(string.ascii_letters + string.digits)
_LONGEST_WORD = 30

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can
    could d did didn do does doesn doing don during each for from had has have having he her here hers him
    his how i if in into is isn it its just ll m me might more most much my of on or other our ours re s
    she should so some such t than that the their theirs them then there these they this those to too us
    ve very was wasn we were what when where which while who whom whose why will with would you your
    yours""".split()  # noqa: SIM905
)
STOP_CHARACTERS = frozenset("的了是我你您他她它们吗呢吧啊呀么什哪这那在和与就也都")

# A stemmer only joins regular forms, and questions ask "did I buy" about "I bought".
_BASE_FORMS = dict(
    pair.split(":")
    for pair in """ate:eat became:become began:begin bought:buy broke:break broken:break brought:bring
    built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink drew:draw
    driven:drive drove:drive eaten:eat favourite:favorite fell:fall felt:feel flew:fly found:find gave:give
    given:give gone:go got:get grew:grow heard:hear held:hold kept:keep knew:know lost:lose made:make
    meant:mean met:meet paid:pay ran:run rode:ride said:say sang:sing saw:see seen:see sent:send slept:sleep
    sold:sell spent:spend spoke:speak swam:swim taken:take taught:teach thought:think threw:throw told:tell
    took:take went:go won:win wore:wear written:write wrote:write colour:color""".split()  # noqa: SIM905
)


def terms(text: str) -> list[str]:
    """The terms of `text` in order. An identifier such as `max_retries` gives itself and its parts."""
    found: list[str] = []
    for chunk in text.split():
        may_recur = chunk.isascii() and len(chunk) <= _LONGEST_WORD
        found += _remembered_terms(chunk) if may_recur else _chunk_terms(chunk)
    return found


def _chunk_terms(chunk: str) -> list[str]:
    found: list[str] = []
    for han, unspaced, word, emoji in _PIECE.re.findall(unicodedata.normalize("NFKC", chunk)):
        if word:
            found += _word_terms(word)
        elif han:
            found += filterfalse(STOP_CHARACTERS.__contains__, han)
            found += map(add, han, han[1:])
        elif unspaced:
            found += map(add, unspaced, unspaced[1:])
        else:
            found.append(emoji)
    return found


# Most of what stands between two spaces has been seen before, and then needs no pattern at all.
_remembered_terms = lru_cache(maxsize=65_536)(_chunk_terms)


@lru_cache(maxsize=65_536)
def _word_terms(word: str) -> tuple[str, ...]:
    word = _OPTIONAL_MARK.sub("", unicodedata.normalize("NFD", word))
    parts = _JOINER.split(_folded(_CAMEL_HUMP.sub("_", word)))
    # A stemmer holds state, so threads cannot share one; the cache makes a new one rare.
    stemmer = Stemmer.Stemmer("english", 0)
    stems = stemmer.stemWords([_BASE_FORMS.get(part, part) for part in parts if part not in STOP_WORDS])
    is_identifier = len(parts) > 1 and "'" not in word and "’" not in word
    return (*stems, _folded(word)) if is_identifier else tuple(stems)


def _folded(word: str) -> str:
    return word.lower() if word.isascii() else word.casefold().translate(_PLAIN_LETTERS)


def is_word(term: str) -> bool:
    """Whether a term says something alone, unlike one character or a pair that holds a particle."""
    return len(term) > 1 and STOP_CHARACTERS.isdisjoint(term)


def whole_word(text: str, start: int, stop: int) -> str:
    """The word that a tokenizer's piece belongs to."""
    floor, ceiling = max(0, start - _LONGEST_WORD), min(len(text), stop + _LONGEST_WORD)
    while start > floor and text[start - 1] in _WORD_CHARACTERS and text[start] in _WORD_CHARACTERS:
        start -= 1
    while stop < ceiling and text[stop] in _WORD_CHARACTERS:
        stop += 1
    return text[start:stop]


def count_chinese(text: str) -> int:
    return 0 if text.isascii() else sum(map(len, _HAN_RUN.re.findall(text)))


def is_chinese(text: str) -> bool:
    """Whether Chinese carries the text. One character says about as much as four Latin letters."""
    return 5 * count_chinese(text) > len(text)
