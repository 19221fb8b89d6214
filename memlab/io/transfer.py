"""Chats into a memory, and a whole memory out to a file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from memlab.errors import InputError
from memlab.io.chats import Source, read_chats, resolve
from memlab.io.dumps import is_dump, read_dump, write_dump
from memlab.io.messages import Findings, place
from memlab.io.times import TimeReader
from memlab.memory import Memory
from memlab.records import Turn
from memlab.writing.intake import clean_turns

# A batch is one transaction. It is large enough to keep every core embedding, and takes a few seconds.
_BATCH_TURNS = 2048
_BATCH_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class ImportReport:
    """Every message of the source is added, already present, skipped for a reason, or was forgotten."""

    source: str
    added: int
    present: int
    skipped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    forgotten: int = 0

    def __str__(self) -> str:
        counts = f"{self.added} added, {self.present} already present, {sum(self.skipped.values())} skipped"
        details = [*(f"skipped {count}: {reason}" for reason, count in self.skipped.items()), *self.notes]
        if self.forgotten:
            counts += f", {self.forgotten} forgotten"
            details.append("forgotten turns stay out; to add them again, pass revive=True (--revive)")
        return "\n  ".join([f"{self.source}: {counts}", *details])


def import_chats(
    memory: Memory,
    source: Source,
    scope: str | None = None,
    *,
    encoding: str | None = None,
    date_order: str | None = None,
    timezone: str | None = None,
    revive: bool = False,
    progress: bool = True,
) -> ImportReport:
    """Add the chats in a file or a DataFrame, and consolidate them. Importing them again adds nothing.

    Turns go to `scope`, else to "default"; those of a memlab export go back to their own scopes.
    `date_order` is "dmy", "mdy" or "ymd". `timezone` is the user's: times without an offset are in it
    (else in UTC), and the others are converted to it. Turns that were forgotten stay out, unless `revive`.
    """
    source, times = resolve(source), TimeReader.of(date_order, timezone)
    if isinstance(source, Path) and is_dump(source, encoding):
        return _restore(memory, source, scope, encoding, revive, progress)
    name, scope = str(source) if isinstance(source, Path) else "DataFrame", scope or "default"
    # All is read before anything is written, so that a fault late in the file adds nothing.
    findings = Findings()
    turns = list(_progress(read_chats(source, findings, times, encoding), "reading", None, progress))
    added = forgotten = 0
    with _progress(None, "importing", len(turns), progress) as bar:
        for batch in _batches(turns):
            new = _new_turns(memory, scope, batch, findings)
            stored = len(memory.add_many(new, scope, revive=revive))
            added, forgotten = added + stored, forgotten + len(new) - stored
            bar.update(len(batch))
    sessions = dict.fromkeys(turn.session for turn in turns)
    for session in _progress(sessions, "summarising", len(sessions), progress, " sessions"):
        memory.end_session(session, scope=scope)
    if not turns:
        findings.note("it holds no messages to import")
    present, skipped = len(turns) - added - forgotten, dict(findings.skipped.most_common())
    return ImportReport(name, added, present, skipped, tuple(findings.notes), forgotten)


def export(memory: Memory, path: str | Path) -> int:
    """Write every tier of every scope to a .jsonl, .jsonl.gz or .parquet file; return the record count."""
    return write_dump(Path(path).expanduser(), memory.dump())


def _batches(turns: list[Turn]) -> Iterator[list[Turn]]:
    start = characters = 0
    for end, turn in enumerate(turns, 1):
        characters += len(turn.text)
        if end == len(turns) or end - start == _BATCH_TURNS or characters >= _BATCH_CHARACTERS:
            yield turns[start:end]
            start, characters = end, 0


def _new_turns(memory: Memory, scope: str, batch: list[Turn], findings: Findings) -> list[Turn]:
    new: dict[str, Turn] = {}
    # Cleaned first, to be compared with what is stored: a masked secret must not look like another text.
    for read, turn in zip(batch, clean_turns(batch, memory.config.mask_secrets), strict=True):
        turn = replace(turn, at=read.at)
        if placed := place(turn, lambda id: new.get(id) or memory.turn(id, scope), findings.local_ids):
            new[placed.id] = placed
            if placed.id != turn.id:
                findings.note("ids that another message holds got a suffix", turn.id)
    return list(new.values())


def _restore(
    memory: Memory, path: Path, scope: str | None, encoding: str | None, revive: bool, progress: bool
) -> ImportReport:
    total, turns = 0, []
    for record in read_dump(path, encoding):
        total += 1
        if record["type"] == "turn":
            turns.append((record.get("id", ""), record.get("scope", "")))
    if scope and len(scopes := {own for _, own in turns}) > 1:
        raise InputError(f"{path} holds {len(scopes)} scopes, which never mix; leave out scope= (--scope)")
    before = len(memory)
    records = (
        record | {"scope": scope} if scope and "scope" in record else record
        for record in read_dump(path, encoding)
    )
    try:
        memory.restore(_progress(records, "restoring", total, progress, " records"), revive=revive)
    except InputError as error:
        raise InputError(
            f"{path}: {error}; {len(memory) - before} turns were restored before that"
        ) from error
    added = len(memory) - before
    forgotten = sum(memory.turn(id, scope or own) is None for id, own in turns)
    return ImportReport(str(path), added, len(turns) - added - forgotten, forgotten=forgotten)


def _progress(
    items: Iterable[Any] | None, step: str, total: int | None, shown: bool, unit: str = " turns"
) -> tqdm:
    return tqdm(items, desc=step, total=total, unit=unit, delay=1, leave=False, disable=not shown)
