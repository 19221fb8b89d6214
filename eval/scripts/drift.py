"""Measure how far the gated metrics move when nothing that should matter changes, to size the tolerances of
`memlab check`. Another embedder back end stands in for another processor's arithmetic.

    python eval/drift.py [--dataset bundled] [--out results/drift.csv]
"""

import argparse
from pathlib import Path

import memlab
from memlab.eval.check import TOLERANCES

REFERENCE = "onnx, 1 thread"
HARMLESS = {
    REFERENCE: {"embedder_backend": "onnx", "threads": 1},
    "onnx, 2 threads": {"embedder_backend": "onnx", "threads": 2},
    "onnx, 8 threads": {"embedder_backend": "onnx", "threads": 8},
    "torch": {"embedder_backend": "torch"},
}
HARMFUL = {
    "no keyword weight": {"weights.keyword": 0},
    "no neighbours": {"neighbours": 0},
    "a tenth of the budget": {"budget": memlab.Config().budget // 10},
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--dataset", default="bundled")
    parser.add_argument("--out", type=Path, help="a CSV file for the table")
    arguments = parser.parse_args()

    systems = HARMLESS | {name: HARMLESS[REFERENCE] | knobs for name, knobs in HARMFUL.items()}
    summary = memlab.compare(arguments.dataset, systems, cache=False).summary.set_index("system")
    means = summary[list(TOLERANCES)].dropna(axis="columns")
    change = (means - means.loc[REFERENCE]).drop(REFERENCE)
    change.loc["largest harmless drift"] = change.drop(list(HARMFUL)).abs().max()
    change.loc["tolerance"] = [TOLERANCES[name] for name in change]
    print(f"Change from {REFERENCE}:\n{change.round(4).to_string()}")
    if arguments.out:
        change.round(4).to_csv(arguments.out, index_label="change")


if __name__ == "__main__":
    main()
