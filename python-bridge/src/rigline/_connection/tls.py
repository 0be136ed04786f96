"""How a client checks a server, and shows who it is."""

from __future__ import annotations

import os
import ssl
from pathlib import Path
from typing import Any

from rigline._arguments import read_file
from rigline._errors import invalid

File = str | os.PathLike[str]


class TLS:
    """Paths of PEM files, for `connect(tls=...)`. A pickled client holds the paths, not the key.

    Args:
        ca: The authority that vouches for the server, in place of the usual ones.
        cert, key: The client's certificate and unencrypted key, for a server that asks for them.

    Raises:
        RiglineError: `invalid_argument` if only one of `cert` and `key` is given.

    Example:
        >>> tls = rigline.TLS(ca="ca.pem", cert="client.pem", key="client.key")
    """

    def __init__(
        self, ca: File | None = None, cert: File | None = None, key: File | None = None
    ) -> None:
        if (cert is None) != (key is None):
            raise invalid("TLS needs cert= and key= together. Give both, or neither.")
        self.ca, self.cert, self.key = _path("ca", ca), _path("cert", cert), _path("key", key)

    def _credentials(self) -> Any:
        import grpc

        ca, key, cert = (
            read_file(path, "PEM file", "not_found") if path else None
            for path in (self.ca, self.key, self.cert)
        )
        # gRPC would say only that it cannot connect.
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            if self.ca:
                context.load_verify_locations(self.ca)
            if self.cert:
                context.load_cert_chain(self.cert, self.key, password="")
        except OSError as error:
            wanted = "certificates and their own unencrypted key, in PEM"
            raise invalid(f"Cannot use {self!r}: {error}. The files must hold {wanted}.") from None
        return grpc.ssl_channel_credentials(ca, key, cert)

    def __repr__(self) -> str:
        return f"rigline.TLS(ca={self.ca!r}, cert={self.cert!r}, key={self.key!r})"


def checked_tls(tls: bool | TLS) -> TLS | None:
    if isinstance(tls, TLS):
        return tls
    if isinstance(tls, bool):
        return TLS() if tls else None
    raise invalid(f"tls must be True, False or a rigline.TLS(ca=...), got {tls!r:.200}.")


def _path(name: str, path: File | None) -> str | None:
    if path is None:
        return None
    if not isinstance(path, str | os.PathLike) or "-----BEGIN" in str(path):
        raise invalid(f"{name} is the path of a PEM file, not its contents.")
    return str(Path(path).expanduser().absolute())
