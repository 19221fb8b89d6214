"""Chats into a memory, and a whole memory out to a file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

from tqdm.auto import tqdm

from memlab.errors import InputError
from memlab.memory import Memory
from memlab.records import Turn
from memlab.io.chats import Source, read_chats, resolve
from memlab.io.dumps import is_dump, read_dump, write_dump
from memlab.io.messages import Findings, place
from memlab.io.times import TimeReader
from memlab.tiers.intake import clean_turns

T = TypeVar("T")
_TURNS_PER_TRANSACTION = 256


@dataclass(frozen=True)
class ImportReport:
    """Every message of the source is added, already present, or skipped for a reason."""

    source: str
    added: int
    present: int
    skipped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        counts = f"{self.added} added, {self.present} already present, {sum(self.skipped.values())} skipped"
        details = [*(f"skipped {count}: {reason}" for reason, count in self.skipped.items()), *self.notes]
        return "\n  ".join([f"{self.source}: {counts}", *details])


def import_chats(
    memory: Memory,
    source: Source,
    scope: str | None = None,
    *,
    encoding: str | None = None,
    date_order: str | None = None,
    timezone: str | None = None,
    progress: bool = True,
) -> ImportReport:
    """Add the chats in a file or a DataFrame, and consolidate them. Importing them again adds nothing.

    Turns go to `scope`, else to "default"; those of a memlab export go back to their own scopes.
    `date_order` is "dmy", "mdy" or "ymd". Times without an offset are in `timezone`, else in UTC.
    """
    source, times = resolve(source), TimeReader.of(date_order, timezone)
    if isinstance(source, Path) and is_dump(source, encoding):
        return _restore(memory, source, scope, encoding, progress)
    name, scope = str(source) if isinstance(source, Path) else "DataFrame", scope or "default"
    # Reading costs little beside embedding, so a first pass finds any fault before anything is written.
    findings = Findings()
    total = sum(
        1 for _ in _counted(read_chats(source, findings, times, encoding), "checking", None, progress)
    )
    turns = _counted(read_chats(source, Findings(), times, encoding), "importing", total, progress)
    added = renamed = 0
    sessions: dict[str, None] = {}
    while batch := list(islice(turns, _TURNS_PER_TRANSACTION)):
        new = _new_turns(memory, scope, batch)
        memory.add_many(new, scope=scope)
        added += len(new)
        renamed += len({turn.id for turn in new} - {turn.id for turn in batch})
        sessions |= dict.fromkeys(turn.session for turn in batch)
    for session in _counted(sessions, "consolidating", len(sessions), progress):
        memory.end_session(session, scope=scope)
    if not total:
        findings.notes.append("it holds no messages to import")
    if renamed:
        findings.notes.append(f"{renamed} turns had an id that another message holds, and got a suffix")
    return ImportReport(
        name, added, total - added, dict(findings.skipped.most_common()), tuple(findings.notes)
    )


def export(memory: Memory, path: str | Path) -> int:
    """Write every tier of every scope to a .jsonl, .jsonl.gz or .parquet file; return the record count."""
    return write_dump(Path(path).expanduser(), memory.dump())


def _new_turns(memory: Memory, scope: str, batch: list[Turn]) -> list[Turn]:
    new: dict[str, Turn] = {}
    # Cleaned first, to be compared with what is stored: a masked secret must not look like another text.
    for turn in clean_turns(batch, memory.config.mask_secrets):
        if placed := place(turn, lambda id: new.get(id) or memory.turn(id, scope)):
            new[placed.id] = placed
    return list(new.values())


def _restore(
    memory: Memory, path: Path, scope: str | None, encoding: str | None, progress: bool
) -> ImportReport:
    total = turns = 0
    scopes = set()
    for record in read_dump(path, encoding):
        total, turns = total + 1, turns + (record["type"] == "turn")
        scopes.add(record["scope"])
    if scope and len(scopes) > 1:
        raise InputError(f"{path} holds {len(scopes)} scopes, which never mix; leave out scope= (--scope)")
    before = len(memory)
    records = (record | {"scope": scope or record["scope"]} for record in read_dump(path, encoding))
    try:
        memory.restore(_counted(records, "restoring", total, progress))
    except InputError as error:
        raise InputError(
            f"{path}: {error}; {len(memory) - before} turns were restored before that"
        ) from error
    added = len(memory) - before
    return ImportReport(str(path), added, turns - added)


def _counted(items: Iterable[T], step: str, total: int | None, progress: bool) -> Iterator[T]:
    return iter(tqdm(items, desc=step, total=total, unit="", delay=1, leave=False, disable=not progress))
