"""How much a value looks like a credential, judged without the words round it."""

from enum import IntEnum

from memlab.language.patterns import Lazy
from memlab.language.terms import STOP_WORDS

PLACEHOLDER = "[secret]"


class Look(IntEnum):
    """The less the words round a value say, the higher it must rank here to be masked."""

    HARMLESS = 0  # A stand-in, a path, a quantity, a piece of code
    WORD = 1  # butterfly, correct-horse, 4821
    MADE_UP = 2  # Winter2024, p@ssw0rd
    RANDOM = 3  # What a machine issues


# One part of a name in code, in any of the usual cases, and a whole name.
_PART = r"(?>[A-Z]?[a-z]{2,}+|[A-Z]{2,}(?![a-z])|[A-Za-z](?=[A-Z][a-z]{3})|[vV]\d|_++|\d++)"
_NAME = rf"(?=[A-Za-z_]{{3}}){_PART}++"
_HARMLESS_FORMS = [
    # Variables of shells and templates
    r"\$(?:\d|[a-z_]+(?:[A-Z][a-z]+)*|[A-Z_]+\d?|[A-Z][a-z]+(?:[A-Z][a-z]+)*|env:\w+|\([a-z]{2,}\b.*)",
    r"\$[({][A-Z_]{3,}.*|[{\[]\\?[\"'].*",
    rf"[$#%]?\{{(?:\{{.*|\d?|[a-z]{{1,2}}|\d:.*|(?:\w\.)?{_NAME}(?:[.:\[(!}}].*)?)\}}?",
    rf"%\w+%|(?:%(?:\(\w+\))?s\W?)+|<[%?]=?|![A-Za-z][a-z]+|:{_NAME}",
    # Blanks left to be filled in
    r"<[A-Za-z_/|][A-Za-z_ |-]*>?|[\[(][A-Za-z_ ]+[\])]?|(?:[A-Za-z]+[-_])*[*xX.#_-]{3,}",
    r".*(?:\.\.\.\W*|\*{4}|\[(?:a-z|A-Z|0-9).*)|[a-z_.]+\(\)",
    r"(?i:(?:[a-z]+[-_])?(?:your|insert|replace|enter|example|placeholder)[a-z_ -]*)",
    # Addresses, files and fingerprints
    r"[a-z+]+://.*|[\w.+-]+@[a-z-]+(?:\.[a-z]{2,})+|(?:SHA|sha)\d+:.*",
    r"(?:~|\.\.?|[A-Z]:)?[/\\]\.?[a-z]{3}[a-z\d./\\_-]*|[a-z]+/",
    r"[\w./-]*\.(?:json|ya?ml|txt|pem|key|env|conf|cfg|ini|toml|xml|py|js|log|gz|local|com|org|net)",
    # Dates, versions, quantities and lists of options
    r"v?-?\d{1,4}(?:[.:/-]\d{1,4})+|v\d-[a-z]+|\d{1,3}(?:\+|%|[a-z]{1,4}|(?:-[a-z]+)+)?",
    r"[a-z]{3,}(?:\|[a-z][a-z_:\d]+)+",
    # Algorithms and products whose names hold a number
    r"(?i:(?:base|sha|md|aes|rsa?|hs|es|ed|utf|argon|oauth|pbkdf|pkcs|rfc|iso|tls|wpa|u?int|erc|ios|windows"
    r"|office)-?\d{1,5}(?:id|url|(?-i:[A-Z][a-z]+)+)?(?:[-_][a-z\d]+)*|1password)",
]
_HARMLESS = Lazy("|".join(_HARMLESS_FORMS))
# Code is made of names, and names of words, unlike the head of Xk9(mQ2!vLp.
_CODE_FORMS = [
    # A name that is called, indexed, given a type or asked for a member, or that closes a call
    rf"[$@&*(\[{{!]{{0,2}}(?:\w{{1,2}}(?:\.|->)|[a-z]\d\d)?{_NAME}(?:[(\[](?:[\w\"'$*()\[\]{{:-]|$)|<{_NAME}"
    rf"|<u8|[?!]?(?:\.|->|::)(?:[a-z]\w+\(|(?:{_NAME}|[a-z]{{2}})(?![\w@#!%^&*]))|[)\]}}]+[.,\[(;:`])",
    rf"[a-z_]\w?(?:[(\[][\w\"' +:-]*[)\]]?|(?:\.|->){_NAME})$|md\d\(|\[\]{_NAME}",
    # Markup
    r"[a-z][a-z:-]+=[\"'{]|</?[a-z]+>",
]
_CODE = Lazy("|".join(_CODE_FORMS))
# Words, alone or joined, with no digits but those of a version.
_PLAIN = Lazy(
    rf"(?:(?!\d){_PART})++|[A-Za-z]+(?:[ ./+-][A-Za-z]+)+/?|[a-z]+(?:_[a-z]+\d?){{2,}}|[A-Z]+-[A-Z]+\d"
    r"|[a-z]+(?:-[a-z\d]+)+"
)
# Whole words between brackets, quotes and operators are code or markup. People decorate with other signs.
_WORDS_AND_SYNTAX = Lazy(
    rf"(?=.*[A-Za-z]{{4}})(?=.*[\"'`()\[\]{{}}<>=:;,|\\])(?:(?:(?!\d){_PART})++|[\W_])++"
)
_CHANGE_OF_CASE = Lazy(r"[a-z](?=[A-Z])|[A-Z](?=[A-Z][a-z])")
_CHANGE_OF_KIND = Lazy(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)")
_ACCENTED = Lazy("[À-ɏ]")
_SMALL_WORD = Lazy(r"(?<![A-Za-z\d])[a-z]{4,}(?![A-Za-z\d])")
_KEY_CHARACTERS = Lazy(r"[\w+/.~:%-]{16,}=*")


