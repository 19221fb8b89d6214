"""The tiers as dataframes. Times are in UTC; `utc_offset` gives each turn's own zone."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from memlab.config import Config
from memlab.errors import InputError
from memlab.records import Episode, Fact, Turn
from memlab.tiers.entities import entity
from memlab.tiers.lifecycle import facts_at
from memlab.tiers.scope import OpenScopes, Scope
from memlab.tiers.working import working_turns

Rows = Iterator[tuple[Any, ...]]

_TURN_COLUMNS = ["id", "session", "role", "speaker", "text", "at", "utc_offset"]
_TYPES = {
    **dict.fromkeys(
        ("at", "valid_from", "valid_until", "started", "ended", "first_seen", "last_seen"),
        "datetime64[us, UTC]",
    ),
    **dict.fromkeys(("mentions", "sessions"), "int64"),
    **dict.fromkeys(("confirmed", "promoted", "in_profile"), "bool"),
    "confidence": "float64",
    "utc_offset": "timedelta64[us]",
}


def _turn_row(turn: Turn) -> tuple[Any, ...]:
    return turn.id, turn.session, turn.role, turn.speaker, turn.text, turn.at, turn.time.utcoffset()


def _cells(record: Episode | Fact) -> tuple[Any, ...]:
    """Its fields, with lists of their own, so that editing a frame cannot change the memory."""
    values = (getattr(record, field.name) for field in fields(record))
    return tuple(list(value) if isinstance(value, list | tuple) else value for value in values)


def _turns(scope: Scope, now: datetime, config: Config) -> Rows:
    return (_turn_row(scope.episodic.turns[number]) for number in scope.episodic.numbers.values())


def _working(scope: Scope, now: datetime, config: Config) -> Rows:
    episodic = scope.episodic
    sessions = sorted(episodic.sessions, key=lambda name: min(episodic.sessions[name]))
    numbers = (number for name in sessions for number in working_turns(scope, name, config))
    return (_turn_row(episodic.turns[number]) for number in numbers)


def _episodes(scope: Scope, now: datetime, config: Config) -> Rows:
    for first in sorted(scope.episodic.episodes, key=scope.episodic.numbers.__getitem__):
        episode = scope.episodic.episodes[first]
        times = [scope.episodic.turn(id).time for id in episode.turn_ids]
        yield *_cells(episode), min(times), max(times)


def _facts(scope: Scope, now: datetime, config: Config) -> Rows:
    return map(_cells, facts_at(scope, now, config))


def _entities(scope: Scope, now: datetime, config: Config) -> Rows:
    episodic = scope.episodic
    for name in sorted(episodic.mentions, key=lambda name: (episodic.mentions[name][0], name)):
        found = entity(episodic, name, config)
        ids = list(found.source_ids)
        first, last = episodic.turn(ids[0]).time, episodic.turn(ids[-1]).time
        yield name, len(ids), found.sessions, found.promoted, found.confidence, first, last, ids


_FRAMES: dict[str, tuple[Callable[[Scope, datetime, Config], Rows], list[str]]] = {
    "turns": (_turns, _TURN_COLUMNS),
    "working": (_working, _TURN_COLUMNS),
    "episodes": (_episodes, [*(field.name for field in fields(Episode)), "started", "ended"]),
    "facts": (_facts, [field.name for field in fields(Fact)]),
    "entities": (
        _entities,
        ["name", "mentions", "sessions", "promoted", "confidence", "first_seen", "last_seen", "source_ids"],
    ),
}


def frame(
    name: str, scopes: OpenScopes, labels: Iterable[str], embeddings: bool, now: datetime, config: Config
) -> pd.DataFrame:
    if name not in _FRAMES:
        raise InputError(f"unknown frame {name!r}; there are {', '.join(_FRAMES)}")
    rows_of, columns = _FRAMES[name]
    rows, vectors = [], []
    for label in labels:
        with scopes.open(label, config) as scope:
            for row in rows_of(scope, now, config):
                rows.append((row[0], label, *row[1:]))
                if embeddings:
                    vectors.append(_embedding(scope, dict(zip(columns, row, strict=True))))
    table = pd.DataFrame(rows, columns=[columns[0], "scope", *columns[1:]], dtype=object)
    table = table.astype({column: _TYPES[column] for column in table if column in _TYPES}).infer_objects()
    return table.assign(embedding=pd.Series(vectors, dtype=object)) if embeddings else table


def _embedding(scope: Scope, row: dict[str, Any]) -> np.ndarray:
    """The unit mean of the passages of the turns behind a row."""
    ids = row.get("turn_ids") or row.get("source_ids") or [row["id"]]
    episodic = scope.episodic
    total = np.sum(
        [episodic.vectors[episodic.passages_of(episodic.numbers[id])].sum(axis=0) for id in ids], axis=0
    )
    return total / np.linalg.norm(total)
