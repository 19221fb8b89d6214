"""`memlab import` on generated ChatGPT exports, whose bulk is tool output and metadata."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

import memlab
from benchmarks import corpus
from benchmarks.timing import MEMLAB, run_process
from memlab.records import Turn

TURNS_PER_MB = 100
_PAGE_CHARACTERS = 400


def _message(turn: Turn, role: str, content: dict[str, Any], **fields: Any) -> dict[str, Any]:
    return {
        "author": {"role": role, "name": "web.run" if role == "tool" else None, "metadata": {}},
        "create_time": turn.time.timestamp(),
        "update_time": None,
        "content": content,
        "status": "finished_successfully",
        "weight": 1.0,
        "metadata": {"request_id": turn.id, "message_type": "next", "timestamp_": "absolute"},
        "recipient": "all",
        "channel": None,
    } | fields


def _search(turn: Turn, size: int) -> list[dict[str, Any]]:
    """A tool call and about `size` bytes of result: half page text, half many small objects."""
    page = (f"{turn.text} " * _PAGE_CHARACTERS)[:_PAGE_CHARACTERS]
    entry = {"type": "search_result", "url": "https://example.org/page", "snippet": page[:250]}
    entry |= {"title": page[:40], "attribution": "example.org"}
    count = max(1, size // len(json.dumps([entry, page])))
    output = {"content_type": "tether_browsing_display", "result": page * count}
    groups = [{"type": "search_result_group", "domain": "example.org", "entries": [entry] * count}]
    return [
        _message(turn, "assistant", {"content_type": "code", "text": turn.text[:60]}, recipient="web.run"),
        _message(turn, "tool", output, metadata={"search_result_groups": groups}),
    ]


def _conversation(turns: Sequence[Turn], size: int) -> dict[str, Any]:
    replies = sum(turn.role == "assistant" for turn in turns)
    tool_bytes = (size - 600 * len(turns)) // max(1, replies) - 1000  # Less the nodes' own fields.
    messages = []
    for turn in turns:
        messages += _search(turn, tool_bytes) if turn.role == "assistant" else []
        messages.append(_message(turn, turn.role, {"content_type": "text", "parts": [turn.text]}))
    ids = [f"{turns[0].session}-{place}" for place in range(len(messages))]
    mapping = {
        id: {
            "id": id,
            "message": {"id": id} | message,
            "parent": ids[place - 1] if place else None,
            "children": ids[place + 1 : place + 2],
        }
        for place, (id, message) in enumerate(zip(ids, messages, strict=True))
    }
    start = turns[0].time.timestamp()
    return {"id": turns[0].session, "create_time": start, "mapping": mapping, "current_node": ids[-1]}


def write_export(path: Path, turns: Sequence[Turn], megabytes: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for number, (_, group) in enumerate(groupby(turns, lambda turn: turn.session)):
            session = list(group)
            file.write("," if number else "[")
            file.write(json.dumps(_conversation(session, megabytes * 10**6 * len(session) // len(turns))))
        file.write("]")


def run(scratch: Path, quick: bool) -> pd.DataFrame:
    small = 1 if quick else 20
    rows = []
    # The middle case has the large file's size and the small one's chats, to tell the reader from the index.
    for number, (megabytes, chats) in enumerate([(small, small), (10 * small, small), (10 * small,) * 2]):
        export, path = scratch / "conversations.json", scratch / f"{number}.db"
        write_export(export, turns := corpus.turns(chats * TURNS_PER_MB), megabytes)
        process = run_process(*MEMLAB, "import", export, "--db", path)
        with memlab.Memory(path) as memory:
            imported = len(memory)
        rows.append(
            {
                "export_mb": export.stat().st_size / 10**6,
                "chat_text_mb": sum(len(turn.text.encode()) for turn in turns) / 10**6,
                "turns": len(turns),
                "imported": imported,
                "seconds": process.seconds,
                "peak_rss_mib": process.peak_rss_mib,
            }
        )
    return pd.DataFrame(rows)
