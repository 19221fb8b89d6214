"""The messages in the JSON that chat apps export: ChatGPT, Claude.ai, Claude Code, OpenAI and ShareGPT."""

from collections.abc import Iterable, Iterator
from typing import Any

from memlab.errors import InputError
from memlab.io.files import shaped_like
from memlab.io.messages import HIDDEN, MESSAGE_COLUMNS, REASONING, TOOL_USE, written_time
from memlab.io.tables import Columns, Row

_CHAT_COLUMNS = Columns(
    {
        "messages": "chatmessages messages conversations conversation turns chats",
        "session": "conversationid sessionid uuid id",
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
_CLAUDE_CODE_KEYS = {"sessionId", "leafUuid", "parentUuid", "snapshot"}
_CLAUDE_CODE_COMMANDS = (
    "<command-",
    "<local-command-",
    "<bash-",
    "<system-reminder>",
    "[Request interrupted",
)


def is_chat(record: Any) -> bool:
    if not isinstance(record, dict):
        return isinstance(record, list)
    return "mapping" in record or isinstance(_CHAT_COLUMNS.pick(record).get("messages"), list)


def names_chats(key: str) -> bool:
    """Whether a list under this key may hold conversations."""
    return "messages" in _CHAT_COLUMNS.locate([key])


def chats_in(where: str, record: Any) -> Iterator[list[Row]]:
    """The rows of one conversation, or of each that a wrapper such as {"conversations": [...]} holds."""
    if not is_chat(record):
        raise InputError(f"{where} is not a conversation: it has no list of messages")
    if isinstance(record, dict) and "mapping" in record:
        with shaped_like("a ChatGPT conversation", where):
            session = record.get("conversation_id") or record.get("id")
            rows = _within(session, record.get("create_time"), _chatgpt(where, record))
        yield rows
        return
    chat = _CHAT_COLUMNS.pick(record) if isinstance(record, dict) else {"messages": record}
    items = chat.pop("messages")
    if items and is_chat(items[0]):
        for number, item in enumerate(items, 1):
            yield from chats_in(f"{where}, conversation {number}", item)
        return
    rows = [message_row(f"{where}, message {number}", item) for number, item in enumerate(items, 1)]
    yield _within(chat.get("session"), chat.get("at"), rows)


def _within(session: Any, at: Any, rows: Iterable[Row]) -> list[Row]:
    """Give messages their chat's session, and its time until they have their own."""
    placed = []
    for where, fields in rows:
        at = written_time(fields) or at
        placed.append((where, {"session": session} | fields | {"at": at}))
    return placed


def message_row(where: str, record: Any) -> Row:
    """One message of Claude.ai, OpenAI or ShareGPT, or any object with ordinary field names."""
    fields = MESSAGE_COLUMNS.pick(record) if isinstance(record, dict) else {}
    if not fields.keys() & {"text", "role", "speaker"}:
        raise InputError(f"{where} is not a message or a conversation in any format that memlab reads")
    if any(isinstance(value, dict | list) for name, value in fields.items() if name != "text"):
        raise InputError(f"{where}: a message's id, role, speaker, session and time must be plain values")
    if record.get("content") and isinstance(record["content"], list):
        fields["text"] = record["content"]  # Claude.ai's plain "text" has the thinking mixed in.
    elif "text" not in fields and (record.get("tool_calls") or record.get("function_call")):
        fields["skip"] = TOOL_USE
    return where, fields


def is_claude_code(record: Any) -> bool:
    return isinstance(record, dict) and "type" in record and not _CLAUDE_CODE_KEYS.isdisjoint(record)


def claude_code_row(where: str, record: Any) -> Row:
    with shaped_like("a Claude Code record", where):
        if record["type"] not in ("user", "assistant"):
            return where, {"skip": "not a message"}
        content = record["message"]["content"]
        fields = {"id": record["uuid"], "session": record["sessionId"], "at": record.get("timestamp")}
        if record.get("isSidechain"):
            fields["skip"] = "subagent message"
        elif any(map(record.get, ("isMeta", "isCompactSummary", "isApiErrorMessage"))):
            fields["skip"] = HIDDEN
        elif isinstance(content, str) and content.startswith(_CLAUDE_CODE_COMMANDS):
            fields["skip"] = "command or its output"
        return where, fields | {"role": record["type"], "text": content}


def _chatgpt(where: str, chat: dict[str, Any]) -> Iterator[Row]:
    nodes = chat["mapping"]
    branch = _current_branch(nodes, chat.get("current_node"))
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
            yield where, {"skip": "edited or regenerated branch"}


def _current_branch(nodes: dict[str, Any], id: str | None) -> dict[str, None]:
    """Edits and regenerations fork the tree; the user last saw the path from its root to `id`."""
    if id not in nodes:
        parents = {node.get("parent") for node in nodes.values()}
        leaves = [key for key in nodes if key not in parents]
        id = max(
            leaves, key=lambda key: (nodes[key].get("message") or {}).get("create_time") or 0, default=None
        )
    path: dict[str, None] = {}
    while id in nodes:
        if id in path:
            raise ValueError(f"message {id} is its own ancestor")
        path[id] = None
        id = nodes[id].get("parent")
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
