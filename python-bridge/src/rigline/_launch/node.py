"""Finds Node and npm."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from rigline._errors import RiglineError

_OLDEST = 20
_HOW_TO_GET = "Install it from https://nodejs.org or with `conda install -c conda-forge nodejs`"


def find_node() -> str:
    # A conda environment that was never activated has its own, beside this interpreter.
    places = [*os.get_exec_path(), Path(sys.executable).parent]
    problem = "`node` is not on PATH"
    for node in filter(None, (shutil.which("node", path=str(place)) for place in places)):
        version = _output([node, "--version"])
        major = re.match(r"v(\d+)", version)
        if major and int(major[1]) >= _OLDEST:
            return str(Path(node).absolute())
        problem = f"{node} is {version}" if major else f"{node} does not run"
    raise RiglineError(
        "unavailable",
        f"The Rigline server needs Node.js {_OLDEST} or later, and {problem}. "
        f"{_HOW_TO_GET}, or use rigline.connect() with a running server.",
    )


def find_npm(node: str) -> str:
    if npm := shutil.which("npm", path=path_with(node)):
        return npm
    raise RiglineError(
        "unavailable",
        "The Rigline server's first start needs npm, which comes with Node.js and is not on "
        f"PATH. {_HOW_TO_GET}.",
    )


def path_with(node: str) -> str:
    """A PATH on which `node` is this one."""
    return os.pathsep.join([str(Path(node).parent), *os.get_exec_path()])


def ask(node: str, expression: str) -> str:
    """The value of a JavaScript expression, or "" if Node fails."""
    return _output([node, "-p", expression])


def _output(command: list[str]) -> str:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True
        ).stdout.strip()
    except OSError:
        return ""
