"""Finds the values that a label, such as "password" or `API_KEY`, marks as credentials.

Three things decide together: how sure the label is, how firmly the syntax ties a value to it, and how the
value looks. `_NEEDED` is the whole rule; the rest of this module reads the label, the tie and the value.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memlab.language.patterns import Lazy
from memlab.language.secret_values import Look, is_remark, look_of

WORD, MADE_UP, RANDOM = Look.WORD, Look.MADE_UP, Look.RANDOM
# The least that a value must look like, by label and then by tie:
#   literal   password = "x", DB_PASSWORD=x, <password>x, --password x
#   assigned  password = x, password: x, where x may be a variable or a type
#   told      my password is x, 密码是x
#   near      password x, x is my password, the password that I gave you was x
_NEEDED = {
    "password": {"literal": WORD, "assigned": WORD, "told": WORD, "near": MADE_UP},
    "credential": {"literal": WORD, "assigned": MADE_UP, "told": MADE_UP, "near": RANDOM},
    "token": {"literal": MADE_UP, "assigned": MADE_UP, "told": RANDOM, "near": RANDOM},
    "key": {"literal": RANDOM, "assigned": RANDOM, "told": RANDOM, "near": RANDOM},
}

# Every label holds one of these.
LABEL_CUES = """pass pasw pw psk _pat pin key token secret security sessionid sessid senha sig= auth appid bearer
cvv cvc contraseña пароль パスワード 비밀번호 密 口令 钥 鑰 令牌 權杖 授权 授權 安全码 安全碼 末三""".split()  # noqa: SIM905
_LABEL = Lazy(
    r"(?P<password>pass?w(?:or[dt]|r?d)|pass ?(?:phrase|code)|pwd|(?<![a-z])(?:pw|psk)|(?<=root|bind)pw"
    r"|(?:db|sql|redis|mongo|mail|smtp|ftp|ssh|sudo|become|admin|root|user|wifi|auth|store|key|require)[_.-]?pass\b"
    r"|mot de passe|contraseña|senha|пароль|パスワード|비밀번호|密[码碼]|口令|授[权權][码碼])"
    r"|(?P<credential>(?:api|access|app|auth|private|secret|master|encryption|signing|licen[cs]e|product"
    r"|subscription|account|recovery|shared)[ _.-]?key|(?<=[\w.-])secret|(?:client|api|app) secret"
    r"|(?<![\w-])pass|masterauth|[密秘私金][钥鑰])"
    r"|(?P<token>secret(?<!\[secret)|token|(?<![a-z])(?:pass|auth)|bearer|令牌|權杖)"
    r"|(?P<key>key(?<!monkey)(?:material)?|_pat\b|(?<![a-z])(?:sig|appid)|sess(?:ion)?id)"
    r"|(?P<pin>(?<![\w-])(?:pin(?: ?(?:code|number|[码碼]))?|cv[vc]2?)|security code|安全[码碼]|末三[码碼])"
)
_REACH = 14  # How far a label can run to either side of the start of its cue.
# A name that goes on after its label, such as `password_length`, is about something else.
_REST_OF_NAME = Lazy(r"[\w-]{0,40}+")
_SAME_THING = Lazy(r"(?:[_-]?(?:\d|(?<=word)s|key|base|value|prod|dev|test|new|old))*")
_OTHER_THING = Lazy(r"[a-z]*$|.*(?:id|name|hash|sha\d*|file|path|url)$")
_OTHER_KEY = Lazy(
    r"(?:public|pub|publishable|cache|primary|foreign|sort|partition|row|idempotency|gpg|host)[ _-]?$"
)

_QUOTE = r"\\?[\"']"
_ASSIGNS = r"(?::=|=>|<-|\?=|=(?!=)|:(?!:)|：)"
_IS = r"(?:'s| is| was| (?:has been |is |was )?(?:changed|set|reset) to)(?: now| still| just)?"
_IS_CHINESE = r"(?:[是为為は]|[改换換设設置][成为為到]|[就还還]用)了?"
_TIE = Lazy(
    # A name and a value side by side, as in Kubernetes, XML and Terraform, or in a call of a setter
    rf"(?P<field>(?:{_QUOTE})?(?:,?\s{{1,40}}|,| \{{\s{{1,40}})\"?(?:value|default)\"? ?[:=] ?"
    rf"|(?:{_QUOTE}|(?: \w+=\"[^\"\n]{{0,200}}\"){{1,3}})?>(?=[^<>\n]{{1,200}}</)|</key>\s{{0,40}}<string>)"
    rf"|(?P<argument>(?:\(|{_QUOTE}(?:, ?|\) ?(?:\|\||\?\?|or) )| (?:\|\||\?\?) )(?={_QUOTE}))"
    rf"|(?:{_QUOTE}|[*`]{{1,2}})?(?:\[\d*\]|\])?(?:: ?&?[a-z]{{3,6}}(?= =))?(?P<gap> {{0,20}})"
    rf"(?P<assigns>{_ASSIGNS})(?:\*\*(?= ))?(?P<space>[ \t]{{0,20}})(?P<next_line>(?:[>|]-?)?\r?\n\s{{0,40}})?"
    rf"|(?P<told>(?: (?:for|to|on|of|at)(?: [!-~]{{1,60}}?){{1,5}}?)?(?:{_IS}(?::\s{{0,4}}| )|: )"
    rf"| ?\([^()\n]{{1,40}}\): | ?(?:[一-鿿]{{0,5}}?){_IS_CHINESE}[:：]?\s?)"
    r"|(?P<to> (?:to|as) )"
    rf"|(?P<near>,?(?: [\w@'-]{{1,40}},?){{1,6}}?(?:{_IS}:?|:) | (?:ist|es|est|are|\w+ be) "
    rf"|[一-鿿]{{0,3}}，[一-鿿]{{0,3}}是[一-鿿]{{0,3}} ?| (?:-+>?|–|—|[057]) |[ \t]{{1,20}}|(?<=[^\x00-\x7f]))"
)
_VALUE = Lazy(
    r"(?:[bfnNrLu@]?(?P<quote>\\?[\"'`])(?P<quoted>[^\n]{0,1000}?)(?P=quote)(?![^\s,;.:)\]}/>?!\x80-\U0010ffff])"
    r"|[“‘「『](?P<wide>[^\n”’」』]{1,200})[”’」』]|(?P<bare>[!-~À-ɏ]{1,200}+))"
)
_REST_OF_VALUE = Lazy(r"[!-~]*+")
_NEXT_SETTING = Lazy(r"[&;,][A-Za-z][A-Za-z_]{2,}=|</[a-z]+>|\\n(?=[A-Z]{2}|$)")
_QUOTE_MARKS = {'"': Lazy('"'), "'": Lazy(r"'(?![a-z])|(?<![a-z])[fbru]?'"), "`": Lazy("`")}
_BEFORE_LABEL = Lazy(
    r"(?<![!-~])(?P<value>[!-~]{6,100}+)(?: (?:is|was|as) (?:my|the|our|a)| an? (?:good|strong|safe|secure)"
    r"| ?[就才]?是)(?: ?[a-z]{1,12}| ?[一-鿿]{1,6}){0,2} ?$"
)
_NAMES_A_KIND = Lazy(
    r"\w| (?:manager|hash|hint|field|box|input|page|generator|policy|file|type|format|length|strength)|管理|输入|字段|提示"
)
_CHANGES = Lazy(r"\b(?:chang|set|reset|updat|switch)\w* (?:[\w'-]+ ){0,4}$")
_SUPPOSES = Lazy(r"\b(?:if|when|whether|unless|an?|each|every|no|which) (?:[\w'-]+ ){0,2}$")
_NAMES_A_LABEL = Lazy(r"pass(?!ion)|pwd|pw\b|secret|token|(?<!mon)key")
_ENDS_CLAUSE = Lazy(
    r"[ \t]*(?:$|[\r\n.,;!?)#，。；！、]|(?:and|but|if|so|btw|now|for|lol|please)\b|[吧了啊哦呀啦で])"
)
_ENDS_SETTING = Lazy(r"[ \t]*(?:$|[\r\n#，。；])")
_MORE_WORDS = Lazy(r"[a-z]{3,10}(?: [a-z]{3,10}){3,}+(?=[ \t]*(?:$|[\n.,]))")
_JOINS_WORDS = Lazy(r"\b(?:the|and|not|too|for|with|than|very|that|you|from|but|\w+ed|\w+ing)\b")
_PIN = Lazy(r"\d{3,8}(?![\w%'-]|[.,]\d| ?(?:digit|char|位))")
_CONTEXT = 200


class _Value(NamedTuple):
    start: int
    end: int
    quoted: bool


def labelled_secrets(text: str, cues: Iterable[re.Match[str]]) -> Iterator[tuple[int, int]]:
    done = 0
    for label in _labels(cues):
        if label.start() >= done and (span := _secret_of(label, text)):
            yield span
            done = span[1]


def _labels(cues: Iterable[re.Match[str]]) -> Iterator[re.Match[str]]:
    done = 0
    for cue in cues:
        place = cue.start()
        for label in _LABEL.re.finditer(cue.string, max(done, place - _REACH), place + _REACH):
            if label.start() <= place < label.end():
                yield label
                done = label.end()


def _secret_of(label: re.Match[str], text: str) -> tuple[int, int] | None:
    folded, kind, end = label.string, label.lastgroup or "", label.end()
    before = folded[max(label.start() - _CONTEXT, 0) : label.start()].rpartition("\n")[2]
    rest = _REST_OF_NAME.re.match(folded, end) if label[0].isascii() else None
    if rest and rest[0]:
        end = rest.end()
        if not _SAME_THING.re.fullmatch(rest[0]):
            if kind == "pin" or _OTHER_THING.re.match(rest[0]):
                return None
            kind = "key"
    if kind == "key" and _OTHER_KEY.re.search(before[-15:]):
        return None
    tie = _TIE.re.match(folded, end)
    if tie and (value := _value_at(text, tie.end(), before + folded[label.start() : tie.end()])):
        if kind == "pin":
            return _pin(label, tie, value, text)
        if span := _judged(kind, label, before, tie, value, text):
            return span
    return None if kind == "pin" else _said_before(kind, label, text)


def _value_at(text: str, start: int, line: str) -> _Value | None:
    """The value that starts at `start`, without the punctuation of the `line` that it stands in."""
    if not (match := _VALUE.re.match(text, start)):
        return None
    open_quotes = [mark for mark, marks in _QUOTE_MARKS.items() if len(marks.re.findall(line)) % 2]
    if text[start] in open_quotes:  # It closes a string, as in print("Password: ", name).
        return None
    if match["bare"] is None:
        return _Value(*match.span("wide" if match["wide"] else "quoted"), quoted=True)
    value = match["bare"]
    is_in_query = re.search(r"[?&][\w-]+=$", line[-50:])
    for mark in open_quotes + (["&"] if is_in_query else []):
        value = value.partition(mark)[0]
    if not re.fullmatch(r"(?:export )?\w+=", line):
        value = _NEXT_SETTING.re.split(value, 1)[0].rstrip(".,;:)]}?\\").removesuffix("**")
    return _Value(start, start + len(value), quoted=False)


def _judged(
    kind: str, label: re.Match[str], before: str, tie: re.Match[str], value: _Value, text: str
) -> tuple[int, int] | None:
    words = text[value.start : value.end]
    firmness = _firmness(label, before, tie, value, text)
    is_phrase = kind == "password" and ("phrase" in label[0] or before.endswith("app "))
    if (
        is_phrase
        and (more := _MORE_WORDS.re.match(text, value.start))
        and not _JOINS_WORDS.re.search(more[0])
    ):
        return more.span()
    look = look_of(words, value.quoted)
    if kind == "password" and words.isdigit() and len(words) >= 6:
        look = MADE_UP
    if firmness is None or look < _NEEDED[kind][firmness] or (firmness != "literal" and is_remark(words)):
        return None
    if look == WORD and not _is_word_secret(kind, firmness, label, before, tie, value, text):
        return None
    is_variable = (not value.quoted or tie["argument"]) and re.fullmatch(r"(?:[a-z]\D*|[A-Z_]+)\d", words)
    if look == MADE_UP and (
        (is_variable and _NAMES_A_LABEL.re.search(words.lower())) or (kind != "password" and len(words) < 8)
    ):
        return None
    # A value is judged on its start, so that rejecting one stays cheap.
    rest = _REST_OF_VALUE.re.match(text, value.end) if len(words) > 190 and not value.quoted else None
    return value.start, rest.end() if rest else value.end


def _firmness(label: re.Match[str], before: str, tie: re.Match[str], value: _Value, text: str) -> str | None:
    """The column of `_NEEDED` that the syntax between a label and its value stands for."""
    is_constant = text[label.start() : label.end()].isupper()
    if tie["field"]:
        return "literal"
    if tie["argument"]:
        # ("user", "password", "email") is a list, but set_password("x") and get("PASSWORD", "x") hold one.
        sets = re.search(r"(?:set_?|(?:put|set|fill|env|get|define|property)\w*\([\"'#\w.]*)$", before)
        if not (sets or is_constant or "|" in tie[0] or "?" in tie[0]):
            return None
        return "literal" if is_constant or (sets and "get" not in sets[0]) else "near"
    if tie["next_line"]:
        is_alone = _ENDS_SETTING.re.match(text, value.end + value.quoted)
        return "assigned" if is_alone and tie["assigns"] in ":：" else None
    if tie["assigns"]:
        is_shell = tie["assigns"] == "=" and not tie["gap"] and not tie["space"]
        is_setting = is_shell and (is_constant or re.search(r"(?:--[\w.-]*|[?&;]|^[\w.]*)$", before))
        return "literal" if value.quoted or is_setting else "assigned"
    if _NAMES_A_KIND.re.match(tie[0]):
        return None
    if tie["told"]:
        return "told"
    if tie["to"]:
        return "told" if _CHANGES.re.search(before[-60:]) else None
    # "Pass" is mostly a verb, and the command `passwd` takes a user's name.
    if (label[0] == "pass" and not before.endswith("-")) or (before + label[0]).endswith("sudo passwd"):
        return None
    is_flag = re.search(r"(?:^| )--?[\w-]*$", before[-40:]) and text[value.start] != "-"
    if tie["near"].isspace() and (value.quoted or is_flag or before.endswith("with the ")):
        return "literal" if is_flag else "told"
    return "near"


def _is_word_secret(
    kind: str, firmness: str, label: re.Match[str], before: str, tie: re.Match[str], value: _Value, text: str
) -> bool:
    """Whether a plain word is the secret itself, and not a variable, a type or a remark about it."""
    word = text[value.start : value.end]
    if _NAMES_A_LABEL.re.search(lowered := word.lower()):
        letters = re.sub("[^a-z]", "", lowered)
        repeats_name = letters in re.sub("[^a-z]", "", before[-40:] + label[0])
        if firmness != "literal" or repeats_name or "password" in lowered or "_" in word:
            return False
    if firmness == "literal":
        return " " not in word or (kind == "password" and word.islower() and word.replace(" ", "").isalnum())
    if value.quoted:
        return True
    is_name = "_" in word or not (word.islower() or word.istitle() or word.isdigit())
    if len(word) < 4 or is_name:
        return False
    if firmness == "told":
        return bool(_ENDS_CLAUSE.re.match(text, value.end)) and not _SUPPOSES.re.search(before[-40:])
    is_member = before.endswith((".", "->", "@", "$", "let ", "const ", "var ", "._")) and tie["space"]
    is_type = word.istitle() and text[label.start()].islower()
    ends = _ENDS_SETTING.re.match(text, value.end) or re.match(r" \w+=", text[value.end : value.end + 30])
    return bool(ends) and not is_member and not is_type


def _said_before(kind: str, label: re.Match[str], text: str) -> tuple[int, int] | None:
    """The value in "x is my password"."""
    start = label.start()
    if not re.search(r" (?:my|the|our|an?) |是", label.string[max(start - 30, 0) : start]):
        return None
    match = _BEFORE_LABEL.re.search(label.string, max(start - 140, 0), start)
    if not match or _NAMES_A_KIND.re.match(label.string, label.end()):
        return None
    value = text[slice(*match.span("value"))]
    return match.span("value") if look_of(value.strip("\"'`,:*")) >= _NEEDED[kind]["near"] else None


def _pin(label: re.Match[str], tie: re.Match[str], value: _Value, text: str) -> tuple[int, int] | None:
    """A PIN has four digits or more, which the pin of a circuit has not."""
    digits = _PIN.re.match(text, value.start)
    is_verb = tie["near"] and text[slice(*label.span())] in ("pin", "Pin")
    if not digits or (label[0].startswith("pin") and len(digits[0]) < 4) or is_verb or tie["argument"]:
        return None
    return digits.span()
