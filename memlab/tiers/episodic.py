"""L2 in RAM: one scope's turns, and their passages as columns that signals can read in bulk."""

from bisect import bisect_right
from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

import numpy as np

from memlab.language.terms import is_chinese
from memlab.records import Episode, Turn
from memlab.storage.keyword_index import KeywordIndex
from memlab.storage.store import Batch

NO_PASSAGE = -1
_GROWTH = 3

PASSAGE = np.dtype(
    [
        ("turn", np.int64),  # The number of its turn.
        ("start", np.int64),  # Its span of the turn's text.
        ("stop", np.int64),
        ("session", np.int64),  # Sessions and people are numbered as they first appear.
        ("who", np.int64),
        ("day", np.int64),  # The ordinal of the day on which it was said.
        ("first_day", np.int64),  # Those of the first date that it names, or 0.
        ("last_day", np.int64),
        ("first_code", np.int64),  # Its rows of `Episodic.codes`.
        ("code_count", np.int64),
        ("before", np.int64),  # The nearest passage of each neighbouring turn, or NO_PASSAGE.
        ("after", np.int64),
        ("at", np.float64),  # In Unix seconds.
        ("used_at", np.float64),  # When it was last said or recalled.
        ("uses", np.float64),
        ("asks", np.float64),  # The share of it that is questions.
        ("personal", np.float64),  # How much it speaks of its speaker.
        ("novelty", np.float64),  # The share of its terms that no earlier passage holds.
        ("is_user", np.float64),
        ("quoted", np.float64),  # Whether it opens a turn that a summary quotes.
        ("parts", np.float64),  # How many passages its turn has.
    ]
)


class Growing:
    """An array that takes rows at its end in amortised constant time."""

    def __init__(self, dtype: np.dtype | type) -> None:
        self._buffer: np.ndarray = np.empty(0, dtype)
        self.rows = self._buffer

    def extend(self, rows: np.ndarray) -> None:
        size, needed = len(self.rows), len(self.rows) + len(rows)
        if needed > len(self._buffer):
            # Room that is never written takes no RAM, while each copy of a large array is slow.
            self._buffer = np.empty((_GROWTH * needed, *rows.shape[1:]), self._buffer.dtype)
            if size:
                self._buffer[:size] = self.rows
        self._buffer[size:needed] = rows
        self.rows = self._buffer[:needed]


