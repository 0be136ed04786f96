"""The package's one error and one warning."""

from __future__ import annotations


class RiglineError(Exception):
    """Any failure. `code` is one of the protocol's codes, such as "invalid_action"."""

    def __init__(self, code: str, message: str) -> None:
        # Both go into `args`, which is what pickle rebuilds an exception from.
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class ConnectionLost(RiglineError):
    """The server could not be reached, as opposed to an error that it gave. Not exported."""


class FaultWarning(RuntimeWarning):
    """The infrastructure broke during an episode, which was truncated and not scored."""
