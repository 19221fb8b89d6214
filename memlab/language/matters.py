"""Names what a statement is about, so that a later statement on the same matter can supersede it.

Superseding hides a fact, so two sentences share a matter only where their wording leaves no doubt.
Everything else is a note, whose matter is its own words.
"""

import gzip
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from memlab.language.patterns import Lazy, fold
from memlab.language.terms import count_chinese, terms
from memlab.records import FactKind

TOWNS = Path(__file__).with_name("towns.txt.gz")

_CLAUSE_BREAK = Lazy(
    r"(?i)[,;:] | [-–—] |[，；：]|(?<=[一-鿿])[, ](?=[一-鿿])"
    r"| (?:and|but|so) (?=(?:i|im|my|we|live|work|have|am)\b)"
)
_FILLER = Lazy(
    r"(?i)\b(?:(?:please )?(?:remember|note)(?: that)?|actually|really|just|finally|recently|currently|still"
    r"|now(?:adays)?|these days|any ?more|again|btw|by the way|fyi|oh|hi|hey|well|please|turns out"
    r"|(?<!not )(?<!n't )always|^(?:and|but|so|ok|update|correction))\b"
    r"|(?:请|帮我)?记住|其实|现在|目前|如今|已经|刚刚?|终于|最近|^对了|^你好|[了啦啊呀哦]+(?=[^\w一-鿿]*$)"
)
_UNSURE = Lazy(
    r"\b(?:if|unless|imagine|suppose|assume|pretend|wish|maybe|dream\w*|sa(?:id|ys?)|told|thinks?|kidding"
    r"|jk|example|story|novel|game|character)\b|如果|假[如设装]|要是|万一|的话|梦|可能|开玩笑|才怪|比如|[他她听据]说|小说|游戏"
    r"|[,，] ?(?:\w+|\w+n't \w+|对吧|对吗|是吧|是吗)[?？]"
)
_DIGIT = Lazy(r"\d")
_ASKED = Lazy(r"[?？]|[吗吧么][。！ ]*$|是不是")
_NEGATION = Lazy(
    r"\b(?:no longer|not|never|(?:do|does|is|are|have|has)n'?t|stopped|quit|g[ia]ven? up)\b"
    r"|(?<=\bcan)(?:'?t|not)\b|不再|不|没有?"
)
_EMPTY_WORDS = frozenset("am is are do does have has m ve re s a an the im ive i".split())  # noqa: SIM905
_WORD = Lazy(r"[^\s!-/:-@\[-`{-~。，！？、；：]+|[+#]")

_ABOUT_A_TASK = frozenset(
    terms(
        """need must gotta got get remind remember forget todo list add put note self supposed promised still
        done finish complete finally already longer managed cross off mark remove tick take care sorted track
        actually really also please not no yet now today tomorrow tonight yesterday morning afternoon evening
        week weekend month next last soon later monday tuesday wednesday thursday friday saturday sunday ok oh
        yes well let out up speaking"""
    )
)
_ABOUT_A_TASK_IN_CHINESE = Lazy(
    r"[今明后昨][天晚早]|[这本下]个?(?:周|月|星期).?|周[一二三四五六日末]|提醒|待办|别忘|记得|记一下|必须|需要|已经"
    r"|终于|搞定|不用|完成|回头|一下|之前|划掉|删掉|可以|[我得要去把还没刚好完过了给帮的]"
)

