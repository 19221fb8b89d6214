"""Masks credentials before they are stored.

A credential is known by its issuer's format, by its place in a URL, a command or a call, or by a label beside
it. Looking random is never enough, so hashes and ids survive.
"""

import re
import string
from collections.abc import Iterator

from memlab.language.patterns import Lazy, cue_of, fold
from memlab.language.secret_labels import LABEL_CUE, Span, labelled_secrets
from memlab.language.secret_values import PLACEHOLDER, Look, is_card_number, is_random, look_of

__all__ = ["PLACEHOLDER", "mask_secrets"]

_PREFIX = (
    r"(?:sk|[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|gl(?:pat|rt|dt|ptt)|xox[abeprs]|xapp|hf|npm|pypi"
    r"|gsk|r8|xai|pplx|tvly|nvapi|shp(?:at|ss|ca|pa)|do[opr]_v1|ntn|secret|lin_api|sbp|dckr_pat|glsa|lsv2"
    r"|pcsk|figd|PMAK|GOCSPX|sq0(?:atp|csp)|xkeysib|AGE-SECRET-KEY)[-_]|(?:hv[sb]|ya29)\.|AIza|dapi|ATATT"
)
_ISSUED = Lazy(
    rf"(?:(?<![A-Za-z\d])|(?<=/bot))(?:(?P<prefixed>{_PREFIX})[\w-]{{20,}}+"
    r"|(?:AKIA|ASIA(?=[A-Z]{0,15}\d))[A-Z\d]{16}\b|LTAI[A-Za-z\d]{12,24}\b|AKID[A-Za-z\d]{32}\b"
    r"|SG\.[\w-]{20,24}\.[\w-]{39,}|(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*|\d{8,10}:AA[\w-]{33})"
)
# Keys and card numbers are looked for only in runs of their characters, which are cheap to find.
_KEY_CHARACTERS = f"{string.ascii_letters}{string.digits}_.:-".encode()
_AS_KEYS = bytes.maketrans(_KEY_CHARACTERS, b"k" * len(_KEY_CHARACTERS))
_AS_ZEROS = bytes.maketrans(string.digits.encode(), b"0" * 10)
_KEY_RUN = b"k" * 16
_KEY_BLOCK = Lazy(
    r"-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?=(?:\s|\\n)++(?:[A-Za-z\d+/]{16}|[A-Z][\w-]+:))"
    # With no end line (a cut paste), the lines of base 64 that follow are still the key.
    r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"|(?:(?:\s|\\n)++[A-Za-z\d+/=]{16,}+)++)"
)
_CARD = Lazy(
    r"[2-6](?<![\w.].)\d{3}(?P<gap>[ -]?)\d{4}(?:\d\d(?P=gap)\d{5}|(?:(?P=gap)\d{4}){2}(?:\d{3})?)(?!\d)"
    r"(?P<rest>(?:[ ,|]{1,3}[01]\d[/|]\d{2,4})?(?:[ ,|]{1,3}(?P<code>\d{3}|(?<=[/|]\d\d.)\d{4})\b)?)"
)
_CARD_WORDS = Lazy(r"card|visa|amex|credit|debit|\bcv[vc]|\bexp|卡")

