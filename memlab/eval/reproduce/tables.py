"""The README's tables. Each is a file in eval/experiments/tables/: one experiment, run on several sets."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict

from memlab.config import read_toml
from memlab.eval.compare import compare
from memlab.eval.experiment import Experiment, find_shipped
from memlab.eval.markup import csv_bytes, markdown_table
from memlab.eval.outputs import Outputs
from memlab.eval.reproduce.fact_updates import later_shown
from memlab.validation import validated

TABLES = ("recall", "updates", "answers")


class TableFile(BaseModel):
    """Each of `runs` changes some keys of the `experiment`. `updates` names each language's other turns."""

    model_config = ConfigDict(extra="forbid")

    columns: list[str] = []
    experiment: dict[str, Any] = {}
    runs: dict[str, dict[str, Any]] = {}
    updates: dict[str, str] = {}


def rebuild_tables(
    sources: Sequence[str | Path], out: Path, **options: Any
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table with its name, as it is finished. `options` are arguments of `compare` for every run.

    A table's files in `out` are written again after each run, and its runs are saved there without text.
    """
    planned = {}
    for path in (find_shipped(source, "experiments/tables", "a table file") for source in sources):
        signatures = {f"{path.stem}.csv": "run,system,", f"{path.stem}.md": _title(path.stem)}
        planned[path.stem] = (Outputs(out, signatures), _plan(path, out / path.stem, options))
    for name, (outputs, runs) in planned.items():
        table = pd.DataFrame()
        for label, run in runs.items():
            rows = run().round(3)
            rows.insert(0, "run", label)
            table = pd.concat([table, rows], ignore_index=True)
            outputs.write(f"{name}.csv", csv_bytes(table))
            outputs.write(f"{name}.md", f"{_title(name)}\n\n{markdown_table(table.fillna(''))}\n")
        yield name, table


def _title(name: str) -> str:
    return f"# memlab reproduce --tables {name}"


def _plan(path: Path, folder: Path, options: dict[str, Any]) -> dict[str, Callable[[], pd.DataFrame]]:
    """The file's runs, checked now so that no mistake in it waits for hours."""
    file = validated(TableFile, read_toml(path), str(path))

    def summary(label: str, arguments: dict[str, Any]) -> pd.DataFrame:
        report = compare(**arguments | options, name=label, out=folder / label, text=False)
        return report.summary[["system", *file.columns]]

    runs: dict[str, Callable[[], pd.DataFrame]] = {}
    for label, changes in file.runs.items():
        experiment = validated(Experiment, file.experiment | changes, f"{path}, run {label!r}")
        runs[label] = partial(summary, label, experiment.arguments(path.parent))
    for language, padding in file.updates.items():
        runs[language] = partial(later_shown, language, padding, options.get("cache", True))
    return runs
