"""The messages in the JSON that chat apps export: ChatGPT, Claude.ai, messengers, and lists of messages."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from memlab.errors import InputError
from memlab.io.files import shaped_like
from memlab.io.messages import HIDDEN, MESSAGE_COLUMNS, OTHER_BRANCH, REASONING, TOOL_USE
from memlab.io.tables import Columns, Row
from memlab.io.times import with_one_time

_CHAT_COLUMNS = Columns(
    {
        "messages": "chatmessages messages conversations conversation turns chats",
        "session": "conversationid sessionid uuid id threadpath",
        "at": MESSAGE_COLUMNS.names["at"],
    },
    required=("messages",),
)
_CHATGPT_CONTENT = {
    "text": None,
    "multimodal_text": None,
    "thoughts": REASONING,
    "reasoning_recap": REASONING,
    "code": TOOL_USE,
    "user_editable_context": HIDDEN,
    "model_editable_context": HIDDEN,
}
# Slack's other subtypes are its own notices, such as that someone has joined.
_SLACK_POSTS = (None, "bot_message", "thread_broadcast", "file_share", "me_message")


def is_chat(record: Any) -> bool:
    if not isinstance(record, dict):
        return isinstance(record, list)
    return "mapping" in record or isinstance(_CHAT_COLUMNS.pick(record).get("messages"), list)


def names_chats(key: str) -> bool:
    """Whether a list under this key may hold conversations."""
    return "messages" in _CHAT_COLUMNS.locate([key])


def chats_in(where: str, record: Any) -> Iterator[tuple[list[Row], bool]]:
    """The rows of one conversation, or of each that a wrapper such as {"conversations": [...]} holds.

    With them comes whether it is from ChatGPT or Claude.ai, whose ids and fields are known.
    """
    if not is_chat(record):
        raise InputError(f"{where} is not a conversation: it has no list of messages")
    if isinstance(record, list):
        record = {"messages": record}
    if "mapping" in record:
        with shaped_like("a ChatGPT conversation", where):
            session = record.get("conversation_id") or record.get("id")
            yield within(session, record.get("create_time"), _chatgpt(where, record)), True
        return
    chat = _CHAT_COLUMNS.pick(record)
    items = chat["messages"]
    if items and is_chat(items[0]):
        for number, item in enumerate(items, 1):
            yield from chats_in(f"{where}, conversation {number}", item)
        return
    rows = [message_row(f"{where}, message {number}", item) for number, item in enumerate(items, 1)]
    if any(item.get("parent_message_uuid") for item in items):
        with shaped_like("a Claude.ai conversation", where):
            rows = _claude_ai_branch(rows, items, record.get("current_leaf_message_uuid"))
    yield within(chat.get("session"), chat.get("at"), rows), "chat_messages" in record


def within(session: Any, at: Any, rows: Iterable[Row]) -> list[Row]:
    """Give messages their chat's session, and its time until they have their own."""
    placed = []
    for where, fields in rows:
        at = fields.get("at") or at
        placed.append((where, {"session": session} | fields | {"at": at}))
    return placed


def message_row(where: str, record: Any) -> Row:
    """One message: any object with ordinary field names. The names of the rest go under "unused"."""
    record = _unwrapped(record) if isinstance(record, dict) else {}
    fields = MESSAGE_COLUMNS.pick(record)
    is_telegram_notice = record.get("type") == "service" and "action" in record
    if is_telegram_notice or (
        "ts" in record and "type" in record and record.get("subtype") not in _SLACK_POSTS
    ):
        return where, {"skip": "system message"}
    if not MESSAGE_COLUMNS.locate(record).keys() & {"text", "role", "speaker"}:
        raise InputError(f"{where} is not a message or a conversation in any format that memlab reads")
    if any(isinstance(value, dict | list) for name, value in fields.items() if name != "text"):
        raise InputError(f"{where}: a message's id, role, speaker, session and time must be plain values")
    if record.get("content") and isinstance(record["content"], list):
        fields["text"] = record["content"]  # Claude.ai's plain "text" has the thinking mixed in.
    elif "text" not in fields and (record.get("tool_calls") or record.get("function_call")):
        fields["skip"] = TOOL_USE
    if {"sender_name", "timestamp_ms"} <= record.keys():
        fields = {name: _from_messenger(value) for name, value in fields.items()}
    return where, with_one_time(fields) | {"unused": MESSAGE_COLUMNS.unused(record)}


