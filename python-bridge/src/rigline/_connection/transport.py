"""gRPC calls, with every failure as a RiglineError.

grpc is imported on first use, so that a worker, which imports this package, never loads it.
"""

import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar, cast

from google.protobuf.message import Message

from rigline._connection.forks import fork_error, unless_stuck_by_fork
from rigline._connection.tls import TLS
from rigline._connection.versions import Peer
from rigline._errors import ConnectionLost, RiglineError
from rigline._version import VERSION
from rigline._wire.messages import pb, services

T = TypeVar("T")
Q = TypeVar("Q", bound=Message)
R = TypeVar("R", bound=Message)
R_co = TypeVar("R_co", covariant=True)

RECONNECT_TIMEOUT = 60.0
KEEPALIVE = 20.0
# A request that brings its server down must not be sent for ever.
MAX_LOSSES = 5

# Each method has a request type of its own, which therefore names it.
_METHODS = {
    each.input_type.name: (service, each) for service in services for each in service.methods
}
_SECONDS_TO_CONNECT = 20
_SECONDS_FOR_A_TRY = 5
_SECONDS_BETWEEN_TRIES = 0.1
_OPTIONS = {
    "grpc.max_send_message_length": -1,
    "grpc.max_receive_message_length": -1,
    # A unary error travels as metadata, and may hold a traceback.
    "grpc.max_metadata_size": 64 << 10,
    "grpc.absolute_max_metadata_size": 128 << 10,
    # A restarted server should be found at once, whatever other channels have seen.
    "grpc.use_local_subchannel_pool": 1,
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.enable_retries": 0,
}
_LOCAL = re.compile(r"unix:|(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\])(:|$)", re.IGNORECASE)
# How gRPC words a connection that ended under a call, whatever status it then picks.
_CUT_OFF = re.compile("RST_STREAM|Stream removed|GOAWAY|Socket closed", re.IGNORECASE)
_STATUS_CODES = {
    "CANCELLED": "cancelled",
    "DEADLINE_EXCEEDED": "unavailable",
    "INVALID_ARGUMENT": "invalid_argument",
    "NOT_FOUND": "not_found",
    "PERMISSION_DENIED": "not_allowed",
    "RESOURCE_EXHAUSTED": "invalid_argument",
    "UNAUTHENTICATED": "unauthenticated",
    "UNAVAILABLE": "unavailable",
}


class Call(Protocol[R_co]):
    """A gRPC call that streams its responses."""

    def __next__(self) -> R_co: ...
    def cancel(self) -> bool: ...


