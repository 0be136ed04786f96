"""Where the user's source files give each name a value, and where they use it.

A name is `x` for a global or a closure's variable, `.x` for any object's attribute or any dict's
key, `f()` for a function's result, and `x@FILE:LINE` for a variable that only one function sees.
"""

import ast
import linecache
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import UnionType
from typing import NamedTuple

#: A function's file and first line, as its code object has them.
Location = tuple[str, int]

_GETTERS = ("get", "getenv")
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Binding(NamedTuple):
    #: The assignment's target, or the argument.
    at: ast.AST
    #: What the value is made from. For a loop's variable, that is all that it loops over.
    value: ast.expr
    #: Whether this is `name = value`.
    is_assignment: bool = False


class Source:
    def __init__(self, files: Iterable[str]) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self.files: dict[ast.AST, str] = {}
        self.bindings: defaultdict[str, list[Binding]] = defaultdict(list)
        self.uses: defaultdict[str, list[ast.expr]] = defaultdict(list)
        #: The names of the parameters that each argument may go to.
        self.parameters: defaultdict[ast.AST, list[str]] = defaultdict(list)
        self.locations: set[Location] = set()
        self._imports: dict[tuple[str, str], str] = {}
        self._functions: defaultdict[str, list[_Function]] = defaultdict(list)
        self._locals: dict[ast.AST, set[str]] = {}
        for file in sorted(files):
            self._parse(file)
        for node in self.files:
            self._note(node)

    def name_of(self, node: ast.AST) -> str:
        """Empty for an expression that is not a name."""
        match node:
            case ast.Name(id=name) | ast.arg(arg=name):
                scope = next(self._above(node, _Function | ast.ClassDef), None)
                if isinstance(scope, ast.ClassDef) and _is_stored(node):
                    return f".{name}"
                if isinstance(scope, _Function) and name in self._locals[scope]:
                    return "{}@{}:{}".format(name, *self.location_of(scope))
                return name
            case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
                return f".{name}"
            case ast.Call(args=[ast.Constant(value=str(name)), *_]) if called(node) in _GETTERS:
                return f".{name}"
            case ast.Call() if self.calls_own_code(node):
                return f"{called(node)}()"
        return ""

    def dotted(self, node: ast.AST) -> str:
        """Such as `numpy.random.seed` for `np.random.seed`."""
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        if isinstance(node, ast.Call):
            return f"{self.dotted(node.func)}()"
        if isinstance(node, ast.Name):
            return self._imports.get((self.files[node], node.id), node.id)
        return ""

    def is_imported(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute):
            return self.is_imported(node.value)
        return isinstance(node, ast.Name) and (self.files[node], node.id) in self._imports

    def calls_own_code(self, call: ast.Call) -> bool:
        """Whether it calls the user's code. `json.load()` is no call of their method `load`."""
        is_of_module = isinstance(call.func, ast.Attribute) and self.is_imported(call.func)
        return any(
            not (is_of_module and isinstance(self.parents[function], ast.ClassDef))
            for function in self._functions.get(called(call), ())
        )

    def functions_around(self, node: ast.AST) -> list[_Function]:
        """The innermost comes first."""
        return [each for each in self._above(node, _Function) if isinstance(each, _Function)]

    def is_within(self, node: ast.AST, functions: set[Location]) -> bool:
        return any(self.location_of(each) in functions for each in self.functions_around(node))

    def location_of(self, function: _Function) -> Location:
        first = [*getattr(function, "decorator_list", ()), function][0]
        return self.files[function], first.lineno

    def _above(self, node: ast.AST, kinds: type | UnionType) -> Iterator[ast.AST]:
        while node in self.parents:
            if isinstance(node := self.parents[node], kinds):
                yield node

    def _parse(self, file: str) -> None:
        linecache.checkcache(file)
        # Python has given its warnings already, and the file may be half edited by now.
        with suppress(SyntaxError, ValueError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
                self.files[node] = file
                self.parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
                self._declare(node, file)

    def _declare(self, node: ast.AST, file: str) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for each in node.names:
                name = each.name if each.asname else each.name.partition(".")[0]
                self._imports[file, each.asname or name] = prefix + name
        elif isinstance(node, _Function):
            self._locals[node] = _private_variables(node)
            self.locations.add(self.location_of(node))
            name, owner = getattr(node, "name", "<lambda>"), self.parents[node]
            self._functions[name].append(node)
            if name == "__init__" and isinstance(owner, ast.ClassDef):
                self._functions[owner.name].append(node)

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, ast.expr) and (name := self.name_of(node)):
            if _is_stored(node):
                self._note_target(name, node)
            else:
                self.uses[name].append(node)
        match node:
            case ast.Dict(keys, values):
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant) and isinstance(key.value, str):
                        self.bindings[f".{key.value}"].append(Binding(node, value))
            case ast.Call():
                self._note_arguments(node)
            case ast.arguments():
                positional = [*node.posonlyargs, *node.args][::-1]
                for parameter, default in (
                    *zip(positional, node.defaults[::-1], strict=False),
                    *zip(node.kwonlyargs, node.kw_defaults, strict=True),
                ):
                    if default:
                        self.bindings[self.name_of(parameter)].append(Binding(parameter, default))
            case ast.Return(ast.expr() as value) if functions := self.functions_around(node):
                self.bindings[f"{getattr(functions[0], 'name', '')}()"].append(Binding(node, value))

    def _note_target(self, name: str, target: ast.AST) -> None:
        kinds = ast.stmt | ast.withitem | ast.comprehension | ast.NamedExpr
        statement, group = next(self._above(target, kinds)), self.parents[target]
        given = (getattr(statement, field, None) for field in ("value", "iter", "context_expr"))
        if (value := next(filter(None, given), None)) is None:
            return
        # A dataclass's field is only a default.
        is_assignment = isinstance(statement, ast.Assign) or (
            isinstance(statement, ast.AnnAssign)
            and not isinstance(self.parents[statement], ast.ClassDef)
        )
        if isinstance(group, ast.Tuple) and isinstance(value, ast.Tuple):
            pairs = dict(zip(group.elts, value.elts, strict=False))
            value, group = pairs.get(target, value), self.parents[group]  # type: ignore[call-overload]
        self.bindings[name].append(Binding(target, value, is_assignment and group is statement))

    def _note_arguments(self, call: ast.Call) -> None:
        keywords = [(each.arg, each.value) for each in call.keywords if each.arg]
        for keyword, value in keywords:
            self.bindings[f".{keyword}"].append(Binding(call, value))
        for function in self._functions[called(call)] if self.calls_own_code(call) else ():
            declared = function.args
            positional = [*declared.posonlyargs, *declared.args]
            by_name = {each.arg: each for each in (*positional, *declared.kwonlyargs)}
            names = [each.arg for each in positional if each.arg not in ("self", "cls")]
            for keyword, value in (*zip(names, call.args, strict=False), *keywords):
                if keyword in by_name:
                    name = self.name_of(by_name[keyword])
                    self.parameters[value].append(name)
                    self.bindings[name].append(Binding(call, value))


def called(call: ast.Call) -> str:
    """The last name of the function, such as `join` for `os.path.join`."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _private_variables(function: _Function) -> set[str]:
    bound: set[str] = set()
    shared: set[str] = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Global | ast.Nonlocal):
            shared.update(node.names)
        elif isinstance(node, _Function) and node is not function:
            shared.update(each.id for each in ast.walk(node) if isinstance(each, ast.Name))
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.Name) and _is_stored(node):
            bound.add(node.id)
    return bound - shared
