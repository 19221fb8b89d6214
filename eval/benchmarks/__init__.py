"""Sections of eval/benchmark.py. Each has `run(scratch, quick)`; its table's `attrs` join the manifest."""
