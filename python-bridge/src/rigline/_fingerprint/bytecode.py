"""What a function's bytecode does, and which variables it reads and writes.

We read bytecode because it has no comments, exists even without the source, and is what runs.
"""

import dis
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple


class Step(NamedTuple):
    #: "global", "local" or "unknown" starts an access. "attribute" and "item" extend it.
    kind: str
    key: Any = None


#: A variable and what is looked up in it, such as `config.sizes["easy"]`.
Access = tuple[Step, ...]

#: The key of an item that is computed at run time.
ANY_KEY = object()
_UNKNOWN: Access = (Step("unknown"),)
#: A slice of a list is a copy, which may be changed freely.
_SLICE: Access = (Step("unknown", ANY_KEY),)

_MUTATORS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "fill", "insert"),
    *("move_to_end", "remove", "reverse", "sort", "update"),
}
_MUTATORS_WITH_A_RESULT = {"pop", "popitem", "popleft", "setdefault"}
_PADDING = {"NOP", "EXTENDED_ARG", "NOT_TAKEN"}
_CALLS = {"PRECALL", "CALL", "CALL_FUNCTION", "CALL_METHOD"}
_GETATTR = [[(Step("global", name),)] for name in ("getattr", "hasattr")]


@dataclass
class Code:
    """One function, with the functions, classes and comprehensions inside it."""

    digest: str = ""
    reads: set[Access] = field(default_factory=set)
    #: Variables, attributes and items that it assigns or deletes.
    assigns: set[Access] = field(default_factory=set)
    #: Values that it may change in place.
    mutates: set[Access] = field(default_factory=set)
    #: The globals and attributes that it loads.
    names: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    #: Modules that it may import. A relative one starts with dots.
    imports: set[str] = field(default_factory=set)


class _Instruction(NamedTuple):
    name: str
    value: Any
    stack_effect: int


def digest_of(*parts: Any) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@lru_cache(4096)
def read_code(code: CodeType) -> Code:
    found = Code()
    found.digest = _scan(code, found)
    if (Step("global", "getattr"),) not in found.reads:
        found.names.discard("getattr")
    return found


def _scan(code: CodeType, found: Code) -> str:
    instructions = _instructions(code)
    _Stack(found).run(instructions)
    body = [(name, _operand(value, found)) for name, value, _ in instructions]
    return digest_of(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], body)


def _operand(value: Any, found: Code) -> Any:
    if isinstance(value, CodeType):
        return _scan(value, found)
    if isinstance(value, tuple):
        return [_operand(item, found) for item in value]
    if isinstance(value, frozenset):
        return sorted(ascii(_operand(item, found)) for item in value)
    return value


def _instructions(code: CodeType) -> list[_Instruction]:
    """Lists the instructions, except what depends on line breaks, line numbers or docstrings."""
    kept: list[_Instruction] = []
    places: dict[int, int] = {}
    jumps = []
    for each in dis.get_instructions(code):
        places[each.offset] = len(kept)
        if each.opname == "STORE_NAME" and each.argval in ("__doc__", "__firstlineno__"):
            kept.pop()
        elif each.opname not in _PADDING:
            if each.opcode in dis.hasjrel or each.opcode in dis.hasjabs:
                jumps.append(len(kept))
            kept.extend(_normalized(each, code))
    for index in jumps:
        kept[index] = kept[index]._replace(value=places[kept[index].value])
    return kept


def _normalized(each: dis.Instruction, code: CodeType) -> Iterator[_Instruction]:
    """Gives an instruction the same name in every version of Python."""
    name, value = each.opname, each.argval
    if actions := re.findall(r"(LOAD|STORE)_FAST", name):
        # Python may merge two loads or stores on one line into one instruction.
        variables = value if isinstance(value, tuple) else [value]
        for action, variable in zip(actions, variables, strict=True):
            yield _Instruction(f"{action}_FAST", variable, 1 if action == "LOAD" else -1)
        return
    if name == "KW_NAMES":
        value = code.co_consts[each.arg or 0]
    elif name == "BINARY_OP" and each.argrepr == "[]":
        name = "BINARY_SUBSCR"
    elif name.startswith("INPLACE_") or (name == "BINARY_OP" and each.argrepr.endswith("=")):
        name, value = "INPLACE", (name, value)
    elif name == "LOAD_SMALL_INT":
        name = "LOAD_CONST"
    yield _Instruction(name, value, dis.stack_effect(each.opcode, each.arg, jump=False))


