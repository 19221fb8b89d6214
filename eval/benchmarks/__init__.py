"""One module for each section of the benchmarks. Its `run(scratch, quick)` returns the rows of a table."""
