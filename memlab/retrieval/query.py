"""A question, read for who and when it is about and for what to search."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, reduce

import numpy as np

from memlab.config import Config
from memlab.language import cues
from memlab.language.dates import DateMention, find_dates
from memlab.language.entities import find_entities
from memlab.language.terms import HAN
from memlab.tiers.episodic import Episodic

# They make a sentence a question, and say nothing of its topic.
_UNEMBEDDED = frozenset(
    "what which do does did is are was were has have had am be been would will could can a an the".split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class Query:
    """`topic` is what is searched for: the question less its dates, worded more like a turn."""

    text: str
    topic: str
    now: datetime
    people: list[str]
    dates: list[DateMention]
    entities: list[str]
    asks_assistant: bool
    asks_user: bool

    def days_off(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Days between each span of ordinals and the nearest date that the question names."""
        named = {(date.first.toordinal(), date.last.toordinal()) for date in self.dates}
        gaps = (np.maximum(first - end, start - last) for start, end in named)
        return np.maximum(reduce(np.minimum, gaps), 0)


def parse_query(text: str, now: datetime, episodic: Episodic, config: Config) -> Query:
    topic, folded, named, dates = text, text.casefold(), [], find_dates(text, now)
    for date in reversed(dates):
        topic = topic[: date.start] + topic[date.end :]
    for speaker, turns in episodic.turns_by.items():
        if speaker.casefold() in folded and (mention := _name_pattern(speaker).search(text)):
            named.append((mention.start(), speaker))
            if turns >= config.main_speaker_share * len(episodic.turns):
                topic = _name_pattern(speaker).sub(_first_person, topic)
    entities = list(dict.fromkeys(entity.casefold() for entity in find_entities(topic)))
    topic = topic if config.whole_question else _abridged(topic)
    people, asks_assistant = [speaker for _, speaker in sorted(named)], cues.asks_assistant(text)
    asks_user = cues.asks_self(text) and not asks_assistant
    return Query(text, topic, now, people, dates, entities, asks_assistant, asks_user)


def _abridged(question: str) -> str:
    """Embedding takes time by the token. A capital spares "Will" and "IT", unless it opens the question."""
    words = question.replace("?", " ").replace("？", " ").split()
    if words and words[0].istitle() and words[0].lower() in _UNEMBEDDED:
        del words[0]
    return " ".join(word for word in words if word not in _UNEMBEDDED) or question


@lru_cache(maxsize=1024)
def _name_pattern(name: str) -> re.Pattern[str]:
    letter = f"[^\\W{HAN}]"
    return re.compile(f"(?<!{letter})({re.escape(name)})(['’]s?)?(?!{letter})", re.IGNORECASE)


def _first_person(name: re.Match[str]) -> str:
    return "我" if re.match(f"[{HAN}]", name[1]) else "my" if name[2] else "I"
