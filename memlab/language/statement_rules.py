"""The shape of the rules that turn a clause into statements, in any language."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from memlab.language.figures import find_figures
from memlab.language.patterns import Lazy
from memlab.records import FactKind

# People have one of each at a time, so naming another is a change. Other tools can be used side by side.
_TOOLS = {
    "editor": "vim,neovim,emacs,vscode,sublime,sublime text,pycharm,intellij,zed,helix",
    "browser": "firefox,chrome,safari,edge,brave,opera,vivaldi",
    "database": "mysql,postgres,mongodb,sqlite,mariadb,oracle,dynamodb,sql server",
    "cloud": "aws,gcp,azure,google cloud,阿里云,腾讯云",
    "os": "windows,macos,linux",
    "shell": "bash,zsh",
}
TOOL_KINDS = {tool: kind for kind, tools in _TOOLS.items() for tool in tools.split(",")}

# A value is a figure or a name. It is part of the matter, so it competes only given a word of change.
DETAIL = "detail:{value}:{topic}={value}"
MEASURE = "detail:{measure}:{topic}={measure}"


class Rule:
    """A clause whose predicate starts with one of `heads` and goes on as `rest` says `claims`.

    `claims` is "matter=value", or several joined by ";". Its {fields} are the pattern's groups, each passed
    through the language's cleaner of that name (less any "2"); if one returns nothing, the rule fails.
    A value of "no" also ends what the matter names (see `changes`). A rule with no `heads` reads any clause
    that the others leave, and so names its own subject.
    """

    def __init__(
        self,
        heads: str,
        rest: str,
        claims: str,
        kind: FactKind = "fact",
        confidence: float = 0.85,
        *,
        past: bool = False,
        event: bool = False,
        alone: bool = False,
    ) -> None:
        self.heads = heads.split("|")
        self.pattern = Lazy(f"(?P<head>{heads}){rest}")
        self.claims = [claim.split("=") for claim in claims.split(";")]
        self.kind = kind
        self.confidence = confidence
        self.past = past
        self.event = event  # A change, for which "today" gives the date rather than how long it lasts.
        # Whether it needs no subject: "moved to York" is a report, but "use Postgres" is an order.
        self.alone = alone or event or not heads


@dataclass(frozen=True, slots=True)
class Dialect:
    """One language's rules. Every pattern reads folded text."""

    clause_break: Lazy
    # Skips fillers and the subject. Group "self" is "I" or "we"; "own" is a start that needs no subject.
    opening: Lazy
    tidy: Callable[[str], str]
    head: Callable[[str], str]  # The start of a predicate, by which `rules` is indexed.
    rules: dict[str, list[Rule]]
    cleaners: dict[str, Callable[[str, str], list[str]]]  # (group, clause as written) -> values


def digits(words: str, clause: str) -> list[str]:
    return [re.sub(r"\D", "", words)]


def amount(words: str, clause: str) -> list[str]:
    """The first figure without its unit, so that "189" and "189 cm" agree. A time is no amount."""
    first = next(find_figures(words), None)
    return [first.value] if first and first.kind not in ("day", "clock", "duration") else []


def figures(words: str, clause: str) -> list[str]:
    found = ", ".join(figure.words for figure in find_figures(words))
    return [found] if found else []


def by_head(rules: Iterable[Rule], head: Callable[[str], str]) -> dict[str, list[Rule]]:
    """An index, so that a clause meets (and compiles) only the few rules that could match it."""
    index: dict[str, list[Rule]] = {}
    for rule in rules:
        for key in {head(words) for words in rule.heads}:
            index.setdefault(key, []).append(rule)
    return index
