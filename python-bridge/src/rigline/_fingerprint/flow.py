"""Where a variable's value comes from and goes to, as far as the user's source shows."""

import ast
import collections
import random
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import numpy as np

from rigline._fingerprint.files import Files
from rigline._fingerprint.source import Binding, Location, Source, called
from rigline._fingerprint.variables import MISSING

_UNREPEATABLE = re.compile(
    r"(time|secrets|tempfile)\.\w+|datetime\.\w+\.(now|today|utcnow)|uuid\.uuid[1467]"
    r"|os\.(getpid|getppid|urandom)|socket\.gethostname|timeit\.default_timer"
)
#: Functions that only convert their arguments to another form.
_CONVERTERS = {
    *("Path", "Random", "RandomState", "abspath", "default_rng", "dumps", "float", "format"),
    *("hex", "int", "join", "joinpath", "repr", "round", "str"),
}
_PRINTER = re.compile(
    r"print|warnings\.warn|(?i:.*log\w*)(\(\))?\.(critical|debug|error|exception|info|log|warning)"
)
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (dict, float, int, list, set)},
    **{
        f"{module.__name__}.{name}": getattr(module, name)
        for module, names in (
            (collections, ("Counter", "OrderedDict", "defaultdict", "deque")),
            (np, ("array", "full", "ones", "zeros")),
            (np.random, ("RandomState",)),
            (random, ("Random",)),
        )
        for name in names
    },
}


