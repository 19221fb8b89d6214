"""memlab's own export: the records of every tier, as JSON Lines or Parquet."""

import gzip
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from types import NoneType
from typing import Any

from memlab.errors import InputError
from memlab.io.files import check_file, check_size, shaped_like, suffix
from memlab.io.json_values import read_json
from memlab.paths import replacing

Record = dict[str, Any]
_OPENING_KINDS = ("turn", "episode", "forgotten")
_PLAIN = ({str}, {int}, {float}, {bool})


def write_json_lines(path: Path, values: Iterable[Any]) -> int:
    """Gzipped if the name ends in .gz. Only the owner can read it, as it holds private chats."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    count = 0
    with replacing(path) as scratch, opener(scratch, "wb") as file:
        scratch.chmod(0o600)
        for value in values:
            # A lone surrogate becomes its JSON escape.
            file.write(json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
            count += 1
    return count


def write_dump(path: Path, records: Iterable[Record]) -> int:
    if suffix(path) != ".jsonl" and path.suffix.lower() != ".parquet":
        raise InputError(f"{path}: an export's name must end in .jsonl, .jsonl.gz or .parquet")
    if path.exists() and not _is_replaceable(path):
        raise InputError(f"{path} exists and is not a memlab export; choose another name, or remove it")
    if suffix(path) == ".jsonl":
        return write_json_lines(path, records)
    with replacing(path) as scratch:
        count = _write_parquet(scratch, list(records))
        scratch.chmod(0o600)
    return count


def _is_replaceable(path: Path) -> bool:
    """An earlier export, checked to its end, since a user may have added lines of their own to one."""
    try:
        kinds = {record["type"] for record in read_dump(path)}
    except InputError:
        return False
    return not kinds or not kinds.isdisjoint(_OPENING_KINDS)


def is_dump(path: Path, encoding: str | None = None) -> bool:
    if suffix(path) != ".jsonl":
        return suffix(path) == ".parquet"
    opening = islice(read_json(path, encoding), 1)
    return any(_is_record(first) and first["type"] in _OPENING_KINDS for _, first in opening)


def read_dump(path: Path, encoding: str | None = None) -> Iterator[Record]:
    for where, record in _read_parquet(path) if suffix(path) == ".parquet" else read_json(path, encoding):
        if not _is_record(record):
            raise InputError(f'{where} is not a record of a memlab export: it needs "type" and "scope"')
        yield record


def _is_record(value: Any) -> bool:
    """The mark of a forgotten turn has a key in place of a scope, whose name may itself be private."""
    if not isinstance(value, dict):
        return False
    return isinstance(value.get("type"), str) and isinstance(value.get("scope", value.get("key")), str)


def _write_parquet(path: Path, records: list[Record]) -> int:
    """One row a record. A column that holds lists, or values of several types, holds them as JSON."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    fields = {record["type"]: list(record) for record in records}
    columns = {key: [record.get(key) for record in records] for keys in fields.values() for key in keys}
    as_json = [key for key, cells in columns.items() if set(map(type, cells)) - {NoneType} not in _PLAIN]
    for key in as_json:
        columns[key] = [None if cell is None else json.dumps(cell) for cell in columns[key]]
    layout = json.dumps({"fields": fields, "json": as_json})
    pq.write_table(pa.table(columns, metadata={"memlab": layout}), path)
    return len(records)


def _read_parquet(path: Path) -> Iterator[tuple[str, Record]]:
    import pyarrow.parquet as pq

    check_file(path)
    with shaped_like("a memlab export", str(path)), pq.ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(path, sum(group.total_byte_size for group in groups))
        if b"memlab" not in (metadata := file.schema_arrow.metadata or {}):
            raise InputError(f"{path} is not a memlab export; read it with pandas and import the DataFrame")
        layout = json.loads(metadata[b"memlab"])
        rows = (row for batch in file.iter_batches() for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            row |= {key: json.loads(row[key]) for key in layout["json"] if row[key] is not None}
            yield f"{path}, row {number}", {key: row[key] for key in layout["fields"][row["type"]]}
