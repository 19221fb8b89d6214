"""Reads the words that limit a claim: "for now", "years ago", "also", "for my blog"."""

from memlab.language.patterns import Lazy
from memlab.language.statement_rules import TOOL_KINDS, Rule, figures
from memlab.language.statement_values import gist
from memlab.records import Statement

_FOR_NOW = Lazy(
    r"\b(?:today|tonight|this (?:week|weekend|morning|time)|for (?:now|the (?:week|weekend|summer|day)))\b"
    r"|今天|今晚|这几天|这两天|这周|这次"
)
_NOT_YET = Lazy(
    r"\b(?:temporar\w+|on (?:holiday|vacation)|tomorrow|next (?:week|month|year|summer)|soon|for a (?:week"
    r"|month|few \w+)$)\b|(?:stopped|quit|gave up) .{1,40} for a (?:while|bit)"
    r"|暂时|临时|出差|度假|明天|明年|下个?月|下周"
)
_LONG_AGO = Lazy("以前|曾经|小时候|当年|那时|之前|原来")
_DATED_LONG_AGO = Lazy(
    r"\b(?:years ago|when i was|as a (?:kid|child|teen\w*)|back then|in (?:19|20[01])\d+)\b|年前"
)
_PRESENT = Lazy(r"\bnow\b|现在|如今|目前|后来")
_AS_WELL = Lazy(
    r"\b(?:also|too|as well|on the side|part-time|second job|sometimes|at weekends)\b|也|兼职|有时"
)
_FOR_ONE_USE = Lazy(
    r" (?:for|at) (?!now|good|every|all|the moment|\w+ reasons|(?:\w+ ){0,2}(?:years|months))(.+)"
)
_ONLY_WHEN = Lazy(r" (?:after|before|when|during|in|on|at|with|that|from) (?!all|general|the moment)(.+)")
_IN_ONE_TASK = Lazy(r"\bus(?:e|ing) \w+ (?=in \D|to |here\b)(.+)")
_IN_ONE_PLACE = Lazy(r"\d\w*(?: \w+){0,3}? (?:in|for|on) (?!\w+days?\b|now)([a-z ]+)[.!]?$")
_ONE_AT_A_TIME = ("job", "employer", "car", "residence")


def qualified(rule: Rule, claims: list[tuple[str, str]], sentence: str, start: int) -> list[Statement]:
    """Applies what the last clause of `sentence`, from `start`, says about when and where the claims hold."""
    clause = sentence[start:]
    passing = _NOT_YET.re.search(clause) or (not rule.event and _FOR_NOW.re.search(clause))
    if passing and rule.kind != "decision":
        return []
    long_ago = _LONG_AGO.re.search(sentence) or (rule.event and _DATED_LONG_AGO.re.search(sentence))
    past = rule.past or bool(long_ago and not _PRESENT.re.search(sentence, min(long_ago.end(), start)))
    return [
        Statement(clause, rule.kind, *_narrowed(matter, value, clause, rule.event), rule.confidence, past)
        for matter, value in claims
    ]


def _narrowed(matter: str, value: str, clause: str, event: bool) -> tuple[str, str]:
    """The matter that a claim really competes on, given "also", "for my blog" or "after six"."""
    family, _, thing = matter.partition(":")
    is_habit = (family, value) == ("habit", "yes")
    if _AS_WELL.re.search(clause):
        if family == "detail":
            return f"also:{thing}", value
        return (f"{matter}:{value}", "yes") if matter in _ONE_AT_A_TIME else (matter, value)
    if is_habit and thing in TOOL_KINDS:
        matter, value = f"tool:{TOOL_KINDS[thing]}", thing
    elif is_habit and not event and (when := figures(clause, clause)):
        return f"routine:{when[0]}:{thing}", when[0]
    return " ".join([matter, *gist(_limit(matter, value, clause, event), clause)]), value


def _limit(matter: str, value: str, clause: str, event: bool) -> str:
    """The words that confine a claim to one use, place or time."""
    family = matter.partition(":")[0]
    patterns = []
    if family == "tool" or family.endswith("budget") or (family, value) == ("habit", "no"):
        patterns.append(_FOR_ONE_USE)
    if family in ("habit", "like", "prefer") and value == "no" and not event:
        patterns.append(_ONLY_WHEN)
    if family == "tool":
        patterns.append(_IN_ONE_TASK)
    if family == "detail":
        patterns.append(_IN_ONE_PLACE)
    return next((found[1] for pattern in patterns if (found := pattern.re.search(clause))), "")
