"""Spell the numbers in an answer as digits, in English and Chinese."""

import re

from memlab.eval.scoring.dates import WEEKDAYS

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_VALUES = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: value for value, word in enumerate(_ORDINALS.split(), 1)},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    "thirtieth": 30,
}
_WORD = "(?:" + "|".join([*_VALUES, *_SCALES]) + r")\b"
_ENGLISH = re.compile(
    rf"\b(?:(?:a|\d{{1,9}}(?:\.\d{{1,9}})?) (?={'|'.join(_SCALES)}))?{_WORD}"
    rf"(?:(?:[ -]|(?:(?<=hundred)|(?<=thousand)) and ){_WORD}){{0,12}}"
)

_DIGITS = {**{digit: value for value, digit in enumerate("零一二三四五六七八九")}, "〇": 0, "两": 2}
_POWERS = {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "亿": 10**8}
_CHINESE = re.compile(
    r"(?<![\d.])\d{1,9}(?:\.\d{1,9})?[千万亿]\d?(?![克米瓦\d])"
    r"|[零〇一二两三四五六七八九十](?:[零〇一二两三四五六七八九十百万亿]|千(?![克米瓦])){0,20}"
)
_CHINESE_WEEKDAY = re.compile("(?:星期|礼拜|周)([一二三四五六日天])(?![次天个])")
_SPANS = "minute|hour|day|week|month|year|decade"
_IDIOMS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=\d),(?=\d{3}(?!\d))", ""),
        (r"(?<=\d)(?:st|nd|rd|th)\b", ""),
        (r"(?<=[$£€¥])(\d{1,4})k\b", r"\g<1>000"),
        (r"\bonce\b(?= a | per |\W{0,3}$)", "1 time"),
        (r"\btwice\b", "2 times"),
        (r"\b(?:a|1) fortnight\b", "2 weeks"),
        (r"\bhalf an? ", "0.5 "),
        (rf"(?<!time )(?<!times )\ban? (?=(?:{_SPANS})\b)", "1 "),
        (r"(?<=\d) and a half\b", ".5"),
        (rf"(?<=\d) ({_SPANS})s? and a half\b", r".5 \1"),
        (r"(?<=\d)个半", ".5个"),
        (r"(?<=\d)年半", ".5年"),
        (r"(?<![上下点前后])半(?=个?(?:小时|年|月|天))", "0.5"),
        (r"(?<=\d)点(\d)(?=[万公米斤千倍])", r".\1"),
        (r"百分之(\d{1,3})", r"\1%"),
        (r"\bhalf past (\d\d?)\b", r"\1:30"),
        (r"\bquarter past (\d\d?)\b", r"\1:15"),
        (r"(?<=\d)点1刻", "点15"),
        (r"(?<=\d)点3刻", "点45"),
        (r"(?<=\d) (?:o'clock )?in the morning\b", " am"),
        (r"(?<=\d) (?:o'clock )?in the (?:afternoon|evening)\b", " pm"),
        (r"\b(?:noon|midday)\b", "12 pm"),
    ]
]


def with_digits(text: str) -> str:
    """Lower-case `text` with "twelve hundred", "1,200" and "一千二" all written as 1200."""
    # A Chinese weekday is named by a numeral, but is no number.
    text = _CHINESE_WEEKDAY.sub(lambda day: f" {WEEKDAYS[_DIGITS.get(day[1], 7) - 1]} ", text)
    text = _CHINESE.sub(_chinese_number, _ENGLISH.sub(_english_numbers, text))
    for pattern, replacement in _IDIOMS:
        text = pattern.sub(replacement, text)
    return text


def _english_numbers(match: re.Match[str]) -> str:
    """Words that cannot continue a number start the next one, as in "seven thirty"."""
    numbers: list[float] = []
    total = group = 0.0
    room = float("inf")
    for word in re.split("[ -]", match[0].replace(" and ", " ")):
        if scale := _SCALES.get(word):
            group, room = (group or 1) * scale, scale
            if scale >= 1000:
                total, group = total + group, 0
            continue
        value = 1 if word == "a" else _VALUES[word] if word in _VALUES else float(word)
        if value >= room:
            numbers.append(total + group)
            total = group = 0
        group, room = group + value, 10 if value >= 20 else 0
    return " ".join(f"{number:.15g}" for number in [*numbers, total + group])


def _chinese_number(match: re.Match[str]) -> str:
    parts = re.findall(r"[\d.]+|.", match[0])
    if all(part in _DIGITS for part in parts):
        return "".join(str(_DIGITS[part]) for part in parts)
    total = group = digit = 0.0
    for part in parts:
        power = _POWERS.get(part)
        if power is None:
            digit = _DIGITS[part] if part in _DIGITS else float(part)
        elif power < 10**4:
            group, digit = group + (digit or 1) * power, 0
        else:
            total, group, digit = total + (group + digit) * power, 0, 0
    # A digit straight after a power counts in the next power down: 一千二 is 1200.
    return f"{total + group + digit * _POWERS.get(parts[-2:][0], 10) / 10:.15g}"
