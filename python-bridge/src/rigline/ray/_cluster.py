"""Starts a cluster, and connects any of Ray's workers to the server on its own node."""

from __future__ import annotations

import os
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray

from rigline._arguments import integer, text
from rigline._client.client import Client
from rigline._closing import Closing
from rigline._connection.transport import Transport
from rigline._connection.versions import Peer
from rigline._errors import RiglineError, invalid
from rigline.ray._actors import RiglineLead, actor_on

_NAMESPACE = "rigline"


def start(
    envs: str | Iterable[str] = (),
    *,
    data: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    workers: int | None = None,
) -> Cluster:
    """Starts a lead server on this Ray node. It ends with this process, and its followers with it.

    Args:
        envs: The ids and globs that every server allows, besides the built-in environments.
        data: The folder that stores curricula.
        config: A server's config file, at the same path on all nodes.
        workers: The most Python workers of each server.

    Returns:
        The cluster, which is a context manager.

    Raises:
        RiglineError: `unavailable` if Ray is not running, or the server does not start.

    Example:
        >>> rig = rigline.ray.start("gym:*").connect()
    """
    if not isinstance(envs, Iterable):
        raise invalid(
            f'envs must be a list of ids, such as "py:module:factory", got {envs!r:.200}.'
        )
    allowed = [envs] if isinstance(envs, str) else envs
    arguments = [f"--env={text('An id in envs', each)}" for each in allowed]
    if workers is not None:
        arguments += ["--workers", str(integer("workers", workers))]
    paths = [_absolute("data", data), _absolute("config", config)]
    name = f"lead-{uuid.uuid4().hex}"
    lead = actor_on(_this_node(), RiglineLead, name=name, namespace=_NAMESPACE).remote()
    try:
        with _as_rigline_errors():
            ray.get(lead.start.remote(arguments, *paths))
    except BaseException:
        ray.kill(lead)
        raise
    return Cluster(name, lead)


class Cluster(Closing):
    """A lead and its followers, from `start`. It pickles as a name alone, with no token in it."""

    def __init__(self, name: str, lead: Any = None) -> None:
        self._name = name
        # Ray ends an actor once nothing refers to it.
        self._lead = lead

    def connect(self) -> Client:
        """Connects to this node's follower, which starts when the node first needs it.

        Returns:
            A client. A pickled copy of it, or of one of its curricula, uses the follower of the
            node that it is sent to.

        Raises:
            RiglineError: `unavailable` if the cluster has ended.

        Example:
            >>> curriculum = cluster.connect().curriculum("poles", "gym:CartPole-v1")
        """
        return self._client(to_lead=False)

    def lead(self) -> Client:
        """Connects to the lead itself, whose `watch` sees every node's episodes.

        Returns:
            A client.

        Raises:
            RiglineError: `unavailable` if the cluster has ended.

        Example:
            >>> followers = cluster.lead().followers()
        """
        return self._client(to_lead=True)

    def close(self) -> None:
        """Stops every server.

        Example:
            >>> cluster.close()
        """
        with suppress(RiglineError), _as_rigline_errors():
            lead = self._find_lead()
            ray.get(lead.stop.remote())
            ray.kill(lead)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cluster, (self._name,)

    def __repr__(self) -> str:
        return f"<rigline.ray.Cluster {self._name}>"

    def _client(self, to_lead: bool) -> Client:
        transport = _NodeTransport(self, to_lead)
        transport.peer()
        return Client(transport)

    def _find_lead(self) -> Any:
        _require_ray()
        try:
            return ray.get_actor(self._name, namespace=_NAMESPACE)
        except ValueError:
            problem = "This cluster has ended, as it does when closed or when its program ends."
            raise RiglineError("unavailable", f"{problem} Start one with `start`.") from None

    def _locate(self, to_lead: bool) -> tuple[str, str]:
        """A server's address and token."""
        with _as_rigline_errors():
            actor = self._find_lead()
            if not to_lead:
                actor = ray.get(actor.follower_on.remote(_this_node()))
            address, token = ray.get(actor.locate.remote())
        return address, token


class _NodeTransport(Transport):
    """Learns its server's address and token on first use, in whichever process that is."""

    def __init__(self, cluster: Cluster, to_lead: bool) -> None:
        super().__init__("the lead" if to_lead else "this node's follower")
        self._cluster, self._to_lead = cluster, to_lead
        self._locating = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _NodeTransport, (self._cluster, self._to_lead)

    def peer(self, timeout: float | None = None) -> Peer:
        self.check_usable()
        with self._locating:
            if self.token is None:
                super().__init__(*self._cluster._locate(self._to_lead))
        return super().peer(timeout)


def _absolute(name: str, path: Any) -> str | None:
    if path is None:
        return None
    if not isinstance(path, str | os.PathLike):
        raise invalid(f"{name} must be a path, got {path!r:.200}.")
    return str(Path(path).expanduser().absolute())


def _require_ray() -> None:
    # Ray would otherwise start a new cluster of its own, unasked.
    if not ray.is_initialized():
        raise RiglineError("unavailable", "Ray is not running here. Call ray.init() first.")


def _this_node() -> str:
    _require_ray()
    return str(ray.get_runtime_context().get_node_id())


@contextmanager
def _as_rigline_errors() -> Iterator[None]:
    try:
        yield
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), RiglineError):
            raise cause from None
        raise RiglineError("unavailable", f"Ray could not run a Rigline server: {error}") from error
