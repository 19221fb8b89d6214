"""From whatever names a data set to the data set."""

import re
import shlex
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from memlab.errors import InputError, needs_extra
from memlab.eval.datasets.dataset import Dataset
from memlab.eval.datasets.locomo import read_locomo
from memlab.eval.datasets.longmemeval import read_longmemeval
from memlab.eval.datasets.native import read_native
from memlab.eval.datasets.public import PUBLIC_SETS, load_public
from memlab.io.files import check_file, suffix
from memlab.io.json_values import read_json
from memlab.io.tables import TABLE_SUFFIXES, keyword
from memlab.io.times import TimeReader
from memlab.paths import shipped

NAMES = ("bundled", *PUBLIC_SETS)
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIXES = (".json", ".jsonl", ".ndjson")
_CHAT_SUFFIXES = (".zip", ".db", ".sqlite", ".txt", ".md")


def load_dataset(
    source: Any,
    split: str | None = None,
    *,
    encoding: str | None = None,
    date_order: str | None = None,
    timezone: str | None = None,
) -> Dataset:
    """Load a data set by name, from a file, from a `datasets.Dataset` or by its hub id.

    `encoding`, `date_order` and `timezone` say how to read a set in the native format.
    """
    return _load(source, TimeReader.of(date_order, timezone), encoding).select(split)


def _load(source: Any, times: TimeReader, encoding: str | None) -> Dataset:
    if isinstance(source, Dataset):
        if not source.questions:
            raise InputError(f"{source.name} holds no questions")
        return source
    if not isinstance(source, str | Path):
        return _from_hugging_face("dataset", source, times)
    if isinstance(source, str) and source.lower() in NAMES:
        return load_public(source.lower()) if source.lower() in PUBLIC_SETS else _bundled()
    path = Path(source).expanduser()
    if path.is_dir():
        raise InputError(
            f"{path} is a folder; name the data set's file. If it holds chats, {_how_to_label(path)}"
        )
    if suffix(path) in TABLE_SUFFIXES:
        raise InputError(
            f"{path} is a table, not a labelled set. If it holds chats, {_how_to_label(path)}. "
            "If it holds questions, join them to their chats with memlab.label(chats, questions)"
        )
    if path.exists() or suffix(path) in _FILE_SUFFIXES:
        return _from_file(path, times, encoding)
    if isinstance(source, str) and _HUB_ID.fullmatch(source):
        return _from_hugging_face(source, _from_hub(source), times)
    raise InputError(f"data set {str(source)!r} is not a file, a hub id or one of: {', '.join(NAMES)}")


def _bundled() -> Dataset:
    files = sorted(shipped("data").glob("bundled-*.jsonl"))
    dataset = read_native("bundled", chain.from_iterable(map(read_json, files)), TimeReader())
    return replace(dataset, credit="memlab's own set, model-written and model-labelled (MIT)")


def _from_file(path: Path, times: TimeReader, encoding: str | None) -> Dataset:
    check_file(path)
    if suffix(path) in _CHAT_SUFFIXES:
        raise InputError(f"{path} has no labelled questions; {_how_to_label(path)}")
    _, first = next(read_json(path, encoding), ("", None))
    first = first[0] if isinstance(first, list) and first else first
    if isinstance(first, dict) and "qa" in first:
        return read_locomo(path)
    if isinstance(first, dict) and "haystack_sessions" in first:
        return read_longmemeval(path)
    if isinstance(first, dict) and "questions" not in map(keyword, first):
        raise InputError(f"{path} has no labelled questions; {_how_to_label(path)}")
    return read_native(path.name, read_json(path, encoding), times)


def _how_to_label(path: Path) -> str:
    return f"draft some with `memlab label {shlex.quote(str(path))} --out labels.jsonl`, and use that file"


def _from_hub(id: str) -> Any:
    with needs_extra("datasets"):
        import datasets
    try:
        return datasets.load_dataset(id)
    except Exception as error:  # The library raises many unrelated types for a set that it cannot reach.
        raise InputError(f"{id} is not a file, and the hub did not give it as a data set: {error}") from error


def _from_hugging_face(name: str, loaded: Any, times: TimeReader) -> Dataset:
    """A `DatasetDict`'s dev (or validation) and test parts mark the rows that have no split of their own."""
    parts = loaded if isinstance(loaded, dict) else {"": loaded}
    if not all(hasattr(rows, "column_names") for rows in parts.values()):
        raise InputError(f"a data set is a name, a path or a datasets.Dataset, not a {type(loaded).__name__}")
    splits = {"train": "dev", "dev": "dev", "validation": "dev", "test": "test"} if len(parts) > 1 else {}
    records = (
        (f"{name} {part}".strip() + f", row {number}", row | {"split": row.get("split") or splits.get(part)})
        for part, rows in parts.items()
        for number, row in enumerate(rows, 1)
    )
    return read_native(name, records, times)