_I = r"(?:i|we)(?:'?m|'?ve|'re| am| are| have)?(?: been)?"
_WHEN = (
    r"(?: (?:yesterday|today|(?:last|this) \w+|(?:\w+ ){1,3}ago|in \w+|since \w+|for (?:work|\w+ years)"
    r"|with my \w+|as an? [\w -]+))*"
)
_CHINESE_WHEN = "(?:[上这本]个?(?:月|周|星期)|[去今]年|[昨今前]天)?"
_ME = f"{_CHINESE_WHEN}(?:我们?家?)?{_CHINESE_WHEN}"
_PROPER = r"(?-i:[A-Z][A-Za-z&'.-]*(?: [A-Z&][A-Za-z&'.-]*){0,3})"
_SHORT_NAMES = {"nyc": "New York", "new york city": "New York", "sf": "San Francisco", "la": "Los Angeles"}
_NOT_A_NAME = Lazy(r"\w+day$|(?:not|on|in|at|an?|the|wrong|spel\w+|home|night|asap|back|room|building)\b")
_NOT_A_FIRM = Lazy(
    r"[家外这那找一]|努力|认真|(?:医院|学校|银行|工厂|单位|.企|)$|.*(?:[的了着]|[上里边面下区楼层路街村嘴店室馆厅吧]$|附近)"
)
# Many things go by these names, so a second figure need not be about the first thing.
_NOT_ONE_THING = Lazy(
    r"\b(?:total|bill|cost|price|fee|fare|ticket|order|payment|answer|result|output|score|other|first|second"
    r"|next|last|one|son|daughter|kid|child|brother|sister|friend|cat|dog)\b|[这那他她它]|[今明昨]天|结果|答案"
    r"|总共|价|费|儿|孩"
)
_FIGURE = r"(?P<currency>[$£€¥]?)(?P<figure>\d[\d,]*(?:\.\d+)*) ?(?P<unit>%|[a-z]{0,10}|[一-鿿]{0,2})"


class Matter(NamedTuple):
    name: str
    value: str
    kind: FactKind


@cache
def _towns() -> frozenset[str]:
    """Names from GeoNames. Large cities are there in lower case too, where a small town would be a word."""
    return frozenset(gzip.decompress(TOWNS.read_bytes()).decode().splitlines())


def _residence(match: re.Match[str]) -> Iterator[Matter]:
    """Only towns compete: someone in Leeds also lives in England, and may move to Room B or to Postgres."""
    town = _SHORT_NAMES.get(fold(match["town"]), match["town"].removesuffix("市"))
    if town in _towns():
        yield Matter("residence", fold(town), "identity")


def _employer(match: re.Match[str]) -> Iterator[Matter]:
    firm = fold(match["firm"]).removesuffix("公司")
    if not (_NOT_A_NAME.re.match(firm) or _NOT_A_FIRM.re.match(firm) or match["firm"] in _towns()):
        yield Matter("employer", firm, "identity")


def _name(match: re.Match[str]) -> Iterator[Matter]:
    if not _NOT_A_NAME.re.match(name := fold(match["name"])):
        yield Matter("name", name.partition(" ")[0], "identity")


def _age(match: re.Match[str]) -> Iterator[Matter]:
    yield Matter("age", match["age"], "identity")


def _allergies(match: re.Match[str]) -> Iterator[Matter]:
    for thing in re.split(" and | or |[、和]", fold(match["things"])):
        if key := " ".join(terms(thing)) if thing.isascii() else thing:
            yield Matter(f"allergy:{key}", "no" if match["no"] else "yes", "safety")


def _detail(match: re.Match[str]) -> Iterator[Matter]:
    if not _NOT_ONE_THING.re.search(thing := fold(match["thing"])):
        unit = fold(match["unit"]).strip("元块")
        name = " ".join(filter(None, (thing, match["currency"], unit.removesuffix("s"))))
        yield Matter(f"detail:{name}", match["figure"].replace(",", ""), "fact")


