"""Real servers, and the means to hurt them and to see what they leave behind. Linux only."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import rigline
from rigline._connection.transport import Transport

HERE = Path(__file__).parent
RIGLINE = ["node", str(HERE.parents[1] / "bin/rigline.js")]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return result


@contextmanager
def refused(code, match):
    with pytest.raises(rigline.RiglineError, match=match) as caught:
        yield
    assert caught.value.code == code, caught.value


def is_reachable(rig):
    try:
        return rig.environments()
    except rigline.RiglineError:
        return False


def _stat(pid):
    """The fields after the name, from the state on. A zombie has none."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return fields if fields and fields[0] not in "ZX" else None
    return None


def identify(pid):
    """A pid with its start time, which tells it from a later process with the same number."""
    return (stat := _stat(pid)) and (int(pid), stat[19])


def is_running(pid):
    return _stat(pid) is not None


def megabytes(pid):
    return int(_stat(pid)[21]) * os.sysconf("SC_PAGESIZE") / 2**20


def children(pid):
    with suppress(OSError):
        return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def send(pid, number):
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        return False
    return True


class Server:
    """`rigline serve` on a data folder. It keeps its address when it is started again.

    With `leases` it is a private server, whose trainers step the workers themselves.
    """

    def __init__(self, folder, variables=None, prefix=(), leases=False, **config):
        folder.mkdir()
        self.folder, self.data = folder, folder / "data"
        self.address = config.pop("listen", "127.0.0.1:0")
        self.leases = leases
        if leases:
            # A socket's path must be short.
            self._sockets = tempfile.TemporaryDirectory()
            self.address = f"unix:{self._sockets.name}/s"
        self._prefix = prefix
        self._seen = set()
        self._variables = {
            **os.environ,
            "PYTHONPATH": str(HERE),
            "FAULTS_FOLDER": str(folder),
            **(variables or {}),
        }
        defaults = {"data": str(self.data), "envs": ["*"], "workers": 2, "python": sys.executable}
        (folder / "serve.yaml").write_text(json.dumps(defaults | config))
        self.start()

    def start(self):
        arguments = ["serve", "--config", self.folder / "serve.yaml", "--listen", self.address]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*self._prefix, *RIGLINE, *arguments, *["--private"] * self.leases],
                stdin=subprocess.PIPE if self.leases else None,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=self._variables,
            )
        with self.process.stdout as lines:
            ready = lines.readline()
        assert ready.startswith("listening on "), self.log()
        self.address = ready.split()[-1]

    def connect(self, **options):
        if self.leases:
            return rigline.Client(Transport(self.address, private=True))
        return rigline.connect(self.address, **options)

    def log(self):
        return (self.folder / "log").read_text()

    def workers(self):
        def is_worker(pid):
            with suppress(OSError):
                return b"rigline._worker" in Path(f"/proc/{pid}/cmdline").read_bytes()

        return sorted(filter(is_worker, children(self.process.pid)))

    def kill(self):
        self._note_descendants()
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process.poll() is None:
            self._note_descendants()
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
        return self.process.wait(60)

    def sweep(self):
        """Kills and returns whatever outlives the server: its descendants, and those on record."""
        record = self.folder / "processes"
        lines = record.read_text().splitlines() if record.exists() else []
        self._seen |= {tuple(json.loads(line)) for line in lines}

        def left():
            return [pid for pid, started in self._seen if identify(pid) == (pid, started)]

        eventually(lambda: not left())
        return [pid for pid in left() if send(pid, signal.SIGKILL)]

    def _note_descendants(self):
        found = children(self.process.pid)
        for pid in found:
            found += children(pid)
        self._seen |= set(filter(None, map(identify, found)))


class Wire:
    """A loopback proxy to one server, which can cut its connections or swallow what they carry."""

    def __init__(self, server):
        self._server = server
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._pairs = set()
        self._deaf = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Says whether there was any connection to cut."""
        pairs = list(self._pairs)
        for pair in pairs:
            self._end(pair)
        return bool(pairs)

    def swallow(self, *, requests=True):
        """The present connections stay open, but the client hears nothing more on them."""
        pairs = list(self._pairs)
        for client, server in pairs:
            self._deaf |= {client, server} if requests else {client}
        return bool(pairs)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                host, port = self._server.address.split(":")
                try:
                    pair = client, socket.create_connection((host, int(port)))
                except OSError:
                    client.close()
                    continue
                self._pairs.add(pair)
                for source, sink in (pair, pair[::-1]):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    source.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    arguments = (source, sink, pair)
                    threading.Thread(target=self._pump, args=arguments, daemon=True).start()

    def _pump(self, source, sink, pair):
        with source:
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    if sink not in self._deaf:
                        sink.sendall(data)
            # Across a dead link, the other side does not hear of a hang-up either.
            if sink not in self._deaf:
                self._end(pair)

    def _end(self, pair):
        self._pairs.discard(pair)
        for end in pair:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
