"""How often a later statement supersedes an earlier one wrongly, or leaves it. Writes supersession.csv.

    python eval/scripts/supersession.py [--out results]

Each model-labelled pair in data/fact-updates.jsonl goes into a scope of its own, a month apart. The rules
were written with the dev pairs in view, so only the others say how they do on new wording: `test-direct`
states its changes outright, and `test` mostly implies them. A wrong supersession hides a true fact. An update
that supersedes nothing hides nothing, since a context shows what was said later beside the earlier statement.
"""

import argparse
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from memlab import Memory

PAIRS = Path(__file__).parents[2] / "data" / "fact-updates.jsonl"
EARLIER = datetime(2025, 3, 3, 12, tzinfo=UTC)


def observe(memory: Memory, scope: str, earlier: str, later: str) -> dict[str, bool]:
    first = memory.add(earlier, session="earlier", at=EARLIER, scope=scope)
    memory.end_session("earlier", scope=scope)
    memory.add(later, session="later", at=EARLIER + timedelta(30), scope=scope)
    memory.end_session("later", scope=scope)
    facts = memory.frame("facts", scope=scope)
    statuses = [fact.status for fact in facts.itertuples() if first in fact.source_ids]
    return {"extracted": bool(statuses), "superseded": "superseded" in statuses}


def summarise(pairs: pd.DataFrame) -> pd.DataFrame:
    """Counts and rates: `wrong` among the pairs that are both true, `missed` among the real updates."""
    counts = pd.DataFrame(
        {
            "pairs": 1,
            "earlier_extracted": pairs.extracted,
            "compatible": ~pairs.supersedes,
            "wrong": pairs.superseded & ~pairs.supersedes,
            "updates": pairs.supersedes,
            "missed": pairs.supersedes & ~pairs.superseded,
        }
    )
    table = counts.groupby([pairs.split, pairs.language]).sum().reset_index()
    return table.assign(wrong_rate=table.wrong / table.compatible, missed_rate=table.missed / table.updates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args()
    pairs = [json.loads(line) for line in PAIRS.read_text(encoding="utf-8").splitlines()]
    with TemporaryDirectory() as folder, Memory(Path(folder) / "pairs.db") as memory:
        rows = [
            pair | observe(memory, f"pair-{number}", pair["earlier"], pair["later"])
            for number, pair in enumerate(pairs)
        ]
    table = summarise(pd.DataFrame(rows)).round(3)
    options.out.mkdir(parents=True, exist_ok=True)
    table.to_csv(options.out / "supersession.csv", index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