class Episodic:
    """Turns and passages are numbered in the order in which they were stored."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.numbers: dict[str, int] = {}
        self.sessions: dict[str, list[int]] = {}  # Each session's turns, in order of time.
        self.people: dict[str, int] = {}
        self.turns_by: Counter[str] = Counter()  # Named speakers only.
        self.chinese_turns = 0
        self.entities: list[tuple[str, ...]] = []
        self.mentions: defaultdict[str, list[int]] = defaultdict(list)
        self.episodes: list[Episode] = []
        self.episode_of: dict[str, Episode] = {}
        self.keywords = KeywordIndex()
        self.vector_sum: Any = 0.0
        self._session_numbers: dict[str, int] = {}
        self._first_passage = [0]
        self._passages, self._vectors, self._codes = Growing(PASSAGE), Growing(np.float32), Growing(np.uint8)

    @property
    def passages(self) -> np.ndarray:
        return self._passages.rows

    @property
    def vectors(self) -> np.ndarray:
        return self._vectors.rows

    @property
    def codes(self) -> np.ndarray:
        return self._codes.rows

    def turn(self, id: str) -> Turn:
        return self.turns[self.numbers[id]]

    def passages_of(self, turn: int) -> slice:
        return slice(self._first_passage[turn], self._first_passage[turn + 1])

    def text(self, passage: int) -> str:
        row = self.passages[passage]
        return self.turns[row["turn"]].text[row["start"] : row["stop"]]

    def add(self, batch: Batch) -> None:
        first_turn, stored = len(self.turns), batch.passages
        for turn, entities, count in zip(batch.turns, batch.entities, batch.passage_counts, strict=True):
            self._add_turn(turn, entities, count)
        vectors = np.frombuffer(b"".join(stored["vector"]), np.float16).reshape(len(stored["vector"]), -1)
        code_bytes = (vectors.shape[1] + 7) // 8
        self._passages.extend(self._passage_rows(batch, code_bytes))
        self._codes.extend(np.frombuffer(b"".join(stored["codes"]), np.uint8).reshape(-1, code_bytes))
        self._vectors.extend(vectors)
        self.vector_sum += self.vectors[-len(vectors) :].sum(axis=0, dtype=np.float64)
        self._link(range(first_turn, len(self.turns)))

    def _add_turn(self, turn: Turn, entities: list[str], passage_count: int) -> None:
        self.numbers[turn.id] = number = len(self.turns)
        self.turns.append(turn)
        self._first_passage.append(self._first_passage[-1] + passage_count)
        if turn.speaker:
            self.turns_by[turn.speaker] += 1
        self.chinese_turns += is_chinese(turn.text)
        self.entities.append(tuple(dict.fromkeys(map(str.casefold, entities))))
        for entity in self.entities[-1]:
            self.mentions[entity].append(number)

    def _passage_rows(self, batch: Batch, code_bytes: int) -> np.ndarray:
        turns, stored, sessions, people = batch.turns, batch.passages, self._session_numbers, self.people
        by_turn: dict[str, list[Any]] = {
            "turn": [self.numbers[turn.id] for turn in turns],
            "session": [sessions.setdefault(turn.session, len(sessions)) for turn in turns],
            "who": [people.setdefault(turn.who, len(people)) for turn in turns],
            "day": [turn.time.toordinal() for turn in turns],
            "at": [turn.time.timestamp() for turn in turns],
            "is_user": [turn.role == "user" for turn in turns],
            "parts": batch.passage_counts,
        }
        rows = np.zeros(len(stored["start"]), PASSAGE)
        counts = np.array(batch.passage_counts)
        for name, values in by_turn.items():
            rows[name] = np.array(values).repeat(counts)
        for name in ("start", "stop", "first_day", "last_day", "asks", "personal"):
            rows[name] = stored[name]
        rows["novelty"] = [self.keywords.add(terms.split()) for terms in stored["terms"]]
        rows["code_count"] = [len(codes) // code_bytes for codes in stored["codes"]]
        rows["first_code"] = len(self.codes) + rows["code_count"].cumsum() - rows["code_count"]
        rows["used_at"] = rows["at"]
        rows["before"] = rows["after"] = NO_PASSAGE
        return rows

    def _link(self, numbers: range) -> None:
        """Place turns in their sessions by time, and point each passage at the turns either side."""
        turns, following = self.turns, {}
        for number in numbers:
            session = self.sessions.setdefault(turns[number].session, [])
            place, time = len(session), turns[number].time
            if session and time < turns[session[-1]].time:
                place = bisect_right(session, time, key=lambda other: turns[other].time)
                following[number] = session[place]
            if place:
                following[session[place - 1]] = number
            session.insert(place, number)
        before, after, first = self.passages["before"], self.passages["after"], self._first_passage
        for earlier, later in following.items():
            after[first[earlier] : first[earlier + 1]] = first[later]
            before[first[later] : first[later + 1]] = first[earlier + 1] - 1

    def add_episode(self, episode: Episode) -> None:
        self.episodes.append(episode)
        self.episode_of.update(dict.fromkeys(episode.turn_ids, episode))
        for id in episode.source_ids:
            self.passages["quoted"][self.passages_of(self.numbers[id]).start] = 1

    def set_use(self, id: str, count: int, last: datetime) -> None:
        rows = self.passages[self.passages_of(self.numbers[id])]
        rows["uses"], rows["used_at"] = count, np.maximum(rows["at"], last.timestamp())
