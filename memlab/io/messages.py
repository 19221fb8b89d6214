"""From one chat's messages, in any app's words, to turns with ids that are the same on every import."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from memlab import limits
from memlab.errors import InputError
from memlab.io.markup import without_markup
from memlab.io.tables import Columns, Row, cell_text, keyword
from memlab.io.times import TimeReader
from memlab.records import Turn

MESSAGE_COLUMNS = Columns(
    {
        "text": "text content message body messagetext messagecontent msg utterance value "
        "内容 消息 文本 parts",
        "id": "messageid turnid msgid uuid id 编号",
        "session": "session sessionid conversationid conversation chatid chat threadid thread channel 会话",
        "role": "role authorrole 角色",
        "speaker": "speaker sender author from sendername username name user who 发送者 发言人",
        "at": "at timestamp datetime createdat createtime created sentat sent when ts 时间戳",
        "date": "date day 日期",
        "time": "time 时间",
        "unix": "dateunixtime timestampms unixtime unixtimestamp epoch epochms timems createdatms",
        "type": "type messagetype sendertype authortype",
        "is_bot": "isbot botid",
        "is_user": "isuser",
    },
    required=("text",),
)

_ROLES = {
    **dict.fromkeys(("user", "human", "用户"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "ai", "bot", "chatbot", "model", "助手"), "assistant"),
    **dict.fromkeys(("system", "developer", "系统"), "system"),
    **dict.fromkeys(("tool", "function", "function_call", "observation", "ipython"), "tool"),
}
_TYPES = ("human", "user", "ai", "assistant", "bot", "system", "tool", "function", "function_call")
# In a role column these are assistants. As speakers they could be people.
ASSISTANTS = ("agent", "claude", "bard", "bing", "gemini", "copilot", "deepseek", "grok", "llm")
_TEXT_BLOCKS = ("", "text", "input_text", "output_text", "audio_transcription", "voice_note")
# Telegram cuts a text into runs wherever its formatting changes.
_TEXT_RUNS = (
    *("plain", "bold", "italic", "underline", "strikethrough", "spoiler", "code", "pre", "blockquote"),
    *("link", "text_link", "mention", "mention_name", "hashtag", "cashtag", "bot_command", "email", "phone"),
    *("bank_card", "custom_emoji"),
)
_MOST_EXAMPLES = 12
_NO = ("false", "f", "0", "no", "n", "否")
TOOL_USE = "tool call or result"
REASONING = "reasoning"
HIDDEN = "hidden message"
OTHER_BRANCH = "edited or regenerated branch"
_BLOCK_REASONS = {
    "tool_use": TOOL_USE,
    "tool_result": TOOL_USE,
    "thinking": REASONING,
    "redacted_thinking": REASONING,
    "reasoning": REASONING,
    "injected_prompt_block": HIDDEN,
}


@dataclass
class Findings:
    """What reading a source left out or could not be sure of."""

    skipped: Counter[str] = field(default_factory=Counter)
    # Whether ids came from a table or an unknown app, where another file may give them to other messages.
    local_ids: bool = False
    _examples: dict[str, dict[str, None]] = field(default_factory=dict)

    def note(self, text: str, *examples: str) -> None:
        named = self._examples.setdefault(text, {})
        if len(named) < _MOST_EXAMPLES:
            named |= dict.fromkeys(example[:40] for example in examples)

    @property
    def notes(self) -> list[str]:
        return [f"{text}: {', '.join(named)}" if named else text for text, named in self._examples.items()]


def fingerprint(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=8).hexdigest()


def to_turns(
    rows: Iterable[Row], times: TimeReader, findings: Findings, chats: Counter[str]
) -> Iterator[Turn]:
    """`rows` hold the fields of MESSAGE_COLUMNS, and under "skip" any reason to leave them out.

    `chats` counts the unnamed chats seen so far by their opening, to tell apart those that open alike.
    Ids are made from a message as it was written, so that no option and no cleaning changes them.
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
        at = times.read(fields.get("at"), where) or at
        role, speaker = fields["role"], fields["speaker"]
        if not (id := cell_text(fields.get("id"))):
            # Not the row's number, so that rows can be added anywhere in a later export.
            content = fingerprint(session, role, speaker, at and at.timestamp(), fields["text"])
            repeats[content] += 1
            id = fingerprint(content, repeats[content])
        if max(len(id), len(session), len(speaker or "")) > limits.NAME_CHARACTERS:
            raise InputError(
                f"{where}: an id, session or speaker is over {limits.NAME_CHARACTERS:,} characters"
            )
        if at and fields.get("daily"):
            session = str(at.date())
        yield Turn(id, fields["said"], role, speaker, session, at)


