"""The files that the user's code reads and writes, as patterns with `*` for what is computed."""

from __future__ import annotations

import ast
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatch
from functools import cached_property
from itertools import islice, product
from pathlib import Path

from rigline._fingerprint.source import Location, Source, called

FILE_NAME = re.compile(r"[^\0\n]{0,1000}\.[A-Za-z]\w{0,9}")
READER = re.compile(
    r"open|(read|load)(s|lines?|mat|txt|_\w+)?|\w*from_?(file|pretrained|txt|\w*path)|imread|memmap"
)
#: Functions that write to the path in their first argument, or in their second.
WRITER = re.compile(
    r"save\w*|to_(csv|json|parquet|pickle)|tofile|imsave|imwrite|makedirs|basicConfig|connect"
    r"|\w*(FileHandler|Logger|Writer)"
)
_WRITER_OF_SECOND = re.compile(
    r"torch\.save|joblib\.dump|shutil\.\w+|os\.(rename|replace)|(.*\.)?(\w*Monitor|RecordVideo)"
)
WRITING_METHODS = {"mkdir", "touch", "unlink", "write_bytes", "write_text"}
WRITING_MODE = re.compile(r"[wax][bt+]*|r[bt]?\+[bt]?")
_PATH_KEYWORDS = {"file", "filename", "fname", "log_dir", "path", "video_folder"}
_JOINERS = {"Path", "PurePath", "glob", "join", "joinpath"}
#: Functions that return the paths in their argument, or some of them.
_SELECTORS = {
    *("absolute", "abspath", "choice", "expanduser", "fspath", "list", "open", "realpath"),
    *("resolve", "sorted", "str"),
}
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%\d*[ds]")
#: These files show the state of the machine, which is never the same twice.
_SYSTEM_STATE = re.compile(r"/(dev(?!/shm/)|proc|sys)/")
_MAX_DEPTH = 12
_MAX_PATTERNS = 200


