"""Turns from any file or DataFrame of chats. The format is told from the content."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import pairwise, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from memlab.errors import InputError
from memlab.io import apps, claude_code
from memlab.io.files import File, check_size, open_zip, suffix
from memlab.io.json_values import read_json, read_wrapped
from memlab.io.messages import ASSISTANTS, MESSAGE_COLUMNS, Findings, sender, stated_role, to_turns
from memlab.io.tables import TABLE_SUFFIXES, Row, cell_text, keyword, read_table
from memlab.io.times import TimeReader, with_one_time
from memlab.records import Turn

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | Path | pd.DataFrame"

# Large ChatGPT exports come in parts: conversations-000.json, conversations-001.json.
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)


def resolve(source: Source) -> "Path | pd.DataFrame":
    return Path(source).expanduser() if isinstance(source, str | Path) else source


def read_chats(
    source: Source, findings: Findings, times: TimeReader, encoding: str | None = None
) -> Iterator[Turn]:
    """The turns that people and assistants wrote. Everything left out is counted in `findings`."""
    untimed = 0
    for turn in _turns(resolve(source), findings, times, encoding):
        untimed += turn.at is None
        yield turn
    if untimed:
        findings.note(f"{untimed} turns have no time")


def _turns(
    source: "Path | pd.DataFrame", findings: Findings, times: TimeReader, encoding: str | None
) -> Iterator[Turn]:
    if not isinstance(source, Path) or suffix(source) in TABLE_SUFFIXES:
        table = read_table(source, MESSAGE_COLUMNS, encoding)
        for note in table.notes:
            findings.note(note)
        yield from _table_turns([(where, with_one_time(row)) for where, row in table], findings, times)
    elif suffix(source) == ".zip":
        with open_zip(source) as archive:
            members = [m for m in archive.infolist() if _CONVERSATIONS.fullmatch(Path(m.filename).name)]
            if not members:
                raise InputError(f"{source} holds no conversations.json; unzip it and import the chat files")
            check_size(source, sum(member.file_size for member in members))
            for name in sorted(member.filename for member in members):
                yield from _json_turns(zipfile.Path(archive, name), findings, times, encoding)
    else:
        yield from _json_turns(source, findings, times, encoding)


def _json_turns(file: File, findings: Findings, times: TimeReader, encoding: str | None) -> Iterator[Turn]:
    records = _records(file, encoding)
    _, first = next(records(), ("", []))
    chats: Counter[str] = Counter()
    if claude_code.is_transcript(first):
        yield from to_turns(claude_code.transcript_rows(records), times, findings, chats)
    elif apps.is_chat(first):
        for where, record in records():
            for rows, is_known_app in apps.chats_in(where, record):
                learned = times.learn(fields["at"] for _, fields in rows)
                if not is_known_app:
                    _note_doubts(rows, findings)
                    rows = _oldest_first(rows, learned, findings)
                yield from to_turns(rows, learned, findings, chats)
    else:
        yield from _table_turns(list(starmap(apps.message_row, records())), findings, times)


def _records(file: File, encoding: str | None) -> Callable[[], Iterator[tuple[str, Any]]]:
    """A function that streams the file's records, from within any wrapper like {"conversations": [...]}."""
    wrapped = partial(read_wrapped, file, apps.names_chats, encoding)
    _, first = next(wrapped(), ("", None))
    return wrapped if apps.is_chat(first) else partial(read_json, file, encoding)


def _table_turns(rows: list[Row], findings: Findings, times: TimeReader) -> Iterator[Turn]:
    _note_doubts(rows, findings)
    times = times.learn(fields.get("at") for _, fields in rows)
    rows = _oldest_first(list(_with_sessions(rows, times)), times, findings)
    if _ids_repeat(rows):
        findings.note("ids repeat, so each is prefixed with its session: SESSION/ID")
        for _, fields in rows:
            if "id" in fields:
                fields["id"] = f"{cell_text(fields['session'])}/{cell_text(fields['id'])}"
    return to_turns(rows, times, findings, Counter())


def _note_doubts(rows: list[Row], findings: Findings) -> None:
    """Say what memlab may have misunderstood in a table, or in the JSON of an app that it does not know."""
    for _, fields in rows:
        findings.local_ids |= "id" in fields
        if fields.get("unused"):
            findings.note("fields not used", *fields["unused"])
        role, speaker = sender(fields)
        if role == "user" and speaker == stated_role(fields):
            findings.note("unknown roles, taken for people's names", stated_role(fields))
        elif not stated_role(fields) and keyword(speaker) in ASSISTANTS:
            findings.note("speakers taken for people, since no role marks them as assistants", str(speaker))
        elif "text" in fields and not stated_role(fields) and "speaker" not in fields:
            findings.note("turns with no role or speaker are taken as the user's")


def _oldest_first(rows: list[Row], times: TimeReader, findings: Findings) -> list[Row]:
    """Sorting by time would leave the rows within a minute backwards, so a newest-first file is reversed."""
    if not _is_newest_first([row for row in rows if "text" in row[1]], times):
        return rows
    findings.note("the newest message comes first, so the order is reversed")
    return apps.within(None, None, rows)[::-1]


def _is_newest_first(rows: list[Row], times: TimeReader) -> bool:
    """Steps within a session decide, since a file may list its chats newest first and each one in order."""
    sessions = defaultdict(list)
    for where, fields in rows:
        if at := times.read(fields["at"], where):
            sessions[cell_text(fields.get("session"))].append(at)
    if within_sessions := sum(map(_direction, sessions.values())):
        return within_sessions < 0
    if _direction([moments[0] for moments in sessions.values()]) >= 0:
        return False
    # The sessions run backwards, and each has a single time. A chat that is in order opens with the user.
    first, last = rows[0][1], rows[-1][1]
    ends = sender(first)[0], sender(last)[0]
    return ends == ("assistant", "user") or (ends != ("user", "assistant") and "daily" in first)


def _direction(moments: list[datetime]) -> int:
    """How many more steps go forwards in time than backwards."""
    return sum((later > earlier) - (later < earlier) for earlier, later in pairwise(moments))


def _with_sessions(rows: Iterable[Row], times: TimeReader) -> Iterator[Row]:
    """Sheets often name a session only on its first row. Where they name none, each day is one."""
    named = day = None
    for where, fields in rows:
        named = fields.get("session", named)
        if (named is None or "text" in fields) and (at := times.as_written(fields.get("at"), where)):
            day = at.date()
            fields = fields | {"at": at}
        yield where, fields | ({"session": day, "daily": True} if named is None else {"session": named})


def _ids_repeat(rows: Iterable[Row]) -> bool:
    """Whether numbering starts again in each session."""
    first_session: dict[str, object] = {}
    return any(
        first_session.setdefault(cell_text(fields["id"]), fields["session"]) != fields["session"]
        for _, fields in rows
        if "id" in fields
    )
