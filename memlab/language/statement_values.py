"""Reduces the English words after a verb to a value that is equal whenever the meaning is.

Each cleaner takes the folded words and the clause as written, and returns no value to reject them.
"""

import re
from collections.abc import Callable

from memlab.language.date_words import MONTH
from memlab.language.figures import find_figures
from memlab.language.patterns import Lazy, fold
from memlab.language.statement_rules import TOOL_KINDS, amount, digits, figures
from memlab.language.terms import terms

_TAIL = Lazy(
    r" (?:because|since|when|while|until|after|before|as|at|in|on|for|with|from|to|over|about|than|that"
    r"|which|who|where|if|though|last|this|these|every|each|most|all|once|twice|yesterday|today|again|too"
    r"|instead|anymore|so far|any more|a lot|so much|very much|lately|daily|regularly|nowadays|altogether"
    r"|back|here|lol|btw|haha|please"
    r"|(?:a|an|\w+|a few|a couple of) (?:day|week|month|year|time)s?)\b|[(!?\0]|\.(?!\w)|[^\x00-\u2000]"
)
_NOT_A_THING = Lazy(
    r"(?:it|its|that|this|these|those|them|they|you|your|yours|him|her|his|their|me|us|i|we|he|she|how|what"
    r"|when|where|why|who|whether|if|here|there|both|all|one|some|something|anything|everything|nothing|any"
    r"|no|not|so|such|to|up|out|off|by|in|on|at|for|with|about|of|back|over|again|more|much|idea|ideas|sound"
    r"|way|thought|look|fact|point|suggestions?|questions?|problem|issue|feeling|time|day|chance|lot|bit"
    r"|same|other|first|second|last|latter|former|following|looking|making|every|hearing|seeing|be|being"
    r"|having|trying|getting|[\d:.]+(?:[ap]m)?|(?:mon|tues|wednes|thurs|fri|satur|sun)days?)\b"
)
_LEADING = Lazy(
    r"^(?:(?:a|an|the|my|our|new|\d+ ?(?:mg|mcg)?|two|three|four|five|(?:cups?|glass(?:es)?|lots?) of|of"
    r"|to(?= \w)|(?:drink|eat|play|learn|watch|practi[cs]|study|do|go)(?:e|ing)?(?: to)?(?= \w)|using|taking"
    r"|listening to) )*"
)
_NOT_A_PLACE = Lazy(
    r"(?:an?|my|our|the (?![a-z]+$)|fear|hope|denial|peace|town|bed|home|work|night|nights|another|step|plan"
    r"|version|python|java|rust|go|typescript|react|slack|teams|github|gitlab|docker|kubernetes|ubuntu|mac"
    r"|django|flask|rails|vue|svelte|angular|redis|kafka|terraform|jira|vercel|heroku|nginx|figma|poetry"
    r"|gmail|notion|marketing|sales|finance|tech|chapter|part|remote|zoom|level|chaos|tears"
    rf"|(?:{MONTH})$|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
# Teams move to software as people move to towns. It shows in its spelling, or in the words around it.
_PRODUCT_SPELLING = Lazy(r"[a-z]{3}[A-Z]|[A-Za-z]{2}(?:\d|\.[a-z])|^[A-Z][a-z][A-Z]{2}")
_OF_SOFTWARE = Lazy(
    r"\b(?:apis?|(?:back|front)-?end|builds?|ci|cluster|code(?:base)?|database|deploy\w*|framework|hosting"
    r"|pipelines?|queries|queue|repo|servers?|stack|tests)\b"
)
_NOT_A_NAME = Lazy(
    r"(?:engl|brit|scott|ir|span|pol|dan|swed|turk|jew)ish|(?:chin|japan|portugu)ese|french|dutch|greek"
    r"|(?:ital|ind|russ|canad|austral|brazil|niger)ian|(?:germ|americ|mexic|kore)an|\w+day"
)
_COUNTRY = Lazy(
    r"uk|us|usa|states|united \w+|america|england|scotland|wales|ireland|canada|australia|new zealand|france"
    r"|germany|spain|portugal|italy|netherlands|belgium|sweden|norway|denmark|finland|poland|switzerland"
    r"|austria|greece|india|china|japan|korea|brazil|mexico|nigeria|kenya|south africa|europe|california"
    r"|texas|florida|ontario"
)
_JOB = Lazy(
    r"(?!(?:terrible|bad|awful|amateur|aspiring|beginner|lazy|former|wannabe|home|good|hard|slow"
    r"|fast) )(?:[\w-]+ ){0,3}?(nurse|doctor|teacher|engineer|developer|programmer|designer|manager|lawyer"
    r"|solicitor|chef|accountant|analyst|architect|paramedic|professor|lecturer|researcher|consultant"
    r"|plumber|carpenter|pilot|barista|mechanic|librarian|surgeon|midwife|firefighter|officer|cashier|waiter"
    r"|waitress|director|recruiter|vet|attorney|editor|translator|farmer|assistant|worker|bartender"
    r"|receptionist|administrator|counsell?or|\w*(?:scientist|ologist|therapist|dentist|pharmacist"
    r"|journalist|economist|trician|technician|physician))$"
)
# Words that say how or when a thing is had or done, but not which thing.
_LIGHT = frozenset(
    terms(
        "go take use keep own get run set now new old anymore longer still usually every day week month year "
        "time times last yesterday today morning around per down up back instead"
    )
)
# Subjects that stand for something else, or for nothing that lasts.
_NO_TOPIC = Lazy(
    r"\b(?:it|its|that|this|these|those|there|here|which|what|who|where|when|how|why|he|she|they|you|your|his"
    r"|her|their|i|we|one|other|answer|question|result|total|problem|issue|thing|point|idea|first|second|last"
    r"|next|today|tomorrow|yesterday|tonight|not|never|almost|nearly|no|if|and|or|is|are|was"
    r"|be|did|does|should|could|would|will|can)\b|\0"
)
_BEFORE_FIGURE = Lazy("(?:(?:at|on|in|every|the|about|around|roughly|over|nearly|only|port|version) ){0,3}")
_SAME = {
    "postgresql": "postgres",
    "vs code": "vscode",
    "visual studio code": "vscode",
    "nyc": "new york",
    "new york city": "new york",
    "sf": "san francisco",
    "la": "los angeles",
    "color": "colour",
    "movie": "film",
    "boss": "manager",
    "supervisor": "manager",
    "developer": "engineer",
    "programmer": "engineer",
    "cigarettes": "smoking",
    "drinking": "alcohol",
    "booze": "alcohol",
    "time zone": "timezone",
}


def _phrase(words: str) -> str:
    tail = _TAIL.re.search(words)
    phrase = (words[: tail.start()] if tail else words).replace("  ", " ").strip(" \"'*")
    return phrase if phrase.count(" ") < 8 else ""


def _key(phrase: str) -> str:
    phrase = _SAME.get(phrase, phrase)
    return phrase if phrase in TOOL_KINDS else " ".join(terms(phrase)) or phrase


def _is_capitalised(phrase: str, clause: str) -> bool:
    first = phrase.removeprefix("the ").partition(" ")[0]
    at = fold(clause).rfind(first)
    return bool(first) and at >= 0 and not clause[at : at + len(first)].islower() and first[0].isalpha()


def things(words: str, clause: str) -> list[str]:
    """Reads "three coffees and green tea every day" as coffee and green tea."""
    keys = []
    for item in re.split(" and | or | & ", _phrase(_LEADING.re.sub("", words))):
        item = _LEADING.re.sub("", item)
        if not item or _NOT_A_THING.re.match(item):
            break
        keys.append(_key(item))
    return keys


def place(words: str, clause: str) -> list[str]:
    """A proper name, on the evidence of its capital unless the writer uses none."""
    phrase = _phrase(words).partition(" and ")[0]
    named = _is_capitalised(phrase, clause) or (clause.islower() and not phrase.startswith("the "))
    phrase = _SAME.get(phrase, phrase)
    if not phrase or not named or phrase in TOOL_KINDS or _NOT_A_PLACE.re.match(phrase):
        return []
    phrase = re.sub("^(?:the|north|south|east|west|central|downtown) (?!africa)", "", phrase)
    return [] if _NOT_A_THING.re.match(phrase) or phrase[0].isdigit() else [phrase]


def town(words: str, clause: str) -> list[str]:
    """Living in Leeds and living in England are both true, so only towns compete."""
    written = clause[max(0, fold(clause).rfind(words)) :].partition(" ")[0]
    if _PRODUCT_SPELLING.re.search(written) or _OF_SOFTWARE.re.search(fold(clause)):
        return []
    return [name for name in place(words, clause) if not _COUNTRY.re.fullmatch(name)]


def country(words: str, clause: str) -> list[str]:
    return [name for name in place(words, clause) if _COUNTRY.re.fullmatch(name)]


def name(words: str, clause: str) -> list[str]:
    phrase = _phrase(re.sub(r"^(?:dr|mrs?|ms|prof)\b\.? *", "", words)).partition(" and ")[0]
    return [phrase] if phrase.count(" ") < 4 and _is_capitalised(phrase, clause) and phrase != "i" else []


def person(words: str, clause: str) -> list[str]:
    """A capital alone makes no name of "my boss is German" or "my boss is AWFUL"."""
    names = name(words, clause)
    return [found for found in names if found.upper() not in clause and not _NOT_A_NAME.re.fullmatch(found)]


def first_name(words: str, clause: str) -> list[str]:
    uncapitalised = place(words, clause) if words.count(" ") < 3 else []
    return [full.partition(" ")[0] for full in name(words, clause) or uncapitalised]


def job(words: str, clause: str) -> list[str]:
    """The head noun, so that "a nurse" and "a paediatric nurse" agree."""
    match = _JOB.re.match(_phrase(words).partition(" and ")[0])
    return [_SAME.get(match[1], match[1])] if match else []


def role(words: str, clause: str) -> list[str]:
    return job(words, clause) or things(words, clause)[:1]


def label(words: str, clause: str) -> list[str]:
    return [_SAME.get(words, words)]


def title(words: str, clause: str) -> list[str]:
    """One value, even with "and" in it."""
    phrase = _phrase(words)
    return (
        [_key(phrase)]
        if phrase and not re.match(r"(?:not|when|that|this|it|on (?!the )|\w+ing$)\b", phrase)
        else []
    )


def gist(words: str, clause: str) -> list[str]:
    """All the content words, for a statement that only its own repetition should match."""
    return [key] if (key := " ".join(terms(words)[:12])) else []


def topic(words: str, clause: str) -> list[str]:
    """The content words of a subject or predicate, less its figures."""
    if _NO_TOPIC.re.search(words):
        return []
    found = list(find_figures(words))
    numbers = {term for figure in found for term in terms(figure.words) if term != figure.kind}
    key = " ".join(term for term in terms(words) if term not in _LIGHT and term not in numbers)
    return [key] if key and key.count(" ") < 6 else []


def measure(words: str, clause: str) -> list[str]:
    """The figures of words that start with one. "One of my favourites" is no count."""
    lead = _BEFORE_FIGURE.re.match(words)
    first = next(find_figures(words), None)
    is_first = lead and first and first.start <= lead.end() and not first.words.startswith("one")
    return figures(words, clause) if is_first else []


def value(words: str, clause: str) -> list[str]:
    """Figures, or a name with its preposition."""
    preposition = words[:3] if words.startswith(("in ", "at ", "on ")) else ""
    phrase = _phrase(re.sub("^(?:the|an?) ", "", words.removeprefix(preposition)))
    names = [phrase] if phrase in TOOL_KINDS else name(phrase, clause)
    return measure(words, clause) or [preposition + found for found in names]


CLEANERS: dict[str, Callable[[str, str], list[str]]] = {
    cleaner.__name__: cleaner
    for cleaners in (
        (things, place, town, name, first_name, job, role, label, title, gist, topic, measure, value),
        (person, country, digits, amount),
    )
    for cleaner in cleaners
} | {"head": lambda words, clause: [_key(words)]}
