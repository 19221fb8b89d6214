#!/usr/bin/env bash
# Everything in results/, from an idle machine. Needs the `test` and `peers` extras and the public data sets.
# Finished work is cached, so an interrupted run picks up where it stopped.
set -euo pipefail
cd "$(dirname "$0")/../.."

python eval/recall_table.py
python eval/gate_and_updates.py
for set in locomo longmemeval lifebench; do
    memlab compare retrieval --dataset "$set" --no-text --out "results/retrieval-$set"
done
memlab compare --out results/quick
memlab compare answers-bundled --no-measure --out results/answers-bundled
memlab compare answers-bundled --language zh --systems full-context buffer tiered oracle --no-measure \
    --out results/answers-bundled-zh
memlab compare answers-locomo --no-measure --no-text --out results/answers-locomo
memlab tune ablate --dataset locomo --out results/ablation.csv
memlab tune sweep --dataset locomo --sample 200 --out results/index-sweep.csv
memlab reproduce --dataset locomo --out results
python eval/benchmark.py --out results
python eval/durability.py
python eval/drift.py --out results/drift.csv
python eval/supersession.py
python eval/scorer_errors.py
python eval/hardware_validation.py "$@" --cpu  # Takes the H100 measurements file, if you have one.
