"""`observe` on a private server's second socket, since a gRPC call costs many times its work."""

from rigline._connection.transport import Transport
from rigline._stepping import open_files
from rigline._stepping.fast_path.direct_stream import DirectStream
from rigline._stepping.lane_stream import unless_error
from rigline._wire.messages import pb

_MAX_IDLE_STREAMS = 4


class DirectObserver:
    """Each call borrows a stream, so threads may share this object."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._idle: list[DirectStream] = []

    def __reduce__(self) -> tuple[type["DirectObserver"], tuple[Transport]]:
        return DirectObserver, (self._transport,)

    def send(self, request: pb.LanesRequest) -> None:
        """Makes the call `request.observe`, over gRPC if the server has no such socket."""
        stream = self._borrow()
        if stream is None:
            self._transport.call(request.observe, pb.ObserveResponse)
            return
        try:
            stream.send(request)
            response = stream.receive()
        except BaseException:
            stream.close()
            raise
        if len(self._idle) < _MAX_IDLE_STREAMS:
            self._idle.append(stream)
        unless_error(response)

    def _borrow(self) -> DirectStream | None:
        try:
            return self._idle.pop()
        except IndexError:
            transport = self._transport
        # Only a server that this program started may say which socket to open.
        if transport.private and (path := transport.peer().lanes_socket) and open_files.can_open(1):
            return DirectStream(transport, path, lambda: True)
        return None