_ARGUMENT = r"(?P<quote>[\"'])?(?P<secret>(?(quote)[^\n]{1,200}?(?=(?P=quote))|(?![-<>|])[!-~]{1,200}+))"
_GAP = r" +(?:\\\n *)?"
# The options and arguments of one command, which prose or a second command would break.
_OPTIONS = rf"(?:{_GAP}(?:-[!-~]++(?: (?!-)[!-~]++)?|[\w-]*+[.:/][!-~]++)){{0,12}}?{_GAP}"
_BARE = r"(?P<secret>(?(quote)[^\s\"']|[!-~]){1,200}+)"
_JOINS_PASSWORD = r"(?:mysql\w{0,8}|mariadb(?:-dump)?|7z \w)(?: \w+)?"
_TAKES_PASSWORD = r"(?:sshpass|(?:un)?zip|sqlcmd|\w{2,8} login|mongo(?!d\b)\w*|mosquitto_\w+|twine upload)"
# Places that hold a password with no label, by a cue in the folded text. A plain word counts in each.
_PLACES = {
    "://": r"://(?:[^\s/:@]{0,100}:|(?=[\w-]{30}))(?P<secret>(?!\d{1,5}[/?#])[^\s/]{1,200})@(?=[\w\[])",
    "@tcp(": r":(?P<secret>[^\s:]{1,200})@tcp\(",
    "sqlplus": r"sqlplus (?:-s )?\w+/(?P<secret>[^\s/]{1,200})(?=@[\w/]|\s|$)",
    "hooks": r"(?:slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>(?=\w*\d)[\w/-]{20,})",
    "authorization": r"authorization[\"']?: ?[\"']?(?:basic|bearer|token) +(?![a-z]+ [a-z])"
    r"(?P<secret>[\w.~+/-]{8,}+=*)",
    "curl ": rf"\bcurl (?:[^\n]|\\\n){{0,300}}?-u(?:ser)? ?(?P<quote>[\"'])?[^\s:]{{1,100}}:{_BARE}",
    " -p": rf"\b(?:{_JOINS_PASSWORD}{_OPTIONS}-p(?!33\d\d\b)|{_TAKES_PASSWORD}{_OPTIONS}-p ?){_ARGUMENT}",
    "smbclient": rf"smbclient{_OPTIONS}-u ?(?P<quote>[\"'])?[\w\\/.-]+%{_BARE}",
    "redis-cli": rf"redis-cli{_OPTIONS}-a {_ARGUMENT}",
    "ldap": rf"\bldap\w+{_OPTIONS}-w {_ARGUMENT}",
    "htpasswd": rf"htpasswd (?:-\w*b\w* |-\w+ -b )(?:[!-~]*[./][!-~]+ )?\w+ {_ARGUMENT}",
    "echo ": rf"echo (?:-n )?(?:[\"']?\w+:(?=[^\n]{{0,200}}chpasswd))?{_ARGUMENT}[\"']? ?\| ?"
    r"(?:sudo -s|(?:sudo )?chpasswd|[^\n|]{0,80}-stdin)",
    "identified ": r"identified (?:with \w+ )?by "
    rf"(?=[\"'][^\n]{{1,200}}[\"'] ?(?:;|$|\n|with|require)|[!-~]{{1,200}};){_ARGUMENT}",
    "securestring": rf"convertto-securestring (?:-string )?{_ARGUMENT}",
    "phrase": r"(?:seed|recovery|mnemonic) phrase(?: is)?:?\s"
    r"(?P<secret>(?:(?!the |and |you )[a-z]{3,9} ){11,23}\w+)",
}
# A user's name and then the password, in a call or in prose. Here a plain word is too often something else.
_LOGIN = Lazy(
    r"(?:(?:(?:login|auth|credentials?|getconnection|wifi\.begin|jwt\.\w+)(?: ?= ?)?"
    r"\((?:(?:\"[^\"\n]{0,100}\"|'[^'\n]{0,100}'|[\w.$]+), ?){1,2}"
    r"|(?:connect|pdo)\([^()\n]{0,100}?[\"'](?:root|admin|postgres)[\"'], ?)"
    r"(?P<quote>[\"'])(?=[^\n]{1,200}[\"'][,)])"
    r"|\b(?:cred(?:ential)?s(?: are|:)|login(?: is|:)|auth) [\w.@-]{1,60}(?: / |:)"
    rf"|\blogin (?=[a-f\d]{{32}})){_BARE}"
)
_LOGIN_CUES = ("login", "auth", "creds", "credential", "connect(", "getconn", "pdo(", "wifi.", "jwt.")
_PATTERNS = {
    **{cue: (Lazy(pattern), Look.WORD) for cue, pattern in _PLACES.items()},
    **dict.fromkeys(_LOGIN_CUES, (_LOGIN, Look.MADE_UP)),
}
_CUE = Lazy(f"{LABEL_CUE}|{cue_of(_PATTERNS)}")
_STAND_IN = Lazy(r"(?i)[a-z_]*(?:pass(?:word)?|pwd?|token)(?:_[a-z]+)?")


def mask_secrets(text: str) -> str:
    """`text` with each credential replaced by "[secret]". Masking twice changes nothing more."""
    # Masking one credential can change how its neighbour reads, so it goes on until none is left.
    while spans := _secrets(text):
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                pieces += [text[done:start], PLACEHOLDER]
            done = max(done, end)
        text = "".join(pieces) + text[done:]
    return text


def _secrets(text: str) -> list[Span]:
    spans: list[Span] = []
    folded = fold(text)
    if first := _CUE.re.search(folded):
        cues = [cue.start() for cue in _CUE.re.finditer(folded, first.start())]
        spans += labelled_secrets(text, folded, cues)
        spans += _placed_secrets(text, folded, cues)
    characters = text.encode("ascii", "replace")
    if characters.translate(_AS_ZEROS).find(b"0000") >= 0:
        spans += _cards(folded)
    runs = characters.translate(_AS_KEYS)
    if runs.find(_KEY_RUN) >= 0 or "PRIVATE KEY" in text:
        spans += _keys(text, runs)
    return spans


def _keys(text: str, runs: bytes) -> Iterator[Span]:
    yield from (block.span() for block in _KEY_BLOCK.re.finditer(text))
    for run in re.finditer(_KEY_RUN + b"+", runs):
        for key in _ISSUED.re.finditer(text, *run.span()):
            if not key["prefixed"] or _is_filled_in(key[0]):
                yield key.span()


def _is_filled_in(key: str) -> bool:
    """Whether it is more than a name that starts alike, such as `npm_config_user_agent`, or a row of x's."""
    return is_random(key) or len(re.findall("[a-z][A-Z]", key)) > 1


def _placed_secrets(text: str, folded: str, cues: list[int]) -> Iterator[Span]:
    near_cues = " ".join(folded[max(cue - 12, 0) : cue + 13] for cue in cues)
    for pattern, needed in {_PATTERNS[cue] for cue in _PATTERNS if cue in near_cues}:
        for match in pattern.re.finditer(folded):
            start, end = match.span("secret")
            value = text[start:end]
            if look_of(value, quoted=True) >= needed and not _STAND_IN.re.fullmatch(value):
                yield start, end


def _cards(folded: str) -> Iterator[Span]:
    """One number in ten passes a card's check by chance, so the words round it must agree."""
    for match in _CARD.re.finditer(folded):
        start, end = match.start(), match.start("rest")
        is_named = match["rest"] or _CARD_WORDS.re.search(folded, max(start - 60, 0), end + 40)
        if is_named and is_card_number(re.sub(r"\D", "", folded[start:end])):
            yield start, end
            if match["code"]:
                yield match.span("code")
