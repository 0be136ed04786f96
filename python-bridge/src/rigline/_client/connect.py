"""The two ways to get a client."""

from __future__ import annotations

import os
import sys
import weakref

from rigline._arguments import (
    seconds,
    text,
)
from rigline._client.client import Client
from rigline._connection.tls import TLS, checked_tls
from rigline._connection.transport import KEEPALIVE, RECONNECT_TIMEOUT, Transport
from rigline._errors import invalid
from rigline._launch.private_server import PrivateServer, http_flags


def serve(
    data: str | os.PathLike[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    openenv: bool | str = False,
    dashboard: bool | str = False,
) -> Client:
    """Starts a private server, which may load any environment and ends with this process.

    Its workers use this interpreter and import path, and what they print reaches stderr.

    Args:
        data: The folder that stores curricula and traces. Without one, they stay in memory.
        config: A server's config file, for such things as the settings and prices of models.
            Its `listen`, `python` and access rules are ignored.
        openenv: Also serves OpenEnv's clients: True for a free port, or a loopback "HOST:PORT".
        dashboard: The same for the dashboard, whose URL is printed and kept in `dashboard_url`.
            A script that is run again gets the same URL, so an open page follows it.

    Returns:
        A client. Closing it stops the server.

    Raises:
        RiglineError: `unavailable` if Node.js or the server is missing, or does not start.

    Example:
        >>> with rigline.serve() as private:
        ...     "cartpole" in private.environments()
        True
    """
    server = PrivateServer(data, config, http_flags(openenv=openenv, dashboard=dashboard))
    transport = Transport(server.address, private=True)
    # Tied to the transport, so that the server lives as long as any environment on it.
    client = Client(transport, weakref.finalize(transport, server.stop))
    client.dashboard_url = server.dashboard_url
    if client.dashboard_url:
        print(f"dashboard on {client.dashboard_url}", file=sys.stderr, flush=True)
    return client


def connect(
    address: str,
    token: str | None = None,
    *,
    tls: bool | TLS = False,
    lazy: bool = False,
    reconnect_timeout: float = RECONNECT_TIMEOUT,
    keepalive: float = KEEPALIVE,
) -> Client:
    """Connects to a running server.

    Args:
        address: "HOST:PORT" or "unix:PATH".
        token: The token, if the server asks for one.
        tls: True trusts the usual authorities. A `rigline.TLS` names your own files.
        lazy: Waits for the first call to connect, so the client can still be handed to a fork.
        reconnect_timeout: The seconds that a call waits for a lost connection to come back.
        keepalive: The seconds between pings. A server that takes as long to answer is lost.

    Returns:
        A client.

    Raises:
        RiglineError: `unavailable` if the server cannot be reached, `unauthenticated` for a wrong
            token, or `version_mismatch` if either side needs an upgrade.

    Example:
        >>> with rigline.connect(rig.address) as other:
        ...     other.describe("cartpole").step_limit
        500
    """
    if token is not None:
        token = token.strip() if isinstance(token, str) else ""
        if not (token and token.isascii() and token.isprintable()):
            raise invalid("A token must be a string of printable ASCII characters.")
    transport = Transport(
        text("address", address),
        token,
        reconnect_timeout=seconds("reconnect_timeout", reconnect_timeout, may_be_zero=True),
        keepalive=seconds("keepalive", keepalive),
        tls=checked_tls(tls),
    )
    try:
        if not lazy:
            transport.peer()
    except BaseException:
        transport.close()
        raise
    return Client(transport)