def _unwrapped(record: dict[str, Any]) -> dict[str, Any]:
    """LangChain saves a message's fields under "data" (messages_to_dict) or under "kwargs" (dumps)."""
    inner = record.get("kwargs" if "lc" in record else "data")
    if not (isinstance(inner, dict) and "content" in inner) or "text" in MESSAGE_COLUMNS.locate(record):
        return record
    return {
        name: value for name, value in record.items() if name not in ("lc", "id", "data", "kwargs")
    } | inner


def _from_messenger(value: Any) -> Any:
    """Messenger and Instagram write each UTF-8 byte as a character of its own."""
    with suppress(AttributeError, UnicodeError):
        return value.encode("latin-1").decode()
    return value


def _claude_ai_branch(rows: list[Row], messages: list[dict[str, Any]], leaf: str | None) -> list[Row]:
    """A first message's parent is a placeholder. If a reply has that too, the links are unusable."""
    by_id = {fields["id"]: (where, fields) for where, fields in rows}
    ids, links = list(by_id), [message.get("parent_message_uuid") for message in messages]
    root = next((link for link in links if link not in by_id), None)
    replies = (
        link for link, message in zip(links, messages, strict=True) if message.get("sender") == "assistant"
    )
    if len(ids) < len(rows) or root in replies:
        return rows
    # A message whose parent is missing from the export follows the one before it.
    parents = {
        id: link if link in by_id or link == root else before
        for id, link, before in zip(ids, links, [None, *ids], strict=False)
    }
    branch = _current_branch(parents, leaf, lambda id: by_id[id][1]["at"] or "")
    others = [(where, {"skip": OTHER_BRANCH}) for id, (where, _) in by_id.items() if id not in branch]
    return [by_id[id] for id in branch] + others


def _chatgpt(where: str, chat: dict[str, Any]) -> Iterator[Row]:
    nodes = chat["mapping"]
    branch = _current_branch(
        {id: node.get("parent") for id, node in nodes.items()},
        chat.get("current_node"),
        lambda id: (nodes[id].get("message") or {}).get("create_time") or 0,
    )
    for id in branch:
        if message := nodes[id].get("message"):
            content = message["content"]
            fields = {
                "id": id,
                "role": message["author"]["role"],
                "text": content.get("parts"),
                "at": message.get("create_time"),
                "skip": _chatgpt_skip(message),
            }
            yield f"{where}, message {id}", {name: value for name, value in fields.items() if value}
    for id, node in nodes.items():
        if id not in branch and node.get("message"):
            yield where, {"skip": OTHER_BRANCH}


def _current_branch(
    parents: dict[str, Any], id: str | None, written: Callable[[str], Any]
) -> dict[str, None]:
    """Edits and regenerations fork the tree. The user last saw the path to `id`, or to the newest leaf."""
    if id not in parents:
        inner = set(parents.values())
        id = max((key for key in reversed(parents) if key not in inner), key=written, default=None)
    path: dict[str, None] = {}
    while id in parents:
        if id in path:
            raise ValueError(f"message {id} is its own ancestor")
        path[id] = None
        id = parents[id]
    return dict.fromkeys(reversed(path))


def _chatgpt_skip(message: dict[str, Any]) -> str | None:
    if (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"):
        return HIDDEN
    if message.get("recipient") not in (None, "all"):
        return TOOL_USE
    if message.get("channel") in ("analysis", "commentary"):
        return REASONING
    kind = message["content"].get("content_type", "text")
    return _CHATGPT_CONTENT.get(kind, f"content of type {kind}")
