"""The worker's end of its socket: frames in, frames out."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress

from rigline._wire.fast_path.fields import Parts

_LENGTH = struct.Struct("<I")
_CHUNK = 1 << 16
# Room for a batch of images, so that we need not wait for the server to read each piece.
_SEND_BUFFER = 4 << 20


class Pipe:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._held = bytearray()
        with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as same:
            same.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        os.set_blocking(descriptor, True)
        os.set_inheritable(descriptor, False)
        self._writer = open(descriptor, "wb", _CHUNK, closefd=False)  # noqa: SIM115

    def frames(self) -> Iterator[bytes]:
        """Reads once, and gives the frames that are whole. It raises if the server has hung up."""
        if not (chunk := os.read(self._descriptor, _CHUNK)):
            raise ConnectionAbortedError
        held = self._held
        held += chunk
        while len(held) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(held)[0]
            if len(held) < end:
                break
            frame = bytes(held[_LENGTH.size : end])
            del held[:end]
            yield frame

    def send(self, parts: Parts) -> None:
        self._writer.writelines([_LENGTH.pack(sum(map(len, parts))), *parts])
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
