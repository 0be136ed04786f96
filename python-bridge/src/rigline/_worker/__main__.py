"""`python -m rigline._worker`: answers worker.proto's frames on file descriptor 3."""

from __future__ import annotations

import faulthandler
import os
import select
import signal
import threading
import time
from contextlib import closing, suppress

from rigline._wire.fast_path.quick_poll import QuickPoll
from rigline._wire.messages import worker_pb
from rigline._worker import breakpoints, generators
from rigline._worker.host import Host
from rigline._worker.pipe import Pipe

_PIPE = 3
_SECONDS_TO_CLOSE = 5


def _exit_after_hang_up() -> None:
    """Ends a worker that is stuck inside an environment when its server goes."""
    poll = select.poll()
    poll.register(_PIPE, select.POLLHUP | getattr(select, "POLLRDHUP", 0))
    poll.poll()
    time.sleep(_SECONDS_TO_CLOSE)
    os._exit(1)


def main() -> None:
    # The server quotes our last output, so a crash, or its signal at a deadline, shows the place.
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    # The server decides when we stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    # SDL would turn SIGTERM into a window event that nobody reads.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    generators.install()
    pipe = Pipe(_PIPE)
    threading.Thread(target=_exit_after_hang_up, daemon=True).start()

    poll = select.poll()
    poll.register(_PIPE, select.POLLIN)
    quick = QuickPoll(poll)

    with suppress(ConnectionError), closing(pipe), closing(Host(pipe.send, poll)) as host:
        breakpoints.install(host.heartbeat)
        while True:
            has_lease = host.trainer is not None and host.trainer.is_leased
            descriptor, _ = min(quick.wait(may_spin=has_lease))
            # The server comes first, since it may be ending a trainer's lease.
            if descriptor == _PIPE:
                for frame in pipe.frames():
                    pipe.send(host.answer(worker_pb.Request.FromString(frame)))
            elif host.trainer:
                host.trainer.read(descriptor)


if __name__ == "__main__":
    main()
