"""From one chat's messages, in any app's words, to turns with ids that are the same on every import."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, islice
from typing import Any

from memlab import limits
from memlab.errors import InputError
from memlab.records import Turn
from memlab.io.tables import Columns, Row, cell_text, keyword
from memlab.io.times import TimeReader

MESSAGE_COLUMNS = Columns(
    {
        "text": "text content message body messagetext messagecontent msg utterance value 内容 消息 文本",
        "id": "messageid turnid msgid uuid id 编号",
        "session": "session sessionid conversationid conversation chatid chat threadid thread channel 会话",
        "role": "role authorrole 角色",
        "speaker": "speaker sender author from sendername username name user who 发送者 发言人",
        "at": "at timestamp datetime createdat createtime created sentat sent when ts 时间戳",
        "date": "date day 日期",
        "time": "time 时间",
    },
    required=("text",),
)

_ROLES = {
    **dict.fromkeys(("user", "human", "用户"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "ai", "bot", "chatbot", "model", "助手"), "assistant"),
    **dict.fromkeys(("system", "developer", "系统"), "system"),
    **dict.fromkeys(("tool", "function", "function_call", "observation", "ipython"), "tool"),
}
# In a role column these are assistants. As speakers they could be people.
_ASSISTANTS = ("agent", "claude", "bard", "bing", "gemini")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
TOOL_USE = "tool call or result"
REASONING = "reasoning"
HIDDEN = "hidden message"
_BLOCK_REASONS = {
    "tool_use": TOOL_USE,
    "tool_result": TOOL_USE,
    "thinking": REASONING,
    "redacted_thinking": REASONING,
}


@dataclass
class Findings:
    """What reading a source left out, and why."""

    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def fingerprint(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=8).hexdigest()


def written_time(fields: dict[str, Any]) -> Any:
    """A message's time as written: in one cell, or as a date and a time side by side."""
    if "at" not in fields and "date" in fields and "time" in fields:
        day = fields["date"]
        return f"{day.date() if isinstance(day, datetime) else day} {fields['time']}"
    return fields.get("at", fields.get("date", fields.get("time")))


def to_turns(
    rows: Iterable[Row], times: TimeReader, findings: Findings, chats: Counter[str]
) -> Iterator[Turn]:
    """`rows` hold the fields of MESSAGE_COLUMNS, and under "skip" any reason to leave them out.

    `chats` counts the unnamed chats seen so far by their opening, to tell apart those that open alike.
    """
    kept = _kept(rows, findings)
    opening = list(islice(kept, 2))
    unnamed = ""
    if opening and not cell_text(opening[0][1].get("session")):
        start = fingerprint(*(fields["text"] for _, fields in opening))
        chats[start] += 1
        unnamed = f"chat-{fingerprint(start, chats[start])}"
    repeats: Counter[str] = Counter()
    at = None
    for where, fields in chain(opening, kept):
        session = cell_text(fields.get("session")) or unnamed
        at = times.read(written_time(fields), where) or at
        text, role, speaker = fields["text"], fields["role"], fields["speaker"]
        if not (id := cell_text(fields.get("id"))):
            # Not the row's number, so that rows can be added anywhere in a later export.
            content = fingerprint(session, role, speaker, at and at.timestamp(), text)
            repeats[content] += 1
            id = fingerprint(content, repeats[content])
        if max(len(id), len(session), len(speaker or "")) > limits.NAME_CHARACTERS:
            raise InputError(
                f"{where}: an id, session or speaker is over {limits.NAME_CHARACTERS:,} characters"
            )
        yield Turn(id, text, role, speaker, session, at)


def _kept(rows: Iterable[Row], findings: Findings) -> Iterator[Row]:
    for where, fields in rows:
        role, speaker = role_and_speaker(cell_text(fields.get("role")), cell_text(fields.get("speaker")))
        text, lack = _text(where, fields.get("text"))
        reason = {"system": "system message", "tool": TOOL_USE}.get(role) or fields.get("skip") or lack
        if reason:
            findings.skipped[reason] += 1
        else:
            yield where, fields | {"text": text, "role": role, "speaker": speaker}


def role_and_speaker(role: str, speaker: str) -> tuple[str, str | None]:
    """Either column may hold a role or a person's name; people have the role "user"."""
    if known := _ROLES.get(keyword(role)) or ("assistant" if keyword(role) in _ASSISTANTS else None):
        return known, speaker or None
    if known := _ROLES.get(keyword(speaker)):
        return known, None
    return "user", speaker or role or None


def _text(where: str, content: Any) -> tuple[str, str | None]:
    """The words in a cell, a string or a list of content blocks, or else the reason that there are none."""
    words, lack = [], "no text"
    for block in content if isinstance(content, list) else [content]:
        if not isinstance(block, dict):
            words.append(cell_text(block))
        elif (kind := cell_text(block.get("type") or block.get("content_type"))) in _TEXT_BLOCKS or (
            kind in ("", "audio_transcription") and "text" in block
        ):
            words.append(cell_text(block.get("text")))
        elif kind:
            lack = _BLOCK_REASONS.get(kind, "image or attachment only")
        else:
            raise InputError(f"{where}: a message's content must be text or a list of content blocks")
    text = "\n\n".join(filter(None, words)).replace("\r\n", "\n")
    if len(text) > limits.TURN_CHARACTERS:
        return "", f"over {limits.TURN_CHARACTERS:,} characters"
    return text, None if text else lack


def place(turn: Turn, holder: Callable[[str], Turn | None]) -> Turn | None:
    """None if `turn` is already held; else the turn, under a new id if another message has its own.

    `holder` gives the turn that has an id. Two files that both number their rows from 1 must lose nothing.
    """
    held = holder(turn.id)
    if held is None:
        return turn
    if held.text == turn.text and (held.session == turn.session or held.at == turn.at):
        return None
    renamed = replace(turn, id=f"{turn.id}~{fingerprint(turn.session, turn.text)[:8]}")
    return None if holder(renamed.id) else renamed


def distinct_turns(turns: Iterable[Turn]) -> list[Turn]:
    """The turns, with the ids that importing them into an empty memory gives."""
    held: dict[str, Turn] = {}
    for turn in turns:
        if placed := place(turn, held.get):
            held[placed.id] = placed
    return list(held.values())
