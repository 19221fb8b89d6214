"""Text from a plain, gzipped or zipped file, within the size limit."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from memlab import limits
from memlab.errors import InputError

File = Path | zipfile.Path


def suffix(file: File) -> str:
    """The suffix that tells the format: ".csv" for both chats.CSV and chats.csv.gz."""
    return Path(file.name.lower().removesuffix(".gz")).suffix


def check_size(file: object, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise InputError(f"{file} holds more than {limits.FILE_BYTES:,} bytes, unpacked; split it")


def check_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the files in it, such as {path / '*.jsonl'}")
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    check_size(path, path.stat().st_size)


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    check_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise InputError(f"{path} has a password; unpack it first")
            yield archive
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(f"{path} is damaged or is not a {path.suffix} file: {error}") from error


@contextmanager
def open_text(file: File, encoding: str | None = None) -> Iterator[TextIO]:
    if isinstance(file, Path):
        check_file(file)
    try:
        "".encode(encoding or "utf-8")
    except LookupError as error:
        raise InputError(f"encoding {encoding!r} is unknown; try cp1252, utf-16 or gb18030") from error
    try:
        with file.open("rb") as stored:
            stream: Any = stored
            if file.name.lower().endswith(".gz"):
                stream = gzip.GzipFile(fileobj=stored)
                # A gzip file does not state its size reliably. Seeking unpacks it, as far as it goes.
                check_size(file, stream.seek(limits.FILE_BYTES + 1))
                stream.seek(0)
            yield io.TextIOWrapper(stream, encoding or "utf-8-sig", newline="")
    except UnicodeError as error:
        raise InputError(
            f"{file} is not {encoding or 'UTF-8'} text: save it as UTF-8, or name its encoding with "
            "encoding= (--encoding), such as cp1252, utf-16 or gb18030"
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{file} is damaged: {error}") from error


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
