"""A stream of lanes that outlives its connection."""

from __future__ import annotations

import threading
from typing import Any

from rigline._connection.transport import MOST_LOSSES, Stream, Transport
from rigline._errors import ConnectionLost, RiglineError
from rigline._stepping.fast_path.direct_stream import DirectStream, has_room
from rigline._wire.messages import pb

_OPENING = -1


class LaneStream:
    """When it is cut off, it opens new lanes and sends the unanswered requests again.

    The new lanes are told what was last seen of the old ones. So a step of an episode that was
    running comes back as a fault, and is never played twice.
    """

    def __init__(self, transport: Transport, opening: bytes) -> None:
        self._transport = transport
        self._opening = opening
        self._unanswered: dict[int, Any] = {}
        # The latest steps of all lanes, and for each lane any later ones that named it.
        self._latest: Any = None
        self._patches: dict[int, tuple[int, Any, Any]] = {}
        self._patch_count = 0
        self._losses = 0
        self._closed = False
        # `rigline.aio` sends on one thread and receives on another.
        self._switching = threading.Lock()
        self._stream, self.description = transport.persist(self._open)

    def send(self, request: Any) -> None:
        with self._switching:
            self._unanswered[request.id] = request
            try:
                self._stream.send(request)
            except RiglineError:
                del self._unanswered[request.id]
                raise

    def receive(self, timeout: float | None = None) -> Any:
        while True:
            try:
                response = self._stream.receive(timeout)
            except ConnectionLost as lost:
                self._resume(lost)
                continue
            self._losses = 0
            request = self._unanswered.pop(response.id)
            if response.HasField("steps"):
                self._remember(request.step.lanes or request.reset.lanes, response.steps)
            return response

    def close(self) -> None:
        with self._switching:
            self._closed = True
            self._stream.close()

    def _remember(self, lanes: Any, steps: Any) -> None:
        if lanes:
            self._patch_count += 1
            self._patches.update(dict.fromkeys(lanes, (self._patch_count, lanes, steps)))
        else:
            self._latest = steps
            self._patches.clear()

    def _open(self, resume: Any = None) -> tuple[Stream | DirectStream, Any]:
        request = pb.LanesRequest(open=pb.Open.FromString(self._opening))
        if resume is not None:
            request.open.resume.CopyFrom(resume)
        if not self._transport.peer().knows("Open", "info_tables"):
            request.open.info_tables = False
        stream = self._call()
        self._unanswered[_OPENING] = request
        try:
            stream.send(request)
            return stream, unless_error(stream.receive()).opened
        except BaseException:
            stream.close()
            raise
        finally:
            del self._unanswered[_OPENING]

    def _call(self) -> Stream | DirectStream:
        transport = self._transport
        # Only a server that this program started may say which socket to open.
        if transport.private and (path := transport.peer().lanes_socket) and has_room():
            return DirectStream(transport, path, self._unanswered)
        return Stream(transport, "EnvironmentService.Lanes", self._unanswered)

    def _resume(self, lost: ConnectionLost) -> None:
        """If it fails, the requests so far have failed with it, and the next one tries again."""
        try:
            stream, description = self._reopen(lost)
            if _spaces(description) != _spaces(self.description):
                stream.close()
                problem = f"The server at {self._transport.address} is back"
                raise RiglineError("conflict", f"{problem}, but the spaces have changed.")
        except RiglineError:
            self._losses = 0
            self._unanswered.clear()
            raise
        with self._switching:
            for request in self._unanswered.values():
                stream.send(request)
            self._stream = stream
            if self._closed:
                stream.close()

    def _reopen(self, lost: ConnectionLost) -> tuple[Stream | DirectStream, Any]:
        address = self._transport.address
        resume = pb.Resume(cause=f"The connection to {address} was lost, and the episode with it.")
        for lanes, steps in self._seen():
            resume.seen.add(
                lanes=lanes,
                observations=steps.observations,
                terminated=steps.terminated,
                truncated=steps.truncated,
            )
        while True:
            self._losses += 1
            peer = self._transport.await_return(lost, self._losses, lambda: self._closed)
            if not peer.knows("Open", "resume"):
                raise lost
            try:
                return self._open(resume)
            except ConnectionLost as again:
                lost = again
            except RiglineError as error:
                # Such as a worker that died while it was starting.
                if error.code != "fault" or self._losses >= MOST_LOSSES:
                    raise

    def _seen(self) -> list[tuple[Any, Any]]:
        patches = {count: (lanes, steps) for count, lanes, steps in self._patches.values()}
        whole = [] if self._latest is None else [((), self._latest)]
        return whole + [patches[count] for count in sorted(patches)]


def unless_error(response: Any) -> Any:
    if response.HasField("error"):
        raise RiglineError(response.error.code, response.error.message)
    return response


def _spaces(description: Any) -> tuple[Any, Any]:
    return description.observation_space, description.action_space
