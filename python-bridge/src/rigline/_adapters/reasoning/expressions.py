"""Keeps a model's text from running as code, in verifiers that pass it to `eval` or to SymPy."""

import ast
import inspect
import math
import re
from functools import cache
from typing import Any

_EVALUATORS = {"eval", "exec", "parse_expr", "sympify"}
_FUNCTIONS = (
    "Abs|E|pi|exp|log|ln|sqrt|sin|cos|tan|cot|sec|csc|sinh|cosh|tanh|"
    "asin|acos|atan|arcsin|arccos|arctan|asinh|acosh|atanh"
)
_NUMBER = r"0[xX][\da-fA-F]+|\d+(?:\.\d*)?|\.\d+"
_TOKEN = re.compile(rf"(?:{_FUNCTIONS}|[A-Za-z_]|{_NUMBER})(?![\w.])|[-+*/^()\s]", re.ASCII)
#: SymPy evaluates a string that it is given, so one in a list must be a character or a number.
_ITEM = re.compile(r"\w?|-?[\d.]+", re.ASCII)
_MAX_CHARACTERS = 100_000
_MAX_EXPONENT = 10_000


@cache
def evaluates_answers(dataset_class: Any) -> bool:
    """Whether `score_answer`, or anything of its own package that it calls, names an evaluator."""
    package = dataset_class.__module__.partition(".")[0]
    waiting = [dataset_class.score_answer]
    seen: set[str] = set()
    while waiting:
        function = waiting.pop()
        for name in _names_in(function.__code__) - seen:
            seen.add(name)
            called = getattr(dataset_class, name, None) or function.__globals__.get(name)
            if inspect.isfunction(called) and called.__module__.partition(".")[0] == package:
                waiting.append(called)
            elif name in _EVALUATORS:
                return True
    return False


def is_harmless(answer: str) -> bool:
    """Whether it is only arithmetic on numbers and single letters, or a list of those."""
    if len(answer) > _MAX_CHARACTERS:
        return False
    if not _TOKEN.sub("", answer):
        return _has_small_powers(answer)
    try:
        return _is_plain_list(ast.literal_eval(answer.strip()))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return False


def _names_in(code: Any) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if inspect.iscode(each))
    return set(code.co_names).union(*inner)


def _is_plain_list(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain_list, value))
    return isinstance(value, int | float) or (
        isinstance(value, str) and bool(_ITEM.fullmatch(value))
    )


def _has_small_powers(answer: str) -> bool:
    """Working out 9**9**9 would take the worker's time and memory."""
    text = answer.replace("^", "**").strip()
    if "**" not in text:
        return True
    try:
        return _exponent(ast.parse(text, mode="eval")) <= _MAX_EXPONENT
    except (SyntaxError, OverflowError, MemoryError, RecursionError):
        return False


def _exponent(node: ast.AST) -> float:
    """Roughly the highest power to which anything in the expression is raised."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        numbers = [each.value for each in ast.walk(node.right) if isinstance(each, ast.Constant)]
        size = math.prod(max(1.0, float(each)) for each in numbers if isinstance(each, int | float))
        return float(_exponent(node.left) * size ** _exponent(node.right))
    return max(map(_exponent, ast.iter_child_nodes(node)), default=1.0)
