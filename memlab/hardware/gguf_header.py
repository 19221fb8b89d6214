"""Reads a GGUF file's header and nothing else.

`gguf.GGUFReader` maps every tensor and builds an array for every token, so it fails on a partial download
and takes seconds on a large vocabulary.
"""

import math
import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGUFReader, GGUFValueType

from memlab.errors import InputError


@dataclass(frozen=True)
class Tensor:
    dimensions: tuple[int, ...]
    bytes: int


@dataclass(frozen=True)
class Header:
    """Arrays are skipped: their keys are in `metadata` with the value None."""

    metadata: dict[str, Any]
    tensors: dict[str, Tensor]


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        if file.read(8) not in (b"GGUF\x02\0\0\0", b"GGUF\x03\0\0\0"):
            raise InputError(f"{path} is not a GGUF file (version 2 or 3, little-endian)")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            data.seek(8)
            try:
                tensor_count, key_count = _number(data, "<Q"), _number(data, "<Q")
                metadata = {_text(data): _value(data) for _ in range(key_count)}
                tensors = {_text(data): _tensor(data) for _ in range(tensor_count)}
            except (struct.error, ValueError, OverflowError) as error:
                raise InputError(f"{path}: the GGUF header is cut short or damaged") from error
            except KeyError as error:
                raise InputError(
                    f"{path}: unknown GGUF type {error}; is the gguf package too old?"
                ) from error
    return Header(metadata, tensors)


def _number(data: mmap.mmap, layout: str) -> Any:
    return struct.unpack(layout, data.read(struct.calcsize(layout)))[0]


def _text(data: mmap.mmap) -> str:
    length = _number(data, "<Q")
    data.seek(length, 1)  # Fails past the end, where a read would copy the rest of the file.
    return data[data.tell() - length : data.tell()].decode(errors="replace")


def _value(data: mmap.mmap) -> Any:
    kind = _number(data, "<I")
    if kind == GGUFValueType.STRING:
        return _text(data)
    if kind != GGUFValueType.ARRAY:
        scalar = np.dtype(GGUFReader.gguf_scalar_to_np[kind])
        return np.frombuffer(data.read(scalar.itemsize), scalar).item()
    kind, count = _number(data, "<I"), _number(data, "<Q")
    if kind == GGUFValueType.STRING:
        for _ in range(count):
            data.seek(_number(data, "<Q"), 1)
    else:
        data.seek(count * np.dtype(GGUFReader.gguf_scalar_to_np[kind]).itemsize, 1)
    return None


def _tensor(data: mmap.mmap) -> Tensor:
    rank = _number(data, "<I")
    if rank > 4:
        raise ValueError("a ggml tensor has at most four dimensions")
    dimensions = tuple(_number(data, "<Q") for _ in range(rank))
    block_weights, block_bytes = GGML_QUANT_SIZES[_number(data, "<I")]
    _number(data, "<Q")  # The offset of its data.
    return Tensor(dimensions, math.prod(dimensions) * block_bytes // block_weights)