class Transport:
    """A channel to one server, opened on first use.

    `private` says that this program started the server, and trusts it.
    """

    def __init__(
        self,
        address: str,
        token: str | None = None,
        private: bool = False,
        reconnect_timeout: float = RECONNECT_TIMEOUT,
        keepalive: float = KEEPALIVE,
        tls: TLS | None = None,
    ) -> None:
        self.address = address
        self._tls = tls
        self.private = private
        self.token = token
        # A private server is never restarted, so there is nothing to wait for.
        self._reconnect_timeout = 0 if private else reconnect_timeout
        self._keepalive = keepalive
        self._has_connected = False
        self._metadata: tuple[tuple[str, str], ...] = (("rigline-version", VERSION),)
        if token:
            self._metadata += (("authorization", f"Bearer {token}"),)
        self._channel: Any = None
        self._peer: Peer | None = None
        # The process that opened the channel.
        self._pid: int | None = None
        self._opening = threading.Lock()
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        timeouts = self._reconnect_timeout, self._keepalive
        return Transport, (self.address, self.token, self.private, *timeouts, self._tls)

    def peer(self, timeout: float | None = None) -> Peer:
        """Connects, if need be, and learns what the server understands."""
        self.check_usable()
        peer = self._peer
        if peer is None:
            seconds = min(timeout or _SECONDS_TO_CONNECT, _SECONDS_TO_CONNECT)
            peer = self._peer = unless_stuck_by_fork(lambda: self._connect(seconds))
            self._has_connected = True
        return peer

    def call(self, request: Message, response_type: type[R]) -> R:
        """Makes the unary call that takes this request, again if the connection is lost."""
        ensure_key(request)

        def attempt() -> R:
            self.peer().check(request)
            return self._unary(request, response_type, None)

        return self.with_retries(attempt)

    def with_retries(self, attempt: Callable[[], T]) -> T:
        """Runs it again each time that the connection is lost and comes back."""
        losses = 0
        while True:
            try:
                return attempt()
            except ConnectionLost as lost:
                losses += 1
                self.reconnect(lost, losses)

    def reconnect(
        self, lost: ConnectionLost, losses: int, is_cancelled: Callable[[], bool] = bool
    ) -> Peer:
        """Waits for the server. `losses` counts the caller's losses in a row, with this one."""
        if not self._has_connected or losses > MAX_LOSSES:
            raise lost
        deadline = time.monotonic() + self._reconnect_timeout
        while not is_cancelled():
            try:
                return self.peer(max(deadline - time.monotonic(), _SECONDS_FOR_A_TRY))
            except ConnectionLost as error:
                if time.monotonic() >= deadline:
                    seconds = self._reconnect_timeout
                    waited = f" It was not back within {seconds:g} s (reconnect_timeout)."
                    message = error.message + (waited if seconds else "")
                    raise ConnectionLost(error.code, message) from None
            time.sleep(_SECONDS_BETWEEN_TRIES)
        raise RiglineError("cancelled", "The call was cancelled.")

    def subscribe(self, request: Message, response_type: type[R]) -> Call[R]:
        """Starts a call whose responses are a stream, which `next_response` reads."""
        self.peer().check(request)
        stub = self._stub(self._channel.unary_stream, type(request), response_type)
        return cast("Call[R]", stub(request, metadata=self._metadata))

    def next_response(self, call: Call[R]) -> R | None:
        """None once the stream has ended."""
        self.check_process()
        try:
            return next(call, None)
        except Exception as error:
            raise self.translate(error) from None

    def converse(
        self, requests: Iterator[Q], request_type: type[Q], response_type: type[R]
    ) -> Call[R]:
        """The caller passes each request to `peer().check`, as `Stream` does."""
        self.peer()
        stub = self._stub(self._channel.stream_stream, request_type, response_type)
        return cast("Call[R]", stub(requests, metadata=self._metadata))

    def check_usable(self) -> None:
        if self._closed:
            raise RiglineError("unavailable", f"The connection to {self.address} is closed.")
        self.check_process()

    def check_process(self) -> None:
        if self._pid not in (None, os.getpid()):
            raise fork_error()

    def translate(self, error: Any, request_type: type[Message] | None = None) -> RiglineError:
        import grpc

        if not isinstance(error, grpc.RpcError):
            return RiglineError("internal", f"A call to {self.address} failed: {error!r}")
        failed: Any = error
        details, status = failed.details(), failed.code().name
        if code := dict(failed.trailing_metadata() or ()).get("rigline-code"):
            return RiglineError(code, details)
        if status == "UNIMPLEMENTED":
            if self._peer is not None:
                method = _METHODS[request_type.__name__][1].name if request_type else "this call"
                return self._peer.lacks(method)
            return RiglineError("unavailable", f"{self.address} is not a Rigline server: {details}")
        code = _STATUS_CODES.get(status, "internal")
        # gRPC has a phrase of its own for a call that this side cancelled.
        is_dropped = code == "cancelled" and not self._closed and "Locally" not in details
        if code == "unavailable" or is_dropped or (code == "internal" and _CUT_OFF.search(details)):
            # A server that wants TLS, or a certificate, just hangs up.
            is_cut_short = not self._has_connected and "refused" not in details
            hint = " If it uses TLS, check the tls= argument." if is_cut_short else ""
            return self.lose(f"Cannot reach the server at {self.address}: {details}{hint}")
        return RiglineError(code, f"A call to {self.address} failed: {details}")

    def lose(self, message: str) -> ConnectionLost:
        # What comes back at this address may be another version.
        self._peer = None
        return ConnectionLost("unavailable", message)

    def close(self) -> None:
        self._closed = True
        if os.getpid() == self._pid:
            with self._opening:
                self._channel.close()

    def _connect(self, timeout: float) -> Peer:
        import grpc

        options: dict[str, Any] = dict(_OPTIONS)
        if not self.private:
            for name in ("keepalive_time_ms", "keepalive_timeout_ms", "http2.ping_timeout_ms"):
                options[f"grpc.{name}"] = max(1, round(self._keepalive * 1000))
        if _LOCAL.match(self.address):
            options["grpc.enable_http_proxy"] = 0
        if self.address.startswith("unix:"):
            options["grpc.default_authority"] = "localhost"
        with self._opening:
            if self._channel is None:
                settings = list(options.items())
                self._channel = (
                    grpc.secure_channel(self.address, self._tls._credentials(), settings)
                    if self._tls
                    else grpc.insecure_channel(self.address, settings)
                )
                self._pid = os.getpid()
        listed = self._unary(pb.ListEnvironmentsRequest(), pb.ListEnvironmentsResponse, timeout)
        return Peer(self.address, listed)

    def _unary(self, request: Message, response_type: type[R], timeout: float | None) -> R:
        import grpc

        stub = self._stub(self._channel.unary_unary, type(request), response_type)
        try:
            return cast("R", stub(request, metadata=self._metadata, timeout=timeout))
        except grpc.RpcError as error:
            raise self.translate(error, type(request)) from None

    def _stub(self, kind: Any, request_type: type[Message], response_type: type[Message]) -> Any:
        self.check_usable()
        service, method = _METHODS[request_type.__name__]
        assert method.output_type.name == response_type.__name__
        path = f"/{service.full_name}/{method.name}"
        return kind(path, request_type.SerializeToString, response_type.FromString)


def ensure_key(request: Message) -> None:
    """Gives a request that changes a curriculum a key, so that repeating it changes no more."""
    if isinstance(
        request, pb.EndEpochStart | pb.SetLessonsRequest | pb.RollbackRequest | pb.ObserveRequest
    ):
        request.key = request.key or uuid.uuid4().hex
