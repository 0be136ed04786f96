"""Protobuf written as a list of buffers, so that a large one is never copied into a message."""

from functools import lru_cache
from typing import TypeAlias

Parts: TypeAlias = list[bytes | bytearray | memoryview]


def delimited(number: int, parts: Parts) -> Parts:
    """A field that holds bytes or a message."""
    return [_head(number, sum(map(len, parts))), *parts]


@lru_cache(1024)
def _head(number: int, size: int) -> bytes:
    return _varint(number << 3 | 2) + _varint(size)


def _varint(value: int) -> bytes:
    written = bytearray()
    while value > 127:
        written.append(value & 127 | 128)
        value >>= 7
    return bytes([*written, value])
