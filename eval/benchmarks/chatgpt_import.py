"""`memlab import` on a generated ChatGPT export with long replies."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import memlab
from eval.benchmarks import corpus
from eval.benchmarks.timing import MEMLAB, Row, run_process
from memlab.models.token_table import token_table
from memlab.records import Turn


def _message(turn: Turn) -> dict[str, Any]:
    return {
        "id": turn.id,
        "author": {"role": turn.role, "name": None, "metadata": {}},
        "create_time": turn.time.timestamp(),
        "content": {"content_type": "text", "parts": [turn.text]},
        "status": "finished_successfully",
        "weight": 1.0,
        "metadata": {},
        "recipient": "all",
    }


def _conversation(turns: Sequence[Turn]) -> dict[str, Any]:
    ids = [turn.id for turn in turns]
    mapping = {
        turn.id: {
            "id": turn.id,
            "message": _message(turn),
            "parent": ids[place - 1] if place else None,
            "children": ids[place + 1 : place + 2],
        }
        for place, turn in enumerate(turns)
    }
    start = turns[0].time.timestamp()
    return {"id": turns[0].session, "create_time": start, "mapping": mapping, "current_node": ids[-1]}


def write_export(path: Path, turns: Sequence[Turn]) -> Path:
    chats = [_conversation(list(chat)) for _, chat in groupby(turns, lambda turn: turn.session)]
    path.write_text(json.dumps(chats), encoding="utf-8")
    return path


def run(scratch: Path, quick: bool) -> list[Row]:
    turns, path = corpus.long_turns(200 if quick else 20_000), scratch / "memory.db"
    export = write_export(scratch / "conversations.json", turns)
    token_table()  # A machine builds it once, and the `startup` section times that.
    process = run_process(*MEMLAB, "import", export, "--db", path)
    with memlab.Memory(path) as memory:
        imported = len(memory)
    row = {
        "turns": len(turns),
        "imported": imported,
        "text_mb": sum(len(turn.text.encode()) for turn in turns) / 10**6,
        "export_mb": export.stat().st_size / 10**6,
        "seconds": process.seconds,
        "peak_rss_mib": process.peak_rss_mib,
        "file_mib": path.stat().st_size / 2**20,
    }
    return [row]
