"""From whatever names a data set to the data set."""

import re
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
from memlab.paths import shipped
from memlab.storage.formats.files import read_json, suffix

NAMES = ("bundled", *PUBLIC_SETS)
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def load_dataset(source: Any, split: str | None = None) -> Dataset:
    """Load a data set by name, from a file, from a `datasets.Dataset` or by its hub id."""
    return _load(source).select(split)


def _load(source: Any) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if not isinstance(source, str | Path):
        return _from_hugging_face("dataset", source)
    if isinstance(source, str) and source.lower() in NAMES:
        return load_public(source.lower()) if source.lower() in PUBLIC_SETS else _bundled()
    path = Path(source).expanduser()
    if suffix(path) in _TABLE_SUFFIXES:
        raise InputError(
            f"{path} is a table; join questions to their chats with memlab.label(chats, questions)"
        )
    if path.exists() or suffix(path) in _FILE_SUFFIXES:
        return _from_file(path)
    if isinstance(source, str) and _HUB_ID.fullmatch(source):
        return _from_hub(source)
    raise InputError(f"data set {str(source)!r} is not a file, a hub id or one of: {', '.join(NAMES)}")


def _bundled() -> Dataset:
    files = sorted(shipped("data").glob("bundled-*.jsonl"))
    dataset = read_native("bundled", chain.from_iterable(map(read_json, files)))
    return replace(
        dataset, credit="memlab's own set, model-written and model-labelled (MIT)", redistributable=True
    )


def _from_file(path: Path) -> Dataset:
    _, first = next(read_json(path), ("", None))
    if isinstance(first, dict) and "qa" in first:
        return read_locomo(path)
    if isinstance(first, dict) and "haystack_sessions" in first:
        return read_longmemeval(path)
    return read_native(path.name, read_json(path))


def _from_hub(id: str) -> Dataset:
    with needs_extra("datasets"):
        import datasets
    try:
        loaded = datasets.load_dataset(id)
    except Exception as error:  # The library raises many unrelated types for a set that it cannot reach.
        raise InputError(f"{id} is not a file, and the hub did not give it as a data set: {error}") from error
    return _from_hugging_face(id, loaded)


def _from_hugging_face(name: str, loaded: Any) -> Dataset:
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
    return read_native(name, records)
