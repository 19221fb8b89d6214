"""Many chat sessions at once, a thread each, against one `Memory`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier
from typing import Any

import pandas as pd

import memlab
from benchmarks import corpus
from benchmarks.timing import percentiles, timed
from memlab.records import Turn

ROUNDS = 5


def _load(path: Path, chats: Sequence[Sequence[Turn]], own_scopes: bool) -> dict[str, Any]:
    """Every session starts at the same moment and never pauses, so latency is mostly time in the queue."""
    gate = Barrier(len(chats))

    def chat(number: int) -> list[tuple[str, float | None]]:
        where = {"session": f"chat-{number}", "scope": f"user-{number}" if own_scopes else "default"}
        calls = [
            call
            for question, reply in zip(chats[number][::2], chats[number][1::2], strict=True)
            for call in (
                ("recall", question.text, {}),
                ("add", question.text, {"role": "user"}),
                ("add", reply.text, {"role": "assistant"}),
            )
        ]
        outcomes: list[tuple[str, float | None]] = []
        gate.wait()
        for name, text, options in calls:
            try:
                outcomes.append((name, timed(getattr(memory, name), text, **where, **options)[0]))
            except Exception as error:  # Counting them is the point.
                outcomes.append((type(error).__name__, None))
        return outcomes

    with memlab.Memory(path) as memory, ThreadPoolExecutor(len(chats)) as pool:
        memory.search("warm up")
        before = len(memory)
        wall, outcomes = timed(lambda: [one for own in pool.map(chat, range(len(chats))) for one in own])
        stored = len(memory) - before
    seconds = defaultdict(list)
    errors = Counter(name for name, took in outcomes if took is None)
    for name, took in outcomes:
        if took is not None:
            seconds[name].append(took)
    return {
        "sessions": len(chats),
        "scopes": len(chats) if own_scopes else 1,
        "calls": len(outcomes),
        "errors": errors.total(),
        "error_types": " ".join(errors),
        "turns_lost": len(seconds["add"]) - stored,
        "calls_per_s": len(outcomes) / wall,
        **percentiles("add", seconds["add"]),
        **percentiles("recall", seconds["recall"]),
    }


def run(scratch: Path, quick: bool) -> pd.DataFrame:
    size, count = (100, 10) if quick else (10_000, 200)
    turns = corpus.turns(size + 2 * ROUNDS * count)
    chats = [turns[start : start + 2 * ROUNDS] for start in range(size, len(turns), 2 * ROUNDS)]
    rows = []
    for number, (some, own_scopes) in enumerate([(chats[:1], False), (chats, False), (chats, True)]):
        corpus.build(path := scratch / f"{number}.db", turns[:size])
        rows.append(_load(path, some, own_scopes))
    table = pd.DataFrame(rows)
    table.attrs = {"turns_before": size, "rounds": ROUNDS}
    return table
