"""The blocking client's calls, made awaitable. Each keeps its signature and its docstring."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import rigline
from rigline._client import events
from rigline._closing import AsyncClosing
from rigline._errors import invalid
from rigline.aio._env import Env, VectorEnv
from rigline.aio._threads import on_a_thread

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


class Watch(AsyncClosing):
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
        """Ends the iteration, also for a task that is waiting for an event.

        Example:
            >>> async def main():
            ...     async with await rigline.aio.connect(rig.address) as client:
            ...         events = await client.watch()
            ...         await events.close()
            ...         return [event async for event in events]
            >>> asyncio.run(main())
            []
        """
        self._blocking.close()


def _same(result: T) -> T:
    return result


def _converted(
    function: Callable[P, T], convert: Callable[[T], R]
) -> Callable[P, Coroutine[Any, Any, R]]:
    @wraps(function, assigned=("__name__", "__qualname__", "__doc__"))
    async def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if not kwargs.get("wait", True):
            raise invalid("In rigline.aio, use asyncio.create_task() in place of wait=False.")
        return convert(await on_a_thread(partial(function, *args, **kwargs)))

    return call


def _method(
    method: Callable[Concatenate[Any, P], T], convert: Callable[[T], R]
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return method(self._blocking, *args, **kwargs)

    return _converted(call, convert)


class Curriculum:
    """A named, stored sequence of epochs. Get one from `curriculum`.

    A Python policy runs on the event loop, and may be `async`. Cancelling `end_epoch` or
    `evaluate` stops the server's work too.
    """

    def __init__(self, blocking: rigline.Curriculum) -> None:
        self._blocking = blocking
        self.name = blocking.name

    async def epoch(self) -> int:
        """Asks the server for the current epoch, which another client may have changed.

        Returns:
            The epoch's number.

        Raises:
            RiglineError: `unavailable` if the server cannot be reached.

        Example:
            >>> async def main():
            ...     async with await rigline.aio.connect(rig.address) as client:
            ...         fresh = await client.curriculum("fresh", "cartpole")
            ...         return await fresh.epoch()
            >>> asyncio.run(main())
            0
        """
        return await on_a_thread(lambda: self._blocking.epoch)

    async def lessons(self) -> list[rigline.Lesson]:
        """Asks the server for the current epoch's lessons.

        Returns:
            The lessons.

        Raises:
            RiglineError: `unavailable` if the server cannot be reached.

        Example:
            >>> async def main():
            ...     async with await rigline.aio.connect(rig.address) as client:
            ...         poles = await client.curriculum("poles")
            ...         await poles.set([{"seeds": [1]}])
            ...         return len(await poles.lessons())
            >>> asyncio.run(main())
            1
        """
        return await on_a_thread(lambda: self._blocking.lessons)

    make = _method(rigline.Curriculum.make, Env)
    make_vec = _method(rigline.Curriculum.make_vec, VectorEnv)
    draw = _method(rigline.Curriculum.draw, _same)
    grade = _method(rigline.Curriculum.grade, _same)
    observe = _method(rigline.Curriculum.observe, _same)
    set = _method(rigline.Curriculum.set, _same)
    rollback = _method(rigline.Curriculum.rollback, _same)
    export = _method(rigline.Curriculum.export, _same)
    report = _method(rigline.Curriculum.report, _same)
    demonstrations = _method(rigline.Curriculum.demonstrations, _same)
    evaluate = _method(rigline.Curriculum.evaluate, _same)
    end_epoch = _method(rigline.Curriculum.end_epoch, _same)

    def __repr__(self) -> str:
        return f"<rigline.aio.Curriculum {self.name}>"


class Client(AsyncClosing):
    """A connection to one server. Get one from `serve` or `connect`."""

    def __init__(self, blocking: rigline.Client) -> None:
        self._blocking = blocking
        self.address = blocking.address
        self.dashboard_url = blocking.dashboard_url

    async def watch(self, curriculum: str | Curriculum | None = None) -> Watch:
        """Subscribes to the server's events. The subscription is in place when this returns.

        Args:
            curriculum: Only this curriculum's events. By default, all.

        Returns:
            An asynchronous iterator of events, which ends when it is closed.

        Raises:
            RiglineError: `unavailable` if the server cannot be reached.

        Example:
            >>> async def main():
            ...     async with await rigline.aio.connect(rig.address) as client:
            ...         poles = await client.curriculum("poles")
            ...         async with await client.watch(poles) as events:
            ...             await poles.set([{"seeds": [1]}])
            ...             return (await anext(events)).curriculum
            >>> asyncio.run(main())
            'poles'
        """
        name = curriculum.name if isinstance(curriculum, Curriculum) else curriculum
        return Watch(await on_a_thread(partial(self._blocking.watch, name)))

    async def openenv_url(self, source: Curriculum | str) -> str:
        """Gives the `base_url` at which OpenEnv's clients find a curriculum or an environment.

        Args:
            source: A curriculum, or an environment's id.

        Returns:
            The URL. It holds the token if the endpoint needs one, so keep it out of logs.

        Raises:
            RiglineError: `unavailable` if the server was started without an OpenEnv endpoint.

        Example:
            >>> async def main():
            ...     async with await rigline.aio.connect(rig.address) as client:
            ...         url = await client.openenv_url(await client.curriculum("poles"))
            ...         return url.endswith("/curricula/poles")
            >>> asyncio.run(main())
            True
        """
        named = source._blocking if isinstance(source, Curriculum) else source
        return await on_a_thread(partial(self._blocking.openenv_url, named))

    make = _method(rigline.Client.make, Env)
    make_vec = _method(rigline.Client.make_vec, VectorEnv)
    curriculum = _method(rigline.Client.curriculum, Curriculum)
    import_curriculum = _method(rigline.Client.import_curriculum, Curriculum)
    evaluate = _method(rigline.Client.evaluate, _same)
    environments = _method(rigline.Client.environments, _same)
    followers = _method(rigline.Client.followers, _same)
    describe = _method(rigline.Client.describe, _same)
    tasks = _method(rigline.Client.tasks, _same)
    validate = _method(rigline.Client.validate, _same)
    wrapper_set = _method(rigline.Client.wrapper_set, _same)
    trace = _method(rigline.Client.trace, _same)
    replay = _method(rigline.Client.replay, _same)
    close = _method(rigline.Client.close, _same)

    def __repr__(self) -> str:
        return f"<rigline.aio.Client {self.address}>"


serve = _converted(rigline.serve, Client)
connect = _converted(rigline.connect, Client)
