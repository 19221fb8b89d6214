#!/usr/bin/env bash
# Everything in results/, in about three hours on two idle cores. It needs the `test` and `peers` extras and the
# public data sets. Finished work is cached, so an interrupted run picks up where it stopped.
# Its arguments are llama.cpp's models/ folder, which holds vocabularies, and any file of H100 measurements.
set -euo pipefail
vocabularies=$(realpath "${1:?name the models/ folder of the llama.cpp source}")
measurements=${2:+$(realpath "$2")}
cd "$(dirname "$0")/../.."

memlab reproduce --tables recall updates answers --out results
memlab compare answers-bundled --reader HuggingFaceTB/SmolLM2-1.7B-Instruct:q4_k_m --set budget=500 \
    --sample 50 --n-ctx 2048 --systems full-context buffer hybrid-search tiered oracle --no-measure \
    --out results/answers-bundled
memlab reproduce --dataset locomo --reader none --out results
python -m eval.benchmarks --out results

python eval/scripts/durability.py --out results/durability.csv
python eval/scripts/train_detector.py measure
python eval/scripts/supersession.py
python eval/scripts/scorer_errors.py
python eval/scripts/masking_errors.py > results/masking.txt
python eval/scripts/token_estimate.py "$vocabularies"/ggml-vocab-{qwen2,llama-bpe}.gguf \
    --datasets bundled locomo realmem lifebench > results/token-estimate.csv
python eval/scripts/label_agreement.py > results/label-agreement.txt
python eval/scripts/hardware_buffers.py
python eval/scripts/hardware_validation.py ${measurements:+"$measurements"} --cpu

# The answers and the per-question scores stay; each run's report can be made again by `memlab report`.
find results/recall results/answers -type f ! -name manifest.json ! -name questions.jsonl.gz ! -name hardware.json \
    ! -name summary.csv -delete
find results -type d -empty -delete
