"""Every public call has a whole docstring, and its example runs.

Modules are parsed and not imported, since some need a trainer that is not installed.
"""

import ast
import asyncio
import doctest
import importlib
import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from support import linear_model

import rigline
import rigline.aio

PACKAGE = Path(rigline.__file__).parent
PUBLIC = sorted(
    ["rigline"]
    + [f"rigline.{path.stem}" for path in PACKAGE.glob("[a-z]*.py")]
    + [f"rigline.{path.parent.name}" for path in PACKAGE.glob("[a-z]*/__init__.py")]
)
# Public calls return these classes, which no module exports.
ONLY_RETURNED = [("rigline._client.events", "Watch")]
NEEDS_A_TRAINER = {"minari", "ray", "rllib", "sb3", "tensorboard", "torch", "trl"}
# These classes implement another library's interface, which documents their methods.
IMPLEMENTS_AN_INTERFACE = {
    "AgentAction",
    "AnyText",
    "EpochCallback",
    "Json",
    "LegacyVectorEnv",
    "VecEnv",
}
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef


def parsed(module):
    path = PACKAGE.parent.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(file.read_text(encoding="utf-8"))


def find(module, name):
    """The module and the node that define a name, following imports within the package."""
    for node in ast.walk(parsed(module)):
        is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("rigline.")
        if is_ours and name in {alias.name for alias in node.names}:
            return find(node.module, name)
    defined = {node.name: node for node in parsed(module).body if isinstance(node, Definition)}
    return (module, defined[name]) if name in defined else None


def public_names(module):
    body = parsed(module).body
    for node in body:
        if ast.unparse(node).startswith("__all__"):
            return ast.literal_eval(node.value)
    return [node.name for node in body if isinstance(node, Definition) and node.name[0] != "_"]


def members(module, owner):
    """A class's public members, with those that it inherits. Of overloads, the last is kept."""
    found = {}
    for base in owner.bases:
        if inherited := find(module, ast.unparse(base).partition("[")[0]):
            found |= members(*inherited)
    own = [node for node in owner.body if isinstance(node, Function) and node.name[0] != "_"]
    return found | {node.name: node for node in own}


def public_calls():
    exported = [(module, name) for module in PUBLIC for name in public_names(module)]
    for module, name in [*exported, *ONLY_RETURNED]:
        home, node = find(module, name) or (None, None)
        if node is not None:
            yield f"{module}.{name}", node
        if isinstance(node, ast.ClassDef) and name not in IMPLEMENTS_AN_INTERFACE:
            for member in members(home, node).values():
                # These borrow a blocking method's docstring when they are imported.
                if module != "rigline.aio" or ast.get_docstring(member):
                    yield f"{module}.{name}.{member.name}", member


CALLS = dict(public_calls())


def arguments(node):
    if isinstance(node, Function):
        names = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        return names - {"self", "_"}
    constructors = [each for each in node.body if getattr(each, "name", "") == "__init__"]
    if constructors and not re.search(r"Get one\s+from|, from `", ast.get_docstring(node)):
        return arguments(constructors[0])
    return {each.target.id for each in node.body if isinstance(each, ast.AnnAssign)} - {"_"}


def documented(text):
    sections = "".join(re.findall(r"^(?:Args|Attributes):\n((?:    .*\n?)+)", text, re.M))
    return set(re.findall(r"\w+", " ".join(re.findall(r"^    (?! )([\w*, ]+):", sections, re.M))))


@pytest.mark.parametrize("name", CALLS)
def test_a_public_call_documents_each_argument(name):
    node = CALLS[name]
    text = ast.get_docstring(node)
    assert text, f"{name} has no docstring."
    if isinstance(node, ast.ClassDef) and "\n" not in text:
        assert arguments(node) - set(re.findall(r"`(\w+)`", text)) == set()
    elif isinstance(node, ast.ClassDef):
        assert arguments(node) - documented(text) == set()
    else:
        assert arguments(node) == documented(text)


@pytest.mark.parametrize("name", CALLS)
def test_a_public_call_documents_its_result_and_has_an_example(name):
    node = CALLS[name]
    text = ast.get_docstring(node)
    is_call = isinstance(node, Function) and "property" not in map(ast.unparse, node.decorator_list)
    if is_call and ast.unparse(node.returns) != "None":
        assert "Returns:" in text, f"{name} does not say what it returns."
    # Users write these methods and Rigline calls them, so the class has the example.
    if (is_call or "Args:" in text) and ".AgentEnvironment." not in name:
        assert ">>> " in text, f"{name} has no example."
        if any(isinstance(each, ast.Raise) for each in ast.walk(node)):
            assert "Raises:" in text, f"{name} does not say what it raises."
    for example in doctest.DocTestParser().get_examples(text):
        ast.parse(example.source)


@pytest.mark.parametrize("name", rigline.aio.__all__)
def test_every_asyncio_call_has_an_example_once_imported(name):
    exported = getattr(rigline.aio, name)
    calls = inspect.getmembers(exported, inspect.isfunction) if inspect.isclass(exported) else []
    for member, call in calls or [(name, exported)]:
        assert member[0] == "_" or ">>> " in (call.__doc__ or ""), f"{member} has no example."


@pytest.fixture(scope="module")
def shared():
    importlib.import_module("rigline.verl")
    with rigline.serve(openenv=True) as rig:
        manager = rigline.verl.Manager(rig, "household", groups=1, group_size=2)
        manager.reset()
        curriculum = rig.curriculum("poles", "cartpole")
        yield {"asyncio": asyncio, "rig": rig, "curriculum": curriculum, "manager": manager}


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, node in CALLS.items()
        if ">>> " in (ast.get_docstring(node) or "") and name.split(".")[1] not in NEEDS_A_TRAINER
    ],
)
def test_an_example_runs(name, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("policy.onnx").write_bytes(linear_model(np.zeros((4, 2)), [0, 0]))
    rig = shared["rig"]
    with rig.make("cartpole") as env, rig.make_vec("cartpole", 2) as envs:
        env.reset(seed=0)
        envs.reset(seed=0)
        names = {"rigline": rigline, "np": np, "w": rigline.wrappers, "env": env, "envs": envs}
        text = ast.get_docstring(CALLS[name])
        test = doctest.DocTestParser().get_doctest(text, names | shared, name, None, None)
        assert doctest.DocTestRunner().run(test, clear_globs=False).failed == 0
    if "wrapper" in test.globs:
        rig.validate([test.globs["wrapper"]])
