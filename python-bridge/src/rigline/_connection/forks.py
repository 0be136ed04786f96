"""gRPC in a forked child may work or may hang. This turns a hang into an error."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from rigline._errors import RiglineError

T = TypeVar("T")

_SECONDS_AFTER_FORK = 4
_inherited_grpc = False


def fork_error() -> RiglineError:
    return RiglineError(
        "unavailable",
        "A gRPC connection does not survive a fork. "
        'Start processes with the "spawn" or "forkserver" method.',
    )


def unless_stuck_by_fork(connect: Callable[[], T]) -> T:
    if not _inherited_grpc:
        return connect()
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(connect())
        except Exception as error:
            outcome.set_exception(error)

    # gRPC's own deadlines need threads that the fork left behind.
    threading.Thread(target=attempt, daemon=True).start()
    if not wait([outcome], _SECONDS_AFTER_FORK).done:
        raise fork_error()
    return outcome.result()


def _after_fork() -> None:
    global _inherited_grpc
    _inherited_grpc = "grpc" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
