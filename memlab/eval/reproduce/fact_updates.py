"""Never the old without the new: whether a context that shows a statement also shows its later change."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from memlab.config import Config
from memlab.eval.datasets import load_dataset
from memlab.eval.metrics import is_shown
from memlab.eval.replay import open_memory
from memlab.io.json_values import read_json
from memlab.paths import shipped
from memlab.records import Turn

OTHER_TURNS = 2000


def later_shown(language: str, padding: Any, cache: bool = True) -> pd.DataFrame:
    """A row for each test split of data/fact-updates.jsonl, with its pairs hidden among `padding`'s turns."""
    pairs = [
        pair
        for _, pair in read_json(shipped("data") / "fact-updates.jsonl")
        if pair["supersedes"] and pair["split"].startswith("test") and pair["language"] == language
    ]
    others = max(load_dataset(padding).conversations, key=lambda one: len(one.turns)).turns[:OTHER_TURNS]
    shown = pd.DataFrame(_ask(pairs, sorted(others, key=lambda turn: turn.time), cache))
    table = shown.groupby("split", as_index=False).agg(
        pairs=("earlier", "size"), earlier_shown=("earlier", "sum"), both_shown=("both", "sum")
    )
    table.insert(0, "system", "tiered")
    return table.assign(later_shown_too=table["both_shown"] / table["earlier_shown"], other_turns=len(others))


def _ask(pairs: list[dict[str, Any]], others: list[Turn], cache: bool) -> Iterator[dict[str, Any]]:
    """The message is the earlier statement itself, which favours it over the later one as much as any can."""
    places = {"earlier": others[len(others) // 3], "later": others[2 * len(others) // 3]}
    with open_memory(Config(), cache) as memory:
        memory.add_many(others)
        memory.end_session(None)
        for number, pair in enumerate(pairs):
            ids = memory.add_many(
                replace(place, id=f"{part}-{number}", text=pair[part], role="user", speaker=None)
                for part, place in places.items()
            )
            text = memory.recall(pair["earlier"], now=others[-1].time).text
            earlier, later = (is_shown(pair[part], text) for part in places)
            yield {"split": pair["split"], "earlier": earlier, "both": earlier and later}
            memory.forget(ids, scrub=False)
