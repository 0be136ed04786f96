"""The fingerprint of an environment, an agent or an updater."""

import hashlib
import os
import random
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

import numpy as np

from rigline._fingerprint.bytecode import Code, digest_of, read_code
from rigline._fingerprint.files import WRITER, WRITING_METHODS, WRITING_MODE
from rigline._fingerprint.flow import Flow
from rigline._fingerprint.origins import package_versions
from rigline._fingerprint.variables import MISSING, Slot, first_digest, resolve
from rigline._fingerprint.walk import Walk

#: If this part differs, the server reports only it, since all bytecode then differs too.
_PYTHON = "Python's version"
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
#: Secrets are left out: a new key changes no result, and a digest could reveal a short password.
_SECRET = re.compile(r"(?i)(^|_)(API_?KEY|KEY|PASSWORD|SECRET|TOKEN)$")
#: If more files than this match one pattern, only their names and sizes are read.
_MAX_FILES_READ = 1000


def code_fingerprint(
    roots: Mapping[str, Any], entry_points: Iterable[str], *, modules: Iterable[str] = ()
) -> dict[str, str]:
    """The fingerprint of code in this process, which may have run here already."""
    return CodeWalk(entry_points, uses_first_seen=True).fingerprint(roots, modules=modules)


def state_changed_by_running(factory: Any) -> list[str]:
    """Lists the state that running a factory here has changed. A worker cannot know its start."""
    walk = _StateWalk(["reset", "step"], uses_first_seen=True)
    walk.parts({"the factory": factory})
    return sorted(walk.changed_state)


