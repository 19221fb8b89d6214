"""A token count for when no tokenizer is at hand.

Each UTF-8 byte and a few pairs of bytes have a cost, in hundredths of a token. The costs are a rounded least
squares fit to the larger of Qwen2's and Llama 3's counts, on chats, code and prose in twenty languages.
"""

import math
import string

_LOWER, _UPPER, _DIGITS = (
    characters.encode() for characters in (string.ascii_lowercase, string.ascii_uppercase, string.digits)
)
# A later row overrides an earlier one. A character outside ASCII is charged at its first byte.
_BYTE_COSTS = [
    (range(0x80), 35),
    (_LOWER, 5),
    (b"aeiou", 20),
    (b"jkqvxz", 135),  # They mark names and other languages, whose words are cut into more pieces.
    (_UPPER, 42),
    (_DIGITS, 115),
    (b" \t", 49),
    (b"\r\n", 150),
    (range(0xC0, 0xD8), 97),  # Accented Latin, Greek, Hebrew
    (range(0xD0, 0xD5), 33),  # Cyrillic
    (range(0xD8, 0xE0), 36),  # Arabic
    (b"\xe0\xe1", 115),  # The scripts of South and South-East Asia
    (b"\xe2\xef", 70),  # Symbols and wide punctuation
    (b"\xe3", 57),  # Kana
    (range(0xE4, 0xEA), 85),  # Han
    (range(0xEA, 0xEF), 68),  # Hangul
    (range(0xF0, 0x100), 250),  # Emoji and rare Han
]
_COST_OF_BYTE = {byte: cost for members, cost in _BYTE_COSTS for byte in members}
_COSTS = bytes(_COST_OF_BYTE.get(byte, 0) for byte in range(256))
_LATER_BYTES = bytes(range(0x80, 0xC0))
# Indentation, Thai and Vietnamese are cheaper than their bytes say.
_DISCOUNTS = {b"  ": 87, b"\xe0\xb8": 74, b"\xe1\xba": 115, b"\xe1\xbb": 115}
# In hashes and keys a new token starts wherever the kind of character changes.
_KINDS = bytes.maketrans(_LOWER + _UPPER + _DIGITS, b"a" * 26 + b"A" * 26 + b"0" * 10)


def estimate_tokens(text: str) -> int:
    """About as many tokens as Qwen2 or Llama 3 would count in `text`, erring a little high."""
    encoded = text.encode(errors="replace")
    first_bytes = encoded if text.isascii() else encoded.translate(None, _LATER_BYTES)
    kinds = first_bytes.translate(_KINDS)
    cost = sum(first_bytes.translate(_COSTS)) + 100 * (kinds.count(b"0a") + kinds.count(b"aA"))
    for pair, discount in _DISCOUNTS.items():
        cost -= discount * encoded.count(pair)
    return math.ceil(cost / 100)
