"""The cache for a wheel's server, with a script in npm's place. The real one is in integration."""

import os
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import refused

from rigline._launch import bundled_server
from rigline._launch.node import find_node

INSTALLS = "mkdir -p node_modules/libsql && touch node_modules/libsql/index.js"


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def install(tmp_path, monkeypatch):
    archive, node = tmp_path / "server.zip", find_node()
    monkeypatch.setattr(bundled_server, "ARCHIVE", archive)
    monkeypatch.setattr(bundled_server, "find_npm", lambda _: str(tmp_path / "npm"))
    monkeypatch.setenv("RIGLINE_CACHE", str(tmp_path / "cache"))

    def prepare(npm=INSTALLS, code="first", lock="{}"):
        script(tmp_path / "npm", f'echo "$@" >> {tmp_path}/calls\n{npm}')
        with zipfile.ZipFile(archive, "w") as zipped:
            files = {"package.json": "{}", "package-lock.json": lock, "bin/rigline.js": code}
            for name, text in files.items():
                zipped.writestr(name, text)
        return lambda *_: bundled_server.install(node)

    return prepare


def test_packages_are_installed_once_for_each_lockfile_however_many_ask(install, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        [first] = set(pool.map(install(f"sleep 0.1; {INSTALLS}"), range(3)))
    second = install(code="second")()
    assert (first.read_text(), second.read_text()) == ("first", "second")
    [call] = (tmp_path / "calls").read_text().splitlines()
    assert call.startswith("ci ")
    assert install(lock="{ }")().parents[2] != first.parents[2]


@pytest.mark.parametrize(
    ("npm", "cause"), [(f"{INSTALLS}; echo no route; exit 1", "no route"), ("true", "libsql")]
)
def test_a_failed_install_gives_its_cause_and_leaves_nothing(install, tmp_path, npm, cause):
    with refused("unavailable", f"(?s)reaches its registry.*{cause}"):
        install(npm)()
    assert [path.suffix for path in (tmp_path / "cache").iterdir()] == [".lock"]


def test_a_cache_that_cannot_be_written_names_the_setting(install, tmp_path):
    (tmp_path / "cache").touch()
    with refused("unavailable", "RIGLINE_CACHE"):
        install()()


def test_an_old_node_is_passed_over_or_named_in_one_line(tmp_path, monkeypatch):
    real, old = find_node(), script(tmp_path / "node", "echo v18.2.0")
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), real.removesuffix("/node")]))
    assert find_node() == real
    monkeypatch.setenv("PATH", str(tmp_path))
    with refused("unavailable", f"^[^\n]*{old} is v18.2.0[^\n]*nodejs.org[^\n]*$"):
        find_node()
