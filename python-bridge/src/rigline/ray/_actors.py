"""The Ray actors that hold a cluster's servers. They take no CPU from Ray's own count."""

from __future__ import annotations

import secrets
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rigline._errors import RiglineError
from rigline._launch.private_server import ServerProcess

_SECONDS_BETWEEN_TRIES = (1, 2, 4, 8, 15, 30)
_SECONDS_TO_STOP = 15


class KeptServer:
    """It keeps its port, so its clients find it again. It ends with this process."""

    def __init__(self, host: str, token: str, arguments: list[str], *, needs_data: bool) -> None:
        # Only its owner can read a temporary folder.
        self._folder = tempfile.TemporaryDirectory(prefix="rigline-")
        self._token = token
        self._arguments = [*arguments, *(["--data", self._folder.name] if needs_data else [])]
        self._stopping = threading.Event()
        self._changing = threading.Lock()
        self._process = self._start(f"[{host}]:0" if ":" in host else f"{host}:0")
        self.address = self._process.address
        threading.Thread(target=self._keep, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        with self._changing:
            self._process.stop()
        self._folder.cleanup()

    def _start(self, address: str) -> ServerProcess:
        # Anyone on the machine can read a command line.
        token_file = Path(self._folder.name, "token")
        token_file.write_text(self._token)
        try:
            where = ["--listen", address, "--token-file", str(token_file)]
            return ServerProcess(["--with-parent", *where, *self._arguments])
        finally:
            token_file.unlink()

    def _keep(self) -> None:
        failures = 0
        while True:
            self._process.wait()
            pause = _SECONDS_BETWEEN_TRIES[min(failures, len(_SECONDS_BETWEEN_TRIES) - 1)]
            self._stopping.wait(pause)
            with self._changing:
                if self._stopping.is_set():
                    return
                print(f"Starting the Rigline server at {self.address} again.", file=sys.stderr)
                try:
                    self._process.stop()
                    self._process, failures = self._start(self.address), 0
                except (RiglineError, OSError) as error:
                    print(error, file=sys.stderr)
                    failures += 1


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
