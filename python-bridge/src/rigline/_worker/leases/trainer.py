"""The worker's connection to its trainer."""

from __future__ import annotations

import os
import select
import socket
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

from rigline._wire.fast_path.fields import Parts
from rigline._wire.messages import worker_pb
from rigline._wire.shared_arrays import FINISHED, LAST, STEP_NUMBERS, UNFINISHED, SharedArrays
from rigline._worker.copies import Copies
from rigline._worker.heartbeat import Heartbeat
from rigline._worker.leases.lease import Lease
from rigline._worker.memory import Growth

_sockets: WeakSet[socket.socket] = WeakSet()


def _close_in_child() -> None:
    """A trainer learns of this worker's death from its socket, which no child may keep open."""
    for each in list(_sockets):
        each.close()


os.register_at_fork(after_in_child=_close_in_child)


class TrainerLink:
    """It lasts from the first lease until the environment is unloaded."""

    def __init__(
        self,
        first: worker_pb.Lease,
        copies: Copies,
        poll: select.poll,
        heartbeat: Heartbeat,
        growth: Growth,
    ) -> None:
        self._copies, self._poll, self._heartbeat, self._growth = copies, poll, heartbeat, growth
        self._lanes, self._workers = first.lane_count, first.workers
        self._log = os.open(first.log_path, os.O_WRONLY | os.O_APPEND)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(first.socket_path)
        Path(first.socket_path).chmod(0o600)
        self._listener.listen()
        _sockets.add(self._listener)
        poll.register(self._listener, select.POLLIN)
        self._connection: socket.socket | None = None
        self._arrays: SharedArrays | None = None
        self._lease: Lease | None = None
        self.is_leased = False
        self._max_growth = 0
        self._number, self._status = -1, UNFINISHED

    def begin_lease(self, terms: worker_pb.Lease) -> None:
        os.ftruncate(self._log, 0)
        self._lease = Lease(terms, self._copies, self._log)
        self.is_leased, self._max_growth = True, terms.max_growth_megabytes

    def end_lease(self, request: worker_pb.Request) -> Parts | None:
        """Returns the steps that the server asks for, if the lease has already played them."""
        self.is_leased = False
        if self._lease is None or request.unfinished_step == 0:
            return None
        return self._lease.take_results(request)

    def has_reseeded(self, unfinished_step: int) -> bool:
        return self._lease is not None and self._lease.has_reseeded(unfinished_step)

    def read(self, descriptor: int) -> None:
        """Call it when one of this link's sockets can be read."""
        connection = self._connection
        if connection is None or descriptor != connection.fileno():
            self._hang_up()
            self._connection, _ = self._listener.accept()
            _sockets.add(self._connection)
            self._poll.register(self._connection, select.POLLIN)
            return
        with suppress(OSError):
            if self._arrays is None:
                if self._map_arrays(connection):
                    return
            elif numbers := connection.recv(STEP_NUMBERS):
                if numbers[-1] != self._number:
                    self._number = numbers[-1]
                    self._status = self._step(self._arrays)
                connection.send(bytes((self._number + STEP_NUMBERS * self._status,)))
                return
        self._hang_up()

    def close(self) -> None:
        self._hang_up()
        self._poll.unregister(self._listener)
        self._listener.close()
        os.close(self._log)

    def _step(self, arrays: SharedArrays) -> int:
        if self._lease is None or not self.is_leased:
            return UNFINISHED
        self._heartbeat.restart()
        status = self._lease.step(arrays, arrays.steps[self._number % 2])
        if status == FINISHED and self._growth.megabytes() > self._max_growth:
            status = LAST
        self.is_leased = status == FINISHED
        return status

    def _map_arrays(self, connection: socket.socket) -> bool:
        """The trainer's first message holds the file of the shared memory."""
        layouts = self._copies.observation_layout, self._copies.action_layout
        for descriptor in socket.recv_fds(connection, 1, 1)[1]:
            with os.fdopen(descriptor, "rb"):
                self._arrays = SharedArrays(descriptor, *layouts, self._lanes, self._workers)
        return self._arrays is not None

    def _hang_up(self) -> None:
        if self._connection is not None:
            self._poll.unregister(self._connection)
            self._connection.close()
        self._connection, self._arrays, self._number = None, None, -1
