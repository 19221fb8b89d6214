"""Text from a plain, gzipped or zipped file, and the JSON values in it, one at a time and within the limits."""

import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

import ijson

from memlab import limits
from memlab.errors import InputError

File = Path | zipfile.Path
_BLOCK = 1 << 16


def suffix(file: File) -> str:
    """The suffix that tells the format: ".csv" for both chats.CSV and chats.csv.gz."""
    return Path(file.name.lower().removesuffix(".gz")).suffix


def check_size(file: object, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise InputError(f"{file} holds more than {limits.FILE_BYTES:,} bytes, unpacked; split it")


def check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    check_size(path, path.stat().st_size)


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    check_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is damaged or is not a {path.suffix} file: {error}") from error


class _Limited(io.RawIOBase):
    """Counts bytes as they are unpacked, since a gzip file does not state its size reliably."""

    def __init__(self, file: File, stream: io.BufferedIOBase) -> None:
        self._file, self._stream, self._size = file, stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._size += count
        check_size(self._file, self._size)
        return count


@contextmanager
def open_text(file: File, encoding: str | None = None) -> Iterator[TextIO]:
    if isinstance(file, Path):
        check_file(file)
    try:
        with file.open("rb") as stored:
            stream: Any = gzip.open(stored) if file.name.lower().endswith(".gz") else stored  # noqa: SIM115
            limited: IO[bytes] = io.BufferedReader(_Limited(file, stream), _BLOCK)
            try:
                text = io.TextIOWrapper(limited, encoding or "utf-8-sig", newline="")
            except LookupError as error:
                raise InputError(
                    f"encoding {encoding!r} is unknown; try cp1252, utf-16 or gb18030"
                ) from error
            yield text
    except UnicodeError as error:
        raise InputError(
            f"{file} is not {encoding or 'UTF-8'} text: save it as UTF-8, or name its encoding with "
            "encoding= (--encoding), such as cp1252, utf-16 or gb18030"
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{file} is damaged: {error}") from error


def read_json(file: File, encoding: str | None = None) -> Iterator[tuple[str, Any]]:
    """Each line of a .jsonl file, or each item of a JSON list, with words that say where it is."""
    with open_text(file, encoding) as text:
        yield from (_lines if suffix(file) in (".jsonl", ".ndjson") else _items)(file, text)


def _lines(file: File, text: TextIO) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text, 1):
        if line.isspace():
            continue
        where = f"{file}, line {number}"
        try:
            value = json.loads(line)
        except RecursionError as error:
            raise _too_deep(where) from error
        except ValueError as error:
            reason = (
                f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            )
            raise InputError(f"{where} is not one whole JSON value ({reason})") from error
        if _depth(value) > limits.NESTING:
            raise _too_deep(where)
        yield where, value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth


def _too_deep(where: str) -> InputError:
    return InputError(f"{where} is nested more than {limits.NESTING} levels deep")


class _Utf8:
    """What ijson reads from. It counts lines, because ijson's errors give no position."""

    def __init__(self, text: TextIO) -> None:
        self._text, self.line, self._next_line = text, 1, 1

    def read(self, size: int) -> bytes:
        chunk = self._text.readline(size)
        if chunk:
            self.line = self._next_line
            self._next_line += chunk.endswith("\n")
        return chunk.encode()


def _items(file: File, text: TextIO) -> Iterator[tuple[str, Any]]:
    # Built from events, since ijson.items() has no depth limit and takes quadratic memory on deep nesting.
    source = _Utf8(text)
    builder, depth, top, count = ijson.ObjectBuilder(), 0, 0, 0
    try:
        for event, value in ijson.basic_parse(source, use_float=True, multiple_values=True, buf_size=_BLOCK):
            if event in ("start_map", "start_array"):
                depth += 1
                if depth > limits.NESTING:
                    raise _too_deep(f"{file}, line {source.line}")
                if depth == 1 and (top := int(event == "start_array")):
                    continue
            elif event in ("end_map", "end_array"):
                depth -= 1
                if depth < top:
                    top = 0
                    continue
            builder.event(event, value)
            if depth == top:
                count += 1
                yield f"{file}, item {count}", builder.value
                builder = ijson.ObjectBuilder()
    except ijson.JSONError as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InputError(
            f"{file}, line {source.line} is not valid JSON ({reason.splitlines()[0]})"
        ) from error


@contextmanager
def shaped_like(kind: str, where: str) -> Iterator[None]:
    """Wrap code that picks a known format apart, so that a value of another shape is named, not a crash."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{where} is not {kind}: {error} is missing") from error
    except (TypeError, AttributeError, ValueError, IndexError, OverflowError) as error:
        raise InputError(f"{where} is not {kind}: {error}") from error