class CodeWalk(Walk):
    """Digests variables that change at run time by their first value, and skips log-only ones."""

    def __init__(self, entry_points: Iterable[str], *, uses_first_seen: bool = False) -> None:
        """With `uses_first_seen`, a first value is the one that this process saw first."""
        super().__init__(entry_points)
        self._uses_first_seen = uses_first_seen
        self._flow: Flow | None = None
        #: The parts of running state whose first value is not in the source.
        self.observed_state: set[str] = set()
        self.changed_state: set[str] = set()

    def fingerprint(
        self, roots: Mapping[str, Any], instances: Iterable[Any] = (), modules: Iterable[str] = ()
    ) -> dict[str, str]:
        """A digest for each part of the user's code that `roots` reach, and each of its inputs.

        Args:
            roots: The values to start from, by the names that a conflict should give them.
            instances: Objects that the roots have built, whose writes show what is running state.
            modules: Where these are installed, their packages' versions count.
        """
        parts = self.parts(roots, list(instances))
        if self.functions:
            parts[_PYTHON] = "{}.{}".format(*sys.version_info)
        parts.update(self._file_parts())
        parts.update(self._variable_parts())
        for module in modules:
            for package, version in package_versions(module).items():
                parts[f"the version of {package}"] = version
        return parts

    def survey(self, instances: Iterable[Any]) -> None:
        super().survey(instances)
        self._flow = Flow(self.source, self.files, self.reached, self.running)

    def counts(self, slot: Slot, label: str, is_unnamed: bool = False) -> bool:
        flow, name = self._flow, slot.name
        if flow is None:
            return True
        if self.state.is_never_read(slot) or self._is_incidental(flow, slot, is_unnamed):
            return False
        if slot not in self.state and type(slot.value) not in _GENERATORS:
            return True
        if not flow.has_no_first_value(name):
            self._add_first_value(slot, f"the first value of {label}", flow)
        return False

    def _is_incidental(self, flow: Flow, slot: Slot, is_unnamed: bool) -> bool:
        if not isinstance(slot.value, (str, int, float, PurePath, *_GENERATORS)):
            return False
        if slot.name == "__file__":
            return True
        # Code that gets a whole dict may read any key of it.
        return flow.is_unrepeatable(slot.name) or (
            not is_unnamed and flow.is_only_output(slot.name)
        )

    def _add_first_value(self, slot: Slot, part: str, flow: Flow) -> None:
        value = flow.first_value(slot.name, not isinstance(slot.value, int | float | str | None))
        if value is not MISSING:
            self.add_part(part, self._state_digest(value))
        elif slot.value is not MISSING and _is_repeatable(slot.value):
            now = self._state_digest(slot.value)
            first = now
            if self._uses_first_seen:
                first = first_digest(slot, now, self.state.is_assigned(slot))
            self.observed_state.add(self.add_part(part, first))
            if first != now:
                self.changed_state.add(part)

    def _state_digest(self, value: Any) -> str:
        if isinstance(value, np.random.Generator):
            seeds = _seed_sequence(value)
            return digest_of(seeds.entropy, seeds.spawn_key)
        if isinstance(value, np.random.RandomState):
            return self.digest(value.get_state(legacy=False))
        return self.digest(value.getstate() if isinstance(value, random.Random) else value)

    def _file_parts(self) -> Iterator[tuple[str, str]]:
        # Without a function's source, we cannot tell which file it writes.
        unseen = (each.__code__ for each in self.functions.values() if not self.has_source(each))
        if any(_may_write_files(read_code(code)) for code in unseen):
            return
        found: dict[str, set[str]] = {}
        for pattern, files in self.files.inputs(self.file_names):
            paths = [Path(file) for file in files]
            with suppress(OSError):
                if "*" in pattern:
                    listed = digest_of([(path.name, path.stat().st_size) for path in paths])
                    found.setdefault(f"the files {self._shown(Path(pattern))}", set()).add(listed)
                for path in paths if len(paths) <= _MAX_FILES_READ else ():
                    found.setdefault(f"the file {self._shown(path)}", set()).add(_file_digest(path))
        yield from ((name, " ".join(sorted(digests))) for name, digests in found.items())

    def _shown(self, path: Path) -> str:
        inside = (str(path.relative_to(it)) for it in self.folders if path.is_relative_to(it))
        return min(inside, key=len, default=path.name)

    def _variable_parts(self) -> Iterator[tuple[str, str]]:
        """Digests each environment variable that is named in a function that uses `os.environ`."""
        for function in self.functions.values():
            code = read_code(function.__code__)
            if code.names.isdisjoint({"environ", "getenv"}):
                continue
            values = (slot.value for access in code.reads for slot in resolve(function, access))
            for name in {*code.strings, *(value for value in values if isinstance(value, str))}:
                is_name = name.isidentifier() and (name.isupper() or name in os.environ)
                is_logged = self._flow and self._flow.is_only_output(f".{name}", may_print=True)
                if is_name and not (is_logged or _SECRET.search(name)):
                    value = os.environ.get(name)
                    yield f"the environment variable {name}", self.digest(value)


class _StateWalk(CodeWalk):
    """Runs in each call with `env=`, so it reads only running state in full and imports nothing."""

    def survey(self, instances: Iterable[Any]) -> None:
        super().survey(instances)
        self.is_skimming = True

    def imported(self, name: str, package: str | None) -> ModuleType | None:
        return sys.modules.get(name)

    def _state_digest(self, value: Any) -> str:
        was_skimming, self.is_skimming = self.is_skimming, False
        digest = super()._state_digest(value)
        self.is_skimming = was_skimming
        return digest


def _seed_sequence(generator: Any) -> Any:
    return generator._bit_generator._seed_seq


def _is_repeatable(value: Any) -> bool:
    """False for a generator whose seed may be the system's entropy, which has 128 bits."""
    if isinstance(value, np.random.RandomState):
        return _seed_sequence(value) is None and value is not vars(np.random.mtrand)["_rand"]
    if isinstance(value, np.random.Generator):
        entropy = getattr(_seed_sequence(value), "entropy", None)
        return entropy is not None and not (isinstance(entropy, int) and entropy >= 2**64)
    return not isinstance(value, random.Random)


def _may_write_files(code: Code) -> bool:
    opens_to_write = "open" in code.names and any(map(WRITING_MODE.fullmatch, code.strings))
    return opens_to_write or any(it in WRITING_METHODS or WRITER.fullmatch(it) for it in code.names)


def _file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()[:16]
