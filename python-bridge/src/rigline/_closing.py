"""Makes a class that has a `close` method a context manager."""

from typing import Any, TypeVar

_Self = TypeVar("_Self")


class Closing:
    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self: Any, *exception: object) -> None:
        self.close()


class AsyncClosing:
    async def __aenter__(self: _Self) -> _Self:
        return self

    async def __aexit__(self: Any, *exception: object) -> None:
        await self.close()
