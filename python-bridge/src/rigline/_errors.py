"""The package's one error and one warning."""

from __future__ import annotations

import warnings


class RiglineError(Exception):
    """Any failure of a Rigline call. An environment stays usable after one.

    Args:
        code: One of the protocol's error codes, such as "invalid_action".
        message: What happened, and what to do about it.

    Example:
        >>> try:
        ...     rig.make("no-such-environment")
        ... except rigline.RiglineError as error:
        ...     error.code
        'unknown_environment'
    """

    def __init__(self, code: str, message: str) -> None:
        # Both go into `args`, which is what pickle rebuilds an exception from.
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class ConnectionLost(RiglineError):
    """The server could not be reached, as opposed to an error that it gave. Not exported."""


class MissingMember(RiglineError, AttributeError):
    """An environment lacks a member. Gymnasium raises AttributeError for that. Not exported."""


class WrongValueCount(RiglineError, ValueError):
    """`set_attr` got too few or too many values. Gymnasium raises ValueError. Not exported."""


class FaultWarning(RuntimeWarning):
    """An environment, a worker or a hook broke during an episode, which was truncated.

    Each distinct cause warns once, with its traceback, up to 100 for an environment. Causes that
    differ only in steps, seeds, tasks or other numbers count as one.
    """


def invalid(message: str) -> RiglineError:
    return RiglineError("invalid_argument", message)


def show_warning(text: str) -> None:
    """Shows a server's warning, if it sent one. From this one line, Python shows each text once."""
    if text:
        warnings.warn(text, RuntimeWarning, stacklevel=1)
