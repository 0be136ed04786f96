"""Starts and stops a server that belongs to this process."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO

from rigline._errors import RiglineError, invalid
from rigline._launch import bundled_server
from rigline._launch.debugger_console import DebuggerConsole
from rigline._launch.node import find_node
from rigline._output import protect_input
from rigline._version import VERSION
from rigline._wire.callables import import_path
from rigline._wire.debugging import SOCKET_VARIABLE

_CHECKOUT = (Path(__file__).resolve().parent / "../../../..").resolve()
_READY = "listening on "
_DASHBOARD = "dashboard on "
_SECONDS_TO_START = 120
_SECONDS_TO_STOP = 10
# A Unix socket's whole path must fit in about 100 bytes.
_MAX_TEMP_DIR_LENGTH = 70


class ServerProcess:
    """`rigline serve` with these arguments, on this interpreter and import path."""

    def __init__(self, arguments: list[str], variables: Mapping[str, str] | None = None) -> None:
        program = find_command()
        self._program = program[-1]
        command = [*program, "serve", "--python", sys.executable, *arguments]
        variables = {
            **os.environ,
            **(variables or {}),
            "PYTHONPATH": os.pathsep.join(import_path()),
        }
        self._owner = os.getpid()
        self.dashboard_url: str | None = None
        try:
            # The server exits when its stdin closes. Its own session shields it from Ctrl-C.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=variables,
                start_new_session=True,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise RiglineError("unavailable", f"Cannot run {command[0]}: {error}") from None
        try:
            # The first call needs it, and this process has nothing else to do until then.
            import_module("grpc")
            self.address = self._wait_until_ready()
        except BaseException:
            self.stop()
            raise

    def wait(self) -> None:
        self._process.wait()

    def stop(self) -> None:
        if os.getpid() != self._owner:
            return
        assert self._process.stdin is not None
        self._process.stdin.close()
        # A forked child may still hold the other copy of stdin open.
        self._process.terminate()
        try:
            self._process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _wait_until_ready(self) -> str:
        addresses: SimpleQueue[str] = SimpleQueue()
        tail: deque[str] = deque(maxlen=50)
        stdout, stderr = self._process.stdout, self._process.stderr
        threading.Thread(target=self._find_address, args=(stdout, addresses), daemon=True).start()
        relay = threading.Thread(target=_relay, args=(stderr, tail), daemon=True)
        relay.start()
        try:
            if address := addresses.get(timeout=_SECONDS_TO_START):
                return address
            relay.join(2)
            self.stop()
            what = f"exited with status {self._process.returncode}"
        except Empty:
            what = f"did not start within {_SECONDS_TO_START} seconds"
        cause = "".join(tail.copy()).strip() or "it printed no cause"
        if cause.startswith("error: unknown option"):
            raise RiglineError(
                "version_mismatch",
                f"The server that `{self._program}` starts is older than this client: {cause}. "
                f"Upgrade the server to {VERSION}.",
            )
        raise RiglineError("unavailable", f"The Rigline server {what}: {cause}")

    def _find_address(self, stdout: IO[str], addresses: SimpleQueue[str]) -> None:
        with stdout:
            for line in stdout:
                if line.startswith(_DASHBOARD):
                    self.dashboard_url = line.removeprefix(_DASHBOARD).strip()
                elif line.startswith(_READY):
                    addresses.put(line.removeprefix(_READY).strip())
        addresses.put("")


class PrivateServer(ServerProcess):
    def __init__(
        self,
        data: str | os.PathLike[str] | None,
        config: str | os.PathLike[str] | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        arguments = ["--private", *flags]
        if data is not None:
            arguments += ["--data", str(Path(data).expanduser().absolute())]
        if config is not None:
            protect_input(config, "config")
            arguments += ["--config", str(Path(config).expanduser().absolute())]
        fits = len(os.fsencode(tempfile.gettempdir())) <= _MAX_TEMP_DIR_LENGTH
        # mkdtemp's mode, 0700, is what keeps other users away from the socket.
        self._folder = tempfile.mkdtemp(prefix="rigline-", dir=None if fits else "/tmp")
        self._console = DebuggerConsole(f"{self._folder}/d")
        try:
            arguments += ["--listen", f"unix:{self._folder}/s"]
            super().__init__(arguments, {SOCKET_VARIABLE: self._console.path})
        except BaseException:
            self._console.close()
            shutil.rmtree(self._folder, ignore_errors=True)
            raise

    def stop(self) -> None:
        super().stop()
        if os.getpid() == self._owner:
            self._console.close()
            shutil.rmtree(self._folder, ignore_errors=True)


def http_flags(**addresses: bool | str) -> list[str]:
    """Each is False for none, True for a free port on loopback, or "HOST:PORT"."""
    flags = []
    for name, address in addresses.items():
        if not isinstance(address, bool | str):
            example = 'True or an address such as "127.0.0.1:8000"'
            raise invalid(f"{name} must be {example}, got {address!r}.")
        if address is not False:
            flags += [f"--{name}", "127.0.0.1:0" if address is True else address]
    return flags


def _relay(stderr: IO[str], tail: deque[str]) -> None:
    with stderr:
        for line in stderr:
            tail.append(line)
            # The pipe must keep draining even when our own stderr is gone.
            with suppress(AttributeError, OSError, ValueError):
                sys.stderr.write(line)


def find_command() -> list[str]:
    if named := os.environ.get("RIGLINE_SERVER"):
        is_script = named.endswith((".js", ".mjs", ".cjs"))
        if not (Path(named).is_file() if is_script else shutil.which(named)):
            raise RiglineError(
                "unavailable",
                f"RIGLINE_SERVER is {named}, which is neither a .js file nor an executable.",
            )
        return [find_node(), named] if is_script else [named]
    script = _CHECKOUT / "bin" / "rigline.js"
    if script.is_file():
        if not (_CHECKOUT / "dist").is_dir():
            raise RiglineError(
                "unavailable", f"The server is not built. Run `npm run setup` in {_CHECKOUT}."
            )
        return [find_node(), str(script)]
    if installed := shutil.which("rigline"):
        return [installed]
    if bundled_server.ARCHIVE.is_file():
        node = find_node()
        return [node, str(bundled_server.install(node))]
    raise RiglineError(
        "unavailable",
        "Cannot find the Rigline server: this package was built without one. Install it again "
        "with Node.js 20 or later on PATH, or put `rigline` on PATH, or set RIGLINE_SERVER to "
        "a built checkout's bin/rigline.js.",
    )
