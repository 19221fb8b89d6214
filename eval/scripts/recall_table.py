"""Every preset and baseline on every set, with no reader: `python eval/recall_table.py [SET ...]`.

Writes a report for each set to results/recall-SET/, and their joint table to results/recall.csv.
"""

import sys
from pathlib import Path

import pandas as pd
from baselines import baselines

import memlab
from memlab.config import PRESETS
from memlab.eval.report import Report

RESULTS = Path(__file__).parents[2] / "results"
# The LongMemEval sample is all dev; results/fit-default.csv has its recall with the set left out of the fit.
SPLITS = {"bundled": "test", "locomo": "test", "lifebench": "test", "longmemeval": "dev"}
WITH_CHINESE = ("bundled", "lifebench")
COLUMNS = [
    "system",
    "n",
    "recall@10",
    "answerable_recall@10",
    "mrr",
    "evidence_recall",
    "cited_recall",
    "prompt_tokens",
]


def main(names: list[str]) -> None:
    for name in names or SPLITS:
        systems = {preset: preset for preset in PRESETS} | baselines()
        if name in WITH_CHINESE:
            on_multilingual = baselines("multilingual")
            systems |= {f"{kind}, multilingual": on_multilingual[kind] for kind in ("dense", "dense + bm25")}
        memlab.compare(name, systems, split=SPLITS[name]).save(RESULTS / f"recall-{name}", text=False)
    saved = {name: Report.load(folder) for name in SPLITS if (folder := RESULTS / f"recall-{name}").exists()}
    tables = {name: report.summary[COLUMNS] for name, report in saved.items()}
    if "bundled" in saved:
        by_category = saved["bundled"].by("category")
        tables["bundled, cross-language"] = by_category[by_category["category"] == "cross-language"][COLUMNS]
    table = pd.concat(tables, names=["set"]).reset_index("set").round(3)
    table.to_csv(RESULTS / "recall.csv", index=False)
    print(table.pivot_table("recall@10", "system", "set", sort=False).to_string())


if __name__ == "__main__":
    main(sys.argv[1:])
