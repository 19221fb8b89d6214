"""Masks credentials before they are stored.

A secret is known by its issuer's format or by the name beside it, never by looking random, so hashes and
ids survive.
"""

import re
from collections.abc import Callable

from memlab.language.patterns import Lazy, fold

PLACEHOLDER = "[secret]"

# Each format comes with the lower-case text that it must hold, which is far cheaper to look for.
_FORMATS = {
    "sk-": r"sk-(?=[\w-]{0,80}(?:[A-Z\d]\w{7}|\w{20}))[\w-]{20,}",
    "k_": r"[sr]k_(?:live|test)_\w{16,}|gsk_\w{30,}",
    "whsec_": r"whsec_\w{24,}",
    "_": r"gh[pousr]_\w{30,}|github_pat_\w{30,}|(?:hf|npm|r8)_[A-Za-z\d]{30,}"
    r"|(?:shpat|do[opr]_v1)_[a-f\d]{32,}",
    "-": r"(?:glpat|GOCSPX)-[\w-]{20,}|(?:xox[abeprs]|xapp)-\d[\w-]{10,}|pypi-AgE[\w-]{30,}"
    r"|(?:xai|pplx|tvly|nvapi)-(?=[\w-]{0,12}\w{16})[\w-]{28,}",
    "kia": r"AKIA[A-Z\d]{16}\b",
    "asia": r"ASIA(?=[A-Z]{0,15}\d)[A-Z\d]{16}\b",
    "ltai": r"LTAI[A-Za-z\d]{12,24}\b",
    "akid": r"AKID[A-Za-z\d]{32}\b",
    "aiza": r"AIza[\w-]{30,}",
    "ya29.": r"ya29\.[\w.-]{20,}[\w-]",
    "sg.": r"SG\.[\w-]{20,24}\.[\w-]{39,}",
    "eyj": r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    ":aa": r"\d{8,10}:AA[\w-]{33}",
}
_KEY_BLOCK = (
    r"(?P<secret>-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    # With no end line (a cut paste), the lines of base 64 that follow are still the key.
    r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"|(?:(?:\s|\\n)++[A-Za-z\d+/=]{16,}+)*+))"
)
_IN_URL = r"://[^\s/:@]{0,100}:(?P<secret>(?!\d{1,5}[/?#])[^\s/]{1,200})@(?=[\w\[])"
_WEBHOOK = r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]{20,})"
_HEADER = r"(?:\bbearer|authorization[\"']?: ?[\"']?(?:basic|token)) +(?P<secret>[\w.~+/-]{7,}[\w+/]=*)"
_CURL = r"\bcurl [^\n]{0,200}?(?:-u|--user) [\"']?[^\s:]{1,100}:(?P<secret>[^\s\"']{1,200})"
_MYSQL = r"\bmysql\w{0,8} (?:[^\n]{0,200}? )?-p[\"']?(?P<secret>[^\s\"']{1,200})"

_NAME = Lazy(
    r"pass(?:word|wd|phrase|code)|pwd|\bpw\b|(?<=_)pass|secret(?!\])(?:[ _-]?(?:access[ _-]?)?key)?|token"
    r"|\bpin(?: code| number)?|(?:api|access|private|auth|account|license|licence|app|encryption"
    r"|signing)[ _-]?key|密码|口令|密钥|秘钥|令牌"
)
_NAME_CUES = ("pass", "pw", "secret", "token", "key", "pin", "密", "口令", "钥", "令牌")
# Printable ASCII without quotes. A comma or semicolon belongs to a value unless a space or a setting follows.
_WORD = r"(?:[!#-&(-+\--:<-_a-~]|[,;](?=\w)(?![\w ]{1,30}=))"
_REST_OF_WORD = Lazy(f"{_WORD}*+")
_VALUE = Lazy(
    r"(?:(?P<assigned>[\"'\]*]{0,2} {0,20}(?::=|=>|=(?!=)|[:：](?: ?str =)?)\*{0,2})"
    r"|(?P<told>(?: (?:for|to|on|of|at) (?:[\w.@'-]{1,40} ){0,3}?[\w.@'-]{1,40})?"
    r"(?:'s| is| was| to(?= \S*\d)| (?:has been |is |was )?(?:changed|set|reset) to)(?: now| still)?[: ]"
    r"| ?(?:就?是|为|(?:改|换|设|设置|重置|修改)[成为]了?)[:：]?)|(?P<bare> ?))[ \t]{0,20}"
    rf"(?:[\"'`“‘「](?P<quoted>[^\"'`”’」\n]{{1,4000}}+)[\"'`”’」]|(?P<word>{_WORD}{{1,100}}+))"
)
_STAND_IN = Lazy(
    r"\[secret|[$%]\{?[a-z_]+\}?%?$|[{<]|\$[({]|[*x.•]+$|your[_ -]|(?:none|null|nil|true|false|undefined"
    r"|str|string|int|bytes|optional|required|(?:\w*_)?(?:password|passwd|pwd|secret|token|key))$"
)
_CODE = Lazy(
    r"[a-z_][\w.]*+[(\[]|[a-z_]++(?:\.[a-z_]+)+$|[a-z]+(?:_[a-z]+)*_(?:pw|pass|hash|input|value|str|arg)$"
    r"|[~.]?/|https?:"
)
# What people say about a password, as against the password.
_REMARK = Lazy(
    r"(?:\w+(?:ed|ing|ly|ble|ful|less|ive)|(?:in)?(?:correct|valid|secure)|(?:un)?(?:safe|known|set)|wrong"
    r"|weak|strong|short|long|empty|blank|right|fine|ok|okay|good|bad|old|new|lost|gone|stolen|forgotten"
    r"|hidden|simple|easy|hard|complex|different|same|private|unique|random|here|there|that|this|what|not"
    r"|now|too|it|mine|one|something|mandatory|necessary|important|broken|terrible|insufficient"
    r"|case-sensitive|login|work|expire)$"
)


