"""Finds the values that a label, such as "password" or `API_KEY`, marks as credentials.

Three things decide together: how sure the label is, how firmly the syntax ties a value to it, and how the
value looks. `_NEEDED` is the rule; the rest of this module reads the label, the tie and the value.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memlab.language.patterns import Lazy, cue_of
from memlab.language.secret_values import Look, is_remark, look_of

Span = tuple[int, int]
WORD, MADE_UP, RANDOM = Look.WORD, Look.MADE_UP, Look.RANDOM
# The least that a value must look like, by the kind of label and then by the firmness of the tie:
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

# Every label holds one of these, or the word "pin".
_CUES = """pass pasw pw psk _pat pinc key token secret security sessionid sessid senha sig= auth appid
bearer cvv cvc contraseña пароль パスワード 비밀번호 密 口令 钥 鑰 令牌 權杖 授权 授權 安全码 安全碼
末三""".split()  # noqa: SIM905
LABEL_CUE = f"{cue_of(_CUES)}|{cue_of(['pin'], whole=True)}"
_LABEL = Lazy(
    r"(?P<password>pass?w(?:or[dt]|r?d)|pass ?(?:phrase|code)|pwd|(?<![a-z])(?:pw|psk)|(?<=root|bind)pw"
    r"|(?:db|sql|redis|mongo|mail|smtp|ftp|ssh|sudo|become|admin|root|user|wifi|auth|store|key|require)"
    r"[_.-]?pass\b|mot de passe|contraseña|senha|пароль|パスワード|비밀번호"
    r"|(?<!流量|财富)密[码碼]|口令|授[权權][码碼])"
    r"|(?P<credential>(?:api|access|app|auth|private|secret|master|encryption|signing|licen[cs]e|product"
    r"|subscription|account|recovery|shared)[ _.-]?key|(?<=[\w.-])secret|(?:client|api|app) secret"
    r"|(?<![\w-])pass|masterauth|keymaterial|[密秘私金][钥鑰])"
    r"|(?P<token>secret(?<!\[secret)|token|(?<![a-z])(?:pass|auth)|bearer|令牌|權杖)"
    r"|(?P<key>key(?<!monkey)|_pat\b|(?<![a-z])(?:sig|appid)|sess(?:ion)?id)"
    r"|(?P<pin>(?<![\w-])(?:pin(?: ?(?:code|number|[码碼]))?|cv[vc]2?)|security code|安全[码碼]|末三[码碼])"
)
_REACH = 14  # How far a label can run to either side of its cue.
_LONGEST_LINE = 200  # How much of its line before a label is read.
# `SECRET_KEY_BASE` is still a key and `password_file` is none. Any other ending leaves a label in doubt.
_SAME_THING = Lazy(r"(?:[_-]?(?:\d|(?<=word)s|key|base|value|prod|dev|test|new|old))*")
_OTHER_THING = Lazy(r"[a-z]*|.*(?:id|name|hash|sha\d*|file|path|url)")
_OTHER_KEY = Lazy(r"(?:pub|public|publishable|cache|primary|sort|partition|row|idempotency|gpg|host)[ _-]?$")
_REST_OF_NAME = Lazy(r"[\w-]{0,40}+")
# The noun after a label, or the word after a value, that shows the talk to be about passwords.
_TOPIC = Lazy(
    r" (?:manager|hash|hint|field|box|input|page|generator|policy|file|type|format|length|strength|option"
    r"|flag|argument|parameter)s?\b(?!=)|管理|输入|字段|提示"
)
_METHOD = Lazy(r" ?(?:encod|encrypt|hashed|format|加密|[编編][码碼]|格式|哈希|算法|类型|存储|自动|生成)")

_QUOTE = r"\\?[\"']"
_IS = r"(?:'s| is| was| (?:has been |is |was )?(?:changed|set|reset) to)(?: now| still| just)?"
_TIE = Lazy(
    # A name and a value side by side, as in Kubernetes, Terraform and XML
    rf"(?P<field>(?:{_QUOTE})?(?:,?\s{{1,40}}|,| \{{\s{{1,40}})\"?(?:value|default)\"? ?[:=] ?"
    rf"|(?:{_QUOTE}|(?: \w+=\"[^\"\n]{{0,200}}\"){{1,3}})?>(?=[^<>\n]{{1,200}}</)|</key>\s{{0,40}}<string>)"
    rf"|(?P<argument>(?:\(|{_QUOTE}, ?|(?P<passed>(?:{_QUOTE}\))? (?:\|\||\?\?|or) "
    rf"|[\"'\])]{{0,4}}\.(?:send_?keys|type|fill)\())(?={_QUOTE}))"
    # A closing quote, an index or a type may come before the sign.
    rf"|(?:{_QUOTE}|[*`]{{1,2}})?(?:\[\d*\]|\])?(?:: ?&?[a-z]{{3,6}}(?= =))?"
    r"(?P<assigns> {0,20}(?::=|=>(?=[ \"'$])|<-|\?=|=|:(?!:)|：)(?:\*\*(?= ))?[ \t]{0,20})"
    r"(?:(?P<next_line>(?:[>|]-?)?\r?\n\s{0,40})|(?:new )?(?:string(?:::from)?|secretstr)\((?=[\"']))?"
    rf"|(?P<told>(?: (?:for|to|on|of|at)(?: [!-~]{{1,60}}?){{1,5}}?)?(?:{_IS}(?::\s{{0,4}}| )|: )"
    r"| ?\([^()\n]{1,40}\): | ?[一-鿿]{0,5}?(?:[是係为為は]|[改换換设設置][成为為到]|[就还還]用)了?[:：]?\s?)"
    r"|(?P<to> (?:to|as) )"
    r"| (?:ist|es|est|are|\w+ be|-+>?|–|—|[057]) |(?P<space>[ \t]{1,20})|(?<=[^\x00-\x7f])"
)
# Where the first word after a label is no value, a later one in its sentence may be.
_LOOSE_TIE = Lazy(
    rf",?(?: [\w@'-]{{1,40}},?){{1,6}}?(?:{_IS}:?|:) |[一-鿿]{{0,3}}，[一-鿿]{{0,3}}是[一-鿿]{{0,3}} ?"
)
_BEFORE_LABEL = Lazy(
    r"(?<![!-~])(?P<value>[!-~]{6,100}+)(?: (?:is|was|as) (?:my|the|our|a)| an? (?:good|strong|safe|secure)"
    r"| ?[就才]?是)(?: ?[a-z]{1,12}| ?[一-鿿]{1,6}){0,2} ?$"
)
_SETS = Lazy(r"(?:set_?|(?:put|set|fill|env|get|define|property)\w*\([\"'#\w.]*)$")
_CHANGES = Lazy(r"\b(?:chang|set|reset|updat|switch)\w* (?:[\w'-]+ ){0,4}$")
_SUPPOSES = Lazy(r"\b(?:if|when|whether|unless|an?|each|every|no|which) (?:[\w'-]+ ){0,2}$")

_VALUE = Lazy(
    r"[bfnNrLu@]?(?P<quote>\\?[\"'`])(?P<quoted>[^\n]{0,1000}?)(?P=quote)(?=$|[\s,;.:)\]}/>?!]|[^ -~])"
    r"|[“‘「『](?P<wide>[^\n”’」』]{1,200})[”’」』]|(?P<bare>[!-~À-ɏ]{1,200}+)"
)
_REST_OF_VALUE = Lazy(r"[!-~]*+")
_NEXT_SETTING = Lazy(r"[&;,][A-Za-z][A-Za-z_]{2,}=|</[a-z]+>|\\n(?=[A-Z]{2}|$)")
# The last quote of its kind before a value, where it stands as one that opens a string.
_OPEN_QUOTE = Lazy(r"(?<![^\s(\[{=:,])[fbru]?(?=([\"'`])(?![,:;)\]}])(?:(?!\1).)*+$)")
_NAMES_A_LABEL = Lazy(r"pass(?!ion)|pwd|pw\b|secret|token|auth\b|(?<!mon)key")
_ENDS_CLAUSE = Lazy(
    r" *(?:$|[\r\n.,;!?)#，。；！、吧了啊哦呀啦で]|(?:and|but|if|so|btw|now|for|lol|please)\b)"
)
_ENDS_SETTING = Lazy(r"[ \t]*(?:$|[\r\n#，。；])| \w{1,30}=")
_ENDS_LINE = Lazy(r"[^\w\s]{0,4}[ \t]*(?:$|[\r\n])")
_PHRASE = Lazy(
    r"(?:(?!(?:the|and|not|too|for|with|than|very|that|you|from|but|\w+ed|\w+ing)\b)[a-z]{3,10}\b ?){4,24}+"
    r"(?=$|[\n.,])"
)
_PIN = Lazy(r"\d{3,8}(?![\w%'-]|[.,]\d| ?(?:digit|char|位))")


class _Label(NamedTuple):
    kind: str
    start: int
    end: int  # Of the whole name that it is part of.
    written: str
    before: str  # Its line up to it, in lower case.


class _Value(NamedTuple):
    start: int
    end: int
    written: str
    quoted: bool


def labelled_secrets(text: str, folded: str, cues: Iterable[int]) -> Iterator[Span]:
    """`cues` are the places in `folded` where `LABEL_CUE` matches."""
    done = 0
    for cue in cues:
        if cue >= done and (label := _label_at(text, folded, cue)):
            span = _secret_after(label, text, folded) or _secret_before(label, text, folded)
            done = span[1] if span else label.start + len(label.written)
            if span:
                yield span


def _label_at(text: str, folded: str, cue: int) -> _Label | None:
    matches = _LABEL.re.finditer(folded, max(cue - _REACH, 0), cue + _REACH)
    if not (match := next((match for match in matches if match.start() <= cue < match.end()), None)):
        return None
    kind, start, end = match.lastgroup or "", *match.span()
    before = folded[max(start - _LONGEST_LINE, 0) : start].rpartition("\n")[2]
    if match[0].isascii() and (rest := _REST_OF_NAME.re.match(folded, end)):
        end = rest.end()
        if not _SAME_THING.re.fullmatch(folded, *rest.span()):
            if kind == "pin" or _OTHER_THING.re.fullmatch(rest[0]):
                return None
            kind = "key"
    if kind == "key" and _OTHER_KEY.re.search(before[-15:]):
        return None
    return _Label(kind, start, end, text[start : match.end()], before)


def _secret_after(label: _Label, text: str, folded: str) -> Span | None:
    if _TOPIC.re.match(folded, label.end):
        return None
    for pattern in _TIE, _LOOSE_TIE:
        tie = pattern.re.match(folded, label.end)
        value = tie and _value_at(text, tie.end(), label.before + folded[label.start : tie.end()])
        if not tie or not value:
            continue
        firmness = _firmness(label, tie, value) if pattern is _TIE else "near"
        if firmness and (span := _secret(label, firmness, value, text)):
            return span
    return None


def _secret_before(label: _Label, text: str, folded: str) -> Span | None:
    """The value in "x is my password"."""
    if label.kind == "pin" or not re.search(r" (?:my|the|our|an?) |是", label.before[-30:]):
        return None
    match = _BEFORE_LABEL.re.search(folded, max(label.start - 140, 0), label.start)
    if not match or _TOPIC.re.match(folded, label.end):
        return None
    value = text[slice(*match.span("value"))].strip("\"'`,:*")
    return match.span("value") if look_of(value) >= _NEEDED[label.kind]["near"] else None


def _value_at(text: str, start: int, line: str) -> _Value | None:
    """The value that starts at `start`, without the punctuation of the `line` that leads up to it."""
    if not (match := _VALUE.re.match(text, start)):
        return None
    closers = _OPEN_QUOTE.re.findall(line)
    if text[start] in closers:  # It closes a string, as in print("Password: ", name).
        return None
    if match["bare"] is None:
        group = "wide" if match["wide"] else "quoted"
        return _Value(*match.span(group), match[group], quoted=True)
    value = match["bare"]
    if re.search(r"[?&][\w-]+=$", line[-50:]):
        closers.append("&")
    for mark in closers:
        value = value.partition(mark)[0]
    # In a file of settings the value runs to the end of the line, whatever it holds.
    if not (re.fullmatch(r"(?:export )?\w+=", line) and text[start - 3 : start].isupper()):
        value = _NEXT_SETTING.re.split(value, 1)[0].rstrip(".,;:)]}?\\").removesuffix("**")
    return _Value(start, start + len(value), value, quoted=False)


def _firmness(label: _Label, tie: re.Match[str], value: _Value) -> str | None:
    """The column of `_NEEDED` that the syntax between a label and its value stands for."""
    before, is_constant = label.before, label.written.isupper()
    if tie["field"]:
        return None if re.search(r"\b(?:href|src|for|class|type)=\S*$", before[-60:]) else "literal"
    if tie["argument"]:
        # ("user", "password", "email") is a list, but set_password("x") and get("PASSWORD", "x") hold one.
        sets = _SETS.re.search(before[-60:])
        if is_constant or (sets and "get" not in sets[0]):
            return "literal"
        return "near" if sets or tie["passed"] else None
    if tie["next_line"]:
        return "assigned" if "=" not in tie[0] and _ENDS_LINE.re.match(tie.string, value.end) else None
    if tie["assigns"]:
        compares = tie.string.startswith("==", tie.end() - 1)
        if compares and not (is_constant and " " not in before):
            return None
        is_setting = is_constant or re.search(r"(?:--[\w.-]*|[?&;]|^[\w.]*)$", before)
        return "literal" if value.quoted or (tie["assigns"] == "=" and is_setting) else "assigned"
    if tie["told"] or tie["to"]:
        return "told" if tie["told"] or _CHANGES.re.search(before[-60:]) else None
    if tie["space"] and re.search(r"(?:^|(?<!the)(?<! a) )--?[\w-]*$", before[-40:]):
        return None if value.written.startswith("-") else "literal"
    # "Pass" and "pin" are verbs, except after a user's name, and the command `passwd` takes a name.
    is_verb = label.written in ("pass", "Pass", "pin", "Pin")
    if is_verb and re.search(r"\b(?:user|username|login) \S+ $", before[-60:]):
        return "told"
    if is_verb or (before + label.written).endswith("sudo passwd"):
        return None
    return "told" if tie["space"] and (value.quoted or before.endswith("with the ")) else "near"


def _secret(label: _Label, firmness: str, value: _Value, text: str) -> Span | None:
    if label.kind == "pin":  # It has four digits or more, which the pin of a circuit has not.
        digits = _PIN.re.match(text, value.start)
        return digits.span() if digits and (len(digits[0]) > 3 or label.written[0] not in "pP") else None
    takes_words = label.written.lower().endswith("phrase") or label.before.endswith("app ")
    if takes_words and label.kind == "password" and (phrase := _PHRASE.re.match(text, value.start)):
        return phrase.span()
    look = look_of(value.written, value.quoted)
    if look < _NEEDED[label.kind][firmness] or _is_no_secret(label, firmness, value, look, text):
        return None
    # A value is judged on its start, so that rejecting one stays cheap.
    is_cut = len(value.written) > 190 and not value.quoted
    rest = _REST_OF_VALUE.re.match(text, value.end) if is_cut else None
    return value.start, rest.end() if rest else value.end


def _is_no_secret(label: _Label, firmness: str, value: _Value, look: Look, text: str) -> bool:
    """Whether a value that looks enough like a secret is a variable, a type or a remark after all."""
    word, is_password = value.written, label.kind == "password"
    names_label = _NAMES_A_LABEL.re.search(word.lower())
    if firmness != "literal" and (is_remark(word) or _METHOD.re.match(text, value.end)):
        return True
    if look > WORD:
        is_numbered = not value.quoted and re.fullmatch(r"(?:[a-z]\D*|[A-Z_]+)\d", word)
        return bool(names_label and is_numbered) or (len(word) < 8 and not is_password)
    if " " in word:  # Words in quotes are a passphrase, or else a message for the user.
        return not (is_password and re.fullmatch("[a-z0-9 ]+", word)) or "password" in word
    if names_label:  # "supersecret" in quotes is one, and "password" or "db_password" stands in for one.
        is_own_name = word.lower() in (label.before + label.written.lower()).replace("_", "")
        return firmness != "literal" or is_own_name or not word.isalpha() or "passwor" in word.lower()
    if firmness == "literal" or value.quoted:
        return False
    if len(word) < 4 or "_" in word or not (word.islower() or word.istitle() or word.isdigit()):
        return True
    if firmness == "told":
        return not _ENDS_CLAUSE.re.match(text, value.end) or bool(_SUPPOSES.re.search(label.before[-40:]))
    is_member = label.before.endswith((".", "._", "->", "@", "$", "let ", "const ", "var "))
    is_type = word.istitle() and label.written.islower()
    nearby = text[max(label.start - 500, 0) : value.end + 500]
    is_variable = text.endswith("= ", 0, value.start) and nearby.count(word) > 1
    is_code = is_type or is_variable or (is_member and text[value.start - 1] == " ")
    return is_code or not _ENDS_SETTING.re.match(text, value.end)
