# Copy to .github/workflows/memlab.yml. It needs a committed baseline: run `memlab check --update` once.
name: memory regression gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
      - name: Keep the embedder between runs
        uses: actions/cache@v6
        with:
          path: ~/.cache/huggingface
          key: embedder-${{ matrix.os }}
      # In another project, make memlab one of its dependencies, or install it here from its git URL.
      - run: pip install .
      # Add --dataset and --config to gate your own questions and knobs.
      - run: memlab check --baseline eval/baseline.json --out runs/check
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('runs/check/summary.md') != '' }}
        run: cat runs/check/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: memlab-check-${{ matrix.os }}
          path: runs/check