def look_of(value: str, quoted: bool = False) -> Look:
    if len(value) < 3 or max(value) > "ɏ" or PLACEHOLDER[:-1] in value or _HARMLESS.re.fullmatch(value):
        return Look.HARMLESS
    if value.strip("*&!?(`").lower() in _KEYWORDS or (not quoted and _CODE.re.match(value)):
        return Look.HARMLESS
    value = _ACCENTED.re.sub("e", value)
    if is_random(value):
        return Look.RANDOM
    if " " in value or len(value) < 6 or (_PLAIN.re.fullmatch(value) and not _has_erratic_case(value)):
        return Look.WORD
    return Look.HARMLESS if _WORDS_AND_SYNTAX.re.fullmatch(value) else Look.MADE_UP


def is_random(value: str) -> bool:
    """Whether digits, capitals and small letters take turns more often than they do in any name."""
    if not _KEY_CHARACTERS.re.fullmatch(value) or len(_SMALL_WORD.re.findall(value)) > 1:
        return False
    is_long_number = sum(map(str.isdigit, value)) > 24
    return is_long_number or len(_CHANGE_OF_KIND.re.findall(value)) >= 4 or _has_erratic_case(value)


def _has_erratic_case(value: str) -> bool:
    return len(_CHANGE_OF_CASE.re.findall(value)) >= max(2.5, len(value) / 6)


def is_card_number(digits: str) -> bool:
    """Luhn's check: from the right, every second digit is doubled, and all digits then sum to tens."""
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(number, 10)) for number in doubled) % 10 == 0


# What programs and forms put where a password goes.
_KEYWORDS = STOP_WORDS | frozenset(
    """yes true false null none nil undefined auto default empty required optional hidden redacted
    masked unknown enabled disabled invalid error fail failed success str string int bool boolean bytes
    number object text char varchar value val input arg data hash raw result write read include omit
    bearer basic bcrypt scrypt cookie login user username name field type
    await lambda function self""".split()  # noqa: SIM905
)
# What people say about a password: adjectives, participles and adverbs, by name or by their form.
_REMARKS = frozenset(
    """wrong blank right fine okay good better great bad worse old new lost gone stolen forgotten
    written shown given sent kept taken broken chosen simple easy hard complex same unique random
    private public plain plaintext cleartext ready out off below above not now mine one enough down due
    back stale rubbish gibberish crap dumb stupid tricky lame poor weird odd common obsolete length
    lowercase uppercase elsewhere somewhere over whatever reset weak weaker strong stronger short
    shorter long longer""".split()  # noqa: SIM905
)
_REMARK_FORM = Lazy(
    r"(?:[a-z]+-)?[a-z]{2,}(?:ed|ing|[ai]ble|ful|less|ive|ous|ory|ary|ic|[ae]nt|al|tion|est|(?<!f)ly)"
    r"|(?:in|un|non-?)?(?:correct|valid|secure|safe|known|set|sure|clear|complete)"
)


def is_remark(word: str) -> bool:
    word = word.lower().rstrip("!")
    return word.rpartition("-")[2] in _REMARKS or bool(_REMARK_FORM.re.fullmatch(word))
