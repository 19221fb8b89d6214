"""L2 in RAM: one scope's turns, and their passages as columns that signals can read in bulk."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np

from memlab.language.terms import is_chinese
from memlab.records import Episode, Turn
from memlab.storage.keyword_index import KeywordIndex
from memlab.storage.store import Entry

NO_PASSAGE = -1

PASSAGE = np.dtype(
    [(name, np.int64) for name in ("turn", "start", "stop", "session", "who", "day", "first_day", "last_day")]
    + [("first_code", np.int64), ("code_count", np.int64), ("before", np.int64), ("after", np.int64)]
    + [(name, np.float64) for name in ("at", "used_at", "uses", "asks", "personal", "length", "novelty")]
    + [("is_user", np.float64), ("quoted", np.float64), ("parts", np.float64)]
)


class Growing:
    """An array that takes rows at its end in amortised constant time."""

    def __init__(self) -> None:
        self._buffer: np.ndarray = np.empty(0)
        self.rows = self._buffer

    def extend(self, rows: np.ndarray) -> None:
        size, needed = len(self.rows), len(self.rows) + len(rows)
        if needed > len(self._buffer):
            self._buffer = np.empty((needed + needed // 2, *rows.shape[1:]), rows.dtype)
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
        self._passages, self._vectors, self._codes = Growing(), Growing(), Growing()

    @property
    def passages(self) -> np.ndarray:
        return self._passages.rows

    @property
    def vectors(self) -> np.ndarray:
        return self._vectors.rows

    @property
    def codes(self) -> np.ndarray:
        return self._codes.rows

    def passages_of(self, turn: int) -> slice:
        return slice(self._first_passage[turn], self._first_passage[turn + 1])

    def text(self, passage: int) -> str:
        row = self.passages[passage]
        return self.turns[row["turn"]].text[row["start"] : row["stop"]]

    def add(self, entries: Sequence[Entry]) -> None:
        parts = [passage for entry in entries for passage in entry.passages]
        vectors = np.frombuffer(b"".join(p.vector for p in parts), np.float16).reshape(len(parts), -1)
        width = (vectors.shape[1] + 7) // 8
        first_turn, first_code, rows = len(self.turns), len(self.codes), []
        for number, entry in enumerate(entries, first_turn):
            turn = entry.turn
            session = self._session_numbers.setdefault(turn.session, len(self._session_numbers))
            who = self.people.setdefault(turn.who, len(self.people))
            at, day = turn.time.timestamp(), turn.time.toordinal()
            for p in entry.passages:
                terms, code_count = p.terms.split(), len(p.codes) // width
                rows.append(
                    (
                        *(number, p.start, p.stop, session, who, day, p.first_day, p.last_day),
                        *(first_code, code_count, NO_PASSAGE, NO_PASSAGE),
                        *(at, at, 0, p.asks, p.personal, len(terms), self.keywords.add(terms)),
                        *(turn.role == "user", 0, len(entry.passages)),
                    )
                )
                first_code += code_count
            self.turns.append(turn)
            self.numbers[turn.id] = number
            self._first_passage.append(self._first_passage[-1] + len(entry.passages))
            if turn.speaker:
                self.turns_by[turn.speaker] += 1
            self.entities.append(tuple(dict.fromkeys(entity.casefold() for entity in entry.entities)))
            self.chinese_turns += is_chinese(turn.text)
            for entity in self.entities[-1]:
                self.mentions[entity].append(number)
        self._passages.extend(np.array(rows, PASSAGE))
        self._vectors.extend(vectors.astype(np.float32))
        self._codes.extend(np.frombuffer(b"".join(p.codes for p in parts), np.uint8).reshape(-1, width))
        self.vector_sum += self.vectors[-len(parts) :].sum(axis=0, dtype=np.float64)
        self._link(range(first_turn, len(self.turns)))

    def _link(self, numbers: range) -> None:
        """Place turns in their sessions by time, and point each passage at the turns either side."""
        before, after = self.passages["before"], self.passages["after"]
        for number in numbers:
            session = self.sessions.setdefault(self.turns[number].session, [])
            place, time = len(session), self.turns[number].time
            if session and time < self.turns[session[-1]].time:
                place = bisect_right(session, time, key=lambda other: self.turns[other].time)
            session.insert(place, number)
            around = [self.passages_of(turn) for turn in session[max(0, place - 1) : place + 2]]
            for earlier, later in pairwise(around):
                after[earlier], before[later] = later.start, earlier.stop - 1

    def add_episode(self, episode: Episode) -> None:
        self.episodes.append(episode)
        self.episode_of.update(dict.fromkeys(episode.turn_ids, episode))
        for id in episode.source_ids:
            self.passages["quoted"][self.passages_of(self.numbers[id]).start] = 1

    def set_use(self, id: str, count: int, last: datetime) -> None:
        rows = self.passages[self.passages_of(self.numbers[id])]
        rows["uses"], rows["used_at"] = count, np.maximum(rows["at"], last.timestamp())
