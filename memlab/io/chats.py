"""Turns from any file or DataFrame of chats, read one at a time. The format is told from the content."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from memlab.errors import InputError
from memlab.records import Turn
from memlab.io import apps
from memlab.io.files import File, check_size, open_zip, suffix
from memlab.io.json_values import read_json, read_wrapped
from memlab.io.messages import MESSAGE_COLUMNS, Findings, to_turns, written_time
from memlab.io.tables import TABLE_SUFFIXES, Row, cell_text, read_table
from memlab.io.times import TimeReader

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
    source = resolve(source)
    if not isinstance(source, Path) or suffix(source) in TABLE_SUFFIXES:
        table = read_table(source, MESSAGE_COLUMNS, encoding)
        findings.notes += table.notes
        yield from _table_turns(table.__iter__, findings, times)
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
    if apps.is_claude_code(first):
        yield from to_turns(starmap(apps.claude_code_row, records()), times, findings, chats)
    elif apps.is_chat(first):
        for where, record in records():
            for chat in apps.chats_in(where, record):
                yield from to_turns(chat, times.learn(written_time(f) for _, f in chat), findings, chats)
    else:
        yield from _table_turns(lambda: starmap(apps.message_row, records()), findings, times)


def _records(file: File, encoding: str | None) -> Callable[[], Iterator[tuple[str, Any]]]:
    """A function that streams the file's records, from within any wrapper like {"conversations": [...]}."""
    wrapped = partial(read_wrapped, file, apps.names_chats, encoding)
    _, first = next(wrapped(), ("", None))
    return wrapped if apps.is_chat(first) else partial(read_json, file, encoding)


def _table_turns(rows: Callable[[], Iterable[Row]], findings: Findings, times: TimeReader) -> Iterator[Turn]:
    times = times.learn(written_time(fields) for _, fields in rows())
    placed = _with_sessions(rows(), times)
    if _ids_repeat(_with_sessions(rows(), times)):
        findings.notes.append("ids repeat, so each is prefixed with its session: SESSION/ID")
        placed = starmap(_with_session_in_id, placed)
    yield from to_turns(placed, times, findings, Counter())


def _with_sessions(rows: Iterable[Row], times: TimeReader) -> Iterator[Row]:
    """Sheets often name a session only on its first row. Where they name none, each day is one."""
    named = day = None
    for where, fields in rows:
        named = fields.get("session", named)
        if named is None and (at := times.read(written_time(fields), where)):
            day = at.date()
        yield where, fields | {"session": day if named is None else named}


def _with_session_in_id(where: str, fields: dict[str, Any]) -> Row:
    if "id" in fields:
        fields = fields | {"id": f"{cell_text(fields['session'])}/{cell_text(fields['id'])}"}
    return where, fields


def _ids_repeat(rows: Iterable[Row]) -> bool:
    """Whether numbering starts again in each session."""
    first_session: dict[str, object] = {}
    return any(
        first_session.setdefault(cell_text(fields["id"]), fields["session"]) != fields["session"]
        for _, fields in rows
        if "id" in fields
    )