def _anything(value: str) -> bool:
    return not _STAND_IN.re.match(fold(value))


def _looks_issued(value: str) -> bool:
    """Mixes letters with digits, or cases within a word, as words and names in code rarely do."""
    if len(value) < 8 or value.isdigit():
        return False
    return any(map(str.isdigit, value)) or len(re.findall("[a-z][A-Z]", value)) > 3


# (cue, pattern, whether it reads the folded text, test of the match)
_PATTERNS: list[tuple[str, Lazy, bool, Callable[[str], bool]]] = [
    *((cue, Lazy(rf"(?<![A-Za-z\d])(?P<secret>{form})"), False, _anything) for cue, form in _FORMATS.items()),
    ("private key", Lazy(_KEY_BLOCK), False, _anything),
    ("://", Lazy(_IN_URL), False, lambda value: value == "password" or _anything(value)),
    ("hooks", Lazy(_WEBHOOK), False, _anything),
    ("bearer", Lazy(_HEADER), True, _looks_issued),
    ("authorization", Lazy(_HEADER), True, lambda value: _looks_issued(value) or not value[1:].islower()),
    ("curl ", Lazy(_CURL), False, _anything),
    ("mysql", Lazy(_MYSQL), False, lambda value: _anything(value) and not re.match(r"\d+:\d", value)),
]


def mask_secrets(text: str) -> str:
    """`text` with each credential replaced by "[secret]". Masking twice changes nothing more."""
    folded = fold(text)
    spans = [
        match.span("secret")
        for cue, pattern, on_folded, is_secret in _PATTERNS
        if cue in folded
        for match in pattern.re.finditer(folded if on_folded else text)
        if is_secret(text[slice(*match.span("secret"))])
    ]
    if any(cue in folded for cue in _NAME_CUES):
        spans += _named_secrets(text, folded)
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], PLACEHOLDER]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _named_secrets(text: str, folded: str) -> list[tuple[int, int]]:
    spans, position = [], 0
    while name := _NAME.re.search(folded, position):
        position = name.end()
        if not (match := _VALUE.re.match(folded, position)):
            continue
        start, end = match.span("quoted" if match["quoted"] else "word")
        if not match["quoted"]:
            in_query = match["assigned"] == "=" and re.search(r"&\w{1,40}=", match["word"])
            value = match["word"][: in_query.start()] if in_query else match["word"]
            end = start + len(value.rstrip(".)]}?"))
        if _is_value_of(name, match, text[start:end]):
            # The value was judged on its start, so that rejecting one stays cheap.
            if end - start > 90 and not match["quoted"] and (rest := _REST_OF_WORD.re.match(text, end)):
                end = rest.end()
            spans.append((start, end))
            position = end
    return spans


def _is_value_of(name: re.Match[str], match: re.Match[str], value: str) -> bool:
    lowered, text = value.lower(), match.string
    if not value or _STAND_IN.re.match(lowered):
        return False
    if match["bare"] == "" and name[0].isascii():
        return False
    if not match["quoted"] and _CODE.re.match(lowered):
        return False
    if name[0].startswith("pin"):
        return value.isdigit() and 4 <= len(value) <= 8 and match["bare"] is None
    if not name[0].startswith(("pass", "pw", "密码", "口令")):
        if match["bare"] is not None:
            return len(value) >= 20 and _looks_issued(value)
        literal = match["assigned"] and match["quoted"] and name[0] != "token" and " " not in value
        return (_looks_issued(value) and " " not in value) or bool(literal and len(value) >= 6)
    if match["bare"] is not None:
        is_flag = text.endswith("--", 0, name.start()) and not value.startswith("-")
        return is_flag or (len(value) >= 6 and value.isdigit()) or _looks_issued(value)
    if match["quoted"] or match["assigned"] == "=":
        return True
    if text.startswith((" char", " digit", " letter", "位", "个"), match.end()) or _REMARK.re.match(lowered):
        return False
    # A plain word counts only where nothing follows it: "my password is swordfish", not "is too short".
    end = match.start("word") + len(value)
    rest = text[end : end + 5]
    stands_alone = not rest.startswith(" ") or rest.startswith((" and ", " if "))
    return len(value) >= 4 and (stands_alone or not value.isalpha() or not value[1:].islower())
