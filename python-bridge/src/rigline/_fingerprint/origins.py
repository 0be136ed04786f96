"""Tells the user's own code from that of Python, Rigline and installed packages."""

import sys
import sysconfig
from functools import cache
from importlib import metadata
from pathlib import Path

#: Starts the file name of pickled code that came from no file, such as a notebook's cell.
CELL_PREFIX = "<cell "

_RIGLINE = Path(__file__).resolve().parents[1]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


@cache
def is_own_file(file: str) -> bool:
    path = Path(file).resolve()
    is_installed = {"site-packages", "dist-packages"} & {*path.parts}
    return not (is_installed or {_RIGLINE, _STANDARD_LIBRARY} & {*path.parents})


def is_own_module(name: str) -> bool:
    """A module that the worker lacks counts as the user's, since its code came in a pickle."""
    if name == "__main__":
        return True
    members = getattr(sys.modules.get(name), "__dict__", {})
    if file := members.get("__file__") or next(iter(members.get("__path__") or ()), None):
        return is_own_file(file)
    if "." in name:
        return is_own_module(name.rpartition(".")[0])
    return name not in sys.stdlib_module_names


@cache
def package_versions(module: str) -> dict[str, str]:
    """The installed packages that provide a module. Python and Rigline are left out."""
    top = module.partition(".")[0]
    if top == "rigline" or top in sys.stdlib_module_names or is_own_module(module):
        return {}
    try:
        return {top: metadata.version(top)}
    except metadata.PackageNotFoundError:
        names = metadata.packages_distributions().get(top, [])
        return {name: metadata.version(name) for name in names}
