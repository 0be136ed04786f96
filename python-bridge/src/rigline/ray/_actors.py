"""The Ray actors that hold a cluster's servers. They take no CPU from Ray's own count."""

from __future__ import annotations

import secrets
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rigline.ray._kept_server import KeptServer

_SECONDS_TO_STOP = 15


def actor_on(node: str, kind: type, **options: Any) -> Any:
    placement = NodeAffinitySchedulingStrategy(node, soft=False)
    return ray.remote(kind).options(num_cpus=0, scheduling_strategy=placement, **options)


class RiglineFollower:
    """Only its own node's workers use it, so it listens on loopback."""

    def __init__(self, token: str, arguments: list[str], needs_data: bool) -> None:
        self._token, self._arguments, self._needs_data = token, arguments, needs_data
        self._server: KeptServer | None = None

    def locate(self) -> tuple[str, str]:
        self._server = self._server or KeptServer(
            "127.0.0.1", self._token, self._arguments, needs_data=self._needs_data
        )
        return self._server.address, self._token

    def stop(self) -> None:
        if self._server:
            self._server.stop()


class RiglineLead:
    """It also owns the followers, which would otherwise end with the worker that first asked."""

    def start(self, arguments: list[str], data: str | None, config: str | None) -> None:
        self._token = secrets.token_urlsafe(32)
        self._arguments = [*arguments, *(["--config", config] if config else [])]
        self._has_config = config is not None
        self._followers: dict[str, Any] = {}
        own = [*self._arguments, *(["--data", data] if data else [])]
        host = ray.util.get_node_ip_address()
        # With a store on disk, a lead that is started again still has its curricula.
        self._server = KeptServer(host, self._token, own, needs_data=not (data or config))

    def locate(self) -> tuple[str, str]:
        return self._server.address, self._token

    def follower_on(self, node: str) -> Any:
        if node not in self._followers:
            arguments = [*self._arguments, "--follow", self._server.address]
            # A config's data folder is the lead's, so a follower is given another.
            self._followers[node] = actor_on(node, RiglineFollower, max_restarts=-1).remote(
                self._token, arguments, self._has_config
            )
        return self._followers[node]

    def stop(self) -> None:
        if stopping := [follower.stop.remote() for follower in self._followers.values()]:
            ray.wait(stopping, num_returns=len(stopping), timeout=_SECONDS_TO_STOP)
        self._server.stop()
