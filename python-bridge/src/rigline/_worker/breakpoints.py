"""Makes `breakpoint()` work in an environment."""

import os
import sys
from typing import Any

from rigline._wire.debugging import SOCKET_VARIABLE
from rigline._worker.heartbeat import Heartbeat


def install(heartbeat: Heartbeat) -> None:
    worker = os.getpid()

    def stop(*_: Any, **__: Any) -> None:
        # The test for shared state plays in a forked process, and must not stop.
        if os.getpid() != worker:
            return
        if not (path := os.environ.get(SOCKET_VARIABLE)):
            raise RuntimeError(
                "The environment reached a breakpoint, but this server has no terminal to lend it. "
                "Run it under rigline.serve(), or remove the breakpoint."
            )
        # Imported late, since pdb imports modules such as `code`, which a user's files may hide.
        from rigline._worker.debugger import stop_at

        stop_at(sys._getframe(1), path, heartbeat)

    # With this variable, the user has chosen another debugger, or none.
    if not os.environ.get("PYTHONBREAKPOINT"):
        sys.breakpointhook = stop
