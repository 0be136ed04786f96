"""Says which extra to install when an adapter's import fails."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f'No module named {error.name!r}. Run: pip install "rigline[{extra}]"'
        raise ModuleNotFoundError(message, name=error.name) from None