class _Stack:
    """Runs through the instructions once, ignoring jumps, with accesses in place of values."""

    def __init__(self, found: Code) -> None:
        self._found = found
        self._values: list[Access] = []
        self._aliases: dict[str, Access] = {}

    def run(self, instructions: list[_Instruction]) -> None:
        for index, instruction in enumerate(instructions):
            before, after = (
                instructions[max(0, index - 2) : index],
                instructions[index + 1 : index + 4],
            )
            if instruction.name == "IMPORT_NAME":
                self._note_import(instruction.value, *(each.value for each in before))
            if not (self._load(instruction, after) or self._store(instruction)):
                self._other(instruction)
        self._found.reads.update(self._values)

    def _load(self, instruction: _Instruction, after: list[_Instruction]) -> bool:
        name, value, effect = instruction
        if name in ("LOAD_GLOBAL", "LOAD_NAME"):
            self._found.names.add(value)
            self._values += [*[_UNKNOWN] * (effect - 1), (Step("global", value),)]
        elif name in ("LOAD_FAST", "LOAD_DEREF", "LOAD_CLASSDEREF"):
            self._values.append(self._aliases.get(value, (Step("local", value),)))
        elif name == "BUILD_SLICE" or isinstance(value, slice):
            self._consume(1 - effect)
            self._values.append(_SLICE)
        elif name == "LOAD_CONST" and self._values[-2:-1] in _GETATTR and _ends_a_name(after):
            # `getattr(args, "goal", 3)` reads what `args.goal` does.
            self._found.names.add(value)
            self._values[-2:] = [_UNKNOWN, (*self._values[-1], Step("attribute", value)), _UNKNOWN]
        elif name == "LOAD_CONST":
            is_key = isinstance(value, str | int)
            self._values.append((Step("unknown", value),) if is_key else _UNKNOWN)
            if isinstance(value, str):
                self._found.strings.add(value)
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            self._values += [self._attribute(self._pop(), value, after), *[_UNKNOWN] * effect]
        elif name == "BINARY_SUBSCR" and self._values[-1:] != [_SLICE]:
            self._values.append(self._pop_item())
        else:
            return False
        return True

    def _attribute(self, owner: Access, name: str, after: list[_Instruction]) -> Access:
        self._found.names.add(name)
        if name in _MUTATORS | _MUTATORS_WITH_A_RESULT:
            self._found.mutates.add(owner)
            return _UNKNOWN if name in _MUTATORS else owner
        if name == "get" and _calls_with_constants(after):
            return (*owner, Step("item", after[0].value))
        return (*owner, Step("attribute", name))

    def _store(self, instruction: _Instruction) -> bool:
        name, value, _ = instruction
        action, _, place = name.partition("_")
        if name == "INPLACE":
            # `count += 1` only updates `count`. The store that follows says where.
            self._consume(1)
            self._pop()
            self._values.append(_UNKNOWN)
            return True
        if name == "STORE_FAST":
            self._aliases[value] = self._values[-1] if self._values else _UNKNOWN
        elif action not in ("STORE", "DELETE"):
            return False
        elif place in ("GLOBAL", "DEREF"):
            self._found.assigns.add((Step("global" if place == "GLOBAL" else "local", value),))
        elif place == "ATTR":
            self._found.assigns.add((*self._pop(), Step("attribute", value)))
        elif place == "SUBSCR":
            self._found.assigns.add(self._pop_item())
        elif place == "SLICE":
            self._consume(2)
            self._found.mutates.add(self._pop())
        self._consume(1 if action == "STORE" else 0)
        return True

    def _other(self, instruction: _Instruction) -> None:
        name, value, effect = instruction
        values = self._values
        values[:0] = [_UNKNOWN] * ((value if name in ("COPY", "SWAP") else 3) - len(values))
        if name == "COPY":
            values.append(values[-value])
        elif name in ("DUP_TOP", "DUP_TOP_TWO"):
            values += values[-effect:]
        elif name == "SWAP":
            values[-1], values[-value] = values[-value], values[-1]
        elif name in ("ROT_TWO", "ROT_THREE"):
            values.insert(-1 if name == "ROT_TWO" else -2, values.pop())
        elif effect > 0:
            values += [_UNKNOWN] * effect
        else:
            self._consume(1 - effect)
            values.append(_UNKNOWN)
        if name in ("IMPORT_FROM", "LOAD_SUPER_ATTR"):
            self._found.names.add(value)

    def _note_import(self, module: str, level: int, members: tuple[str, ...] | None) -> None:
        name = "." * level + module
        prefix = f"{name}." if module else name
        self._found.imports |= {name, *(prefix + member for member in members or ())}

    def _pop(self) -> Access:
        return self._values.pop() if self._values else _UNKNOWN

    def _pop_item(self) -> Access:
        key = self._pop()
        self._found.reads.add(key)
        is_constant = len(key) == 1 and key[0].kind == "unknown" and key[0].key is not None
        return (*self._pop(), Step("item", key[0].key if is_constant else ANY_KEY))

    def _consume(self, count: int) -> None:
        self._found.reads.update(self._pop() for _ in range(count))


def _ends_a_name(after: list[_Instruction]) -> bool:
    """Whether these are the rest of `getattr(owner, "name")`, or of one with a simple default."""
    count = int(after[0].name in ("LOAD_CONST", "LOAD_DEREF", "LOAD_FAST", "LOAD_GLOBAL"))
    return after[count].name in _CALLS and after[count].value == 2 + count


def _calls_with_constants(after: list[_Instruction]) -> bool:
    """Whether these are the rest of `get("key")` or `get("key", 0)`."""
    names = [each.name for each in after]
    count = 2 if names[1:2] == ["LOAD_CONST"] else 1
    return names[0] == "LOAD_CONST" and len(names) > count and names[count] in _CALLS
