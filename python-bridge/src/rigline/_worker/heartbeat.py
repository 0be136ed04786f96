"""Shows the server that a long request is moving, so that a deadline is for one call alone."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rigline._wire.fast_path.fields import Parts
from rigline._wire.messages import worker_pb


class Heartbeat:
    """Before each call into an environment: `if monotonic() > heartbeat.due: heartbeat.beat()`."""

    def __init__(self, send: Callable[[Parts], None]) -> None:
        self._send = send
        self.seconds = math.inf
        self.due = math.inf

    def restart(self) -> None:
        self.due = monotonic() + self.seconds

    def beat(self, building: bool = False) -> None:
        if self.seconds < math.inf:
            self._send(
                [worker_pb.Reply(working=worker_pb.Working(building=building)).SerializeToString()]
            )
        self.restart()

    def beat_if_due(self) -> None:
        if monotonic() > self.due:
            self.beat()

    @contextmanager
    def building(self) -> Iterator[None]:
        """Puts the work under the start-up deadline."""
        self.beat(building=True)
        try:
            yield
        finally:
            self.beat()
