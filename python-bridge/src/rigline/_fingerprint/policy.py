"""The fingerprint of a Python policy, which has its weights in it as well as its code."""

import itertools
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np

from rigline._fingerprint.bytecode import digest_of, read_code
from rigline._fingerprint.files import READER
from rigline._fingerprint.walk import Walk, extends_a_package

#: Objects from these modules change all the time, and say nothing of what a policy has learnt.
_INCIDENTAL = ("_io", "_thread", "logging", "numpy.random", "random", "threading", "tqdm")
#: A policy that uses one of these may get its actions or its weights from elsewhere.
_REMOTE = {
    *("aiohttp", "anthropic", "grpc", "http", "httpx", "multiprocessing", "openai", "queue"),
    *("ray", "requests", "socket", "subprocess", "urllib", "urllib3", "zmq"),
    *("ctypes", "glob", "io", "mmap", "os", "pathlib", "posix", "redis", "shelve", "sqlite3"),
}
#: Of a larger tensor, which may be on a GPU, this many evenly spaced elements are read.
_MAX_TENSOR_ELEMENTS = 2**20


def policy_fingerprint(policy: Any) -> str | None:
    """Digests a policy's code and weights. Returns None if some of them are out of reach."""
    walk = _PolicyWalk(["act", "forward"])
    parts = walk.parts({"the policy": policy})
    codes = [read_code(function.__code__) for function in walk.functions.values()]
    imports = {name.partition(".")[0] for code in codes for name in code.imports}
    reads_files = any(map(READER.fullmatch, walk.names)) or any(walk.files.inputs(walk.file_names))
    if walk.is_incomplete or reads_files or _REMOTE & imports:
        return None
    return digest_of(sorted(parts.items()))


class _PolicyWalk(Walk):
    """Leaves out only the state that acting writes and never reads, such as a count of calls."""

    is_incomplete = False

    def survey(self, instances: Iterable[Any]) -> None:
        super().survey(instances)
        # What the first walk could not see may be in state that is left out from now on.
        self.is_incomplete = False

    def uses_member(self, kind: type, name: str) -> bool:
        return self.is_named(name)

    def uses_special(self, name: str, member: Any) -> bool:
        """Skips constructors, since their results are already in the attributes."""
        return name not in ("__init__", "__post_init__") and super().uses_special(name, member)

    def uses_attribute(self, value: Any, name: str) -> bool:
        return self.is_named(name) or extends_a_package(type(value))

    def opaque(self, value: Any) -> Any:
        self.is_incomplete = True
        return super().opaque(value)

    def installed(self, value: Any) -> Any:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        self.is_incomplete |= str(module).partition(".")[0] in _REMOTE
        return super().installed(value)

    def installed_instance(self, value: Any) -> Any:
        kind = self.installed(type(value))
        module = f"{type(value).__module__}."
        is_incidental = module.startswith(tuple(f"{name}." for name in _INCIDENTAL))
        if is_incidental or isinstance(value, itertools.count):
            return kind
        if isinstance(value, BuiltinFunctionType):
            return value.__name__, self.digest(value.__self__)
        # What pickling would save. An object that cannot be pickled raises, and is opaque.
        saved = value.__reduce_ex__(4)
        if isinstance(saved, str):
            return saved
        return kind, self.digest([list(it) if isinstance(it, Iterator) else it for it in saved[1:]])

    def array(self, value: Any) -> Any:
        if hasattr(value, "detach"):
            flat = value.detach().flatten()
            value = flat[:: 1 + len(flat) // _MAX_TENSOR_ELEMENTS].cpu().double()
        return super().array(np.asarray(value))
