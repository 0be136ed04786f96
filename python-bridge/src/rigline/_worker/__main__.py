"""`python -m rigline._worker`: answers worker.proto's frames on file descriptor 3."""

from __future__ import annotations

import faulthandler
import os
import select
import signal
import struct
import threading
import time
from contextlib import closing, suppress
from functools import partial
from typing import Any, BinaryIO

from rigline._wire.messages import worker_pb
from rigline._worker.host import Host

_PIPE = 3
_LENGTH = struct.Struct("<I")
_SECONDS_TO_CLOSE = 5


def _exit_after_hang_up() -> None:
    """Ends a worker that is stuck inside an environment when its server goes."""
    poll = select.poll()
    poll.register(_PIPE, select.POLLHUP | getattr(select, "POLLRDHUP", 0))
    poll.poll()
    time.sleep(_SECONDS_TO_CLOSE)
    os._exit(1)


def _send(writer: BinaryIO, reply: Any) -> None:
    frame = reply.SerializeToString()
    writer.write(_LENGTH.pack(len(frame)) + frame)
    writer.flush()


def main() -> None:
    # The server quotes our last output, so a crash, or its signal at a deadline, shows the place.
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    # The server decides when we stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    # SDL would turn SIGTERM into a window event that nobody reads.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    os.set_blocking(_PIPE, True)
    os.set_inheritable(_PIPE, False)
    threading.Thread(target=_exit_after_hang_up, daemon=True).start()

    with (
        suppress(ConnectionError),
        open(_PIPE, "rb", closefd=False) as reader,
        open(_PIPE, "wb", closefd=False) as writer,
        closing(Host(partial(_send, writer))) as host,
    ):
        while len(header := reader.read(_LENGTH.size)) == _LENGTH.size:
            (length,) = _LENGTH.unpack(header)
            frame = reader.read(length)
            if len(frame) < length:
                break
            _send(writer, host.answer(worker_pb.Request.FromString(frame)))


if __name__ == "__main__":
    main()