class Files:
    def __init__(
        self,
        source: Source,
        functions: set[Location],
        texts: Mapping[str, set[str]],
        folders: set[Path],
    ) -> None:
        """Relative paths are tried in each of `folders`.

        `texts` has the strings that each name was seen to hold, and under "" those of functions
        that have no source.
        """
        self._source, self._texts, self._folders = source, texts, folders
        self._nodes = [
            node
            for node in source.files
            if isinstance(node, ast.expr) and source.is_within(node, functions)
        ]
        self._named: dict[str, set[str]] = {}

    def inputs(self, names: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
        """Yields each pattern in the code or in `names`, with the matches that it never writes."""
        patterns = {*names, *filter(FILE_NAME.fullmatch, self._texts.get("", ()))}
        for node in self._nodes:
            if not self._is_part_of_a_path(node):
                patterns.update(filter(FILE_NAME.fullmatch, self._patterns(node)))
            patterns.update(self._read_by(node))
        for pattern in sorted(self._absolute(patterns)):
            if _SYSTEM_STATE.match(pattern):
                continue
            found = glob.glob(pattern.replace("[", "[[]").replace("?", "[?]"), recursive=True)  # noqa: PTH207
            files = [each for each in found if Path(each).is_file() and not each.endswith(".py")]
            if files := sorted(each for each in files if not self._is_written(each)):
                yield pattern, files

    def reads_own_output(self, node: ast.AST) -> bool:
        return any(map(self._is_written, self._absolute(self._read_by(node))))

    def written_by(self, node: ast.AST) -> list[ast.expr]:
        """The expressions for the paths that a call writes to."""
        if not isinstance(node, ast.Call) or self._source.calls_own_code(node):
            return []
        name, owner = called(node), self._owner(node)
        keywords = [each.value for each in node.keywords if each.arg in _PATH_KEYWORDS]
        if name == "open":
            paths = [*owner, *node.args]
            modes = [*paths[1:2], *(each.value for each in node.keywords if each.arg == "mode")]
            texts = (text for mode in modes for text in self._patterns(mode))
            return [*paths[:1], *keywords] if any(map(WRITING_MODE.fullmatch, texts)) else []
        if name in WRITING_METHODS:
            return [*owner, *node.args][:1]
        if _WRITER_OF_SECOND.fullmatch(self._source.dotted(node.func)):
            return [*node.args[1:2], *keywords]
        return [*node.args[:1], *keywords] if WRITER.fullmatch(name) else []

    def _read_by(self, node: ast.AST) -> set[str]:
        if not isinstance(node, ast.Call) or not READER.fullmatch(called(node)):
            return set()
        paths = [] if self.written_by(node) else [*self._owner(node), *node.args[:1]]
        return {pattern for path in paths for pattern in self._patterns(path)}

    @cached_property
    def _written(self) -> set[str]:
        paths = [path for node in self._nodes for path in self.written_by(node)]
        return self._absolute(pattern for path in paths for pattern in self._patterns(path))

    def _is_written(self, path: str) -> bool:
        return any(fnmatch(path, pattern.replace("[", "[[]")) for pattern in self._written)

    def _absolute(self, patterns: Iterable[str]) -> set[str]:
        """Leaves out a pattern such as `*.json`, which most of the project's results would fit."""
        found = {
            Path(os.path.normpath(folder / os.path.expanduser(re.sub(r"^(\*/)+", "", pattern))))  # noqa: PTH111
            for pattern in patterns
            if "\0" not in pattern
            for folder in self._folders
        }
        broad = {above for folder in self._folders for above in (folder, *folder.parents)}
        return {
            str(path)
            for path in found
            if re.match(r"\*?[^*.]|\.", path.name)
            or Path(str(path).partition("*")[0] + "_").parent not in broad
        }

    def _is_part_of_a_path(self, node: ast.AST) -> bool:
        parent = self._source.parents[node]
        is_joined = isinstance(parent, ast.Call) and called(parent) in _JOINERS
        return is_joined or isinstance(parent, ast.BinOp | ast.JoinedStr | ast.Expr)

    def _owner(self, call: ast.Call) -> list[ast.expr]:
        """The object whose method is called, unless that is a module."""
        if isinstance(call.func, ast.Attribute) and not self._source.is_imported(call.func):
            return [call.func.value]
        return []

    def _patterns(self, node: ast.AST, depth: int = 0) -> set[str]:
        def joined(separator: str, *parts: ast.AST | str) -> set[str]:
            each = (
                [it] if isinstance(it, str) else sorted(self._patterns(it, depth)) for it in parts
            )
            return set(map(separator.join, islice(product(*each), _MAX_PATTERNS)))

        match node:
            case ast.Constant(value=str(text)):
                return {text}
            case ast.Name(id="__file__"):
                return {os.path.abspath(self._source.files[node])}  # noqa: PTH100
            case ast.Attribute(value, "parent"):
                return joined("/", value, "..")
            case ast.JoinedStr(values):
                return {re.sub(r"\*+", "*", each) for each in joined("", *values)}
            case ast.BinOp(left, ast.Add() | ast.Div() as operator, right):
                return joined("/" if isinstance(operator, ast.Div) else "", left, right)
            case ast.BinOp(text, ast.Mod()) | ast.Call(ast.Attribute(text, "format")):
                return {_PLACEHOLDER.sub("*", each) for each in joined("", text)}
            case ast.List(choices) | ast.Tuple(choices) | ast.BoolOp(values=choices) if choices:
                return {each for choice in choices for each in joined("", choice)}
            case ast.IfExp(body=first, orelse=second):
                return joined("", first) | joined("", second)
            case ast.Call() if not self._source.calls_own_code(node):
                name, parts = called(node), [*self._owner(node), *node.args]
                if parts and name in _SELECTORS:
                    return joined("", parts[0])
                if parts and name in _JOINERS and not (name == "join" and self._owner(node)):
                    return joined("/", *parts)
                between = {"dirname": "..", "with_name": "..", "iterdir": "*", "rglob": "**"}
                if parts and name in between:
                    return joined("/", parts[0], between[name], *parts[1:])
        if name := self._source.name_of(node):
            return self._patterns_of_name(name, depth + 1)
        is_within = isinstance(node, ast.FormattedValue | ast.Subscript)
        return joined("", node.value) if is_within else {"*"}  # type: ignore[attr-defined]

    def _patterns_of_name(self, name: str, depth: int) -> set[str]:
        if name not in self._named and depth < _MAX_DEPTH:
            self._named[name] = set()
            found = {*self._texts.get(name, ()), *self._texts.get(f".{name.partition('@')[0]}", ())}
            for binding in self._source.bindings[name]:
                found |= self._patterns(binding.value, depth)
            self._named[name] = found
        return self._named.get(name) or {"*"}
