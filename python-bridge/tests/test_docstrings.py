"""Every public call has a whole docstring, and its example runs.

Modules are parsed and not imported, since some need a trainer that is not installed.
"""

import ast
import doctest
import importlib
import re
from pathlib import Path

import numpy as np
import pytest
from support import linear_model

import rigline

PACKAGE = Path(rigline.__file__).parent
PUBLIC = sorted(
    ["rigline"]
    + [f"rigline.{path.stem}" for path in PACKAGE.glob("[a-z]*.py")]
    + [f"rigline.{path.parent.name}" for path in PACKAGE.glob("[a-z]*/__init__.py")]
)
# Its calls are the blocking ones, awaited.
PUBLIC.remove("rigline.aio")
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


def parsed(module):
    path = PACKAGE.parent.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(file.read_text(encoding="utf-8"))


def definitions(module):
    """The module's public classes and functions, followed to the modules that define them."""
    tree = parsed(module)
    defined = {
        node.name: node for node in tree.body if isinstance(node, ast.ClassDef | ast.FunctionDef)
    }
    exported = [node.value for node in tree.body if ast.unparse(node).startswith("__all__")]
    names = (
        ast.literal_eval(exported[0]) if exported else [name for name in defined if name[0] != "_"]
    )
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and {alias.name for alias in node.names} & {*names}:
            defined = {
                getattr(each, "name", ""): each for each in parsed(node.module).body
            } | defined
    return [defined[name] for name in names if f"{module}.{name}" not in PUBLIC]


def public_calls():
    for module in PUBLIC:
        for node in definitions(module):
            yield f"{module}.{node.name}", node
            if isinstance(node, ast.ClassDef) and node.name not in IMPLEMENTS_AN_INTERFACE:
                for member in node.body:
                    if isinstance(member, ast.FunctionDef) and member.name[0] != "_":
                        yield f"{module}.{node.name}.{member.name}", member


# The last of several overloads is the one with the docstring. `close_extras` is Gymnasium's hook.
CALLS = {name: node for name, node in public_calls() if node.name != "close_extras"}


def arguments(node):
    if isinstance(node, ast.FunctionDef):
        names = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        return names - {"self", "_"}
    constructors = [each for each in node.body if getattr(each, "name", "") == "__init__"]
    if constructors and not re.search(r"Get one from|, from `", ast.get_docstring(node)):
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
    if "Args:" in text and ".AgentEnvironment." not in name:
        assert ">>> " in text, f"{name} has no example."
    for example in doctest.DocTestParser().get_examples(text):
        ast.parse(example.source)


@pytest.fixture(scope="module")
def shared():
    importlib.import_module("rigline.verl")
    with rigline.serve(openenv=True) as rig:
        manager = rigline.verl.Manager(rig, "household", groups=1, group_size=2)
        manager.reset()
        curriculum = rig.curriculum("poles", "cartpole")
        yield {"rig": rig, "curriculum": curriculum, "manager": manager}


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
