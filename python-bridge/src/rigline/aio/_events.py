"""The server's events, for `async for`."""

from __future__ import annotations

import asyncio

from rigline._client import events
from rigline.aio._threads import on_a_thread


class Watch:
    """An asynchronous iterator of events, which ends when it is closed. Get one from `watch`."""

    def __init__(self, blocking: events.Watch) -> None:
        self._blocking = blocking
        self._turn = asyncio.Lock()
        # It outlives a cancelled wait, so that a time-out loses no event.
        self._next: asyncio.Future[events.Event | None] | None = None

    def __aiter__(self) -> Watch:
        return self

    async def __anext__(self) -> events.Event:
        async with self._turn:
            if self._next is None:
                self._next = asyncio.ensure_future(on_a_thread(lambda: next(self._blocking, None)))
            await asyncio.wait([self._next])
            arrived, self._next = self._next, None
        if (event := arrived.result()) is None:
            raise StopAsyncIteration
        return event

    async def close(self) -> None:
        self._blocking.close()

    async def __aenter__(self) -> Watch:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