class Flow:
    def __init__(
        self, source: Source, files: Files, reached: set[Location], running: set[Location]
    ) -> None:
        """`running` is `reached` without the methods that only the user would call."""
        self._source, self._files, self._reached, self._running = source, files, reached, running
        # Cached, because every row of a table asks about the same keys.
        self.is_unrepeatable = cache(self._is_unrepeatable)

    def _is_unrepeatable(self, name: str) -> bool:
        """Whether all its values come from a clock, a process's id, entropy or a written file."""
        bindings = self._source.bindings[name]
        is_restored = all(self._is_restored(each.value, {name}) for each in bindings)
        return name in self._unrepeatable or (bool(bindings) and is_restored)

    def is_only_output(self, name: str, may_print: bool = False) -> bool:
        """Whether it goes only into the lines of a log, and the paths of files to write.

        A package's base class may read an attribute that the user's code only prints.
        """
        return self._is_only_output(name, frozenset(), may_print or not name.startswith("."))

    def has_no_first_value(self, name: str) -> bool:
        """Whether each `reset` replaces this variable, or it is loaded from a checkpoint."""
        bindings = self._source.bindings[name]
        return (
            self._unpickles_own_output
            or any(self._is_restored(each.value, {name}) for each in bindings)
            or any(self._is_reset(name, each) for each in bindings)
        )

    def first_value(self, name: str, is_mutable: bool) -> Any:
        """Returns a variable's first value if one assignment of a literal sets it, or MISSING."""
        first = [each for each in self._source.bindings[name] if not self._is_running(each.at)]
        uses = (use for use in self._uses(name) if not self._is_running(use))
        # Any other use, such as `add_walls(GRID)`, may change it.
        if len(first) != 1 or (is_mutable and not all(map(self._is_printed, uses))):
            return MISSING
        with suppress(Exception):
            value = self._evaluate(first[0].value)
            is_counter = isinstance(first[0].at, ast.Dict) and not value
            return value if first[0].is_assignment or is_counter else MISSING
        return MISSING

    def _evaluate(self, node: ast.expr) -> Any:
        source = self._source
        if isinstance(node, ast.Call):
            arguments = [self._evaluate(each) for each in node.args]
            keywords = {str(each.arg): self._evaluate(each.value) for each in node.keywords}
            if "Random" in called(node) and not all(
                isinstance(seed, int) for seed in arguments or [None]
            ):
                raise ValueError("The generator has no seed.")
            return _CONSTRUCTORS[source.dotted(node.func)](*arguments, **keywords)
        if source.dotted(node) in _CONSTRUCTORS:
            return _CONSTRUCTORS[source.dotted(node)]
        if isinstance(node, ast.Name):
            (binding,) = source.bindings[source.name_of(node)] + source.bindings[f".{node.id}"]
            if binding.is_assignment and isinstance(binding.value, ast.Constant):
                return binding.value.value
        return ast.literal_eval(node)

    def _uses(self, name: str) -> list[ast.expr]:
        """Lists a name's uses, including those as `module.name` in other modules."""
        uses = self._source.uses
        return uses[name] + [it for it in uses.get(f".{name}", ()) if self._source.is_imported(it)]

    def _is_running(self, node: ast.AST) -> bool:
        """Whether this runs during episodes. A constructor's `self.x = ...` does not."""
        names = [getattr(each, "name", "") for each in self._source.functions_around(node)]
        is_own = isinstance(node, ast.Attribute) and self._source.dotted(node.value) == "self"
        builds = is_own and names[:1] in (["__init__"], ["__post_init__"])
        return not builds and self._source.is_within(node, self._running)

    def _is_reset(self, name: str, binding: Binding) -> bool:
        functions = self._source.functions_around(binding.at)
        if not (binding.is_assignment and functions and name.startswith(".")):
            return False
        return (
            getattr(functions[0], "name", "") == "reset"
            and self._source.is_within(binding.at, self._running)
            and not any(self._conditions(binding.at))
            and not any(
                use in self._source.uses[name]
                for use in ast.walk(functions[0])
                if _is_before(use, binding)
            )
        )

    def _conditions(self, node: ast.AST) -> Iterator[ast.expr]:
        while node in self._source.parents:
            if isinstance(node := self._source.parents[node], ast.If):
                yield node.test

    def _is_restored(self, value: ast.AST, visited: set[str]) -> bool:
        for node in ast.walk(value):
            if self._files.reads_own_output(node):
                return True
            if (name := self._source.name_of(node)) not in visited:
                visited.add(name)
                if any(self._is_restored(it.value, visited) for it in self._source.bindings[name]):
                    return True
        return False

    @cached_property
    def _unpickles_own_output(self) -> bool:
        return any(
            re.fullmatch(r"(\w*pickle|dill|joblib)\.loads?", self._source.dotted(node.func))
            and self._is_restored(node, set())
            for node in self._source.files
            if isinstance(node, ast.Call)
        )

    @cached_property
    def _unrepeatable(self) -> set[str]:
        source, found = self._source, set[str]()
        candidates = {
            name: [
                it
                for it in bindings
                if not _is_blank(it.value) and source.name_of(it.value) != name
            ]
            for name, bindings in source.bindings.items()
        }
        while more := {
            name
            for name, bindings in candidates.items()
            if bindings
            and name not in found
            and all(
                self._varies(it.value, found) and not self._is_fallback(name, it) for it in bindings
            )
        }:
            found |= more
        return found

    def _is_fallback(self, name: str, binding: Binding) -> bool:
        """As in `if args.seed is None: args.seed = int(time.time())`."""
        tests = (node for test in self._conditions(binding.at) for node in ast.walk(test))
        return name in map(self._source.name_of, tests)

    def _varies(self, node: ast.AST, names: set[str]) -> bool:
        if self._source.is_imported(node) and _UNREPEATABLE.fullmatch(self._source.dotted(node)):
            return True
        parts: list[ast.expr] = []
        match node:
            case ast.Call(keywords=[ast.keyword("default_factory", factory), *_]):
                parts = [factory.body if isinstance(factory, ast.Lambda) else factory]
            case ast.Call(function, arguments):
                parts = [function, *(arguments if called(node) in _CONVERTERS else ())]
            case ast.BinOp(left, _, right):
                parts = [left, right]
            case ast.JoinedStr(values) | ast.Tuple(values):
                parts = values
            case ast.FormattedValue(value) | ast.Attribute(value) | ast.Subscript(value):
                parts = [value]
        return self._source.name_of(node) in names or any(self._varies(it, names) for it in parts)

    def _is_only_output(self, name: str, visited: frozenset[str], may_print: bool) -> bool:
        uses = [use for use in self._uses(name) if self._source.is_within(use, self._reached)]
        return name in visited or (
            bool(uses) and all(self._is_output(use, visited | {name}, may_print) for use in uses)
        )

    def _is_output(self, node: ast.AST, visited: frozenset[str], may_print: bool) -> bool:
        """Whether an expression goes only into a log's line, or the path of a file to write."""
        source = self._source
        while True:
            parent = source.parents[node]
            call = (
                source.parents[parent]
                if isinstance(parent, ast.keyword | ast.Attribute)
                else parent
            )
            if node in self._files.written_by(call) or (may_print and self._prints(call)):
                return True
            names = source.parameters.get(node, [])
            if isinstance(parent, ast.Assign):
                names = [source.name_of(target) for target in parent.targets]
            if names:
                return all(
                    it and self._is_only_output(it, visited, may_print and it[0] != ".")
                    for it in names
                )
            is_converted = isinstance(parent, ast.Call) and called(parent) in _CONVERTERS
            is_text = isinstance(parent, ast.JoinedStr | ast.FormattedValue | ast.BinOp | ast.Tuple)
            if not (is_converted or is_text or getattr(parent, "attr", "") == "parent"):
                return False
            node = parent

    def _is_printed(self, node: ast.AST) -> bool:
        parent = self._source.parents[node]
        is_measured = isinstance(parent, ast.Call) and called(parent) == "len"
        return is_measured or self._prints(parent)

    def _prints(self, node: ast.AST) -> bool:
        """What goes to `print(file=...)` may be another program's input."""
        if not isinstance(node, ast.Call) or self._source.calls_own_code(node):
            return False
        streams = (self._source.dotted(each.value) for each in node.keywords if each.arg == "file")
        is_shown = all(stream.startswith("sys.") for stream in streams)
        return is_shown and bool(_PRINTER.fullmatch(self._source.dotted(node.func)))


def _is_blank(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value in (None, "")


def _is_before(node: ast.AST, binding: Binding) -> bool:
    return getattr(node, "lineno", 0) <= (binding.value.end_lineno or 0)
