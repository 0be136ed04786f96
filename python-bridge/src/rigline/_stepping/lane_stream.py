"""A stream of lane requests that reconnects when it is cut off."""

import threading
from collections.abc import Sequence
from typing import Any, TypeAlias

from rigline._connection.stream import Stream
from rigline._connection.transport import MAX_LOSSES, Transport
from rigline._errors import ConnectionLost, RiglineError
from rigline._stepping import open_files
from rigline._stepping.fast_path.direct_stream import DirectStream
from rigline._stepping.last_seen import LastSeen
from rigline._stepping.member_changes import MemberChanges
from rigline._wire.messages import pb

_AnyStream: TypeAlias = "Stream[pb.LanesRequest, pb.LanesResponse] | DirectStream"


class Pending:
    """A request, from when it is sent until its caller has taken the response."""

    __slots__ = ("is_deferred", "lanes", "request", "response", "waiter")

    def __init__(
        self, request: pb.LanesRequest, lanes: Sequence[int] = (), is_deferred: bool = False
    ) -> None:
        self.request = request
        #: The lanes that it resets or steps. Empty means all.
        self.lanes = lanes
        #: It came from `VectorEnv.send`, and is kept until `recv` takes it.
        self.is_deferred = is_deferred
        self.response: pb.LanesResponse | None = None
        #: In `rigline.aio`, the future that a task awaits.
        self.waiter: Any = None


class InFlight(dict[int, Pending]):
    """The pending requests by id, in the order sent."""

    is_opening = False

    def unanswered(self) -> list[Pending]:
        return [pending for pending in list(self.values()) if pending.response is None]

    def is_idle(self) -> bool:
        return not self.is_opening and not self.unanswered()


class LaneStream:
    """After a lost connection it opens new lanes, and sends the unanswered requests again.

    The new lanes are told what was last seen of the old ones. So a step of an episode that was
    running comes back as a fault, and is never played twice.
    """

    def __init__(self, transport: Transport, opening: bytes, count: int) -> None:
        self.in_flight = InFlight()
        self.last_seen = LastSeen(count)
        self._changes = MemberChanges(count)
        self._transport = transport
        self._opening = opening
        self._last_id = 0
        self._losses = 0
        self._closed = False
        # `rigline.aio` sends on one thread and receives on another.
        self._switching = threading.Lock()
        self._stream, self.description = transport.with_retries(self._open)

    def send(self, pending: Pending) -> None:
        request = pending.request
        with self._switching:
            request.id = self._last_id = (self._last_id + 1) & 0xFFFFFFFF
            self.in_flight[self._last_id] = pending
            try:
                self._stream.send(request)
            except RiglineError:
                del self.in_flight[self._last_id]
                raise

    def receive(self, timeout: float | None = None) -> Pending:
        """The next request to be answered. It stays in flight until it is passed to `finish`."""
        while True:
            try:
                response = self._stream.receive(timeout)
            except ConnectionLost as lost:
                self._resume(lost)
                continue
            self._losses = 0
            pending = self.in_flight[response.id]
            if response.HasField("members"):
                self._changes.add(pending.request.member, response.members.results)
            pending.response = response
            return pending

    def finish(self, pending: Pending, steps: pb.Steps | None = None) -> None:
        if steps is not None:
            self.last_seen.add(pending.lanes, steps)
        self.in_flight.pop(pending.request.id, None)

    def close(self) -> None:
        with self._switching:
            self._closed = True
            self._stream.close()

    def _open(self, resume: pb.Resume | None = None) -> tuple[_AnyStream, pb.Description]:
        request = pb.LanesRequest(open=pb.Open.FromString(self._opening))
        if resume is not None:
            request.open.resume.CopyFrom(resume)
        stream = self._connect()
        self.in_flight.is_opening = True
        try:
            stream.send(request)
            description = unless_error(stream.receive()).opened
            if isinstance(stream, DirectStream) and not description.is_built_in:
                stream.sleep_while_waiting()
            return stream, description
        except BaseException:
            stream.close()
            raise
        finally:
            self.in_flight.is_opening = False

    def _connect(self) -> _AnyStream:
        transport, is_idle = self._transport, self.in_flight.is_idle
        # Only a server that this program started may say which socket to open.
        if transport.private and (path := transport.peer().lanes_socket) and open_files.can_open(1):
            return DirectStream(transport, path, is_idle)
        return Stream(transport, pb.LanesRequest, pb.LanesResponse, is_idle)

    def _resume(self, lost: ConnectionLost) -> None:
        """If this fails, the requests in flight have failed too, and the next one tries again."""
        try:
            stream, description = self._reopen(lost)
        except RiglineError:
            self._losses = 0
            raise
        if _spaces(description) != _spaces(self.description):
            stream.close()
            self._losses = 0
            problem = f"The server at {self._transport.address} is back"
            raise RiglineError("conflict", f"{problem}, but the spaces have changed.")
        with self._switching:
            for pending in self.in_flight.unanswered():
                stream.send(pending.request)
            self._stream = stream
            if self._closed:
                stream.close()

    def _reopen(self, lost: ConnectionLost) -> tuple[_AnyStream, pb.Description]:
        address = self._transport.address
        resume = pb.Resume(cause=f"The connection to {address} was lost, and the episode with it.")
        self._changes.write(resume)
        # Responses that have arrived, and that nobody has taken yet, are the newest.
        untaken = [
            (each.lanes, each.response.steps)
            for each in list(self.in_flight.values())
            if each.response is not None and each.response.HasField("steps")
        ]
        for lanes, steps in self.last_seen.entries() + untaken:
            flags = {"terminated": steps.terminated, "truncated": steps.truncated}
            resume.seen.add(lanes=lanes, observations=steps.observations, **flags)
        while True:
            self._losses += 1
            self._transport.reconnect(lost, self._losses, lambda: self._closed)
            try:
                return self._open(resume)
            except ConnectionLost as again:
                lost = again
            except RiglineError as error:
                # Such as a worker that died while it was starting.
                if error.code != "fault" or self._losses >= MAX_LOSSES:
                    raise


def unless_error(response: pb.LanesResponse) -> pb.LanesResponse:
    if response.HasField("error"):
        raise RiglineError(response.error.code, response.error.message)
    return response


def _spaces(description: pb.Description) -> tuple[pb.Space, pb.Space]:
    return description.observation_space, description.action_space
