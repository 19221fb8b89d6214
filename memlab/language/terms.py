"""Search terms: stemmed words for spaced scripts; characters and character pairs for Chinese."""

import re
import string
import unicodedata
from functools import lru_cache

import Stemmer

HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_HAN = re.compile(f"[{HAN}]")
_LETTERS = f"[^\\W_{HAN}]"
_PIECE = re.compile(
    f"([{HAN}]+)|({_LETTERS}+(?:[-_./:@'’]{_LETTERS}+)*)|([\u2600-\u27bf\U0001f300-\U0001faff])"
)
_JOINER = re.compile("[-_./:@'’]")
_CAMEL_HUMP = re.compile("(?<=[a-z]{2})(?=[A-Z][a-z])")
_ACCENT = re.compile("[\u0300-\u036f]")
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
    for run, word, emoji in _PIECE.findall(unicodedata.normalize("NFKC", text)):
        if word:
            found += _word_terms(word)
        elif run:
            found += [character for character in run if character not in STOP_CHARACTERS]
            found += [run[i : i + 2] for i in range(len(run) - 1)]
        else:
            found.append(emoji)
    return found


@lru_cache(maxsize=65_536)
def _word_terms(word: str) -> tuple[str, ...]:
    word = _ACCENT.sub("", unicodedata.normalize("NFD", word))
    parts = _JOINER.split(_CAMEL_HUMP.sub("_", word).casefold())
    # A stemmer holds state, so threads cannot share one; the cache makes a new one rare.
    stemmer = Stemmer.Stemmer("english", 0)
    stems = stemmer.stemWords([_BASE_FORMS.get(part, part) for part in parts if part not in STOP_WORDS])
    is_identifier = len(parts) > 1 and "'" not in word and "’" not in word
    return (*stems, word.casefold()) if is_identifier else tuple(stems)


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
    return 0 if text.isascii() else len(_HAN.findall(text))


def is_chinese(text: str) -> bool:
    """Whether Chinese carries the text. One character says about as much as four Latin letters."""
    return 5 * count_chinese(text) > len(text)
