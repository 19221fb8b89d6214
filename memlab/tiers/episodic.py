"""L2 in RAM: one scope's turns, and their passages as columns that signals can read in bulk."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import numpy as np

from memlab.indexes.keywords import KeywordIndex
from memlab.language.cues import has_amount, indexed_terms, tells_of_change
from memlab.language.terms import count_chinese
from memlab.records import Episode, Turn
from memlab.storage.rows import Batch

NO_PASSAGE = -1
_GROWTH = 3
_FEWEST_WORDS = 3

PASSAGE = np.dtype(
    [
        ("turn", np.int64),  # The number of its turn.
        ("words", np.int64),  # Its turn's number in `Episodic.wordings`.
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
        ("new_topic", np.float64),  # 1 less its cosine with the turn before.
        ("has_amount", np.float64),
        ("tells_of_change", np.float64),
        ("is_user", np.float64),
        ("lasting", np.float64),  # The confidence of the surest lasting statement in it.
        ("confirmed", np.float64),  # Whether the user confirmed one.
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
        self.wordings: list[int] = []  # For each turn, a number that only its repeats share.
        self.repeats: dict[int, list[int]] = {}  # The turns with each wording.
        self.erased_count = 0
        self.has_gaps = False  # Whether any passage is not `present`.
        self.entities: list[tuple[str, ...]] = []
        self.mentions: defaultdict[str, list[int]] = defaultdict(list)
        self.episodes: dict[str, Episode] = {}  # By the id of the first turn.
        self.episode_of: dict[str, Episode] = {}
        self.keywords = KeywordIndex()
        self.vector_sum: Any = 0.0
        self.session_numbers: dict[str, int] = {}
        self._first_passage = [0]
        self._seqs: list[int] = []
        self._present = Growing(np.bool_)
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

    @property
    def present(self) -> np.ndarray:
        """For each passage, whether it may be found: an erased turn's may not, nor one with no text."""
        return self._present.rows

    @property
    def is_mostly_erased(self) -> bool:
        return self.erased_count > len(self.numbers)

    def turn(self, id: str) -> Turn:
        return self.turns[self.numbers[id]]

    def passages_of(self, turn: int) -> slice:
        return slice(self._first_passage[turn], self._first_passage[turn + 1])

    def passage_with(self, turn: int, quote: str) -> int:
        """The passage of a turn in which a quote from it begins."""
        passages = self.passages_of(turn)
        if passages.stop - passages.start == 1:
            return passages.start
        begun = bisect_right(self.passages["start"][passages], self.turns[turn].text.find(quote))
        return passages.start + max(0, begun - 1)

    def numbers_of(self, seqs: list[int]) -> list[int]:
        """Of turns known by their `seq` in the database, those that are here."""
        places = ((bisect_left(self._seqs, seq), seq) for seq in seqs)
        return [place for place, seq in places if self._seqs[place : place + 1] == [seq]]

    def text(self, passage: int) -> str:
        row = self.passages[passage]
        return self.turns[row["turn"]].text[row["start"] : row["stop"]]

    def add(self, batch: Batch) -> None:
        first_turn, stored = len(self.turns), batch.passages
        for turn, entities, count in zip(batch.turns, batch.entities, batch.passage_counts, strict=True):
            self._add_turn(turn, entities, count)
        vectors = np.frombuffer(b"".join(stored["vector"]), np.float16).reshape(len(stored["vector"]), -1)
        code_bytes = (vectors.shape[1] + 7) // 8
        rows = self._passage_rows(batch, code_bytes)
        self._passages.extend(rows)
        self._present.extend(rows["stop"] > rows["start"])
        self.has_gaps |= not self.present[-len(rows) :].all()
        self._seqs += batch.seqs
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
        self.wordings.append(_wording(turn))
        self.repeats.setdefault(self.wordings[-1], []).append(number)
        self.entities.append(tuple(dict.fromkeys(map(str.casefold, entities))))
        for entity in self.entities[-1]:
            self.mentions[entity].append(number)

    def _passage_rows(self, batch: Batch, code_bytes: int) -> np.ndarray:
        turns, stored, sessions, people = batch.turns, batch.passages, self.session_numbers, self.people
        by_turn: dict[str, list[Any]] = {
            "turn": [self.numbers[turn.id] for turn in turns],
            "words": self.wordings[-len(turns) :],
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
        terms = [indexed.split() for indexed in stored["terms"]]
        for own in terms:
            self.keywords.add(own)
        rows["tells_of_change"] = list(map(tells_of_change, terms))
        rows["has_amount"], rows["new_topic"] = list(map(has_amount, terms)), 1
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
        self._join(following.items())

    def _join(self, pairs: Iterable[tuple[int, int]]) -> None:
        before, after, first = self.passages["before"], self.passages["after"], self._first_passage
        following: list[int] = []
        for earlier, later in pairs:
            following += range(first[later], first[later + 1])
            after[first[earlier] : first[earlier + 1]] = first[later]
            before[first[later] : first[later + 1]] = first[earlier + 1] - 1
        self._measure_topic_shift(following)

    def _measure_topic_shift(self, passages: list[int]) -> None:
        before = self.passages["before"][passages]
        cosine = np.einsum("ij,ij->i", self.vectors[passages], self.vectors[before])
        self.passages["new_topic"][passages] = 1 - cosine * (before != NO_PASSAGE)

    def erase(self, number: int) -> None:
        """Blank a turn where it stands, so that no other is renumbered and no index rebuilt."""
        turn, passages = self.turns[number], self.passages_of(number)
        for passage in range(passages.start, passages.stop):
            self.keywords.remove(passage, indexed_terms(self.text(passage)))
        self.vector_sum -= self.vectors[passages].sum(axis=0, dtype=np.float64)
        self.vectors[passages] = self.present[passages] = False
        self._unlink(number)
        for table, keys in (
            (self.sessions, [turn.session]),
            (self.repeats, [self.wordings[number]]),
            (self.mentions, self.entities[number]),
        ):
            _remove(table, keys, number)
        if turn.speaker:
            self.turns_by -= Counter([turn.speaker])
        if episode := self.episode_of.get(turn.id):
            del self.episodes[episode.turn_ids[0]]
            for id in episode.turn_ids:
                del self.episode_of[id]
        del self.numbers[turn.id]
        self.turns[number], self.entities[number] = Turn("", "", at=turn.at), ()
        self.erased_count, self.has_gaps = self.erased_count + 1, True

    def _unlink(self, number: int) -> None:
        rows, own = self.passages, self.passages[self._first_passage[number]]
        for side, other_side in (("before", "after"), ("after", "before")):
            if own[side] != NO_PASSAGE:
                rows[other_side][self.passages_of(rows["turn"][own[side]])] = own[other_side]
        if own["after"] != NO_PASSAGE:
            following = self.passages_of(rows["turn"][own["after"]])
            self._measure_topic_shift([*range(following.start, following.stop)])

    def add_episode(self, episode: Episode) -> None:
        self.episodes[episode.turn_ids[0]] = episode
        self.episode_of.update(dict.fromkeys(episode.turn_ids, episode))

    def set_use(self, id: str, count: int, last: datetime) -> None:
        rows = self.passages[self.passages_of(self.numbers[id])]
        rows["uses"], rows["used_at"] = count, np.maximum(rows["at"], last.timestamp())


def _wording(turn: Turn) -> int:
    """A "yes" or "sounds good" answers what came before it, and so repeats nothing."""
    words = turn.text.casefold().rstrip(" \n.!。！").split()
    stands_alone = len(words) >= _FEWEST_WORDS or count_chinese(turn.text) > _FEWEST_WORDS
    return hash((turn.who, *words) if stands_alone else turn.id)


def _remove(table: Any, keys: Iterable[Any], number: int) -> None:
    for key in keys:
        table[key].remove(number)
        if not table[key]:
            del table[key]
