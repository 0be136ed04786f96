"""Steps that the trainer takes with a private server's workers, while it holds a lease."""

import os
import socket
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from operator import is_
from time import perf_counter
from typing import IO, Any

import numpy as np
from gymnasium import spaces

from rigline._stepping import open_files
from rigline._stepping.direct_results import read_extras
from rigline._stepping.steps import Transition
from rigline._wire.batches import Layout
from rigline._wire.messages import pb
from rigline._wire.shared_arrays import (
    FINISHED,
    STEP_NUMBERS,
    UNFINISHED,
    SharedArrays,
    anonymous_file,
)
from rigline._wire.tensors import Array, write_column

# A program may have restored SIGPIPE's default, which would end it.
_NO_SIGNAL = getattr(socket, "MSG_NOSIGNAL", 0)
_NO_WAIT_SECONDS = 5e-6


class DirectSteps:
    """After Ctrl-C anywhere in here, `finish` can be called again and has the same result."""

    def __init__(self, observations: Layout, actions: Layout, count: int) -> None:
        self._observation_layout, self._action_layout, self._count = observations, actions, count
        #: False once this process has failed to reach a worker.
        self.is_possible = True
        self._is_leased = False
        self._last_request: pb.LanesRequest | None = None
        self._file: IO[bytes] | None = None
        self._arrays: SharedArrays
        self._connections: dict[str, socket.socket] = {}
        self._sockets: list[socket.socket] = []
        self._actions: list[Array] = []
        self._bounds = [_bounds_of(leaf.space) for leaf in actions.leaves]
        self._lease = pb.Lease()
        self._columns: list[pb.Column] = []
        # The numbers of the step before the lease, of the last one sent and of the last finished.
        self._first = self._sent = self._finished = 0
        self._status = FINISHED
        self._finalizer = weakref.finalize(self, _close_all, self._connections, os.getpid())

    @property
    def has_lease(self) -> bool:
        """A lease ends once a request has gone to the server, which is when that gets its id."""
        return self._is_leased and not (self._last_request and self._last_request.id)

    def accept(self, response: pb.LanesResponse) -> None:
        lease, self._is_leased = response.lease, False
        if self._file is None and not open_files.can_open(len(lease.sockets) + 1):
            self.is_possible = False
            return
        try:
            self._connect(lease.sockets[:])
        except OSError as error:
            # A worker that has just died is replaced. Other errors, such as too many files, last.
            self.is_possible = isinstance(error, ConnectionError)
            return
        self._actions, self._lease = self._arrays.actions(lease.action_dtypes), lease
        self._columns = [
            pb.Column(dtype=each.dtype, shape=each.shape, numpy_scalars=each.numpy_scalars)
            for each in response.steps.observations.columns
        ]
        self._first = self._finished = self._sent
        self._status, self._last_request, self._is_leased = FINISHED, None, True

    def begin(self, actions: Any, batched: bool) -> bool:
        """Starts a step. False if it is one for the server, which also reports invalid actions."""
        if self._status != FINISHED or self._finished != self._sent:
            return False
        try:
            parts = self._action_layout.split(actions)
            for index, shared in enumerate(self._actions):
                column = np.asarray(parts[index] if batched else [parts[index]])
                if not _is_plainly_valid(column, shared, self._bounds[index]):
                    return False
                shared[...] = column
        except (TypeError, ValueError, RecursionError):
            return False
        self._sent += 1
        return True

    def finish(self) -> bool:
        """Waits for the step that has begun, if any. False if the server must finish it."""
        if self._finished != self._sent and self._status != UNFINISHED:
            self._status = self._exchange()
            if self._status != UNFINISHED:
                self._finished = self._sent
        return self._finished == self._sent

    def results(self) -> tuple[Transition, pb.Steps]:
        """The last step's arrays, as copies, and a message with all else that it gave."""
        step = self._arrays.steps[self._finished % 2]
        steps, texts = read_extras(step.notes, self._count, self._lease, self._columns)
        layout = self._observation_layout
        columns = [
            leaf.from_texts(texts[index]) if index in texts else step.observations[index].copy()
            for index, leaf in enumerate(layout.leaves)
        ]
        flags = step.terminated.copy(), step.truncated.copy()
        return (layout.join(columns), step.rewards.copy(), *flags), steps

    def message(self, unfinished: bool = False) -> pb.Steps:
        """The last finished step, or the one after it, as the server would have sent it."""
        step = self._arrays.steps[(self._finished + unfinished) % 2]
        steps, texts = read_extras(step.notes, self._count, self._lease, self._columns)
        steps = pb.Steps(
            rewards=step.rewards.tobytes(),
            terminated=step.terminated.tobytes(),
            truncated=step.truncated.tobytes(),
            observations=pb.Batch(columns=self._columns),
            **{field.name: value for field, value in steps.ListFields()},
        )
        for index, shared in step.observations.items():
            steps.observations.columns[index].data = shared.tobytes()
        for index, column in texts.items():
            steps.observations.columns[index].texts.extend(column)
        return steps

    def unfinished_step(self) -> pb.LanesRequest:
        request = pb.LanesRequest(lease_end=pb.LeaseEnd(is_unfinished=True))
        for actions in self._actions:
            write_column(request.step.actions.columns.add(), actions)
        return request

    def end_with(self, request: pb.LanesRequest) -> pb.Steps | None:
        """Has this request say where the lease ended. Returns its last step, if it had any."""
        self._last_request, end = request, request.lease_end
        end.steps = self._finished - self._first
        if end.steps == 0:
            return None
        steps = self.message()
        end.observations.CopyFrom(steps.observations)
        end.action_masks = steps.action_masks
        return steps

    def close(self) -> None:
        self._is_leased = False
        self._finalizer()
        if self._file is not None:
            open_files.close(self._file)

    def _connect(self, paths: Sequence[str]) -> None:
        if self._file is None:
            file, layouts = anonymous_file(), (self._observation_layout, self._action_layout)
            weakref.finalize(self, file.close)
            open_files.note_opened(file)
            self._arrays = SharedArrays(file.fileno(), *layouts, self._count, len(paths))
            self._file = file
        for path, old in list(self._connections.items()):
            if path not in paths or old.fileno() < 0:
                open_files.close(self._connections.pop(path))
        for path in paths:
            if path not in self._connections:
                with socket.socket(socket.AF_UNIX) as connection:
                    connection.connect(path)
                    socket.send_fds(connection, [b"\0"], [self._file.fileno()], _NO_SIGNAL)
                    self._connections[path] = connection.dup()
                self._connections[path].settimeout(None)
                open_files.note_opened(self._connections[path])
        self._sockets = [self._connections[path] for path in paths]

    def _exchange(self) -> int:
        """It needs no deadline, since the server kills a worker that hangs."""
        number = self._sent % STEP_NUMBERS
        message, status = bytes((number,)), FINISHED
        try:
            for connection in self._sockets:
                connection.send(message, _NO_SIGNAL)
            # Waiting first for the worker that was last before usually takes one wake-up in all.
            for place, connection in enumerate(self._sockets[::-1]):
                began = perf_counter()
                answer = connection.recv(STEP_NUMBERS)
                while answer and answer[-1] % STEP_NUMBERS != number:
                    answer = connection.recv(STEP_NUMBERS)
                if not answer:
                    raise ConnectionResetError
                if place and perf_counter() - began > _NO_WAIT_SECONDS:
                    self._sockets = sorted(self._sockets, key=partial(is_, connection))
                status = max(status, answer[-1] // STEP_NUMBERS)
        except OSError as error:
            # Unless another thread closed the socket, a signal's handler raised this.
            if not isinstance(error, ConnectionError) and connection.fileno() >= 0:
                raise
            connection.close()
            return UNFINISHED
        return status


def _bounds_of(space: spaces.Space[Any]) -> tuple[Any, Any] | None:
    """The least and greatest values of a discrete space."""
    if isinstance(space, spaces.Discrete):
        return int(space.start), int(space.start) + int(space.n) - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + (space.nvec - 1)
    return (0, 1) if isinstance(space, spaces.MultiBinary) else None


def _is_plainly_valid(column: Array, shared: Array, bounds: tuple[Any, Any] | None) -> bool:
    if column.shape != shared.shape:
        return False
    if bounds is None:
        return column.dtype == shared.dtype and 1 not in np.isnan(column).tobytes()
    low, high = bounds
    return (
        column.dtype.kind in "iub" and 1 not in (column < low).tobytes() + (column > high).tobytes()
    )


def _close_all(connections: dict[str, socket.socket], pid: int) -> None:
    for connection in connections.values():
        # This wakes a thread that is waiting for a step.
        if os.getpid() == pid:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        open_files.close(connection)
