"""The dialogue in a Claude Code transcript, where the program files its own notices as the user's."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from memlab.io.files import shaped_like
from memlab.io.messages import HIDDEN, OTHER_BRANCH
from memlab.io.tables import Row

_NOTICE = "command, its output, or a notice from the app"
_TRANSCRIPT_KEYS = {"sessionId", "leafUuid", "parentUuid", "snapshot"}
_HIDING_FLAGS = ("isMeta", "isCompactSummary", "isApiErrorMessage", "isVisibleInTranscriptOnly")
# Newer versions say where a prompt came from. These values mean that the user sent it.
_USER_ORIGINS = (None, "human", "sdk", "prompt")
# Older versions mark a notice only by its opening words, or by a tag around it.
_NOTICE_OPENING = re.compile(
    r"Another Claude session sent a message|Caveat: The messages below were generated|Tool loaded\.$"
    r"|This session is being continued from a previous conversation"
)
_FENCE_OR_NOTICE_TAG = re.compile(
    r"```|<(system-reminder|task-notification|(?:teammate|agent|cross-session)-message|ide_\w+|[\w-]+-hook"
    r"|command-(?:name|message|args|contents)|local-command-\w+|bash-(?:input|stdout|stderr))(?: [^<>]*)?>"
)
_ONE_ELEMENT = re.compile(r"<(?!user-memory-input)([a-z]+-[a-z-]+)(?: [^<>]*)?>.*</\1>", re.DOTALL)
_INTERRUPTION = re.compile(r"^\[Request interrupted[^\]\n]*\]", re.MULTILINE)
_TAG_AROUND_USER_TEXT = re.compile(r"</?(?:pasted_content|user-memory-input)(?: [^<>]*)?>")


def is_transcript(record: Any) -> bool:
    return isinstance(record, dict) and "type" in record and not _TRANSCRIPT_KEYS.isdisjoint(record)


def transcript_rows(records: Callable[[], Iterable[tuple[str, Any]]]) -> Iterator[Row]:
    abandoned = _abandoned(records())
    for where, record in records():
        with shaped_like("a Claude Code record", where):
            fields = _fields(record)
            if "skip" not in fields and record.get("uuid") in abandoned:
                fields = {"skip": OTHER_BRANCH}
        yield where, fields


def _fields(record: dict[str, Any]) -> dict[str, Any]:
    if record["type"] in ("user", "assistant"):
        role, content, details = record["type"], record["message"]["content"], record
    elif record["type"] == "attachment" and record["attachment"].get("type") == "queued_command":
        # What the user typed while the assistant was working.
        role, content, details = "user", record["attachment"].get("prompt"), record | record["attachment"]
    else:
        return {"skip": "not a message"}
    if record.get("isSidechain"):
        return {"skip": "subagent message"}
    if any(map(details.get, _HIDING_FLAGS)) or record.get("message", {}).get("model") == "<synthetic>":
        return {"skip": HIDDEN}
    if role == "user" and (texts := _texts(content)):
        content = [typed for text in texts if (typed := _typed(text))]
        if not content or not _is_from_user(details):
            return {"skip": _NOTICE}
    place = {"id": record.get("uuid"), "session": record["sessionId"], "at": record.get("timestamp")}
    return place | {"role": role, "text": content}


def _texts(content: Any) -> list[str]:
    blocks = [content] if isinstance(content, str) else content or []
    texts = (
        block if isinstance(block, str) else block.get("type") == "text" and block["text"] for block in blocks
    )
    return [text for text in texts if text and text.strip()]


def _is_from_user(details: dict[str, Any]) -> bool:
    origin = details.get("origin")
    kind = origin.get("kind") if isinstance(origin, dict) else origin
    return all(one in _USER_ORIGINS for one in (kind, details.get("turnOrigin"), details.get("commandMode")))


def _typed(text: str) -> str:
    """What the user wrote in one text block. The program keeps adding tags, all of them with a hyphen."""
    text = _INTERRUPTION.sub("", _without_notices(text.strip())).strip()
    if _NOTICE_OPENING.match(text) or _ONE_ELEMENT.fullmatch(text):
        return ""
    return _TAG_AROUND_USER_TEXT.sub("", text).strip()


def _without_notices(text: str) -> str:
    """A notice starts a line or ends the text. One inside a sentence or a code block is being quoted."""
    kept, start, position = [], 0, 0
    unclosed = set()
    while opening := _FENCE_OR_NOTICE_TAG.search(text, position):
        gap = text[position : opening.start()].rstrip(" \t")
        starts_line = gap.endswith("\n") or (not gap and position == start)
        closing = f"</{opening[1]}>" if opening[1] else "```"
        if closing in unclosed or (end := text.find(closing, opening.end())) < 0:
            unclosed.add(closing)
            position = opening.end()
            continue
        position = end + len(closing)
        if opening[1] and (starts_line or position == len(text)):
            kept.append(text[start : opening.start()])
            start = position
    return "".join([*kept, text[start:]])


def _abandoned(records: Iterable[tuple[str, Any]]) -> set[str]:
    """The ids of what the user rewound: where two prompts follow one record, the one written to last counts.

    Following parents back from the last record would not do: compaction and parallel tools break the chain.
    """
    parents: dict[str, str | None] = {}
    prompts: defaultdict[object, dict[object, str]] = defaultdict(dict)
    for where, record in records:
        with shaped_like("a Claude Code record", where):
            if (id := record.get("uuid")) and id not in parents:
                parent = record.get("parentUuid")
                parents[id] = parent if parent in parents else None
                if parents[id] and record["type"] == "user" and _is_prompt(_fields(record)):
                    # Compaction may replay a prompt under a new id. Its unchanged time shows it is no rival.
                    prompts[parent, record["sessionId"]].setdefault(record.get("timestamp", id), id)
    last_write = {id: line for line, id in enumerate(parents)}
    for id, parent in reversed(parents.items()):
        if parent:
            last_write[parent] = max(last_write[parent], last_write[id])
    abandoned = {
        id for rivals in prompts.values() for id in sorted(rivals.values(), key=last_write.__getitem__)[:-1]
    }
    for id, parent in parents.items():
        if parent in abandoned:
            abandoned.add(id)
    return abandoned


def _is_prompt(fields: dict[str, Any]) -> bool:
    return any(isinstance(block, str) for block in fields.get("text") or ())
