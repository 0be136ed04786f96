"""Who a blocking call works for: its own thread, unless `rigline.aio` runs it for a task."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any


class Caller:
    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Runs the caller's own code, such as a policy."""
        return function(*arguments)

    def on_cancel(self, stop: Callable[[], None]) -> None:
        """A thread needs no such hook: Ctrl-C unwinds it."""


_THIS_THREAD = Caller()
caller: ContextVar[Caller] = ContextVar("rigline_caller", default=_THIS_THREAD)