# Each wording has to match a whole clause, less its fillers.
_WORDINGS: dict[Callable[[re.Match[str]], Iterator[Matter]], tuple[str, ...]] = {
    _residence: (
        rf"{_I} (?:(?:live|living|based) in|(?:moved|relocated)(?: back| from [\w ]+?)? to) "
        rf"(?P<town>.+?){_WHEN}",
        rf"{_ME}(?:住在?|定居在|(?:从.{{2,6}})?搬家?[到去来回]了?)(?P<town>.{{2,6}})",
    ),
    _employer: (
        rf"i(?:'?m|'ve| am| have)? (?:work|working|started(?: work\w*| a new job)?) at "
        rf"(?P<firm>{_PROPER}){_WHEN}",
        rf"my (?:new )?employer is (?P<firm>{_PROPER})",
        r"我在(?P<firm>.{2,10}?)(?:工作|上班)",
        rf"{_ME}(?:入职|跳槽[到去])了?(?P<firm>.{{2,10}})",
    ),
    _name: (
        rf"my name(?:'s| is) (?P<name>{_PROPER})",
        r"(?-i:my name(?:'s| is) (?P<name>[a-z]+))",
        rf"(?:(?:you can )?call me|i go by) (?P<name>{_PROPER})",
        r"我(?:的名字[是叫]|改名叫|叫(?![了你他她个车外]))(?P<name>[一-鿿]{2,3}| ?[a-z]+)",
    ),
    _age: (r"i(?:'?m| am| turned) (?P<age>[1-9]\d)(?: years old)?", r"我(?:今年)?(?P<age>[1-9]\d)岁"),
    _allergies: (
        r"i(?:'?m| am) (?P<no>not |no longer )?(?:also |\w+ly )?allergic to "
        r"(?P<things>(?:(?!(?:have|take|am|so|but|as|since|because|which|too|can|need) ?\b)\w+ ?\b){1,5})",
        r"我也?对(?P<things>.{1,12}?)(?P<no>不再?)?(?:严重|也|都)?过敏",
    ),
    _detail: (
        rf"(?:the|my|our) (?P<thing>[\w-]+(?: [\w-]+){{0,2}}) is {_FIGURE}",
        rf"(?:我们?的?)?(?P<thing>[一-鿿]{{2,8}}?)(?:是|[改涨降调][成为到]了?) ?{_FIGURE}",
    ),
}
_SLOTS = [(Lazy(f"(?i){wording}"), read) for read, wordings in _WORDINGS.items() for wording in wordings]


def sure_matters(sentence: str) -> tuple[list[Matter], str]:
    """The single-valued matters that a sentence plainly states, and its other clauses that ask nothing."""
    if _UNSURE.re.search(fold(sentence)):
        return [], sentence
    found: list[Matter] = []
    others: list[str] = []
    for clause in _CLAUSE_BREAK.re.split(sentence.replace("’", "'")):
        plain = " ".join(_FILLER.re.sub("", clause).split()).rstrip(".!。！~ ")
        if found and plain.startswith(("live ", "work ", "am ")):
            plain = f"I {plain}"
        # Earlier clauses may say what a figure measures, or whom a Chinese clause with no subject is about.
        stands_alone = not _DIGIT.re.search(plain) and (not count_chinese(plain) or "我" in plain)
        matches = ((slot.re.fullmatch(plain), read) for slot, read in _SLOTS)
        matters = [matter for match, read in matches if match for matter in read(match)]
        if matters and (stands_alone or not others) and not _ASKED.re.search(clause):
            found += matters
        elif terms(plain):
            others.append(clause)
    return found, ", ".join(clause for clause in others if not _ASKED.re.search(clause))


def note(sentence: str) -> tuple[str, str]:
    """A matter made of the sentence's words, and "no" if it is one clause with one negation, else "yes"."""
    plain = _FILLER.re.sub("", fold(sentence)).strip(" ,:，：")
    affirmed, negations = _NEGATION.re.subn("", plain)
    is_denial = negations == 1 and not _CLAUSE_BREAK.re.search(plain) and not _ASKED.re.search(plain)
    words = _WORD.re.findall(affirmed if is_denial else plain)
    stems = (
        "".join(terms(word)) or word if word.isascii() else word for word in words if word not in _EMPTY_WORDS
    )
    return f"note:{' '.join(stems)}", "no" if is_denial else "yes"


def task(sentence: str) -> str:
    """A to-do's matter: its terms, less those that say when it is due or whether it is done."""
    plain = _ABOUT_A_TASK_IN_CHINESE.re.sub(" ", fold(sentence))
    # Single characters, since Chinese turns "换护照" into "护照换好了".
    words = (
        term for term in terms(plain) if term not in _ABOUT_A_TASK and (term.isascii() or len(term) == 1)
    )
    return f"todo:{' '.join(dict.fromkeys(words))}"
