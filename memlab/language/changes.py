"""Tells whether a statement replaces an earlier one that is on another matter.

A matter is written "family:thing". Statements on one matter compete by themselves. Between matters it
takes more evidence, of two sorts:

- An ending names what is over: "I sold the Civic" after "I drive a Honda Civic".
- A revision has a word of change, the earlier one's topic and another value of the same kind:
  "Standup has moved to 10:15" after "Standup is at 9:30".
"""

from memlab.language.figures import differ, find_figures
from memlab.language.patterns import Lazy, fold
from memlab.language.terms import terms
from memlab.language.voice import RELATIVES
from memlab.records import Statement

CHANGED = (
    "changed|moved|switched|pushed|bumped|upped|raised|lowered|increased|decreased|reduced|cut|extended"
    "|rescheduled|postponed|renamed|migrated|upgraded|downgraded|updated|brought|scaled"
)
CHINESE_CHANGED = (
    "(?:[改换变调涨降加减升挪]|调整|推迟|提前|延[期长]|增加|减少|迁移|切换|升级|修改)[成为到至]了?"
)
_CHANGE = Lazy(
    rf"\b(?:{CHANGED}|now|nowadays|these days|no longer|any ?more|instead|(?:my|our) new|(?:up|down) to|grown"
    r"|dropped|stopped|quit|g[ia]ven? up|ditched|let's (?:change|move|bump))\b"
    rf"|{CHINESE_CHANGED}|现在|如今|以后|不再|不.{{1,12}}了|换了|改用|戒|放弃"
)
_DOING = {"habit", "routine", "tool", "commute", "work", "dose", "decision", "always"}
_OWNING = {"has", "car", "detail"}
# The families of matter that an ending reaches, beside its own. None reaches a taste or an allergy.
_REACH = {
    "habit": _DOING,
    "has": _OWNING,
    "died": {"has", "partner"},
    "ended": _DOING | _OWNING | {"employer", "job", "school", "student", "health", "home"},
}
# The families whose value is a figure or a name, and those that no figure can revise.
_REVISING = ("detail", "routine")
_UNREVISED = ("note", "like", "prefer", "fear", "degree", "born", "origin")


def topic(statement: Statement) -> set[str]:
    """The terms of what it speaks of: "port" for "detail:8080:port", and "York" for a residence there."""
    family, _, thing = statement.matter.partition(":")
    if family in _REVISING:
        return set(terms(thing.removeprefix(statement.value)))
    return set(terms(thing if thing and family != "tool" else statement.value))


def about(statement: Statement) -> set[str]:
    """The terms by which a later statement can refer to this one. A figure alone refers to nothing."""
    family, _, thing = statement.matter.partition(":")
    found = topic(statement) if thing else topic(statement).union(terms(family))
    if statement.value not in ("yes", "no") and _is_name(statement.value):
        found.update(terms(statement.value))
    return found


def replaces(new: Statement, old: Statement) -> bool:
    """Whether `new` ends or revises `old`, given that they are about some term in common."""
    if old.value == "no":
        return new.value != "no" and _reaches(old, new) and topic(old) == topic(new)
    if new.value == "no":
        # "I don't drink milk" says nothing of oat milk, nor does it tell of a change.
        is_plain_denial = _family(new) == "habit" and not _tells_of_change(new)
        return _reaches(new, old) and (topic(new) == topic(old) if is_plain_denial else _names(new, old))
    is_revision = _family(new) in _REVISING and _family(old) not in _UNREVISED and _tells_of_change(new)
    return is_revision and _names(new, old) and _has_another_value(new, old)


def _family(statement: Statement) -> str:
    return statement.matter.partition(":")[0]


def _reaches(ending: Statement, other: Statement) -> bool:
    return _family(other) == _family(ending) or _family(other) in _REACH.get(_family(ending), ())


def _tells_of_change(statement: Statement) -> bool:
    return statement.kind == "correction" or bool(_CHANGE.re.search(fold(statement.text)))


def _names(new: Statement, old: Statement) -> bool:
    """All of the new topic is in the old one's words, and "my lesson" is not "my son's lesson"."""
    owners = {match[0] for match in RELATIVES.re.finditer(fold(old.text))}
    is_same_owner = all(owner in fold(new.text) for owner in owners)
    return is_same_owner and topic(new) <= about(old).union(terms(old.text))


def _is_name(value: str) -> bool:
    """As "iPhone 12" is, since it does not start with its figure."""
    return all(figure.start > 0 for figure in find_figures(value))


def _has_another_value(new: Statement, old: Statement) -> bool:
    if _family(old) not in _REVISING:
        return not _is_name(new.value) and differ(fold(old.text), new.value)
    if _is_name(new.value) and _is_name(old.value):
        # Where a thing is says nothing of what it is.
        if new.value.startswith(("in ", "at ", "on ")) and new.value[:3] != old.value[:3]:
            return False
        # "An iPhone" and "an iPhone 12" may be one phone.
        before, after = set(terms(old.value)), set(terms(new.value))
        return not (before <= after or after <= before)
    return not _is_name(new.value) and differ(old.value, new.value)
