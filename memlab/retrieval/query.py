"""A message, read for who and when it is about and for what to search."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, reduce

import numpy as np

from memlab.config import Config
from memlab.language.cues import question_share
from memlab.language.dates import DateMention, find_dates
from memlab.language.secrets import PLACEHOLDER, mask_secrets
from memlab.language.terms import HAN, STOP_WORDS
from memlab.tiers.episodic import Episodic


@dataclass(frozen=True, slots=True)
class Query:
    """`topic` is what is searched for: the message less its dates, worded more like a turn."""

    text: str
    topic: str
    now: datetime
    session: str | None
    people: list[str]
    dates: list[DateMention]
    asking: int | None  # The number of the message's own turn, if it was stored before it was asked.

    def days_off(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Days between each span of ordinals and the nearest date that the message names."""
        named = {(date.first.toordinal(), date.last.toordinal()) for date in self.dates}
        gaps = (np.maximum(first - end, start - last) for start, end in named)
        return np.maximum(reduce(np.minimum, gaps), 0)


def parse_query(
    text: str, now: datetime, session: str | None, episodic: Episodic, config: Config, recalling: bool
) -> Query:
    topic, folded, named, dates = text, text.casefold(), [], find_dates(text, now)
    for date in reversed(dates):
        topic = topic[: date.start] + topic[date.end :]
    for speaker, turns in episodic.turns_by.items():
        if speaker.casefold() in folded and (mention := _name_pattern(speaker, text.islower()).search(text)):
            named.append((mention.start(), speaker))
            if turns >= config.main_speaker_share * len(episodic.numbers):
                topic = _name_pattern(speaker, text.islower()).sub(_first_person, topic)
    asking = _own_turn(text, session, episodic) if recalling or session is not None else None
    return Query(text, topic, now, session, [speaker for _, speaker in sorted(named)], dates, asking)


def _own_turn(text: str, session: str | None, episodic: Episodic) -> int | None:
    """The last turn of the live session if it is the message. With no session, only a question can be."""
    if session is not None:
        last = episodic.sessions.get(session, [])[-1:]
    else:
        last = [len(episodic.turns) - 1] if episodic.turns else []
    if not last:
        return None
    stored = episodic.turns[last[0]].text
    is_same = stored == text or (PLACEHOLDER in stored and stored == mask_secrets(text))
    return last[0] if is_same and text and (session is not None or question_share(text)) else None


@lru_cache(maxsize=1024)
def _name_pattern(name: str, is_all_lower: bool) -> re.Pattern[str]:
    """Many names are words too, so a name needs its capital from someone who types capitals."""
    letter, is_common = f"[^\\W{HAN}]", name.casefold() in STOP_WORDS
    spellings = dict.fromkeys(
        [name, name.title(), name.upper(), *[name.lower()] * (is_all_lower and not is_common)]
    )
    opening = "(?<=.)" * is_common  # "Will Ann come?" does not ask about Will.
    return re.compile(f"{opening}(?<!{letter})({'|'.join(map(re.escape, spellings))})(['’]s?)?(?!{letter})")


def _first_person(name: re.Match[str]) -> str:
    return "我" if re.match(f"[{HAN}]", name[1]) else "my" if name[2] else "I"
