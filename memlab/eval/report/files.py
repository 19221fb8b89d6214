"""A run's folder. Its manifest lists the files that memlab wrote there, and no other is ever replaced."""

import gzip
import hashlib
import json
import lzma
import os
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from memlab.errors import InputError
from memlab.eval.report.analysis import Record
from memlab.eval.rows import row_frame
from memlab.paths import replacing

MANIFEST, ROWS, CONTEXTS, COSTS = "manifest.json", "questions.jsonl.gz", "contexts.json.xz", "hardware.json"
_DOCUMENTS = ("summary.csv", "hardware.csv", "report.md", "report.html")
# The last three were drawn by version 0.1.0, and go when its run is replaced.
_FIGURES = ("comparison", "coverage", "latency", "vram", "categories", "gate", "check")
# What rescoring or joining a run changes in its manifest.
_REVISABLE = ("run", "name", "files", "rescored", "scoring_version", "judge")
_LONG_TEXTS = ("context", "evidence_text")
_DIGITS = 9


def check_folder(folder: str | Path, text: bool = True, only_for: Record | None = None) -> None:
    """Make the folder, and refuse it if saving a run there would lose anything but an earlier run.

    `text` says whether the run will be saved with its text. With `only_for`, the manifest of a report that
    was made from saved runs, even an earlier run stays, unless it is the same one.
    """
    folder = Path(folder).expanduser()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot save a run in {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot save a run in {folder}: it is not writable")
    earlier = _saved_manifest(folder)
    for path in _in_the_way(folder):
        if not (earlier and _is_unchanged(path, folder, earlier)):
            raise InputError(
                f"memlab did not write {path}, or it was changed since; move it, or choose another folder"
            )
    if earlier and only_for and _identity(earlier) != _identity(only_for):
        raise InputError(f"{folder} holds another run, which this report would replace; choose a new folder")
    if not text and (folder / ROWS).exists() and any(row.get("question") for row in _read_rows(folder)):
        raise InputError(f"{folder} holds a run with its text, which would be lost; choose a new folder")


def row_files(rows: pd.DataFrame, costs: list[Record], curves: list[Record]) -> dict[str, bytes]:
    """All that cannot be worked out again, apart from the manifest.

    Contexts repeat each other over a longer distance than gzip can see, so they go in a file of their own.
    """
    numbers: dict[str, int] = {}
    records = list(map(_compact, rows.to_dict("records")))
    for record in records:
        for column in _LONG_TEXTS:
            if column in record:
                record[f"{column}_number"] = numbers.setdefault(record.pop(column), len(numbers))
    hardware = {"costs": list(map(_compact, costs)), "curves": list(map(_compact, curves))}
    files = {ROWS: gzip.compress(b"".join(map(_json_line, records)), mtime=0), COSTS: _json_line(hardware)}
    return files | ({CONTEXTS: lzma.compress(_json_line(list(numbers)), preset=2)} if numbers else {})


def write_run(folder: Path, manifest: Record, files: dict[str, bytes]) -> None:
    """Put these files in the place of the folder's earlier run, once all of them are on the disk."""
    listed = manifest | {"files": {name: _checksum(content) for name, content in files.items()}}
    contents = {MANIFEST: json.dumps(listed, indent=1).encode() + b"\n", **files}
    with ExitStack() as pending:  # It unwinds in reverse, so the manifest comes last.
        for name, content in contents.items():
            pending.enter_context(replacing(folder / name)).write_bytes(content)
        for path in _in_the_way(folder):
            if path.relative_to(folder).as_posix() not in contents:
                path.unlink()


def read_run(folder: Path) -> tuple[pd.DataFrame, Record, list[Record], list[Record]]:
    """The rows, the manifest, the costs and the curves."""
    manifest = _read(folder, MANIFEST, _parse_manifest)
    manifest.pop("files", None)
    hardware, records = _read(folder, COSTS, json.loads), _read_rows(folder)
    keys = {column: f"{column}_number" for column in _LONG_TEXTS}
    if any(key in record for record in records for key in keys.values()):
        texts = _read(folder, CONTEXTS, lambda raw: json.loads(lzma.decompress(raw)))
        for record in records:
            record |= {column: texts[record[key]] for column, key in keys.items() if key in record}
    return row_frame(records), manifest, hardware["costs"], hardware["curves"]


def _read(folder: Path, name: str, parse: Callable[[bytes], Any]) -> Any:
    try:
        return parse((folder / name).read_bytes())
    except (OSError, ValueError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{folder} is not a finished run: {name}: {cause}") from error


def _read_rows(folder: Path) -> list[Record]:
    return _read(folder, ROWS, lambda raw: list(map(json.loads, gzip.decompress(raw).splitlines())))


def _parse_manifest(raw: bytes) -> Record:
    manifest = json.loads(raw)
    if not (isinstance(manifest, dict) and {"run", "systems"} <= manifest.keys()):
        raise ValueError("memlab did not write it")
    return manifest


def _saved_manifest(folder: Path) -> Record | None:
    try:
        return _read(folder, MANIFEST, _parse_manifest)
    except InputError:
        return None


def _in_the_way(folder: Path) -> list[Path]:
    """What the folder holds under any name that a save can write."""
    paths = [folder / name for name in (MANIFEST, ROWS, CONTEXTS, COSTS, *_DOCUMENTS)]
    for name in _FIGURES:  # A joined report numbers the figures of its data sets.
        paths += [folder / f"figures/{name}.png", *folder.glob(f"figures/{name}-set[0-9]*.png")]
    if not (folder / "figures").is_dir():
        paths.append(folder / "figures")
    return list(filter(os.path.lexists, paths))


def _is_unchanged(path: Path, folder: Path, manifest: Record) -> bool:
    name = path.relative_to(folder).as_posix()
    if name == MANIFEST or not path.is_file():
        return name == MANIFEST
    if "files" in manifest:
        return manifest["files"].get(name) == _checksum(path.read_bytes())
    # Version 0.1.0 listed no files, but gave all its reports one title.
    return name != "figures" and (path.stem != "report" or b"memlab comparison" in path.read_bytes()[:200])


def _identity(manifest: Record) -> list[str]:
    runs = manifest.get("runs", [manifest])
    fixed = ({name: value for name, value in run.items() if name not in _REVISABLE} for run in runs)
    return sorted(json.dumps(run, sort_keys=True) for run in fixed)


def _checksum(content: bytes) -> str:
    """Git may change a committed run's line ends, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _compact(record: dict[Any, Any]) -> Record:
    return {
        name: float(f"{value:.{_DIGITS}g}") if isinstance(value, float) else value
        for name, value in record.items()
        if pd.isna(value) is not True
    }


def _json_line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"
