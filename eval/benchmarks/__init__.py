"""The sections of eval/benchmark.py. Each has `run(scratch, quick)`, whose table's `attrs` join the manifest."""
