"""A server that is started again whenever it dies."""

from __future__ import annotations

import sys
import tempfile
import threading
from pathlib import Path

from rigline._errors import RiglineError
from rigline._launch.private_server import ServerProcess

_SECONDS_BETWEEN_TRIES = (1, 2, 4, 8, 15, 30)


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
