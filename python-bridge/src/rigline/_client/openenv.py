"""Base URLs for OpenEnv's clients."""

from urllib.parse import quote, urlsplit

from rigline._client.curriculum import Curriculum
from rigline._connection.transport import Transport
from rigline._errors import RiglineError, invalid
from rigline._wire.messages import pb

_EVERY_INTERFACE = ("0.0.0.0", "::")


def base_url(transport: Transport, source: Curriculum | str) -> str:
    if isinstance(source, Curriculum):
        path = f"curricula/{quote(source.name, safe='')}"
    elif isinstance(source, str):
        path = f"envs/{quote(source, safe=':')}"
    else:
        raise invalid(
            f"Expected a curriculum or an environment's id, got {source!r:.200}. "
            "To serve a Python callable, make a curriculum on it."
        )
    listed = transport.call(pb.ListEnvironmentsRequest(), pb.ListEnvironmentsResponse)
    if not listed.openenv_url:
        raise RiglineError(
            "unavailable",
            f"The server at {transport.address} has no OpenEnv endpoint. "
            "Start it with rigline.serve(openenv=True), or with --openenv HOST:PORT.",
        )
    url = urlsplit(listed.openenv_url)
    netloc = url.netloc
    if url.hostname in _EVERY_INTERFACE:
        is_local = transport.address.startswith("unix:")
        netloc = f"{'127.0.0.1' if is_local else transport.address.rpartition(':')[0]}:{url.port}"
    if transport.token and not url.password:
        netloc = f"rigline:{quote(transport.token, safe='')}@{netloc}"
    return f"{url.scheme}://{netloc}/{path}"
