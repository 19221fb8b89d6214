"""A memory as JSON-ready records, and back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from datetime import datetime
from itertools import groupby, islice
from typing import Any

from memlab.errors import InputError
from memlab.records import Claim, Episode, Statement, Turn
from memlab.storage.store import Store
from memlab.tiers.intake import clean_name, clean_time, clean_turns
from memlab.tiers.writing import Writer

Record = dict[str, Any]

_BATCH = 2048


def dump(store: Store, scope: str) -> Iterator[Record]:
    """Turns, each with its claims and uses, then episodes. Facts and entities follow from these."""
    claims = defaultdict(list)
    with store.read(scope) as reader:
        turns, episodes = reader.turns(), reader.episodes()
        uses = {id: {"count": count, "last": last.isoformat()} for id, count, last in reader.uses()}
        for id, claim in reader.claims():
            claims[id].append(asdict(claim, dict_factory=_json_ready))
    for turn in turns:
        own = sorted(
            claims.get(turn.id, []), key=lambda claim: (claim["statement"]["matter"], claim["holds_from"])
        )
        fields = asdict(turn, dict_factory=_json_ready)
        yield {"type": "turn", "scope": scope, **fields, "claims": own, "uses": uses.get(turn.id)}
    order = {turn.id: number for number, turn in enumerate(turns)}
    for episode in sorted(episodes, key=lambda episode: order[episode.turn_ids[0]]):
        yield {"type": "episode", "scope": scope, **asdict(episode)}


def _json_ready(fields: list[tuple[str, Any]]) -> Record:
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in fields}


def restore(store: Store, writer: Writer, records: Iterable[Mapping[str, Any]], mask: bool) -> None:
    try:
        for (kind, scope), group in groupby(
            records, key=lambda r: (r["type"], clean_name(r["scope"], "scope"))
        ):
            while batch := list(islice(group, _BATCH)):
                if kind == "turn":
                    _restore_turns(store, writer, scope, batch, mask)
                elif kind == "episode":
                    _restore_episodes(store, scope, batch)
                else:
                    raise InputError(f"unknown record type {kind!r}")
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"not a record of a memlab export: {type(error).__name__}: {error}") from error


def _restore_turns(
    store: Store, writer: Writer, scope: str, records: list[Mapping[str, Any]], mask: bool
) -> None:
    turns = clean_turns(({name: record.get(name) for name in Turn.__slots__} for record in records), mask)
    by_id = {turn.id: record for turn, record in zip(turns, records, strict=True)}

    def claims(turn: Turn) -> list[Claim]:
        return [
            Claim(
                Statement(**claim["statement"]),
                clean_time(claim["holds_from"]),
                claim["confirmed"],
                claim["expires"] and clean_time(claim["expires"]),
            )
            for claim in by_id[turn.id]["claims"]
        ]

    added = writer.add(turns, scope, claims)
    with store.write(scope) as rows:
        for turn in added:
            if uses := by_id[turn.id].get("uses"):
                rows.record_use(turn.id, clean_time(uses["last"]), uses["count"])


def _restore_episodes(store: Store, scope: str, records: list[Mapping[str, Any]]) -> None:
    with store.write(scope) as writer:
        waiting: dict[str, set[str]] = {}
        for record in records:
            episode = Episode(**{name: record[name] for name in Episode.__slots__})
            if episode.session not in waiting:
                waiting[episode.session] = {turn.id for turn in writer.unconsolidated(episode.session)}
            # Turns that an episode here already covers keep that one.
            if episode.turn_ids and waiting[episode.session].issuperset(
                episode.turn_ids + episode.source_ids
            ):
                writer.put_episode(episode)
