"""Text from a plain, gzipped or zipped file, within the size limit."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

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
