"""A memory as JSON-ready records, and back."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from datetime import datetime
from itertools import groupby, islice
from typing import Any

from memlab import limits
from memlab.config import Config
from memlab.errors import InputError
from memlab.language.secrets import PLACEHOLDER, mask_secrets
from memlab.records import Claim, Episode, Statement, Turn
from memlab.storage.migrations import MIGRATIONS, claims_from_format_1
from memlab.storage.store import Store
from memlab.tiers.consolidation import summarise
from memlab.writing.analysis import note
from memlab.writing.intake import clean_count, clean_kind, clean_name, clean_text, clean_time, clean_turns
from memlab.writing.writer import Writer

Record = dict[str, Any]

_BATCH = 2048
_KEY_BYTES = 8


def dump(store: Store) -> Iterator[Record]:
    for scope in store.scopes():
        yield from _dump_scope(store, scope)
    for key in store.forgotten_keys():
        yield {"type": "forgotten", "key": key.to_bytes(_KEY_BYTES, signed=True).hex()}


def _dump_scope(store: Store, scope: str) -> Iterator[Record]:
    """Turns, each with its claims and uses, then episodes. Facts and entities follow from these."""
    with store.read(scope) as reader:
        turns, episodes, claims = reader.turns(), reader.episodes(), reader.claims_by_turn()
        uses = {id: {"count": count, "last": last.isoformat()} for id, count, last in reader.uses()}
    for turn in turns:
        ordered = sorted(
            claims.get(turn.id, []), key=lambda claim: (claim.statement.matter, claim.holds_from)
        )
        own = [asdict(claim, dict_factory=_json_ready) for claim in ordered]
        fields = _json_ready((name, getattr(turn, name)) for name in Turn.__slots__)  # asdict is far slower.
        yield {
            "type": "turn",
            "format": len(MIGRATIONS),
            "scope": scope,
            **fields,
            "claims": own,
            "uses": uses.get(turn.id),
        }
    order = {turn.id: number for number, turn in enumerate(turns)}
    for episode in sorted(episodes, key=lambda episode: order[episode.turn_ids[0]]):
        yield {"type": "episode", "scope": scope, **asdict(episode)}


def _json_ready(fields: Iterable[tuple[str, Any]]) -> Record:
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in fields}


def restore(
    store: Store, writer: Writer, records: Iterable[Mapping[str, Any]], config: Config, revive: bool
) -> None:
    premasked: set[tuple[str, str]] = set()  # Turns that were exported with the masks that they get here.
    try:
        runs = groupby(records, key=lambda record: (record["type"], record.get("scope")))
        for (kind, scope), group in runs:
            while batch := list(islice(group, _BATCH)):
                if kind == "turn":
                    scope = clean_name(scope, "scope")
                    ids = _restore_turns(store, writer, scope, batch, config.mask_secrets, revive)
                    premasked.update((scope, id) for id in ids)
                elif kind == "episode":
                    _restore_episodes(store, clean_name(scope, "scope"), batch, config, premasked)
                elif kind == "forgotten":
                    store.add_forgotten_keys([_key(record["key"]) for record in batch])
                else:
                    raise InputError(f"unknown record type {kind!r}")
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"not a record of a memlab export: {type(error).__name__}: {error}") from error


def _restore_turns(
    store: Store, writer: Writer, scope: str, records: list[Mapping[str, Any]], mask: bool, revive: bool
) -> list[str]:
    """Returns the ids of the turns that were masked already, and no further now."""
    turns = clean_turns(({name: record.get(name) for name in Turn.__slots__} for record in records), mask)
    by_id = {turn.id: record for turn, record in zip(turns, records, strict=True)}

    def claims(turn: Turn) -> list[Claim]:
        recorded = [_claim(claim) for claim in by_id[turn.id]["claims"]]
        if "format" not in by_id[turn.id] and turn.role == "user":
            recorded = claims_from_format_1(recorded, turn.text, turn.time)
        return list(_masked(recorded, turn)) if mask and PLACEHOLDER in turn.text else recorded

    added = writer.add(writer.unforgotten(turns, scope) if not revive else turns, scope, claims)
    with store.write(scope) as rows:
        for turn in added:
            if uses := by_id[turn.id].get("uses"):
                rows.record_use(
                    turn.id, clean_time(uses["last"], "last"), clean_count(uses["count"], "count")
                )
    return [turn.id for turn in turns if PLACEHOLDER in turn.text and turn.text == by_id[turn.id]["text"]]


def _key(digits: str) -> int:
    if not re.fullmatch(f"[0-9a-f]{{{2 * _KEY_BYTES}}}", digits):
        raise InputError(f"the key of a forgotten turn must be {2 * _KEY_BYTES} hex digits, not {digits!r}")
    return int.from_bytes(bytes.fromhex(digits), signed=True)


def _text(value: object, what: str) -> str:
    # A matter quotes its text case-folded, which can triple its length.
    return clean_text(value, what, 4 * limits.TURN_CHARACTERS)


def _claim(record: Mapping[str, Any]) -> Claim:
    said = record["statement"]
    if not 0 <= said["confidence"] <= 1:
        raise InputError(f"confidence must be from 0 to 1, not {said['confidence']!r}")
    text, matter, value = (_text(said[name], name) for name in ("text", "matter", "value"))
    ends = _text(said.get("ends", ""), "ends")
    return Claim(
        Statement(
            text, clean_kind(said["kind"]), matter, value, said["confidence"], bool(said["past"]), ends
        ),
        clean_time(record["holds_from"], "holds_from"),
        bool(record["confirmed"]),
        None if record["expires"] is None else clean_time(record["expires"], "expires"),
        bool(record.get("standing")),
    )


def _masked(claims: list[Claim], turn: Turn) -> Iterator[Claim]:
    """The claims of a masked turn, which an export made without masking gives with their secrets."""
    for claim in claims:
        said = claim.statement
        if said.text in turn.text:
            yield claim
        elif (text := mask_secrets(said.text)) in turn.text:
            yield replace(claim, statement=note(text, said.kind, said.confidence))


def _restore_episodes(
    store: Store,
    scope: str,
    records: list[Mapping[str, Any]],
    config: Config,
    premasked: set[tuple[str, str]],
) -> None:
    with store.write(scope) as writer:
        waiting: dict[str, dict[str, Turn]] = {}
        for episode in map(_episode, records):
            if episode.session not in waiting:
                waiting[episode.session] = {turn.id: turn for turn in writer.unconsolidated(episode.session)}
            # Turns that an episode here already covers keep that one.
            if waiting[episode.session].keys() >= set(episode.turn_ids):
                turns = [waiting[episode.session].pop(id) for id in dict.fromkeys(episode.turn_ids)]
                # The recorded summary and tags may quote what has just been masked.
                masked = {(scope, turn.id) for turn in turns if PLACEHOLDER in turn.text}
                stale = config.mask_secrets and not masked <= premasked
                writer.put_episode(summarise(writer, turns, config) if stale else episode)


def _episode(record: Mapping[str, Any]) -> Episode:
    fields: Record = {
        name: _text(record[name], name)
        if name in ("session", "summary")
        else [_text(item, name) for item in record[name]]
        for name in Episode.__slots__
    }
    episode = Episode(**fields)
    if not episode.turn_ids or not set(episode.turn_ids).issuperset(episode.source_ids):
        raise InputError("an episode must have turn_ids, and its source_ids must be among them")
    return episode
