"""How often the scorer, or a model judge, gives a planted answer another outcome than its label."""

import argparse
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pandas as pd

from memlab.errors import MemlabError
from memlab.eval.scoring import SCORING_VERSION, score
from memlab.eval.scoring.judge import judge
from memlab.models.readers import load_reader
from memlab.paths import replacing, shipped


def error_rates(planted: pd.DataFrame) -> pd.DataFrame:
    """One row for each split, language and kind, with "all" rows that pool languages and kinds."""
    pooled = pd.concat([planted, planted.assign(language="all")])
    pooled = pd.concat([pooled, pooled.assign(kind="all")])
    groups = pooled.groupby(["scorer", "split", "language", "kind"])["error"]
    return groups.agg(n="size", errors="sum", error_rate="mean").round(3).reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--judge", metavar="SPEC", help="also measure this reader as a judge")
    parser.add_argument("--answers", type=Path, default=shipped("data") / "planted-answers.jsonl")
    parser.add_argument("--out", type=Path, default=Path("results/scorer-errors.csv"))
    arguments = parser.parse_args()

    with arguments.answers.open(encoding="utf-8") as lines:
        planted = pd.read_json(lines, lines=True, dtype=False)
    tables = []
    with ExitStack() as cleanup:
        scorers = {f"rules v{SCORING_VERSION}": partial(score)}
        if arguments.judge:
            reader = cleanup.enter_context(closing(load_reader(arguments.judge)))
            scorers[reader.name] = partial(judge, reader.complete)
        for name, scorer in scorers.items():
            outcomes = [
                scorer(*case).outcome for case in planted[["reply", "answers", "question"]].to_numpy()
            ]
            tables.append(error_rates(planted.assign(scorer=name, error=planted["expected"] != outcomes)))
    table = pd.concat(tables)
    with replacing(arguments.out) as scratch:
        table.to_csv(scratch, index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    try:
        main()
    except (MemlabError, OSError) as error:
        sys.exit(f"scorer_errors: {error}")