def _kept(rows: Iterable[Row], findings: Findings) -> Iterator[Row]:
    for where, fields in rows:
        role, speaker = sender(fields)
        if reason := {"system": "system message", "tool": TOOL_USE}.get(role) or fields.get("skip"):
            findings.skipped[reason] += 1
            continue
        text, lack = _text(where, fields.get("text"), findings)
        said = without_markup(text) if role == "assistant" else text
        if not said:
            findings.skipped[lack] += 1
            continue
        yield where, fields | {"text": text, "said": said, "role": role, "speaker": speaker}


def sender(fields: dict[str, Any]) -> tuple[str, str | None]:
    return role_and_speaker(stated_role(fields), cell_text(fields.get("speaker")))


def stated_role(fields: dict[str, Any]) -> str:
    """A row's role as written. LangChain's `type`, or a flag such as `is_bot`, may stand for it."""
    if "role" in fields:
        return cell_text(fields["role"])
    if (kind := keyword(fields.get("type")).removesuffix("chunk").removesuffix("message")) in _TYPES:
        return kind
    if "is_user" in fields:
        return "assistant" if keyword(fields["is_user"]) in _NO else "user"
    return "" if keyword(fields.get("is_bot", "no")) in _NO else "assistant"


def role_and_speaker(role: str, speaker: str) -> tuple[str, str | None]:
    """Either column may hold a role or a person's name; people have the role "user"."""
    if known := _ROLES.get(keyword(role)) or ("assistant" if keyword(role) in ASSISTANTS else None):
        return known, speaker or None
    if known := _ROLES.get(keyword(speaker)):
        return known, None
    return "user", speaker or role or None


def _text(where: str, content: Any, findings: Findings) -> tuple[str, str]:
    """The words in a cell, a string or a list of content blocks, and the reason to give if there are none."""
    blocks = content if isinstance(content, list) else [content]
    if any(isinstance(block, dict) and block.get("type") in _TEXT_RUNS for block in blocks):
        blocks = ["".join(str(run.get("text", "") if isinstance(run, dict) else run) for run in blocks)]
    words, lack = [], "no text"
    for block in blocks:
        kind = cell_text(block.get("type") or block.get("content_type")) if isinstance(block, dict) else None
        if kind == "" and block.get("thought"):
            kind = "thinking"  # Gemini's parts have no type.
        text = block if kind is None else block.get("text")
        if isinstance(text, dict) and "value" in text:
            text = text["value"]  # As OpenAI's Assistants API gives it.
        if isinstance(text, dict | list) or (kind == "" and "text" not in block):
            raise InputError(f"{where}: a message's content must be text or a list of content blocks")
        if kind is None or kind in _TEXT_BLOCKS:
            words.append(cell_text(text))
        else:
            lack = _BLOCK_REASONS.get(kind, "image or attachment only")
            if text and kind not in _BLOCK_REASONS:
                findings.note("content blocks whose text was not read", kind)
    text = "\n\n".join(filter(None, words)).replace("\r\n", "\n")
    if len(text) > limits.TURN_CHARACTERS:
        return "", f"over {limits.TURN_CHARACTERS:,} characters"
    return text, lack


def place(turn: Turn, holder: Callable[[str], Turn | None], local_ids: bool = True) -> Turn | None:
    """None if `turn` is already held; else the turn, under a new id if another message has its own.

    `holder` gives the turn that has an id. Two files that both number their rows from 1 must lose nothing.
    An app's id or a hash names one message, even if another version of memlab cleaned its text otherwise.
    """
    renamed = replace(turn, id=f"{turn.id}~{fingerprint(turn.session, turn.text)[:8]}")
    if (held := holder(turn.id)) is None:
        return None if local_ids and holder(renamed.id) else turn
    same_session, same_time = held.session == turn.session, held.at == turn.at
    if held.text == turn.text and (same_session or same_time):
        return None
    if not local_ids and (same_time if turn.at else same_session):
        return None
    return None if holder(renamed.id) else renamed


def distinct_turns(turns: Iterable[Turn]) -> list[Turn]:
    """The turns, with the ids that importing them into an empty memory gives."""
    held: dict[str, Turn] = {}
    for turn in turns:
        if placed := place(turn, held.get):
            held[placed.id] = placed
    return list(held.values())
