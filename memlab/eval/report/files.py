"""A run's folder."""

import gzip
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from memlab.errors import InputError
from memlab.eval.markup import csv_bytes
from memlab.eval.report import documents
from memlab.eval.rows import row_frame
from memlab.paths import replacing

if TYPE_CHECKING:
    from memlab.eval.report import Report

Record = dict[str, Any]


def write_run(report: "Report", folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lines = report.rows.dropna(axis="columns", how="all").to_json(orient="records", lines=True)
    figures = documents.figures(report)
    files = {
        "questions.jsonl.gz": gzip.compress(lines.encode(), mtime=0),
        "summary.csv": csv_bytes(report.summary),
        "hardware.csv": csv_bytes(report.hardware),
        "hardware.json": json.dumps({"costs": report.cost_records, "curves": report.curve_records}).encode(),
        **{f"figures/{name}.png": image for name, image in figures.items()},
        "report.md": documents.markdown(report, figures).encode(errors="replace"),
        "report.html": documents.html(report, figures, whole_page=True).encode(errors="replace"),
        "manifest.json": json.dumps(report.manifest, indent=1).encode() + b"\n",
    }
    # The manifest goes first and comes back last, so that a half-written folder never passes for a run.
    for stale in ("manifest.json", *(f"figures/{name}.png" for name in documents.FIGURES)):
        (folder / stale).unlink(missing_ok=True)
    for name, content in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)


def read_run(folder: Path) -> tuple[pd.DataFrame, Record, list[Record], list[Record]]:
    """The rows, the manifest, the costs and the curves."""

    def read(name: str, parse: Callable[[bytes], Any]) -> Any:
        try:
            return parse((folder / name).read_bytes())
        except (OSError, ValueError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{folder} is not a finished run: {name}: {cause}") from error

    manifest, hardware = read("manifest.json", json.loads), read("hardware.json", json.loads)
    records = read("questions.jsonl.gz", lambda raw: list(map(json.loads, gzip.decompress(raw).splitlines())))
    return row_frame(records), manifest, hardware["costs"], hardware["curves"]
